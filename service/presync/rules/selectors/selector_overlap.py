"""`selector-overlap`: a workload selects Pods that are not its own."""

from collections.abc import Iterator
from typing import NamedTuple

from presync.model import kinds
from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import ref_of
from presync.model.selectors import Selector
from presync.model.workloads import CONTROLLER_LABELS
from presync.remedy.wording import listing, named
from presync.rules.base import Rule
from presync.rules.selectors import traffic
from presync.rules.selectors.advice import narrowing
from presync.rules.selectors.apps import THIS_APP
from presync.rules.selectors.causes import Caused, one_for_each_cause
from presync.rules.selectors.namespace_change import NamespaceChange, in_each_namespace
from presync.rules.selectors.workload_index import Workload, WorkloadIndex

#: These adopt any ownerless Pod that they select. The others also go by a hash or by the Pod's name.
_POD_ADOPTERS = (kinds.DAEMON_SET, kinds.REPLICA_SET, kinds.REPLICATION_CONTROLLER)


class Overlap(NamedTuple):
    other: Workload
    blocks: bool
    #: The measured harm beyond confusing kubectl, if there is any.
    harm: str = ""


def find(hood: NamespaceChange) -> Iterator[Finding]:
    """One finding for each selector. Where two select each other, that of this app stands for both."""
    return one_for_each_cause(_overlaps(hood))


def _overlaps(hood: NamespaceChange) -> Iterator[Caused]:
    reported = set()
    for workload in hood.after.workloads.values():
        selector = workload.selector
        others = [each for each in hood.select(selector) if each.family != workload.family]
        if not others or (workload.family, selector) in reported:
            continue
        if not _involved(hood, workload):
            others = [each for each in others if _involved(hood, each) and not _selects(each, workload)]
        if others:
            reported.add((workload.family, selector))
            # A Job or hook is mended by its own labels, however many selectors match them.
            is_theirs = all(each.is_transient for each in others)
            cause = frozenset(each.key for each in others) if is_theirs else workload.key
            yield cause, _finding(hood, workload, others)


def _involved(change: NamespaceChange, workload: Workload) -> bool:
    autoscaler = change.after.autoscalers.get(workload.family)
    return change.concerns(workload.key) or (autoscaler is not None and change.concerns(autoscaler))


def _selects(workload: Workload, other: Workload) -> bool:
    selector = workload.selector
    return selector is not None and any(map(selector.matches, other.labels))


def _finding(change: NamespaceChange, workload: Workload, others: list[Workload]) -> Finding:
    today = {_selector_today(member, workload) for member in change.before.families.get(workload.family, ())}
    known = {each.family for selector in today for each in change.before.select(selector)}
    creates = change.renders(workload.key) and workload.selector not in today
    overlaps = [
        _judge(change, workload, other, creates, is_new=other.family not in known) for other in others
    ]
    overlaps.sort(key=lambda overlap: not overlap.blocks)
    names = listing(_described(change, overlap.other) for overlap in overlaps)
    notes = [
        *dict.fromkeys(overlap.harm for overlap in overlaps if overlap.harm),
        f"kubectl logs, exec and port-forward on {named(workload.key)} may pick one of those Pods.",
    ]
    if all(other.family in known for other in others):
        notes.append("This overlap is already in the cluster.")
    is_minor = workload.is_test or all(_is_minor(change, workload, other, today) for other in others)
    return Finding(
        RULE.id,
        Severity.BLOCK if overlaps[0].blocks else Severity.NOTE if is_minor else Severity.WARN,
        ref_of(workload.object),
        f"its selector ({workload.selector}) also matches {names}",
        field="spec.selector",
        remedy=_remedy(change, workload, others, creates),
        notes=tuple(notes),
    )


def _is_minor(
    change: NamespaceChange, workload: Workload, other: Workload, today: set[Selector | None]
) -> bool:
    """A test, or a Job or hook that is not adopted and that is old or has a `service-overlap`."""
    if other.is_test:
        return True
    if not other.is_transient or (other.is_bare_pod and workload.kind in _POD_ADOPTERS):
        return False
    return any(change.has_run(other, selector) for selector in today) or any(
        not traffic.is_headless(service) and workload in change.after.select(traffic.pod_selector(service))
        for labels in other.labels
        for service in change.services.matching(labels)
    )


def _selector_today(member: Workload, heir: Workload) -> Selector | None:
    """Orphans stand in for their deleted owner, so that nobody is stuck half way through a remedy."""
    selector = member.selector
    if not member.is_orphan:
        return selector
    if selector is None:
        return heir.selector
    return Selector(frozenset(each for each in selector.requirements if each.key not in CONTROLLER_LABELS))


