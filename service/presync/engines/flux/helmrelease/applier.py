"""How helm-controller installs and upgrades a release."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from presync.engines.flux.api import (
    inventory,
    text,
)
from presync.engines.flux.consumers import Consumer
from presync.engines.flux.controllers import Controllers
from presync.engines.flux.helmrelease.release import Release
from presync.engines.helm import HelmApplier
from presync.manifests.source import Manifest, Target
from presync.model.apply import ApplyRequest, Method, Recreate
from presync.model.kinds import CLAIM, CRD, SECRET, STATEFUL_SET
from presync.model.objects import Key, Obj, dig, dig_map, group_kind_of, key_of
from presync.plan.applier import Objection, Pause
from presync.state.base import Query, State
from presync.state.reader import Reader

_PLACE = ("releaseName", "targetNamespace", "storageNamespace")


class ReleaseApplier(HelmApplier):
    """Installs or upgrades a release with a HelmRelease's settings."""

    stores = (SECRET,)

    def __init__(self, consumer: Consumer, release: Release, controllers: Controllers, pause: Pause) -> None:
        super().__init__(
            release.name,
            release.namespace,
            manager="helm-controller",
            storage_namespace=release.storage_namespace,
            force_conflicts=True,
        )
        self.user, self.impersonates = controllers.user_for(consumer.object)
        self._live = consumer.live
        self._release = release
        self._helm3_defaults = controllers.helm3_defaults
        self._pause = pause
        self._crd_policy = "Create"
        #: What an uninstall deletes first, when Flux cannot upgrade the release in place.
        self._uninstalled: dict[Key, Obj] = {}
        self._renamed = ""

    def begin(self, state: State, target: Target) -> Target:
        upgrade = super().begin(state, target)
        if previous := self._replaced_release():
            previous.begin(state, target)
            self._uninstalled = previous.baseline
            if (previous.release, previous.storage_namespace) == (self.release, self.storage_namespace):
                self.revisions, self.baseline, self.upgrading = [], {}, False
                upgrade = replace(target, helm_applies=True)
        self._follow(dig_map(self._release.spec, "upgrade" if self.upgrading else "install"))
        return upgrade

    def _follow(self, action: Obj) -> None:
        choice = action.get("serverSideApply")
        if self.upgrading:
            self.server_side = {"enabled": True, "disabled": False}.get(str(choice))
        elif isinstance(choice, bool):
            self.server_side = choice
        else:
            self.server_side = False if self._helm3_defaults else None
        self.force_replace = self.upgrading and bool(action.get("force"))
        self.take_ownership = not action.get("disableTakeOwnership")
        self.run_hooks = not action.get("disableHooks")
        self.creates_namespace = bool(dig(self._release.spec, "install", "createNamespace"))
        self._crd_policy = text(action, "crds") or ("Skip" if action.get("skipCRDs") else "Create")

    def _replaced_release(self) -> HelmApplier | None:
        latest = dig_map(self._live, "status", "history", 0)
        storage = text(self._live, "status", "storageNamespace")
        if not (latest and storage):
            return None
        name, namespace = text(latest, "name"), text(latest, "namespace")
        in_place = text(self._release.spec, "upgrade", "chartNameChangeStrategy") == "InPlaceUpdate"
        same_chart = in_place or latest.get("chartName") == self._release.chart.metadata.get("name")
        if same_chart and (name, namespace, storage) == self._release.place:
            return None
        places = zip(_PLACE, (name, namespace, storage), self._release.place, strict=True)
        self._renamed = next((field for field, old, new in places if old != new), "chart name")
        previous = HelmApplier(name, namespace, storage_namespace=storage)
        previous.stores = self.stores
        return previous

    def treat(self, manifest: Manifest, live: Obj | None) -> ApplyRequest:
        treatment = super().treat(manifest, live)
        if live and key_of(live) in self._uninstalled and self.prunes(live):
            return replace(treatment, recreate=Recreate.ALWAYS, reinstalled_for=self._renamed)
        return treatment

    def treat_chart_crd(self, treatment: ApplyRequest, live: Obj | None) -> ApplyRequest:
        if self._crd_policy == "Skip" or group_kind_of(treatment.manifest) != CRD:
            return replace(treatment, skip=True)
        if treatment.method is Method.SERVER or live is None:
            return treatment
        return replace(treatment, method=Method.REPLACE, skip=self._crd_policy != "CreateReplace")

    def tracked(self, state: State, rendered: Sequence[Obj]) -> Iterator[Key]:
        yield from super().tracked(state, rendered)
        yield from self._uninstalled
        if self._record_unread:
            yield from inventory(self._live) or self._marked_with_data(Reader(state))

    def prunes(self, live: Obj) -> bool:
        """An inventory also lists the CRDs of `crds/`, which Helm neither marks nor deletes."""
        return super().prunes(live) and (not self._record_unread or self._is_marked(live))

    def _marked_with_data(self, reader: Reader) -> Iterator[Key]:
        """A release has no inventory before Flux 2.8. Operators copy Helm's marks to what they own."""
        for kind in (CLAIM, STATEFUL_SET):
            for live in reader.find(Query(kind, self.namespace)):
                if self._is_marked(live) and not dig(live, "metadata", "ownerReferences"):
                    yield key_of(live)

    def refuses_to_adopt(self, manifest: Manifest, live: Obj) -> str:
        return "" if key_of(live) in self._uninstalled else super().refuses_to_adopt(manifest, live)

    def objections(self) -> Iterator[Objection]:
        """helm-controller unlocks a pending release, and reinstalls one that never deployed."""
        return (objection for objection in super().objections() if not _is_release_record(objection))

    def pause(self) -> Pause:
        return self._pause


def _is_release_record(objection: Objection) -> bool:
    return objection.object.kind == "Secret" and objection.object.name.startswith("sh.helm.release.")
