from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from presync.model.apply import Role
from presync.model.findings import Finding, Remedy, Severity, Unchecked
from presync.model.kinds import CRON_JOB, SECRET
from presync.model.objects import dig
from presync.model.paths import Path, overlaps, spell
from presync.model.workloads import pod_template_path
from presync.plan.plan import Plan, Step
from presync.rules.base import Rule
from presync.rules.charts.shared import fields, gaps

ID = "unstable-render"

_REMEDY = Remedy(
    "Give the chart a fixed value, or an existing Secret, in place of one that it makes up. "
    "If the cause is `keys` or `values`, sort the list."
)


class _Effect(NamedTuple):
    severity: Severity
    words: str


_HOOK = _Effect(Severity.NOTE, "A hook is made anew for each sync, so this may be meant.")
_NOT_SENT = _Effect(Severity.NOTE, "This sync leaves the live values as they are.")
_NEW_OBJECT = _Effect(Severity.WARN, "Each sync makes a new object, and leaves or prunes the last one.")
_RESTART = _Effect(Severity.WARN, "Each sync changes the Pod template, which restarts the Pods.")
_ROTATION = _Effect(
    Severity.WARN, "Each sync replaces the value, while whatever was set up with the last one keeps that."
)
_DRIFT = _Effect(
    Severity.NOTE, "Only labels or annotations differ, but Argo CD shows the object as out of sync for it."
)


def check(plan: Plan) -> Iterator[Finding | Unchecked]:
    yield from gaps(plan, ID)
    for step in plan.steps:
        paths = step.manifest.unstable if step.manifest else ()
        if paths and step.role is not Role.TEST:
            what = fields(paths) if all(paths) else "whether this object exists"
            effect = _effect(step, paths)
            yield Finding(
                rule=ID,
                severity=effect.severity,
                object=step.ref,
                message=f"two renders of the same source differ in {what}",
                field=spell(paths[0]),
                notes=(effect.words,),
                remedy=_REMEDY,
                cause="the chart makes up new values on every render",
            )


def _effect(step: Step, paths: Sequence[Path]) -> _Effect:
    # A Secret that is a hook stays in use, and Argo CD runs even an install hook on every sync.
    if step.role is Role.HOOK and step.key.group_kind != SECRET:
        return _HOOK
    sent = [path for path in paths if _is_sent(step, path)]
    if not sent:
        return _NOT_SENT
    if () in sent or ("metadata", "name") in sent:
        return _NEW_OBJECT
    template = pod_template_path(step.predicted or {})
    if template and step.key.group_kind != CRON_JOB and any(overlaps(template, path) for path in sent):
        return _RESTART
    return _DRIFT if all(map(_is_metadata, sent)) else _ROTATION


def _is_sent(step: Step, path: Path) -> bool:
    """An engine may skip the object, or be told to keep the field's live value."""
    if step.treatment and step.treatment.skip:
        return False
    if step.live is None or not path or step.manifest is None or step.treatment is None:
        return True
    return bool(dig(step.treatment.manifest, *path) == dig(step.manifest.object, *path))


def _is_metadata(path: Path) -> bool:
    return any(pair in (("metadata", "labels"), ("metadata", "annotations")) for pair in pairwise(path))


RULE = Rule(
    id=ID,
    summary="Two renders of one source differ.",
    default="warn where a sync replaces a value or restarts Pods; else note",
    may_block=False,
    explanation="""\
A template that calls `randAlphaNum`, `genCA`, `uuidv4`, `now`, `bcrypt` or the like, or lists a map with
`keys` and no `sortAlpha`, gives new output on every render. A generated password is then replaced on each
sync while the database keeps the first, and a checksum of it restarts the Pods each time.

When the templates can reach such a function, the chart is rendered again, with the clock moved on by a day
and with `keys` in both orders, and the fields that differ are named. Their values are never shown. Other
rules do not take these fields for a change of yours, but one that is immutable is still refused.

It warns where the sync, or the next one after an install, replaces a value, restarts Pods or makes a new
object. It is a note for a hook other than a Secret, for a label or annotation that restarts nothing, and
where the engine skips the object or keeps the live value. All the objects make one finding.

Charts often keep such a value steady with `lookup`. That works when Helm applies the chart, as under
Flux, and there the field is taken as unchanged, unless it still differs when `lookup` finds an object.
Under Argo CD `lookup` finds nothing. Helm tests are left out, since no sync applies them. A choice among
few outcomes, such as `randInt 0 2` or the order of `values`, can be missed when both renders agree by
luck.""",
    remedy="""\
Set the value, or point the chart at an existing Secret. Have cert-manager issue certificates. Pipe `keys`
through `sortAlpha`. Or have Argo CD ignore the field, with `RespectIgnoreDifferences=true`.""",
    check=check,
)
