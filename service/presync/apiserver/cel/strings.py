"""CEL's functions on strings: its own, those of cel-go's ext/strings.go, and Kubernetes' `find`."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import re2

from presync.apiserver.cel.values import FailedError, Overload, UnsupportedCelError, known, type_of

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
#: What Go's `unicode.IsSpace` accepts.
_SPACES = " \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_QUOTED = str.maketrans(
    {raw: f"\\{code}" for raw, code in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)}
)
_CLAUSE = re.compile(r"%(?:\.[0-9]+)?.?", re.DOTALL)
_LONGEST = 10**7


@lru_cache(maxsize=1024)
def regex(pattern: str) -> Any:
    """The pattern by RE2, as on the server, whose time is linear whatever the pattern. None if it is bad."""
    try:
        return re2.compile(pattern.encode(errors="replace"), _OPTIONS)
    except re2.error:
        return None


def _found(text: str, pattern: str, limit: int = -1) -> list[str]:
    """As Go's `FindAllString`, which skips an empty match that touches the one before it."""
    if (compiled := regex(pattern)) is None:
        raise UnsupportedCelError("a regular expression that presync cannot read")
    found: list[str] = []
    end = -1
    for match in compiled.finditer(text.encode(errors="replace")):
        if len(found) == limit:
            break
        if match.end() != end:
            found.append(match.group().decode(errors="replace"))
        end = match.end()
    return found


def matches(text: str, pattern: str) -> bool:
    return bool(_found(text, pattern, 1))


def _substring(text: str, start: int, end: int | None = None) -> str:
    if not 0 <= start <= (len(text) if end is None else end) <= len(text):
        raise FailedError("index out of bounds")
    return text[start:end]


def _offset(text: str, offset: int) -> int:
    """Versions of cel-go differ on an offset outside the string."""
    if not 0 <= offset < len(text):
        raise UnsupportedCelError
    return offset


def _last_index(text: str, part: str, offset: int) -> int:
    return text.rfind(part, 0, _offset(text, offset) + len(part))


def _split(text: str, separator: str, limit: int = -1) -> list[str]:
    if limit == 0:
        return []
    if separator:
        return text.split(separator, max(limit - 1, -1))
    return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)


def _replace(text: str, old: str, new: str, limit: int = -1) -> str:
    if limit < 0 and text.count(old) * len(new) > _LONGEST:
        raise UnsupportedCelError("a larger value than presync builds")
    return text.replace(old, new, limit)


def _join(items: list[Any], separator: str = "") -> str:
    if any(type_of(item) != "string" for item in items):
        raise ValueError
    return separator.join(items)


def _format(template: str, arguments: list[Any]) -> str:
    """Only the clauses that every version of cel-go writes alike."""
    rest = list(reversed(arguments))

    def written(clause: re.Match[str]) -> str:
        if clause[0] == "%%":
            return "%"
        value = known(rest.pop()) if rest else None
        if (clause[0], type_of(value)) in (("%s", "string"), ("%s", "int"), ("%d", "int"), ("%s", "bool")):
            return str(value).lower() if type(value) is bool else str(value)
        raise UnsupportedCelError("a format that presync cannot write")

    return _CLAUSE.sub(written, template)


def functions() -> Iterator[Overload]:
    one, two, three = ("string",), ("string", "string"), ("string", "string", "string")
    yield ".contains", two, "bool", str.__contains__
    yield ".startsWith", two, "bool", str.startswith
    yield ".endsWith", two, "bool", str.endswith
    yield ".matches", two, "bool", matches
    yield "matches", two, "bool", matches
    yield ".find", two, "string", lambda text, pattern: "".join(_found(text, pattern, 1))
    yield ".findAll", two, "list", _found
    yield ".findAll", (*two, "int"), "list", _found
    yield ".charAt", (*one, "int"), "string", lambda text, index: _substring(text, index)[:1]
    yield ".indexOf", two, "int", str.find
    yield ".indexOf", (*two, "int"), "int", lambda text, part, start: text.find(part, _offset(text, start))
    yield ".lastIndexOf", two, "int", str.rfind
    yield ".lastIndexOf", (*two, "int"), "int", _last_index
    yield ".lowerAscii", one, "string", lambda text: text.translate(_LOWER)
    yield ".upperAscii", one, "string", lambda text: text.translate(_UPPER)
    yield ".replace", three, "string", _replace
    yield ".replace", (*three, "int"), "string", _replace
    yield ".split", two, "list", _split
    yield ".split", (*two, "int"), "list", _split
    yield ".substring", (*one, "int"), "string", _substring
    yield ".substring", (*one, "int", "int"), "string", _substring
    yield ".trim", one, "string", lambda text: text.strip(_SPACES)
    yield ".join", ("list",), "string", _join
    yield ".join", ("list", "string"), "string", _join
    yield ".format", ("string", "list"), "string", _format
    yield "strings.quote", one, "string", lambda text: f'"{text.translate(_QUOTED)}"'
