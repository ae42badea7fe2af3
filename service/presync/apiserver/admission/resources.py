"""A Pod's requests and limits, added up as `PodRequests` and `PodLimits` do in k8s.io/component-helpers."""

from collections.abc import Iterator
from typing import Any

from presync.model.objects import Obj, dig, dig_map, dig_maps
from presync.model.paths import Path
from presync.model.quantity import Quantity

#: By resource name.
Amounts = dict[str, Quantity]


def amounts(value: Any, *path: str | int) -> Amounts:
    """The quantities in the map at `path`."""
    parsed = ((name, Quantity.parse(text)) for name, text in dig_map(value, *path).items())
    return {name: quantity for name, quantity in parsed if quantity is not None}


def containers_of(pod: Obj) -> Iterator[tuple[Obj, Path]]:
    for group in ("containers", "initContainers"):
        for index, container in enumerate(dig_maps(pod, "spec", group)):
            yield container, ("spec", group, index)


def added(first: Amounts, second: Amounts) -> Amounts:
    both = first.keys() & second.keys()
    sums = {name: Quantity(first[name].amount + second[name].amount, first[name].notation) for name in both}
    return first | second | sums


def pod_total(pod: Obj, side: str) -> Amounts:
    """The most of its `requests` or `limits` that the Pod holds at one time, without its overhead."""
    sidecars: Amounts = {}
    starting: Amounts = {}
    for container in dig_maps(pod, "spec", "initContainers"):
        meanwhile = added(sidecars, amounts(container, "resources", side))
        if dig(container, "restartPolicy") == "Always":
            sidecars = meanwhile
        starting = _larger(starting, meanwhile)
    running = sidecars
    for container in dig_maps(pod, "spec", "containers"):
        running = added(running, amounts(container, "resources", side))
    return _larger(running, starting) | amounts(pod, "spec", "resources", side)


def _larger(first: Amounts, second: Amounts) -> Amounts:
    return first | second | {name: max(first[name], second[name]) for name in first.keys() & second.keys()}
