"""`service-loses-pods`: a Service is left with no Pods to send to, for good or until new ones are Ready."""

from collections.abc import Iterator

from presync.model import kinds, workloads
from presync.model.findings import Change, Finding, Remedy, Severity
from presync.model.objects import Key, Obj, dig, ref_of
from presync.model.selectors import Requirement, Selector
from presync.remedy.kubectl import is_custom
from presync.remedy.wording import listing, named
from presync.rules.base import Rule
from presync.rules.selectors import traffic
from presync.rules.selectors.causes import Caused, one_for_each_cause
from presync.rules.selectors.namespace_change import NamespaceChange, in_each_namespace
from presync.rules.selectors.service_gaps import RULE_ID, Handover
from presync.rules.selectors.workload_index import Workload, WorkloadIndex


def find(hood: NamespaceChange) -> Iterator[Finding]:
    if hood.is_reselected:
        yield from one_for_each_cause(_emptied(hood))


def _emptied(hood: NamespaceChange) -> Iterator[Caused]:
    services = hood.after.of_kind(kinds.SERVICE)
    for key, service in sorted(services.items(), key=lambda each: traffic.is_headless(each[1])):
        if key not in hood.live or not (selector := traffic.predictable_selector(service)):
            continue
        selected = [each for each in hood.select(selector) if not _is_replaced(each, hood.after)]
        if serving := [each for each in selected if _stays_up(hood, each) and not each.is_transient]:
            if hood.changes(key) or any(hood.changes(each.key) for each in serving):
                yield from Handover(hood, key, backends(hood.before, key), serving).findings()
            continue
        lost = [
            member
            for each in backends(hood.before, key)
            for member in hood.after.families.get(each.family, ())
            if member not in selected and _still_runs(member, selector, hood.after)
        ]
        if not lost and hood.renders(key):
            lost = _successors(hood, key)
        if lost and (hood.concerns(key) or any(hood.concerns(each.key) for each in lost)):
            yield frozenset(each.family for each in lost), _finding(hood, key, selector, lost, selected)


def _successors(change: NamespaceChange, key: Key) -> list[Workload]:
    """New workloads that run the program of a pruned one, as after a rename that forgot the Service."""
    pruned = [each for each in backends(change.before, key) if each.family not in change.after.families]
    return [
        each
        for old in pruned
        for each in change.created
        if each.programs == old.programs and not each.is_transient and traffic.has_pods(each, change.after)
    ]


def backends(scene: WorkloadIndex, key: Key) -> list[Workload]:
    """The lasting workloads that have Pods behind a Service."""
    return traffic.lasting(scene, traffic.predictable_selector(scene.objects[key]))


def _is_replaced(workload: Workload, index: WorkloadIndex) -> bool:
    """An orphan rolls to its heir's template once it is adopted."""
    return workload.is_orphan and workload.family in index.workloads


def _stays_up(change: NamespaceChange, workload: Workload) -> bool:
    """At 0 replicas only this app's own manifest is taken at its word: something may scale the others up."""
    if traffic.has_pods(workload, change.after) or workload.family in change.after.autoscalers:
        return True
    step = change.plan.by_key.get(workload.key)
    return not (step and step.manifest and dig(step.manifest.object, "spec", "replicas") == 0)


def _still_runs(workload: Workload, selector: Selector, index: WorkloadIndex) -> bool:
    """A Service for one ordinal empties when the StatefulSet shrinks, and that Pod no longer runs."""
    if _is_replaced(workload, index) or not traffic.has_pods(workload, index):
        return False
    by_ordinal = all(each.key in workloads.CONTROLLER_LABELS for each in selector.unmet(workload.labels[0]))
    return not (by_ordinal and _names_own_ordinal(selector, workload))


def _names_own_ordinal(selector: Selector, workload: Workload) -> bool:
    return any(
        each.key == workloads.POD_INDEX_LABEL
        or (each.key == workloads.POD_NAME_LABEL and each.values[0].rpartition("-")[0] == workload.key.name)
        for each in selector.requirements
    )


