"""What a manifest says and the stored object will not."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from presync.apiserver.schema import Schema
from presync.model.apply import Method
from presync.model.objects import Obj, dig
from presync.model.quantity import Quantity
from presync.plan.places import REPLICAS, Item, Place, content, is_empty, value_at
from presync.plan.plan import Action
from presync.rules.merges.history import History
from presync.rules.merges.managers import is_person

#: Fields that the server takes in and stores elsewhere, or clears because another field makes them moot.
_NOT_STORED = (("stringData",), ("spec", "sessionAffinityConfig"))


class Reason(Enum):
    """Why a value does not arrive."""

    #: Items of a list share the key by which a strategic merge patch pairs them.
    REPEATED_KEY = auto()
    #: Helm patches a custom resource with only what differs between two manifests.
    TWO_WAY = auto()
    #: The kind has no such field, or the cluster has it switched off.
    DROPPED = auto()


class Loss(NamedTuple):
    """A value of the manifest that is missing from the stored object, or is another there."""

    place: Place
    reason: Reason
    #: For `REPEATED_KEY`, the place of the list.
    within: Place = ()


def losses(history: History) -> list[Loss]:
    request = history.request
    # Only Helm can find nothing to send although the manifest has changed, or the object has.
    if history.step.action is Action.LEAVE and request.method is not Method.HELM:
        return []
    is_merged = history.step.action in (Action.UPDATE, Action.LEAVE)
    is_two_way = is_merged and request.method is Method.HELM and not history.handler.strategic
    reason = Reason.TWO_WAY if is_two_way else Reason.DROPPED
    # The marks that the engine adds are no part of what the manifest says.
    metadata = dig(history.step.manifest and history.step.manifest.object, "metadata")
    sent = content(request.manifest | {"metadata": metadata})
    if request.method is Method.SERVER and _is_within(sent, history.predicted):
        return []
    found = _missing(
        sent,
        history.predicted,
        history.schema,
        Loss((), reason),
    )
    return [loss for loss in found if loss.place not in _NOT_STORED and _counts(history, loss)]


def _is_within(sent: Any, stored: Any) -> bool:
    """Whether the server has only added to what was sent. It mostly has, and that is quick to see."""
    if type(sent) is dict and type(stored) is dict:
        return all(
            value is None or value == (kept := stored.get(name)) or _is_within(value, kept)
            for name, value in sent.items()
        )
    if type(sent) is list and type(stored) is list:
        return len(sent) == len(stored) and all(map(_is_within, sent, stored))
    return bool(sent == stored)


def _missing(sent: Any, stored: Any, schema: Schema, at: Loss) -> Iterator[Loss]:
    if stored is None:
        if not is_empty(sent):
            yield at
    elif type(sent) is dict and type(stored) is dict:
        for name, value in sent.items():
            if value is not None and value != (kept := stored.get(name)):
                is_unknown = schema.fields and name not in schema.fields and not schema.keeps_unknown
                inner = Loss((*at.place, name), Reason.DROPPED if is_unknown else at.reason, at.within)
                yield from _missing_field(value, kept, schema.field(name), inner)
    elif type(sent) is list and type(stored) is list:
        yield from _missing_items(sent, stored, schema, at)
    # Elsewhere a merge sets each value, and the server at most spells it otherwise.
    elif at.reason is not Reason.DROPPED and not _is_same(sent, stored):
        yield at


def _missing_field(sent: Any, stored: Any, schema: Schema, at: Loss) -> Iterator[Loss]:
    if schema.type == "opaque":
        return iter(())
    is_emptied = stored is None and type(sent) is list and schema.patch_key
    return _missing(sent, [] if is_emptied else stored, schema, at)


def _missing_items(sent: list[Any], stored: list[Any], schema: Schema, at: Loss) -> Iterator[Loss]:
    if schema.list_type != "map":
        yield from _missing_by_index(sent, stored, schema, at)
        return
    kept: dict[Any, list[Any]] = {}
    for item in stored:
        kept.setdefault(schema.identity(item), []).append(item)
    repeated = Loss(at.place, Reason.REPEATED_KEY, at.place) if schema.patch_key else at
    is_variable = schema.items.name.endswith(".EnvVar")
    inside = repeated if _repeats(sent, schema) or _repeats(stored, schema) else at
    for item in {schema.identity(each): each for each in sent}.values() if is_variable else sent:
        identity = schema.identity(item)
        place, twins = (*at.place, Item(schema, identity)), kept.get(identity)
        if not twins:
            yield repeated._replace(place=place)
        elif item != twins[-1]:
            outcomes = [
                list(_missing(item, twin, schema.items, inside._replace(place=place)))
                for twin in (twins[-1:] if is_variable else twins)
            ]
            yield from min(outcomes, key=len)


def _missing_by_index(sent: list[Any], stored: list[Any], schema: Schema, at: Loss) -> Iterator[Loss]:
    """A patch holds such a list whole, so it arrives whole or not at all, less its unknown fields."""
    if len(sent) != len(stored):
        yield from [at] if at.reason is Reason.TWO_WAY else []
        return
    for index, (item, kept) in enumerate(zip(sent, stored, strict=True)):
        if item != kept:
            for loss in _missing(item, kept, schema.items, at._replace(place=(*at.place, index))):
                yield loss if loss.reason is Reason.DROPPED else at


def _repeats(items: list[Any], schema: Schema) -> bool:
    if len(items) < 2 or not schema.patch_key:
        return False
    return len({str(item.get(schema.patch_key)) for item in items if type(item) is dict}) < len(items)


def _is_same(sent: Any, stored: Any) -> bool:
    amount = Quantity.parse(sent)
    return bool(sent == stored or (amount is not None and amount == Quantity.parse(stored)))


def is_brought(history: History, place: Place) -> bool:
    """Whether the last manifest said something else there."""
    record: Obj = history.record or {}
    return bool(value_at(record, place) != value_at(history.request.manifest, place))


def _counts(history: History, loss: Loss) -> bool:
    """A field that was dropped before is no news, and a value that a controller keeps is no fault."""
    if not history.is_known(loss.place):
        return False
    if loss.reason is Reason.REPEATED_KEY:
        return history.step.action in (Action.UPDATE, Action.LEAVE)
    if loss.reason is Reason.DROPPED:
        # A server-side apply comes to own even a field that the server then drops.
        return (
            is_brought(history, loss.place) if history.record else not history.owner(history.ours, loss.place)
        )
    # An install that takes ownership merges three ways, and an unread record may hold any baseline.
    if history.lacks_release:
        return False
    if loss.place == REPLICAS and history.owner(history.others, REPLICAS):
        return False
    if value_at(history.predicted, loss.place) is None or history.record is None:
        return True
    if owner := history.owner(history.others, loss.place):
        return is_person(owner)
    # Otherwise it is a failed upgrade's value, or one that a webhook changed on its way in.
    return any(
        value_at(each, loss.place) != value_at(history.record, loss.place) for each in history.attempts
    )
