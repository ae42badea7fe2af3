"""Flux's kinds, and the parts of their objects that several modules read."""

from typing import NamedTuple

from presync.model.consumers import HELM_RELEASE as HELM_RELEASE
from presync.model.consumers import KUSTOMIZATION as KUSTOMIZATION
from presync.model.consumers import applied_by as applied_by
from presync.model.consumers import inventory as inventory
from presync.model.consumers import is_prunable as is_prunable
from presync.model.consumers import is_suspended as is_suspended
from presync.model.consumers import text as text
from presync.model.markers import is_excluded, marked
from presync.model.objects import (
    GroupKind,
    Key,
    Obj,
    annotations_of,
    dig,
    dig_map,
    dig_maps,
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


def condition(obj: Obj | None, name: str) -> Obj:
    return next((each for each in dig_maps(obj, "status", "conditions") if each.get("type") == name), {})


def is_observed(obj: Obj) -> bool:
    """Whether the controller's status describes the present spec."""
    return bool(dig(obj, "status", "observedGeneration") == dig(obj, "metadata", "generation"))


def is_gated(source: Obj) -> bool:
    return annotations_of(source).get(MODE) == "gate"


def managers_of(obj: Obj, *path: str) -> set[str]:
    fields = [f"f:{part}" for part in path]
    entries = dig_maps(obj, "metadata", "managedFields")
    return {text(entry, "manager") for entry in entries if dig(entry, "fieldsV1", *fields) is not None}


def is_skipped(desired: Obj, live: Obj | None) -> bool:
    """Whether kustomize-controller leaves this object as it finds it."""
    create_only = live is not None and marked(desired, "ssa", "ifnotpresent")
    return create_only or is_excluded(desired) or is_excluded(live)
