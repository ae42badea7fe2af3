"""Plays a rollout through on the nodes, and gives it the benefit of every choice that is left open."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from presync.model import kinds
from presync.model.objects import name_of
from presync.model.workloads import replicas
from presync.rules.rollouts.new_pods import old_pod
from presync.rules.rollouts.nodes import Node, Obstacle, obstacle
from presync.rules.rollouts.reads import Reads
from presync.rules.rollouts.rollout import Rollout
from presync.rules.rollouts.scheduled_pod import ScheduledPod
from presync.rules.rollouts.scheduler import Occupancy, Scheduler

#: A manifest may ask for billions of replicas.
_MOST_PLACED = 500

_Placed = tuple[ScheduledPod, Node]


class Stall(NamedTuple):
    """Where a rollout stops."""

    #: How many new Pods have found a node by then.
    placed: int
    #: By the name of the node.
    obstacles: dict[str, Obstacle]
    #: Whether it would go on if its old Pods went first.
    is_behind_old_pods: bool = False


class Placement:
    """One rollout among the Pods of an `Occupancy`. `nodes` are those that could hold `pod` if empty."""

    def __init__(
        self, rollout: Rollout, pod: ScheduledPod, nodes: Sequence[Node], occupancy: Occupancy
    ) -> None:
        self._rollout, self._pod, self._nodes, self._occupancy = rollout, pod, nodes, occupancy
        self._own = [rollout.plan.derived(Reads).scheduled(each) for each in rollout.pods]

    def stall(self) -> Stall | None:
        if self._rollout.kind == kinds.DAEMON_SET:
            return self._on_every_node()
        if not (self._rollout.change.surge and self._rollout.change.removed):
            return self._roll(surges=False)
        if not (surging := self._roll(surges=True)):
            return None
        return self._roll(surges=False) or surging._replace(is_behind_old_pods=True)

    def has_room_for(self, count: int) -> bool:
        """Whether the nodes' resources hold so many new Pods beside all that run now."""
        scheduler = self._scheduler(self._running())
        return any(room >= count for room in accumulate(map(scheduler.room, self._nodes)))

    def _roll(self, *, surges: bool) -> Stall | None:
        """As `reconcileOldReplicaSets`: an old Pod goes only while enough Pods stay available."""
        change, running = self._rollout.change, self._running()
        old = self._filled_up(running) if surges or not change.removed else running
        kept = 0 if change.removed >= len(running) else len(running) - change.removed
        if not surges:
            old = old[:kept] if change.removed else old
        scheduler = self._scheduler(old)
        # The nodes that are full go to the back, so that each Pod costs few tries.
        nodes = list(self._nodes)
        for placed in range(min(change.created, _MOST_PLACED)):
            needed = change.created - change.unavailable - (0 if self._rollout.is_blue_green else placed)
            while not (node := scheduler.first_free(nodes)):
                if not (surges and len(old) > max(needed, 0)):
                    return Stall(placed, _obstacles(scheduler, self._nodes))
                scheduler.add(*old.pop(self._most_in_the_way(scheduler, old)), -1)
            scheduler.add(self._pod, node)
            at = nodes.index(node)
            nodes = nodes[at:] + nodes[:at]
        return None

    def _most_in_the_way(self, scheduler: Scheduler, old: Sequence[_Placed]) -> int:
        """An old Pod whose going frees its node, or else one on a node that new Pods may use."""
        usable = set(self._nodes)
        candidates = [index for index, (_, node) in enumerate(old) if node in usable]
        for index in candidates:
            scheduler.add(*old[index], -1)
            is_freed = not scheduler.obstacle(old[index][1])
            scheduler.add(*old[index])
            if is_freed:
                return index
        return max(candidates, key=lambda index: old[index][1].name, default=0)

    def _on_every_node(self) -> Stall | None:
        """A DaemonSet that asks for no more than before answers only for the nodes that run its Pod."""
        rollout, running = self._rollout, self._running()
        occupied = {node for _, node in running}
        nodes = [node for node in self._nodes if rollout.asks_for_more or node in occupied]
        if found := _obstacles(self._scheduler([]), nodes) if rollout.asks_for_more else {}:
            return Stall(len(nodes) - len(found), found)
        if rollout.change.surge and (found := _obstacles(self._scheduler(running), nodes)):
            return Stall(len(nodes) - len(found), found, is_behind_old_pods=True)
        return None

    def _running(self) -> list[_Placed]:
        """A StatefulSet's in the order of their ordinals, of which a partition keeps the first."""
        nodes = self._occupancy.nodes
        ordered = sorted(self._own, key=lambda pod: (len(name_of(pod.object)), name_of(pod.object)))
        return [(pod, nodes[pod.node]) for pod in ordered if pod.node in nodes]

    def _filled_up(self, running: list[_Placed]) -> list[_Placed]:
        """With the old Pods that saved manifests leave out, and those that a Deployment adds first.

        A Deployment that gets more replicas along with a new template first scales its old ReplicaSet.
        """
        rollout, change = self._rollout, self._rollout.change
        live = rollout.live or {}
        missing = 0 if self._own else change.removed or (0 if "status" in live else replicas(live))
        if change.removed and rollout.kind == kinds.DEPLOYMENT:
            missing += replicas(rollout.workload) - replicas(live)
        if missing <= 0 or not (pod := old_pod(rollout)):
            return list(running)
        scheduler, filled = self._scheduler(running, pod), list(running)
        nodes = [node for node in self._occupancy.nodes.values() if not obstacle(pod, node)]
        for _ in range(min(missing, _MOST_PLACED)):
            if node := scheduler.first_free(nodes):
                scheduler.add(pod, node)
                filled.append((pod, node))
                nodes.append(nodes.pop(nodes.index(node)))
        return filled

    def _scheduler(self, own: Sequence[_Placed], pod: ScheduledPod | None = None) -> Scheduler:
        scheduler = Scheduler(pod or self._pod, self._occupancy, without=self._own)
        for each in own:
            scheduler.add(*each)
        return scheduler


def _obstacles(scheduler: Scheduler, nodes: Sequence[Node]) -> dict[str, Obstacle]:
    return {node.name: found for node in nodes if (found := scheduler.obstacle(node))}
