"""A CronJob's schedule and time zone, as robfig/cron's ParseStandard and Go's LoadLocation read them."""

import re
from fractions import Fraction
from functools import cache
from typing import NamedTuple


class _Field(NamedTuple):
    noun: str
    first: int
    last: int
    names: tuple[str, ...] = ()


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, _MONTHS),
    _Field("day of the week", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)
_WORDS = ("@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_MICROSECOND = dict.fromkeys(("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"), 10**3)
_NANOSECONDS = {"ns": 1, **_MICROSECOND, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_SPAN = rf"([0-9]{{1,99}}(?:\.[0-9]{{0,99}})?|\.[0-9]{{1,99}})({'|'.join(_NANOSECONDS)})"


def fault(schedule: str) -> str:
    """Why the server cannot read this schedule. Empty if it can."""
    if schedule.startswith(("TZ=", "CRON_TZ=")):
        prefix, _, schedule = schedule.partition(" ")
        zone, schedule = prefix.partition("=")[2], schedule.strip()
        if zone not in ("", "Local") and is_time_zone(zone) is False:
            return "its time zone is not in the IANA database"
    if schedule.startswith("@every "):
        is_valid = _is_duration(schedule.removeprefix("@every "))
        return "" if is_valid else "@every needs a duration such as 1h30m, in hours or less"
    if schedule.startswith("@"):
        return "" if schedule in _WORDS else f"the only words are {', '.join(_WORDS)} and @every"
    if len(texts := schedule.split()) != len(_FIELDS):
        return "it must have five fields, or be a word such as @daily"
    for text, field in zip(texts, _FIELDS, strict=True):
        if not all(_is_range(part, field) for part in text.split(",") if part):
            span = f"from {field.first} to {field.last}"
            return f"its {field.noun} must be * or values {span}, alone, in rising ranges or with a step"
    return ""


def _is_range(text: str, field: _Field) -> bool:
    """See getRange."""
    span, *steps = text.split("/")
    if len(steps) > 1 or (steps and not _number(steps[0])):
        return False
    ends = span.split("-")
    if ends[0] in ("*", "?"):
        return True
    first, last = _value(ends[0], field), _value(ends[-1], field)
    return (
        len(ends) <= 2
        and first is not None
        and last is not None
        and field.first <= first <= last <= field.last
    )


def _value(text: str, field: _Field) -> int | None:
    return field.names.index(text.lower()) + field.first if text.lower() in field.names else _number(text)


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\+?[0-9]{1,99}", text) and int(text) < 2**63 else None


def _is_duration(text: str) -> bool:
    """See Go's ParseDuration."""
    if not re.fullmatch(rf"[-+]?(?:0|(?:{_SPAN})+)", text):
        return False
    return sum(Fraction(number) * _NANOSECONDS[unit] for number, unit in re.findall(_SPAN, text)) < 2**63


def is_time_zone(name: str) -> bool | None:
    """None for the names that only some servers have, depending on the files beside them."""
    if name in _time_zones():
        return True
    directory, _, rest = name.partition("/")
    is_variant = directory in ("posix", "right") and rest in _time_zones()
    return None if is_variant or name in ("posixrules", "localtime") else False


@cache
def _time_zones() -> frozenset[str]:
    from importlib import resources

    return frozenset(resources.files("tzdata").joinpath("zones").read_text(encoding="utf-8").split())
