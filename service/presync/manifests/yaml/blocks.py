"""A fast reader for the plain block style that nearly every manifest has.

Manifests repeat their lines, so each distinct line is analysed once, and building a document costs a
dictionary look-up a line. A value that is not plainly understood is given to `events`, and so is the whole
document if anything is amiss: every error comes from there.
"""

import re
from typing import Any, NamedTuple

from presync.errors import RenderError
from presync.manifests.yaml import events
from presync.manifests.yaml.budget import Budget
from presync.manifests.yaml.scalars import ScalarError, as_key, as_value, resolve
from presync.model.objects import clone

# Tabs, control characters, and characters that libyaml takes as line breaks or refuses.
_UNUSUAL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_UNUSUAL_ASCII = bytes([*range(0x0A), *range(0x0B, 0x20), 0x7F])
_LINE = re.compile(r"( *)(- +|-$)?(?:([\w/][\w./-]{0,400}|\"[\w./-]{0,400}\"):(?: +|$))?(.*)")
_PLAIN = re.compile(r"(?:[\w/$(+=~^]|[-.][\w/]|--\w)(?>[^:#]++|:(?! |$)|(?<! )#)*+")
_QUOTED = re.compile(r"\"[^\"\\]*\"|'[^']*'")
_MAX_REMEMBERED_LINES = 100_000

# What a line holds after its dash and its key. `_TEXT` has neither, so it can only continue a value.
_SCALAR, _NOTHING, _EMPTY, _LITERAL, _OTHER, _TEXT, _BLANK = range(7)


class UnusualError(Exception):
    """The document needs the complete reader."""


class _Line(NamedTuple):
    #: The column of the collection that the line adds to. A list counts as half a column further in than
    #: its dashes, which may stand level with its parent's keys.
    level: float
    is_item: bool
    #: The column of what follows the dash.
    column: int
    key: str | None
    holds: int
    value: Any


class BlockReader:
    """Serves the documents of one file or render."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._known: dict[str, _Line] = {}
        self._entries: dict[tuple[str, int], tuple[Any, int]] = {}

    def parse(self, text: str) -> dict[str, Any] | None:
        """The mapping in `text`, which ends in a line break. Raises `UnusualError` for anything else."""
        if has_unusual_character(text) or text.count("\n") > self._budget.values_left // 2:
            raise UnusualError
        lines = text.split("\n")[:-1]
        root = self._build(lines)
        self._budget.spend(len(lines))
        return root or None

    def _build(self, lines: list[str]) -> dict[str, Any]:
        known, max_outer = self._known, self._budget.settings.max_depth - 3
        root: dict[str, Any] = {}
        # The innermost open collection and its level, and those around it.
        node: Any = root
        level: float = 0
        outer: list[tuple[Any, float]] = []
        # The latest entry: its key or index in `node`, its line, and whether it still waits for a value.
        slot: str | int | None = None
        start, waits = 0, False
        index, end = 0, len(lines)
        while index < end:
            text = lines[index]
            wanted, is_item, column, key, holds, value = known.get(text) or self._analyse(text)
            index += 1
            if holds == _SCALAR and wanted == level and not is_item:
                node[slot := key] = value
                start, waits = index - 1, False
                continue
            if holds == _BLANK:
                continue
            if wanted > level and slot is not None:
                if holds == _TEXT or not waits:
                    node[slot], index = self._entry(lines, start, index, level, len(outer))
                    slot = None
                    continue
                outer.append((node, level))
                node[slot] = [] if is_item else {}
                node, level = node[slot], wanted
            while wanted < level:
                node, level = outer.pop()
            if wanted != level or holds == _TEXT or len(outer) > max_outer:
                raise UnusualError
            if is_item:
                slot = len(node)
                node.append(value if key is None else {})
            if key is not None:
                if is_item:
                    outer.append((node, level))
                    node, level = node[-1], column
                node[slot := key] = value
            start, waits = index - 1, holds == _NOTHING
            if holds == _EMPTY:
                node[slot] = value.copy()
            elif holds >= _LITERAL:
                literal = _literal(lines, index, level, value) if holds == _LITERAL else None
                node[slot], index = literal or self._entry(lines, start, index, level, len(outer))
                slot = None
        return root

    def _entry(self, lines: list[str], start: int, least: int, level: float, depth: int) -> tuple[Any, int]:
        """The complete reader's value for the entry at `lines[start]`, and the index of the next line."""
        column, end = int(level), start + 1
        margin = " " * (column + 1)
        while end < len(lines) and (lines[end].startswith(margin) or not lines[end].strip(" ")):
            end += 1
        if end < least:
            raise UnusualError
        text = "\n".join([" " * column + lines[start][column:], *lines[start + 1 : end], ""])
        if (text, depth) not in self._entries:
            self._entries[text, depth] = self._parse_entry(text, depth)
        value, size = self._entries[text, depth]
        self._budget.spend(size)
        return clone(value), end

    def _parse_entry(self, text: str, depth: int) -> tuple[Any, int]:
        before, aliased = self._budget.values, self._budget.aliased
        try:
            entry = events.parse(text, self._budget, depth + 1)
        except RenderError:
            raise UnusualError from None
        size, self._budget.values = self._budget.values - before, before
        if self._budget.aliased > aliased:
            raise UnusualError
        return next(iter(entry.values() if isinstance(entry, dict) else entry)), size

    def _analyse(self, text: str) -> _Line:
        match = _LINE.fullmatch(text.rstrip(" "))
        assert match is not None
        indent, dash, key, rest = match.groups("")
        try:
            name = None if not key else key[1:-1] if key[0] == '"' else as_key(resolve(key))
            holds, value = _content(rest) if dash or key else (_BLANK if rest[:1] in "#" else _TEXT, None)
        except ScalarError:
            raise UnusualError from None
        level = len(indent) + 0.5 if dash else len(indent)
        line = _Line(level, bool(dash), len(indent) + len(dash), name, holds, value)
        if len(self._known) < _MAX_REMEMBERED_LINES:
            self._known[text] = line
        return line


def has_unusual_character(text: str) -> bool:
    if text.isascii():
        return len(text.encode().translate(None, _UNUSUAL_ASCII)) < len(text)
    return bool(_UNUSUAL_CHARACTER.search(text))


def _content(text: str) -> tuple[int, Any]:
    if text[:1] in "#":
        return _NOTHING, None
    if _PLAIN.fullmatch(text):
        return _SCALAR, as_value(resolve(text))
    if _QUOTED.fullmatch(text):
        return _SCALAR, text[1:-1]
    if text in ("{}", "[]"):
        return _EMPTY, {} if text == "{}" else []
    if text in ("|", "|-"):
        return _LITERAL, "\n" if text == "|" else ""
    return _OTHER, None


def _literal(lines: list[str], start: int, level: float, ending: str) -> tuple[str, int] | None:
    """The `|` block whose text starts at `lines[start]`, and the index of the line after it."""
    first = lines[start] if start < len(lines) else ""
    width = len(first) - len(first.lstrip(" "))
    if width <= level or width == len(first):
        return None
    margin, index = first[:width], start
    while index < len(lines) and (lines[index].startswith(margin) or not lines[index].strip(" ")):
        index += 1
    return "\n".join([line[width:] for line in lines[start:index]]).rstrip("\n") + ending, index
