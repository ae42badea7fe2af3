"""A plan's cluster, as admission plugins consult it."""

from presync.model.catalog import Catalog
from presync.model.objects import GroupKind, Key, Obj
from presync.model.version import KubeVersion
from presync.plan.plan import Plan
from presync.plan.view import ClusterView
from presync.state.base import Query
from presync.state.reader import NEEDED, Purpose


class PlannedState:
    """An `AdmissionState` over the cluster after the sync or, if not `synced`, as it is now."""

    def __init__(self, plan: Plan, *, synced: bool = True) -> None:
        self._plan = plan
        self._view = ClusterView(plan, synced)
        self._found: dict[tuple[GroupKind, str, Purpose], list[Obj]] = {}

    @property
    def version(self) -> KubeVersion:
        return self._plan.reader.state.version

    @property
    def catalog(self) -> Catalog:
        return self._plan.catalog

    def get(self, key: Key, purpose: Purpose = NEEDED) -> Obj | None:
        return self._view.get(key) if key in self._plan.by_key else self._plan.reader.get(key, "", purpose)

    def find(self, kind: GroupKind, namespace: str, purpose: Purpose = NEEDED) -> list[Obj]:
        if (asked := (kind, namespace, purpose)) not in self._found:
            self._found[asked] = list(self._view.by_key((kind,), namespace, purpose).values())
        return self._found[asked]

    def lacks(self, key: Key) -> bool:
        if key in self._plan.by_key and self.get(key):
            return False
        step = self._plan.by_key.get(key)
        return (self._view.synced and bool(step and step.live)) or self._plan.reader.lacks(Query.of(key))
