"""Gathers the rules' results into a verdict, so that one rule's failure costs no other's findings."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from presync import deadline
from presync.errors import DeadlineError, explained
from presync.model.findings import Finding, Unchecked
from presync.model.verdict import Decision, Failure, Verdict
from presync.pipeline.causes import by_cause
from presync.pipeline.policy import apply_policy
from presync.pipeline.relevance import on_changed_objects, without_standing
from presync.plan.plan import Plan


class Results:
    """What the checks of one plan have found so far, and which of them failed."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._findings: list[Finding] = []
        self._failures = list(plan.failures)
        self.unchecked = [*plan.render.unchecked, *on_changed_objects(plan.unchecked, plan)]

    def gather(
        self, work: str, check: Callable[[Plan], Iterable[Finding | Unchecked]], *, decisive: bool
    ) -> None:
        """Run one check, and keep what it found before any crash.

        The crash of a `decisive` check may hide a block, so it is an error. Any other warns.
        """
        try:
            deadline.tick()
            for result in check(self._plan):
                if isinstance(result, Finding):
                    self._findings.append(result)
                else:
                    self.unchecked.append(result)
                deadline.tick()
        except DeadlineError:
            pass  # `verdict` says so once, for all checks.
        except Exception as error:
            failure = explained(error, work)
            if decisive:
                self._failures.append(failure)
            else:
                self.unchecked.append(Unchecked(None, f"not checked: {failure}", warns=True))

    def verdict(self, blank: Verdict, *, honour_ignore: bool) -> Verdict:
        """`blank` with the results, and with every read that gave no answer. It is not masked yet."""
        plan = self._plan
        completed = (_completed(finding, plan) for finding in self._findings)
        findings = by_cause(apply_policy(completed, plan, honour_ignore=honour_ignore))
        unchecked = without_standing(self.unchecked, plan)
        verdict = replace(
            blank,
            findings=tuple(sorted(findings, key=lambda finding: finding.severity.rank)),
            unchecked=tuple(dict.fromkeys((*unchecked, *plan.lost, *plan.reader.unchecked()))),
            actions=dict(Counter(step.action.value for step in plan.steps)),
        )
        # The reader's own entries already list each of these.
        if verdict.decision is not Decision.BLOCK and (failed_reads := plan.reader.failures()):
            verdict = verdict.with_failure(Failure.of(failed_reads[0]))
        for failure in self._failures:
            if not isinstance(failure, DeadlineError):
                verdict = verdict.with_failure(Failure.of(failure))
        return unless_late(verdict)


def unless_late(verdict: Verdict) -> Verdict:
    """`verdict`, or `error` if the deadline in force cut any work short. A block stays a block."""
    missed = deadline.current().missed
    if missed is None or (verdict.error and missed.message in verdict.error.message):
        return verdict
    return verdict.with_failure(Failure.of(missed))


def _completed(finding: Finding, plan: Plan) -> Finding:
    """The finding with its place in the source, and the engine paused around its commands."""
    if not finding.location and finding.object and (manifest := plan.manifest_of(finding.object)):
        finding = replace(finding, location=manifest.location)
    if (remedy := finding.remedy) and remedy.commands:
        pause = plan.applier.pause()
        remedy = replace(remedy, commands=pause.commands + remedy.commands, after=pause.after + remedy.after)
        finding = replace(finding, remedy=remedy)
    return finding
