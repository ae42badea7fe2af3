"""`volume-abandoned`: a workload restarts on another or an empty volume, while its data stays behind."""

from collections.abc import Iterator
from typing import NamedTuple

from presync.model import kinds
from presync.model.findings import Disruption, Finding, Occurrence, Remedy, Severity
from presync.model.mounts import EMPTY_SOURCES
from presync.model.objects import Key, key_of
from presync.model.paths import Path, spell
from presync.model.workloads import pod_template_path
from presync.plan.plan import Action, Plan, Step
from presync.remedy.abandoned import Abandonment, abandonments, described
from presync.remedy.wording import named
from presync.rules.apply.deletions import deleted_claims
from presync.rules.base import Rule
from presync.rules.storage.successors import Succession, successions

_STORAGE_FIELDS = frozenset({"volumes", "volumeMounts", "volumeDevices", "volumeClaimTemplates"})
_SCRATCH = "By its name or its path, the volume holds only what can be made again."


class _Case(NamedTuple):
    succession: Succession
    left: Abandonment

    @property
    def severity(self) -> Severity:
        is_lowered = self.succession.doubt and self.left.severity is Severity.BLOCK
        return Severity.WARN if is_lowered else self.left.severity

    @property
    def predecessor(self) -> Key | None:
        """The old workload, if it is another object than the new one."""
        old = key_of(self.succession.old)
        return None if old == self.succession.step.key or old.group_kind == kinds.POD else old


def check(plan: Plan) -> Iterator[Finding]:
    cases = [
        _Case(each, left)
        for each in successions(plan)
        if each.step.predicted and not _is_settled_elsewhere(each.step)
        for left in abandonments(plan, each.old, each.step.predicted)
    ]
    cases = [case for case in cases if not _is_deleted(plan, case.left)]
    yield from map(_finding, _by_cause(sorted(cases, key=lambda case: case.severity.rank)))


def _is_settled_elsewhere(step: Step) -> bool:
    """A refused or forced change of its volumes is another rule's finding, and an unknown one nobody's."""
    paths: list[Path] = [refusal.path for refusal in step.refusals]
    paths += [entry.path for entry in step.manifest.unknown] if step.manifest else []
    return step.action is Action.RECREATE or any(_STORAGE_FIELDS.intersection(path) for path in paths)


def _is_deleted(plan: Plan, left: Abandonment) -> bool:
    """Data that the sync destroys does not stay behind, and is another rule's block."""
    return bool(left.claims) and plan.derived(deleted_claims).issuperset(left.claims)


def _by_cause(cases: list[_Case]) -> list[list[_Case]]:
    """The mounts of one workload go together, and so do the workloads that leave one claim."""
    groups: list[list[_Case]] = []
    group_of: dict[Key, list[_Case]] = {}
    for case in cases:
        keys = (case.succession.step.key, *case.left.claims)
        group = next((group_of[key] for key in keys if key in group_of), [])
        if not group:
            groups.append(group)
        group.append(case)
        group_of |= dict.fromkeys(keys, group)
    return groups


def _finding(cases: list[_Case]) -> Finding:
    first, step = cases[0], cases[0].succession.step
    subject = "its Pods will"
    if old := first.predecessor:
        name = named(old) if old.namespace == step.key.namespace else old
        subject = f"it takes the place of {name}, and {subject}"
    others = (
        f"The Pods of {named(case.succession.step.key)} will also {case.left.effect}."
        for case in cases
        if (case.succession.step.key, case.left.effect) != (step.key, first.left.effect)
    )
    doubts = (_SCRATCH,) if first.severity is Severity.NOTE else (first.left.doubt, first.succession.doubt)
    return Finding(
        RULE.id,
        first.severity,
        step.ref,
        f"{subject} {first.left.effect}",
        _field(first),
        _remedy(first),
        notes=tuple(dict.fromkeys((*filter(None, doubts), *others))),
        objects=_occurrences(cases),
    )


def _occurrences(cases: list[_Case]) -> tuple[Occurrence, ...]:
    """Each workload with its worst case, if there are several workloads."""
    worst: dict[Key, Occurrence] = {}
    for case in cases:
        step = case.succession.step
        location = step.manifest.location if step.manifest else ""
        worst.setdefault(
            step.key, Occurrence(step.ref, f"its Pods will {case.left.effect}", _field(case), location)
        )
    return tuple(worst.values()) if len(worst) > 1 else ()


