"""What becomes of JSON when the server reads it into a Go type, defaults it and writes it out again.

The result says equal things in equal words, so plain comparison is comparison by meaning. Parts that
equal the live object's are the live object's own, and are not looked at again.
"""

import base64
import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from presync.apiserver.builtin import defaults, feature_gates
from presync.apiserver.builtin.groups import gathered
from presync.apiserver.refusals import invalid
from presync.apiserver.schema import ZEROS, Schema
from presync.model.apply import Refusal
from presync.model.objects import Obj
from presync.model.paths import Path
from presync.model.quantity import Quantity

_EXPECTED = {
    "string": "a string",
    "time": "a time",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "int-or-string": "an integer or a string",
    "quantity": "a quantity",
    "array": "a list",
    "object": "a mapping",
}
_FOUND = {str: "a string", bool: "a boolean", int: "a number", float: "a number", list: "a list"}
_NOTHING: Obj = {}
#: The server refuses even an empty list here, so one is kept for validation to find.
_CLAIM_METADATA = ("volumeClaimTemplate", "metadata")
#: A module of `groups` may add or replace defaults, as its own `CONSTANTS` and `COMPUTED`.
_CONSTANTS = defaults.CONSTANTS | gathered("CONSTANTS")
_COMPUTED = defaults.COMPUTED | gathered("COMPUTED")


class ChangedStruct(NamedTuple):
    """A struct that differs from the live object's, and so has to be validated."""

    type: str
    value: Obj
    path: Path


def wrong_type(path: Path, expected: str, value: Any) -> Refusal:
    found = _FOUND.get(type(value), "null" if value is None else "a mapping")
    return invalid(path, f"it must be {_EXPECTED.get(expected, expected)}, and is {found}", value)


