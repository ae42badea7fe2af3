"""A verdict's change set as lines of a diff, for text, Markdown and the page alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from presync.model.change_set import LINES_LEFT_OUT, ObjectChange, hunks
from presync.model.findings import Change
from presync.report import wording

_LONGEST_ON_ONE_LINE = 60


class DiffLine(NamedTuple):
    #: `+`, `-`, `~` for a field that changes, or a space.
    sign: str
    text: str


class _Dumper(yaml.SafeDumper):
    """Writes a text of several lines as a block, and never an anchor."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def heading(entry: ObjectChange) -> str:
    """Such as `update Deployment prod/web (3 Pods restart)`."""
    pods = f"{entry.restarts} Pod{'s' * (entry.restarts != 1)}"
    verb = ("stop" if entry.action == "prune" else "restart") + "s" * (entry.restarts == 1)
    return f"{entry.action} {entry.object}" + (f" ({pods} {verb})" if entry.restarts else "")


def diff_lines(entry: ObjectChange) -> Iterator[DiffLine]:
    for change in entry.changes:
        yield from _lines(change)
    if entry.omitted:
        yield DiffLine(" ", "(more changes than a verdict has room for)")


def _lines(change: Change) -> Iterator[DiffLine]:
    field, old, new = change.field, change.old, change.new
    if old is None or new is None:
        sign, value = ("+", new) if old is None else ("-", old)
        if _is_one_line(value):
            yield DiffLine(sign, f"{field}: {wording.whole_value(value)}")
        else:
            yield from (DiffLine(sign, text) for text in (f"{field}:", *_indented(value)))
        return
    before, after = wording.whole_value(old), wording.whole_value(new)
    if _is_one_line(old) and _is_one_line(new) and max(len(before), len(after)) <= _LONGEST_ON_ONE_LINE:
        yield DiffLine("~", f"{field}: {before} -> {after}")
        return
    yield DiffLine("~", f"{field}:")
    olds, news = _indented(old), _indented(new)
    for number, hunk in enumerate(hunks(olds, news)):
        if number:
            yield DiffLine(" ", f"  {LINES_LEFT_OUT}")
        for tag, old_start, old_end, new_start, new_end in hunk:
            yield from (DiffLine(" " if tag == "equal" else "-", text) for text in olds[old_start:old_end])
            yield from (DiffLine("+", text) for text in news[new_start:new_end] if tag != "equal")


def _is_one_line(value: Any) -> bool:
    return "\n" not in value if isinstance(value, str) else not (value and isinstance(value, dict | list))


def _indented(value: Any) -> list[str]:
    if not isinstance(value, str):
        value = yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=10_000)
    return [f"  {line}" for line in value.removesuffix("...\n").removesuffix("\n").split("\n")]
