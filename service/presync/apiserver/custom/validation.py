"""OpenAPI validation of a custom resource. From 1.30 on, a value that did not change is let through."""

import math
from dataclasses import dataclass, replace
from typing import Any

from presync.apiserver import regexp
from presync.apiserver.builtin.decoding import wrong_type
from presync.apiserver.custom import formats, numbers
from presync.apiserver.custom.nodes import UNPAIRED, Node
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.schema import Schema
from presync.model.objects import Obj, dig_maps

_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "int-or-string": (int, str),
}
_SIZES: dict[type, tuple[str, str]] = {
    str: ("Length", "characters"),
    list: ("Items", "items"),
    dict: ("Properties", "entries"),
}
_ALTERNATIVES = frozenset(("allOf", "anyOf", "oneOf", "not"))


def violations(node: Node, *, ratchets: bool, minor: int = 34) -> Refusals:
    """The faults of a resource's values, and its repeated list items unless the live one has any."""
    found = list(SchemaValidator(minor, ratchets=ratchets, unique_lists=True).run(node))
    if found and node.old is not UNPAIRED and _has_repeats(node._replace(value=node.old)):
        return SchemaValidator(minor, ratchets=ratchets).run(node)
    return iter(found)


@dataclass(frozen=True, slots=True)
class SchemaValidator:
    """Mirrors kube-openapi's `SchemaValidator`."""

    minor: int
    ratchets: bool = False
    #: Whether to do the work of `ValidateListSetsAndMaps` too.
    unique_lists: bool = False
    #: A CRD's own defaults are checked with no format stripped, and with no type for an int-or-string.
    of_default: bool = False

    def run(self, node: Node) -> Refusals:
        if self.ratchets and node.unchanged:
            return
        value, raw = node.value, node.schema.raw
        if not (self._has_type(value, node.schema) or (value is None and raw.get("nullable"))):
            yield wrong_type(node.path, node.schema.type, value)
            return
        if (choices := raw.get("enum")) and isinstance(choices, list) and not _is_among(value, choices):
            named = ", ".join(str(each) for each in choices if each is not None)
            yield invalid(node.path, f"it must be one of {named}", value)
        if value is None:
            return
        yield from self._value(node, raw)
        if not _ALTERNATIVES.isdisjoint(raw):
            yield from self._alternatives(node)
        if self.unique_lists and (index := _first_repeat(node)):
            yield invalid((*node.path, index), "an earlier item is the same one", value[index])
        for child in node.children():
            yield from self.run(child)

    def _has_type(self, value: Any, schema: Schema) -> bool:
        kind = int if type(value) is float and value.is_integer() and abs(value) < 2**63 else type(value)
        kind = float if kind is int and not -(2**63) <= value < 2**63 else kind
        if schema.type not in _TYPES or kind in _TYPES[schema.type]:
            return True
        if self.of_default and schema.type == "int-or-string":
            return True
        # Under a format, `typeValidator` lets any string or list pass for what is no number.
        if kind not in (str, list) or int in _TYPES[schema.type]:
            return False
        if self.of_default:
            return "format" in schema.raw
        return bool(self._format(schema.raw)) and (self.minor < 36 or schema.type == "string")

    def _format(self, raw: Obj) -> formats.Format | None:
        """A server knows a format one version before it stops stripping it."""
        return formats.named(raw.get("format"), self.minor + self.of_default)

    def _value(self, node: Node, raw: Obj) -> Refusals:
        value, path = node.value, node.path
        if type(value) in _SIZES:
            suffix, unit = _SIZES[type(value)]
            if len(value) < (least := _number(raw, f"min{suffix}", 0)):
                yield invalid(path, f"it needs at least {least} {unit}", value)
            if len(value) > (most := _number(raw, f"max{suffix}", len(value))):
                yield invalid(path, f"it may have at most {most} {unit}", value)
        if type(value) is dict:
            yield from _fields(node, raw)
        elif type(value) is str:
            if isinstance(pattern := raw.get("pattern"), str) and regexp.mismatches(value, pattern):
                yield invalid(path, f"it must match {pattern}", value)
            if (found := self._format(raw)) and not found.allows(value):
                yield invalid(path, f"it must be {found.wanted}", value)
        elif type(value) in (int, float):
            yield from numbers.violations(value, raw, path, self.minor)

    def _alternatives(self, node: Node) -> Refusals:
        raw, plain = node.schema.raw, replace(self, ratchets=False, unique_lists=False)

        def faults(branch: Obj) -> Refusals:
            return plain.run(Node(node.value, UNPAIRED, Schema(branch), node.path))

        for branch in dig_maps(raw, "allOf"):
            yield from faults(branch)
        for keyword in ("anyOf", "oneOf"):
            branches = dig_maps(raw, keyword)
            fitting = [branch for branch in branches if not any(faults(branch))]
            if branches and not fitting:
                yield invalid(node.path, f"it fits none of the schema's {keyword} alternatives", node.value)
            elif keyword == "oneOf" and sum(self._is_exact(each, node.value) for each in fitting) > 1:
                detail = "it fits more than one of the schema's oneOf alternatives"
                yield invalid(node.path, detail, node.value)
        banned = raw.get("not")
        if isinstance(banned, dict) and self._is_exact(banned, node.value) and not any(faults(banned)):
            yield invalid(node.path, "it has a form that the schema rules out", node.value)

    def _is_exact(self, branch: Obj, value: Any) -> bool:
        """Whether a value that seems to fit the branch is certain to. Some formats are checked leniently."""
        if "'format':" in repr({name: each for name, each in branch.items() if name != "format"}):
            return False
        found = self._format(branch)
        return "format" not in branch or (type(value) is str and (not found or found.exact))


def _is_among(value: Any, choices: list[Any]) -> bool:
    """The server converts a number to each choice's type before it compares. Null equals no choice."""
    if type(value) in (int, float):
        return any(type(each) in (int, float) and each in (value, math.modf(value)[1]) for each in choices)
    return value is not None and any(type(each) is type(value) and each == value for each in choices)


def _number(raw: Obj, name: str, otherwise: float) -> float:
    value = raw.get(name)
    return value if isinstance(value, int | float) else otherwise


def _fields(node: Node, raw: Obj) -> Refusals:
    if isinstance(required := raw.get("required"), list):
        missing = (name for name in map(str, required) if name not in node.value)
        yield from (invalid((*node.path, name), "it is required") for name in missing)
    if raw.get("additionalProperties") is False:
        extra = (name for name in node.value if name not in node.schema.fields)
        yield from (invalid((*node.path, name), "the schema allows no such field") for name in extra)


def _first_repeat(node: Node) -> int | None:
    if type(node.value) is not list or node.schema.list_type == "atomic":
        return None
    seen: dict[Any, int] = {}
    places = (seen.setdefault(node.schema.identity(item), index) for index, item in enumerate(node.value))
    return next((index for index, place in enumerate(places) if place != index), None)


def _has_repeats(node: Node) -> bool:
    return bool(_first_repeat(node)) or any(map(_has_repeats, node.children()))
