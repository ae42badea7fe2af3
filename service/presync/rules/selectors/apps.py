"""Which app an object belongs to: that of its root owner."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from presync.lazy import cached_property
from presync.model.objects import Key, Obj, labels_of
from presync.model.owners import INSTANCE, Owner, owners_of
from presync.model.workloads import template_labels
from presync.plan.plan import Plan
from presync.rules.selectors.workload_index import owner_key
from presync.state.base import Query
from presync.state.reader import optional

_LONGEST_CHAIN = 8
_PURPOSE = optional("the app of what its objects own is taken as unknown")


class OwningApp(NamedTuple):
    name: str
    #: How a finding speaks of it.
    title: str


THIS_APP = OwningApp("", "this app")


class Apps:
    """An engine's mark decides. Without one the instance label does, which is all that kubectl leaves."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._known: dict[Key, OwningApp | None] = {}

    def of(self, key: Key, at_hand: Mapping[Key, Obj], *, quietly: bool = False) -> OwningApp | None:
        """None where nothing says. Owners that are not `at_hand` are read, and `quietly` with no gap kept."""
        if key not in self._known:
            self._known[key] = self._trace(key, at_hand, quietly)
        return self._known[key]

    def rival(self, obj: Obj) -> Owner | None:
        """Another app whose mark is on a live object that lacks this app's."""
        marks = owners_of(obj)
        if not marks:
            return None
        if owner := self._plan.applier.owner:
            return None if self._is_ours(marks, {owner}) else marks[0]
        return None if self._presumed.intersection(marks) else marks[0]

    def _trace(self, key: Key, at_hand: Mapping[Key, Obj], quietly: bool) -> OwningApp | None:
        root = None
        for _ in range(_LONGEST_CHAIN):
            if key in self._plan.by_key:
                return THIS_APP
            if quietly and key not in at_hand and not self._plan.reader.may_read(Query.of(key)):
                return None
            root = at_hand.get(key) or self._plan.reader.get(key, purpose=_PURPOSE)
            if root is None or not (owner := owner_key(root)):
                break
            resource = self._plan.catalog.preferred(owner.group_kind)
            key = owner if resource is None or resource.namespaced else owner._replace(namespace="")
        return self._named_by(root) if root else None

    def _named_by(self, root: Obj) -> OwningApp | None:
        if marks := owners_of(root):
            return (
                THIS_APP
                if self._is_ours(marks, self._marks)
                else OwningApp(marks[0].short_name, str(marks[0]))
            )
        instance = next(_instances(root), None)
        if instance is None:
            return None
        return THIS_APP if instance in self._names else OwningApp(instance, f"instance {instance}")

    def _is_ours(self, marks: list[Owner], ours: set[Owner]) -> bool:
        """A mark of another engine counts if it bears this app's name, as after a move from Helm."""
        engines = {mark.kind for mark in ours}
        if comparable := [mark for mark in marks if mark.kind in engines]:
            return any(mark in ours for mark in comparable)
        return any(mark.short_name in self._names for mark in marks)

    @cached_property
    def _marks(self) -> set[Owner]:
        if owner := self._plan.applier.owner:
            return {owner}
        return set(self._live_marks)

    @cached_property
    def _live_marks(self) -> Counter[Owner]:
        return Counter(mark for step in self._plan.steps if step.live for mark in owners_of(step.live))

    @cached_property
    def _presumed(self) -> set[Owner]:
        """Where kubectl stands in for an engine, the app may have another name there: `shop-prod`."""
        most = max(2, sum(step.live is not None for step in self._plan.steps) // 2)
        return {
            mark
            for mark, count in self._live_marks.items()
            if count > most or any(f"-{name}-" in f"-{mark.short_name}-" for name in self._names)
        }

    @cached_property
    def _names(self) -> set[str]:
        rendered = (step.manifest.object for step in self._plan.steps if step.manifest)
        names = {self._plan.app, *(instance for obj in rendered for instance in _instances(obj))}
        owner = self._plan.applier.owner
        return names | {owner.short_name} if owner else names


def _instances(obj: Obj) -> Iterator[str]:
    for labels in (labels_of(obj), template_labels(obj)):
        if instance := labels.get(INSTANCE):
            yield str(instance)
