"""What the consumers of one revision mean for each other: objects that move, and who must wait for whom."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from presync.engines.flux.api import (
    DEPLOYERS,
    HELM_RELEASE,
    KUSTOMIZATION,
    RESOURCE_SET,
    applied_by,
    inventory,
    is_suspended,
    source_of,
    text,
)
from presync.lazy import cached_property
from presync.model.catalog import Catalog, defined_kind
from presync.model.flux_sources import awaited, dependencies
from presync.model.kinds import CRD
from presync.model.objects import Key, Obj, dig, dig_maps, key_of, ref_of
from presync.plan.applier import Move, Objection, OtherApps
from presync.remedy.wording import listing
from presync.state.base import Query, State
from presync.state.reader import Reader

_THEN = "Once Flux has applied that, move it in a second commit"
#: The first commit of a safe move, by the kind of the old owner and by whether that is deleted.
_STEPS = {
    (KUSTOMIZATION, False): f"First commit only prune: false on {{}}. {_THEN}, and restore prune in a third.",
    (
        KUSTOMIZATION,
        True,
    ): f"First commit only prune: false, and no deletionPolicy but Orphan, on {{}}. {_THEN}.",
    (HELM_RELEASE, False): f"First release it from {{}} with helm.sh/resource-policy: keep. {_THEN}.",
    (HELM_RELEASE, True): f"First commit only suspend: true on {{}}, which skips the uninstall. {_THEN}. "
    "A renamed HelmRelease keeps its history if its releaseName is the old release's name.",
    (RESOURCE_SET, False): f"First annotate it in {{}} with {RESOURCE_SET.group}/prune: disabled. {_THEN}.",
    (RESOURCE_SET, True): f"First annotate {{}} with {RESOURCE_SET.group}/reconcile: disabled. {_THEN}.",
}


@dataclass(frozen=True, eq=False)
class ConsumerSync:
    """What one revision makes a consumer do."""

    key: Key
    #: With the spec that the revision gives it. None for its deletion.
    object: Obj | None
    live: Obj | None
    #: What it will apply. None if that is not known.
    rendered: Mapping[Key, Obj] | None
    #: What it has applied.
    applied: frozenset[Key]


class Siblings:
    """The changed consumers of one destination, for the gate and for `presync plan` alike.

    `parents` has each consumer that the revision renders, changed or not, with the one that renders it.
    `home` is Flux's own cluster, and `state` the destination.
    """

    def __init__(
        self, syncs: Iterable[ConsumerSync], parents: Mapping[Key, Key | None], home: State, state: State
    ) -> None:
        self._syncs = list(syncs)
        self._parents = parents
        self._home = Reader(home)
        self._state = state
        self._changed = {each.key: each for each in self._syncs if each.object}
        self._takers: dict[Key, list[Key]] = defaultdict(list)
        self._givers: dict[Key, list[Key]] = defaultdict(list)
        for sync in self._syncs:
            for key in sync.rendered or ():
                self._takers[key].append(sync.key)
            for key in self._dropped(sync):
                self._givers[key].append(sync.key)
        self._given_up = self._givers.keys() - self._takers.keys()

    def seen_from(self, sync: ConsumerSync) -> OtherApps:
        takers = {key: taker for key in self._dropped(sync) if (taker := self._taker(key, sync))}
        spared = {key for key, taker in takers.items() if self._is_first(taker, sync)}
        steps = _STEPS[sync.key.group_kind, sync.object is None].format(sync.key)
        unrendered = {each.key for each in self._changed.values() if each.rendered is None}
        return OtherApps(
            moves={key: Move(taker, steps) for key, taker in takers.items()},
            spared=spared,
            dropped=self._given_up,
            inherited={key for key in (sync.rendered or {}).keys() - sync.applied if self._is_let_go(key)},
            judged_apart=frozenset() if sync.object else self.deleted,
            unrendered=unrendered if self._state.complete else None,
            objections=tuple(self._unserved(sync)),
        )

    @cached_property
    def deleted(self) -> frozenset[Key]:
        """The consumers that go, and that nothing makes again."""
        return frozenset(
            each.key for each in self._syncs if not each.object and each.key not in self._parents
        )

    def is_certain(self, sync: ConsumerSync, pending: bool) -> bool:
        """False if more may come than presync sees: from a consumer that it could not render yet, which
        `pending` says, or from an operator that a changed dependency installs and that registers CRDs."""
        seen, waiting = {sync.key}, [sync.key]
        for key in waiting if not pending else ():
            obj = self._changed[key].object if key in self._changed else self._live(key)
            needed = {each.key for each in dependencies(obj or {"apiVersion": "", "kind": ""})}
            needed = {each for each in needed if each.group_kind in DEPLOYERS}
            needed |= set(self._children[key]) if key != sync.key else set()
            waiting += needed - seen
            seen |= needed
        return not pending and self._changed.keys().isdisjoint(seen - {sync.key})

    @cached_property
    def _children(self) -> dict[Key | None, list[Key]]:
        children = defaultdict(list)
        for key, parent in self._parents.items():
            children[parent].append(key)
        return children

    def _live(self, key: Key) -> Obj | None:
        return self._home.read(Query.of(key)).first if key.name else None

    def _dropped(self, sync: ConsumerSync) -> frozenset[Key]:
        return frozenset() if sync.rendered is None else sync.applied.difference(sync.rendered)

    def _taker(self, key: Key, giver: ConsumerSync) -> Key | None:
        if takers := self._takers.get(key):
            return takers[0]
        # A consumer that is deleted and made again, as it was, applies its own objects anew.
        is_remade = giver.object is None and giver.key in self._parents and giver.key not in self._changed
        return giver.key if is_remade else None

    def _is_first(self, taker: Key, giver: ConsumerSync) -> bool:
        """As `checkDependencies`. Only another Kustomization's labels keep a Kustomization from pruning."""
        if not (giver.object and giver.live and taker.group_kind == giver.key.group_kind == KUSTOMIZATION):
            return False
        specs = [giver.object] if waits_for_its_spec(giver.live) else [giver.object, giver.live]
        return all(self._waits(spec, taker) for spec in specs)

    def _waits(self, consumer: Obj, taker: Key) -> bool:
        """Flux compares revisions only between Kustomizations of the same source."""
        seen, waiting = {key_of(consumer)}, [consumer]
        for current in waiting:
            for key in set(awaited(current)) - seen:
                seen.add(key)
                other = self._live(key) or (self._changed[key].object if key in self._changed else None)
                if other and source_of(other) == source_of(consumer):
                    if key == taker:
                        return True
                    waiting.append(other)
        return False

    def _is_let_go(self, key: Key) -> bool:
        """Whether its owner drops it in this revision, or has dropped it in an earlier one."""
        if len(self._takers[key]) > 1:
            return False
        if key in self._givers:
            return True
        reader = Reader(self._state)
        live = reader.read(Query.of(key)).first if key.name else None
        owners = [owner for kind in DEPLOYERS if (owner := applied_by(live or {}, kind))]
        return bool(owners) and all(self._has_let_go(owner, key) for owner in owners)

    def _has_let_go(self, owner: Key, key: Key) -> bool:
        applied = inventory(self._live(owner))
        return key not in applied if applied else self._home.lacks(Query.of(owner))

    def _unserved(self, sync: ConsumerSync) -> Iterator[Objection]:
        """The changed consumers are each held to the new CRD in their own checks."""
        for key, crd in (sync.rendered or {}).items():
            if key.group_kind != CRD:
                continue
            kind = defined_kind(crd)
            served = {each.api_version for each in self._state.catalog if each.group_kind == kind}
            for lost in sorted(served - {each.api_version for each in Catalog(()).with_crds([crd])}):
                if users := list(self._users(f"_{kind.group}_{kind.kind}", lost.partition("/")[2], sync)):
                    yield Objection(
                        ref_of(crd),
                        f"it stops serving {lost}, so Flux will fail to apply {listing(users)}",
                        f"Move their {kind.kind} objects to another version, before or in this commit.",
                        "invalid-object",
                    )

    def _users(self, ending: str, version: str, sync: ConsumerSync) -> Iterator[Key]:
        judged, cluster = {each.key for each in self._syncs}, dig(sync.object, "spec", "kubeConfig")
        for obj in (obj for kind in DEPLOYERS for obj in self._home.find(Query(kind))):
            entries = dig_maps(obj, "status", "inventory", "entries")
            is_user = any(text(each, "id").endswith(ending) and each.get("v") == version for each in entries)
            is_beside = dig(obj, "spec", "kubeConfig") == cluster and not is_suspended(obj)
            if is_user and is_beside and key_of(obj) not in judged:
                yield key_of(obj)


def waits_for_its_spec(live: Obj) -> bool:
    """Whether a Kustomization gets its new spec before it syncs a revision. Its parent wakes when it does."""
    return applied_by(live, KUSTOMIZATION) in awaited(live)
