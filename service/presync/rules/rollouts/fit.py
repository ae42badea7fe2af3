"""New Pods that the scheduler will leave Pending."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from presync.model import kinds
from presync.model.findings import Disruption, Finding, Remedy
from presync.model.objects import Obj, name_of
from presync.model.workloads import ordinals, pod_labels, pod_spec
from presync.plan.pods import claims_of
from presync.plan.view import ClusterView
from presync.remedy.wording import listing
from presync.rules.rollouts.autoscalers import Autoscalers
from presync.rules.rollouts.new_pods import new_pod
from presync.rules.rollouts.nodes import Node, Obstacle, obstacle, unselected, untolerated
from presync.rules.rollouts.placement import Placement, Stall
from presync.rules.rollouts.reads import FIT, Reads
from presync.rules.rollouts.rollout import PLACEMENT, Rollout
from presync.rules.rollouts.scheduled_pod import REQUIRED, ScheduledPod, claim_names
from presync.state.base import Query

#: With room for fewer new Pods than this beside those of its namespace, others may well have taken it.
_AMPLE_ROOM = 4
#: The Pods of a larger cluster are too many to list for one verdict.
_MOST_NODES = 100
_MOST_NOTES = 5


def unschedulable(rollout: Rollout) -> Finding | None:
    plan = rollout.plan
    reads, autoscalers = plan.derived(Reads), plan.derived(Autoscalers)
    if autoscalers.is_served:
        return None
    if rollout.asks_for_more and _is_particular(rollout.workload):
        plan.reader.read(Query(kinds.NODE), FIT)
    if not reads.nodes or autoscalers.has_left_marks or not (pod := new_pod(rollout)):
        return None
    finding = _daemon_set(rollout, pod) if rollout.kind == kinds.DAEMON_SET else _replicas(rollout, pod)
    return None if finding is None or autoscalers.is_deployed else finding


def _is_particular(workload: Obj) -> bool:
    """Whether its Pods ask for anything that a node may lack."""
    pod = ScheduledPod({"spec": pod_spec(workload)})
    fields = (field for field in PLACEMENT if field not in ("tolerations", "priorityClassName"))
    return bool(pod.amounts or pod.host_ports or any(map(pod.spec.get, fields)))


def _replicas(rollout: Rollout, pod: ScheduledPod) -> Finding | None:
    reads = rollout.plan.derived(Reads)
    shared = _volumes(rollout, claim_names(pod_spec(rollout.workload)))
    found = {node: obstacle(pod, node, shared) for node in reads.nodes}
    if not (nodes := [node for node, each in found.items() if not each]):
        return _nowhere(rollout, "its new Pods", _by_name(found))
    for name, volumes in _own_volumes(rollout, nodes):
        if all(obstacle(pod, node, volumes) for node in nodes):
            each_node = {node: obstacle(pod, node, [*shared, *volumes]) for node in reads.nodes}
            return _nowhere(rollout, f"its new Pod {name}", _by_name(each_node))
    if rollout.runs_to_completion:
        return None
    stall = _stall(rollout, pod, nodes)
    return _stalled(rollout, stall, _by_name(found)) if stall else _unaccompanied(rollout, pod)


def _daemon_set(rollout: Rollout, pod: ScheduledPod) -> Finding | None:
    """As `NodeShouldRunDaemonPod`. A new DaemonSet that is due on no node does no harm."""
    nodes = rollout.plan.derived(Reads).nodes
    found = {node: unselected(pod, node) or untolerated(pod, node) for node in nodes}
    due = [node for node, each in found.items() if not each]
    if not due:
        is_left = rollout.pods and rollout.asks_for_more and all(unselected(pod, node) for node in nodes)
        return _nowhere(rollout, "its new Pods", _by_name(found)) if is_left else None
    small = _by_name({node: obstacle(pod, node) for node in due}) if rollout.asks_for_more else {}
    stall = Stall(len(due) - len(small), small) if small else _stall(rollout, pod, due)
    return _stalled(rollout, stall, {}) if stall else None


def _stall(rollout: Rollout, pod: ScheduledPod, nodes: Sequence[Node]) -> Stall | None:
    """Among the Pods of its namespace, which are read anyway, and only then among all."""
    plan, change = rollout.plan, rollout.change
    reads = plan.derived(Reads)
    nearby = Placement(rollout, pod, nodes, reads.occupancy(rollout.namespace))
    if (stall := nearby.stall()) or len(reads.nodes) > _MOST_NODES:
        return stall
    if rollout.asks_for_more:
        is_in_doubt = bool(pod.amounts or pod.host_ports or pod.anti_affinity)
    else:
        needs_surge = change.surge and not change.unavailable and pod.amounts
        is_in_doubt = bool(needs_surge) and not nearby.has_room_for(_AMPLE_ROOM)
        is_in_doubt = is_in_doubt and plan.reader.may_read(Query(kinds.POD))
    return Placement(rollout, pod, nodes, reads.occupancy("")).stall() if is_in_doubt else None


def _volumes(rollout: Rollout, claims: Sequence[str]) -> list[Obj]:
    reads = rollout.plan.derived(Reads)
    bound = (reads.volume_of(reads.get(kinds.CLAIM, rollout.namespace, name)) for name in claims)
    return [volume for volume in bound if volume]


def _own_volumes(rollout: Rollout, nodes: Sequence[Node]) -> Iterator[tuple[str, list[Obj]]]:
    """Of each Pod of a StatefulSet that is to be made, and that cannot simply return to its node."""
    if rollout.kind != kinds.STATEFUL_SET:
        return
    usable = {node.name for node in nodes}
    settled = {name_of(pod) for pod in rollout.pods if ScheduledPod(pod).node in usable}
    for ordinal in ordinals(rollout.workload)[-rollout.change.created :]:
        if (name := f"{rollout.step.key.name}-{ordinal}") not in settled:
            yield name, _volumes(rollout, list(map(name_of, claims_of(rollout.workload, ordinal))))


def _unaccompanied(rollout: Rollout, pod: ScheduledPod) -> Finding | None:
    """A required affinity to Pods of its own namespace, which neither run nor come with this sync."""
    plan, namespace = rollout.plan, rollout.namespace
    for term in pod.affinity if plan.reader.state.complete and not pod.node else ():
        if term.namespaces != (namespace,) or term.namespace_selector or term.selects(pod):
            continue
        workloads = ClusterView.after(plan).all(kinds.WORKLOADS, namespace)
        is_met = any(term.selector.matches(labels) for each in workloads for labels in pod_labels(each))
        if not (is_met or plan.reader.was_forbidden(kinds.POD, namespace)):
            return rollout.finding(
                f"no node can run its new Pods: they must run beside a Pod with {term.selector}, "
                "and there is none",
                rollout.in_pod_spec(("affinity", "podAffinity", REQUIRED)),
                Remedy("Select labels that running Pods have, or make the affinity a preferred one."),
                _outage(rollout),
            )
    return None


def _nowhere(rollout: Rollout, what: str, obstacles: dict[str, Obstacle]) -> Finding:
    return _finding(rollout, f"no node can run {what}", obstacles, _outage(rollout))


def _stalled(rollout: Rollout, stall: Stall, excluded: dict[str, Obstacle]) -> Finding:
    obstacles, wanted = excluded | stall.obstacles, rollout.change.created
    is_daemon_set = rollout.kind == kinds.DAEMON_SET
    if stall.is_behind_old_pods:
        field = "updateStrategy" if is_daemon_set else "strategy"
        advice = "Set maxSurge to 0 and maxUnavailable to 1 or more, so that an old Pod goes first."
        if rollout.is_blue_green:
            advice = "Add nodes that hold both versions, or use a canary with a maxSurge of 0."
        is_single = wanted == 1 and not is_daemon_set
        return rollout.finding(
            _headline("its rollout will stall, since no new Pod fits until an old one stops", obstacles),
            ("spec", field),
            Remedy(advice, Disruption.DOWNTIME if is_single else Disruption.ROLLING_RESTART),
            "Its strategy stops no further old Pod until a new one is ready.",
            *_node_notes(obstacles),
        )
    if is_daemon_set:
        start = f"its new Pod will not fit on {len(obstacles)} of {stall.placed + len(obstacles)} nodes"
    elif stall.placed:
        start = f"only {stall.placed} of its {wanted} new Pods will find a node"
    else:
        start = "no node has a place for its new Pods"
    return _finding(rollout, start, obstacles, "" if stall.placed else _outage(rollout))


def _finding(rollout: Rollout, start: str, obstacles: dict[str, Obstacle], note: str) -> Finding:
    closest = _closest(obstacles)[1]
    path, remedy = rollout.in_pod_spec(closest.path), Remedy(closest.advice)
    return rollout.finding(_headline(start, obstacles), path, remedy, note, *_node_notes(obstacles))


def _headline(start: str, obstacles: dict[str, Obstacle]) -> str:
    name, closest = _closest(obstacles)
    return f"{start}: {closest.reason.replace('the node', f'node {name}')}"


def _closest(obstacles: dict[str, Obstacle]) -> tuple[str, Obstacle]:
    return max(obstacles.items(), key=lambda item: item[1].rank)


def _node_notes(obstacles: dict[str, Obstacle]) -> list[str]:
    names = defaultdict(list)
    for name, each in sorted(obstacles.items(), key=lambda item: -item[1].rank):
        names[each.reason].append(name)
    notes = [f"On {listing(alike)}, {reason}." for reason, alike in names.items()]
    return notes[:_MOST_NOTES] if len(obstacles) > 1 else []


def _outage(rollout: Rollout) -> str:
    change = rollout.change
    stops_all = change.unavailable >= change.removed > 0
    return "Its old Pods are stopped first, so none will be left." if stops_all else ""


def _by_name(found: dict[Node, Obstacle | None]) -> dict[str, Obstacle]:
    return {node.name: each for node, each in found.items() if each}
