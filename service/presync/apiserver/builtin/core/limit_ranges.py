"""LimitRanges. See `ValidateLimitRange` in pkg/apis/core/validation."""

from itertools import combinations

from presync.apiserver.builtin import checks, fields
from presync.apiserver.builtin.core import resource_names
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj
from presync.model.paths import Path

_TYPES = ("Container", "Pod", "PersistentVolumeClaim")
_ASCENDING = ("min", "defaultRequest", "default", "max")
_RATIO = "maxLimitRequestRatio"


def _spec(spec: Obj, path: Path) -> Refusals:
    return fields.distinct(spec, path, "limits", "type")


def _item(item: Obj, path: Path) -> Refusals:
    kind = item["type"]
    if kind not in _TYPES and not ("/" in kind and checks.QUALIFIED_NAME.allows(kind)):
        yield invalid((*path, "type"), f"it must be one of {', '.join(_TYPES)}, or have a domain", kind)
    if kind == "Pod":
        for bound in ("default", "defaultRequest"):
            yield from checks.forbidden(item, path, bound, "when the type is Pod")
    if kind == "PersistentVolumeClaim" and "storage" not in item.get("min", {}) | item.get("max", {}):
        yield invalid(path, "it needs a min or a max for storage")
    check_name = resource_names.of_container if kind in ("Container", "Pod") else resource_names.of_any
    named = {name: bound for bound in (_RATIO, *_ASCENDING) for name in item.get(bound, ())}
    for name, bound in named.items():
        yield from check_name(name, (*path, bound, name))
        yield from _bounds(item, path, name)


def _bounds(item: Obj, path: Path, name: str) -> Refusals:
    amounts = {
        bound: amount
        for bound in _ASCENDING
        if (amount := fields.amount(item.get(bound, {}), name)) is not None
    }
    for lower, upper in combinations(amounts, 2):
        if amounts[lower] > amounts[upper]:
            yield invalid((*path, lower, name), f"it may not be above {upper}", item[lower][name])
            return
    defaults = {amounts[bound] for bound in ("default", "defaultRequest") if bound in amounts}
    if len(defaults) > 1 and not resource_names.allows_overcommit(name):
        detail = "it must equal default, since this resource cannot be overcommitted"
        yield invalid((*path, "defaultRequest", name), detail, item["defaultRequest"][name])
    ratio = fields.amount(item.get(_RATIO, {}), name)
    if ratio is None:
        return
    if ratio < 1:
        yield invalid((*path, _RATIO, name), "it must be at least 1", item[_RATIO][name])
    elif amounts.get("min") and "max" in amounts and ratio > amounts["max"] / amounts["min"]:
        yield invalid((*path, _RATIO, name), "it may not be above max divided by min", item[_RATIO][name])


CHECKS: dict[str, checks.Check] = {"core.v1.LimitRangeSpec": _spec, "core.v1.LimitRangeItem": _item}
