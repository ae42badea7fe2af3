"""Makes one finding of those that share a cause."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace

from presync.model.findings import Finding, Occurrence, Severity

_MOST_NOTES = 10


def by_cause(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each cause, where the first of its objects stood.

    It runs after the config and the annotations have had their say on each object, so an object that is
    waived stays apart from those that are not.
    """
    groups: dict[Hashable, list[Finding]] = defaultdict(list)
    for index, finding in enumerate(findings):
        groups[_cause(finding) or index].append(finding)
    return [_joined(group) for group in groups.values()]


def _cause(finding: Finding) -> Hashable | None:
    """What the rule names as the cause, or else the finding's every word. None if it stands alone.

    Two objects that are refused in the same words still need a fix each.
    """
    if finding.object is None or not (finding.cause or finding.severity is not Severity.BLOCK):
        return None
    words = finding.cause or (finding.message, finding.notes)
    outcome = (finding.severity, finding.waived, finding.remedy, repr(finding.changes))
    return finding.rule, words, outcome


def _joined(group: list[Finding]) -> Finding:
    first = group[0]
    occurrences = tuple(
        dict.fromkeys(
            Occurrence(each.object, each.message, each.field, each.location) for each in group if each.object
        )
    )
    if len(occurrences) < 2:
        return replace(first, cause="")
    notes = tuple(dict.fromkeys(note for each in group for note in each.notes))
    return replace(
        first,
        message=first.cause or first.message,
        notes=notes[: max(_MOST_NOTES, len(first.notes))],
        objects=occurrences,
        cause="",
    )
