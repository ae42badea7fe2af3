"""Plain client-side or server-side apply, for when no engine's own settings are known."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from presync.engines.inventory import Inventory
from presync.manifests.source import Manifest, Target
from presync.model import kinds
from presync.model.apply import ApplyRequest, Method, Recreate, Role
from presync.model.findings import Unchecked
from presync.model.hooks import argocd_hook
from presync.model.markers import argocd_keeps, flux_keeps, sync_options
from presync.model.objects import (
    Key,
    Obj,
    group_kind_of,
)
from presync.model.owners import Owner, owners_of
from presync.plan.applier import Applier
from presync.state.base import State
from presync.state.reader import Reader

_ARGOCD, _FLUX = Owner.argocd("").kind, Owner.flux("", "").kind
_MANAGERS = {"argocd-controller": _ARGOCD, "kustomize-controller": _FLUX}


class KubectlApplier(Applier):
    """`kubectl apply`. It stands in for an engine, so it takes hooks as Argo CD does."""

    def __init__(
        self,
        method: Method = Method.CLIENT,
        *,
        app: str = "",
        manager: str = "",
        force: bool = False,
        force_conflicts: bool = True,
        prune: bool = False,
        creates_namespace: bool | None = None,
    ) -> None:
        self.creates_namespace = creates_namespace
        self._app = app
        self._prune = prune
        self._destination = ""
        self._doubts: list[Unchecked] = []
        self._manager = manager or ("kubectl" if method is Method.SERVER else "kubectl-client-side-apply")
        self._ordinary = partial(
            ApplyRequest,
            method=method,
            manager=self._manager,
            recreate=Recreate.ON_REFUSAL if force else Recreate.NEVER,
            force_conflicts=force_conflicts,
            strict=True,
        )

    def begin(self, state: State, target: Target) -> Target:
        self._destination = target.namespace
        return target

    def treat(self, manifest: Manifest, live: Obj | None) -> ApplyRequest:
        treatment = self._ordinary(manifest.object)
        hook = argocd_hook(manifest.object)
        if hook is None:
            recreates = live is not None and self._argocd_recreates(manifest.object, live)
            return replace(treatment, recreate=Recreate.ALWAYS) if recreates else treatment
        if hook.runs_in_a_sync:
            recreate = Recreate.ROUTINE if hook.deleted_first else treatment.recreate
            return replace(treatment, role=Role.HOOK, recreate=recreate)
        return replace(treatment, role=Role.TEST if hook.is_test else Role.HOOK, skip=True)

    def tracked(self, state: State, rendered: Sequence[Obj]) -> Iterator[Key]:
        """Applied objects that carry the app's name or instance label, or came from an earlier render."""
        inventory = Inventory(Reader(state), self._app, self._destination, rendered, prune=self._prune)
        self._doubts = inventory.doubts(self.prunes)
        return iter(inventory.keys)

    def unchecked(self) -> Iterable[Unchecked]:
        return self._doubts

    def prunes(self, live: Obj) -> bool:
        """Each engine ignores the other's marker, so a marker counts only where its engine may apply."""
        engines = self._engines_of(live)
        kept_by_argocd = _ARGOCD in engines and (argocd_hook(live) or argocd_keeps(live))
        return self._prune and not (kept_by_argocd or (_FLUX in engines and flux_keeps(live)))

    def _engines_of(self, live: Obj) -> set[str]:
        if engine := _MANAGERS.get(self._manager):
            return {engine}
        return {owner.kind for owner in owners_of(live)} & {_ARGOCD, _FLUX} or {_ARGOCD, _FLUX}

    def _argocd_recreates(self, obj: Obj, live: Obj) -> bool:
        """Of Argo CD's sync options, only the pair that deletes data in every sync is followed here."""
        if group_kind_of(obj) not in (kinds.CLAIM, kinds.VOLUME):
            return False
        options = {*sync_options(obj), *sync_options(live)}
        return {"Force=true", "Replace=true"} <= options and _ARGOCD in self._engines_of(live)
