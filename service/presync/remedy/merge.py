"""The way through an invalid merge: the smallest patch of the live object after which the sync passes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from presync.model import kinds
from presync.model.apply import ApplyRequest, Method, Prediction
from presync.model.findings import Remedy
from presync.model.objects import Obj, dig, dig_maps
from presync.model.paths import Path, json_pointer, replaced, spell
from presync.remedy import kubectl
from presync.remedy.abandoned import rated_for_data
from presync.remedy.refused import Refused, api_server, rollout, worst
from presync.remedy.wording import listing


class _Repair(NamedTuple):
    path: Path
    operations: list[Obj]
    #: The live object once it is patched, and the sync's outcome on that.
    live: Obj
    outcome: Prediction


def merge_remedy(refused: Refused) -> Remedy:
    return rated_for_data(refused, _patch_remedy(refused))


def _patch_remedy(refused: Refused) -> Remedy:
    repairs: list[_Repair] = []
    live, outcome = refused.live, Prediction(refused.step.predicted or {}, refused.step.refusals)
    while outcome.refusals:
        better = (
            each
            for each in _repairs(refused, live, outcome)
            if len(each.outcome.refusals) < len(outcome.refusals)
        )
        if (repair := next(better, None)) is None:
            fields = listing(spell(refusal.path) for refusal in refused.step.refusals)
            return Remedy(
                f"Remove from the live object what the manifest no longer has at {fields}, then sync."
            )
        repairs.append(repair)
        live, outcome = repair.live, repair.outcome
    return Remedy(
        f"An apply removes only what it set. Patch {listing(spell(each.path) for each in repairs)} "
        "of the live object to agree with the manifest, then sync.",
        worst(rollout(refused.key, refused.live, live), rollout(refused.key, live, outcome.object)),
        (kubectl.patch(refused.key, "json", [each for repair in repairs for each in repair.operations]),),
    )


def _repairs(refused: Refused, live: Obj, outcome: Prediction) -> Iterator[_Repair]:
    """Ever larger parts around the first fault, each set to the manifest's value, that the server accepts."""
    if refused.key.group_kind == kinds.SECRET:
        return
    server, fault = refused.plan.derived(api_server), outcome.refusals[0].path
    smallest = 2 if refused.key.group_kind in kinds.WORKLOADS else 1
    for depth in range(len(fault), smallest - 1, -1):
        path, source = (_counterpart(fault[:depth], outcome.object, obj) for obj in (live, refused.fresh))
        if path is None or source is None or dig(live, *path) is None:
            continue
        value = dig(refused.fresh, *source)
        patched = server.apply(
            ApplyRequest(replaced(live, path, value), Method.REPLACE, "kubectl-patch"), live
        )
        if not patched.refusals:
            # What the next client-side apply removes depends on an annotation that a patch leaves alone.
            result = patched.object | {"metadata": live["metadata"]}
            yield _Repair(
                path, _operations(live, path, value), result, server.apply(refused.treatment, result)
            )


def _counterpart(path: Path, origin: Obj, other: Obj) -> Path | None:
    """The same place in `other`, whose lists may be in another order. None if it lacks a list item."""
    found: list[str | int] = []
    for depth, part in enumerate(path):
        if isinstance(part, int):
            name = dig(origin, *path[:depth], part, "name")
            matches = [
                index for index, item in enumerate(dig_maps(other, *found)) if item.get("name") == name
            ]
            if name is None or len(matches) != 1:
                return None
            part = matches[0]
        found.append(part)
    return tuple(found)


def _operations(live: Obj, path: Path, value: Any) -> list[Obj]:
    """The tests make the patch fail, should a list have changed since the verdict."""
    names = [(*path[: depth + 1], "name") for depth, part in enumerate(path) if isinstance(part, int)]
    tests = [{"op": "test", "path": json_pointer(name), "value": dig(live, *name)} for name in names]
    change = {"op": "remove"} if value is None else {"op": "replace", "value": value}
    return [*tests, {"op": change["op"], "path": json_pointer(path)} | change]
