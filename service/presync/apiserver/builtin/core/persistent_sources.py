"""The volume sources that only a PersistentVolume has. See `ValidatePersistentVolumeSpec`."""

from presync.apiserver.builtin import checks, fields
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj
from presync.model.paths import Path

CSI_DRIVER = checks.Syntax(
    rf"(?i:{checks.SUBDOMAIN.pattern})", 63, "at most 63 letters, digits, inner hyphens and dots"
)
_ISCSI_NAME = checks.Syntax(
    r"(?=iqn).*iqn\.[0-9]{4}-[0-9]{2}\.[-.A-Za-z0-9]+:[^,;*&$|\s]+|eui.[A-Za-z0-9]{16}|naa.[A-Za-z0-9]{32}",
    2**20,
    "an iSCSI name such as iqn.2020-01.com.example:disk",
)
#: The server leaves `nodeStageSecretRef` alone.
_CSI_SECRETS = (
    "controllerPublishSecretRef",
    "controllerExpandSecretRef",
    "nodePublishSecretRef",
    "nodeExpandSecretRef",
)


def _secret(source: Obj, path: Path, name: str = "secretRef") -> Refusals:
    if name in source:
        yield from checks.required(source[name], (*path, name), "name", "namespace")


def _csi(source: Obj, path: Path) -> Refusals:
    for name in _CSI_SECRETS:
        yield from _secret(source, path, name)
        yield from fields.syntax(source.get(name, {}), (*path, name), "name", checks.SUBDOMAIN)
        yield from fields.syntax(source.get(name, {}), (*path, name), "namespace", checks.DNS_LABEL)


def _local(source: Obj, path: Path) -> Refusals:
    if ".." in source["path"].split("/"):
        yield invalid((*path, "path"), "it may not have .. as a segment", source["path"])


def _iscsi(source: Obj, path: Path) -> Refusals:
    for name in ("iqn", "initiatorName"):
        yield from fields.syntax(source, path, name, _ISCSI_NAME)
    yield from fields.within(source, path, "lun", 0, 255)
    if "secretRef" in source:
        yield from checks.required(source["secretRef"], (*path, "secretRef"), "name")
    elif source.get("chapAuthDiscovery") or source.get("chapAuthSession"):
        yield invalid((*path, "secretRef"), "CHAP authentication needs one")


def _glusterfs(source: Obj, path: Path) -> Refusals:
    return fields.syntax(source, path, "endpointsNamespace", checks.DNS_LABEL)


def _azure_file(source: Obj, path: Path) -> Refusals:
    if source.get("secretNamespace") == "":
        yield invalid((*path, "secretNamespace"), "it may not be empty", "")


def _flex(source: Obj, path: Path) -> Refusals:
    for key in source.get("options", ()):
        if f".{key.partition('/')[0].lower()}".endswith((".kubernetes.io", ".k8s.io")):
            yield invalid((*path, "options", key), "the domains kubernetes.io and k8s.io are reserved")


CHECKS: dict[str, checks.Check] = {
    "core.v1.AzureFilePersistentVolumeSource": _azure_file,
    "core.v1.CinderPersistentVolumeSource": _secret,
    "core.v1.CSIPersistentVolumeSource": _csi,
    "core.v1.FlexPersistentVolumeSource": _flex,
    "core.v1.GlusterfsPersistentVolumeSource": _glusterfs,
    "core.v1.ISCSIPersistentVolumeSource": _iscsi,
    "core.v1.LocalVolumeSource": _local,
    "core.v1.StorageOSPersistentVolumeSource": _secret,
}
REQUIRED = {
    "core.v1.AzureFilePersistentVolumeSource": ("secretName", "shareName"),
    "core.v1.CephFSPersistentVolumeSource": ("monitors",),
    "core.v1.CinderPersistentVolumeSource": ("volumeID",),
    "core.v1.CSIPersistentVolumeSource": ("driver", "volumeHandle"),
    "core.v1.FlexPersistentVolumeSource": ("driver",),
    "core.v1.GlusterfsPersistentVolumeSource": ("endpoints", "path"),
    "core.v1.ISCSIPersistentVolumeSource": ("targetPortal", "iqn"),
    "core.v1.LocalVolumeSource": ("path",),
    "core.v1.RBDPersistentVolumeSource": ("monitors", "image"),
    "core.v1.ScaleIOPersistentVolumeSource": ("gateway", "system", "volumeName"),
    "core.v1.StorageOSPersistentVolumeSource": ("volumeName",),
}
SYNTAX = {
    "core.v1.CSIPersistentVolumeSource": {"driver": CSI_DRIVER},
    "core.v1.StorageOSPersistentVolumeSource": {
        "volumeName": checks.DNS_LABEL,
        "volumeNamespace": checks.DNS_LABEL,
    },
}
