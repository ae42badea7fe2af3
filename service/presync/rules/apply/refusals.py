"""From the refusals of one object to the parts of one finding."""

from collections.abc import Iterator, Sequence

from presync.model.apply import Cause, Refusal
from presync.model.findings import Change, Finding, Remedy, Severity
from presync.model.paths import spell
from presync.plan.plan import Action, Plan, Step

_SELECTOR = ("spec", "selector")
_MOST_CHANGES = 20


def refused_for(plan: Plan, cause: Cause) -> Iterator[tuple[Step, list[Refusal]]]:
    """Under force a refusal sets off a replacement, which is a finding of its own."""
    for step in plan.steps:
        found = [refusal for refusal in step.refusals if refusal.cause is cause]
        if found and step.action is not Action.RECREATE:
            yield step, found


def objections(plan: Plan, rule: str) -> Iterator[Finding]:
    """The engine's own reasons not to sync, of those that fall under this rule."""
    for objection in (*plan.applier.objections(), *plan.applier.others.objections):
        if objection.rule == rule:
            yield Finding(
                rule,
                Severity.BLOCK,
                objection.object,
                objection.message,
                remedy=Remedy(objection.advice),
                location=objection.location,
            )


def field_of(refusals: Sequence[Refusal]) -> str:
    """The smallest path at fault. A selector is one value, however many of its keys differ."""
    if any(refusal.path[:2] == _SELECTOR and refusal.cause is Cause.IMMUTABLE for refusal in refusals):
        return spell(_SELECTOR)
    return spell(refusals[0].path) if refusals else ""


def reasons(refusals: Sequence[Refusal]) -> list[str]:
    return list(dict.fromkeys(refusal.detail for refusal in refusals))


def further_reasons(refusals: Sequence[Refusal]) -> list[str]:
    """A note for each reason but the first, which the message gives."""
    return [f"Also, {reason}." for reason in reasons(refusals)[1:_MOST_CHANGES]]


def changes_of(refusals: Sequence[Refusal]) -> tuple[Change, ...]:
    """A refusal of a Secret comes with no values, and so gives no change."""
    valued = [refusal for refusal in refusals if (refusal.old, refusal.new) != (None, None)]
    return tuple(Change(spell(each.path), each.old, each.new) for each in valued[:_MOST_CHANGES])
