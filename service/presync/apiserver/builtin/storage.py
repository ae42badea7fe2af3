"""PersistentVolumes, and the kinds of storage.k8s.io."""

from typing import Any

from presync.apiserver.builtin import checks
from presync.apiserver.builtin.core.claims import access_modes
from presync.apiserver.refusals import Refusals, immutable, invalid
from presync.apiserver.write import KindRules, Write, frozen
from presync.model import kinds
from presync.model.objects import GroupKind, Obj, dig
from presync.model.paths import Path, differences

_GROUP = "storage.k8s.io"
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
    yield from access_modes(spec, path)
    yield from checks.at_most_one(spec, path, _sources(spec))
    if not _sources(spec):
        yield invalid(path, "it needs a volume source, such as csi")
    if dig(spec, "capacity", "storage") == "0":
        yield invalid((*path, "capacity", "storage"), "it must be above 0", "0")
    if "local" in spec and not dig(spec, "nodeAffinity", "required"):
        yield invalid((*path, "nodeAffinity"), "a local volume needs one")


def _validate_volume(write: Write) -> Refusals:
    spec = write.new["spec"]
    if "csi" not in spec and write.version >= (1, 34):
        yield from checks.forbidden(spec, ("spec",), _ATTRIBUTES, "unless the source is csi")


def _driver_transition(write: Write) -> Refusals:
    names = ["attachRequired", "volumeLifecycleModes"]
    if write.version < (1, 30):
        names += ["podInfoOnMount", "fsGroupPolicy"]
    for name in names:
        yield from write.frozen("spec", name)


RULES = {
    kinds.VOLUME: KindRules(_prepare_volume, _validate_volume, _volume_transition),
    kinds.STORAGE_CLASS: KindRules(
        transition=frozen("provisioner", "parameters", "reclaimPolicy", "volumeBindingMode")
    ),
    GroupKind(_GROUP, "CSIDriver"): KindRules(transition=_driver_transition),
    GroupKind(_GROUP, "CSIStorageCapacity"): KindRules(transition=frozen("storageClassName", "nodeTopology")),
    GroupKind(_GROUP, "VolumeAttachment"): KindRules(transition=frozen("spec")),
    GroupKind(_GROUP, "VolumeAttributesClass"): KindRules(transition=frozen("driverName", "parameters")),
}

CHECKS: dict[str, checks.Check] = {"core.v1.PersistentVolumeSpec": _volume_spec}
