"""The keywords that a CRD's schema may use. See `ValidateCustomResourceDefinitionOpenAPISchema`."""

from presync.apiserver.builtin.apiextensions.places import (
    EMBEDDED,
    KEEPS_UNKNOWN,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    Place,
)
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj, dig_map
from presync.model.paths import Path

_TYPES = ("array", "boolean", "integer", "number", "object", "string")
_UNSUPPORTED = frozenset(
    ("id", "$ref", "additionalItems", "patternProperties", "definitions", "dependencies", "uniqueItems")
)
#: Each extension's values, and the type that it is for.
_TOPOLOGIES = {LIST_TYPE: (("atomic", "set", "map"), "array"), MAP_TYPE: (("atomic", "granular"), "object")}


def violations(place: Place) -> Refusals:
    raw, path = place.raw, place.path
    for name in sorted(_UNSUPPORTED.intersection(raw)):
        yield invalid((*path, name), "a CRD's schema does not support it")
    if type(raw.get("items")) is list:
        yield invalid((*path, "items"), "it must be one schema, not a list of them")
    if "properties" in raw and raw.get("additionalProperties", True) is not True:
        yield invalid((*path, "additionalProperties"), "it may not be set beside properties")
    if raw.get(KEEPS_UNKNOWN) is False:
        yield invalid((*path, KEEPS_UNKNOWN), "it must be true or absent", False)
    if "default" in raw and not place.takes_default:
        yield invalid((*path, "default"), "it may not be set in this part of apiVersion, kind or metadata")
    if place.in_envelope and EMBEDDED in raw:
        yield invalid((*path, EMBEDDED), "it may not be set within apiVersion, kind or metadata")
    if place.is_root and "nullable" in raw:
        yield invalid((*path, "nullable"), "it may not be set at the root")
    for name, (allowed, kind) in _TOPOLOGIES.items():
        if name in raw and raw[name] not in allowed:
            yield invalid((*path, name), f"it must be one of {', '.join(allowed)}", raw[name])
        elif name in raw and raw.get("type") != kind:
            yield invalid((*path, "type"), f"it must be {kind} with {name}", raw.get("type"))
    if raw.get(LIST_TYPE) == "map":
        yield from _map_list(raw, path)
    elif LIST_KEYS in raw:
        yield invalid((*path, LIST_TYPE), f"it must be map with {LIST_KEYS}", raw.get(LIST_TYPE))


def _map_list(raw: Obj, path: Path) -> Refusals:
    keys, items = raw.get(LIST_KEYS, []), dig_map(raw, "items")
    if not keys:
        yield invalid((*path, LIST_KEYS), "a list of type map requires it")
    if items.get("type") != "object":
        yield invalid((*path, "items", "type"), "it must be object in a list of type map", items.get("type"))
        return
    for index, key in enumerate(keys):
        if (found := items.get("properties", {}).get(key)) is None:
            yield invalid((*path, LIST_KEYS, index), "it must name a property of the items", key)
        elif found.get("type") in ("array", "object"):
            yield invalid((*path, LIST_KEYS, index), "it must name a property of a scalar type", key)
        elif key in keys[:index]:
            yield invalid((*path, LIST_KEYS, index), "an earlier item is the same one", key)


def unknown_type(place: Place) -> Refusals:
    if (kind := place.raw.get("type")) and kind not in _TYPES:
        yield invalid((*place.path, "type"), f"it must be one of {', '.join(_TYPES)}", kind)


def granular_set_items(place: Place) -> Refusals:
    if place.raw.get(LIST_TYPE) != "set":
        return
    items = dig_map(place.raw, "items")
    for kind, name, default in (("array", LIST_TYPE, "atomic"), ("object", MAP_TYPE, "granular")):
        if items.get("type") == kind and items.get(name, default) != "atomic":
            yield invalid(
                (*place.path, "items", name), "it must be atomic in a list of type set", items.get(name)
            )


def optional_keys(place: Place) -> Refusals:
    """Mirrors `validateMapListKeysMapSet`."""
    if (kind := place.raw.get(LIST_TYPE)) not in ("set", "map"):
        return
    items, path = dig_map(place.raw, "items"), (*place.path, "items")
    if "nullable" in items:
        yield invalid((*path, "nullable"), f"it may not be set in a list of type {kind}")
    for key in place.raw.get(LIST_KEYS, ()) if kind == "map" else ():
        if (found := items.get("properties", {}).get(key)) is None:
            continue
        if "default" not in found and key not in items.get("required", ()):
            yield invalid(
                (*path, "properties", key), "as a key of the list, it must be required or have a default"
            )
        if "nullable" in found:
            yield invalid((*path, "properties", key, "nullable"), "it may not be set on a key of the list")
