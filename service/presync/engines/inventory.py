"""Finds the live objects of an app for which no engine's own inventory is known."""

from collections.abc import Callable, Iterator, Sequence

from presync.lazy import cached_property
from presync.model import kinds
from presync.model.findings import Unchecked
from presync.model.objects import (
    LAST_APPLIED,
    GroupKind,
    Key,
    Obj,
    Ref,
    annotations_of,
    dig,
    dig_maps,
    group_kind_of,
    key_of,
    labels_of,
    namespace_of,
    ref_of,
)
from presync.model.owners import INSTANCE, Owner, owners_of
from presync.model.workloads import pod_spec, template_labels
from presync.state.base import Query
from presync.state.reader import Purpose, Reader, optional

_APPLY_SET = "applyset.kubernetes.io/part-of"
#: Controllers make these by the thousand, and copy an app's labels to some.
_NEVER_APPLIED = frozenset(
    {
        *kinds.EPHEMERAL,
        kinds.CONTROLLER_REVISION,
        GroupKind("", "Endpoints"),
        GroupKind("", "Node"),
        GroupKind("coordination.k8s.io", "Lease"),
        GroupKind("discovery.k8s.io", "EndpointSlice"),
        GroupKind("networking.k8s.io", "IPAddress"),
        GroupKind("storage.k8s.io", "CSINode"),
        GroupKind("storage.k8s.io", "VolumeAttachment"),
    }
)
_DECISIVE = Purpose(cost="it cannot tell whether the sync prunes one")
_HARMLESS = optional("it cannot tell whether the sync prunes objects of such a kind")
_ELSEWHERE = optional("it cannot tell whether the sync prunes one outside the app's namespaces")
_LEFT_BEHIND = optional("it cannot tell what the app leaves behind")


