"""How kustomize-controller applies what it builds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from presync.engines.flux.api import (
    KUSTOMIZE_GROUP,
    KUSTOMIZE_MANAGER,
    RESOURCE_SET,
    inventory,
    is_prunable,
    is_skipped,
)
from presync.engines.flux.consumers import Consumer
from presync.engines.flux.controllers import Controllers
from presync.engines.flux.kustomization.build import KustomizationBuild
from presync.engines.flux.kustomization.normalize import through_go_type
from presync.manifests.source import Manifest, Target
from presync.model.apply import ApplyRequest, Method, Recreate
from presync.model.consumers import has_operator_marker
from presync.model.findings import Unchecked
from presync.model.kinds import CRD
from presync.model.markers import marked
from presync.model.objects import Key, Obj, dig_map, group_kind_of, key_of, namespace_of, ref_of
from presync.model.owners import Owner
from presync.model.paths import spell
from presync.model.version import DEFAULT_VERSION
from presync.plan.applier import Applier, Objection, Pause
from presync.state.base import State


class KustomizationApplier(Applier):
    """Applies a Kustomization's build, as `ResourceManager.ApplyAll` in fluxcd/pkg/ssa does."""

    applies_partly = False
    prunes_last = True

    def __init__(
        self, consumer: Consumer, build: KustomizationBuild, controllers: Controllers, pause: Pause
    ) -> None:
        self.owner = Owner.flux(consumer.key.namespace, consumer.key.name)
        self.user, self.impersonates = controllers.user_for(consumer.object)
        self._consumer = consumer
        self._spec = dig_map(consumer.object, "spec")
        self._build = build
        self._absorbs = ("kubectl*", "before-first-apply", KUSTOMIZE_MANAGER, *controllers.override_managers)
        self._pause = pause
        self._homeless: list[Obj] = []
        self._dropped: list[Unchecked] = []
        self._go_types = controllers.go_types
        self._version = DEFAULT_VERSION

    def begin(self, state: State, target: Target) -> Target:
        self._version = self._go_types or state.version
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

    def treat(self, manifest: Manifest, live: Obj | None) -> ApplyRequest:
        obj, dropped = through_go_type(manifest.object, self._version)
        if dropped:
            reason = f"{', '.join(map(spell, dropped))}: no such field is known, and Flux drops unknown ones"
            self._dropped.append(Unchecked(ref_of(obj), reason))
        forced = self._spec.get("force") or any(marked(each, "force", "enabled") for each in (obj, live))
        merges = any(marked(each, "ssa", "merge") for each in (obj, live))
        return ApplyRequest(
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
        is_kept = in_doubt or key_of(live) in self.others.spared
        return self._consumer.prunes and not is_kept and is_prunable(live, self._consumer.key)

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
            yield Unchecked(ref_of(self._consumer.object), reason, standing=True)

    def pause(self) -> Pause:
        return self._pause

    def recreate_advice(self) -> str:
        return f"annotate the manifest with {KUSTOMIZE_GROUP}/force: enabled"


class ResourceSetApplier(KustomizationApplier):
    """Flux Operator applies with the same library, under its own name and with its own markers."""

    def treat(self, manifest: Manifest, live: Obj | None) -> ApplyRequest:
        request = super().treat(manifest, live)
        forced = any(has_operator_marker(each, "force", "enabled") for each in (manifest.object, live))
        return replace(
            request,
            manager="flux-operator",
            recreate=Recreate.ON_REFUSAL if forced else Recreate.NEVER,
            skip=False,
            absorbs=(*self._absorbs, "helm"),
        )

    def recreate_advice(self) -> str:
        return f"annotate the manifest with {RESOURCE_SET.group}/force: enabled"
