"""One finding for one cause."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from presync.model.findings import Finding
from presync.remedy.wording import listing, named

#: A finding, with what it has in common with the others that one change would mend.
Caused = tuple[Hashable, Finding]


def one_for_each_cause(found: Iterable[Caused]) -> Iterator[Finding]:
    """The first finding of each cause and severity, with the objects of the others in a note."""
    groups: dict[Hashable, list[Finding]] = defaultdict(list)
    try:
        for cause, finding in found:
            groups[cause, finding.severity].append(finding)
    finally:
        # A search that is cut short keeps what it has found.
        yield from map(_merged, groups.values())


def _merged(findings: list[Finding]) -> Finding:
    first, *rest = findings
    others = listing(named(each.object) for each in rest if each.object)
    return replace(first, notes=(*first.notes, f"The same goes for {others}.")) if others else first
