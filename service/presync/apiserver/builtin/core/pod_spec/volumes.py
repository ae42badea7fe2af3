"""Volumes, and how containers mount them. See ValidateVolumes and ValidateVolumeMounts in Kubernetes."""

from presync.apiserver.builtin import checks, fields
from presync.apiserver.builtin.core.pod_spec.context import PodWrite, containers_of
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj, dig
from presync.model.paths import Path

_CSI_DRIVER = checks.Syntax(
    f"(?ai:{checks.SUBDOMAIN.pattern})", 63, "at most 63 letters, digits, inner hyphens and dots"
)
_ABSOLUTE_PATH = checks.Syntax(r"(?s)/.*", checks.UNLIMITED, "an absolute path")


def validate(pod: PodWrite) -> Refusals:
    yield from checks.unique(pod.spec.get("volumes", []), (*pod.path, "volumes"), "name")
    yield from mounts(pod.spec, pod.path)
    for container, path in pod.containers():
        for mount, where in fields.items(container, path, "volumeMounts"):
            spreads = mount.get("mountPropagation") == "Bidirectional"
            if spreads and not dig(container, "securityContext", "privileged"):
                detail = "only a privileged container may have Bidirectional"
                yield invalid((*where, "mountPropagation"), detail, "Bidirectional")
        if "volumeDevices" in container:
            yield from _devices(container, path, pod.spec.get("volumes", []))
    if pod.minor >= 37:
        yield from pod.unless_tolerated(_image_references)
    elif not pod.root:
        yield from _image_references(pod)
    if not pod.root and (name := dig(pod.new, "metadata", "name")):
        yield from _ephemeral_claims(pod, name)


def mounts(spec: Obj, path: Path, claims: tuple[str, ...] = ()) -> Refusals:
    """Every mount needs a volume, or one of a StatefulSet's claim templates."""
    volumes = {*claims, *(volume["name"] for volume in spec.get("volumes", ()))}
    for container, where in containers_of(spec, path):
        for group in ("volumeMounts", "volumeDevices"):
            for index, mount in enumerate(container.get(group, ())):
                if mount["name"] and mount["name"] not in volumes:
                    yield invalid((*where, group, index, "name"), "no volume has this name", mount["name"])


def _devices(container: Obj, path: Path, volumes: list[Obj]) -> Refusals:
    """See ValidateVolumeDevices."""
    for name in ("name", "devicePath"):
        yield from checks.unique(container["volumeDevices"], (*path, "volumeDevices"), name)
    mounted = container.get("volumeMounts", ())
    no_claims = {each["name"] for each in volumes if not each.keys() & {"persistentVolumeClaim", "ephemeral"}}
    for device, where in fields.items(container, path, "volumeDevices"):
        name, place = device["name"], device["devicePath"]
        if name in no_claims:
            yield invalid((*where, "name"), "only a claim or an ephemeral volume can be a device", name)
        if any(mount["name"] == name for mount in mounted):
            yield invalid((*where, "name"), "the container also mounts this volume", name)
        if any(mount["mountPath"] == place for mount in mounted):
            yield invalid((*where, "devicePath"), "the container also mounts a volume there", place)


def _image_references(pod: PodWrite) -> Refusals:
    for volume, path in fields.items(pod.spec, pod.path, "volumes"):
        if "image" in volume:
            yield from checks.required(volume["image"], (*path, "image"), "reference")


def _ephemeral_claims(pod: PodWrite, name: str) -> Refusals:
    """An ephemeral volume's claim is named after the Pod and the volume."""
    volumes = list(fields.items(pod.spec, pod.path, "volumes"))
    made = {f"{name}-{volume['name']}": path for volume, path in volumes if "ephemeral" in volume}
    for claim, path in made.items():
        if len(claim) > checks.SUBDOMAIN.longest:
            yield invalid((*path, "name"), "with the Pod's name it is too long to name a claim", claim)
    for volume, path in volumes:
        if (claim := dig(volume, "persistentVolumeClaim", "claimName")) in made:
            where = (*path, "persistentVolumeClaim", "claimName")
            yield invalid(where, "this is the claim of one of the Pod's ephemeral volumes", claim)