def _field(case: _Case) -> str:
    remount, new = case.left.remount, case.succession.step.predicted or {}
    if case.predecessor:
        return "metadata.name"
    if remount.new is None or remount.keeps_volume or remount.moved_to:
        return spell((*(pod_template_path(new) or ()), "spec", "containers"))
    if remount.new.volume.template:
        is_same = remount.old.volume.template and remount.new.volume.name == remount.old.volume.name
        return "spec.ordinals.start" if is_same else "spec.volumeClaimTemplates"
    return spell((*(pod_template_path(new) or ()), "spec", "volumes"))


def _remedy(case: _Case) -> Remedy:
    remount, storage = case.left.remount, described(case.left.remount.old.volume, case.left.claims)
    old, new = remount.old, remount.new
    if case.severity is Severity.NOTE:
        return Remedy(f"Delete {storage} once nothing needs it.")
    if remount.setting:
        keep = f"Keep {remount.setting[0]} at {remount.setting[1]}"
    elif remount.is_covered:
        keep = f"Mount nothing at {old.path}"
    elif remount.keeps_volume or remount.moved_to:
        keep = f"Keep the mount at {old.path}, with " + (
            f"subPath {old.sub_path}" if old.sub_path else "no subPath"
        )
    elif case.predecessor and (
        old.volume.template or case.predecessor.namespace != case.succession.step.key.namespace
    ):
        keep = f"Keep {case.predecessor} and its claims' names as they are"
    elif _field(case) == "spec.ordinals.start":
        keep = "Keep spec.ordinals.start as it is"
    else:
        keep = f"Keep {storage} in the volume {old.volume.name}"
    if not remount.moved_to and (new is None or new.volume.source in EMPTY_SOURCES):
        return Remedy(
            f"{keep}. No safe way makes this change, since what the new Pods write goes with each Pod. If "
            "the data is no longer needed, waive this finding.",
            Disruption.DATA_LOSS,
        )
    return Remedy(
        f"{keep}. To make the change, first stop the Pods and copy the data to where the new ones look for "
        "it. If it is there already or no longer needed, waive this finding.",
        Disruption.DOWNTIME,
    )


RULE = Rule(
    id="volume-abandoned",
    summary="A workload or its renamed successor restarts on another or an empty volume, without its data.",
    default="block; warn where the other volume may hold the data, as in a restore",
    explanation="""\
The sync succeeds and the Pods turn Ready, with an empty database. The rule compares what each container finds
at the paths where it has lasting storage today. It blocks where a bound claim gives way to

- a new claim: another `claimName`, another `spec.ordinals.start`, or the claim template of a StatefulSet
  under another name;
- an `emptyDir`, an ephemeral volume, or no volume at all;
- another directory of the same claim, by a changed `subPath` or `subPathExpr`;
- another volume that is newly mounted over the data directory.

A workload that the sync creates, or scales up from nothing, succeeds one that it no longer renders if they
share two of name, selector, image and mount path. That covers a new name, namespace or kind. With only image
and path in common, they also need like names or the same settings, or the finding is a warning.

It warns where the data may be found after all: the other claim is bound already, has a data source or is not
in sight; only the mount path changes; the container's settings for the path change too; a new init container
mounts the volume; another workload keeps the claim; the old workload is not pruned; or the storage is no
claim, such as `nfs` or `hostPath`. So it does where a variable or a flag moves the data directory: one that
named the mount path, or one like `PGDATA`, `DATA_DIR` or `--dbpath`. The app's own ConfigMaps count as a
source of variables. A volume that is named or mounted as a cache or as scratch is a note. An unbound claim is
no finding.

Where the API server refuses the change, as for a claim template, that refusal is the one finding, and its
remedy is rated `data-loss`. A claim that the sync deletes is left to `destructive-prune`. The rule does not
look at Jobs, at a data directory that a Secret or a configuration file sets, or at a successor in another app
or release.""",
    remedy="""\
Keep the name, the claim and the mount; most charts have `fullnameOverride` and `existingClaim` for that. To
move the data, stop the Pods, create the new claim and copy the data into it, then sync.""",
    check=check,
)
