"""New Pods that the scheduler will leave Pending."""

from collections.abc import Iterator, Sequence
from itertools import islice

from presync.model import kinds
from presync.model.findings import Finding, Remedy
from presync.model.objects import Obj, name_of
from presync.model.workloads import ordinals, pod_labels, pod_spec
from presync.plan.plan import Action
from presync.plan.pods import claims_of
from presync.plan.view import ClusterView
from presync.remedy.kubectl import is_custom
from presync.rules.rollouts.autoscalers import Autoscalers
from presync.rules.rollouts.fit_findings import nowhere, outage, stalled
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
    if not rollout.asks_for_more and _fits_as_before(rollout, pod, shared):
        return None
    found = {node: obstacle(pod, node, shared) for node in reads.nodes}
    if not (nodes := [node for node, each in found.items() if not each]):
        return nowhere(rollout, "its new Pods", _by_name(found))
    for name, volumes in _own_volumes(rollout, nodes):
        if all(obstacle(pod, node, volumes) for node in nodes):
            each_node = {node: obstacle(pod, node, [*shared, *volumes]) for node in reads.nodes}
            return nowhere(rollout, f"its new Pod {name}", _by_name(each_node))
    if rollout.runs_to_completion:
        return None
    stall = _stall(rollout, pod, nodes)
    return stalled(rollout, stall, _by_name(found)) if stall else _unaccompanied(rollout, pod)


def _fits_as_before(rollout: Rollout, pod: ScheduledPod, volumes: Sequence[Obj]) -> bool:
    """Settles most image bumps by a look at a few nodes, however many the cluster has."""
    change, reads = rollout.change, rollout.plan.derived(Reads)
    if pod.affinity or pod.anti_affinity or pod.spread:
        return False
    occupancy = reads.occupancy(rollout.namespace)
    if change.unavailable and len(rollout.pods) >= change.created:
        held = (occupancy.nodes.get(reads.scheduled(each).node) for each in rollout.pods)
        return all(node and not obstacle(pod, node, volumes) for node in held)
    some = list(islice((node for node in reads.nodes if not obstacle(pod, node, volumes)), _AMPLE_ROOM))
    placement = Placement(rollout, pod, some, occupancy)
    return bool(change.surge) and placement.has_room_for(_AMPLE_ROOM) and not placement.stall()


def _daemon_set(rollout: Rollout, pod: ScheduledPod) -> Finding | None:
    """As `NodeShouldRunDaemonPod`. A new DaemonSet that is due on no node does no harm."""
    nodes = rollout.plan.derived(Reads).nodes
    found = {node: unselected(pod, node) or untolerated(pod, node) for node in nodes}
    due = [node for node, each in found.items() if not each]
    if not due:
        is_left = rollout.pods and rollout.asks_for_more and all(unselected(pod, node) for node in nodes)
        return nowhere(rollout, "its new Pods", _by_name(found)) if is_left else None
    small = _by_name({node: obstacle(pod, node) for node in due}) if rollout.asks_for_more else {}
    stall = Stall(len(due) - len(small), small) if small else _stall(rollout, pod, due)
    return stalled(rollout, stall, {}) if stall else None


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
    """A required affinity to Pods of its own namespace, which nothing in this sync can make."""
    plan, namespace = rollout.plan, rollout.namespace
    for term in pod.affinity if plan.reader.state.complete and not pod.node else ():
        if term.namespaces != (namespace,) or term.namespace_selector or term.selects(pod):
            continue
        workloads = ClusterView.after(plan).all(kinds.WORKLOADS, namespace)
        is_met = any(term.selector.matches(labels) for each in workloads for labels in pod_labels(each))
        may_come = any(is_custom(step.key) and step.action is Action.CREATE for step in plan.steps)
        if not (is_met or may_come or plan.reader.was_forbidden(kinds.POD, namespace)):
            return rollout.finding(
                f"no node can run its new Pods: they must run beside a Pod with {term.selector}, "
                "and there is none",
                rollout.in_pod_spec(("affinity", "podAffinity", REQUIRED)),
                Remedy("Select labels that running Pods have, or make the affinity a preferred one."),
                outage(rollout),
            )
    return None


def _by_name(found: dict[Node, Obstacle | None]) -> dict[str, Obstacle]:
    return {node.name: each for node, each in found.items() if each}
