"""The LimitRanger plugin: defaults for containers, and bounds for containers, Pods and claims."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from presync.apiserver.admission.plugin import Attributes, Denial, Plugin
from presync.apiserver.admission.requests import created
from presync.apiserver.admission.resources import Amounts, amounts, containers_of, pod_total
from presync.model.kinds import CLAIM, LIMIT_RANGE, POD
from presync.model.objects import Obj, dig, dig_map, dig_maps, key_of, name_of, with_metadata
from presync.model.paths import Path, replaced
from presync.model.quantity import Quantity
from presync.state.reader import Purpose

PURPOSE = Purpose(cost="new Pods and claims were not checked against the namespace's limits")
_ANNOTATION = "kubernetes.io/limit-ranger"


class _Bounded(NamedTuple):
    """What one item of a LimitRange applies to."""

    name: str
    requests: Amounts
    limits: Amounts
    #: Where its `requests` and `limits` are. None for a Pod's sums.
    path: Path | None


class LimitRanger(Plugin):
    handles = (POD, CLAIM)

    def mutate(self, request: Attributes) -> Obj | None:
        pod = created(request, POD)
        return with_defaults(pod, self._ranges(request)) if pod else request.object

    def validate(self, request: Attributes) -> Iterator[Denial]:
        obj = request.object if request.key[:2] == CLAIM else created(request, POD)
        if obj is None or dig(request.old, "metadata", "deletionTimestamp"):
            return
        ranges = self._ranges(request)
        for limit_range in ranges:
            by = f"the LimitRange {name_of(limit_range)}"
            advice = f"Bring the resources within {by}, or have it changed."
            # The server takes the defaults of whichever LimitRange it comes to first.
            certain = not (_ANNOTATION in dig_map(obj, "metadata", "annotations") and defaults_clash(ranges))
            for item in dig_maps(limit_range, "spec", "limits"):
                for bounded in _bounded(obj, item.get("type")):
                    for detail, side, resource in _breaches(item, bounded):
                        path = ("spec",) if bounded.path is None else (*bounded.path, side, resource)
                        yield Denial(by, detail, advice, path, key_of(limit_range), certain)

    def _ranges(self, request: Attributes) -> list[Obj]:
        return self.state.find(LIMIT_RANGE, request.key.namespace, PURPOSE)


def with_defaults(pod: Obj, ranges: Iterable[Obj]) -> Obj:
    """As `PodMutateLimitFunc`, for a Pod whose own defaults are filled in."""
    for limit_range in ranges:
        defaults, notes = _defaults(limit_range), []
        for container, path in containers_of(pod):
            for side, values in defaults.items():
                own = dig_map(container, "resources", side)
                if lacking := sorted(values.keys() - own.keys()):
                    pod = replaced(pod, (*path, "resources", side), values | own)
                    role = "container" if path[1] == "containers" else "init container"
                    notes.append(f"{', '.join(lacking)} {side[:-1]} for {role} {container.get('name')}")
        if notes:
            pod = with_metadata(pod, annotations={_ANNOTATION: f"LimitRanger plugin set: {'; '.join(notes)}"})
    return pod


def after_defaults(detail: str, ranges: Iterable[Obj]) -> str:
    """`detail`, for a fault that only the defaults bring about."""
    names = " or ".join(name_of(each) for each in ranges if any(_defaults(each).values()))
    return f"{detail}, once the LimitRange {names} has set its defaults"


def defaults_clash(ranges: Iterable[Obj]) -> bool:
    """Whether two LimitRanges give one resource different defaults."""
    seen: dict[tuple[str, str], Quantity] = {}
    return any(
        seen.setdefault((side, name), quantity) != quantity
        for limit_range in ranges
        for side, values in _defaults(limit_range).items()
        for name, quantity in amounts(values).items()
    )


def _defaults(limit_range: Obj) -> dict[str, Obj]:
    defaults: dict[str, Obj] = {"requests": {}, "limits": {}}
    for item in dig_maps(limit_range, "spec", "limits"):
        if item.get("type") == "Container":
            defaults["requests"] |= dig_map(item, "defaultRequest")
            defaults["limits"] |= dig_map(item, "default")
    return defaults


def _bounded(obj: Obj, limit_type: object) -> Iterator[_Bounded]:
    if obj["kind"] == limit_type == CLAIM.kind:
        # A claim's request is its only amount, so the maximum applies to it.
        requests = amounts(obj, "spec", "resources", "requests")
        yield _Bounded("the claim", requests, {}, ("spec", "resources"))
    elif obj["kind"] == limit_type == POD.kind:
        yield _Bounded("the Pod", pod_total(obj, "requests"), pod_total(obj, "limits"), None)
    elif obj["kind"] == POD.kind and limit_type == "Container":
        for container, path in containers_of(obj):
            requests, limits = (amounts(container, "resources", side) for side in ("requests", "limits"))
            yield _Bounded(f"the container {container.get('name')}", requests, limits, (*path, "resources"))


def _breaches(item: Obj, bounded: _Bounded) -> Iterator[tuple[str, str, str]]:
    """As `minConstraint`, `maxConstraint` and `maxRequestConstraint`: each detail, side and resource."""
    is_claim = item["type"] == CLAIM.kind
    sides = {"requests": bounded.requests, "limits": bounded.limits}
    for bound, word, sign in (("min", "minimum", -1), ("max", "maximum", 1)):
        required = "limits" if bound == "max" and not is_claim else "requests"
        for name, enforced in amounts(item, bound).items():
            rule = f"the {word} is {enforced}"
            if name not in sides[required]:
                yield f"{bounded.name} has no {name} {required[:-1]}, and {rule}", required, name
                continue
            for side in dict.fromkeys((required, *sides)):
                if (value := sides[side].get(name)) and sign * (_milli(value) - _milli(enforced)) > 0:
                    yield f"the {name} {side[:-1]} of {bounded.name} is {value}, and {rule}", side, name
                    break
    if not is_claim:
        yield from _ratio_breaches(item, bounded)


def _ratio_breaches(item: Obj, bounded: _Bounded) -> Iterator[tuple[str, str, str]]:
    """As `limitRequestRatioConstraint`, which divides in floating point."""
    for name, ratio in amounts(item, "maxLimitRequestRatio").items():
        request, limit = bounded.requests.get(name), bounded.limits.get(name)
        rule = f"may be at most {float(ratio.amount):g} times"
        if not (request and request.amount and limit and limit.amount):
            side = "limits" if request and request.amount else "requests"
            yield f"{bounded.name} has no {name} {side[:-1]}, and a limit {rule} its request", side, name
        elif float(_milli(limit)) / float(_milli(request)) * 1000 > _milli(ratio):
            detail = f"the {name} limit of {bounded.name} is {limit}, and {rule} its request of {request}"
            yield detail, "limits", name


def _milli(quantity: Quantity) -> int:
    return min(math.ceil(quantity.amount * 1000), 2**63 * 1000)
