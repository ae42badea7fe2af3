"""A fast reader for the plain block style that nearly every manifest has.

Manifests repeat their lines, so each distinct line is analysed once, and building a document costs a
dictionary look-up a line. Whatever is not plainly understood, every error included, is left to `events`.
"""

import re
from typing import Any, NamedTuple

from presync.errors import RenderError
from presync.model.objects import clone
from presync.render.yaml import events
from presync.render.yaml.budget import Budget
from presync.render.yaml.scalars import ScalarError, as_key, as_value, resolve

# Tabs, control characters, and characters that libyaml takes as line breaks or refuses.
_UNUSUAL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_LINE = re.compile(r"( *)(- +|-$)?(?:([\w/][\w./-]{0,400}|\"[\w./-]{0,400}\"):(?: +|$))?(.*)")
_PLAIN = re.compile(r"(?:[\w/$(+=~^]|[-.][\w/])(?:[^:#]|:(?! |$)|(?<! )#)*+|--\w[^ ]*(?<!:)")
_QUOTED = re.compile(r"\"[^\"\\]*\"|'[^']*'")
_MAX_REMEMBERED_LINES = 100_000
_MAX_LINE = 4096

# What a line holds after its dash and its key.
_SCALAR, _NOTHING, _FLOW, _LITERAL, _BLANK = range(5)


class UnusualError(Exception):
    """The document needs the complete reader."""


class _Line(NamedTuple):
    #: The column of the list's dash, or -1.
    dash: int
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

    def parse(self, text: str) -> dict[str, Any] | None:
        """The mapping in `text`, which ends in a line break. Raises `UnusualError` for anything else."""
        if _UNUSUAL_CHARACTER.search(text) or text.count("\n") > self._budget.values_left // 2:
            raise UnusualError
        lines = text.split("\n")[:-1]
        root = self._build(lines)
        self._budget.spend(len(lines))
        return root or None

    def _build(self, lines: list[str]) -> dict[str, Any]:
        known, max_depth = self._known, self._budget.settings.max_depth
        root: dict[str, Any] = {}
        # The innermost open collection and its column, and those around it. A list counts as half a
        # column further in than its dashes, which may stand level with its parent's keys.
        node: Any = root
        level: float = 0
        outer: list[tuple[Any, float]] = []
        # The key or index in `node` that still waits for its value.
        slot: str | int | None = None
        index, end = 0, len(lines)
        while index < end:
            dash, column, key, holds, value = known.get(lines[index]) or self._analyse(lines[index])
            index += 1
            if holds == _BLANK:
                continue
            wanted = column if dash < 0 else dash + 0.5
            if wanted > level and slot is not None:
                outer.append((node, level))
                node[slot] = {} if dash < 0 else []
                node, level = node[slot], wanted
            while wanted < level:
                node, level = outer.pop()
            if wanted != level or len(outer) + 2 >= max_depth:
                raise UnusualError
            if holds == _FLOW:
                value = self._copy_flow(value, len(outer) + 2)
            elif holds == _LITERAL:
                value, index = _literal(lines, index, dash if key is None else column, value)
            if key is None:
                slot = len(node) if holds == _NOTHING else None
                node.append(value)
                continue
            if dash >= 0:
                outer.append((node, level))
                node.append({})
                node, level = node[-1], column
            node[key] = value
            slot = key if holds == _NOTHING else None
        return root

    def _copy_flow(self, flow: tuple[Any, int], depth: int) -> Any:
        value, size = flow
        if depth + size >= self._budget.settings.max_depth:
            raise UnusualError
        self._budget.spend(size)
        return clone(value)

    def _analyse(self, text: str) -> _Line:
        match = _LINE.fullmatch(text.rstrip(" "))
        assert match is not None
        indent, dash, key, rest = match.groups()
        try:
            if dash or key:
                holds, value = self._content(rest)
                name = key and (key[1:-1] if key[0] == '"' else as_key(resolve(key)))
                line = _Line(len(indent) if dash else -1, len(indent) + len(dash or ""), name, holds, value)
            elif rest[:1] in ("", "#"):
                line = _Line(-1, 0, None, _BLANK, None)
            else:
                raise UnusualError
        except ScalarError:
            raise UnusualError from None
        if len(self._known) < _MAX_REMEMBERED_LINES:
            self._known[text] = line
        return line

    def _content(self, text: str) -> tuple[int, Any]:
        if text[:1] in ("", "#"):
            return _NOTHING, None
        if _PLAIN.fullmatch(text):
            return _SCALAR, as_value(resolve(text))
        if _QUOTED.fullmatch(text):
            return _SCALAR, text[1:-1]
        if text in ("|", "|-"):
            return _LITERAL, "\n" if text == "|" else ""
        if text[0] in "|>&*!" or "*" in text or len(text) > _MAX_LINE:
            raise UnusualError
        spent = Budget(self._budget.settings)
        try:
            value = events.parse(f"k: {text}\n", spent)["k"]
        except RenderError:
            raise UnusualError from None
        return (_FLOW, (value, spent.values)) if isinstance(value, dict | list) else (_SCALAR, value)


def _literal(lines: list[str], start: int, parent: int, ending: str) -> tuple[str, int]:
    """The `|` block whose text starts at `lines[start]`, and the index of the line after it."""
    first = lines[start] if start < len(lines) else ""
    width = len(first) - len(first.lstrip(" "))
    if width <= parent or width == len(first):
        raise UnusualError
    margin, index = first[:width], start
    while index < len(lines) and (lines[index].startswith(margin) or not lines[index].strip(" ")):
        index += 1
    return "\n".join([line[width:] for line in lines[start:index]]).rstrip("\n") + ending, index
