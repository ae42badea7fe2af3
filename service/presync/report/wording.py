"""The phrases that every form of a verdict shares."""

import json
from collections import Counter
from typing import Any

from presync.model.findings import Disruption, Finding, Occurrence, Severity
from presync.model.secrets import HIDDEN
from presync.model.verdict import Verdict

DISRUPTIONS = {
    Disruption.NONE: "no disruption",
    Disruption.ROLLING_RESTART: "a rolling restart",
    Disruption.DOWNTIME: "downtime",
    Disruption.DATA_LOSS: "data loss",
}

_LONGEST_VALUE = 160
_MOST_OBJECTS = 20
_ACTIONS = {
    "create": "to create",
    "update": "to update",
    "recreate": "to recreate",
    "prune": "to prune",
    "leave": "unchanged",
}


def subject(verdict: Verdict) -> str:
    where = f" in {verdict.namespace}" if verdict.namespace else ""
    return verdict.app + where + (f" at {verdict.revision}" if verdict.revision else "")


def tally(verdict: Verdict) -> str:
    """Such as `1 block, 2 warnings; 3 to update, 9 unchanged`."""
    severities = Counter(finding.severity for finding in verdict.findings)
    nouns = {Severity.BLOCK: "block", Severity.WARN: "warning", Severity.NOTE: "note"}
    found = [
        f"{count} {noun}{'' if count == 1 else 's'}"
        for severity, noun in nouns.items()
        if (count := severities[severity])
    ] or ["no findings"]
    if verdict.unchecked:
        found.append(f"{len(verdict.unchecked)} unchecked")
    planned = [
        f"{verdict.actions[action]} {words}"
        for action, words in _ACTIONS.items()
        if action in verdict.actions
    ]
    return "; ".join(", ".join(part) for part in (found, planned) if part)


def others(finding: Finding) -> str:
    """What follows the first object in the heading of a finding that has several."""
    return f" and {len(finding.objects) - 1} more" if finding.objects else ""


def occurrences(finding: Finding) -> tuple[tuple[Occurrence, ...], str]:
    """The objects to list, and a phrase for those that are left out."""
    rest = len(finding.objects) - _MOST_OBJECTS
    return finding.objects[
        :_MOST_OBJECTS
    ], f"and {rest} more, which the JSON output lists" if rest > 0 else ""


def detail(occurrence: Occurrence, finding: Finding) -> str:
    """What is said of one object, beyond the headline that all share."""
    return occurrence.field if occurrence.message == finding.message else occurrence.message


def value(data: Any) -> str:
    """A value on one line, quoted so that `"80"` differs from `80`."""
    if data is None:
        return "(absent)"
    text = HIDDEN if data == HIDDEN else json.dumps(data, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."


def printable(text: str) -> str:
    """`text` with anything that could steer a terminal or start a new line spelled out."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
