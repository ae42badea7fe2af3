"""Small checks that many types share."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj
from presync.model.paths import Path

#: Validates one struct, given its path.
Check = Callable[[Obj, Path], Refusals]

LARGEST_INT32 = 2**31 - 1
#: The `longest` of a syntax that has no limit of its own.
UNLIMITED = LARGEST_INT32

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(?:\.{_LABEL})*"
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"


class Syntax(NamedTuple):
    pattern: str
    longest: int
    wanted: str

    def check(self, text: str, path: Path) -> Refusals:
        if not self.allows(text):
            yield invalid(path, f"it must be {self.wanted}", text)

    def allows(self, text: str) -> bool:
        return len(text) <= self.longest and _matches(self.pattern, text)

    def allows_prefix(self, text: str) -> bool:
        """Whether a name may start like this. See maskTrailingDash, which masks two characters."""
        return self.allows(f"{text[:-2]}a" if len(text) > 1 and text.endswith("-") else text)


@lru_cache(maxsize=8192)
def _matches(pattern: str, text: str) -> bool:
    return re.fullmatch(pattern, text) is not None


DNS_LABEL = Syntax(_LABEL, 63, "at most 63 lower-case letters, digits and inner hyphens")
SERVICE_NAME = Syntax(rf"(?=[a-z]){_LABEL}", 63, f"{DNS_LABEL.wanted}, and start with a letter")
SUBDOMAIN = Syntax(_SUBDOMAIN, 253, "at most 253 lower-case letters, digits, inner hyphens and dots")
PATH_SEGMENT = Syntax(r"(?!\.\.?$)[^/%]+", UNLIMITED, "free of / and %, and neither . nor ..")
QUALIFIED_NAME = Syntax(
    rf"(?:(?=[^/]{{1,253}}/){_SUBDOMAIN}/)?{_WORD}",
    317,
    "a name of at most 63 letters, digits and inner - _ . after an optional domain and /",
)
LABEL_VALUE = Syntax(rf"(?:{_WORD})?", 63, "at most 63 letters, digits and inner - _ .")
DATA_KEY = Syntax(r"(?!\.$|\.\.)[-._a-zA-Z0-9]+", 253, "a key of at most 253 letters, digits and - _ .")
PORT_NAME = Syntax(
    rf"(?=.*[a-z])(?!.*--){_LABEL}", 15, "at most 15 lower-case letters, digits and single inner hyphens"
)
TIME = Syntax(
    r"(?a)\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])T(?:[01]?\d|2[0-3])(?::[0-5]\d){2}"
    r"(?:[.,]\d+)?(?:Z|[-+]\d\d:\d\d)",
    UNLIMITED,
    "a time such as 2030-01-31T12:00:00Z",
)
NO_BACKSTEPS = Syntax(r"(?!(?:[\s\S]*/)?\.\.(?:/|\Z))[\s\S]*", UNLIMITED, "a path without .. as a part")
RELATIVE_PATH = Syntax(rf"(?!/){NO_BACKSTEPS.pattern}", UNLIMITED, "a relative path without ..")


def each(obj: Obj, path: Path, name: str, syntax: Syntax) -> Refusals:
    """Every item of a list of strings has this syntax."""
    for index, text in enumerate(obj.get(name) or ()):
        yield from syntax.check(text, (*path, name, index))


def labels(values: Obj, path: Path) -> Refusals:
    for key, value in values.items():
        if not QUALIFIED_NAME.allows(key):
            yield invalid((*path, key), f"its key must be {QUALIFIED_NAME.wanted}")
        elif not LABEL_VALUE.allows(value):
            yield from LABEL_VALUE.check(value, (*path, key))


def required(obj: Obj, path: Path, *names: str) -> Refusals:
    for name in names:
        if not obj.get(name):
            yield invalid((*path, name), "it is required")


def forbidden(obj: Obj, path: Path, name: str, when: str) -> Refusals:
    if obj.get(name) is not None:
        yield invalid((*path, name), f"it may not be set {when}", obj[name])


def at_most_one(obj: Obj, path: Path, names: Iterable[str]) -> Refusals:
    present = [name for name in names if obj.get(name) is not None]
    if len(present) > 1:
        yield invalid((*path, present[1]), f"only one of {' and '.join(present)} may be set", obj[present[1]])


def exactly_one(obj: Obj, path: Path, names: Collection[str]) -> Refusals:
    if all(obj.get(name) is None for name in names):
        yield invalid(path, f"it needs one of {', '.join(names)}")
    yield from at_most_one(obj, path, names)


def unique(items: list[Obj], path: Path, name: str) -> Refusals:
    seen = set()
    for index, item in enumerate(items):
        if (value := item.get(name)) and value in seen:
            yield invalid((*path, index, name), f"an earlier item has the same {name}", value)
        seen.add(value)


def port(value: int | str, path: Path) -> Refusals:
    if isinstance(value, str):
        yield from PORT_NAME.check(value, path)
    elif not 0 < value < 2**16:
        yield invalid(path, "it must be a port from 1 to 65535", value)


def amount(value: Any) -> int | None:
    """The number in a count or a percentage. None if it is neither."""
    if isinstance(value, str):
        return int(value[:-1]) if re.fullmatch(r"[0-9]{1,18}%", value) else None
    return value if isinstance(value, int) and value >= 0 else None


def count_or_percentage(obj: Obj, path: Path, name: str, *, capped: bool = True) -> Refusals:
    if (value := obj.get(name)) is None:
        return
    number = amount(value)
    if number is None:
        yield invalid((*path, name), "it must be a count from 0 up, or a percentage such as 25%", value)
    elif capped and isinstance(value, str) and number > 100:
        yield invalid((*path, name), "it may not be over 100%", value)
