"""The values that a sync resets although no manifest of the app had set them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from presync.apiserver.merge.fields import Manager
from presync.model import secrets
from presync.model.apply import Recreate
from presync.model.objects import Key
from presync.model.quantity import Quantity
from presync.plan.places import (
    REPLICAS,
    Difference,
    Item,
    Place,
    content,
    differences,
    is_empty,
    value_at,
)
from presync.plan.plan import Action, Plan
from presync.rules.merges.history import History, histories
from presync.rules.merges.managers import is_person
from presync.rules.selectors.apps import Apps

_DURATION = re.compile(r"(?:([0-9]{1,9})h)?(?:([0-9]{1,9})m)?(?:([0-9]{1,9})s)?")
#: Annotations that record an event. To lose one undoes nothing.
_RECORDS = (
    "kubectl.kubernetes.io/restartedAt",
    "kubernetes.io/change-cause",
    "reconcile.fluxcd.io/requestedAt",
    "deprecated.daemonset.template.generation",
    secrets.MASKED,
)


class Drift(NamedTuple):
    """A live value that the sync replaces. None stands for absent."""

    place: Place
    live: Any
    synced: Any
    #: Who set it. None where it was removed, or the object is without managedFields.
    manager: Manager | None


def updates(plan: Plan) -> list[History]:
    """The live objects that the sync changes."""
    return [
        each
        for each in plan.derived(histories)
        if each.step.action in (Action.UPDATE, Action.RECREATE)
        and each.request.recreate is not Recreate.ROUTINE
    ]


def drifts(plan: Plan) -> dict[Key, list[Drift]]:
    found = ((each, list(_drifts(each))) for each in plan.derived(updates))
    return {
        history.step.key: values
        for history, values in found
        if values and not plan.derived(Apps).rival(history.live)
    }


def _drifts(history: History) -> Iterator[Drift]:
    if history.step.key in history.plan.reader.state.assumed:
        return
    if history.managers and not history.others and history.record is None:
        return
    for difference in differences(content(history.live), content(history.predicted), history.schema):
        place, old, new = difference
        if place[-1] in _RECORDS or _means_the_same(old, new):
            continue
        # What a deletion takes with it is a matter for `destructive-replace`.
        if (new is None and history.step.action is Action.RECREATE) or not history.is_known(place):
            continue
        if old is None:
            if _was_removed(history, place):
                yield Drift(place, old, new, None)
        elif drift := _set_by_another(history, difference):
            yield drift


def _set_by_another(history: History, difference: Difference) -> Drift | None:
    place, old, new = difference
    manager = history.owner(history.strangers, place)
    if history.owner([*history.ours, *history.tools], place):
        return None
    if manager is None and history.managers and place != REPLICAS:
        # It is a default, or a webhook's work, and will be there again.
        return None
    if manager is None and (not history.record or value_at(history.record, place) is None):
        return None
    if manager and new is None and _is_bookkeeping(place, manager):
        return None
    for applied in history.applied:
        before = value_at(applied, place)
        if before == old or (isinstance(place[-1], Item) and before is not None):
            return None
    return Drift(place, old, new, manager)


def _is_bookkeeping(place: Place, manager: Manager) -> bool:
    """A replacement drops the annotations by which controllers track their work, and they write them anew."""
    is_annotation = place[:2] == ("metadata", "annotations")
    return is_annotation and not is_person(manager)


def _was_removed(history: History, place: Place) -> bool:
    """Whether someone took out what the engine had applied. A removal leaves no trace in managedFields."""
    record = history.record
    if not (record and history.handler.strategic) or is_empty(value_at(record, place)):
        return False
    if any(value_at(attempt, place) is None for attempt in history.attempts):
        return False
    return not _is_in_repeating_list(record, place)


def _is_in_repeating_list(record: Any, place: Place) -> bool:
    """There a merge may have lost the value itself. An earlier manifest may have repeated a port."""
    for depth, part in enumerate(place):
        if isinstance(part, Item) and (key := part.schema.patch_key):
            keys = [str(item.get(key)) for item in value_at(record, place[:depth]) if type(item) is dict]
            if key in ("port", "containerPort") or len(set(keys)) < len(keys):
                return True
    return False


def _means_the_same(old: Any, new: Any) -> bool:
    """Operators write a resource back as Go spells it: `1h0m0s` for `1h`, with or without empty values."""
    if type(old) is dict and type(new) is dict:
        pairs = ((old.get(name), new.get(name)) for name in old | new)
        return all((is_empty(one) and is_empty(other)) or _means_the_same(one, other) for one, other in pairs)
    if type(old) is list and type(new) is list:
        return len(old) == len(new) and all(map(_means_the_same, old, new))
    if old == new or type(old) is not str or new is None:
        return bool(old == new)
    # A version such as 1.10 is no quantity.
    if old[-1:].isalpha() and (amount := Quantity.parse(old)) and amount == Quantity.parse(new):
        return True
    return (seconds := _seconds(old)) is not None and seconds == _seconds(str(new))


def _seconds(duration: str) -> int | None:
    if not (duration and (match := _DURATION.fullmatch(duration))):
        return None
    hours, minutes, seconds = map(int, match.groups("0"))
    return 3600 * hours + 60 * minutes + seconds
