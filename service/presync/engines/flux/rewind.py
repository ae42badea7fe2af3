"""Flux's own cluster as it was before a revision, for a report on one that Flux may have applied already."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from presync.apiserver.server import ApiServer
from presync.engines.flux.api import applied_by
from presync.engines.flux.appliers import status_after
from presync.engines.flux.changes import RevisionChanges
from presync.engines.flux.helmrelease.release import Release
from presync.engines.flux.renders import ConsumerRender
from presync.engines.helm import HelmApplier
from presync.manifests.source import Manifest
from presync.model.apply import Recreate, Role
from presync.model.kinds import CLAIM, SECRET, VOLUME
from presync.model.objects import GroupKind, Key, Obj, dig, dig_map, key_of, name_of
from presync.model.paths import replaced
from presync.plan.applier import Applier
from presync.state import releases
from presync.state.base import ForwardingState, Query
from presync.state.reader import Reader
from presync.state.saved import has_labels


class _Earlier(NamedTuple):
    """An object of the earlier revision."""

    applier: Applier
    manifest: Manifest
    #: Whether the new revision may have had Flux delete it.
    may_be_gone: bool


class RewoundState(ForwardingState):
    """The live objects with the earlier revision applied again, and with what Flux has deleted put back.

    Where Flux has not acted yet that changes nothing, so the result does not depend on who was first.
    """

    def __init__(self, changes: RevisionChanges) -> None:
        super().__init__(changes.states[changes.local])
        self._server = ApiServer(Reader(self.inner), {})
        self._earlier: dict[GroupKind, dict[Key, _Earlier]] = defaultdict(dict)
        #: The objects that the new revision adds, each with its consumer.
        self._added: dict[Key, Key] = {}
        self._statuses: dict[Key, Obj] = {}
        self._records: dict[Query, list[Obj]] = {}
        self._restored: dict[Key, Obj | None] = {}
        for key, new in changes.renders.items():
            if isinstance(new, ConsumerRender) and new.cluster == changes.local:
                self._added |= dict.fromkeys(new.manifests, key)
                if isinstance(new.applier, HelmApplier) and key not in changes.earlier.consumers:
                    self._forget_install(new.applier)
        uprooted = set(_uprooted(changes))
        for key in {*changes.renders, *uprooted}:
            old, new_render = changes.earlier_render(key), changes.renders.get(key)
            if isinstance(old, ConsumerRender) and old.cluster == changes.local:
                kept = new_render.manifests if isinstance(new_render, ConsumerRender) else old.manifests
                self._rewind(old, set() if key in uprooted else set(kept))
            elif old is not None:
                self._added = {each: owner for each, owner in self._added.items() if owner != key}

    def _forget_install(self, applier: HelmApplier) -> None:
        if len(applier.revisions) == 1:
            self._records.setdefault(releases.history_query(applier.release, applier.storage_namespace), [])

    def _rewind(self, old: ConsumerRender, kept: set[Key]) -> None:
        applier, release = old.applier, old.consumer.result
        own = {
            key: each
            for key, each in old.manifests.items()
            if applier.treat(each, None).role is Role.RESOURCE
        }
        for key, manifest in own.items():
            self._earlier[key.group_kind][key] = _Earlier(applier, manifest, key not in kept)
        templated = {key: each.object for key, each in own.items() if not each.chart_crd}
        self._statuses[old.consumer.key] = status_after(
            templated, release if isinstance(release, Release) else None
        )
        if isinstance(applier, HelmApplier):
            query = releases.history_query(applier.release, applier.storage_namespace)
            self._records.pop(query, None)
            if applier.baseline != templated:
                number = applier.revisions[0].number if applier.revisions else 1
                self._records[query] = [
                    releases.release_secret(
                        applier.release,
                        applier.storage_namespace,
                        list(templated.values()),
                        number=number,
                        status="deployed",
                        server_side=applier.applies_server_side(),
                    )
                ]

    def find(self, query: Query) -> list[Obj]:
        found = self.inner.find(query)
        if query.kind == SECRET and query in self._records:
            return self._records[query]
        objects = {key: obj for obj in found if not self._is_added(key := key_of(obj), obj)}
        for key, earlier in self._earlier.get(query.kind, {}).items():
            if query.namespace in ("", key.namespace) and query.name in ("", key.name):
                objects.pop(key, None)
                if (obj := self._restore(key, earlier)) and has_labels(obj, query.labels):
                    objects[key] = obj
        return [
            obj | {"status": dig_map(obj, "status") | self._statuses[key]} if key in self._statuses else obj
            for key, obj in objects.items()
        ]

    def _is_added(self, key: Key, live: Obj) -> bool:
        owner = self._added.get(key)
        return owner is not None and applied_by(live, owner.group_kind) == owner

    def _restore(self, key: Key, earlier: _Earlier) -> Obj | None:
        if key not in self._restored:
            live = self.inner.get(key, earlier.manifest.object["apiVersion"])
            is_remade = key.group_kind == CLAIM and key in self._added and not dig(live, "spec", "volumeName")
            if earlier.may_be_gone and (live is None or is_remade):
                self._restored[key] = self._recreated(key, earlier)
            else:
                self._restored[key] = live and self._reapplied(earlier, live)
        return self._restored[key]

    def _reapplied(self, earlier: _Earlier, live: Obj) -> Obj:
        if earlier.may_be_gone:
            live = replaced(live, ("metadata", "deletionTimestamp"), None)
        request = earlier.applier.treat(earlier.manifest, live)
        if request.skip or earlier.manifest.unknown:
            return live
        prediction = self._server.apply(request, live)
        # Without force, an earlier manifest that cannot be applied now never was.
        return live if prediction.refusals and request.recreate is Recreate.NEVER else prediction.object

    def _recreated(self, key: Key, earlier: _Earlier) -> Obj:
        """A claim counts as bound. Only a volume that was retained is still there to say otherwise."""
        obj, reader = self._server.stored(earlier.applier.treat(earlier.manifest, None)), Reader(self.inner)
        for volume in reader.find(Query(VOLUME)) if key.group_kind == CLAIM else ():
            if [dig(volume, "spec", "claimRef", field) for field in ("namespace", "name")] == [*key[2:]]:
                obj = replaced(obj, ("spec", "volumeName"), name_of(volume))
        return obj


def _uprooted(changes: RevisionChanges) -> Iterator[Key]:
    """The earlier consumers that their parent no longer renders, and all below them."""
    earlier, tree = changes.earlier, changes.tree
    found = [
        key
        for key, parent in earlier.parents.items()
        if key in earlier.consumers and tree.parents.get(key) != parent
        if isinstance(changes.renders.get(parent), ConsumerRender) or parent not in tree.consumers
    ]
    for key in found:
        yield key
        found += [
            each
            for each, parent in earlier.parents.items()
            if parent == key and each in earlier.consumers and each not in found
        ]
