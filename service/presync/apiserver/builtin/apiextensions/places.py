"""The parts of a decoded schema, each with what the parts around it imply."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from presync.model.objects import Obj
from presync.model.paths import Path

EMBEDDED = "x-kubernetes-embedded-resource"
INT_OR_STRING = "x-kubernetes-int-or-string"
KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
LIST_KEYS = "x-kubernetes-list-map-keys"
LIST_TYPE = "x-kubernetes-list-type"
MAP_TYPE = "x-kubernetes-map-type"
RULES = "x-kubernetes-validations"

_ENVELOPE = ("apiVersion", "kind", "metadata")
_STEP = re.compile(r"\.([^.\[\]'][^.\[\]]*|'.*?(?<!\\)')|\['(.*?)(?<!\\)'\]", re.DOTALL)


class Place(NamedTuple):
    raw: Obj
    path: Path
    is_root: bool = False
    #: Under `allOf`, `anyOf`, `oneOf` or `not`.
    in_branch: bool = False
    #: Under `additionalProperties`.
    in_map: bool = False
    #: Under the `apiVersion`, `kind` or `metadata` of the resource or of an embedded one.
    in_envelope: bool = False
    takes_default: bool = True
    #: Whether a value here can be paired with its old self.
    correlates: bool = True
    #: How many values an object can have here at most. None for no bound.
    cardinality: int | None = 1


def places(place: Place) -> Iterator[Place]:
    """`place` and all below it, as `ValidateCustomResourceDefinitionOpenAPISchema` visits them."""
    pending = [place]
    while pending:
        yield (place := pending.pop())
        pending += reversed(list(_children(place)))


def _children(place: Place) -> Iterator[Place]:
    raw, path, inherited = place.raw, place.path, place[3:]
    for name, each in raw.get("properties", {}).items():
        child = Place(each, (*path, "properties", name), False, *inherited)
        if name in _ENVELOPE and (place.is_root or EMBEDDED in raw):
            child = child._replace(in_envelope=True, takes_default=place.takes_default and not place.is_root)
        yield (
            child._replace(cardinality=_times(place, "maxProperties"))
            if "additionalProperties" in raw
            else child
        )
    if isinstance(values := raw.get("additionalProperties"), dict):
        yield Place(values, (*path, "additionalProperties"), False, *inherited)._replace(
            in_map=True,
            takes_default=place.takes_default and not place.in_envelope,
            cardinality=_times(place, "maxProperties"),
        )
    if isinstance(items := raw.get("items"), dict):
        yield Place(items, (*path, "items"), False, *inherited)._replace(
            correlates=place.correlates and raw.get(LIST_TYPE) == "map", cardinality=_times(place, "maxItems")
        )
    for where, branch in branches(raw):
        yield Place(branch, (*path, *where), False, *inherited)._replace(in_branch=True)


def branches(raw: Obj) -> Iterator[tuple[Path, Obj]]:
    for keyword in ("allOf", "anyOf", "oneOf"):
        if keyword in raw:
            yield from (((keyword, index), each) for index, each in enumerate(raw[keyword]))
    if "not" in raw:
        yield ("not",), raw["not"]


def _times(place: Place, bound: str) -> int | None:
    return (
        None
        if place.cardinality is None or bound not in place.raw
        else place.cardinality * max(place.raw[bound], 0)
    )


def field_at(raw: Obj, dotted: str) -> Obj | None:
    """The schema at a path such as `.spec['a.b']`, or None. Mirrors `ValidFieldPath`."""
    at = 0
    while at < len(dotted):
        if not (step := _STEP.match(dotted, at)):
            return None
        name, at = step[1] or re.sub(r"\\(['\\])", r"\1", step[2]), step.end()
        found = raw["properties"].get(name) if "properties" in raw else raw.get("additionalProperties")
        if found is None:
            return None
        raw = found if isinstance(found, dict) else {}
    return raw
