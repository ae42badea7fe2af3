"""CEL's values, as cel-go has them at run time, and the values that presync cannot know.

JSON stands for itself: None, bool, int, float, str, list and dict.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


class UnsupportedCelError(Exception):
    """presync cannot tell what the server would make of an expression. Any text says what it needs."""


class FailedError(Exception):
    """The expression ends in an error on the server too. The text holds none of the data."""


class WrongTypeError(FailedError):
    """An operand has a type that its function does not take."""


@dataclass(frozen=True, slots=True)
class Unknown:
    """Stands in the data for a value that presync cannot know. Only a result that depends on it is lost."""

    #: What it is, as a noun: `the user who sends the request`.
    what: str
    #: False if its key may be absent, too.
    present: bool = True


class PartialMap(dict[Any, Any]):
    """A map that may have more keys than it shows."""

    def __init__(self, known: dict[Any, Any], rest: Unknown) -> None:
        super().__init__(known)
        self.rest = rest


class LazyMap(dict[str, Callable[[], Any]]):
    """A map whose values are worked out when they are read, as a policy's `variables` are."""


class UInt(int):
    """An unsigned integer."""


@dataclass(frozen=True, order=True, slots=True)
class Timestamp:
    #: Since 1970, in UTC.
    nanoseconds: int


@dataclass(frozen=True, order=True, slots=True)
class Duration:
    nanoseconds: int


@dataclass(frozen=True, slots=True)
class Optional:
    has_value: bool
    value: Any = None


@dataclass(frozen=True, slots=True)
class Opaque:
    """A value of a library's type, such as a quantity, by a spelling that is the same for equal values."""

    type: str
    text: str


class Function(NamedTuple):
    """One overload, with types by their names in `type_of`. A `ValueError` of `run` is the server's error."""

    #: With a leading dot for a method, whose first parameter is its receiver.
    name: str
    #: `dyn` takes any value.
    parameters: tuple[str, ...]
    #: Empty where it depends on the arguments.
    result: str
    run: Callable[..., Any]


#: The fields of a `Function`, as the tables of functions list them.
Overload = tuple[str, tuple[str, ...], str, Callable[..., Any]]

NONE = Optional(False)
NUMBERS = ("int", "uint", "double")
_TYPES = {
    type(None): "null_type",
    bool: "bool",
    int: "int",
    UInt: "uint",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
    PartialMap: "map",
    Timestamp: "timestamp",
    Duration: "duration",
    Optional: "optional",
}


def type_of(value: Any) -> str:
    if name := _TYPES.get(type(value)):
        return name
    if type(value) is Opaque:
        return value.type
    raise UnsupportedCelError(value.what if type(value) is Unknown else "")


def known(value: Any) -> Any:
    if type(value) is Unknown:
        raise UnsupportedCelError(value.what)
    return value


def doubt_about_keys(entries: dict[Any, Any]) -> Unknown | None:
    """What keeps presync from knowing which keys a map has."""
    if type(entries) is PartialMap:
        return entries.rest
    return next((each for each in entries.values() if type(each) is Unknown and not each.present), None)


def has_key(entries: dict[Any, Any], key: Any) -> bool:
    if type_of(key) not in ("string", "bool", *NUMBERS):
        raise UnsupportedCelError
    if key not in entries:
        return known(entries.rest) if type(entries) is PartialMap else False
    value = entries[key]
    return type(value) is not Unknown or value.present or known(value)


def equal(first: Any, second: Any) -> bool:
    """CEL's `==`: numbers compare across their types, and other values of two types differ."""
    kind, other = type_of(first), type_of(second)
    if kind != other:
        return kind in NUMBERS and other in NUMBERS and first == second
    if kind == "list":
        return len(first) == len(second) and all(map(equal, first, second))
    if kind == "map":
        known(doubt_about_keys(first) or doubt_about_keys(second))
        return first.keys() == second.keys() and all(equal(item, second[key]) for key, item in first.items())
    if kind == "optional":
        return first.has_value is second.has_value and equal(first.value, second.value)
    return bool(first == second)


def contains(items: list[Any], wanted: Any) -> bool:
    if any(type(item) is not Unknown and equal(item, wanted) for item in items):
        return True
    return any(known(item) for item in items if type(item) is Unknown)
