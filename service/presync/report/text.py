"""A verdict for a terminal or a log."""

import textwrap
from collections.abc import Iterable, Iterator

from presync.model.findings import Finding, Remedy
from presync.model.verdict import Verdict
from presync.model.verdicts import Verdicts
from presync.report import changes, shell, wording

#: Pieces of text, each with a style in rich's notation.
StyledLine = list[tuple[str, str]]

WIDTH = 100

_COLOURS = {"allow": "green", "note": "cyan", "warn": "yellow", "block": "red", "error": "red"}
_SIGNS = {"+": "green", "-": "red", "~": "yellow", " ": "dim"}


def plain_text(verdict: Verdict, width: int = WIDTH, *, diff: bool = False) -> str:
    """With `diff`, the change set follows the findings."""
    return unstyled(lines(verdict, width, diff=diff))


def unstyled(styled: Iterable[StyledLine]) -> str:
    return "".join("".join(text for text, _ in line) + "\n" for line in styled)


def lines_of_all(verdicts: Verdicts, width: int) -> Iterator[StyledLine]:
    """Each app with something to show, and last what they come to."""
    for verdict in wording.in_a_plan(verdicts):
        if verdict.findings or verdict.unchecked or verdict.error or verdict.plan:
            yield from lines(verdict, width, diff=True)
            yield []
    if verdicts.unread:
        yield [(wording.printable(wording.unread(verdicts)), "dim")]
    decision = verdicts.decision.value
    yield [(decision.upper(), f"bold {_COLOURS[decision]}"), (f": {wording.summary(verdicts)}", "")]


def lines(verdict: Verdict, width: int, *, diff: bool = False) -> Iterator[StyledLine]:
    for line in (*_lines(verdict, width), *(_change_set(verdict) if diff else ())):
        yield [(wording.printable(text), style) for text, style in line]


def _lines(verdict: Verdict, width: int) -> Iterator[StyledLine]:
    decision = verdict.decision.value
    headline = [(decision.upper(), f"bold {_COLOURS[decision]}"), (f" {wording.subject(verdict)}", "bold")]
    yield headline if verdict.error else [*headline, (f": {wording.tally(verdict)}", "")]
    for text in str(verdict.error or "").splitlines():
        yield [(f"  {text}", "")]
    if verdict.override:
        yield from _paragraph("let through: ", verdict.override.reason, width)
    for finding in verdict.findings:
        yield []
        yield from _finding(finding, width)
    if verdict.unchecked:
        yield []
        yield [("unchecked", "bold")]
    for entry in verdict.unchecked:
        yield from _paragraph(
            "- ", f"{entry.object}: {entry.reason}" if entry.object else entry.reason, width
        )


def _change_set(verdict: Verdict) -> Iterator[StyledLine]:
    for entry in verdict.plan:
        yield []
        yield [(changes.heading(entry), "bold")]
        yield from ([(f"  {sign} {text}", _SIGNS[sign])] for sign, text in changes.diff_lines(entry))


def _finding(finding: Finding, width: int) -> Iterator[StyledLine]:
    label = (f"{finding.severity}[{finding.rule}]", f"bold {_COLOURS[finding.severity]}")
    yield [
        label,
        (f" {finding.object}{wording.others(finding)}" if finding.object else "", "bold"),
        (f"  ({finding.location})" if finding.location and not finding.objects else "", "dim"),
    ]
    yield from _paragraph("", finding.message, width)
    yield from _objects(finding, width)
    for change in finding.changes:
        old, new = wording.values(change)
        yield [(f"    {change.field}: ", ""), (old, "red"), (" -> ", "dim"), (new, "green")]
    if finding.field and not (finding.changes or finding.objects):
        yield from _paragraph("field: ", finding.field, width)
    for note in finding.notes:
        yield from _paragraph("note: ", note, width)
    if finding.waived:
        yield from _paragraph("waived: ", finding.waived, width)
    elif finding.remedy:
        yield from _remedy(finding.remedy, width)


def _objects(finding: Finding, width: int) -> Iterator[StyledLine]:
    listed, rest = wording.occurrences(finding)
    for each in listed:
        where, detail = f" ({each.location})" if each.location else "", wording.detail(each, finding)
        yield from _paragraph("- ", f"{each.object}{where}{': ' if detail else ''}{detail}", width)
    if rest:
        yield from _paragraph("- ", rest, width)


def _remedy(remedy: Remedy, width: int) -> Iterator[StyledLine]:
    yield from _paragraph(f"remedy ({wording.DISRUPTIONS[remedy.disruption]}): ", remedy.summary, width)
    # Never wrapped, so that it can be pasted. With or without braces, the commands line up.
    indent = "  " if remedy.commands and remedy.after else "    "
    for line in shell.script(remedy.commands, remedy.after).splitlines():
        yield [(indent + line, "dim" if line.lstrip().startswith(("#", "{", "}")) else "bold cyan")]


def _paragraph(label: str, text: str, width: int) -> Iterator[StyledLine]:
    lead = f"  {label}"
    first, *rest = textwrap.wrap(
        text,
        width,
        initial_indent=lead,
        subsequent_indent="    " if label else "  ",
        break_long_words=False,
        break_on_hyphens=False,
    ) or [lead]
    yield [(lead, "bold"), (first[len(lead) :], "")]
    yield from ([(line, "")] for line in rest)
