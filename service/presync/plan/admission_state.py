"""A plan's cluster, as admission plugins consult it."""

from collections.abc import Callable

from presync.model.catalog import Catalog
from presync.model.objects import GroupKind, Key, Obj, name_of, namespace_of
from presync.model.paths import Path
from presync.model.version import KubeVersion
from presync.plan.plan import Action, Plan, Step
from presync.state.base import Query
from presync.state.reader import NEEDED, Purpose, optional

_ABSENCE = optional("it cannot say whether an object that admission needs exists")


class PlannedState:
    """An `AdmissionState` over the cluster after the sync or, if not `synced`, as it is now.

    `applied` says step by step which have been carried out, for a moment in between.
    """

    def __init__(
        self, plan: Plan, *, synced: bool = True, applied: Callable[[Step], bool] | None = None
    ) -> None:
        self._plan = plan
        self._applied = applied or (lambda step: synced)
        self._found: dict[tuple[GroupKind, str, Purpose], list[Obj]] = {}
        self._got: dict[tuple[Key, Purpose], Obj | None] = {}
        #: The steps that change an object which a plugin has asked for.
        self.consulted: dict[Key, Step] = {}

    @property
    def version(self) -> KubeVersion:
        return self._plan.reader.state.version

    @property
    def catalog(self) -> Catalog:
        return self._plan.catalog

    def get(self, key: Key, purpose: Purpose = NEEDED) -> Obj | None:
        if step := self._plan.by_key.get(key):
            return self._object_of(step)
        if (key, purpose) not in self._got:
            self._got[key, purpose] = self._plan.reader.get(key, "", purpose)
        return self._got[key, purpose]

    def find(self, kind: GroupKind, namespace: str, purpose: Purpose = NEEDED) -> list[Obj]:
        if (asked := (kind, namespace, purpose)) not in self._found:
            live = self._plan.reader.find(Query(kind, namespace), purpose)
            found: dict[Key, Obj | None] = {Key(*kind, namespace_of(obj), name_of(obj)): obj for obj in live}
            for step in self._plan.of_kind(kind):
                if namespace in ("", step.key.namespace):
                    found[step.key] = self._object_of(step)
            self._found[asked] = [obj for obj in found.values() if obj is not None]
        return self._found[asked]

    def lacks(self, key: Key) -> bool:
        if step := self._plan.by_key.get(key):
            if self._object_of(step):
                return False
            if step.live:
                return True
        objects, gap = self._plan.reader.read(Query.of(key), _ABSENCE)
        return not (objects or gap) and self._plan.reader.state.complete

    def stand_ins(self, key: Key) -> tuple[Path, ...]:
        step = self._plan.by_key.get(key)
        if not (step and step.manifest and self._applied(step)):
            return ()
        return tuple(each.path for each in step.manifest.unknown)

    def _object_of(self, step: Step) -> Obj | None:
        """An object of the app that could not be read is taken as unchanged, and never as absent."""
        if step.action is not Action.LEAVE:
            self.consulted[step.key] = step
        return step.predicted if step.unread or self._applied(step) else step.live
