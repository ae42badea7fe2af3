"""A destination as one app will find it, with the other apps' predicted changes laid over it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from presync.apiserver.server import ApiServer
from presync.lazy import cached_property
from presync.manifests.source import Manifest, Render, Target
from presync.model.apply import Role
from presync.model.catalog import Catalog
from presync.model.kinds import CRD, JOB, NAMESPACE, POD, REPLICA_SET, WORKLOADS
from presync.model.objects import GroupKind, Key, Obj, group_kind_of, group_of, key_of, name_of
from presync.model.workloads import controller_of
from presync.plan.applier import Applier
from presync.state.base import ForwardingState, Query, State
from presync.state.reader import Reader
from presync.state.saved import has_labels


@dataclass(frozen=True, slots=True)
class Rendered:
    """A source that gives a finished render."""

    result: Render

    def render(self, target: Target) -> Render:
        return self.result


@dataclass(eq=False)
class PendingSync:
    """One app's sync or deletion. Its `applier` has begun, and says how each object is sent or pruned."""

    applier: Applier
    #: The manifests that are new or changed, each in its namespace.
    brought: Mapping[Key, Manifest]
    rendered: Set[Key]
    #: What it has applied and no longer renders.
    dropped: Set[Key]
    #: For a deletion, the apps above it, which are to see the data that goes with it.
    above: "list[PendingSync]" = field(default_factory=list)

    def owns(self, key: Key) -> bool:
        return key in self.rendered or key in self.dropped


class _Brought(NamedTuple):
    change: PendingSync
    manifest: Manifest
    #: An engine creates the app's namespace only if it is missing.
    only_if_absent: bool = False


class PendingChanges:
    """What the changed apps of one destination bring and drop. An object is predicted when first read.

    `kept` is what unchanged apps are known to render.
    """

    def __init__(self, state: State, changes: Sequence[PendingSync], kept: Set[Key] = frozenset()) -> None:
        self.state = state
        self._brought: dict[tuple[GroupKind, str], dict[Key, _Brought]] = defaultdict(dict)
        self._predicted: dict[Key, Obj | None] = {}
        brought = [_Brought(change, manifest) for change in changes for manifest in change.brought.values()]
        brought += (
            _Brought(change, manifest, only_if_absent=True)
            for change in changes
            if change.applier.creates_namespace
            for manifest in change.applier.own_objects()
            if group_kind_of(manifest.object) == NAMESPACE
        )
        for each in brought:
            key = key_of(each.manifest.object)
            for scope in ((key.group_kind, key.namespace), (key.group_kind, "")):
                self._brought[scope].setdefault(key, each)
        kept = {*kept, *(key for change in changes for key in change.rendered)}
        self._dropped = {key: change for change in changes for key in change.dropped if key not in kept}
        self._namespaces_with_drops = {key.namespace for key in self._dropped if key.group_kind in WORKLOADS}

    @cached_property
    def catalog(self) -> Catalog:
        return self.state.catalog.with_crds(each.manifest.object for each in self._brought[CRD, ""].values())

    def over(self, found: list[Obj], query: Query, change: PendingSync) -> list[Obj]:
        """`found` as it is once every app but this one has synced. Its own objects stay as they are live."""
        brought = self._brought.get((query.kind, query.namespace), {})
        if query.name:
            named = Key(*query.kind, query.namespace, query.name)
            brought = {named: brought[named]} if named in brought else {}
        if not (brought or self._dropped):
            return found
        objects = {key: obj for obj in found if not self._is_pruned(key := key_of(obj), obj, change)}
        for key, each in brought.items():
            is_own = each.change is change or (change.owns(key) and key in objects)
            if not is_own and (obj := self._stored(key, each)) and has_labels(obj, query.labels):
                objects[key] = obj
        return list(objects.values())

    def _is_pruned(self, key: Key, live: Obj, change: PendingSync) -> bool:
        owner = self._dropped.get(key)
        if change.owns(key):
            return False
        if owner is None:
            return self._goes_with_its_controller(key, live, change)
        # The app above a deleted one sees the data that goes with that, and none of its Pods.
        return (change not in owner.above or key.group_kind in WORKLOADS) and owner.applier.prunes(live)

    def _goes_with_its_controller(self, key: Key, live: Obj, change: PendingSync) -> bool:
        reference = controller_of(live) if key.group_kind in (POD, REPLICA_SET, JOB) else None
        if reference is None or key.namespace not in self._namespaces_with_drops:
            return False
        kind = GroupKind(group_of(str(reference.get("apiVersion"))), str(reference.get("kind")))
        above = Key(*kind, key.namespace, str(reference.get("name")))
        if above not in self._dropped and not (key.group_kind == POD and kind in (REPLICA_SET, JOB)):
            return False
        found = Reader(self.state).read(Query(kind, key.namespace)).objects
        return any(self._is_pruned(above, each, change) for each in found if name_of(each) == above.name)

    def _stored(self, key: Key, brought: _Brought) -> Obj | None:
        if key not in self._predicted:
            live = Reader(self.state).read(Query.of(key, brought.manifest.object["apiVersion"])).first
            request = brought.change.applier.treat(brought.manifest, live)
            if brought.only_if_absent:
                self._predicted[key] = live or brought.manifest.object
            elif request.skip or request.role is not Role.RESOURCE:
                self._predicted[key] = live
            elif key.group_kind == CRD:
                self._predicted[key] = request.manifest
            else:
                self._predicted[key] = (
                    self._server.apply(request, live).object if live else self._server.stored(request)
                )
        return self._predicted[key]

    @cached_property
    def _server(self) -> ApiServer:
        crds = {key: each.manifest.object for key, each in self._brought[CRD, ""].items()}
        return ApiServer(Reader(self.state), crds)


class Overlay(ForwardingState):
    """One app's view. With `certain` false, an operator that another app installs may bring more."""

    def __init__(self, pending: PendingChanges, change: PendingSync, *, certain: bool) -> None:
        super().__init__(pending.state)
        self._pending = pending
        self._change = change
        self._certain = certain

    @property
    def catalog(self) -> Catalog:
        return self._pending.catalog

    @property
    def complete(self) -> bool:
        return self._certain and self.inner.complete

    @property
    def caveat(self) -> str:
        return ""

    def find(self, query: Query) -> list[Obj]:
        return self._pending.over(self.inner.find(query), query, self._change)
