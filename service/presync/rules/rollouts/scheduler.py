"""The scheduler's filters that look at other Pods, for any number of copies of one Pod."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from presync.model.objects import Obj
from presync.rules.rollouts.nodes import Node, Obstacle, unselected, untolerated
from presync.rules.rollouts.scheduled_pod import REQUIRED, ScheduledPod

#: A topology label and its value.
_Domain = tuple[str, str]


class Occupancy:
    """The Pods that hold a place on the nodes. All workloads share one."""

    def __init__(self, nodes: Sequence[Node], pods: Iterable[ScheduledPod]) -> None:
        self.nodes = {node.name: node for node in nodes}
        self.pods = [pod for pod in pods if pod.node in self.nodes]
        self.repelling = [pod for pod in self.pods if pod.anti_affinity]
        self.by_node: dict[str, list[ScheduledPod]] = defaultdict(list)
        for pod in self.pods:
            self.by_node[pod.node].append(pod)
        self._requested: dict[object, Counter[str]] = {}

    def requested(self, node: Node, pod: ScheduledPod) -> Counter[str]:
        """By the Pods on `node` that `pod` may not preempt. Callers share the result."""
        if (asked := (node, pod.priority)) not in self._requested:
            total = self._requested[asked] = Counter()
            for other in self.by_node.get(node.name, ()):
                total.update(() if pod.preempts(other) else other.requests)
        return self._requested[asked]


class _Spread:
    """One `DoNotSchedule` constraint, as the PodTopologySpread plugin counts it."""

    def __init__(self, constraint: Obj, pod: ScheduledPod, nodes: Iterable[Node]) -> None:
        self.key = str(constraint.get("topologyKey"))
        self._pod, self._selector = pod, pod.selector_of(constraint)
        self._max_skew, self._min_domains = _count(constraint, "maxSkew"), _count(constraint, "minDomains")
        self._domains = {
            node.name: node.labels[self.key]
            for node in nodes
            if all(str(each.get("topologyKey")) in node.labels for each in pod.spread)
            and (constraint.get("nodeAffinityPolicy") == "Ignore" or not unselected(pod, node))
            and (constraint.get("nodeTaintsPolicy") != "Honor" or not untolerated(pod, node))
        }
        self._counts = dict.fromkeys(self._domains.values(), 0)

    def add(self, other: ScheduledPod, node: Node, count: int) -> None:
        if node.name in self._domains and self._counts_pod(other):
            self._counts[self._domains[node.name]] += count

    def allows(self, node: Node) -> bool:
        least = min(self._counts.values()) if len(self._counts) >= self._min_domains else 0
        there = self._counts.get(node.labels.get(self.key, ""), 0)
        return there + self._counts_pod(self._pod) - least <= self._max_skew

    def _counts_pod(self, other: ScheduledPod) -> bool:
        selector = self._selector
        is_near = other.namespace == self._pod.namespace
        return bool(is_near and selector and selector.requirements and selector.matches(other.labels))


class Scheduler:
    """Finds places for copies of `pod`. Pods that it may preempt are in nobody's way, nor is `without`."""

    def __init__(
        self, pod: ScheduledPod, occupancy: Occupancy, without: Collection[ScheduledPod] = ()
    ) -> None:
        self.pod = pod
        self._occupancy = occupancy
        self._without = set(without)
        self._used: dict[str, Counter[str]] = {}
        self._taken_ports: dict[str, Counter[int]] = defaultdict(Counter)
        self._repelled: Counter[_Domain] = Counter()
        self._spread = [_Spread(each, pod, occupancy.nodes.values()) for each in pod.spread]
        for other in occupancy.pods if pod.anti_affinity or pod.spread else occupancy.repelling:
            if not (other in self._without or self.pod.preempts(other)):
                self._add_to_domains(other, occupancy.nodes[other.node], 1)

    def add(self, other: ScheduledPod, node: Node, count: int = 1) -> None:
        """Put a Pod on `node`, or with a negative `count` take it off."""
        if not self.pod.preempts(other):
            self._used_of(node).update({name: each * count for name, each in other.requests.items()})
            self._add_ports(other, node, count)
            self._add_to_domains(other, node, count)

    def first_free(self, nodes: Iterable[Node]) -> Node | None:
        return next((node for node in nodes if not self.obstacle(node)), None)

    def obstacle(self, node: Node) -> Obstacle | None:
        """As the NodePorts, NodeResourcesFit, PodTopologySpread and InterPodAffinity plugins."""
        return next(self._obstacles(node), None)

    def room(self, node: Node) -> int:
        """How many more copies the node's resources hold."""
        used, has = self._used_of(node), node.allocatable
        return max(
            min((has.get(name, 0) - used[name]) // each for name, each in self.pod.requests.items()), 0
        )

    def _obstacles(self, node: Node) -> Iterator[Obstacle]:
        used = self._used_of(node)
        for port in +self._taken_ports[node.name]:
            advice = "Use another host port or none, or run fewer Pods that need it."
            yield Obstacle(8, f"the node's host port {port} is taken", ("containers",), advice)
        for name, amount in self.pod.requests.items():
            if used[name] + amount > node.allocatable.get(name, 0):
                if name == "pods":
                    yield Obstacle(6, "the node runs as many Pods as it may", (), "Add a node.")
                else:
                    reason = f"each requests {self.pod.amounts[name]} of {name}, and the node has less free"
                    advice = f"Request less {name}, run fewer Pods, or add a node."
                    yield Obstacle(6, reason, ("containers",), advice)
        if self.pod.node:
            return
        if key := next((each[0] for each in node.labels.items() if self._repelled.get(each)), None):
            reason = f"a required anti-affinity forbids another Pod in the node's {key}"
            advice = "Run fewer replicas, make the anti-affinity a preferred one, or add a node."
            yield Obstacle(9, reason, ("affinity", "podAntiAffinity", REQUIRED), advice)
        for spread in self._spread:
            if not spread.allows(node):
                reason = f"another Pod on the node would exceed the maxSkew over {spread.key}"
                advice = "Set whenUnsatisfiable to ScheduleAnyway, or make room in the emptiest domain."
                yield Obstacle(7, reason, ("topologySpreadConstraints",), advice)

    def _used_of(self, node: Node) -> Counter[str]:
        if node.name not in self._used:
            used = self._used[node.name] = self._occupancy.requested(node, self.pod).copy()
            for other in self._occupancy.by_node.get(node.name, ()):
                if other in self._without:
                    used.subtract(() if self.pod.preempts(other) else other.requests)
                elif self.pod.host_ports and not self.pod.preempts(other):
                    self._add_ports(other, node, 1)
        return self._used[node.name]

    def _add_ports(self, other: ScheduledPod, node: Node, count: int) -> None:
        for port in self.pod.host_ports:
            if any(map(port.clashes, other.host_ports)):
                self._taken_ports[node.name][port.port] += count

    def _add_to_domains(self, other: ScheduledPod, node: Node, count: int) -> None:
        for owner, target in ((self.pod, other), (other, self.pod)):
            for term in owner.anti_affinity:
                if term.topology_key in node.labels and term.selects(target):
                    self._repelled[term.topology_key, node.labels[term.topology_key]] += count
        for spread in self._spread:
            spread.add(other, node, count)


def _count(constraint: Obj, field: str) -> int:
    value = constraint.get(field)
    return max(value, 1) if isinstance(value, int) else 1
