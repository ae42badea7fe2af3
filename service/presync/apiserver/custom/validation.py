"""OpenAPI validation of a custom resource. From 1.30 on, a value that did not change is let through."""

from typing import Any

from presync.apiserver.builtin.decoding import wrong_type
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


def violations(node: Node, *, ratchets: bool) -> Refusals:
    if ratchets and node.unchanged:
        return
    value, raw = node.value, node.schema.raw
    if value is None and raw.get("nullable"):
        return
    if not _has_type(value, node.schema.type):
        yield wrong_type(node.path, node.schema.type, value)
        return
    yield from _value(node, raw)
    yield from _alternatives(node)
    if type(value) is list and node.schema.list_type != "atomic":
        yield from _repeats(node)
    for child in node.children():
        yield from violations(child, ratchets=ratchets)


def _has_type(value: Any, name: str) -> bool:
    kind = int if type(value) is float and value.is_integer() else type(value)
    return name not in _TYPES or kind in _TYPES[name]


def _value(node: Node, raw: Obj) -> Refusals:
    value, path = node.value, node.path
    if (choices := raw.get("enum")) and isinstance(choices, list) and value not in choices:
        yield invalid(path, f"it must be one of {', '.join(map(str, choices))}", value)
    if type(value) in _SIZES:
        suffix, unit = _SIZES[type(value)]
        if len(value) < (least := _number(raw, f"min{suffix}", 0)):
            yield invalid(path, f"it needs at least {least} {unit}", value)
        if len(value) > (most := _number(raw, f"max{suffix}", len(value))):
            yield invalid(path, f"it may have at most {most} {unit}", value)
    if type(value) is dict and isinstance(raw.get("required"), list):
        yield from (
            invalid((*path, name), "it is required")
            for name in map(str, raw["required"])
            if name not in value
        )
    elif type(value) is str and isinstance(pattern := raw.get("pattern"), str):
        from presync.apiserver.cel import evaluation

        if evaluation.mismatches(value, pattern):
            yield invalid(path, f"it must match {pattern}", value)
    elif type(value) in (int, float):
        yield from _range(node, raw)


def _number(raw: Obj, name: str, otherwise: float) -> float:
    value = raw.get(name)
    return value if isinstance(value, int | float) else otherwise


def _range(node: Node, raw: Obj) -> Refusals:
    value = node.value
    least, most = _number(raw, "minimum", float("-inf")), _number(raw, "maximum", float("inf"))
    if value < least or (value == least and raw.get("exclusiveMinimum")):
        yield invalid(
            node.path, f"it must be {'above' if raw.get('exclusiveMinimum') else 'at least'} {least}", value
        )
    if value > most or (value == most and raw.get("exclusiveMaximum")):
        yield invalid(
            node.path, f"it must be {'below' if raw.get('exclusiveMaximum') else 'at most'} {most}", value
        )
    if type(step := raw.get("multipleOf")) is int and step and type(value) is int and value % step:
        yield invalid(node.path, f"it must be a multiple of {step}", value)


def _alternatives(node: Node) -> Refusals:
    raw = node.schema.raw

    def faults(branch: Obj) -> Refusals:
        return violations(Node(node.value, UNPAIRED, Schema(branch), node.path), ratchets=False)

    for branch in dig_maps(raw, "allOf"):
        yield from faults(branch)
    for keyword in ("anyOf", "oneOf"):
        branches = dig_maps(raw, keyword)
        fitting = [branch for branch in branches if not any(faults(branch))]
        if branches and not fitting:
            yield invalid(node.path, f"it fits none of the schema's {keyword} alternatives", node.value)
        elif keyword == "oneOf" and sum(map(_is_decidable, fitting)) > 1:
            yield invalid(node.path, "it fits more than one of the schema's oneOf alternatives", node.value)
    if isinstance(banned := raw.get("not"), dict) and _is_decidable(banned) and not any(faults(banned)):
        yield invalid(node.path, "it has a form that the schema rules out", node.value)


def _is_decidable(branch: Obj) -> bool:
    """Formats are not checked, so a value that seems to fit a branch with one may not."""
    return "'format':" not in repr(branch)


def _repeats(node: Node) -> Refusals:
    def first_repeat(items: list[Any]) -> int | None:
        seen: dict[Any, int] = {}
        places = (seen.setdefault(node.schema.identity(item), index) for index, item in enumerate(items))
        return next((index for index, place in enumerate(places) if place != index), None)

    index = first_repeat(node.value)
    if index is not None and (type(node.old) is not list or first_repeat(node.old) is None):
        yield invalid((*node.path, index), "an earlier item is the same one", node.value[index])
