"""Plain client-side or server-side apply, for when no engine's own settings are known."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from presync.errors import ForbiddenError
from presync.manifests.source import Manifest
from presync.model import kinds
from presync.model.apply import ApplyRequest, Method, Recreate, Role
from presync.model.hooks import argocd_hook
from presync.model.markers import argocd_keeps, flux_keeps
from presync.model.objects import (
    LAST_APPLIED,
    GroupKind,
    Key,
    Obj,
    annotations_of,
    dig,
    dig_maps,
    group_kind_of,
    key_of,
    labels_of,
    namespace_of,
)
from presync.model.owners import INSTANCE, owners_of
from presync.model.workloads import template_labels
from presync.plan.applier import Applier
from presync.state.base import Query, State

_TRACKED_FOR_PRUNING = (kinds.CONFIG_MAP, kinds.CLAIM, GroupKind("networking.k8s.io", "Ingress"))
_CLUSTER_KINDS_WITH_DATA = (kinds.NAMESPACE, kinds.VOLUME, kinds.CRD)


class KubectlApplier(Applier):
    """Hooks are taken as the engines take them, since kubectl is only standing in for one."""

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
        self._ordinary = ApplyRequest(
            {},
            method,
            manager or ("kubectl" if method is Method.SERVER else "kubectl-client-side-apply"),
            recreate=Recreate.ON_REFUSAL if force else Recreate.NEVER,
            force_conflicts=force_conflicts,
            strict=True,
        )

    def treat(self, manifest: Manifest, live: Obj | None) -> ApplyRequest:
        treatment = replace(self._ordinary, manifest=manifest.object)
        hook = argocd_hook(manifest.object)
        if hook is None:
            return treatment
        if hook.runs_in_a_sync:
            recreate = Recreate.ROUTINE if hook.deleted_first else treatment.recreate
            return replace(treatment, role=Role.HOOK, recreate=recreate)
        return replace(treatment, role=Role.TEST if hook.is_test else Role.HOOK, skip=True)

    def tracked(self, state: State, rendered: Sequence[Obj]) -> Iterator[Key]:
        """Applied objects that carry the app's name or instance label, or came from an earlier render."""
        names = {self._app, *map(_instance, rendered)} - {""}
        for query in self._queries(state, rendered):
            try:
                candidates = state.find(query)
            except ForbiddenError:
                continue
            for obj in candidates:
                if not (claimed := _app_names(obj)):
                    if key_of(obj) in state.assumed:
                        yield key_of(obj)
                elif claimed & names and _was_applied(obj):
                    yield key_of(obj)

    def prunes(self, live: Obj) -> bool:
        return self._prune and not (argocd_hook(live) or argocd_keeps(live) or flux_keeps(live))

    def _queries(self, state: State, rendered: Sequence[Obj]) -> list[Query]:
        namespaces = sorted({namespace_of(obj) for obj in rendered} - {""})
        wanted = set(kinds.AROUND_PODS)
        queries = []
        if self._prune:
            wanted |= {*_TRACKED_FOR_PRUNING, *(group_kind_of(obj) for obj in rendered if namespace_of(obj))}
            queries += [Query(kind, labels=INSTANCE) for kind in _CLUSTER_KINDS_WITH_DATA]
            queries += [Query(key.group_kind, key.namespace, key.name) for key in state.assumed]
        queries += [Query(kind, namespace) for namespace in namespaces for kind in sorted(wanted)]
        state.prefetch(queries)
        return queries


def _app_names(obj: Obj) -> set[str]:
    """An engine's mark says more than the instance label, which several apps may share."""
    marks = {owner.short_name for owner in owners_of(obj)}
    return marks or {_instance(obj)} - {""}


def _instance(obj: Obj) -> str:
    return str(labels_of(obj).get(INSTANCE) or template_labels(obj).get(INSTANCE) or "")


def _was_applied(obj: Obj) -> bool:
    """Controllers copy labels to what they make, such as a StatefulSet's claims. Those are never pruned."""
    if dig(
        obj, "metadata", "ownerReferences"
    ) or "deployment.kubernetes.io/desired-replicas" in annotations_of(obj):
        return False
    return (
        LAST_APPLIED in annotations_of(obj)
        or bool(owners_of(obj))
        or any(entry.get("operation") == "Apply" for entry in dig_maps(obj, "metadata", "managedFields"))
    )
