"""Flux's kinds, and the parts of their objects that several modules read."""

from typing import NamedTuple

from presync.model.consumers import HELM_RELEASE as HELM_RELEASE
from presync.model.consumers import KUSTOMIZATION as KUSTOMIZATION
from presync.model.consumers import RESOURCE_SET as RESOURCE_SET
from presync.model.consumers import applied_by as applied_by
from presync.model.consumers import inventory as inventory
from presync.model.consumers import is_prunable as is_prunable
from presync.model.consumers import is_suspended as is_suspended
from presync.model.consumers import text as text
from presync.model.flux_sources import CANDIDATE as CANDIDATE
from presync.model.flux_sources import EXTERNAL_ARTIFACT as EXTERNAL_ARTIFACT
from presync.model.flux_sources import GIT_REPOSITORY as GIT_REPOSITORY
from presync.model.flux_sources import HELM_CHART as HELM_CHART
from presync.model.flux_sources import MODE as MODE
from presync.model.flux_sources import OCI_REPOSITORY as OCI_REPOSITORY
from presync.model.flux_sources import PIN_FIELDS as PIN_FIELDS
from presync.model.flux_sources import SOURCE_GROUP as SOURCE_GROUP
from presync.model.flux_sources import is_gated as is_gated
from presync.model.flux_sources import source_of as source_of
from presync.model.markers import is_excluded, marked
from presync.model.objects import (
    GroupKind,
    Obj,
    dig,
    dig_map,
    dig_maps,
    name_of,
    namespace_of,
)

KUSTOMIZE_GROUP = "kustomize.toolkit.fluxcd.io"
HELM_GROUP = "helm.toolkit.fluxcd.io"

BUCKET = GroupKind(SOURCE_GROUP, "Bucket")
HELM_REPOSITORY = GroupKind(SOURCE_GROUP, "HelmRepository")
INPUT_PROVIDER = GroupKind(RESOURCE_SET.group, "ResourceSetInputProvider")

CONSUMERS = (KUSTOMIZATION, HELM_RELEASE)
#: The kinds that apply objects. A ResourceSet has no source, and is judged like a consumer.
DEPLOYERS = (*CONSUMERS, RESOURCE_SET)
#: The kinds whose artifact a consumer applies.
SOURCES = (GIT_REPOSITORY, OCI_REPOSITORY, BUCKET, HELM_CHART, EXTERNAL_ARTIFACT)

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


def condition(obj: Obj | None, name: str) -> Obj:
    return next((each for each in dig_maps(obj, "status", "conditions") if each.get("type") == name), {})


def is_observed(obj: Obj) -> bool:
    """Whether the controller's status describes the present spec."""
    return bool(dig(obj, "status", "observedGeneration") == dig(obj, "metadata", "generation"))


def managers_of(obj: Obj, *path: str) -> set[str]:
    fields = [f"f:{part}" for part in path]
    entries = dig_maps(obj, "metadata", "managedFields")
    return {text(entry, "manager") for entry in entries if dig(entry, "fieldsV1", *fields) is not None}


def is_skipped(desired: Obj, live: Obj | None) -> bool:
    """Whether kustomize-controller leaves this object as it finds it."""
    create_only = live is not None and marked(desired, "ssa", "ifnotpresent")
    return create_only or is_excluded(desired) or is_excluded(live)
