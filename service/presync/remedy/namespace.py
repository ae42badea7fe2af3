"""The workloads of one namespace: what they own, and what selects their Pods."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial

from presync.lazy import cached_property
from presync.model import kinds, workloads
from presync.model.objects import GroupKind, Key, Obj, dig, key_of, name_of
from presync.model.selectors import LabelIndex, SelectorIndex
from presync.plan.plan import Plan

_ADOPTERS = (
    kinds.DEPLOYMENT,
    kinds.ROLLOUT,
    kinds.DAEMON_SET,
    kinds.REPLICA_SET,
    kinds.REPLICATION_CONTROLLER,
)


class NamespaceWorkloads:
    """Indexes of one namespace's live objects, shared by the remedies of a plan."""

    def __init__(self, plan: Plan, namespace: str) -> None:
        self._plan = plan
        self._namespace = namespace
        self._children: dict[GroupKind, Mapping[tuple[str, str], list[Obj]]] = {}

    @staticmethod
    def of(plan: Plan, namespace: str) -> "NamespaceWorkloads":
        return plan.derived(_by_namespace)(namespace)

    def owned(self, kind: GroupKind, owner: Obj) -> list[Obj]:
        """By owner reference: the owner's selector may also match its siblings' objects."""
        if kind not in self._children:
            self._children[kind] = _by_controller(self._plan.before(kind, self._namespace))
        return self._children[kind].get((owner["kind"], dig(owner, "metadata", "name")), [])

    @cached_property
    def orphans(self) -> Mapping[Key, list[Obj]]:
        """Ownerless ReplicaSets and Pods that still run, by the workload that they came from."""
        found = defaultdict(list)
        for obj in self._live(kinds.REPLICA_SET, kinds.POD):
            if (former := workloads.former_owner(obj)) and workloads.replicas(obj) > 0:
                found[former].append(obj)
        return dict(found)

    def orphaned_revisions(self, key: Key) -> list[Obj]:
        revisions = self._plan.before(kinds.CONTROLLER_REVISION, self._namespace)
        named_for_it = (obj for obj in revisions if name_of(obj).rpartition("-")[0] == key.name)
        return [obj for obj in named_for_it if workloads.controller_of(obj) is None]

    @cached_property
    def services(self) -> SelectorIndex[Obj]:
        return SelectorIndex((workloads.selector_of(obj), obj) for obj in self._live(kinds.SERVICE))

    @cached_property
    def adopters_now(self) -> SelectorIndex[Key]:
        return _selecting(self._live(*_ADOPTERS))

    @cached_property
    def adopters_after(self) -> SelectorIndex[Key]:
        return _selecting(obj for kind in _ADOPTERS for obj in self._plan.after(kind, self._namespace))

    @cached_property
    def templates(self) -> LabelIndex[Key]:
        running = self._live(kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.REPLICA_SET)
        roots = (obj for obj in running if obj["kind"] != "ReplicaSet" or not workloads.controller_of(obj))
        return LabelIndex((workloads.template_labels(obj), key_of(obj)) for obj in roots)

    def _live(self, *wanted: GroupKind) -> list[Obj]:
        found = (obj for kind in wanted for obj in self._plan.before(kind, self._namespace))
        return [obj for obj in found if not workloads.is_over(obj)]


def _by_namespace(plan: Plan) -> Callable[[str], NamespaceWorkloads]:
    return cache(partial(NamespaceWorkloads, plan))


def _by_controller(objects: Iterable[Obj]) -> Mapping[tuple[str, str], list[Obj]]:
    children = defaultdict(list)
    for obj in objects:
        if (owner := workloads.controller_of(obj)) and not workloads.is_over(obj):
            children[str(owner.get("kind")), str(owner.get("name"))].append(obj)
    return children


def _selecting(objects: Iterable[Obj]) -> SelectorIndex[Key]:
    return SelectorIndex((workloads.selector_of(obj), key_of(obj)) for obj in objects)
