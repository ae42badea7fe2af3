"""What a workload's containers find at each path: which volume, and which directory of it."""

import json
import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from presync.model import kinds, workloads
from presync.model.environment import expanded
from presync.model.objects import Key, Obj, dig, dig_map, dig_maps, group_kind_of, name_of, namespace_of

CLAIM_SOURCE = "persistentVolumeClaim"
#: Sources that every Pod gets anew, with nothing in them.
EMPTY_SOURCES = ("emptyDir", "ephemeral")

#: Sources that name lasting storage without a claim, each with the fields that say which.
_INLINE = {
    "hostPath": ("path",),
    "nfs": ("server", "path"),
    "cephfs": ("path",),
    "rbd": ("pool", "image"),
    "iscsi": ("iqn", "lun"),
    "azureFile": ("shareName",),
    "azureDisk": ("diskURI",),
    "awsElasticBlockStore": ("volumeID",),
    "gcePersistentDisk": ("pdName",),
}
_OF_THE_NODE = re.compile(
    r"/?$|/(boot|dev|etc|lib|proc|run|sys|tmp|usr|var/(log|run|lib/(docker|containerd|kubelet)))\b|.*\.sock$"
)
_SCRATCH = frozenset({"cache", "caches", "scratch", "temp", "tmp"})


class Volume(NamedTuple):
    """One volume of a workload's Pods."""

    name: str
    #: The field that holds its source, such as `emptyDir`.
    source: str
    settings: Obj
    #: Its claim or, for a claim template, that of each ordinal.
    claims: tuple[Key, ...] = ()
    template: Obj | None = None

    @property
    def is_lasting(self) -> bool:
        """Whether it keeps the workload's own data from one Pod to the next."""
        if self.source == "hostPath":
            is_directory = self.settings.get("type") in (None, "", "Directory", "DirectoryOrCreate")
            return is_directory and not _OF_THE_NODE.match(str(self.settings.get("path")))
        return bool(self.claims) or self.source in _INLINE

    def continues(self, old: "Volume") -> bool:
        """Whether it is the same storage as `old`, for more or fewer replicas."""
        if self.claims and old.claims:
            return set(self.claims) <= set(old.claims) or set(old.claims) <= set(self.claims)
        fields = _INLINE.get(self.source)
        return (
            fields is not None
            and self.source == old.source
            and all(_clean(self.settings.get(field)) == _clean(old.settings.get(field)) for field in fields)
        )


class Mount(NamedTuple):
    """A volume in one container. A volume that no container mounts has an empty container and path."""

    container: Obj
    path: str
    sub_path: str
    read_only: bool
    volume: Volume

    @property
    def is_scratch(self) -> bool:
        """Whether its name or its path says that what it holds can be made again."""
        name = set(re.split(r"[^a-z]+", self.volume.name.lower()))
        path = {part.lstrip(".") for part in self.path.lower().split("/")}
        by_path = bool(path & _SCRATCH) or is_within(self.path, "/var/log")
        by_directory = self.sub_path.lower() in (*_SCRATCH, "log", "logs")
        return bool(name & _SCRATCH) or by_directory or (by_path and "data" not in name)

    def directory_at(self, path: str) -> str:
        """The directory of the volume that shows at `path`, which is at or below the mount."""
        return _clean(f"{self.sub_path}/{path.removeprefix(self.path)}")


def is_within(path: str, directory: str) -> bool:
    return bool(directory) and PurePosixPath(path).is_relative_to(directory)


def volumes_of(workload: Obj) -> dict[str, Volume]:
    """As the StatefulSet controller's `updateStorage`, a claim template hides a volume of its name."""
    namespace, found = namespace_of(workload), {}
    for volume in dig_maps(workloads.pod_spec(workload), "volumes"):
        name, claim = str(volume.get("name")), dig(volume, CLAIM_SOURCE, "claimName")
        sources = (field for field, value in volume.items() if isinstance(value, dict))
        source = CLAIM_SOURCE if claim else next(sources, "emptyDir")
        claims: tuple[Key, ...] = (Key(*kinds.CLAIM, namespace, str(claim)),) if claim else ()
        found[name] = Volume(name, source, dig_map(volume, source), claims)
    if group_kind_of(workload) == kinds.STATEFUL_SET:
        ordinals = workloads.ordinals(workload)
        for template in dig_maps(workload, "spec", "volumeClaimTemplates"):
            name = name_of(template)
            names = (f"{name}-{name_of(workload)}-{ordinal}" for ordinal in ordinals or [ordinals.start])
            claims = tuple(Key(*kinds.CLAIM, namespace, each) for each in names)
            found[name] = Volume(name, CLAIM_SOURCE, {}, claims, template)
    return found


def mounts_of(workload: Obj) -> list[Mount]:
    volumes = volumes_of(workload)
    mounts = [mount for each in workloads.containers(workload) for mount in _mounts(each, volumes)]
    used = {mount.volume.name for mount in mounts}
    return mounts + [Mount({}, "", "", False, each) for each in volumes.values() if each.name not in used]


def lasting_containers(workload: Obj) -> list[Obj]:
    """The containers that run for as long as the Pod does."""
    spec = workloads.pod_spec(workload)
    sidecars = [each for each in dig_maps(spec, "initContainers") if each.get("restartPolicy") == "Always"]
    return dig_maps(spec, "containers") + sidecars


def image_name(container: Obj) -> str:
    """The last part of its image's repository, which a move to another registry leaves alone."""
    return re.split("[:@]", str(container.get("image") or "").rpartition("/")[2])[0]


def paths_named(container: Obj, directory: str) -> set[str]:
    """The paths at or below `directory` in a container's command, arguments and environment."""
    settings = json.dumps([container.get(field) for field in ("command", "args", "env", "workingDir")])
    paths = {posixpath.normpath(each) for each in re.findall(r"/[\w.][\w./-]*", settings)}
    return {path for path in paths if is_within(path, directory)}


def _mounts(container: Obj, volumes: dict[str, Volume]) -> Iterator[Mount]:
    for entry in dig_maps(container, "volumeMounts") + dig_maps(container, "volumeDevices"):
        if volume := volumes.get(str(entry.get("name"))):
            yield Mount(
                container,
                f"/{_clean(entry.get('mountPath') or entry.get('devicePath'))}",
                _clean(entry.get("subPath") or expanded(str(entry.get("subPathExpr") or ""), container)),
                bool(entry.get("readOnly") or volume.settings.get("readOnly")),
                volume,
            )


def _clean(path: object) -> str:
    return posixpath.normpath(f"/{str(path or '').lstrip('/')}").lstrip("/")
