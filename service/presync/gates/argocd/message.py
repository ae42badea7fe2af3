"""A verdict that fits a termination message."""

from collections.abc import Iterator
from dataclasses import replace

from presync.model.findings import Finding, Severity
from presync.model.verdict import Verdict
from presync.report.text import plain_text

#: The kubelet keeps no more than this.
LIMIT_BYTES = 4096

_SHORTENED = "This is shortened. The link has the whole verdict.\n"
_WIDTH = 110
# No more findings than this could fit, however short.
_MOST_FINDINGS = 40


def message(verdict: Verdict, link: str, advice: str = "") -> str:
    """The link, as much of the verdict as fits, and `advice`. A remedy is there whole or not at all."""
    head, tail = f"presync: {link}\n" if link else "", f"\n{advice}\n" if advice else ""
    whole = plain_text(verdict, _WIDTH)
    if _fits(head + whole + tail):
        return head + whole + tail
    headline = whole.partition("\n")[0]
    tail = f"\n{_SHORTENED if link else ''}{tail.lstrip()}"
    for findings in _selections(verdict):
        body = plain_text(replace(verdict, findings=findings, unchecked=()), _WIDTH).partition("\n")[2]
        if _fits(text := f"{head}{headline}\n{body}{tail}"):
            return text
    return clipped(f"{head}{headline}\n{verdict.error or ''}", LIMIT_BYTES - len(tail.encode())) + tail


def clipped(text: str, limit: int = LIMIT_BYTES) -> str:
    return text.encode(errors="replace")[: max(limit, 0)].decode(errors="ignore")


def _selections(verdict: Verdict) -> Iterator[tuple[Finding, ...]]:
    """Less and less of the findings. Commands go last: once they have run, the next verdict has the rest."""
    blocking = tuple(each for each in verdict.findings if each.severity is Severity.BLOCK)
    chosen = (blocking or verdict.findings)[:_MOST_FINDINGS]
    yield chosen
    terse = tuple(
        replace(
            each, notes=(), changes=each.changes[:3], objects=each.objects if len(each.objects) <= 3 else ()
        )
        for each in chosen
    )
    bare = tuple(replace(each, remedy=None, changes=()) for each in terse)
    for count in range(len(chosen), 0, -1):
        yield terse[:count] + bare[count:]
    for count in range(len(chosen) - 1, 0, -1):
        yield terse[:1] + bare[1:count]
    for count in range(len(chosen), 0, -1):
        yield bare[:count]


def _fits(text: str) -> bool:
    return len(text.encode(errors="replace")) <= LIMIT_BYTES
