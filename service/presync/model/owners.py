"""Which app an object belongs to, by the marks that engines leave on it."""

from typing import NamedTuple

from presync.model.objects import Obj, annotations_of, key_of, labels_of

ARGOCD_TRACKING = "argocd.argoproj.io/tracking-id"
HELM_RELEASE_NAME = "meta.helm.sh/release-name"
HELM_RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
FLUX_NAME = "kustomize.toolkit.fluxcd.io/name"
FLUX_NAMESPACE = "kustomize.toolkit.fluxcd.io/namespace"
INSTANCE = "app.kubernetes.io/instance"


class Owner(NamedTuple):
    #: `Argo CD app`, `Helm release` or `Flux Kustomization`.
    kind: str
    name: str

    @classmethod
    def argocd(cls, instance: str) -> "Owner":
        return cls("Argo CD app", instance)

    @classmethod
    def helm(cls, namespace: str, name: str) -> "Owner":
        return cls("Helm release", f"{namespace}/{name}")

    @classmethod
    def flux(cls, namespace: str, name: str) -> "Owner":
        return cls("Flux Kustomization", f"{namespace}/{name}")

    @property
    def short_name(self) -> str:
        """The name without the namespace that Helm and Flux put before a slash, and Argo CD before `_`."""
        return self.name.rpartition("/")[2].rpartition("_")[2]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def owners_of(obj: Obj) -> list[Owner]:
    """Every app whose own mark is on `obj`. Empty means unknown.

    Controllers copy these marks to what they make, so ask about a root object.
    """
    annotations, labels = annotations_of(obj), labels_of(obj)
    owners = []
    if tracking := annotations.get(ARGOCD_TRACKING):
        app, _, target = str(tracking).partition(":")
        key = key_of(obj)
        # An id that names another object was copied from it, and Argo CD ignores it too.
        if target.startswith(f"{key.group}/{key.kind}:") and target.endswith(f"{key.namespace}/{key.name}"):
            owners.append(Owner.argocd(app))
    if release := annotations.get(HELM_RELEASE_NAME):
        owners.append(Owner.helm(annotations.get(HELM_RELEASE_NAMESPACE, ""), release))
    if kustomization := labels.get(FLUX_NAME):
        owners.append(Owner.flux(labels.get(FLUX_NAMESPACE, ""), kustomization))
    return owners
