"""Pruning and defaulting by a CRD's structural schema."""

from typing import Any

from presync.apiserver.schema import Schema
from presync.model.objects import Obj
from presync.model.paths import Path

_ENVELOPE = ("apiVersion", "kind", "metadata")


class Shaper:
    def __init__(self, *, drops_nulls: bool, fills_defaults: bool = True) -> None:
        self._fills_defaults = fills_defaults
        self._drops_nulls = drops_nulls
        self.unknown: list[Path] = []
        #: The values that the schema marks as `x-kubernetes-embedded-resource`.
        self.embedded: list[tuple[Path, Obj]] = []

    def shape(self, value: Any, schema: Schema, path: Path = (), keeps_unknown: bool = False) -> Any:
        keeps_unknown = keeps_unknown or schema.keeps_unknown
        if type(value) is dict:
            return self._object(value, schema, path, keeps_unknown)
        if type(value) is list:
            items = schema.items
            return [
                self.shape(_or_default(item, items), items, (*path, index), keeps_unknown)
                for index, item in enumerate(value)
            ]
        return value

    def _object(self, value: Obj, schema: Schema, path: Path, keeps_unknown: bool) -> Obj:
        is_resource = not path or schema.raw.get("x-kubernetes-embedded-resource")
        # With `additionalProperties: false`, a field is not pruned but refused.
        keeps_unknown = keeps_unknown or schema.raw.get("additionalProperties") is False
        result = {}
        for name, item in value.items():
            child = schema.fields.get(name) or schema.values
            if (is_resource and name in _ENVELOPE) or (child is None and keeps_unknown):
                result[name] = item
            elif child is None:
                self.unknown.append((*path, name))
            elif (item := _or_default(item, child)) is not None:
                result[name] = self.shape(item, child, (*path, name))
            elif child.raw.get("nullable") or not self._drops_nulls or not child.raw:
                result[name] = None
        for name, child in schema.fields.items() if self._fills_defaults else ():
            if name not in result and (default := child.raw.get("default")) is not None:
                result[name] = Shaper(drops_nulls=True).shape(default, child, (*path, name))
        if is_resource and path:
            self.embedded.append((path, result))
        return result


def _or_default(value: Any, schema: Schema) -> Any:
    return schema.raw.get("default") if value is None and not schema.raw.get("nullable") else value
