from collections.abc import Iterator

from presync.model.apply import Role
from presync.model.findings import Finding, Remedy, Severity, Unchecked
from presync.model.kinds import SECRET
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


def check(plan: Plan) -> Iterator[Finding | Unchecked]:
    yield from gaps(plan, ID)
    for step in plan.steps:
        paths = step.manifest.unstable if step.manifest else ()
        if paths and step.role is not Role.TEST:
            what = fields(paths) if all(paths) else "whether this object exists"
            yield Finding(
                rule=ID,
                severity=Severity.NOTE if _is_passing(step) else Severity.WARN,
                object=step.ref,
                message=f"two renders of the same source differ in {what}",
                field=spell(paths[0]),
                notes=(_harm(step, paths),),
                remedy=_REMEDY,
            )


def _is_passing(step: Step) -> bool:
    """A Secret that is a hook stays in use, and Argo CD runs even an install hook on every sync."""
    return step.role is Role.HOOK and step.key.group_kind != SECRET


def _harm(step: Step, paths: tuple[Path, ...]) -> str:
    assert step.manifest is not None
    template = pod_template_path(step.manifest.object)
    if _is_passing(step):
        return "A hook is made anew for each sync, so this may be meant."
    if ("metadata", "name") in paths:
        return "Each sync makes a new object, and leaves or prunes the last one."
    if template and any(overlaps(template, path) for path in paths):
        return "Each sync changes the Pod template, which restarts the Pods."
    if step.key.group_kind == SECRET:
        return "Each sync replaces the value, while whatever was set up with the last one keeps that."
    return "Each sync changes the object, and Argo CD shows it as out of sync after every render."


RULE = Rule(
    id=ID,
    summary="Two renders of one source differ.",
    default="warn; note for a hook other than a Secret",
    may_block=False,
    explanation="""\
A template that calls `randAlphaNum`, `genCA`, `uuidv4`, `now`, `bcrypt` or the like, or lists a map with
`keys` and no `sortAlpha`, gives new output on every render. A generated password is then replaced on each
sync while the database keeps the first, and a checksum of it restarts the Pods each time.

When the templates can reach such a function, the chart is rendered again, with the clock moved on by a day
and with `keys` in both orders, and the fields that differ are named. Their values are never shown. Other
rules do not take these fields for a change of yours, but one that is immutable is still refused.

Charts often keep such a value steady with `lookup`. That works when Helm applies the chart, as under Flux,
and there the field is listed as unchecked instead. Under Argo CD `lookup` finds nothing. Helm tests are
left out, since no sync applies them. A choice among few outcomes, such as `randInt 0 2` or the order of
`values`, can be missed when both renders agree by luck.""",
    remedy="""\
Set the value, or point the chart at an existing Secret. Have cert-manager issue certificates. Pipe `keys`
through `sortAlpha`. If Argo CD is told to ignore the field, waive the finding.""",
    check=check,
)
