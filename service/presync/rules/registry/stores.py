"""Where a registry process keeps its blobs."""

from typing import NamedTuple

from presync.model.objects import dig, dig_maps, key_of, name_of, namespace_of
from presync.rules.containers import Container, Mounted
from presync.rules.registry.settings import UNKNOWN, Settings

#: The parameter by which each object storage driver names its bucket.
_BUCKETS = {"s3": "bucket", "gcs": "bucket", "oss": "bucket", "azure": "container", "swift": "container"}
_ROOT = "/var/lib/registry"


class Store(NamedTuple):
    #: `claim`, `hostPath`, `nfs`, `volume` for one private to a Pod, or a driver's name.
    kind: str
    #: What the name is unique within. Empty: the whole cluster.
    scope: str
    name: str
    path: str

    def __str__(self) -> str:
        """Only what the Pod's spec tells: a bucket's name may come from a Secret."""
        if self.kind in _BUCKETS:
            return f"same {self.kind} {_BUCKETS[self.kind]}"
        return f"{self.kind} {self.name}" if self.scope else f"same {self.kind} volume"

    def holds(self, other: "Store") -> bool:
        inside = not self.path or f"{other.path}/".startswith(f"{self.path}/")
        return self[:3] == other[:3] and inside


def store_of(container: Container, settings: Settings) -> Store | None:
    """None where it is unknown, or on the container's own disk."""
    for driver, parameter in _BUCKETS.items():
        if isinstance(settings.get(driver), dict):
            bucket, root = settings.get(driver, parameter), settings.get(driver, "rootdirectory")
            if not isinstance(bucket, str) or root is UNKNOWN:
                return None
            return Store(driver, "", bucket, str(root or "").strip("/"))
    root = settings.get("filesystem", "rootdirectory")
    mounted = None if root is UNKNOWN else container.mounted(str(root or _ROOT))
    return _behind(container, mounted) if mounted else None


def is_resolved(settings: Settings) -> bool:
    """Whether no store means the container's own disk."""
    on_disk = not any(isinstance(settings.get(driver), dict) for driver in _BUCKETS)
    return on_disk and settings.get("filesystem", "rootdirectory") is not UNKNOWN


def volumes_of(container: Container) -> list[Store]:
    """Everything that it mounts and that could hold a registry's blobs."""
    mounts = (
        container.mounted(str(mount.get("mountPath"))) for mount in dig_maps(container.spec, "volumeMounts")
    )
    return [
        store for mounted in mounts if mounted and (store := _behind(container, mounted)).kind != "volume"
    ]


def _behind(container: Container, mounted: Mounted) -> Store:
    volume, workload = mounted.volume, container.workload
    if claim := dig(volume, "persistentVolumeClaim", "claimName"):
        return Store("claim", namespace_of(workload), str(claim), mounted.path)
    for kind in ("hostPath", "nfs"):
        if root := dig(volume, kind, "path"):
            path = f"{str(root).strip('/')}/{mounted.path}".strip("/")
            return Store(kind, "", str(dig(volume, kind, "server") or ""), path)
    name = str(volume.get("name"))
    if name in map(name_of, dig_maps(workload, "spec", "volumeClaimTemplates")):
        return Store("claim", namespace_of(workload), f"{name}-{name_of(workload)}-0", mounted.path)
    return Store("volume", str(key_of(workload)), name, mounted.path)
