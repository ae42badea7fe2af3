"""CEL's types, and those that a CRD's schema declares. See `SchemaDeclType` in apiserver/pkg/cel/common."""

import re
from dataclasses import dataclass, field

from presync.apiserver.cel.syntax import RESERVED
from presync.model.objects import Obj, dig, dig_map

REQUEST_BYTES = 3 * 1024 * 1024
_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}
_NEVER_NULL = ("bool", "int", "uint", "double", "string", "bytes", "list", "map", "type")
_TEXT = {"type": "string"}
#: The lengths to which the cost estimate caps an object's names, from 1.37 on.
_NAMES = {"name": 253, "generateName": 252}
#: Each is a type's name, its greatest size and the fewest bytes that it takes in JSON.
_SCALARS = {"boolean": ("bool", 0, 4), "integer": ("int", 0, 1), "number": ("double", 0, 1)}
_TIMES = {"duration": ("duration", 32, 3), "date": ("timestamp", 12, 12), "date-time": ("timestamp", 32, 21)}


@dataclass(frozen=True, slots=True)
class Type:
    name: str
    parameters: tuple["Type", ...] = ()
    #: An object's place in the schema. Objects at two places are of two types, however alike they are.
    place: str = ""
    properties: Obj = field(default_factory=dict, compare=False)
    #: The most characters, items or entries that a value has, as the cost estimate sees it.
    size: int = field(default=0, compare=False)
    fewest_bytes: int = field(default=2, compare=False)
    #: Whether some versions take `size` to be that of a whole request instead.
    may_be_larger: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))})" if self.parameters else self.name

    def member(self, escaped: str) -> "Type | None":
        """The type of an object's field, which is named as in a rule."""
        name = next((name for name in self.properties if _escaped(name) == escaped), None)
        return None if name is None else declared(self.properties[name], f"{self.place}.{escaped}")


BOOL, INT, STRING, NULL, DYN = map(Type, ("bool", "int", "string", "null", "dyn"))
#: A type that nothing has settled, such as that of an empty list's items.
FREE = Type("any")


def optional(of: Type) -> Type:
    return Type("optional", (of,))


def _escaped(name: str) -> str:
    if name in RESERVED:
        return f"__{name}__"
    return name if name.isalnum() else re.sub(r"__|[-./]", lambda found: _ESCAPES[found[0]], name)


def declared(raw: Obj, place: str = "self", *, is_root: bool = False) -> Type | None:
    """The type of a structural schema's values. None if rules cannot see them."""
    kind, length = raw.get("type", ""), raw.get("maxLength")
    longest = REQUEST_BYTES - 2 if length is None else max(length, 0) * 4
    if raw.get("x-kubernetes-int-or-string"):
        return Type("dyn", size=longest, fewest_bytes=1)
    if simple := _SCALARS.get(kind) or (kind == "string" and _TIMES.get(raw.get("format", ""))):
        return Type(simple[0], size=simple[1], fewest_bytes=simple[2])
    if kind == "string" and raw.get("format") == "byte":
        return Type("bytes", size=longest if length is None else max(length, 0))
    if kind == "string":
        if length is None and "enum" in raw:
            longest = max(
                len(each.encode(errors="replace")) if type(each) is str else 0 for each in raw["enum"]
            )
        return Type("string", size=longest, may_be_larger="x-presync-capped" in raw)
    if kind == "array" and (item := declared(raw.get("items", {}), f"{place}[]")):
        most = raw.get("maxItems", (REQUEST_BYTES - 2) // (item.fewest_bytes + 1))
        return Type("list", (item,), size=max(most, 0))
    if kind != "object":
        return None
    if not isinstance(raw.get("additionalProperties"), dict):
        return _object(raw, place, is_root or "x-kubernetes-embedded-resource" in raw)
    if value := declared(raw["additionalProperties"], f"{place}[]"):
        most = raw.get("maxProperties", (REQUEST_BYTES - 2) // (value.fewest_bytes + 6))
        return Type("map", (STRING, value), size=max(most, 0))
    return None


def _object(raw: Obj, place: str, is_resource: bool) -> Type:
    properties = raw.get("properties", {})
    wanted = [("kind",), ("apiVersion",), *(("metadata", "properties", name) for name in _NAMES)]
    if is_resource and any(dig(properties, *path, "type") != "string" for path in wanted):
        given = dig_map(properties, "metadata", "properties")
        lengths = {
            name: min(most, given.get(name, {}).get("maxLength", most)) for name, most in _NAMES.items()
        }
        names = {
            name: _TEXT | {"maxLength": most, "x-presync-capped": True} for name, most in lengths.items()
        }
        metadata = {"type": "object", "properties": names}
        properties = properties | {"kind": _TEXT, "apiVersion": _TEXT, "metadata": metadata}
    fewest = 2
    for name in properties.keys() & raw.get("required", ()):
        if "default" not in properties[name] and (member := declared(properties[name])):
            fewest += len(name.encode(errors="replace")) + member.fewest_bytes + 4
    return Type("object", place=place, properties=properties, fewest_bytes=fewest)


def joined(first: Type, second: Type) -> Type | None:
    """The type that holds both, or None. Mirrors `isAssignable` and `mostGeneral` in cel-go's checker."""
    if FREE in (first, second):
        return second if first == FREE else first
    if DYN in (first, second):
        return DYN
    if NULL in (first, second):
        other = second if first == NULL else first
        return None if other.name in _NEVER_NULL else other
    if (first.name, first.place) != (second.name, second.place):
        return None
    inner = [joined(*pair) for pair in zip(first.parameters, second.parameters, strict=True)]
    if None in inner:
        return None
    return Type(first.name, tuple(filter(None, inner))) if inner else first
