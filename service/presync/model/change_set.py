"""The change set of a verdict: what the sync creates, updates, recreates and prunes, within a stated size."""

import difflib
import json
from collections.abc import Iterable, Sequence

from presync.model.findings import Change
from presync.model.objects import Ref
from presync.model.values import value_class

#: In characters of JSON: of one value, and of all the values of one verdict.
LONGEST_VALUE = 8_000
LONGEST_CHANGE_SET = 250_000
#: Stands between the parts of a long text that are kept.
LINES_LEFT_OUT = "(...)"

_CONTEXT_LINES = 3
_CONTEXT_CHARACTERS = 60
#: Comparing line by line takes quadratic time at worst.
_MOST_LINES_TO_COMPARE = 4_000

_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode

Opcode = tuple[str, int, int, int, int]


@value_class
class ObjectChange:
    """What the sync does to one object."""

    object: Ref
    #: `create`, `update`, `recreate` or `prune`.
    action: str
    changes: tuple[Change, ...] = ()
    #: How many running Pods go.
    restarts: int = 0
    #: How many more fields change than there was room for.
    omitted: int = 0


def size_of(value: object) -> int:
    return len(_encode(value))


def shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    """How many characters or lines the two have in common before they first differ."""
    shortest = min(len(old), len(new))
    return next((at for at in range(shortest) if old[at] != new[at]), shortest)


def hunks(old: list[str], new: list[str], most: int = _MOST_LINES_TO_COMPARE) -> list[list[Opcode]]:
    """Each run of differing lines with a few lines around it, as difflib's grouped opcodes.

    Where more than `most` lines lie between the first difference and the last, they are one run.
    """
    same = shared_start(old, new)
    tail = shared_start(old[same:][::-1], new[same:][::-1])
    start, tail = max(same - _CONTEXT_LINES, 0), max(tail - _CONTEXT_LINES, 0)
    olds, news = old[start : len(old) - tail], new[start : len(new) - tail]
    if max(len(olds), len(news)) > most:
        return [[("replace", start, start + len(olds), start, start + len(news))]]
    return [
        [(tag, start + a, start + b, start + c, start + d) for tag, a, b, c, d in group]
        for group in difflib.SequenceMatcher(None, olds, news).get_grouped_opcodes(_CONTEXT_LINES)
    ]


def within_limits(entries: Iterable[ObjectChange]) -> tuple[ObjectChange, ...]:
    """The entries cut to size. Mask them first: a part of a Secret's value is not recognised."""
    room, result = LONGEST_CHANGE_SET, []
    for entry in entries:
        kept = []
        for change in map(_shortened, entry.changes if room > 0 else ()):
            if (room := room - size_of([change.field, change.old, change.new])) >= 0:
                kept.append(change)
        omitted = entry.omitted + len(entry.changes) - len(kept)
        result.append(ObjectChange(entry.object, entry.action, tuple(kept), entry.restarts, omitted))
    return tuple(result)


def _shortened(change: Change) -> Change:
    old, new = change.old, change.new
    if not any(isinstance(side, str) and len(side) > LONGEST_VALUE for side in (old, new)):
        return change
    if isinstance(old, str) and isinstance(new, str):
        olds, news = old.split("\n"), new.split("\n")
        groups, between = hunks(olds, news), f"\n{LINES_LEFT_OUT}\n"
        old = between.join("\n".join(olds[group[0][1] : group[-1][2]]) for group in groups)
        new = between.join("\n".join(news[group[0][3] : group[-1][4]]) for group in groups)
        if max(len(old), len(new)) > LONGEST_VALUE:
            old, new = _around_the_change(old, new)
    return Change(change.field, _cut(old), _cut(new))


def _around_the_change(old: str, new: str) -> tuple[str, str]:
    """For one long line, such as minified JSON, in which a plain cut could come before the change."""
    same = shared_start(old, new)
    shared_end = shared_start(old[same:][::-1], new[same:][::-1])
    head, tail = (max(size - _CONTEXT_CHARACTERS, 0) for size in (same, shared_end))
    before, after = LINES_LEFT_OUT * bool(head), LINES_LEFT_OUT * bool(tail)
    return before + old[head : len(old) - tail] + after, before + new[head : len(new) - tail] + after


def _cut(value: object) -> object:
    if isinstance(value, str) and len(value) > LONGEST_VALUE:
        return f"{value[:LONGEST_VALUE]}\n({len(value) - LONGEST_VALUE:,} more characters)"
    return value
