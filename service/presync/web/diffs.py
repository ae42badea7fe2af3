"""Marks the part of a changed line that differs, for the pages."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, pairwise

from presync.model.change_set import Opcode, hunks
from presync.report.changes import DiffLine
from presync.report.wording import printable

_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
#: Of a line that was removed: how many of the added ones may be its new form.
_CANDIDATES = 4
#: Comparing words takes quadratic time at worst.
_MOST_WORDS_TO_COMPARE = 400
_MOST_LINES_TO_MARK = 100
#: Characters that are kept on each side of a change.
_CONTEXT = 80

Span = tuple[int, int]


class MarkedText(str):
    """A line, with the spans in which it differs from its other form."""

    spans: tuple[Span, ...] = ()

    def parts(self) -> Iterator[tuple[str, str]]:
        """Pieces to show, each `same`, `changed`, or `gap` in place of a long stretch of the same."""
        edges = (0, *(edge for span in self.spans for edge in span), len(self))
        for number, (start, end) in enumerate(pairwise(edges)):
            head, tail = start + _CONTEXT * (start > 0), end - _CONTEXT * (end < len(self))
            if number % 2:
                yield "changed", _visible(self[start:end])
            elif self.spans and tail - head > _CONTEXT:
                yield "same", _visible(self[start:head])
                yield "gap", f"({tail - head:,} characters)"
                yield "same", _visible(self[tail:end])
            else:
                yield "same", _visible(self[start:end])


def marked(lines: Iterable[DiffLine]) -> list[tuple[str, MarkedText]]:
    """The lines with their signs. Each that was edited, and not replaced whole, has its spans."""
    result = [(sign, MarkedText(text)) for sign, text in lines]
    runs = [(sign, [text for _, text in run]) for sign, run in groupby(result, key=lambda line: line[0])]
    for (sign, removed), (next_sign, added) in pairwise(runs):
        if (sign, next_sign) == ("-", "+"):
            _pair(removed[:_MOST_LINES_TO_MARK], added)
    return result


def _pair(removed: list[MarkedText], added: list[MarkedText]) -> None:
    start = 0
    for old in removed:
        for index, new in enumerate(added[start : start + _CANDIDATES], start):
            old_spans, new_spans = _differences(old, new)
            same = len(old) - sum(end - begin for begin, end in old_spans)
            indent = len(old) - len(old.lstrip())
            if 2 * (same - indent) >= max(min(len(old), len(new)) - indent, 1):
                old.spans, new.spans, start = old_spans, new_spans, index + 1
                break


def _differences(old: str, new: str) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    olds, news = _WORD.findall(old), _WORD.findall(new)
    old_at, new_at = (list(accumulate(map(len, words), initial=0)) for words in (olds, news))
    edits = _edits(olds, news)
    return (
        tuple((old_at[start], old_at[end]) for _, start, end, _, _ in edits),
        tuple((new_at[start], new_at[end]) for _, _, _, start, end in edits),
    )


def _edits(olds: list[str], news: list[str]) -> list[Opcode]:
    if len(olds) == len(news):
        # In a line that repeats itself, difflib takes two values that were swapped for a move.
        places = [at for at, (old, new) in enumerate(zip(olds, news, strict=True)) if old != new]
        if all(second - first > 1 for first, second in pairwise(places)):
            return [("replace", at, at + 1, at, at + 1) for at in places]
    groups = hunks(olds, news, _MOST_WORDS_TO_COMPARE)
    return [edit for group in groups for edit in group if edit[0] != "equal"]


def _visible(text: str) -> str:
    """Tabs stay, and what a page would not show, such as a carriage return, is spelled out."""
    return "\t".join(map(printable, text.split("\t")))
