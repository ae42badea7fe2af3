"""Marks the selector findings that share a cause, for the pipeline to join."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from presync.model.findings import Finding, Remedy

_MOST_REMEDIES = 3

#: A finding, with what it has in common with the others that one change would mend.
Caused = tuple[Hashable, Finding]


def one_for_each_cause(found: Iterable[Caused]) -> Iterator[Finding]:
    """Those of one cause and severity get the headline of the first, and one remedy for them all."""
    groups: dict[Hashable, list[Finding]] = defaultdict(list)
    try:
        for cause, finding in found:
            groups[cause, finding.severity].append(finding)
    finally:
        # A search that is cut short keeps what it has found.
        for group in groups.values():
            yield from _alike(group) if len(group) > 1 else group


def _alike(group: list[Finding]) -> list[Finding]:
    first = group[0]
    summaries = list(dict.fromkeys(each.remedy.summary for each in group if each.remedy))
    remedy = Remedy(" ".join(summaries[:_MOST_REMEDIES]))
    changes = first.changes if all(each.changes == first.changes for each in group) else ()
    return [replace(each, cause=first.message, remedy=remedy, changes=changes) for each in group]