@dataclass(slots=True)
class Decoder:
    #: Keep the fields that the schema lacks, because the cluster may be newer than the schema.
    lenient: bool = False
    #: The cluster's minor version, by which gated fields are dropped. None keeps them all.
    minor: int | None = None
    #: Values of the wrong type. They are left out of the result, or made strings.
    faults: list[Refusal] = field(default_factory=list)
    unknown: list[Path] = field(default_factory=list)
    changed: list[ChangedStruct] = field(default_factory=list)
    _live: Obj | None = field(default=None, init=False)
    #: The gated fields that were left out.
    _dropped: list[Path] = field(default_factory=list, init=False)

    def decode(self, value: Any, schema: Schema, old: Any = None, path: Path = ()) -> Any:
        kind = schema.type
        if kind == "object" and type(value) is dict:
            old = old if type(old) is dict else _NOTHING
            if schema.values:
                return self._map(value, schema.values, old, path)
            return self._struct(value, schema, old, path) if schema.fields or schema.name else value
        if kind == "array" and type(value) is list:
            return self._list(value, schema.items, old if type(old) is list else [], path)
        if kind not in _EXPECTED:
            return value
        return self._scalar(value, schema, old, path)

    def _struct(self, value: Obj, schema: Schema, old: Obj, path: Path) -> Obj | None:
        result, fields = {}, schema.fields
        if not path:
            self._live = old
        for name, item in value.items():
            before = old.get(name)
            if item is None:
                if name not in fields:
                    self.unknown.append((*path, name))
            elif item is before or (type(item) is type(before) and item == before):
                result[name] = before
            elif (child := fields.get(name)) is None:
                self.unknown.append((*path, name))
                if self.lenient or schema.keeps_unknown:
                    result[name] = item
            else:
                if not (type(item) is str and child.is_text):
                    item = self.decode(item, child, before, (*path, name))
                if item or _keeps_empty(item, child) or (item == [] and path[-2:] == _CLAIM_METADATA):
                    result[name] = item
        if self.minor and schema.name in feature_gates.FIRST_KEPT:
            self._drop(feature_gates.drop_disabled(result, old, schema.name, self.minor, path, self._live))
            if self._dropped and feature_gates.is_emptied(result, self._dropped, path):
                return None
        self._fill(result, schema, old, path)
        if old is not _NOTHING and result == old:
            return old
        self.changed.append(ChangedStruct(schema.name, result, path))
        return result

    def _drop(self, paths: list[Path]) -> None:
        """What the server drops, it does not validate."""
        for path in paths:
            self._dropped.append(path)
            self.changed[:] = (each for each in self.changed if each.path[: len(path)] != path)

    def _fill(self, result: Obj, schema: Schema, old: Obj, path: Path) -> None:
        for constants in (_CONSTANTS.get(schema.name, _NOTHING), schema.implied):
            for name, constant in constants.items():
                result.setdefault(name, constant)
        for name, child in schema.embedded.items():
            if name not in result:
                result[name] = self.decode({}, child, old.get(name), (*path, name))
        if computed := _COMPUTED.get(schema.name):
            computed(result)
        # Go writes some absent values as null, and which ones depends on its version.
        if None in old.values():
            result |= {name: None for name, item in old.items() if item is None and name not in result}

    def _map(self, value: Obj, values: Schema, old: Obj, path: Path) -> Obj:
        result = {}
        for key, item in value.items():
            if not (type(item) is str and (values.is_text or item == old.get(key))):
                item = self.decode(_or_zero(item, values), values, old.get(key), (*path, key))
            if item is not None:
                result[key] = item
        return result

    def _list(self, value: list[Any], items: Schema, old: list[Any], path: Path) -> list[Any]:
        result = []
        for index, item in enumerate(value):
            before = old[index] if index < len(old) else None
            if item is None or item is not before:
                item = self.decode(_or_zero(item, items), items, before, (*path, index))
            if item is not None:
                result.append(item)
        return result

    def _scalar(self, value: Any, schema: Schema, old: Any, path: Path) -> Any:
        kind = schema.type
        if type(value) is str and kind in ("string", "time", "int-or-string"):
            return value if schema.is_text else self._base64(value, path)
        if kind == "quantity":
            return self._quantity(value, old, path)
        if (kind, type(value)) in (("boolean", bool), ("number", int), ("number", float)):
            return value
        if kind in ("integer", "int-or-string") and type(value) in (int, float) and value % 1 == 0:
            bits = 64 if schema.raw.get("format") == "int64" else 32
            if -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
                return int(value)
            self.faults.append(invalid(path, f"it does not fit a {bits}-bit integer", value))
        else:
            self.faults.append(wrong_type(path, kind, value))
        # A label that lacks only its quotes is kept as it was meant, so that no selector seems to widen.
        return json.dumps(value) if schema.is_text and type(value) in (int, float, bool) else None

    def _quantity(self, value: Any, old: Any, path: Path) -> Any:
        quantity = Quantity.parse(value)
        if quantity is None:
            self.faults.append(invalid(path, "it is not a quantity such as 500m or 1Gi", value))
            return None
        if len(path) > 1 and path[-2] in defaults.RESOURCE_LISTS:
            quantity = quantity.rounded_up(3)
        return old if quantity == Quantity.parse(old) else str(quantity)

    def _base64(self, value: str, path: Path) -> str | None:
        try:
            data = base64.b64decode(value.replace("\n", "").replace("\r", ""), validate=True)
        except ValueError:
            self.faults.append(invalid(path, "it is not base64"))
            return None
        return base64.b64encode(data).decode()


def _or_zero(value: Any, schema: Schema) -> Any:
    if value is not None:
        return value
    return {} if schema.type == "object" else [] if schema.type == "array" else ZEROS.get(schema.type)


def _keeps_empty(value: Any, schema: Schema) -> bool:
    """Whether an empty or zero value differs from an absent one, as it does behind a pointer."""
    if value is None or schema.type == "array" or schema.values:
        return False
    return not schema.zero or schema.type in ("object", "opaque", "time")
