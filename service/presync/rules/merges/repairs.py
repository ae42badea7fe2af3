"""Patches that bring a stored object to what its manifest says."""

from collections.abc import Iterable
from typing import NamedTuple

from presync.model import kinds
from presync.model.apply import ApplyRequest, Method
from presync.model.findings import Remedy
from presync.model.objects import Obj, dig
from presync.model.paths import Path, json_pointer, replaced
from presync.plan.places import Item, Place, path_in, value_at
from presync.remedy import kubectl
from presync.remedy.refused import api_server, differ, rollout
from presync.rules.merges.history import History


class _Patched(NamedTuple):
    object: Obj
    operations: list[Obj]


def repair(history: History, places: Iterable[Place], *, early: bool) -> Remedy:
    """With `early`, the patch goes before the sync, unless that would roll out a mix of old and new."""
    places, key = list(dict.fromkeys(places)), history.step.key
    late = _patched(history, history.predicted, places)
    disruption = rollout(key, history.predicted, late.object)
    if key.group_kind == kinds.SECRET and any("value" in each for each in late.operations):
        return Remedy("Set these fields of the live object to the manifest's values.")
    rolls = key.group_kind in kinds.WORKLOADS and differ(history.live, history.predicted, "spec", "template")
    if early and not rolls and _is_valid(history, (first := _patched(history, history.live, places)).object):
        command = kubectl.patch(key, "json", first.operations)
        return Remedy("Patch the live object to agree with the manifest, then sync.", disruption, (command,))
    if not _is_valid(history, late.object):
        return Remedy("The server refuses to change this in place. Put it back into the manifest.")
    command = kubectl.patch(key, "json", late.operations)
    return Remedy("Sync, then patch the object to agree with the manifest.", disruption, after=(command,))


def _is_valid(history: History, patched: Obj) -> bool:
    request = ApplyRequest(patched, Method.REPLACE, "kubectl-patch")
    return not history.plan.derived(api_server).apply(request, history.live).refusals


def _patched(history: History, obj: Obj, places: list[Place]) -> _Patched:
    """Each operation follows tests that make it fail, should a list have changed since the verdict."""
    operations: list[Obj] = []
    for place in dict.fromkeys(_widened(history, obj, each) for each in places):
        value, path = value_at(history.wanted, place), path_in(obj, place)
        if value == value_at(obj, place):
            continue
        for depth, part in enumerate(place):
            if isinstance(part, Item):
                key = (part.schema.list_keys[0][0],) if part.schema.list_type == "map" else ()
                tested = (*path[: depth + 1], *key)
                operations.append({"op": "test", "path": json_pointer(tested), "value": dig(obj, *tested)})
        change = {"op": "remove"} if value is None else {"op": "add", "value": value}
        operations.append({"op": change["op"], "path": json_pointer(path)} | change)
        obj = _with(obj, path, value)
    return _Patched(obj, operations)


def _widened(history: History, obj: Obj, place: Place) -> Place:
    """The outermost part that one of the two lacks. A list that lacks an item is set whole."""
    for depth in range(1, len(place) + 1):
        part = place[:depth]
        if value_at(obj, part) is None:
            return part[:-1] if isinstance(part[-1], Item) else part
        if value_at(history.wanted, part) is None and _holds_only(obj, part, history):
            return part
    return place


def _holds_only(obj: Obj, part: Place, history: History) -> bool:
    """Whether a struct can go whole: nobody but those who applied manifests has set any of it."""
    is_struct = part[0] != "metadata" and type(value_at(obj, part)) is dict
    return is_struct and not history.owner(history.strangers, part)


def _with(obj: Obj, path: Path, value: object) -> Obj:
    if isinstance(index := path[-1], int):
        items = dig(obj, *path[:-1])
        path, value = path[:-1], items[:index] + items[index + 1 :]
    result: Obj = replaced(obj, path, value)
    return result
