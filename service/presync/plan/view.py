"""The destination just before the sync and just after it, behind one interface."""

from contextlib import suppress
from dataclasses import dataclass

from presync.errors import ForbiddenError
from presync.model import secrets
from presync.model.objects import GroupKind, Key, Obj, dig_map, key_of
from presync.model.paths import overlaps
from presync.plan.plan import Plan
from presync.state.base import Query


@dataclass(frozen=True, slots=True)
class ClusterView:
    plan: Plan
    synced: bool

    @classmethod
    def before(cls, plan: Plan) -> "ClusterView":
        return cls(plan, synced=False)

    @classmethod
    def after(cls, plan: Plan) -> "ClusterView":
        return cls(plan, synced=True)

    def get(self, key: Key) -> Obj | None:
        if step := self.plan.by_key.get(key):
            return step.predicted if self.synced else step.live
        return self.plan.reader.get(key)

    def all(self, wanted: tuple[GroupKind, ...], namespace: str) -> list[Obj]:
        read = self.plan.after if self.synced else self.plan.before
        return [obj for kind in wanted for obj in read(kind, namespace)]

    def visible(self, wanted: tuple[GroupKind, ...], namespace: str) -> list[Obj]:
        """Like `all`, for reads that are only nice to have: one that is forbidden goes unreported."""
        found: dict[Key, Obj | None] = {}
        for kind in wanted:
            with suppress(ForbiddenError):
                found |= {key_of(obj): obj for obj in self.plan.reader.state.find(Query(kind, namespace))}
        own = [step.key for step in self.plan.of_kind(*wanted) if namespace in ("", step.key.namespace)]
        found |= {key: self.get(key) for key in own}
        return [obj for obj in found.values() if obj is not None]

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
