"""What a Flux Kustomization or HelmRelease has applied, and what of that goes when it is deleted."""

import hashlib

from presync.model.markers import flux_keeps, helm_keeps
from presync.model.objects import GroupKind, Key, Obj, dig, dig_maps, labels_of, name_of, namespace_of

KUSTOMIZATION = GroupKind("kustomize.toolkit.fluxcd.io", "Kustomization")
HELM_RELEASE = GroupKind("helm.toolkit.fluxcd.io", "HelmRelease")

_LONGEST_RELEASE_NAME = 53


def text(value: object, *path: str) -> str:
    """The string at `path`, or an empty one."""
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def applied_by(obj: Obj, kind: GroupKind) -> Key | None:
    """The Kustomization or HelmRelease whose labels `obj` carries."""
    labels = labels_of(obj)
    name = text(labels, f"{kind.group}/name")
    return Key(*kind, text(labels, f"{kind.group}/namespace"), name) if name else None


def is_suspended(obj: Obj | None) -> bool:
    return dig(obj, "spec", "suspend") is True


def is_prunable(live: Obj, consumer: Key) -> bool:
    """Whether this consumer, if it prunes at all, deletes `live` once it stops rendering it."""
    if consumer.group_kind == HELM_RELEASE:
        return not helm_keeps(live)
    return not flux_keeps(live) and applied_by(live, KUSTOMIZATION) == consumer


def inventory(consumer: Obj | None) -> list[Key]:
    """The objects that a live consumer last applied."""
    keys = []
    for entry in dig_maps(consumer, "status", "inventory", "entries"):
        namespace, _, rest = text(entry, "id").partition("_")
        rest, _, kind = rest.rpartition("_")
        name, _, group = rest.rpartition("_")
        keys.append(Key(group, kind, namespace, name.replace("__", ":")))
    return keys


def takes_objects_along(consumer: Obj) -> bool:
    """Whether deleting it deletes what it applied: `finalizerShouldDeleteResources` and `reconcileDelete`."""
    if is_suspended(consumer):
        return False
    if consumer["kind"] == HELM_RELEASE.kind:
        return True
    policy = text(consumer, "spec", "deletionPolicy") or "MirrorPrune"
    return bool(dig(consumer, "spec", "prune")) if policy == "MirrorPrune" else policy != "Orphan"


def release_name(obj: Obj) -> str:
    """Helm's name for a HelmRelease, as `GetReleaseName` and `ShortenName` in helm-controller."""
    target = text(obj, "spec", "targetNamespace")
    name = text(obj, "spec", "releaseName") or (f"{target}-{name_of(obj)}" if target else name_of(obj))
    if len(name) <= _LONGEST_RELEASE_NAME:
        return name
    return f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def release_place(obj: Obj) -> tuple[str, str, str]:
    """A HelmRelease's release name, and the namespaces of its objects and of its records."""
    target, storage = (text(obj, "spec", field) for field in ("targetNamespace", "storageNamespace"))
    return release_name(obj), target or namespace_of(obj), storage or namespace_of(obj)
