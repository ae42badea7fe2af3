"""The Nodes, Pods and volumes that rollouts are judged by. Each is read when it is first needed."""

from presync.lazy import cached_property
from presync.model import kinds
from presync.model.objects import GroupKind, Key, Obj, dig, name_of, namespace_of
from presync.model.workloads import controller_of, is_over
from presync.plan.plan import Plan
from presync.plan.pods import POD_MAKERS
from presync.plan.view import ClusterView
from presync.rules.admission.running_pods import RunningPods
from presync.rules.rollouts.nodes import Node
from presync.rules.rollouts.rollout import may_free_room
from presync.rules.rollouts.scheduled_pod import ScheduledPod
from presync.rules.rollouts.scheduler import Occupancy
from presync.state.base import Query
from presync.state.reader import optional

FIT = optional("it cannot say whether a node has room for new Pods")
_STORAGE = optional("it cannot say whether new Pods will get their volumes")


class Reads:
    """A read that is refused here is left out of the verdict. Callers report those that bear on a change."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._after = ClusterView.after(plan)
        self._occupancy: dict[str, Occupancy] = {}
        self._scheduled: dict[tuple[str, str], ScheduledPod] = {}

    @cached_property
    def nodes(self) -> list[Node]:
        """The scheduler puts no Pod on a Node that has not reported its size."""
        nodes = self.find(kinds.NODE, "")
        return [Node(each) for each in nodes if dig(each, "status", "allocatable")]

    def find(self, kind: GroupKind, namespace: str) -> list[Obj]:
        """The objects in sight after the sync."""
        reader, query = self._plan.reader, Query(kind, namespace)
        live = reader.find(query, _STORAGE if kind != kinds.NODE else FIT) if reader.may_read(query) else []
        return list(self._after.over(kind, live, namespace).values())

    def get(self, kind: GroupKind, namespace: str, name: object) -> Obj | None:
        """The object after the sync, if it is in sight."""
        if not (name and isinstance(name, str)):
            return None
        key, reader = Key(*kind, namespace, name), self._plan.reader
        if step := self._plan.by_key.get(key):
            return step.predicted
        return reader.get(key, purpose=_STORAGE) if reader.may_read(Query.of(key)) else None

    def volume_of(self, claim: Obj | None) -> Obj | None:
        return self.get(kinds.VOLUME, "", dig(claim, "spec", "volumeName"))

    def scheduled(self, pod: Obj) -> ScheduledPod:
        """The same instance for one live Pod, whichever list it came from."""
        identity = (namespace_of(pod), name_of(pod))
        if identity not in self._scheduled:
            self._scheduled[identity] = ScheduledPod(pod)
        return self._scheduled[identity]

    def staying(self, namespace: str) -> list[ScheduledPod]:
        """The Pods that neither end by themselves nor may go in this sync. No `namespace` means all."""
        return [
            self.scheduled(pod)
            for pod in self._plan.reader.find(Query(kinds.POD, namespace), FIT)
            if not is_over(pod)
            and dig(controller_of(pod), "kind") != kinds.JOB.kind
            and dig(pod, "spec", "restartPolicy") in (None, "Always")
            and (namespace_of(pod), name_of(pod)) not in self._leaving
        ]

    def occupancy(self, namespace: str) -> Occupancy:
        if namespace not in self._occupancy:
            self._occupancy[namespace] = Occupancy(self.nodes, self.staying(namespace))
        return self._occupancy[namespace]

    @cached_property
    def _leaving(self) -> set[tuple[str, str]]:
        plan = self._plan
        steps = filter(may_free_room, plan.of_kind(*POD_MAKERS))
        pods = [pod for step in steps for pod in plan.derived(RunningPods).of(step.key)]
        pods += (step.live for step in plan.of_kind(kinds.POD) if step.live and step.live != step.predicted)
        return {(namespace_of(pod), name_of(pod)) for pod in pods}
