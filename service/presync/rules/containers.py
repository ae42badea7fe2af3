"""A container as its process will see it: environment, command line and mounted files."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from presync.model import kinds
from presync.model.environment import REFERENCE
from presync.model.objects import GroupKind, Key, Obj, dig, dig_map, dig_maps, namespace_of
from presync.model.paths import Path
from presync.model.workloads import pod_spec, pod_template_path
from presync.plan.view import ClusterView

#: The fields of `env[].valueFrom`, and of `envFrom[]`, that name an object.
KEY_REFERENCES = {"configMapKeyRef": kinds.CONFIG_MAP, "secretKeyRef": kinds.SECRET}
IMPORTS = {"configMapRef": kinds.CONFIG_MAP, "secretRef": kinds.SECRET}


class Image(NamedTuple):
    repository: str
    #: The numbers that the tag starts with. Empty for `latest`, or a digest alone.
    version: tuple[int, ...]

    @classmethod
    def parse(cls, reference: Any) -> "Image":
        folder, slash, last = str(reference).partition("@")[0].rpartition("/")
        name, _, tag = last.partition(":")
        numbers = re.match(r"v?(\d{1,4}(?:\.\d{1,4})*)(?![\da-z])", tag)
        return cls(folder + slash + name, tuple(map(int, numbers[1].split("."))) if numbers else ())

    @property
    def name(self) -> str:
        return self.repository.rpartition("/")[2]


class Mounted(NamedTuple):
    """Where a path of the container really is."""

    #: The entry of `volumes`. A StatefulSet's claim template has none, and gives only its `name`.
    volume: Obj
    #: The path within the volume, with no leading slash.
    path: str


class File(NamedTuple):
    source: Key
    entry: str


def projections(volume: Obj) -> Iterator[tuple[GroupKind, str, Obj]]:
    """The kind and name of each ConfigMap and Secret in a volume, with the mapping that names it."""
    for holder in (volume, *dig_maps(volume, "projected", "sources")):
        for field, kind in (("configMap", kinds.CONFIG_MAP), ("secret", kinds.SECRET)):
            source = dig_map(holder, field)
            name = source.get("secretName") or source.get("name")
            if name and isinstance(name, str):
                yield kind, name, source


def containers_of(workload: Obj, moment: ClusterView) -> Iterator["Container"]:
    spec = pod_spec(workload)
    for field in ("initContainers", "containers"):
        for index, container in enumerate(dig_maps(spec, field)):
            yield Container(workload, container, (field, index), moment)


@dataclass
class Container:
    workload: Obj
    spec: Obj
    #: Its list in the Pod's spec, and its place in that list.
    position: tuple[str, int]
    moment: ClusterView
    _variables: dict[str, str | File | None] | None = None

    @property
    def path(self) -> Path:
        return (*(pod_template_path(self.workload) or ()), "spec", *self.position)

    @property
    def image(self) -> Image:
        return Image.parse(self.spec.get("image"))

    @property
    def words(self) -> list[str]:
        """`command` and `args` as written."""
        parts = (self.spec.get("command"), self.spec.get("args"))
        return [str(word) for part in parts if isinstance(part, list) for word in part]

    @property
    def argv(self) -> list[str]:
        """`words`, with `$(NAME)` expanded as the kubelet does."""
        return [REFERENCE.sub(lambda name: self.variable(name[1]) or name[0], word) for word in self.words]

    def variable(self, name: str) -> str | None:
        """None if it is not set, or its value cannot be known."""
        origin = self._declared().get(name)
        return self.read(origin) if isinstance(origin, File) else origin

    def environment(self, prefix: str) -> dict[str, str | None]:
        """The variables whose names start with `prefix`."""
        return {name: self.variable(name) for name in self._declared() if name.startswith(prefix)}

    def variable_sources(self, prefix: str) -> Iterator[Key]:
        """The ConfigMaps and Secrets that may supply such variables."""
        yield from (key for key, _, _ in self._imports())
        for entry in dig_maps(self.spec, "env"):
            if str(entry.get("name")).startswith(prefix) and (reference := self._reference(entry)):
                yield reference.source

    @property
    def unread_imports(self) -> list[Key]:
        """The `envFrom` objects that may set any variable, for all that presync can tell."""
        reader = self.moment.plan.reader
        return [
            key
            for key, _, optional in self._imports()
            if self.moment.get(key) is None
            and (not optional or reader.was_forbidden(key.group_kind, key.namespace))
        ]

    def mounted(self, path: str) -> Mounted | None:
        """None for a path in the image's own file system."""
        path = posixpath.normpath(posixpath.join(str(self.spec.get("workingDir") or "/"), path))
        mounts = {
            posixpath.normpath(str(mount.get("mountPath"))): mount
            for mount in dig_maps(self.spec, "volumeMounts")
        }
        holders = [root for root in mounts if path == root or path.startswith(f"{root}/")]
        if not holders:
            return None
        root = max(holders, key=len)
        name = mounts[root].get("name")
        volumes = dig_maps(pod_spec(self.workload), "volumes")
        volume = next((volume for volume in volumes if volume.get("name") == name), {"name": name})
        return Mounted(volume, f"{mounts[root].get('subPath') or ''}{path[len(root) :]}".strip("/"))

    def files(self, path: str) -> Iterator[File]:
        """The ConfigMap and Secret entries that would appear at `path`, if they exist. Reads nothing."""
        mounted = self.mounted(path)
        if mounted is None:
            return
        for kind, name, source in projections(mounted.volume):
            items = dig_maps(source, "items")
            entries = [str(item.get("key")) for item in items if item.get("path") == mounted.path]
            for entry in entries if items else [mounted.path]:
                yield File(Key(*kind, namespace_of(self.workload), name), entry)

    def read(self, file: File) -> str | None:
        return (self.moment.texts(file.source) or {}).get(file.entry)

    def _imports(self) -> Iterator[tuple[Key, str, bool]]:
        for entry in dig_maps(self.spec, "envFrom"):
            for field, kind in IMPORTS.items():
                if name := dig(entry, field, "name"):
                    key = Key(*kind, namespace_of(self.workload), str(name))
                    yield key, str(entry.get("prefix") or ""), bool(dig(entry, field, "optional"))

    def _declared(self) -> dict[str, str | File | None]:
        """Each variable's value, or the entry that holds it."""
        if self._variables is None:
            self._variables = {
                prefix + name: text
                for key, prefix, _ in self._imports()
                for name, text in (self.moment.texts(key) or {}).items()
            }
            for entry in dig_maps(self.spec, "env"):
                self._variables[str(entry.get("name"))] = self._reference(entry) or self._literal(entry)
        return self._variables

    def _reference(self, variable: Obj) -> File | None:
        for field, kind in KEY_REFERENCES.items():
            if name := dig(variable, "valueFrom", field, "name"):
                entry = str(dig(variable, "valueFrom", field, "key"))
                return File(Key(*kind, namespace_of(self.workload), str(name)), entry)
        return None

    def _literal(self, variable: Obj) -> str | None:
        if dig(variable, "valueFrom", "fieldRef", "fieldPath") == "metadata.namespace":
            return namespace_of(self.workload)
        return None if variable.get("valueFrom") else str(variable.get("value") or "")
