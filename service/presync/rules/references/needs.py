"""The objects, and the keys in them, that a workload's Pods ask for."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from presync.model import kinds
from presync.model.objects import Key, Obj, dig, dig_map, dig_maps, name_of, namespace_of
from presync.model.paths import Path
from presync.model.workloads import containers, pod_spec, pod_template_path
from presync.rules.reloads.uses import Use, uses_of

#: Where a volume names the Secret that its driver logs in with.
_DRIVER_SECRETS = (
    ("csi", "nodePublishSecretRef", "name"),
    ("flexVolume", "secretRef", "name"),
    ("iscsi", "secretRef", "name"),
    ("azureFile", "secretName"),
)


class Form(Enum):
    """How a Pod asks. Without the last two it may start all the same."""

    VARIABLE = auto()
    VOLUME = auto()
    #: A `subPath` that is no key, in whose place the kubelet mounts an empty directory.
    FILE = auto()
    PULL_SECRET = auto()


class Need(NamedTuple):
    """One object, or one key of it, that is not optional."""

    source: Key
    #: Empty for the object as a whole.
    entry: str
    form: Form
    path: Path

    @property
    def target(self) -> tuple[Key, str]:
        return self.source, self.entry

    @property
    def stops_the_pod(self) -> bool:
        return self.form in (Form.VARIABLE, Form.VOLUME)

    def is_met_by(self, obj: Obj | None) -> bool:
        """As the kubelet's `makeEnvironmentVariables` and `MakePayload`. Only files take `binaryData`."""
        if obj is None or not self.entry:
            return obj is not None
        fields = (
            ("data", "stringData") if self.form is Form.VARIABLE else ("data", "stringData", "binaryData")
        )
        return any(self.entry in dig_map(obj, field) for field in fields)


def needs_of(workload: Obj) -> list[Need]:
    spec, namespace = pod_spec(workload), namespace_of(workload)
    root: Path = (*(pod_template_path(workload) or ()), "spec")
    # A StatefulSet's claim template takes the place of a volume of the same name.
    claimed = set(map(name_of, dig_maps(workload, "spec", "volumeClaimTemplates")))
    volumes = {
        str(volume.get("name")): (volume, (*root, "volumes", index))
        for index, volume in enumerate(dig_maps(spec, "volumes"))
        if str(volume.get("name")) not in claimed
    }
    needs = [
        need for uses in uses_of(workload).values() for use in uses for need in _needs_of_use(use, volumes)
    ]
    for volume, path in volumes.values():
        needs += _needs_of_volume(workload, volume, path)
    for index, entry in enumerate(dig_maps(spec, "imagePullSecrets")):
        if name := entry.get("name"):
            source = Key(*kinds.SECRET, namespace, str(name))
            needs.append(Need(source, "", Form.PULL_SECRET, (*root, "imagePullSecrets", index)))
    return needs


def _needs_of_use(use: Use, volumes: dict[str, tuple[Obj, Path]]) -> Iterator[Need]:
    fields, name, sub_path = use.reference
    if fields.get("optional") is True or (name and name not in volumes):
        return
    if not name:
        yield Need(use.source, str(fields.get("key") or ""), Form.VARIABLE, use.path)
        return
    (volume, path), items = volumes[name], dig_maps(fields, "items")
    for entry in [str(item.get("key") or "") for item in items] or [""]:
        yield Need(use.source, entry, Form.VOLUME, path)
    # The kubelet's own entries, such as `..data`, are no keys.
    is_key = sub_path not in ("", ".") and not sub_path.startswith("..")
    if is_key and not items and ("configMap" in volume or "secret" in volume):
        yield Need(use.source, sub_path, Form.FILE, use.path)


def _needs_of_volume(workload: Obj, volume: Obj, path: Path) -> Iterator[Need]:
    """The scheduler's `podHasPVCs` wants every claim. The kubelet skips a volume that is not mounted."""
    namespace = namespace_of(workload)
    if claim := dig(volume, "persistentVolumeClaim", "claimName"):
        yield Need(Key(*kinds.CLAIM, namespace, str(claim)), "", Form.VOLUME, path)
    for field in _DRIVER_SECRETS:
        if (secret := dig(volume, *field)) and _is_mounted(workload, volume):
            yield Need(Key(*kinds.SECRET, namespace, str(secret)), "", Form.VOLUME, path)


def _is_mounted(workload: Obj, volume: Obj) -> bool:
    mounts = (mount for container in containers(workload) for mount in dig_maps(container, "volumeMounts"))
    return any(mount.get("name") == volume.get("name") for mount in mounts)
