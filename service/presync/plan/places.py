"""Places in an object that mean the same in each of its versions, since list items go by their keys."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from presync.apiserver.merge.fields import Fields, items_by_identity
from presync.apiserver.schema import Schema
from presync.model.objects import LAST_APPLIED, Obj, dig
from presync.model.paths import Path, spell


class Item(NamedTuple):
    """One item of a set or map-type list."""

    #: The list's type.
    schema: Schema
    identity: Any

    def index_in(self, items: Any) -> int | None:
        """Of repeated items the last counts, as it does among variables."""
        indexes = reversed(range(len(items))) if type(items) is list else ()
        return next((each for each in indexes if self.schema.identity(items[each]) == self.identity), None)

    def __str__(self) -> str:
        is_keyed = self.schema.list_type == "map" and type(self.identity) is tuple
        return "/".join(map(str, self.identity)) if is_keyed else str(self.identity)


#: An index stands for an item of an atomic list.
Place = tuple[str | int | Item, ...]

_ABSENT = {type(None)}

REPLICAS: Place = ("spec", "replicas")


class Difference(NamedTuple):
    """A value that two versions of an object disagree on. None stands for absent."""

    place: Place
    old: Any
    new: Any


def content(obj: Obj) -> Obj:
    """What a manifest can say about an object: no status, and of the metadata only labels and annotations."""
    metadata = obj.get("metadata")
    metadata = metadata if type(metadata) is dict else {}
    annotations = metadata.get("annotations")
    if type(annotations) is dict and LAST_APPLIED in annotations:
        annotations = {key: value for key, value in annotations.items() if key != LAST_APPLIED}
    body = {name: value for name, value in obj.items() if name not in ("apiVersion", "kind", "status")}
    return body | {"metadata": {"labels": metadata.get("labels"), "annotations": annotations}}


def differences(old: Any, new: Any, schema: Schema, place: Place = ()) -> Iterator[Difference]:
    """Each differing scalar or atomic list, and each whole list item that only one side has."""
    types = {type(old), type(new)} - _ABSENT
    if types == {dict} and (old or new):
        old, new = old or {}, new or {}
        for name in old | new:
            if (before := old.get(name)) is not (after := new.get(name)) and before != after:
                yield from differences(before, after, schema.field(name), (*place, name))
    elif types == {list} and schema.list_type != "atomic":
        olds, news = ({schema.identity(item): item for item in side or ()} for side in (old, new))
        for identity in olds | news:
            inner, before, after = (*place, Item(schema, identity)), olds.get(identity), news.get(identity)
            if before is None or after is None:
                yield Difference(inner, before, after)
            elif before != after:
                yield from differences(before, after, schema.items, inner)
    elif old != new and not (types <= {dict, list} and not (old or new)):
        yield Difference(place, old, new)


def value_at(value: Any, place: Place) -> Any:
    for part in place:
        if isinstance(part, Item):
            index = part.index_in(value)
            value = None if index is None else value[index]
        else:
            value = dig(value, part)
    return value


def path_in(obj: Obj, place: Place) -> Path:
    """The place by its indexes in `obj`. It ends at a list that lacks the item."""
    path: Path = ()
    for depth, part in enumerate(place):
        step = part.index_in(value_at(obj, place[:depth])) if isinstance(part, Item) else part
        if step is None:
            break
        path += (step,)
    return path


def field_in(obj: Obj, place: Place) -> str:
    return spell(path_in(obj, place))


def label(place: Place) -> str:
    """How a sentence names a place: from its first keyed list on, as `containers[app].args`."""
    start = next((depth - 1 for depth, part in enumerate(place) if isinstance(part, Item)), 0)
    return full_label(place[start:])


def full_label(place: Place) -> str:
    """A place with its list items by their keys, as `spec.containers[app].args`."""
    text = ""
    names: Path = ()
    for part in place:
        if isinstance(part, Item):
            text, names = f"{text}.{spell(names)}[{part}]", ()
        else:
            names += (part,)
    return f"{text}.{spell(names)}".strip(".").replace("].[", "][")


def owns(fields: Fields, place: Place, schema: Schema) -> bool:
    """Whether a manager's fields hold this place, a part of it, or an atomic value around it."""
    for part in place:
        if isinstance(part, int) or (not fields and schema.atomic_map):
            return True
        if isinstance(part, Item):
            inner, schema = items_by_identity(fields, schema).get(part.identity), schema.items
        else:
            inner, schema = fields.get(f"f:{part}"), schema.field(part)
        if type(inner) is not dict:
            return False
        fields = inner
    return True


def is_empty(value: Any) -> bool:
    """Whether Go would leave this value out."""
    return all(map(is_empty, value.values())) if type(value) is dict else not value
