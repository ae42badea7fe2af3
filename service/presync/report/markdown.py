"""A verdict as a pull-request comment."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from presync.model.change_set import ObjectChange
from presync.model.findings import Change, Command, Finding
from presync.model.verdict import Verdict
from presync.model.verdicts import Verdicts
from presync.report import changes, shell, wording

#: GitHub refuses a longer comment.
COMMENT_BYTES = 64_000

_ROOM_FOR_THE_CUT = 200
_LONGEST_ERROR = 4000
_MOST_ROWS = 50
_MOST_DIFF_LINES = 200
#: By which a CI job finds its own comment again.
MARKER = "<!-- presync plan -->"


class _Part(NamedTuple):
    """A piece of the comment that is shown whole or not at all."""

    #: The lowest get room first.
    rank: int
    text: str
    #: What must stand before it, if it is the first of its kind that is shown.
    headings: tuple[str, ...] = ()


def markdown(verdict: Verdict, limit: int = COMMENT_BYTES) -> str:
    """The worst findings come first, and the change set last. What does not fit is counted."""
    return _fitted([_heading(verdict, "presync: ")], list(_parts(verdict, ())), limit)


def markdown_of_all(verdicts: Verdicts, limit: int = COMMENT_BYTES) -> str:
    """Every app's blocks get room before any app's warnings, and those before any change set."""
    shown = wording.in_a_plan(verdicts)
    top = [
        f"{MARKER}\n## presync: {verdicts.decision.upper()}\n",
        f"{wording.summary(verdicts).capitalize()}.\n",
    ]
    if len(shown) > 1:
        rows = map(_app_row, shown[:_MOST_ROWS])
        rest = f"| | and {len(shown) - _MOST_ROWS} more | |\n" * (len(shown) > _MOST_ROWS)
        top.append("| Decision | App | |\n|---|---|---|\n" + "".join(rows) + rest)
    if verdicts.unread:
        top.append(f"{_text(wording.unread(verdicts)[:1000])}\n")
    parts = []
    for verdict in shown:
        heading = _heading(verdict, "")
        parts += [_Part(0, heading)] * bool(verdict.error) + list(
            _parts(verdict, () if verdict.error else (heading,))
        )
    return _fitted(top, parts, limit)


def _app_row(verdict: Verdict) -> str:
    tally = "not checked" if verdict.error else wording.tally(verdict)
    return f"| {verdict.decision} | {_cell(verdict.app[:100])} | {tally} |\n"


def _heading(verdict: Verdict, lead: str) -> str:
    title = f"### {lead}{verdict.decision.upper()} for {_code(wording.subject(verdict)[:300])}\n\n"
    if verdict.error:
        return title + _fenced("text", str(verdict.error)[:_LONGEST_ERROR].splitlines())
    return f"{title}{wording.tally(verdict)}.\n"


def _parts(verdict: Verdict, headings: tuple[str, ...]) -> Iterator[_Part]:
    for finding in verdict.findings:
        yield _Part(2 * finding.severity.rank, _finding(finding), headings)
    for entry in verdict.unchecked:
        about = f"{_code(str(entry.object))}: " if entry.object else ""
        yield _Part(
            3 if entry.warns else 5, f"- {about}{_text(entry.reason)}", (*headings, "#### Unchecked\n")
        )
    for change in verdict.plan:
        yield _Part(
            7 if change.action == "create" else 6, _change(change), (*headings, "\n#### What changes\n")
        )


def _fitted(top: list[str], parts: list[_Part], limit: int) -> str:
    room = limit - _ROOM_FOR_THE_CUT - sum(map(_size, top))
    chosen: set[int] = set()
    opened: set[tuple[str, ...]] = set()

    def unopened(part: _Part) -> list[tuple[str, ...]]:
        paths = (part.headings[:depth] for depth in range(1, len(part.headings) + 1))
        return [path for path in paths if path not in opened]

    for index, part in sorted(enumerate(parts), key=lambda each: each[1].rank):
        if (size := _size(part.text) + sum(_size(path[-1]) for path in unopened(part))) <= room:
            room -= size
            chosen.add(index)
            opened.update(unopened(part))
    texts = list(top)
    opened.clear()
    for part in (part for index, part in enumerate(parts) if index in chosen):
        texts += [*(path[-1] for path in unopened(part)), part.text]
        opened.update(unopened(part))
    if cut := len(parts) - len(chosen):
        texts.append(f"\n**{cut} more did not fit.** The JSON output has them all.\n")
    return "\n".join(texts)


def _size(text: str) -> int:
    return len(text.encode()) + 1


def _change(entry: ObjectChange) -> str:
    lines = [f"{sign} {text}"[:500] for sign, text in changes.diff_lines(entry)]
    if len(lines) > _MOST_DIFF_LINES:
        lines[_MOST_DIFF_LINES:] = [f"  ({len(lines) - _MOST_DIFF_LINES} more lines)"]
    title = f"<code>{html.escape(wording.printable(changes.heading(entry)))}</code>"
    if not lines:
        return f"<p>{title}</p>\n"
    tag = "details" if entry.action == "create" else "details open"
    return f"<{tag}><summary>{title}</summary>\n\n{_fenced('diff', lines)}\n</details>\n"


def _finding(finding: Finding) -> str:
    about = f" on {_code(str(finding.object))}{wording.others(finding)}" if finding.object else ""
    where = f" ({_code(finding.location)})" if finding.location and not finding.objects else ""
    blocks = [
        f"#### {finding.severity}: {_code(finding.rule)}{about}\n",
        f"{_text(finding.message)}{where}\n",
    ]
    if finding.objects:
        blocks.append("".join(_objects(finding)))
    if finding.changes:
        rows = map(_row, finding.changes)
        blocks.append("| Field | Live | After the sync |\n|---|---|---|\n" + "".join(rows))
    if finding.notes:
        blocks.append("".join(f"- {_text(note)}\n" for note in finding.notes))
    if finding.waived:
        blocks.append(f"**Waived:** {_text(finding.waived)}\n")
    elif remedy := finding.remedy:
        blocks.append(f"**Remedy ({wording.DISRUPTIONS[remedy.disruption]}):** {_text(remedy.summary)}\n")
        if remedy.commands:
            blocks.append(_shell(remedy.commands))
        if remedy.after:
            blocks += [f"{shell.LET_IT_SYNC}\n", _shell(remedy.after)]
    return "\n".join(blocks)


def _objects(finding: Finding) -> Iterator[str]:
    """Its bullet is not that of the notes, so that the two stay separate lists."""
    listed, rest = wording.occurrences(finding)
    for each in listed:
        where, detail = f" ({_code(each.location)})" if each.location else "", wording.detail(each, finding)
        yield f"* {_code(str(each.object))}{where}{': ' if detail else ''}{_text(detail)}\n"
    if rest:
        yield f"* {rest}\n"


def _shell(commands: Sequence[Command]) -> str:
    return _fenced("sh", shell.script(commands).splitlines())


def _fenced(language: str, lines: Iterable[str]) -> str:
    body = "".join(f"{wording.printable(line)}\n" for line in lines)
    fence = _ticks(body, 3)
    return f"{fence}{language}\n{body}{fence}\n"


def _code(text: str) -> str:
    ticks = _ticks(text, 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{wording.printable(text)}{pad}{ticks}"


def _row(change: Change) -> str:
    cells = (change.field, *wording.values(change))
    return "| " + " | ".join(map(_cell, cells)) + " |\n"


def _cell(text: str) -> str:
    return _code(text).replace("|", "\\|")


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def _text(text: str) -> str:
    """Prose that holds users' names and values: no markup, link or mention comes of it."""
    escaped = re.sub(r"[\\`*_\[\]<>&|~#!]", r"\\\g<0>", wording.printable(text))
    return escaped.replace("@", "@&#8203;")
