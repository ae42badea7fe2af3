"""Values at places of an object, as a finding shows them."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from presync.model import secrets
from presync.model.findings import Change
from presync.plan.places import Place, field_in, value_at
from presync.rules.merges.history import History

_MOST_CHANGES = 20


def changes_at(history: History, values: Iterable[tuple[Place, Any, Any]]) -> tuple[Change, ...]:
    """Each place with its live and its synced value. Any field of a Secret may hold a copy of its data."""
    changes = []
    for place, *sides in islice(values, _MOST_CHANGES):
        versions = (history.predicted, history.live, history.request.manifest)
        holder = next((obj for obj in versions if value_at(obj, place) is not None), history.predicted)
        if secrets.is_secret(history.predicted):
            sides = [None if side is None else secrets.HIDDEN for side in sides]
        changes.append(Change(field_in(holder, place), *sides))
    return tuple(changes)
