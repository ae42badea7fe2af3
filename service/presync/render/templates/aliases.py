"""What a template's value may be, as far as sharing goes. Maps are passed by reference."""

from dataclasses import dataclass, field
from typing import NamedTuple

from presync.model.paths import Path

#: A key or index that only a render knows.
ANY = "*"

_MAX_ALTERNATIVES = 16
_MAX_PATH = 24


class Shared(NamedTuple):
    """A part of `.Values` itself. It is not `certain` if that depends on which keys the values have."""

    path: Path
    certain: bool = True


@dataclass(frozen=True, slots=True)
class Found:
    """A part of what `lookup` returned."""

    path: Path


@dataclass(frozen=True, slots=True)
class Text:
    text: str


@dataclass(slots=True, eq=False)
class Fresh:
    """A map or list of the template's own making, whose members may still be shared."""

    members: dict[str, "Value"] = field(default_factory=dict)
    #: It also has the members of these, as a shallow copy does.
    copies: "Value" = ()
    #: It also has members that are all its own, as a deep copy does.
    filled: bool = False


#: The alternatives. There are none for a value that shares nothing.
Value = tuple[Shared | Found | Text | Fresh, ...]


def either(*values: Value) -> Value:
    return tuple(dict.fromkeys(each for value in values for each in value))[:_MAX_ALTERNATIVES]


def as_key(value: Value) -> str:
    return value[0].text if len(value) == 1 and isinstance(value[0], Text) else ANY


def member(value: Value, key: str, seen: set[Fresh] | None = None) -> Value:
    seen = set() if seen is None else seen
    found: list[Value] = []
    for each in value:
        if isinstance(each, Shared):
            found.append((Shared((*each.path, key)[:_MAX_PATH], each.certain),))
        elif isinstance(each, Found):
            found.append((Found((*each.path, key)[:_MAX_PATH]),))
        elif isinstance(each, Fresh) and each not in seen:
            seen.add(each)
            found.append(_member_of_fresh(each, key, seen))
    return either(*found)


def uncertain(value: Value) -> Value:
    return tuple(Shared(each.path, certain=False) if isinstance(each, Shared) else each for each in value)


def _member_of_fresh(fresh: Fresh, key: str, seen: set[Fresh]) -> Value:
    if key in fresh.members and key != ANY:
        return fresh.members[key]
    copied = member(fresh.copies, key, seen)
    own = either(*fresh.members.values()) if key == ANY else fresh.members.get(ANY, ())
    # Which member an unknown key picks, from among several, is for a render to say.
    sure = key == ANY and fresh.members.keys() <= {ANY}
    return either(own if sure else uncertain(own), uncertain(copied) if fresh.filled else copied)
