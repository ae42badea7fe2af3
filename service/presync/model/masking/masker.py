"""Finds and hides known values in any data."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import Any, TypeVar

from presync.model.masking.spellings import lines_of, spellings
from presync.model.secrets import HIDDEN, SHORTEST_RECOGNISABLE

T = TypeVar("T")

_INDEXED = SHORTEST_RECOGNISABLE
#: A line of a longer value counts from this length on, and so does the start of a value that was cut off.
_TELLING = 16
#: Only a text this long can have been cut off to fit a message.
_SHORTEST_CUT = 200
_FALSE_FRIENDS = re.compile(r"-----(BEGIN|END) .*")


class Masker:
    """Hides these values in every spelling. Its cost follows the text, however many values there are."""

    def __init__(self, values: Iterable[str]) -> None:
        self._spellings: set[str] = set()
        for value in values:
            if len(value.strip()) >= SHORTEST_RECOGNISABLE:
                lines = (line for line in lines_of(value) if not _FALSE_FRIENDS.fullmatch(line))
                self._spellings.update(spellings(value), (line for line in lines if len(line) >= _TELLING))
        self._lengths: dict[str, set[int]] = defaultdict(set)
        self._by_start: dict[str, list[str]] = defaultdict(list)
        for spelling in self._spellings:
            if len(spelling) >= _INDEXED:
                self._lengths[spelling[:_INDEXED]].add(len(spelling))
            if len(spelling) > _TELLING:
                self._by_start[spelling[:_TELLING]].append(spelling)
        self._masked: dict[str, str] = {}

    def finds(self, data: object) -> bool:
        """Whether `data` holds any of the values."""
        return bool(self.mask(data) != data)

    def mask(self, data: T) -> T:
        """`data` with `(hidden)` for each value, through every dataclass, tuple, list and mapping."""
        masked: T = self._mask(data) if self._lengths else data
        return masked

    def _mask(self, data: Any) -> Any:
        if data is None or isinstance(data, bool | Enum):
            return data
        if isinstance(data, str):
            return self._text(data)
        if isinstance(data, int | float):
            return data if self._text(str(data)) == str(data) else HIDDEN
        if isinstance(data, Mapping):
            return {self._mask(key): self._mask(item) for key, item in data.items()}
        if isinstance(data, tuple | list | set | frozenset):
            items = map(self._mask, data)
            return type(data)(*items) if hasattr(data, "_fields") else type(data)(items)
        if dataclasses.is_dataclass(data) and not isinstance(data, type):
            names = (field.name for field in dataclasses.fields(data))
            return dataclasses.replace(data, **{name: self._mask(getattr(data, name)) for name in names})
        return HIDDEN if self._text(str(data)) != str(data) else data

    def _text(self, text: str) -> str:
        if text not in self._masked:
            pieces: list[str] = []
            shown_from = 0
            for start, end in self._spans(text):
                if start > shown_from or not pieces:
                    pieces += [text[shown_from:start], HIDDEN]
                shown_from = max(shown_from, end)
            self._masked[text] = "".join(pieces) + text[shown_from:]
        return self._masked[text]

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        lengths = self._lengths
        for start in range(len(text) - _INDEXED + 1):
            if (key := text[start : start + _INDEXED]) not in lengths:
                continue
            whole = (size for size in lengths[key] if text[start : start + size] in self._spellings)
            if size := max(whole, default=0) or self._cut_off(text, start):
                yield start, start + size

    def _cut_off(self, text: str, start: int) -> int:
        """The length of the rest of `text`, if that is how a value starts."""
        if len(text) < _SHORTEST_CUT:
            return 0
        known = self._by_start.get(text[start : start + _TELLING], ())
        return len(text) - start if any(each.startswith(text[start:]) for each in known) else 0
