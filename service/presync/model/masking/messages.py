"""Keeps values, any of which may be a Secret's, out of a renderer's error message."""

import operator
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from presync.model.masking.spellings import lines_of, spellings

MASK = "[redacted]"

_SHORTEST = 4
#: A shorter value is masked only where it stands as a word of its own.
_SHORTEST_WITHIN_A_WORD = 8
#: A longer value is known by its start, so it is masked even where the message cuts it short.
_TELLING_START = 16
_LONGEST_MESSAGE = 1500
# go-yaml quotes pieces of a value that it takes for something else, and Go prints bytes as numbers.
_EXCERPT = re.compile(
    r"(?<=!!\w\w\w )`[^`]*`?|(?<=anchor )'[^']*'?|(?<=invalid map key: ).*|\[\d+(?: \d+){3,}\]?"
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
    kept = message[: _LONGEST_MESSAGE + _TELLING_START]
    spared = [range(*match.span()) for match in sparing.finditer(kept)] if sparing else []
    hidden: set[int] = set()
    for value in values:
        for spelling in {*spellings(value), *lines_of(value)}:
            for span in _occurrences(spelling, kept):
                if not any(span[0] in part and span[-1] in part for part in spared):
                    hidden.update(span)
    masked = "".join("\0" if index in hidden else each for index, each in enumerate(kept[:_LONGEST_MESSAGE]))
    text = " ".join(_EXCERPT.sub(MASK, re.sub("\0+", MASK, masked)).split())
    return text + "…" * (len(message) > _LONGEST_MESSAGE)


def _occurrences(spelling: str, message: str) -> Iterator[range]:
    start = spelling[:_TELLING_START]
    if len(start) < _SHORTEST or start not in message:
        return
    pattern = re.escape(start)
    if len(start) < _SHORTEST_WITHIN_A_WORD:
        pattern = rf"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])"
    for match in re.finditer(pattern, message):
        length = len(list(takewhile(bool, map(operator.eq, spelling, message[match.start() :]))))
        yield range(match.start(), match.start() + length)
