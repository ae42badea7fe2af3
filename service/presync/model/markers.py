"""The labels and annotations by which an object tells an engine how to apply it, or not to prune it."""

from presync.model.objects import Obj, annotations_of, labels_of

ARGOCD_SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
ARGOCD_NO_PRUNE = "Prune=false"

_FLUX_PREFIX = "kustomize.toolkit.fluxcd.io/"


def words(obj: Obj, annotation: str) -> list[str]:
    """The entries of an annotation that is a comma-separated list."""
    text = annotations_of(obj).get(annotation)
    return [word.strip() for word in text.split(",") if word.strip()] if isinstance(text, str) else []


def sync_options(obj: Obj | None) -> list[str]:
    """An object's own Argo CD sync options."""
    return words(obj, ARGOCD_SYNC_OPTIONS) if obj else []


def marked(obj: Obj | None, marker: str, value: str) -> bool:
    """Whether `obj` has one of kustomize-controller's markers, as a label or an annotation."""
    return obj is not None and any(
        str(each.get(_FLUX_PREFIX + marker)).lower() == value
        for each in (labels_of(obj), annotations_of(obj))
    )


def is_excluded(obj: Obj | None) -> bool:
    """Whether kustomize-controller neither applies nor prunes `obj`."""
    return marked(obj, "reconcile", "disabled") or marked(obj, "ssa", "ignore")


def argocd_prune_option(live: Obj, app_options: tuple[str, ...] = ()) -> str:
    """The `Prune` option that Argo CD follows for `live`. The object's own wins over the app's."""
    options = (*sync_options(live), *app_options)
    return next((option for option in options if option.startswith("Prune=")), "")


def argocd_keeps(live: Obj, app_options: tuple[str, ...] = ()) -> bool:
    """Whether Argo CD never prunes `live`."""
    return argocd_prune_option(live, app_options) == ARGOCD_NO_PRUNE


def flux_keeps(live: Obj) -> bool:
    """Whether kustomize-controller never prunes `live`."""
    return is_excluded(live) or marked(live, "prune", "disabled")


def helm_keeps(live: Obj) -> bool:
    """Whether Helm leaves `live` in place once its release no longer has it."""
    return annotations_of(live).get("helm.sh/resource-policy") == "keep"
