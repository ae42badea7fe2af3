"""How a workload's Pods consume ConfigMaps, Secrets and SecretProviderClasses."""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from presync.model.objects import GroupKind, Key, Obj, dig, dig_map, dig_maps, namespace_of
from presync.model.paths import Path
from presync.model.workloads import pod_spec, pod_template_path
from presync.rules.containers import IMPORTS, KEY_REFERENCES, projections
from presync.rules.reloads.names import PROVIDER_CLASS


class Way(Enum):
    ENVIRONMENT = "as environment variables"
    SUB_PATH = "through a subPath mount"
    INIT = "in an init container"
    #: The only way in which a running container sees a change.
    VOLUME = "as a mounted volume"


class Reference(NamedTuple):
    """The mapping that names an object, with its `key`, `items` and `optional`."""

    fields: Obj
    #: The name of the volume that holds it. Empty for a variable.
    volume: str = ""
    #: The one path of that volume that is mounted. Empty for all of it.
    sub_path: str = ""


class Use(NamedTuple):
    source: Key
    way: Way
    path: Path
    #: The entries that it takes. None for all.
    entries: frozenset[str] | None = None
    #: Reloader looks only at the first volume that names an object.
    noticed: bool = True
    reference: Reference = Reference({})


class _Projection(NamedTuple):
    source: Key
    fields: Obj
    first: bool


def uses_of(workload: Obj) -> dict[Key, list[Use]]:
    spec, namespace = pod_spec(workload), namespace_of(workload)
    volumes = _volumes(spec, namespace)
    uses = defaultdict(list)
    for field in ("containers", "initContainers"):
        for index, container in enumerate(dig_maps(spec, field)):
            path = (*(pod_template_path(workload) or ()), "spec", field, index)
            ends = field == "initContainers" and container.get("restartPolicy") != "Always"
            for use in (*_variables(container, namespace, path), *_mounts(container, volumes, path)):
                uses[use.source].append(use._replace(way=Way.INIT) if ends else use)
    return dict(uses)


def _variables(container: Obj, namespace: str, path: Path) -> Iterator[Use]:
    for index, entry in enumerate(dig_maps(container, "env")):
        for field, kind in KEY_REFERENCES.items():
            reference = dig_map(entry, "valueFrom", field)
            if name := reference.get("name"):
                taken = frozenset({str(reference.get("key"))})
                source = Key(*kind, namespace, str(name))
                yield Use(
                    source, Way.ENVIRONMENT, (*path, "env", index), taken, reference=Reference(reference)
                )
    for index, entry in enumerate(dig_maps(container, "envFrom")):
        for field, kind in IMPORTS.items():
            if name := dig(entry, field, "name"):
                source = Key(*kind, namespace, str(name))
                yield Use(
                    source, Way.ENVIRONMENT, (*path, "envFrom", index), reference=Reference(entry[field])
                )


def _volumes(spec: Obj, namespace: str) -> dict[str, list[_Projection]]:
    volumes = defaultdict(list)
    first: dict[Key, str] = {}
    for volume in dig_maps(spec, "volumes"):
        name = str(volume.get("name"))
        for kind, source, holder in _named_by(volume):
            key = Key(*kind, namespace, source)
            is_first = first.setdefault(key, name) == name
            volumes[name].append(_Projection(key, holder, is_first))
    return volumes


def _named_by(volume: Obj) -> Iterator[tuple[GroupKind, str, Obj]]:
    yield from projections(volume)
    if name := dig(volume, "csi", "volumeAttributes", "secretProviderClass"):
        yield PROVIDER_CLASS, str(name), {}


def _mounts(container: Obj, volumes: dict[str, list[_Projection]], path: Path) -> Iterator[Use]:
    for index, mount in enumerate(dig_maps(container, "volumeMounts")):
        sub_path = str(mount.get("subPath") or "").removeprefix("./").strip("/")
        way = Way.SUB_PATH if sub_path or mount.get("subPathExpr") else Way.VOLUME
        volume = str(mount.get("name"))
        for source, fields, first in volumes.get(volume, ()):
            reference, taken = (
                Reference(fields, volume, sub_path),
                _entries(dig_maps(fields, "items"), sub_path),
            )
            yield Use(source, way, (*path, "volumeMounts", index), taken, first, reference)


def _entries(items: list[Obj], sub_path: str) -> frozenset[str] | None:
    if not items:
        return frozenset({sub_path}) if sub_path else None
    prefix = f"{sub_path}/" if sub_path else ""
    return frozenset(str(item.get("key")) for item in items if f"{item.get('path')}/".startswith(prefix))