class Inventory:
    """The applied objects that an engine's mark, or else their instance label, gives to the app.

    Without `prune` it looks only at what makes or selects Pods.
    """

    def __init__(
        self, reader: Reader, app: str, destination: str, rendered: Sequence[Obj], *, prune: bool
    ) -> None:
        self._reader = reader
        self._rendered = rendered
        self._prune = prune
        self._app = app
        self._namespaces = {destination, *map(namespace_of, rendered)} - {""}

    @cached_property
    def keys(self) -> list[Key]:
        rendered = set(map(key_of, self._rendered))
        return [key for key, obj in self._candidates.items() if key in rendered or self._is_own(key, obj)]

    @cached_property
    def _names(self) -> set[str]:
        return {self._app, *map(_instance, self._rendered)} - {""}

    def doubts(self, prunes: Callable[[Obj], bool]) -> list[Unchecked]:
        """Objects with data that are no longer rendered, and that may be the app's under another name."""
        if not self._prune:
            return []
        known = {*self.keys, *map(key_of, self._rendered)}
        # Only where no name ties the app's live objects to it is there nothing better to go by.
        alike = {_owner_names(obj) for obj in self._counterparts if not _owner_names(obj) & self._names}
        if len(alike) > 1 or any(_owner_names(obj) & self._names for obj in self._counterparts):
            alike.discard(frozenset())
        strangers = [
            obj
            for key, obj in self._candidates.items()
            if key.group_kind in kinds.WITH_DATA and key not in known and _was_applied(obj) and prunes(obj)
        ]
        near = [obj for obj in strangers if namespace_of(obj) in self._namespaces]
        found = [
            _doubt(obj)
            for obj in strangers
            if _owner_names(obj) in alike and (_owner_names(obj) or obj in near)
        ]
        if near and not (self.keys or self._counterparts):
            reason = "no live object is known as this app's. If this one is, give its app's name as --app"
            found.append(Unchecked(ref_of(near[0]), reason))
        return [*found, *self._unexported()]

    def _unexported(self) -> Iterator[Unchecked]:
        """`kubectl get all` leaves claims out, so an export with none says nothing about them."""
        state = self._reader.state
        if state.complete or state.assumed or not self._counterparts:
            return
        if any(key.group_kind == kinds.CLAIM for key in self._candidates):
            return
        rendered = {key_of(obj) for obj in self._rendered}
        mounted = {
            Key(*kinds.CLAIM, namespace_of(obj), str(name))
            for obj in self._counterparts
            for volume in dig_maps(pod_spec(obj), "volumes")
            if (name := dig(volume, "persistentVolumeClaim", "claimName"))
        }
        reason = "the saved state holds no claims, so presync cannot tell whether the sync prunes one"
        yield Unchecked(Ref("v1", kinds.CLAIM.kind), reason, warns=bool(mounted - rendered))

    @cached_property
    def _candidates(self) -> dict[Key, Obj]:
        reads = dict(self._reads())
        self._reader.state.prefetch(reads)
        return {key_of(obj): obj for query in reads for obj in self._reader.find(query, reads[query])}

    def _reads(self) -> Iterator[tuple[Query, Purpose]]:
        namespaces = sorted(self._namespaces)
        if not self._prune:
            yield from (
                (Query(kind, each), _LEFT_BEHIND) for each in namespaces for kind in kinds.AROUND_PODS
            )
            return
        for kind in (kinds.CLAIM, kinds.STATEFUL_SET):
            yield Query(kind, metadata_only=True), _ELSEWHERE
        rendered = set(map(group_kind_of, self._rendered))
        served = {resource.group_kind: resource.namespaced for resource in self._reader.state.catalog}
        for kind, namespaced in served.items():
            if kind in rendered or kind not in _NEVER_APPLIED:
                purpose = _DECISIVE if kind in kinds.WITH_DATA else _HARMLESS
                for namespace in namespaces if namespaced else [""]:
                    yield Query(kind, namespace, metadata_only=kind not in kinds.AROUND_PODS), purpose
        yield from ((Query.of(key), _DECISIVE) for key in self._reader.state.assumed)

    @cached_property
    def _counterparts(self) -> list[Obj]:
        """The live objects that the app still renders."""
        return [live for obj in self._rendered if (live := self._candidates.get(key_of(obj)))]

    @cached_property
    def _marks(self) -> set[Owner]:
        return {
            mark for obj in self._counterparts for mark in owners_of(obj) if mark.short_name in self._names
        }

    @cached_property
    def _apply_sets(self) -> set[object]:
        return {labels_of(obj).get(_APPLY_SET) for obj in self._counterparts} - {None}

    def _is_own(self, key: Key, obj: Obj) -> bool:
        if labels_of(obj).get(_APPLY_SET) in self._apply_sets:
            return _was_applied(obj)
        if not (names := _owner_names(obj)):
            return key in self._reader.state.assumed
        if not (names & self._names and _was_applied(obj)):
            return False
        marks = owners_of(obj)
        if any(
            mark in self._marks or (mark == Owner.argocd(mark.name) and mark.name in self._names)
            for mark in marks
        ):
            return True
        # Another environment may use the same name, for a release or an instance of its own.
        is_near = not key.namespace or key.namespace in self._namespaces
        has_rival_mark = {mark.kind for mark in marks} & {mark.kind for mark in self._marks}
        return key in self._reader.state.assumed or (is_near and not has_rival_mark)


def _doubt(obj: Obj) -> Unchecked:
    if names := _owner_names(obj):
        name = min(names)
        why = f"it belongs to {name}, as objects that are rendered do. If that is this app, give --app {name}"
    else:
        why = f"nothing on it names an app. If it is this one's, label it {INSTANCE}"
    return Unchecked(ref_of(obj), f"it is not rendered, and may be pruned with its data: {why}", warns=True)


def _owner_names(obj: Obj) -> frozenset[str]:
    """An engine's mark says more than the instance label, which several apps may share."""
    return frozenset({owner.short_name for owner in owners_of(obj)} or {_instance(obj)} - {""})


def _instance(obj: Obj) -> str:
    return str(labels_of(obj).get(INSTANCE) or template_labels(obj).get(INSTANCE) or "")


def _was_applied(obj: Obj) -> bool:
    """Controllers copy labels to what they make, such as a StatefulSet's claims. Those are never pruned."""
    annotations = annotations_of(obj)
    if dig(obj, "metadata", "ownerReferences") or "deployment.kubernetes.io/desired-replicas" in annotations:
        return False
    return (
        LAST_APPLIED in annotations
        or bool(owners_of(obj))
        or any(entry.get("operation") == "Apply" for entry in dig_maps(obj, "metadata", "managedFields"))
    )
