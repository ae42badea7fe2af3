"""The destination just before the sync and just after it, behind one interface."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from presync.model import secrets
from presync.model.objects import GroupKind, Key, Obj, dig_map, name_of, namespace_of
from presync.model.paths import overlaps
from presync.state.base import Query
from presync.state.reader import NEEDED, Purpose, optional

if TYPE_CHECKING:
    from presync.plan.plan import Plan, Step

_ELSEWHERE = optional("its objects outside the app's namespaces were not looked at")


@dataclass(frozen=True, slots=True)
class ClusterView:
    """Every app's objects as they are now or, if `synced`, with this app's predicted ones in their place.

    An object of the app that could not be read is taken as unchanged, and never as absent.
    """

    plan: "Plan"
    synced: bool

    @classmethod
    def before(cls, plan: "Plan") -> "ClusterView":
        return cls(plan, synced=False)

    @classmethod
    def after(cls, plan: "Plan") -> "ClusterView":
        return cls(plan, synced=True)

    def get(self, key: Key) -> Obj | None:
        step = self.plan.by_key.get(key)
        return self._object_of(step) if step else self.plan.reader.get(key)

    def by_key(
        self, wanted: Iterable[GroupKind], namespace: str, purpose: Purpose = NEEDED
    ) -> dict[Key, Obj]:
        """The objects of these kinds. An empty `namespace` means all of them, or cluster scope."""
        found: dict[Key, Obj] = {}
        for kind in wanted:
            live = self.plan.reader.find(Query(kind, namespace), purpose)
            found |= self.over(kind, live, namespace)
        return found

    def over(self, kind: GroupKind, live: Iterable[Obj], namespace: str = "") -> dict[Key, Obj]:
        """These `live` objects of one kind, with the app's own laid over them."""
        found: dict[Key, Obj | None] = {Key(*kind, namespace_of(obj), name_of(obj)): obj for obj in live}
        for step in self.plan.of_kind(kind):
            if namespace in ("", step.key.namespace):
                found[step.key] = self._object_of(step)
        return {key: obj for key, obj in found.items() if obj is not None}

    def all(self, wanted: tuple[GroupKind, ...], namespace: str) -> list[Obj]:
        return list(self.by_key(wanted, namespace).values())

    def visible(self, wanted: tuple[GroupKind, ...], namespace: str) -> list[Obj]:
        """Like `all`, for a search beyond the app's namespaces, which the decision does not rest on."""
        return list(self.by_key(wanted, namespace, _ELSEWHERE).values())

    def texts(self, key: Key) -> dict[str, str | None] | None:
        """The entries of a ConfigMap or Secret, each None if unknown. None if it is absent or unread."""
        obj = self.get(key)
        if obj is None:
            return None
        step = self.plan.by_key.get(key)
        unknown = [entry.path for entry in step.manifest.unknown] if step and step.manifest else []

        def text(name: str, value: object) -> str | None:
            hidden = any(
                overlaps(path, (field, name)) for path in unknown for field in ("data", "stringData")
            )
            if hidden or not isinstance(value, str) or secrets.is_masked(obj):
                return None
            return secrets.decode(value) if secrets.is_secret(obj) else value

        return {name: text(name, value) for name, value in dig_map(obj, "data").items()}

    def _object_of(self, step: "Step") -> Obj | None:
        return step.predicted if self.synced or step.unread else step.live
