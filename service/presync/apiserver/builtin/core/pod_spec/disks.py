"""The volume sources of particular storage systems. See validateVolumeSource in Kubernetes."""

import re

from presync.apiserver.builtin import checks, fields
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj
from presync.model.paths import Path

_ISCSI_NAME = checks.Syntax(
    r"(?as)(?=iqn).*iqn\.\d{4}-\d\d\.[-.A-Za-z0-9]+:[^,;*&$|\s]+|eui.[A-Za-z0-9]{16}|naa.[A-Za-z0-9]{32}",
    checks.UNLIMITED,
    "an iSCSI name in the iqn, eui or naa format",
)
_HOST_AND_PORT = r"(?:\[[^][,]*\]|[^][:,]*):[^][:,]*"
_REGISTRIES = checks.Syntax(
    rf"{_HOST_AND_PORT}(?:,{_HOST_AND_PORT})*", checks.UNLIMITED, "pairs of host:port with commas between"
)
_RESERVED_OPTION = re.compile(r"(?:[^/]*\.)?(?:kubernetes|k8s)\.io(?:/.*)?", re.DOTALL)


def _partition(source: Obj, path: Path) -> Refusals:
    return fields.within(source, path, "partition", 0, 255)


def _iscsi(source: Obj, path: Path) -> Refusals:
    yield from fields.within(source, path, "lun", 0, 255)
    if (source.get("chapAuthDiscovery") or source.get("chapAuthSession")) and "secretRef" not in source:
        yield invalid((*path, "secretRef"), "it is required for CHAP")
    if "initiatorName" in source:
        yield from _ISCSI_NAME.check(source["initiatorName"], (*path, "initiatorName"))


def _fibre_channel(source: Obj, path: Path) -> Refusals:
    yield from checks.exactly_one(source, path, ("targetWWNs", "wwids"))
    if "targetWWNs" in source:
        if "lun" not in source:
            yield invalid((*path, "lun"), "it is required with targetWWNs")
        yield from fields.within(source, path, "lun", 0, 255)


def _flocker(source: Obj, path: Path) -> Refusals:
    yield from checks.exactly_one(source, path, ("datasetName", "datasetUUID"))
    if "/" in source.get("datasetName", ""):
        yield invalid((*path, "datasetName"), "it may not contain /", source["datasetName"])


def _named_secret(source: Obj, path: Path) -> Refusals:
    if "secretRef" in source:
        yield from checks.required(source["secretRef"], (*path, "secretRef"), "name")


def _flex(source: Obj, path: Path) -> Refusals:
    for key in source.get("options", ()):
        if _RESERVED_OPTION.fullmatch(key.lower()):
            yield invalid((*path, "options", key), "keys under kubernetes.io and k8s.io are reserved")


def _azure_disk(source: Obj, path: Path) -> Refusals:
    start = "/subscriptions/" if source["kind"] == "Managed" else "https://"
    if not source["diskURI"].startswith(start):
        yield invalid((*path, "diskURI"), f"it must start with {start} for this kind", source["diskURI"])


REQUIRED = {
    "core.v1.AWSElasticBlockStoreVolumeSource": ("volumeID",),
    "core.v1.AzureDiskVolumeSource": ("diskName", "diskURI"),
    "core.v1.AzureFileVolumeSource": ("secretName", "shareName"),
    "core.v1.CephFSVolumeSource": ("monitors",),
    "core.v1.CinderVolumeSource": ("volumeID",),
    "core.v1.FlexVolumeSource": ("driver",),
    "core.v1.GCEPersistentDiskVolumeSource": ("pdName",),
    "core.v1.GlusterfsVolumeSource": ("endpoints", "path"),
    "core.v1.ISCSIVolumeSource": ("targetPortal", "iqn"),
    "core.v1.PhotonPersistentDiskVolumeSource": ("pdID",),
    "core.v1.PortworxVolumeSource": ("volumeID",),
    "core.v1.QuobyteVolumeSource": ("registry", "volume"),
    "core.v1.RBDVolumeSource": ("monitors", "image"),
    "core.v1.ScaleIOVolumeSource": ("gateway", "system", "volumeName"),
    "core.v1.StorageOSVolumeSource": ("volumeName",),
    "core.v1.VsphereVirtualDiskVolumeSource": ("volumePath",),
}
ENUMS = {"core.v1.AzureDiskVolumeSource": ("cachingMode", "kind")}
SYNTAX = {
    "core.v1.ISCSIVolumeSource": {"iqn": _ISCSI_NAME},
    "core.v1.QuobyteVolumeSource": {
        "registry": _REGISTRIES,
        "tenant": checks.Syntax(r"(?s).*", 64, "at most 64 characters long"),
    },
    "core.v1.StorageOSVolumeSource": {"volumeName": checks.DNS_LABEL, "volumeNamespace": checks.DNS_LABEL},
}
CHECKS: dict[str, checks.Check] = {
    "core.v1.AWSElasticBlockStoreVolumeSource": _partition,
    "core.v1.AzureDiskVolumeSource": _azure_disk,
    "core.v1.CinderVolumeSource": _named_secret,
    "core.v1.FCVolumeSource": _fibre_channel,
    "core.v1.FlexVolumeSource": _flex,
    "core.v1.FlockerVolumeSource": _flocker,
    "core.v1.GCEPersistentDiskVolumeSource": _partition,
    "core.v1.ISCSIVolumeSource": _iscsi,
    "core.v1.StorageOSVolumeSource": _named_secret,
}
