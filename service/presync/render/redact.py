"""Keeps values, any of which may be a Secret's, out of a renderer's error message."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

MASK = "[redacted]"

_SHORTEST = 4
#: A shorter value is masked only where it stands as a word of its own.
_SHORTEST_WITHIN_A_WORD = 8
_LONGEST_MESSAGE = 1500
# go-yaml quotes pieces of a value that it takes for something else, and Go prints bytes as numbers.
_EXCERPT = re.compile(
    r"(?<=!!\w\w\w )`[^`]*`|(?<=anchor )'[^']*'|(?<=invalid map key: ).*|\[\d+(?: \d+){3,}\]?"
)


def scalars_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from scalars_in(item)
    elif isinstance(value, str):
        yield value
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield str(value)
        # Helm holds every number of a values file as a float, and prints large ones as 1.234567e+06.
        yield re.sub(r"\.?0*e", "e", f"{value:.14e}")


def redact(message: str, values: Iterable[str], sparing: re.Pattern[str] | None = None) -> str:
    """`message` on one line and at a readable length, with every spelling of these values masked.

    `sparing` matches the parts that only name files and the like, where a value can stand only by chance.
    """
    kept = message[: 20 * _LONGEST_MESSAGE]
    spared = [range(*match.span()) for match in sparing.finditer(kept)] if sparing else []
    hidden = [False] * len(kept)
    for spelling in {spelling for value in set(values) for spelling in _spellings(value)}:
        if len(spelling) >= _SHORTEST and spelling in kept:
            for start in _occurrences(spelling, kept, spared):
                hidden[start : start + len(spelling)] = [True] * len(spelling)
    masked = "".join("\0" if hide else character for character, hide in zip(kept, hidden, strict=True))
    text = " ".join(_EXCERPT.sub(MASK, re.sub("\0+", MASK, masked)).split())
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "…"


def _occurrences(spelling: str, message: str, spared: list[range]) -> list[int]:
    pattern = re.escape(spelling)
    if len(spelling) < _SHORTEST_WITHIN_A_WORD:
        pattern = rf"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])"
    spans = (match.span() for match in re.finditer(pattern, message))
    return [start for start, end in spans if not any(start in part and end - 1 in part for part in spared)]


def _spellings(value: str) -> Iterator[str]:
    """The value as the usual template functions and Go's `%q` would show it, and each of its lines."""
    for text in {value, value.strip(), _decoded(value)}:
        yield from (text, text.upper(), text.lower(), text.replace("'", "''"))
        yield base64.b64encode(text.encode(errors="replace")).decode()
        quoted = json.dumps(text, ensure_ascii=False)[1:-1]
        yield quoted
        yield quoted.replace("&", "\\u0026").replace("<", "\\u003c").replace(">", "\\u003e")
        yield from (line.strip() for line in text.splitlines()[:1000])


def _decoded(value: str) -> str:
    try:
        return base64.b64decode(value, validate=True).decode()
    except ValueError:
        return value
