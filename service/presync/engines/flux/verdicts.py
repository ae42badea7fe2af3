"""The verdicts on a revision's consumers, and the one verdict that they make together."""

from collections import Counter
from dataclasses import dataclass, replace

from presync.engines.flux.consumers import Consumer
from presync.model.change_set import within_limits
from presync.model.objects import ref_of
from presync.model.verdict import Verdict


@dataclass(frozen=True)
class ConsumerVerdict:
    """The verdict on one consumer."""

    consumer: Consumer
    verdict: Verdict


def merged(blank: Verdict, parts: list[ConsumerVerdict]) -> Verdict:
    """The consumers' verdicts as one."""
    findings = [
        replace(finding, notes=(*finding.notes, f"Applied by {part.consumer.key}."))
        for part in parts
        for finding in part.verdict.findings
    ]
    unchecked = [*blank.unchecked, *(entry for part in parts for entry in part.verdict.unchecked)]
    verdict = replace(
        blank,
        findings=tuple(sorted(findings, key=lambda finding: finding.severity.rank)),
        unchecked=tuple(dict.fromkeys(unchecked)),
        actions=dict(sum((Counter(part.verdict.actions) for part in parts), Counter())),
        plan=within_limits(entry for part in parts for entry in part.verdict.plan),
    )
    for part in parts:
        if part.verdict.error:
            verdict = verdict.with_failure(part.verdict.error, ref_of(part.consumer.object))
    return verdict
