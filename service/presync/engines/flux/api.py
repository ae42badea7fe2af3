"""Flux's kinds, and the parts of their objects that several modules read."""

from typing import NamedTuple

from presync.model.markers import flux_keeps, helm_keeps, is_excluded, marked
from presync.model.objects import (
    GroupKind,
    Key,
    Obj,
    annotations_of,
    dig,
    dig_map,
    dig_maps,
    labels_of,
    name_of,
    namespace_of,
)

SOURCE_GROUP = "source.toolkit.fluxcd.io"
KUSTOMIZE_GROUP = "kustomize.toolkit.fluxcd.io"
HELM_GROUP = "helm.toolkit.fluxcd.io"

GIT_REPOSITORY = GroupKind(SOURCE_GROUP, "GitRepository")
OCI_REPOSITORY = GroupKind(SOURCE_GROUP, "OCIRepository")
BUCKET = GroupKind(SOURCE_GROUP, "Bucket")
EXTERNAL_ARTIFACT = GroupKind(SOURCE_GROUP, "ExternalArtifact")
HELM_REPOSITORY = GroupKind(SOURCE_GROUP, "HelmRepository")
HELM_CHART = GroupKind(SOURCE_GROUP, "HelmChart")
KUSTOMIZATION = GroupKind(KUSTOMIZE_GROUP, "Kustomization")
HELM_RELEASE = GroupKind(HELM_GROUP, "HelmRelease")

CONSUMERS = (KUSTOMIZATION, HELM_RELEASE)
#: The kinds whose artifact a consumer applies.
SOURCES = (GIT_REPOSITORY, OCI_REPOSITORY, BUCKET, HELM_CHART, EXTERNAL_ARTIFACT)
#: The field of `spec.ref` that holds a source at one revision.
PIN_FIELDS = {GIT_REPOSITORY: "commit", OCI_REPOSITORY: "digest"}

MODE = "presync/mode"
CANDIDATE = "presync/candidate"
ENGINE = "flux"
MANAGER = "presync"
KUSTOMIZE_MANAGER = "kustomize-controller"


class Artifact(NamedTuple):
    url: str
    revision: str
    digest: str

    @classmethod
    def of(cls, source: Obj | None) -> "Artifact | None":
        found = dig_map(source, "status", "artifact")
        return cls(*(text(found, field) for field in cls._fields)) if found else None


def text(value: object, *path: str) -> str:
    """The string at `path`, or an empty one."""
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def pin_for(kind: GroupKind, revision: str) -> str:
    """What `spec.ref` calls this revision: a bare commit hash, or a digest with its algorithm."""
    digest = revision.rpartition("@")[2]
    return digest.rpartition(":")[2] if kind == GIT_REPOSITORY else digest


def resource_of(kind: GroupKind) -> str:
    """The plural that the API server and kubectl know one of Flux's kinds by."""
    return kind.kind.lower().replace("repository", "repositorie") + "s"


def url_of(obj: Obj) -> str:
    """The REST path of a live Flux object."""
    plural = resource_of(GroupKind("", obj["kind"]))
    return f"/apis/{obj['apiVersion']}/namespaces/{namespace_of(obj)}/{plural}/{name_of(obj)}"


def source_of(obj: Obj) -> Key:
    """The source that a Kustomization, HelmRelease or HelmChart names."""
    spec = dig_map(obj, "spec")
    reference = spec.get("sourceRef") or spec.get("chartRef") or dig(spec, "chart", "spec", "sourceRef")
    namespace = text(reference, "namespace") or namespace_of(obj)
    return Key(SOURCE_GROUP, text(reference, "kind"), namespace, text(reference, "name"))


def applied_by(obj: Obj, kind: GroupKind) -> Key | None:
    """The Kustomization or HelmRelease whose labels `obj` carries."""
    labels = labels_of(obj)
    name = text(labels, f"{kind.group}/name")
    return Key(*kind, text(labels, f"{kind.group}/namespace"), name) if name else None


def condition(obj: Obj | None, name: str) -> Obj:
    return next((each for each in dig_maps(obj, "status", "conditions") if each.get("type") == name), {})


def is_observed(obj: Obj) -> bool:
    """Whether the controller's status describes the present spec."""
    return bool(dig(obj, "status", "observedGeneration") == dig(obj, "metadata", "generation"))


def is_gated(source: Obj) -> bool:
    return annotations_of(source).get(MODE) == "gate"


def is_suspended(obj: Obj | None) -> bool:
    return dig(obj, "spec", "suspend") is True


def managers_of(obj: Obj, *path: str) -> set[str]:
    fields = [f"f:{part}" for part in path]
    entries = dig_maps(obj, "metadata", "managedFields")
    return {text(entry, "manager") for entry in entries if dig(entry, "fieldsV1", *fields) is not None}


def is_skipped(desired: Obj, live: Obj | None) -> bool:
    """Whether kustomize-controller leaves this object as it finds it."""
    create_only = live is not None and marked(desired, "ssa", "ifnotpresent")
    return create_only or is_excluded(desired) or is_excluded(live)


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
