"""The last line of defence: takes Secret values out of a verdict, whatever put them there."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from presync.model import secrets
from presync.model.findings import Change, Finding
from presync.model.kinds import SECRET
from presync.model.objects import labels_of
from presync.model.verdict import Verdict
from presync.plan.plan import Plan


def redacted(verdict: Verdict, plan: Plan | None, extra: Iterable[str] = ()) -> Verdict:
    """`verdict` without the values of the plan's Secrets, nor those in `extra`."""
    if not (verdict.findings or verdict.unchecked or verdict.error):
        return verdict
    scrub = _scrubber(_secret_values(plan, extra))
    return replace(
        verdict,
        error=verdict.error and replace(verdict.error, message=scrub(verdict.error.message)),
        findings=tuple(_finding(finding, scrub) for finding in verdict.findings),
        unchecked=tuple(replace(entry, reason=scrub(entry.reason)) for entry in verdict.unchecked),
    )


def _secret_values(plan: Plan | None, extra: Iterable[str]) -> set[str]:
    values = {
        value
        for step in (plan.of_kind(SECRET) if plan else ())
        for secret in (step.live, step.manifest and step.manifest.object)
        if secret
        for value in secrets.values_of(secret)
    }
    values = {
        value.strip() for value in (*values, *extra) if len(value.strip()) >= secrets.SHORTEST_RECOGNISABLE
    }
    if not (values and plan):
        return values
    # A user name often equals a name or a label. Hiding it there would garble the verdict and give it away.
    public = "\n".join(
        f"{step.key} {labels_of(step.predicted or {})}"
        for step in plan.steps
        if step.key.group_kind != SECRET
    )
    return {value for value in values if value not in public}


def _scrubber(values: set[str]) -> Callable[[Any], Any]:
    longest_first = sorted(values, key=len, reverse=True)

    def scrub(data: Any) -> Any:
        if isinstance(data, dict):
            return {key: scrub(item) for key, item in data.items()}
        if isinstance(data, list):
            return [scrub(item) for item in data]
        if isinstance(data, str):
            for value in longest_first:
                data = data.replace(value, secrets.HIDDEN)
        return data

    return scrub


def _finding(finding: Finding, scrub: Callable[[Any], Any]) -> Finding:
    of_secret = finding.object is not None and finding.object[:2] == ("v1", "Secret")
    return replace(
        finding,
        message=scrub(finding.message),
        notes=tuple(map(scrub, finding.notes)),
        changes=tuple(_change(change, scrub, of_secret) for change in finding.changes),
        remedy=finding.remedy and replace(finding.remedy, summary=scrub(finding.remedy.summary)),
    )


def _change(change: Change, scrub: Callable[[Any], Any], of_secret: bool) -> Change:
    if of_secret and re.match(r"(data|stringData)\b", change.field):
        old, new = (None if value is None else secrets.HIDDEN for value in (change.old, change.new))
        return Change(change.field, old, new)
    return Change(change.field, scrub(change.old), scrub(change.new))