def _finding(
    change: NamespaceChange, key: Key, selector: Selector, lost: list[Workload], selected: list[Workload]
) -> Finding:
    service, first = change.after.objects[key], lost[0]
    unmet = min((selector.unmet(labels) for labels in first.labels), key=len)
    old, new = (dig(each, "spec", "selector") for each in (change.live[key], service))
    notes = [f"It will select {listing(unmet)}, and those Pods will have {_instead(unmet, first)}."]
    if idle := [named(each.key) for each in selected if not each.is_transient]:
        notes.append(f"It does select {listing(idle)}, but with 0 replicas.")
    # An operator may relabel its Pods to suit, as when it is upgraded in the same sync.
    certain = any(
        each.maker is None and each.family in change.before.families for each in lost
    ) and not _may_be_unseen(change)
    return Finding(
        RULE.id,
        Severity.BLOCK if certain else Severity.WARN,
        ref_of(service),
        f"it will not select {listing(named(each.name) for each in lost)}, and is left with no Pods",
        field="spec.selector",
        remedy=Remedy(
            f"Make the Service's selector and the Pod labels of {named(first.name)} agree. To move to new "
            "labels with no gap, first add them to the Pods, and change the Service in a later sync."
        ),
        changes=(Change("spec.selector", old, new),) if old != new else (),
        notes=tuple(notes),
    )


def _instead(unmet: list[Requirement], workload: Workload) -> str:
    labels = workload.labels[0]
    return listing(
        f"{each.key}={labels[each.key]}" if each.key in labels else f"no {each.key}" for each in unmet
    )


def _may_be_unseen(change: NamespaceChange) -> bool:
    """Whether it may get Pods that presync cannot see: of a forbidden kind, or for a new custom resource."""
    plan = change.plan
    if any(
        plan.reader.was_forbidden(kind, change.namespace) for kind in (kinds.DEPLOYMENT, kinds.STATEFUL_SET)
    ):
        return True
    return any(
        step.live is None
        and step.key.namespace == change.namespace
        and _may_make_pods(step.key, step.predicted)
        for step in plan.steps
    )


def _may_make_pods(key: Key, obj: Obj | None) -> bool:
    has_pod_fields = any(dig(obj, "spec", field) for field in ("replicas", "instances", "template", "image"))
    return has_pod_fields and is_custom(key) and key.group_kind != kinds.ROLLOUT


RULE = Rule(
    id=RULE_ID,
    summary="A Service is left with no Pods to send to, for good or until new ones are Ready.",
    default="block; warn where it ends with the rollout, or presync cannot be sure",
    explanation="""\
A Service's selector and a workload's Pod labels can both be changed, and nothing checks that they still
agree. The sync succeeds, the Pods stay healthy, and every request fails.

The rule fires when a Service has Pods today and will have none, although the workload behind it runs on.
It counts other apps' Services and Pods, the labels that controllers add, and labels that today's Pods
gained while running, such as a database's role. It is silent about a new Service, one that is already
empty, and one whose workload is removed or scaled to 0.

It only warns where it has to guess: the workload is pruned and a new one runs the same images, an operator
made the Pods, or the sync brings a custom resource that looks as if it makes new ones. It also warns
when the Pods stay selected but no longer declare a target port. Ports that nobody declares are not judged.

A Service changes at once, and its Pods one by one. So the rule warns when the new selector, or a new
`targetPort`, fits the new Pods and none of those that run: every request fails until a new Pod is Ready.
That is a note for a metrics port, and where the workload stops all its Pods first anyway. A new selector
blocks where no new Pod comes, as under `OnDelete`, a pause or a full partition.

It also warns when one sync prunes the workload behind a Service and creates its successor, unless the old
one is annotated with `PruneLast=true`.""",
    remedy="""\
Make the selector and the Pod labels agree, and select no label that changes with each release. To move to
new labels or ports, add them to the Pods in one sync and change the Service in the next.""",
    check=in_each_namespace(find),
)
