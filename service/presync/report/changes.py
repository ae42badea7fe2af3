"""A verdict's change set as lines of a diff, for text, Markdown and the page alike."""

import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from presync.model.change_set import LINES_LEFT_OUT, ObjectChange, hunks
from presync.model.findings import Change
from presync.report import wording

NO_ROOM = "(more changes than a verdict has room for)"

_LONGEST_ON_ONE_LINE = 60
_ESCAPED = re.compile(r"[\n\t']")


class DiffLine(NamedTuple):
    #: `+`, `-`, `~` for a field that changes, or a space.
    sign: str
    text: str


class _Dumper(yaml.SafeDumper):
    """Writes a text as it was written, in a block if YAML would escape it, and never an anchor."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def choose_scalar_style(self) -> str:
        style: str = super().choose_scalar_style()
        is_escaped = style and _ESCAPED.search(self.event.value)  # type: ignore[union-attr]
        return "|" if is_escaped and not self.simple_key_context else style


def heading(entry: ObjectChange) -> str:
    """Such as `update Deployment prod/web (3 Pods restart)`."""
    pods = f"{entry.restarts} Pod{'s' * (entry.restarts != 1)}"
    verb = ("stop" if entry.action == "prune" else "restart") + "s" * (entry.restarts == 1)
    return f"{entry.action} {entry.object}" + (f" ({pods} {verb})" if entry.restarts else "")


def diff_lines(entry: ObjectChange) -> Iterator[DiffLine]:
    for change in entry.changes:
        yield from _lines(change)
    if entry.omitted:
        yield DiffLine(" ", NO_ROOM)


def compared(change: Change) -> Iterator[DiffLine]:
    """The two values line by line. Long runs of lines that stay are left out."""
    olds, news = _as_written(change.old, change.new), _as_written(change.new, change.old)
    if olds == news:
        # Masking can make two values alike.
        yield from (*(DiffLine("-", text) for text in olds), *(DiffLine("+", text) for text in news))
        return
    shown = 0
    for hunk in hunks(olds, news):
        yield from _same(olds[shown : hunk[0][1]])
        for tag, old_start, shown, new_start, new_end in hunk:
            yield from (DiffLine(" " if tag == "equal" else "-", text) for text in olds[old_start:shown])
            yield from (DiffLine("+", text) for text in news[new_start:new_end] if tag != "equal")
    yield from _same(olds[shown:])


def _same(lines: list[str]) -> Iterator[DiffLine]:
    return (DiffLine(" ", text) for text in (lines if len(lines) <= 1 else [LINES_LEFT_OUT]))


def _lines(change: Change) -> Iterator[DiffLine]:
    field, old, new = change.field, change.old, change.new
    sign = "+" if old is None else "-" if new is None else "~"
    present = [side for side in (old, new) if side is not None]
    values = list(map(wording.whole_value, present))
    is_short = sign != "~" or max(map(len, values)) <= _LONGEST_ON_ONE_LINE
    if is_short and all(map(_is_one_line, present)):
        yield DiffLine(sign, f"{field}: {' -> '.join(values) or wording.whole_value(None)}")
    else:
        yield DiffLine(sign, f"{field}:")
        yield from (DiffLine(each.sign, f"  {each.text}") for each in compared(change))


def _is_one_line(value: Any) -> bool:
    return "\n" not in value if isinstance(value, str) else not (value and isinstance(value, dict | list))


def _as_written(value: Any, other: Any) -> list[str]:
    """The lines of a text, or of any other value as YAML. A last line end shows only if `other` lacks it."""
    if value is None:
        return []
    if isinstance(value, str) and any(map(_is_text, (value, other))):
        keeps_end = isinstance(other, str) and not other.endswith("\n")
        return (value if keeps_end else value.removesuffix("\n")).split("\n")
    # The server and the manifest may have a map's keys in different orders.
    text = yaml.dump(
        value, Dumper=_Dumper, allow_unicode=True, sort_keys=other is not None, width=sys.maxsize
    )
    return text.removesuffix("\n").removesuffix("\n...").split("\n")


def _is_text(value: Any) -> bool:
    """A short word is shown as YAML, so that `'80'` differs from `80`."""
    return isinstance(value, str) and (len(value) > _LONGEST_ON_ONE_LINE or bool(_ESCAPED.search(value)))
