"""Kubernetes objects as plain dicts, and their identity.

Objects are shared between stages and threads, so no code changes one that it was given.
"""

from functools import lru_cache
from typing import Any, NamedTuple

Obj = dict[str, Any]

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class GroupKind(NamedTuple):
    """A kind of object, in any version of its API group."""

    group: str
    kind: str

    def __str__(self) -> str:
        return f"{self.kind}.{self.group}" if self.group else self.kind


#: Rules ask for each object's kind thirty times, and a named tuple is slow to make.
_kind_in = lru_cache(maxsize=1024)(GroupKind)


class Key(NamedTuple):
    """What makes two objects the same one. `namespace` is empty at cluster scope."""

    group: str
    kind: str
    namespace: str
    name: str

    @property
    def group_kind(self) -> GroupKind:
        return _kind_in(self.group, self.kind)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


class Ref(NamedTuple):
    """An object as a verdict names it. With no `name` it stands for a whole kind."""

    api_version: str
    kind: str
    namespace: str = ""
    name: str = ""

    @property
    def key(self) -> Key:
        return Key(group_of(self.api_version), self.kind, self.namespace, self.name)

    def __str__(self) -> str:
        if not self.name:
            return f"{self.kind} in {self.namespace}" if self.namespace else self.kind
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def dig(value: Any, *path: str | int) -> Any:
    """The value at `path`, or None where it is absent or a parent has another shape."""
    for part in path:
        if isinstance(value, dict):
            if (value := value.get(part)) is None:
                break
        elif isinstance(value, list) and isinstance(part, int) and part < len(value):
            value = value[part]
        else:
            return None
    return value


def dig_map(value: Any, *path: str | int) -> Obj:
    found = value.get(path[0]) if len(path) == 1 and type(value) is dict else dig(value, *path)
    return found if isinstance(found, dict) else {}


def dig_maps(value: Any, *path: str | int) -> list[Obj]:
    """The mappings in the list at `path`."""
    found = value.get(path[0]) if len(path) == 1 and type(value) is dict else dig(value, *path)
    return [item for item in found if isinstance(item, dict)] if found and isinstance(found, list) else []


def strings(value: Any) -> tuple[str, ...]:
    return tuple(item for item in value if isinstance(item, str)) if isinstance(value, list) else ()


def clone(value: Any) -> Any:
    """A deep copy of JSON data, several times faster than `copy.deepcopy`."""
    if type(value) is dict:
        return {key: clone(item) for key, item in value.items()}
    if type(value) is list:
        return [clone(item) for item in value]
    return value


def merged(base: Obj, top: Obj) -> Obj:
    """Maps merge; anything else replaces. A map that only one side has is shared, not copied.

    It is Flux's merge of values, and mergo's `Merge` with `WithOverride`. In Flux the sharing decides whether
    a `targetPath` or the inline value wins, so it must stay.
    """
    result = dict(base)
    for key, value in top.items():
        both_maps = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_maps else value
    return result


@lru_cache(maxsize=1024)
def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def group_kind_of(obj: Obj) -> GroupKind:
    return _group_kind(obj["apiVersion"], obj["kind"])


@lru_cache(maxsize=1024)
def _group_kind(api_version: str, kind: str) -> GroupKind:
    return GroupKind(group_of(api_version), kind)


def _metadata(obj: Obj, field: str) -> Any:
    """`dig(obj, "metadata", field)`, in a third of the time."""
    try:
        return obj["metadata"].get(field)
    except (AttributeError, KeyError, TypeError):
        return None


def name_of(obj: Obj) -> str:
    return str(_metadata(obj, "name") or "")


def namespace_of(obj: Obj) -> str:
    return str(_metadata(obj, "namespace") or "")


def labels_of(obj: Obj) -> Obj:
    return labels if isinstance(labels := _metadata(obj, "labels"), dict) else {}


def annotations_of(obj: Obj) -> Obj:
    return annotations if isinstance(annotations := _metadata(obj, "annotations"), dict) else {}


def key_of(obj: Obj) -> Key:
    return Key(group_of(obj["apiVersion"]), obj["kind"], namespace_of(obj), name_of(obj))


def ref_of(obj: Obj) -> Ref:
    name = name_of(obj) or str(dig(obj, "metadata", "generateName") or "")
    return Ref(obj["apiVersion"], obj["kind"], namespace_of(obj), name)


def with_metadata(obj: Obj, *, labels: Obj | None = None, annotations: Obj | None = None) -> Obj:
    """`obj` with these top-level labels and annotations laid over its own."""
    metadata = dict(dig_map(obj, "metadata"))
    if labels:
        metadata["labels"] = labels_of(obj) | labels
    if annotations:
        metadata["annotations"] = annotations_of(obj) | annotations
    return obj | {"metadata": metadata}


def in_namespace(obj: Obj, namespace: str) -> Obj:
    """`obj` moved to `namespace`, or to cluster scope if that is empty."""
    metadata = dict(dig_map(obj, "metadata"))
    metadata.pop("namespace", None)
    if namespace:
        metadata["namespace"] = namespace
    return obj | {"metadata": metadata}
