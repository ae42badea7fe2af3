"""Follows a deletion from one object to all that goes with it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from presync.model import kinds
from presync.model.applications import APPLICATION, APPLICATION_SET
from presync.model.consumers import HELM_RELEASE, KUSTOMIZATION, RESOURCE_SET
from presync.model.objects import GroupKind, Key, Obj, dig, key_of, name_of
from presync.plan.plan import Action, Plan
from presync.remedy.kubectl import is_custom
from presync.rules.apply.cascade import argocd, flux
from presync.rules.apply.cascade.garbage import Ownership
from presync.rules.apply.cascade.members import DEPLOYERS, Dependent, Link, Unfollowed, served
from presync.state.base import Query
from presync.state.reader import optional

_INSIDE = optional("it cannot tell whether a namespace that goes holds one")


class Deleted(NamedTuple):
    """An object that a cascade reaches."""

    object: Obj
    #: The objects whose deletion leads to it, from the first.
    through: tuple[Key, ...]
    #: Why it may stay after all, as a clause.
    unless: str = ""
    orphans: bool = False


@dataclass
class Cascade:
    """All that goes with some objects, and the steps that presync could not follow."""

    deleted: dict[Key, Deleted] = field(default_factory=dict)
    unfollowed: list[str] = field(default_factory=list)


def may_cascade(key: Key) -> bool:
    """Whether deleting such an object is worth a look. No other prune costs a read."""
    return key.group_kind in kinds.WITH_DATA or is_custom(key)


def follow(plan: Plan, first: Iterable[Link]) -> Cascade:
    cascade = Cascade()
    pending: deque[tuple[Link, Deleted | None]] = deque((link, None) for link in first)
    while pending:
        link, cause = pending.popleft()
        if isinstance(link, Unfollowed):
            cascade.unfollowed.append(link.reason)
            continue
        key = key_of(link.object)
        if key in cascade.deleted or (cause and _goes_anyway(plan, link.object)):
            continue
        through = (*cause.through, key_of(cause.object)) if cause else ()
        unless = link.unless or (cause.unless if cause else "")
        deleted = cascade.deleted[key] = Deleted(link.object, through, unless, link.orphans)
        pending.extend((each, deleted) for each in _links(plan, deleted, cascade))
    return cascade


def _goes_anyway(plan: Plan, live: Obj) -> bool:
    return _is_pruned(plan, key_of(live)) or bool(dig(live, "metadata", "deletionTimestamp"))


def _is_pruned(plan: Plan, key: Key) -> bool:
    return key in plan.by_key and plan.by_key[key].action is Action.PRUNE


def _links(plan: Plan, deleted: Deleted, cascade: Cascade) -> Iterator[Link]:
    key = key_of(deleted.object)
    if links := _BY_KIND.get(key.group_kind):
        yield from links(plan, deleted.object)
    elif (is_custom(key) or key.group_kind == kinds.STATEFUL_SET) and not deleted.orphans:
        ownership = plan.derived(Ownership)
        for dependent in ownership.dependents(key):
            # The garbage collector keeps an object for as long as one of its owners is left.
            if all(each in cascade.deleted or _is_pruned(plan, each) for each in ownership.owners(dependent)):
                yield Dependent(dependent)
        yield from ownership.unfollowed(key)


def _of_namespace(plan: Plan, namespace: Obj) -> Iterator[Link]:
    """Only its deployers, whose objects may be anywhere. The rest goes with the namespace itself."""
    for kind in served(plan, DEPLOYERS):
        yield from map(Dependent, plan.reader.find(Query(kind, name_of(namespace)), _INSIDE))


_BY_KIND: dict[GroupKind, Callable[[Plan, Obj], Iterator[Link]]] = {
    APPLICATION: argocd.of_application,
    APPLICATION_SET: argocd.of_application_set,
    KUSTOMIZATION: flux.of_consumer,
    HELM_RELEASE: flux.of_consumer,
    RESOURCE_SET: flux.of_consumer,
    kinds.NAMESPACE: _of_namespace,
}