def _judge(
    change: NamespaceChange, workload: Workload, other: Workload, creates: bool, *, is_new: bool
) -> Overlap:
    harmless = other.is_transient or workload.is_hook or _is_predecessor(change, workload, other)
    if other.is_bare_pod and workload.kind in _POD_ADOPTERS:
        harm = f"A {workload.key.kind} adopts an ownerless Pod that it selects, and deletes it as surplus."
        return Overlap(other, is_new and not harmless, harm)
    if other.is_orphan and other.kind == kinds.REPLICA_SET and workload.kind == kinds.DEPLOYMENT:
        harm = f"It will adopt the orphaned {named(other.key)} and scale it to 0."
        return Overlap(other, is_new and not harmless, harm)

    owner_is_known = change.renders(other.key) or (
        (app := change.app_of(other)) is not None and not (other.maker and app is THIS_APP)
    )
    fix_is_free = creates and is_new and owner_is_known and not other.is_bare_pod
    if _both_autoscaled(change.after, workload, other):
        autoscalers = listing(change.after.autoscalers[each.family].name for each in (workload, other))
        harm = f"The autoscalers {autoscalers} both stop scaling, with the reason AmbiguousSelector."
        breaks = is_new or not _both_autoscaled(change.before, workload, other)
        return Overlap(other, breaks and not harmless, harm)
    autoscaler = change.after.autoscalers.get(workload.family)
    harm = f"The autoscaler {autoscaler.name} counts their usage as its own." if autoscaler else ""
    return Overlap(other, fix_is_free and not harmless, harm)


def _both_autoscaled(index: WorkloadIndex, workload: Workload, other: Workload) -> bool:
    return workload.family in index.autoscalers and other.family in index.autoscalers


def _is_predecessor(change: NamespaceChange, workload: Workload, other: Workload) -> bool:
    """Whether one of the two is taking the other's place: under a new name, or as a Rollout."""
    if {workload.kind, other.kind} == {
        kinds.ROLLOUT,
        kinds.DEPLOYMENT,
    } and workload.selector == other.selector:
        return change.app_of(workload) == change.app_of(other) or change.app_of(other) is None
    if other.is_orphan:
        return other.family not in change.after.workloads and change.app_of(other) in (THIS_APP, None)
    if change.renders(workload.key) == change.renders(other.key) or other.is_bare_pod:
        return False
    app = change.app_of(other if change.renders(workload.key) else workload)
    return app is THIS_APP or (app is None and _selects(other, workload))


def _described(change: NamespaceChange, other: Workload) -> str:
    app = change.app_of(other)
    whose = f" ({app.title})" if app and app is not THIS_APP else ""
    if other.name.group_kind == kinds.POD:
        return f"{'the hook or test ' if other.is_hook else ''}{named(other.name)}{whose}"
    return f"the Pods of {named(other.name)}{whose}"


def _remedy(change: NamespaceChange, workload: Workload, others: list[Workload], creates: bool) -> Remedy:
    if change.renders(workload.key) and all(_is_predecessor(change, workload, other) for other in others):
        names = listing(named(other.key) for other in others)
        return Remedy(f"Once {named(workload.key)} is ready, delete or prune {names}.")
    narrow = narrowing(workload, others)
    if creates:
        return Remedy(f"Before this sync, {narrow}. Afterwards the selector can no longer be changed.")
    return Remedy(
        f"In {named(workload.key)}, {narrow}. A selector is immutable, so the check of that change will "
        "give the steps. Or give the other Pods labels that this selector does not match."
    )


RULE = Rule(
    id="selector-overlap",
    summary="A workload selects Pods that are not its own, in this app or any other.",
    default="block when this sync creates the broad selector, or something newly breaks; otherwise warn",
    explanation="""\
Controllers adopt only ownerless objects, so overlapping workloads keep running. But `kubectl logs`
and `exec` pick the wrong Pod, an autoscaler averages foreign Pods, and a selector cannot be changed
once it exists. So the sync that creates a broad selector is blocked: it is the last moment when the
fix is free.

Three overlaps break something, and block whenever a sync brings them about:

- A DaemonSet or a bare ReplicaSet selects an ownerless Pod. It adopts the Pod and deletes it.
- A Deployment selects a sibling's orphaned ReplicaSet. It adopts it and scales it to 0.
- Both workloads have an autoscaler. Both autoscalers stop with `AmbiguousSelector`.

Everything else is a warning: an overlap that is already in the cluster, new Pods under an old
selector, the Pods of Jobs and hooks, a renamed predecessor, and Pods whose app is unknown. A Helm test
is a note. So is a Job or hook that was matched before, or that `service-overlap` reports already.
A Rollout and its `workloadRef` are one workload, as are Flagger's primary and its target.""",
    remedy="""\
Add a label that only this workload's Pods have, such as `app.kubernetes.io/component`, to its selector.
If the workload exists, `immutable-field` gives the steps for that change.""",
    check=in_each_namespace(find),
)
