"""The kinds of storage.k8s.io. See pkg/apis/storage/validation."""

from presync.apiserver.builtin import checks, fields
from presync.apiserver.builtin.core.persistent_sources import CSI_DRIVER
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write, frozen
from presync.model import kinds
from presync.model.objects import GroupKind, Obj, dig
from presync.model.paths import Path

_GROUP = "storage.k8s.io"
_SPEC = ("spec",)
_PROVISIONER = checks.QUALIFIED_NAME._replace(pattern=f"(?i:{checks.QUALIFIED_NAME.pattern})")
_MOST_PARAMETER_BYTES = 256 * 1024
#: A CSIDriver's gated fields, each with the first version that keeps it by default.
_DRIVER_GATES = {"nodeAllocatableUpdatePeriodSeconds": (1, 35), "preventPodSchedulingIfMissing": (1, 37)}


def _parameters(obj: Obj, path: Path) -> Refusals:
    parameters = obj.get("parameters", {})
    yield from fields.at_most(obj, path, "parameters", 512)
    if "" in parameters:
        yield invalid((*path, "parameters"), "no key may be empty")
    size = sum(len(f"{key}{value}".encode(errors="replace")) for key, value in parameters.items())
    if size > _MOST_PARAMETER_BYTES:
        detail = f"they come to {size:,} bytes, and the limit is {_MOST_PARAMETER_BYTES:,}"
        yield invalid((*path, "parameters"), detail)


def _storage_class(storage_class: Obj, path: Path) -> Refusals:
    yield from _parameters(storage_class, path)
    if storage_class.get("reclaimPolicy"):
        yield from fields.choice(storage_class, path, "reclaimPolicy", ("Retain", "Delete"))
    # The server compares each term with empty ones too.
    seen: list[Obj] = [{}]
    for term, where in fields.items(storage_class, path, "allowedTopologies"):
        yield from fields.distinct(term, where, "matchLabelExpressions", "key")
        labels = {
            each["key"]: set(each.get("values") or ()) for each in term.get("matchLabelExpressions", ())
        }
        if labels in seen:
            yield invalid(where, "it may be neither empty nor the same as an earlier term", term)
        seen.append(labels)


def _topology_requirement(requirement: Obj, path: Path) -> Refusals:
    yield from checks.required(requirement, path, "key", "values")
    yield from fields.syntax(requirement, path, "key", checks.QUALIFIED_NAME)
    yield from fields.distinct(requirement, path, "values")


def _prepare_driver(write: Write) -> None:
    for name, first in _DRIVER_GATES.items():
        if write.version < first and name in write.new["spec"] and dig(write.old, "spec", name) is None:
            write.put(("spec", name), None)
    if write.version >= (1, 37) and "preventPodSchedulingIfMissing" not in write.new["spec"]:
        write.put(("spec", "preventPodSchedulingIfMissing"), False)


def _validate_driver(write: Write) -> Refusals:
    spec = write.new["spec"]
    yield from fields.choice(spec, _SPEC, "fsGroupPolicy", ("ReadWriteOnceWithFSType", "File", "None"))
    yield from fields.choices(spec, _SPEC, "volumeLifecycleModes", ("Persistent", "Ephemeral"))
    yield from fields.within(spec, _SPEC, "nodeAllocatableUpdatePeriodSeconds", 10)
    yield from fields.distinct(spec, _SPEC, "tokenRequests", "audience")
    for request, path in fields.items(spec, _SPEC, "tokenRequests"):
        yield from fields.within(request, path, "expirationSeconds", 600, 2**32)
    if "tokenRequests" not in spec:
        yield from checks.forbidden(spec, _SPEC, "serviceAccountTokenInSecrets", "without tokenRequests")


def _driver_transition(write: Write) -> Refusals:
    names = ["attachRequired", "volumeLifecycleModes"]
    if write.version < (1, 30):
        names += ["podInfoOnMount", "fsGroupPolicy"]
    for name in names:
        yield from write.frozen("spec", name)


def _capacity(capacity: Obj, path: Path) -> Refusals:
    return fields.nonnegative_quantity(capacity, path, "capacity")


def _attachment_source(source: Obj, path: Path) -> Refusals:
    yield from checks.exactly_one(source, path, ("persistentVolumeName", "inlineVolumeSpec"))
    yield from fields.syntax(source, path, "persistentVolumeName", checks.SUBDOMAIN)
    if (spec := source.get("inlineVolumeSpec")) is not None:
        path = (*path, "inlineVolumeSpec")
        yield from checks.required(spec, path, "csi")
        for name in ("claimRef", "capacity", "nodeAffinity", "storageClassName"):
            yield from checks.forbidden(spec, path, name, "in an inline volume")
        yield from fields.choice(spec, path, "persistentVolumeReclaimPolicy", ("Retain",))
        yield from fields.choice(spec, path, "volumeMode", ("Filesystem",))


RULES = {
    kinds.STORAGE_CLASS: KindRules(
        transition=frozen("provisioner", "parameters", "reclaimPolicy", "volumeBindingMode")
    ),
    GroupKind(_GROUP, "CSIDriver"): KindRules(_prepare_driver, _validate_driver, _driver_transition),
    GroupKind(_GROUP, "CSIStorageCapacity"): KindRules(transition=frozen("storageClassName", "nodeTopology")),
    GroupKind(_GROUP, "VolumeAttachment"): KindRules(transition=frozen("spec")),
    GroupKind(_GROUP, "VolumeAttributesClass"): KindRules(transition=frozen("driverName", "parameters")),
}

CHECKS: dict[str, checks.Check] = {
    "core.v1.TopologySelectorLabelRequirement": _topology_requirement,
    "storage.v1.CSIStorageCapacity": _capacity,
    "storage.v1.StorageClass": _storage_class,
    "storage.v1.VolumeAttachmentSource": _attachment_source,
    "storage.v1.VolumeAttributesClass": _parameters,
}
REQUIRED = {
    "storage.v1.CSIStorageCapacity": ("storageClassName",),
    "storage.v1.StorageClass": ("provisioner",),
    "storage.v1.VolumeAttachmentSpec": ("attacher", "nodeName"),
    "storage.v1.VolumeAttributesClass": ("driverName", "parameters"),
}
ENUMS = {"storage.v1.StorageClass": ("volumeBindingMode",)}
SYNTAX = {
    "storage.v1.CSIStorageCapacity": {"storageClassName": checks.SUBDOMAIN},
    "storage.v1.StorageClass": {"provisioner": _PROVISIONER},
    "storage.v1.VolumeAttachmentSpec": {"attacher": CSI_DRIVER, "nodeName": checks.SUBDOMAIN},
    "storage.v1.VolumeAttributesClass": {"driverName": _PROVISIONER},
}
