"""The verdicts on a revision's consumers, and the one verdict that they make together."""

from collections import Counter
from dataclasses import dataclass, replace

from presync.engines.flux.consumers import Consumer
from presync.model.findings import Unchecked
from presync.model.objects import ref_of
from presync.model.verdict import Decision, Verdict


@dataclass(frozen=True)
class ConsumerVerdict:
    """The verdict on one consumer."""

    consumer: Consumer
    verdict: Verdict


def merged(blank: Verdict, parts: list[ConsumerVerdict]) -> Verdict:
    """The parts as one. A block outranks an error, so that `gate.onError` can never let it through."""
    findings = [
        replace(finding, notes=(*finding.notes, f"Applied by {part.consumer.key}."))
        for part in parts
        for finding in part.verdict.findings
    ]
    unchecked = [*blank.unchecked, *(entry for part in parts for entry in part.verdict.unchecked)]
    failures = [(part.consumer, part.verdict.error) for part in parts if part.verdict.error]
    error = None
    if failures and not any(part.verdict.decision is Decision.BLOCK for part in parts):
        consumer, failure = failures.pop(0)
        error = replace(failure, message=f"{consumer.key}: {failure.message}")
    unchecked += [
        Unchecked(ref_of(consumer.object), f"not checked: {failure}", warns=True)
        for consumer, failure in failures
    ]
    return replace(
        blank,
        findings=tuple(sorted(findings, key=lambda finding: finding.severity.rank)),
        unchecked=tuple(dict.fromkeys(unchecked)),
        error=error,
        actions=dict(sum((Counter(part.verdict.actions) for part in parts), Counter())),
    )
