"""Walks an object beside its OpenAPI schema."""

from typing import Any, NamedTuple

from presync.apiserver.tables import table

_SCHEMA = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1.JSONSchemaProps"
_SCALARS = {"Quantity": "quantity", "IntOrString": "int-or-string", "Time": "time", "MicroTime": "time"}
#: What says where an object goes, and what only the server writes.
_NOT_AT_ROOT = {"apiVersion", "kind", "status"}
_WRITTEN_METADATA = {"name", "generateName", "labels", "annotations", "finalizers", "ownerReferences"}


class Shape:
    """One node of a schema. It reads OpenAPI by itself, so as to share no blind spot with presync."""

    def __init__(self, raw, types):
        reference = raw.get("$ref", "")
        reference = _SCHEMA if reference.startswith(_SCHEMA) else reference
        self.raw, self._types = types.get(reference, {}) | raw, types
        self.name = reference.rpartition(".")[2]
        self.type = _SCALARS.get(self.name) or self.raw.get("type", "")
        if self.raw.get("x-kubernetes-int-or-string"):
            self.type = "int-or-string"
        elif self.raw.get("format") == "byte":
            self.type = "byte"
        elif "additionalProperties" in self.raw:
            self.type = "map"

    @classmethod
    def of_kind(cls, obj, minor, custom_schemas):
        types, kinds = table(minor)["types"], table(minor)["kinds"]
        if name := kinds.get(f"{obj['apiVersion']}/{obj['kind']}"):
            raw = types[name]
        else:
            metadata = {"$ref": "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}
            raw = {"properties": {"metadata": metadata, "spec": custom_schemas[obj["kind"]]}}
        fields = {name: each for name, each in raw["properties"].items() if name not in _NOT_AT_ROOT}
        root = cls({"type": "object", "properties": fields}, types)
        root.name = obj["kind"]
        return root

    @property
    def fields(self):
        fields = self.raw.get("properties", {})
        return [name for name in fields if self.name != "ObjectMeta" or name in _WRITTEN_METADATA]

    def field(self, name):
        return Shape(self.raw["properties"][name], self._types)

    @property
    def element(self):
        """Of a list's items, or a map's values."""
        return Shape(self.raw.get("items") or self.raw["additionalProperties"], self._types)


class Site(NamedTuple):
    """A place in an object where a value is, or could be."""

    path: tuple
    shape: Shape
    #: The struct and the field that it is or lies in. `[]` marks an item or a map's value.
    label: tuple
    #: None if the object has no value here.
    value: Any


def sites(value, shape, path=(), label=("", "")):
    if path:
        yield Site(path, shape, label, value)
    if shape.type == "object" and isinstance(value, dict):
        for name in shape.fields:
            yield from sites(value.get(name), shape.field(name), (*path, name), (shape.name, name))
    elif (shape.type, type(value)) in (("array", list), ("map", dict)):
        element = shape.element
        for key, item in enumerate(value) if shape.type == "array" else value.items():
            yield from sites(item, element, (*path, key), (*label, "[]"))
