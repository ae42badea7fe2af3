"""PersistentVolumes. See `ValidatePersistentVolumeSpec` in pkg/apis/core/validation."""

import posixpath
from typing import Any

from presync.apiserver.builtin import checks, fields
from presync.apiserver.builtin.core.claims import access_modes
from presync.apiserver.refusals import Refusals, immutable, invalid
from presync.apiserver.write import KindRules, Write
from presync.model import kinds
from presync.model.objects import Obj, dig, dig_map, name_of
from presync.model.paths import Path, differences

_SPEC = ("spec",)
#: The server lets a flexVolume stand beside any source but these, which it looks at later.
_AFTER_FLEX = frozenset(
    {
        "azureDisk",
        "azureFile",
        "csi",
        "local",
        "photonPersistentDisk",
        "portworxVolume",
        "scaleIO",
        "storageos",
        "vsphereVolume",
    }
)
_RECLAIM = "persistentVolumeReclaimPolicy"
_ATTRIBUTES = "volumeAttributesClassName"
_FIRST_TO_DROP_ATTRIBUTES = (1, 31)
_NOT_A_SOURCE = {
    "accessModes",
    "capacity",
    "claimRef",
    "mountOptions",
    "nodeAffinity",
    "persistentVolumeReclaimPolicy",
    "storageClassName",
    "volumeAttributesClassName",
    "volumeMode",
}
_SUCCESSORS = {
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/os": "kubernetes.io/os",
}


def _sources(spec: Obj) -> Obj:
    return {name: value for name, value in spec.items() if name not in _NOT_A_SOURCE}


def _prepare_volume(write: Write) -> None:
    """While the gate for attributes classes is off, older servers refuse the field and newer ones drop it."""
    if _FIRST_TO_DROP_ATTRIBUTES <= write.version < (1, 34) and not dig(write.old, "spec", _ATTRIBUTES):
        write.put(("spec", _ATTRIBUTES), None)


def _volume_transition(write: Write) -> Refusals:
    old, new = write.old["spec"], write.new["spec"]
    for path, before, after in differences(_sources(old), _sources(new), ("spec",)):
        if path != ("spec", "csi", "controllerExpandSecretRef") or before is not None:
            yield immutable(path, "a volume's source is immutable", before, after)
    yield from write.frozen("spec", "volumeMode")
    if "nodeAffinity" in old:
        refusals = write.frozen("spec", "nodeAffinity")
        yield from (each for each in refusals if not _is_promotion(each.path, each.old, each.new))
    if write.version < _FIRST_TO_DROP_ATTRIBUTES or _ATTRIBUTES not in new:
        yield from write.frozen(
            "spec", _ATTRIBUTES, detail="a volume's attributes class cannot be changed in this way"
        )


def _is_promotion(path: Path, old: Any, new: Any) -> bool:
    return path[-1] == "key" and old in _SUCCESSORS and _SUCCESSORS[old] == new


def _volume_spec(spec: Obj, path: Path) -> Refusals:
    yield from checks.required(spec, path, "accessModes")
    yield from access_modes(spec, path)
    counted = [name for name in _sources(spec) if name != "flexVolume" or _AFTER_FLEX & spec.keys()]
    yield from checks.at_most_one(spec, path, counted)
    if not _sources(spec):
        yield invalid(path, "it needs a volume source, such as csi")
    yield from fields.syntax(spec, path, "storageClassName", checks.SUBDOMAIN)
    if "local" in spec and "nodeAffinity" not in spec:
        yield invalid((*path, "nodeAffinity"), "a local volume needs one")
    host_path = dig(spec, "hostPath", "path") or ""
    if spec.get(_RECLAIM) == "Recycle" and posixpath.normpath(host_path) in ("/", "//"):
        yield invalid((*path, _RECLAIM), "a host's root directory cannot be recycled", "Recycle")


def _affinity_values(volume: Obj) -> Refusals:
    required = ("spec", "nodeAffinity", "required")
    for term, path in fields.items(dig_map(volume, *required), required, "nodeSelectorTerms"):
        for expression, where in fields.items(term, path, "matchExpressions"):
            yield from checks.each(expression, where, "values", checks.LABEL_VALUE)


def _validate_volume(write: Write) -> Refusals:
    spec = write.new["spec"]
    capacity = spec.get("capacity", {})
    if capacity.keys() != {"storage"}:
        yield invalid((*_SPEC, "capacity"), "it must have storage and nothing else", spec.get("capacity"))
    yield from fields.positive_quantity(capacity, (*_SPEC, "capacity"), "storage")
    if write.version >= (1, 34):
        yield from fields.syntax(spec, _SPEC, _ATTRIBUTES, checks.SUBDOMAIN)
        if "csi" not in spec:
            yield from checks.forbidden(spec, _SPEC, _ATTRIBUTES, "unless the source is csi")
    if write.version >= (1, 33) and not any(_affinity_values(write.old)):
        yield from _affinity_values(write.new)
    iscsi = spec.get("iscsi", {})
    if "initiatorName" in iscsi and len(f"{name_of(write.new)}:{iscsi['targetPortal']}") > 64:
        detail = "with an initiatorName, it and the volume's name may have 63 characters in all"
        yield invalid((*_SPEC, "iscsi", "targetPortal"), detail, iscsi["targetPortal"])


RULES = {kinds.VOLUME: KindRules(_prepare_volume, _validate_volume, _volume_transition)}

CHECKS: dict[str, checks.Check] = {"core.v1.PersistentVolumeSpec": _volume_spec}
ENUMS = {"core.v1.PersistentVolumeSpec": (_RECLAIM, "volumeMode")}
REQUIRED = {"core.v1.VolumeNodeAffinity": ("required",)}
