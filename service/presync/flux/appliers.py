"""How kustomize-controller and helm-controller apply what they render."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from presync.flux.api import (
    KUSTOMIZE_GROUP,
    KUSTOMIZE_MANAGER,
    inventory,
    is_prunable,
    is_skipped,
    marked,
    text,
)
from presync.flux.controllers import Controllers
from presync.flux.kustomization import Build
from presync.flux.release import Release
from presync.flux.tree import Consumer
from presync.flux.typed import through_go_type
from presync.model.findings import Unchecked
from presync.model.kinds import CRD
from presync.model.objects import Key, Obj, dig, dig_map, group_kind_of, key_of, namespace_of, ref_of
from presync.model.owners import Owner
from presync.model.paths import spell
from presync.model.treatment import Method, Recreate, Treatment
from presync.model.version import NEWEST_MEASURED
from presync.predict.applier import Applier, Objection, Pause
from presync.predict.helm import HelmApplier
from presync.render.base import Manifest, Target
from presync.state.base import State


class KustomizationApplier(Applier):
    applies_partly = False

    def __init__(self, consumer: Consumer, build: Build, controllers: Controllers, pause: Pause) -> None:
        self.owner = Owner.flux(consumer.key.namespace, consumer.key.name)
        self._consumer = consumer
        self._spec = dig_map(consumer.object, "spec")
        self._build = build
        self._absorbs = ("kubectl*", "before-first-apply", KUSTOMIZE_MANAGER, *controllers.override_managers)
        self._pause = pause
        self._homeless: list[Obj] = []
        self._dropped: list[Unchecked] = []
        self._version = NEWEST_MEASURED

    def begin(self, state: State, target: Target) -> Target:
        self._version = state.version
        objects = [manifest.object for manifest in self._build.manifests]
        catalog = state.catalog.with_crds(obj for obj in objects if group_kind_of(obj) == CRD)
        self._homeless = [
            obj
            for obj in objects
            if not namespace_of(obj)
            and (resource := catalog.preferred(group_kind_of(obj)))
            and resource.namespaced
            and not is_skipped(obj, None)
        ]
        return target

    def treat(self, manifest: Manifest, live: Obj | None) -> Treatment:
        obj, dropped = through_go_type(manifest.object, self._version)
        if dropped:
            reason = f"{', '.join(map(spell, dropped))}: no such field is known, and Flux drops unknown ones"
            self._dropped.append(Unchecked(ref_of(obj), reason))
        forced = self._spec.get("force") or any(marked(each, "force", "enabled") for each in (obj, live))
        merges = any(marked(each, "ssa", "merge") for each in (obj, live))
        return Treatment(
            obj,
            Method.SERVER,
            KUSTOMIZE_MANAGER,
            recreate=Recreate.ON_REFUSAL if forced else Recreate.NEVER,
            skip=is_skipped(obj, live),
            absorbs=() if merges else self._absorbs,
            via_kubectl=False,
            rehearsed=True,
        )

    def tracked(self, state: State, rendered: Sequence[Obj]) -> Iterable[Key]:
        return inventory(self._consumer.live)

    def prunes(self, live: Obj) -> bool:
        # It may be the very object whose name presync cannot know.
        in_doubt = any(each.object["kind"] == live["kind"] for each in self._build.nameless)
        return bool(self._spec.get("prune")) and not in_doubt and is_prunable(live, self._consumer.key)

    def objections(self) -> Iterator[Objection]:
        for obj in self._homeless:
            yield Objection(
                ref_of(obj),
                "it has no namespace, and kustomize-controller gives it none",
                "Set metadata.namespace, or spec.targetNamespace on the Kustomization.",
            )

    def unchecked(self) -> Iterator[Unchecked]:
        yield from self._dropped
        if self._spec.get("ignore"):
            reason = "spec.ignore was not followed: its fields are taken as applied, as in Flux's own dry run"
            yield Unchecked(ref_of(self._consumer.object), reason)

    def pause(self) -> Pause:
        return self._pause

    def recreate_advice(self) -> str:
        return f"annotate the manifest with {KUSTOMIZE_GROUP}/force: enabled"


class Removal(Applier):
    """The deletion of a consumer, which takes what it applied along."""

    def __init__(self, consumer: Obj) -> None:
        self._consumer = consumer

    def treat(self, manifest: Manifest, live: Obj | None) -> Treatment:
        raise AssertionError("a removal renders nothing")

    def tracked(self, state: State, rendered: Sequence[Obj]) -> Iterable[Key]:
        return inventory(self._consumer)

    def prunes(self, live: Obj) -> bool:
        return is_prunable(live, key_of(self._consumer))


class ReleaseApplier(HelmApplier):
    def __init__(self, consumer: Consumer, release: Release, controllers: Controllers, pause: Pause) -> None:
        super().__init__(
            release.name,
            release.namespace,
            manager="helm-controller",
            storage_namespace=release.storage_namespace,
            force_conflicts=True,
        )
        self._live = consumer.live
        self._release = release
        self._helm3_defaults = controllers.helm3_defaults
        self._pause = pause
        self._crd_policy = "Create"
        #: What an uninstall deletes first, when Flux cannot upgrade the release in place.
        self._uninstalled: dict[Key, Obj] = {}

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
        return HelmApplier(name, namespace, storage_namespace=storage)

    def treat(self, manifest: Manifest, live: Obj | None) -> Treatment:
        treatment = super().treat(manifest, live)
        if live and key_of(live) in self._uninstalled and self.prunes(live):
            return replace(treatment, recreate=Recreate.ALWAYS)
        return treatment

    def treat_chart_crd(self, treatment: Treatment, live: Obj | None) -> Treatment:
        if self._crd_policy == "Skip" or group_kind_of(treatment.manifest) != CRD:
            return replace(treatment, skip=True)
        if treatment.method is Method.SERVER or live is None:
            return treatment
        return replace(treatment, method=Method.REPLACE, skip=self._crd_policy != "CreateReplace")

    def tracked(self, state: State, rendered: Sequence[Obj]) -> Iterator[Key]:
        yield from super().tracked(state, rendered)
        yield from self._uninstalled

    def refuses_to_adopt(self, manifest: Manifest, live: Obj) -> str:
        return "" if key_of(live) in self._uninstalled else super().refuses_to_adopt(manifest, live)

    def objections(self) -> Iterator[Objection]:
        """helm-controller unlocks a pending release, and reinstalls one that never deployed."""
        return (objection for objection in super().objections() if not _is_release_record(objection))

    def pause(self) -> Pause:
        return self._pause


def _is_release_record(objection: Objection) -> bool:
    return objection.object.kind == "Secret" and objection.object.name.startswith("sh.helm.release.")
