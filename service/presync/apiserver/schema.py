"""One view of a type, whether it comes from the built-in tables, a cluster's OpenAPI or a CRD."""

from functools import cache
from typing import Any

from presync.apiserver.tables import table
from presync.lazy import cached_property
from presync.model.objects import Obj, dig_map, dig_maps

OBJECT_META = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"

#: Go's zero value for each scalar type.
ZEROS = {"string": "", "integer": 0, "number": 0, "boolean": False, "int-or-string": 0, "quantity": "0"}

_SPECIAL_TYPES = {
    "api.resource.Quantity": "quantity",
    "util.intstr.IntOrString": "int-or-string",
    "meta.v1.Time": "time",
    "meta.v1.MicroTime": "time",
    "meta.v1.FieldsV1": "opaque",
    "pkg.runtime.RawExtension": "opaque",
    # A CRD's own schema runs to megabytes, and nothing in it merges or has a default.
    "apiextensions.v1.JSONSchemaProps": "opaque",
}


class Schema:
    """Children are built when first asked for, so a huge CRD costs only the parts that objects use."""

    def __init__(self, raw: Any, types: "Types | None" = None, name: str = "") -> None:
        self.raw: Obj = raw if isinstance(raw, dict) else {}
        self._types = types
        #: A built-in type's name, such as `core.v1.Container`.
        self.name = ".".join(name.split(".")[-3:])
        get = self.raw.get
        #: An OpenAPI type, one of `_SPECIAL_TYPES`, or empty for any.
        self.type: str = _SPECIAL_TYPES.get(self.name) or str(get("type", ""))
        if get("x-kubernetes-int-or-string"):
            self.type = "int-or-string"
        #: Whether any string is a valid value, to be stored as it is.
        self.is_text = self.type in ("string", "time", "int-or-string") and get("format") != "byte"
        #: Whether a Go field's zero value is `omitted` from JSON or `written`. Empty for a pointer.
        self.zero: str = get("x-presync-zero", "")
        #: The values that OpenAPI lists for the field. The server's own validation may allow others.
        self.enum: Any = get("enum") or ()
        self.keeps_unknown = bool(get("x-kubernetes-preserve-unknown-fields"))

        strategies = str(get("x-kubernetes-patch-strategy", "")).split(",")
        self.patch_merges = "merge" in strategies
        self.patch_replaces = "replace" in strategies or self.type == "opaque"
        self.patch_retains_keys = "retainKeys" in strategies
        self.patch_key: str = get("x-kubernetes-patch-merge-key", "")

        patched_as = "atomic" if not self.patch_merges else "map" if self.patch_key else "set"
        #: `atomic`, `set` or `map`.
        self.list_type: str = get("x-kubernetes-list-type", patched_as)
        self.atomic_map = get("x-kubernetes-map-type") == "atomic" or self.type == "opaque"

    @cached_property
    def fields(self) -> "dict[str, Schema]":
        if self.type == "opaque":
            return {}
        return {name: self._child(raw) for name, raw in dig_map(self.raw, "properties").items()}

    @cached_property
    def values(self) -> "Schema | None":
        """The type of a map's values. None for a struct."""
        raw = self.raw.get("additionalProperties")
        return None if raw is None or raw is False else self._child(raw)

    @cached_property
    def holds_strings(self) -> bool:
        """Whether it is a map of strings, such as labels."""
        return self.values is not None and self.values.type == "string"

    @cached_property
    def items(self) -> "Schema":
        return self._child(self.raw["items"]) if "items" in self.raw else ANY

    @cached_property
    def list_keys(self) -> tuple[tuple[str, Any], ...]:
        """The fields that identify an item of a map-type list, in order of name, each with its default."""
        names = self.raw.get("x-kubernetes-list-map-keys")
        names = sorted(map(str, names)) if isinstance(names, list) else [self.patch_key]
        return tuple((name, self.items.field(name).raw.get("default")) for name in names)

    @cached_property
    def implied(self) -> Obj:
        """What a Go struct's absent fields come to: a declared default, or a zero that is written out."""
        values = {}
        for name, child in self.fields.items():
            is_struct_in_go = child.zero and child.type in ("quantity", "int-or-string")
            if default := child.raw.get("default"):
                values[name] = default
            elif child.type in ZEROS and (child.zero == "written" or is_struct_in_go):
                values[name] = ZEROS[child.type]
        return values

    @cached_property
    def embedded(self) -> "dict[str, Schema]":
        """The structs that a Go struct holds by value, and so can never be without."""
        fields = self.fields.items()
        return {
            name: child
            for name, child in fields
            if child.zero and child.type == "object" and not child.values
        }

    def field(self, name: str) -> "Schema":
        return self.fields.get(name) or self.values or ANY

    def identity(self, item: Any) -> Any:
        """What tells one item of a set or map-type list from the others."""
        if self.list_type == "map" and isinstance(item, dict):
            identity: tuple[Any, ...] = ()
            for name, default in self.list_keys:
                value = item.get(name, default)
                identity += (value if type(value) is str else _hashable(value),)
            return identity
        return _hashable(item)

    def _child(self, raw: Any) -> "Schema":
        return self._types.schema(raw) if self._types else Schema(raw)


ANY = Schema({"x-kubernetes-preserve-unknown-fields": True})


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


class Types:
    """Named definitions that refer to each other, and which of them is each kind's."""

    def __init__(self, definitions: Obj, kinds: dict[str, str]) -> None:
        self._definitions = definitions
        self._kinds = kinds
        self._roots: dict[str, Schema] = {}

    @classmethod
    def served(cls, document: Obj, known: "Types") -> "Types":
        """A cluster's OpenAPI document, with what only `known` says about each field's zero value."""
        definitions, kinds = {}, {}
        for name, raw in dig_map(document, "components", "schemas").items():
            fields = dig_map(raw, "properties")
            for field, old in dig_map(known._definitions, name, "properties").items():
                if field in fields and "x-presync-zero" in old:
                    fields = fields | {field: fields[field] | {"x-presync-zero": old["x-presync-zero"]}}
            definitions[name] = raw | {"properties": fields}
            for each in dig_maps(raw, "x-kubernetes-group-version-kind"):
                kinds[f"{each['group']}/{each['version']}/{each['kind']}".lstrip("/")] = name
        return cls(definitions, kinds)

    def of_kind(self, api_version: str, kind: str) -> Schema | None:
        name = self._kinds.get(f"{api_version}/{kind}")
        return self.named(name) if name else None

    def named(self, name: str) -> Schema:
        if name not in self._roots:
            self._roots[name] = self.schema({"$ref": name})
        return self._roots[name]

    def schema(self, raw: Any) -> Schema:
        if not isinstance(raw, dict):
            return ANY
        name = raw.get("allOf", [raw])[0].get("$ref", "").rpartition("/")[2]
        return Schema(self._definitions.get(name, {}) | raw, self, name)


@cache
def builtin_types(minor: int) -> Types:
    return Types(table(minor)["types"], table(minor)["kinds"])
