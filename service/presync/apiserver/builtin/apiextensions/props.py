"""Reading a schema into Go's `JSONSchemaProps`, and writing it out again."""

from dataclasses import dataclass, field
from typing import Any

from presync.apiserver.builtin.decoding import wrong_type
from presync.model.apply import Refusal
from presync.model.objects import Obj
from presync.model.paths import Path

#: The fields of each struct, by their type. A type with a star is a pointer, whose zero value is kept.
_SCHEMA = {
    "string": "id $schema description type format title pattern",
    "*string": "$ref x-kubernetes-list-type x-kubernetes-map-type",
    "boolean": "exclusiveMaximum exclusiveMinimum uniqueItems nullable x-kubernetes-embedded-resource "
    "x-kubernetes-int-or-string",
    "*boolean": "x-kubernetes-preserve-unknown-fields",
    "*integer": "maxLength minLength maxItems minItems maxProperties minProperties",
    "*number": "maximum minimum multipleOf",
    "*any": "default example",
    "[]any": "enum",
    "[]string": "required x-kubernetes-list-map-keys",
    "[]rule": "x-kubernetes-validations",
    "[]schema": "allOf anyOf oneOf",
    "{}schema": "properties patternProperties definitions",
    "*schema": "not",
    "*docs": "externalDocs",
    "*object": "dependencies",
    "*items": "items",
    "*values": "additionalProperties additionalItems",
}
_RULE = {
    "string": "rule message messageExpression fieldPath",
    "*string": "reason",
    "*boolean": "optionalOldSelf",
}
_STRUCTS = {
    struct: {name: kind for kind, names in fields.items() for name in names.split()}
    for struct, fields in (("schema", _SCHEMA), ("rule", _RULE), ("docs", {"string": "description url"}))
}
_PLAIN = {"string": (str,), "boolean": (bool,), "integer": (int,), "number": (int, float), "object": (dict,)}
#: What a null becomes as an item of a list or a map.
_ZEROS: Obj = {"string": "", "schema": {}, "rule": {}, "any": None}


@dataclass(slots=True)
class PropsDecoder:
    #: Values of the wrong type. They are left out of the result.
    faults: list[Refusal] = field(default_factory=list)
    #: The dropped fields that strict validation reports.
    unknown: list[Path] = field(default_factory=list)

    def decode(self, value: Any, kind: str, path: Path) -> Any:
        if kind in _STRUCTS:
            return self._struct(value, _STRUCTS[kind], path) if self._is(value, dict, path) else {}
        if kind == "any" or type(value) in _PLAIN.get(kind, ()):
            return value
        if kind == "integer" and type(value) is float and value.is_integer():
            return int(value)
        if kind in _PLAIN:
            self.faults.append(wrong_type(path, kind, value))
            return None
        if kind in ("items", "values"):
            return self._union(value, kind, path)
        if not self._is(value, list if kind[0] == "[" else dict, path):
            return None
        pairs, kind = enumerate(value) if kind[0] == "[" else value.items(), kind[2:]
        items = {
            key: _ZEROS[kind] if item is None else self.decode(item, kind, (*path, key))
            for key, item in pairs
        }
        return list(items.values()) if type(value) is list else items

    def _is(self, value: Any, wanted: type, path: Path) -> bool:
        if type(value) is not wanted:
            self.faults.append(wrong_type(path, "array" if wanted is list else "object", value))
        return type(value) is wanted

    def _struct(self, value: Obj, fields: dict[str, str], path: Path) -> Obj:
        result = {}
        for name, item in value.items():
            kind = fields.get(name)
            if kind is None:
                self.unknown.append((*path, name))
            elif item is not None:
                if not (kind == "string" and type(item) is str):
                    item = self.decode(item, kind.lstrip("*"), (*path, name))
                if item or (item is not None and kind[0] == "*"):
                    result[name] = item
        return result

    def _union(self, value: Any, kind: str, path: Path) -> Any:
        """These types read themselves, and never strictly. `items` ignores a value of any other type."""
        lenient = PropsDecoder(self.faults)
        if type(value) is dict:
            return lenient.decode(value, "schema", path)
        if kind == "items":
            return lenient.decode(value, "[]schema", path) if value and type(value) is list else None
        return value if type(value) is bool or self._is(value, dict, path) else None
