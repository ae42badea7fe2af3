"""CEL's functions on lists: Kubernetes' cel/library/lists.go, and cel-go's ext/lists.go and ext/sets.go."""

from collections.abc import Iterable, Iterator
from typing import Any

from presync.apiserver.cel.standard import ORDERED, int64
from presync.apiserver.cel.values import (
    NONE,
    Duration,
    FailedError,
    Optional,
    Overload,
    UnsupportedCelError,
    contains,
    equal,
    type_of,
)

_LONGEST_RANGE = 100_000


def _alike(items: list[Any], allowed: tuple[str, ...] = ORDERED) -> list[Any]:
    """The items, if they are all of one of these types."""
    types = set(map(type_of, items))
    if len(types) > 1 or not types <= set(allowed):
        raise UnsupportedCelError
    return items


def _sum(items: list[Any]) -> Any:
    if _alike(items, ("int", "double", "duration")) and type(items[0]) is Duration:
        return Duration(int64(sum(item.nanoseconds for item in items)))
    total = sum(items)
    return int64(total) if type(total) is int else total


def _position(entries: Iterable[tuple[int, Any]], wanted: Any) -> int:
    return next((index for index, item in entries if equal(item, wanted)), -1)


def _slice(items: list[Any], start: int, end: int) -> list[Any]:
    if not 0 <= start <= end <= len(items):
        raise FailedError("index out of bounds")
    return items[start:end]


def _flatten(items: list[Any], depth: int = 1) -> list[Any]:
    if depth < 0:
        raise ValueError
    nested = (_flatten(item, depth - 1) if depth and type_of(item) == "list" else [item] for item in items)
    return [item for each in nested for item in each]


def _distinct(items: list[Any]) -> list[Any]:
    return [item for index, item in enumerate(items) if not contains(items[:index], item)]


def _range(length: int) -> list[int]:
    if not 0 <= length <= _LONGEST_RANGE:
        raise UnsupportedCelError
    return list(range(length))


def _unwrapped(items: list[Any]) -> list[Any]:
    return [item.value for item in _alike(items, ("optional",)) if item.has_value]


def _within(items: list[Any], others: list[Any]) -> bool:
    return all(contains(others, item) for item in items)


def functions() -> Iterator[Overload]:
    one, two = ("list",), ("list", "list")
    yield ".isSorted", one, "bool", lambda items: items == sorted(_alike(items))
    yield ".sum", one, "", _sum
    yield ".min", one, "", lambda items: min(_alike(items))
    yield ".max", one, "", lambda items: max(_alike(items))
    yield ".indexOf", ("list", "dyn"), "int", lambda items, it: _position(enumerate(items), it)
    yield ".lastIndexOf", ("list", "dyn"), "int", lambda items, it: _position([*enumerate(items)][::-1], it)
    yield ".slice", ("list", "int", "int"), "list", _slice
    yield ".flatten", one, "list", _flatten
    yield ".flatten", ("list", "int"), "list", _flatten
    yield ".distinct", one, "list", _distinct
    yield ".reverse", one, "list", lambda items: items[::-1]
    yield ".sort", one, "list", lambda items: sorted(_alike(items))
    yield ".first", one, "optional", lambda items: Optional(True, items[0]) if items else NONE
    yield ".last", one, "optional", lambda items: Optional(True, items[-1]) if items else NONE
    yield ".unwrapOpt", one, "list", _unwrapped
    yield "optional.unwrap", one, "list", _unwrapped
    yield "lists.range", ("int",), "list", _range
    yield "sets.contains", two, "bool", lambda a, b: _within(b, a)
    yield "sets.equivalent", two, "bool", lambda a, b: _within(a, b) and _within(b, a)
    yield "sets.intersects", two, "bool", lambda a, b: any(contains(b, item) for item in a)
