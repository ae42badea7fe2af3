"""CEL's operators, conversions and optional values. See common/stdlib in cel-go."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from presync.apiserver.cel.values import (
    NONE,
    NUMBERS,
    FailedError,
    Opaque,
    Optional,
    Overload,
    UInt,
    UnsupportedCelError,
    contains,
    doubt_about_keys,
    equal,
    has_key,
    known,
    type_of,
)

#: The types whose values have an order.
ORDERED = (*NUMBERS, "bool", "string", "bytes", "timestamp", "duration")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True)
_BOOLEANS |= dict.fromkeys(("0", "f", "F", "false", "FALSE", "False"), False)
_LONGEST = 10**7


def int64(number: int) -> int:
    if not -(2**63) <= number < 2**63:
        raise FailedError("integer overflow")
    return int(number)


def _uint64(number: int) -> UInt:
    if not 0 <= number < 2**64:
        raise FailedError("integer overflow")
    return UInt(number)


def _quotient(first: int, second: int) -> int:
    if not second:
        raise FailedError("division by zero")
    return abs(first) // abs(second) * (1 if (first < 0) == (second < 0) else -1)


def _ratio(first: float, second: float) -> float:
    return first / second if second else first * math.copysign(math.inf, second)


def _joined(first: Any, second: Any) -> Any:
    if len(first) + len(second) > _LONGEST:
        raise UnsupportedCelError("a larger value than presync builds")
    return first + second


def _whole(value: str | float, signs: str = "[+-]?") -> int:
    if not (re.fullmatch(f"{signs}[0-9]+", value) if isinstance(value, str) else math.isfinite(value)):
        raise ValueError
    return int(value)


def _double(text: str) -> float:
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    if re.match(r"(?i)[+-]?(inf|nan|0x)", text):
        raise UnsupportedCelError
    raise ValueError


def _double_text(number: float) -> str:
    """Versions of cel-go differ on when to write an exponent."""
    if number and not 1e-4 <= abs(number) < 1e6:
        raise UnsupportedCelError
    return repr(number).removesuffix(".0")


def _boolean(text: str) -> bool:
    if text not in _BOOLEANS:
        raise ValueError
    return _BOOLEANS[text]


def _size(entries: dict[Any, Any]) -> int:
    known(doubt_about_keys(entries))
    return len(entries)


def _value_of(optional: Optional) -> Any:
    if not optional.has_value:
        raise FailedError("an optional with no value")
    return known(optional.value)


def _unless_zero(value: Any) -> Optional:
    kind = type_of(value)
    if kind in ("timestamp", "duration"):
        raise UnsupportedCelError
    return Optional(True, value) if (_size(value) if kind == "map" else value) else NONE


def _bounded(bound: Callable[[int], int], work: Callable[..., int]) -> Callable[..., int]:
    return lambda *numbers: bound(work(*numbers))


def _operators() -> Iterator[Overload]:
    yield "==", ("dyn", "dyn"), "bool", equal
    yield "!=", ("dyn", "dyn"), "bool", lambda a, b: not equal(a, b)
    yield "!", ("bool",), "bool", operator.not_
    yield "in", ("dyn", "list"), "bool", lambda item, items: contains(items, item)
    yield "in", ("dyn", "map"), "bool", lambda key, entries: has_key(entries, key)
    for sign, compare in _ORDERS.items():
        for first in ORDERED:
            for second in NUMBERS if first in NUMBERS else (first,):
                yield sign, (first, second), "bool", compare
    common = {"+": operator.add, "-": operator.sub, "*": operator.mul}
    for sign, work in (common | {"/": _quotient, "%": lambda a, b: a - b * _quotient(a, b)}).items():
        yield sign, ("int", "int"), "int", _bounded(int64, work)
        yield sign, ("uint", "uint"), "uint", _bounded(_uint64, work)
    for sign, work in (common | {"/": _ratio}).items():
        yield sign, ("double", "double"), "double", work
    yield "-", ("int",), "int", _bounded(int64, operator.neg)
    yield "-", ("double",), "double", operator.neg
    for kind in ("string", "bytes", "list"):
        yield "+", (kind, kind), kind, _joined


def _conversions() -> Iterator[Overload]:
    yield "dyn", ("dyn",), "dyn", known
    yield "type", ("dyn",), "type", lambda value: Opaque("type", type_of(value))
    for kind in ("bool", "string", "bytes", "timestamp", "duration"):
        yield kind, (kind,), kind, known
    for kind in (*NUMBERS, "string"):
        yield "int", (kind,), "int", _bounded(int64, _whole)
        yield "uint", (kind,), "uint", _bounded(_uint64, lambda value: _whole(value, ""))
        yield "double", (kind,), "double", _double if kind == "string" else float
    yield "bool", ("string",), "bool", _boolean
    yield "bytes", ("string",), "bytes", lambda text: text.encode(errors="replace")
    yield "string", ("bytes",), "string", bytes.decode
    yield "string", ("bool",), "string", lambda value: str(value).lower()
    yield "string", ("double",), "string", _double_text
    for kind in ("int", "uint"):
        yield "string", (kind,), "string", str


def functions() -> Iterator[Overload]:
    yield from _operators()
    yield from _conversions()
    for name in ("size", ".size"):
        for kind in ("string", "bytes", "list", "map"):
            yield name, (kind,), "int", _size if kind == "map" else len
    yield "optional.of", ("dyn",), "optional", lambda value: Optional(True, value)
    yield "optional.ofNonZeroValue", ("dyn",), "optional", _unless_zero
    yield "optional.none", (), "optional", lambda: NONE
    yield ".hasValue", ("optional",), "bool", lambda optional: optional.has_value
    yield ".value", ("optional",), "", _value_of
