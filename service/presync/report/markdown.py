"""A verdict as a pull-request comment."""

import re
import shlex
from collections.abc import Iterable, Iterator

from presync.model.findings import Change, Command, Finding, Unchecked
from presync.model.verdict import Verdict
from presync.report import wording

#: GitHub refuses a longer comment.
COMMENT_BYTES = 64_000

_ROOM_FOR_THE_CUT = 200
_LONGEST_ERROR = 4000


def markdown(verdict: Verdict, limit: int = COMMENT_BYTES) -> str:
    """The worst findings come first. What does not fit is left out whole, and counted."""
    parts = [f"### presync: {verdict.decision.upper()} for {_code(wording.subject(verdict)[:300])}\n"]
    if verdict.error:
        parts.append(_fenced("text", str(verdict.error)[:_LONGEST_ERROR].splitlines()))
    else:
        parts.append(f"{wording.tally(verdict)}.\n")
    entries = [*map(_finding, verdict.findings), *_unchecked(verdict.unchecked)]
    room, cut = limit - _ROOM_FOR_THE_CUT - sum(len(part.encode()) + 1 for part in parts), 0
    for entry in entries:
        if (size := len(entry.encode()) + 1) <= room:
            parts.append(entry)
            room -= size
        else:
            cut += 1
    if cut:
        parts.append(f"\n**{cut} more did not fit.** The JSON output has them all.\n")
    return "\n".join(parts)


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
            blocks += ["Let the sync go ahead, and run:\n", _shell(remedy.after)]
    return "\n".join(blocks)


def _objects(finding: Finding) -> Iterator[str]:
    """Its bullet is not that of the notes, so that the two stay separate lists."""
    listed, rest = wording.occurrences(finding)
    for each in listed:
        where, detail = f" ({_code(each.location)})" if each.location else "", wording.detail(each, finding)
        yield f"* {_code(str(each.object))}{where}{': ' if detail else ''}{_text(detail)}\n"
    if rest:
        yield f"* {rest}\n"


def _unchecked(entries: Iterable[Unchecked]) -> Iterator[str]:
    for index, entry in enumerate(entries):
        about = f"{_code(str(entry.object))}: " if entry.object else ""
        yield ("" if index else "#### Unchecked\n\n") + f"- {about}{_text(entry.reason)}"


def _shell(commands: Iterable[Command]) -> str:
    return _fenced("sh", map(shlex.join, commands))


def _fenced(language: str, lines: Iterable[str]) -> str:
    body = "".join(f"{wording.printable(line)}\n" for line in lines)
    fence = _ticks(body, 3)
    return f"{fence}{language}\n{body}{fence}\n"


def _code(text: str) -> str:
    ticks = _ticks(text, 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{wording.printable(text)}{pad}{ticks}"


def _row(change: Change) -> str:
    cells = (change.field, wording.value(change.old), wording.value(change.new))
    return "| " + " | ".join(_code(cell).replace("|", "\\|") for cell in cells) + " |\n"


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def _text(text: str) -> str:
    """Prose that holds users' names and values: no markup, link or mention comes of it."""
    escaped = re.sub(r"[\\`*_\[\]<>&|~#!]", r"\\\g<0>", wording.printable(text))
    return escaped.replace("@", "@&#8203;")
