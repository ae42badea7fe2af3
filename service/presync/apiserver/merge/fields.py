"""Sets of fields in the form of `managedFields`: a tree whose keys are `f:name`, `k:{…}` and `v:…`."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from presync.apiserver.schema import Schema
from presync.model.objects import Obj, dig_map, dig_maps
from presync.model.paths import Path

Fields = dict[str, Any]

#: No value at all, where None is an explicit null.
ABSENT: Any = object()

_encode = json.JSONEncoder(separators=(",", ":")).encode
#: Metadata that no manager owns.
_UNOWNED = frozenset(
    {
        "name",
        "namespace",
        "creationTimestamp",
        "selfLink",
        "uid",
        "generation",
        "managedFields",
        "resourceVersion",
    }
)


class Manager(NamedTuple):
    name: str
    #: `Apply` or `Update`.
    operation: str
    subresource: str
    fields: Fields


def managers_of(obj: Obj) -> list[Manager]:
    return [
        Manager(
            str(entry.get("manager", "")),
            str(entry.get("operation", "")),
            str(entry.get("subresource", "")),
            dig_map(entry, "fieldsV1"),
        )
        for entry in dig_maps(obj, "metadata", "managedFields")
    ]


def is_granular(value: Any, schema: Schema) -> bool:
    """Whether the parts of this value have owners of their own."""
    if type(value) is dict:
        return not schema.atomic_map
    return type(value) is list and schema.list_type != "atomic"


def is_member(fields: Fields) -> bool:
    """Whether the set holds this node itself, and not just some of its parts."""
    return not fields or "." in fields


def union(first: Fields, second: Fields) -> Fields:
    both = first | second
    for step in first.keys() & second.keys():
        both[step] = union(dig_map(first, step), dig_map(second, step))
    return both


def items_by_identity(fields: Fields, schema: Schema) -> dict[Any, Fields]:
    """A list's node, with each item under the identity that `schema` gives it."""
    return {schema.identity(_parsed(step)): inner for step, inner in fields.items() if step != "."}


def live_items(items: list[Any], schema: Schema) -> dict[Any, Any]:
    """A live list's items by identity. One that the list repeats can only be replaced whole."""
    found: dict[Any, Any] = {}
    for item in items:
        identity = schema.identity(item)
        found[identity] = ABSENT if identity in found else item
    return found


@lru_cache(maxsize=4096)
def _parsed(step: str) -> Any:
    try:
        return json.loads(step[2:])
    except ValueError:
        return step


def owned_by_writer(obj: Obj, schema: Schema, *, applied: bool) -> Fields:
    """The fields that whoever sends `obj` comes to own. An update, unlike an apply, owns structs too."""
    metadata = {key: value for key, value in dig_map(obj, "metadata").items() if key not in _UNOWNED}
    body = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind", "metadata")}
    return _fields(body | ({"metadata": metadata} if metadata else {}), schema, applied)


def _fields(value: Any, schema: Schema, applied: bool) -> Fields:
    fields: Fields = {}
    if not is_granular(value, schema):
        return fields
    if type(value) is list:
        for item in value:
            inner = _fields(item, schema.items, applied) if schema.list_type == "map" else {}
            fields[_step(item, schema)] = {".": {}, **inner} if inner else {}
        return fields
    for name, item in value.items():
        if type(item) is not dict and type(item) is not list:
            fields[f"f:{name}"] = {}
            continue
        child = schema.field(name)
        if inner := _fields(item, child, applied):
            fields[f"f:{name}"] = inner if applied and name in schema.fields else {".": {}, **inner}
        elif item != [] or not is_granular(item, child):
            fields[f"f:{name}"] = {}
    return fields


def _step(item: Any, schema: Schema) -> str:
    if schema.list_type == "map" and type(item) is dict:
        key = {name: item.get(name, default) for name, default in schema.list_keys}
        return f"k:{_encode(key)}"
    return f"v:{_encode(item)}"


def changed_within(
    fields: Fields, old: Any, new: Any, schema: Schema, path: Path = ()
) -> Iterator[tuple[Path, Any, Any]]:
    """Each field of the set that `new` adds or gives another value. One that it removes does not count."""
    if old is new:
        return
    if old is ABSENT and is_member(fields):
        yield path, None, new
    elif new and is_granular(new, schema):
        for inner, before, after, part, child in _parts(fields, old, new, schema):
            if type(inner) is dict:
                yield from changed_within(inner, before, after, child, (*path, part))
    elif old is not ABSENT and old != new and not (old and not new and is_granular(old, schema)):
        yield path, old, new


def _parts(
    fields: Fields, old: Any, new: Any, schema: Schema
) -> Iterator[tuple[Any, Any, Any, str | int, Schema]]:
    old = old if type(old) is type(new) else type(new)()
    if type(new) is dict:
        for step, inner in fields.items():
            if (name := step[2:]) in new:
                yield inner, old.get(name, ABSENT), new[name], name, schema.field(name)
        return
    owned, before = items_by_identity(fields, schema), live_items(old, schema)
    for index, item in enumerate(new):
        identity = schema.identity(item)
        yield owned.get(identity), before.get(identity, ABSENT), item, index, schema.items