def _volume(volume: Obj, path: Path) -> Refusals:
    yield from checks.at_most_one(volume, path, (name for name in volume if name != "name"))
    iscsi = volume.get("iscsi", {})
    if "initiatorName" in iscsi and len(f"{volume['name']}:{iscsi['targetPortal']}".encode()) > 64:
        detail = "with an initiatorName, it and the targetPortal may have 63 characters in all"
        yield invalid((*path, "name"), detail, volume["name"])


def _mount(mount: Obj, path: Path) -> Refusals:
    yield from checks.at_most_one(mount, path, ("subPath", "subPathExpr"))
    if (recursive := mount.get("recursiveReadOnly")) in ("Enabled", "IfPossible"):
        where = (*path, "recursiveReadOnly")
        if not mount.get("readOnly"):
            yield invalid(where, "it needs readOnly: true", recursive)
        elif mount.get("mountPropagation", "None") != "None":
            yield invalid(where, "it needs a mountPropagation of None", recursive)


def _empty_dir(source: Obj, path: Path) -> Refusals:
    if str(source.get("sizeLimit")).startswith("-"):
        yield invalid((*path, "sizeLimit"), "it may not be negative", source["sizeLimit"])


def _csi(source: Obj, path: Path) -> Refusals:
    if (secret := source.get("nodePublishSecretRef")) is not None:
        yield from checks.SUBDOMAIN.check(secret.get("name", ""), (*path, "nodePublishSecretRef", "name"))


def _claim_template(template: Obj, path: Path) -> Refusals:
    """See ValidateTemplateObjectMeta."""
    for name in template["metadata"]:
        if name not in ("labels", "annotations"):
            yield from checks.forbidden(
                template["metadata"], (*path, "metadata"), name, "in a claim template"
            )


REQUIRED = {
    "core.v1.Volume": ("name",),
    "core.v1.VolumeMount": ("name", "mountPath"),
    "core.v1.VolumeDevice": ("name", "devicePath"),
    "core.v1.HostPathVolumeSource": ("path",),
    "core.v1.GitRepoVolumeSource": ("repository",),
    "core.v1.NFSVolumeSource": ("server", "path"),
    "core.v1.CSIVolumeSource": ("driver",),
    "core.v1.PersistentVolumeClaimVolumeSource": ("claimName",),
    "core.v1.EphemeralVolumeSource": ("volumeClaimTemplate",),
}
ENUMS = {
    "core.v1.VolumeMount": ("mountPropagation",),
    "core.v1.HostPathVolumeSource": ("type",),
    "core.v1.ImageVolumeSource": ("pullPolicy",),
}
CHOICES = {"core.v1.VolumeMount": {"recursiveReadOnly": ("Disabled", "IfPossible", "Enabled")}}
SYNTAX = {
    "core.v1.Volume": {"name": checks.DNS_LABEL},
    "core.v1.VolumeMount": {"subPath": checks.RELATIVE_PATH, "subPathExpr": checks.RELATIVE_PATH},
    "core.v1.VolumeDevice": {"devicePath": checks.NO_BACKSTEPS},
    "core.v1.HostPathVolumeSource": {"path": checks.NO_BACKSTEPS},
    "core.v1.GitRepoVolumeSource": {"directory": checks.RELATIVE_PATH},
    "core.v1.NFSVolumeSource": {"path": _ABSOLUTE_PATH},
    "core.v1.CSIVolumeSource": {"driver": _CSI_DRIVER},
}
CHECKS: dict[str, checks.Check] = {
    "core.v1.Volume": _volume,
    "core.v1.VolumeMount": _mount,
    "core.v1.EmptyDirVolumeSource": _empty_dir,
    "core.v1.CSIVolumeSource": _csi,
    "core.v1.PersistentVolumeClaimTemplate": _claim_template,
}
