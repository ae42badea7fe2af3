"""The phrases that every form of a verdict shares."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from presync.config.clusters import LOCAL_NAME
from presync.model.change_set import shared_start
from presync.model.findings import Change, Disruption, Finding, Occurrence, Severity
from presync.model.secrets import HIDDEN
from presync.model.verdict import Verdict
from presync.model.verdicts import Verdicts
from presync.render.files import some_of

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


def app_and_cluster(verdict: Verdict) -> str:
    return verdict.app + (f" on {verdict.cluster}" if verdict.cluster not in ("", LOCAL_NAME) else "")


def in_a_plan(verdicts: Verdicts) -> list[Verdict]:
    """For their headings: all share the revision, and the cluster matters only where there are several."""
    has_several = len({each.cluster for each in verdicts.verdicts} - {""}) > 1
    return [
        replace(
            each,
            revision="",
            app=f"{each.app} on {each.cluster}" if has_several and each.cluster else each.app,
        )
        for each in verdicts.verdicts
    ]


def summary(verdicts: Verdicts) -> str:
    """Such as `3 apps checked: 1 block, 2 allow`."""
    decisions, total = Counter(each.decision for each in verdicts.verdicts), len(verdicts.verdicts)
    counts = ", ".join(f"{count} {decision}" for decision, count in decisions.items())
    return f"{total} app{'s' * (total != 1)} checked: {counts}" if total else "no app changes"


def unread(verdicts: Verdicts) -> str:
    return f"Changed, and read by no app: {some_of(list(verdicts.unread), 5)}"


def counts(findings: Iterable[Finding]) -> list[str]:
    """Such as `1 block` and `2 warnings`."""
    severities = Counter(finding.severity for finding in findings)
    nouns = {Severity.BLOCK: "block", Severity.WARN: "warning", Severity.NOTE: "note"}
    return [
        f"{count} {noun}{'' if count == 1 else 's'}"
        for severity, noun in nouns.items()
        if (count := severities[severity])
    ]


def tally(verdict: Verdict) -> str:
    """Such as `1 block, 2 warnings; 3 to update, 9 unchanged`."""
    found = counts(verdict.findings) or ["no findings"]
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


def whole_value(data: Any) -> str:
    """A value on one line, quoted so that `"80"` differs from `80`."""
    if data is None:
        return "(absent)"
    return HIDDEN if data == HIDDEN else json.dumps(data, ensure_ascii=False)


def value(data: Any) -> str:
    """The same, cut to fit a line."""
    return _cut(whole_value(data))


def values(change: Change) -> tuple[str, str]:
    """The old and the new value, each cut to fit a line, and so that their first difference shows."""
    old, new = whole_value(change.old), whole_value(change.new)
    start = shared_start(old, new) - _LONGEST_VALUE // 3
    if start > 0 and old != new and max(len(old), len(new)) > _LONGEST_VALUE:
        old, new = f"...{old[start:]}", f"...{new[start:]}"
    return _cut(old), _cut(new)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."


def printable(text: str) -> str:
    """`text` with anything that could steer a terminal or start a new line spelled out."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
