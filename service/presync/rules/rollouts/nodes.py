"""The scheduler's filters that look at a node alone, whatever else runs there."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from presync.apiserver.admission.resources import amounts
from presync.lazy import cached_property
from presync.model.objects import Obj, dig, dig_map, dig_maps, labels_of, name_of, strings
from presync.model.paths import Path
from presync.model.selectors import Labels, Requirement, string_labels
from presync.rules.rollouts.scheduled_pod import REQUIRED, ScheduledPod, scheduler_units

_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
_UNREADY = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


class Obstacle(NamedTuple):
    """Why a Pod cannot go on a node."""

    #: Of several nodes' obstacles, the highest is that of the node which comes closest to fitting.
    rank: int
    #: A clause about the node, which it calls "the node".
    reason: str
    #: Within the Pod's spec. Empty where the Pod is not at fault.
    path: Path
    advice: str


class Node:
    """A Node whose kubelet has reported its size."""

    def __init__(self, node: Obj) -> None:
        self.object = node
        self.name = name_of(node)
        self.labels = string_labels(labels_of(node))

    @cached_property
    def allocatable(self) -> dict[str, int]:
        return scheduler_units(amounts(self.object, "status", "allocatable"))

    @cached_property
    def taints(self) -> list[Obj]:
        """Those that keep Pods off. A Ready node is about to lose the taint that says it is not."""
        conditions = dig_maps(self.object, "status", "conditions")
        is_unready = any(each.get("type") == "Ready" and each.get("status") != "True" for each in conditions)
        return [
            taint
            for taint in dig_maps(self.object, "spec", "taints")
            if taint.get("effect") != "PreferNoSchedule" and (is_unready or taint.get("key") not in _UNREADY)
        ]


def unselected(pod: ScheduledPod, node: Node) -> Obstacle | None:
    """As the NodeName and NodeAffinity plugins."""
    advice = "Ask for labels that a node has, or label a node."
    if pod.node and pod.node != node.name:
        return Obstacle(0, f"the node is not {pod.node}", ("nodeName",), "Name a node that exists.")
    for key, value in dig_map(pod.spec, "nodeSelector").items():
        if node.labels.get(key) != (value or ""):
            return Obstacle(1, f"the node lacks the label {key}={value}", ("nodeSelector", key), advice)
    path = ("affinity", "nodeAffinity", REQUIRED)
    if (required := dig(pod.spec, *path)) and not _meets(required, node):
        return Obstacle(1, "the node does not match the required node affinity", path, advice)
    return None


def untolerated(pod: ScheduledPod, node: Node) -> Obstacle | None:
    """As the TaintToleration plugin. A Pod that names its node meets only the kubelet's `NoExecute`."""
    for taint in node.taints:
        if (pod.node and taint.get("effect") != "NoExecute") or _tolerates(pod, taint):
            continue
        if taint.get("key") in _UNREADY:
            return Obstacle(3, "the node is not Ready", (), "Repair a node, or add one.")
        spelled = f"{taint.get('key')}={taint.get('value') or ''}".removesuffix("=")
        reason = f"the node has the taint {spelled}:{taint.get('effect')}, which they do not tolerate"
        return Obstacle(2, reason, ("tolerations",), "Tolerate the taint, or select nodes without it.")
    return None


def obstacle(pod: ScheduledPod, node: Node, volumes: Sequence[Obj] = ()) -> Obstacle | None:
    """What keeps `pod`, with these bound PersistentVolumes, off `node` even if that is empty."""
    return next(filter(None, _obstacles(pod, node, volumes)), None)


def reaches(volume: Obj, node: Node) -> bool:
    """As `CheckNodeAffinity` of the VolumeBinding plugin, and the VolumeZone plugin."""
    if (required := dig(volume, "spec", "nodeAffinity", "required")) and not _meets(required, node):
        return False
    zones = ((node.labels.get(key), labels_of(volume).get(key)) for key in _ZONE_LABELS)
    return all(own in str(allowed).split("__") for own, allowed in zones if own and allowed)


def _obstacles(pod: ScheduledPod, node: Node, volumes: Sequence[Obj]) -> Iterator[Obstacle | None]:
    yield unselected(pod, node)
    for volume in volumes:
        if not reaches(volume, node):
            reason = f"the node cannot reach the PersistentVolume {name_of(volume)}"
            yield Obstacle(2, reason, ("volumes",), "Let the Pods run where the volume is, or move its data.")
    if dig(node.object, "spec", "unschedulable") and not (pod.node or _tolerates(pod, _CORDON)):
        yield Obstacle(3, "the node is cordoned", (), "Uncordon a node first, or add one.")
    yield untolerated(pod, node)
    for name, amount in pod.requests.items():
        if amount > node.allocatable.get(name, 0):
            has = dig(node.object, "status", "allocatable", name) or "none"
            reason = f"each requests {pod.amounts.get(name, amount)} of {name}, and the node has {has}"
            yield Obstacle(4, reason, ("containers",), f"Request less {name}, or add a node that has enough.")
    keys = [(str(each.get("topologyKey")), "topologySpreadConstraints") for each in pod.spread]
    for key, field in (
        () if pod.node else (*keys, *((each.topology_key, "affinity") for each in pod.affinity))
    ):
        if key not in node.labels:
            advice = "Name a topologyKey that the nodes have as a label, or label them."
            yield Obstacle(5, f"the node lacks the topology label {key}", (field,), advice)


def _tolerates(pod: ScheduledPod, taint: Obj) -> bool:
    """As `ToleratesTaint`. ExtendedResourceToleration adds one for each resource that the Pod requests."""
    key = str(taint.get("key"))
    return ("/" in key and key in pod.requests) or any(
        each.get("effect") in (None, "", taint.get("effect"))
        and each.get("key") in (None, "", key)
        and (
            each.get("operator") == "Exists"
            or _compares(each.get("operator"), taint.get("value"), each.get("value"))
            or (each.get("operator") in (None, "", "Equal") and _value(each) == _value(taint))
        )
        for each in dig_maps(pod.spec, "tolerations")
    )


def _value(taint_or_toleration: Obj) -> object:
    return taint_or_toleration.get("value") or ""


def _meets(node_selector: object, node: Node) -> bool:
    """As `nodeaffinity.NodeSelector.Match`: any one term will do, and an empty one matches nothing."""
    for term in dig_maps(node_selector, "nodeSelectorTerms"):
        met = [_holds(each, node.labels) for each in dig_maps(term, "matchExpressions")]
        met += [_holds(each, {"metadata.name": node.name}) for each in dig_maps(term, "matchFields")]
        if met and all(met):
            return True
    return False


def _holds(expression: Obj, labels: Labels) -> bool:
    key, operator, values = str(expression.get("key")), expression.get("operator"), expression.get("values")
    return Requirement(key, str(operator), strings(values)).met_by(labels) or _compares(
        operator, labels.get(key), dig(values, 0)
    )


def _compares(operator: object, value: object, bound: object) -> bool:
    if operator not in ("Gt", "Lt"):
        return False
    try:
        difference = int(str(value)) - int(str(bound))
    except ValueError:
        return False
    return difference > 0 if operator == "Gt" else difference < 0
