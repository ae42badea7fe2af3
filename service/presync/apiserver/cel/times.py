"""CEL's timestamps and durations. See common/types in cel-go."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from fractions import Fraction

from presync.apiserver.cel.standard import int64
from presync.apiserver.cel.values import Duration, FailedError, Overload, Timestamp, UnsupportedCelError

_SECOND = 10**9
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST, _LATEST = -62135596800, 253402300799
_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6}
_UNITS |= {"s": _SECOND, "m": 60 * _SECOND, "h": 3600 * _SECOND}
_TERM = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})")
_RFC_3339 = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:[.,](\d+))?(Z|[+-]\d\d:\d\d)", re.ASCII)
_PARTS: dict[str, Callable[[datetime], int]] = {
    "FullYear": lambda moment: moment.year,
    "Month": lambda moment: moment.month - 1,
    "Date": lambda moment: moment.day,
    "DayOfMonth": lambda moment: moment.day - 1,
    "DayOfWeek": lambda moment: moment.isoweekday() % 7,
    "DayOfYear": lambda moment: moment.timetuple().tm_yday - 1,
    "Hours": lambda moment: moment.hour,
    "Minutes": lambda moment: moment.minute,
    "Seconds": lambda moment: moment.second,
    "Milliseconds": lambda moment: moment.microsecond // 1000,
}


def duration(text: str) -> Duration:
    """As Go's `time.ParseDuration`."""
    terms = text[1:] if text[:1] in ("+", "-") else text
    if len(terms) > 200:
        raise UnsupportedCelError
    if terms != "0" and (not terms or _TERM.sub("", terms)):
        raise ValueError
    total = sum(int(Fraction(number) * _UNITS[unit]) for number, unit in _TERM.findall(terms))
    return Duration(int64(-total if text[0] == "-" else total))


def timestamp(text: str) -> Timestamp:
    """As Go's `time.Parse` with the layout of RFC 3339."""
    if not (match := _RFC_3339.fullmatch(text)):
        raise UnsupportedCelError if re.match(r"\d{4}-\d\d-\d\dT\d:", text) else ValueError
    seconds = (datetime.fromisoformat(match[1] + match[3]) - _EPOCH) // timedelta(seconds=1)
    return _timestamp(seconds * _SECOND + int((match[2] or "").ljust(9, "0")[:9]))


def _timestamp(nanoseconds: int) -> Timestamp:
    if not _EARLIEST <= nanoseconds // _SECOND <= _LATEST:
        raise FailedError("timestamp overflow")
    return Timestamp(nanoseconds)


def _part(read: Callable[[datetime], int]) -> Callable[[Timestamp], int]:
    return lambda moment: read(_EPOCH + timedelta(microseconds=moment.nanoseconds // 1000))


def _count(unit: str) -> Callable[[Duration], int]:
    return lambda span: int(Fraction(span.nanoseconds, _UNITS[unit]))


def _spelled(value: Timestamp | Duration) -> str:
    """A timestamp is written in the zone that it was given in, which is not kept."""
    if isinstance(value, Timestamp) or value.nanoseconds % _SECOND:
        raise UnsupportedCelError
    return f"{value.nanoseconds // _SECOND}s"


def functions() -> Iterator[Overload]:
    moment, span = "timestamp", "duration"
    yield span, ("string",), span, duration
    yield moment, ("string",), moment, timestamp
    yield moment, ("int",), moment, lambda seconds: _timestamp(seconds * _SECOND)
    yield "int", (moment,), "int", lambda value: value.nanoseconds // _SECOND
    yield "int", (span,), "int", lambda value: value.nanoseconds
    for kind in (moment, span):
        yield "string", (kind,), "string", _spelled
        yield "-", (kind, kind), span, lambda a, b: Duration(int64(a.nanoseconds - b.nanoseconds))
    for pair in ((moment, span), (span, moment)):
        yield "+", pair, moment, lambda a, b: _timestamp(a.nanoseconds + b.nanoseconds)
    yield "+", (span, span), span, lambda a, b: Duration(int64(a.nanoseconds + b.nanoseconds))
    yield "-", (moment, span), moment, lambda a, b: _timestamp(a.nanoseconds - b.nanoseconds)
    for name, read in _PARTS.items():
        yield f".get{name}", (moment,), "int", _part(read)
    for name, unit in (("Hours", "h"), ("Minutes", "m"), ("Seconds", "s"), ("Milliseconds", "ms")):
        yield f".get{name}", (span,), "int", _count(unit)
