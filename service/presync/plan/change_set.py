"""Works out the change set from a plan's steps: each changed field as the server will store it."""

from collections.abc import Iterator
from typing import Any

from presync.apiserver.schema import ANY, Schema
from presync.manifests.source import STAND_IN
from presync.model import kinds, secrets
from presync.model.change_set import LONGEST_CHANGE_SET, LONGEST_VALUE, ObjectChange, size_of
from presync.model.findings import Change
from presync.model.objects import Obj, dig, dig_maps
from presync.model.paths import replaced
from presync.plan.handlers import handlers_of
from presync.plan.places import Difference, Item, Place, content, differences, full_label
from presync.plan.plan import Action, Plan, Step
from presync.plan.replacement import replacement, wanted_pods

_UNKNOWN = "(unknown)"
_ORDER = (Action.PRUNE, Action.RECREATE, Action.UPDATE, Action.CREATE)
_BY_NAME = Schema({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]})
#: A Secret's other fields may hold a copy of its data.
_PUBLIC_IN_A_SECRET = (("type",), ("immutable",), ("metadata", "labels"))
#: What the server gives an object anew when it is created again.
_ASSIGNED = {
    kinds.JOB: ("controller-uid", "batch.kubernetes.io/controller-uid", "selector"),
    kinds.SERVICE: ("clusterIP", "clusterIPs"),
    kinds.POD: ("nodeName",),
}


def change_set(plan: Plan) -> tuple[ObjectChange, ...]:
    """Neither masked nor cut to size yet. New images come first, then deletions, updates and creations."""
    steps = [step for step in plan.steps if step.action is not Action.LEAVE and not step.unread]
    entries, room = [], LONGEST_CHANGE_SET
    for step in sorted(steps, key=lambda step: _ORDER.index(step.action)):
        changes, omitted = [], 0
        if step.live is None and room <= 0:
            omitted = len(content(step.predicted or {}))
        else:
            changes = sorted(_changes(plan, step), key=lambda change: not _is_image(change))
        if step.live is None:
            room -= size_of([change.new for change in changes])
        restarts = _restarts(step)
        if changes or restarts or step.action is not Action.UPDATE:
            entries.append(ObjectChange(step.ref, step.action.value, tuple(changes), restarts, omitted))
    return tuple(sorted(entries, key=lambda entry: not any(map(_is_image, entry.changes[:1]))))


def _is_image(change: Change) -> bool:
    return change.old is not None and (change.field.endswith(".image") or ".image." in change.field)


def _changes(plan: Plan, step: Step) -> Iterator[Change]:
    if step.predicted is None or step.manifest is None:
        return
    is_secret = secrets.is_secret(step.predicted)
    found = _updated(plan, step, step.live, step.predicted) if step.live else _created(step, step.predicted)
    for place, *sides in found:
        if is_secret and not any(place[: len(each)] == each for each in _PUBLIC_IN_A_SECRET):
            sides = list(map(_hidden, sides))
        yield from _fitted(place, *sides)


def _hidden(value: Any) -> Any:
    if isinstance(value, dict):
        return dict.fromkeys(value, secrets.HIDDEN)
    return None if value is None else secrets.HIDDEN


def _updated(plan: Plan, step: Step, live: Obj, predicted: Obj) -> Iterator[Difference]:
    is_served = plan.catalog.exact(predicted["apiVersion"], predicted["kind"])
    schema = plan.derived(handlers_of).of(predicted).schema if is_served else ANY
    assigned = _ASSIGNED.get(step.key.group_kind, ()) if step.action is Action.RECREATE else ()
    for whole in differences(content(live), content(predicted), schema):
        for each in _within_lists(whole):
            if each.place[-1] not in assigned and each.place != ("metadata", "annotations", secrets.MASKED):
                yield each


def _within_lists(difference: Difference) -> Iterator[Difference]:
    """A list that has no keys is compared by its items' names, or else by position."""
    place, old, new = difference
    pairs = _paired(old, new) if isinstance(old, list) and isinstance(new, list) else None
    if pairs is None:
        yield difference
        return
    for part, before, after in pairs:
        if before is None or after is None:
            yield Difference((*place, part), before, after)
        elif before != after:
            for each in differences(before, after, ANY, (*place, part)):
                yield from _within_lists(each)


def _paired(old: list[Any], new: list[Any]) -> list[tuple[Item | int, Any, Any]] | None:
    olds, news = (
        {str(each["name"]): each for each in dig_maps(side) if "name" in each} for side in (old, new)
    )
    is_named = (len(olds), len(news)) == (len(old), len(new))
    # In a list with no keys, order may matter.
    if is_named and [name for name in olds if name in news] == [name for name in news if name in olds]:
        return [(Item(_BY_NAME, (name,)), olds.get(name), news.get(name)) for name in olds | news]
    if len(old) == len(new):
        return [(index, *pair) for index, pair in enumerate(zip(old, new, strict=True)) if pair[0] != pair[1]]
    return None


def _created(step: Step, predicted: Obj) -> Iterator[Difference]:
    assert step.manifest
    for unknown in step.manifest.unknown:
        if unknown.path and STAND_IN not in str(dig(predicted, *unknown.path) or STAND_IN):
            predicted = replaced(predicted, unknown.path, _UNKNOWN)
    written, stored = content(step.manifest.object), content(predicted)
    if secrets.is_secret(predicted):
        written["data"] = stored.get("data")
    stored = _without_defaults(stored, written)
    for name in ("labels", "annotations"):
        if value := _without_defaults(dig(stored, "metadata", name), written["metadata"][name] or {}):
            yield Difference(("metadata", name), None, value)
    yield from (Difference((name,), None, value) for name, value in stored.items() if name != "metadata")


def _without_defaults(stored: Any, written: Any) -> Any:
    if isinstance(stored, dict) and isinstance(written, dict):
        return {key: _without_defaults(stored[key], item) for key, item in written.items() if key in stored}
    if isinstance(stored, list) and isinstance(written, list) and len(stored) == len(written):
        return list(map(_without_defaults, stored, written))
    return stored


def _fitted(place: Place, old: Any, new: Any) -> Iterator[Change]:
    """A large map is split, and a large list left out whole. Texts are cut only once they are masked."""
    sides = [old, new]
    for index, side in enumerate(sides):
        if not isinstance(side, dict | list) or (size := size_of(side)) <= LONGEST_VALUE:
            continue
        if isinstance(side, dict) and None in sides:
            for key in side:
                yield from _fitted((*place, key), dig(old, key), dig(new, key))
            return
        sides[index] = f"({size:,} characters)"
    yield Change(full_label(place), *map(_without_stand_ins, sides))


def _without_stand_ins(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(STAND_IN, _UNKNOWN)
    if isinstance(value, dict):
        return {key: _without_stand_ins(item) for key, item in value.items()}
    return list(map(_without_stand_ins, value)) if isinstance(value, list) else value


def _restarts(step: Step) -> int:
    kind, live = step.key.group_kind, step.live
    if live is None or kind not in kinds.WORKLOADS:
        return 0
    if kind == kinds.POD:
        is_running = dig(live, "status", "phase") not in ("Succeeded", "Failed")
        return int(is_running and step.action is not Action.UPDATE)
    if kind in (kinds.JOB, kinds.CRON_JOB):
        active = dig(live, "status", "active") or 0
        return 0 if step.action is Action.UPDATE else active if isinstance(active, int) else len(active)
    running = dig(live, "status", "replicas")
    return replacement(step, running if isinstance(running, int) and running else wanted_pods(live)).removed
