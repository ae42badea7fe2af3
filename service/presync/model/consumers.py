"""What a Kustomization, HelmRelease or ResourceSet has applied, and what goes when it is deleted."""

import hashlib

from presync.model.markers import flux_keeps, helm_keeps
from presync.model.objects import (
    GroupKind,
    Key,
    Obj,
    annotations_of,
    dig,
    dig_maps,
    labels_of,
    name_of,
    namespace_of,
)

KUSTOMIZATION = GroupKind("kustomize.toolkit.fluxcd.io", "Kustomization")
HELM_RELEASE = GroupKind("helm.toolkit.fluxcd.io", "HelmRelease")
RESOURCE_SET = GroupKind("fluxcd.controlplane.io", "ResourceSet")

_LONGEST_RELEASE_NAME = 53


def text(value: object, *path: str) -> str:
    """The string at `path`, or an empty one."""
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def applied_by(obj: Obj, kind: GroupKind) -> Key | None:
    """The consumer of this kind whose labels `obj` carries."""
    labels, prefix = labels_of(obj), label_prefix(kind)
    name = text(labels, f"{prefix}/name")
    return Key(*kind, text(labels, f"{prefix}/namespace"), name) if name else None


def label_prefix(kind: GroupKind) -> str:
    return f"resourceset.{kind.group}" if kind == RESOURCE_SET else kind.group


def has_operator_marker(obj: Obj | None, marker: str, value: str) -> bool:
    """Whether `obj` has one of Flux Operator's markers, as a label or an annotation."""
    return obj is not None and any(
        str(each.get(f"{RESOURCE_SET.group}/{marker}")).lower() == value
        for each in (labels_of(obj), annotations_of(obj))
    )


def is_suspended(obj: Obj | None) -> bool:
    is_set = dig(obj, "kind") == RESOURCE_SET.kind
    return (
        has_operator_marker(obj, "reconcile", "disabled") if is_set else dig(obj, "spec", "suspend") is True
    )


def prunes_at_all(consumer: Obj) -> bool:
    """Whether its sync deletes what it no longer renders."""
    return consumer["kind"] != KUSTOMIZATION.kind or bool(dig(consumer, "spec", "prune"))


def is_prunable(live: Obj, consumer: Key) -> bool:
    """Whether this consumer, if it prunes at all, deletes `live` once it stops rendering it."""
    if consumer.group_kind == HELM_RELEASE:
        return not helm_keeps(live)
    is_set = consumer.group_kind == RESOURCE_SET
    is_kept = has_operator_marker(live, "prune", "disabled") if is_set else flux_keeps(live)
    return not is_kept and applied_by(live, consumer.group_kind) == consumer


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
    if consumer["kind"] != KUSTOMIZATION.kind:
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
