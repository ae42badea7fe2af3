"""The sync's own writes against the quotas, with a running total."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from presync.apiserver.admission.plugin import Denial
from presync.apiserver.admission.quota.totals import Charge, Limit, Quotas, total
from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import Ref
from presync.model.owners import Owner
from presync.model.quantity import Quantity
from presync.plan.admission_state import PlannedState
from presync.plan.plan import Action, Plan
from presync.rules.admission.findings import Denied, has_unknown_amounts
from presync.rules.admission.writes import Answered

_ARGOCD = Owner.argocd("").kind


def quotas_of(plan: Plan) -> Quotas:
    return Quotas(PlannedState(plan, synced=False), PlannedState(plan))


def exceeded(limit: Limit, hard: Quantity, *, certain: bool = True) -> Denial:
    return Denial(
        f"the ResourceQuota {limit.quota.name}",
        f"it limits {limit.name} to {hard}, which is not enough",
        f"Lower what the namespace uses of {limit.name}, or have the quota raised first.",
        source=limit.quota,
        certain=certain,
    )


def over_quota(plan: Plan, writes: Sequence[Answered]) -> Iterator[Denied]:
    """A write blocks if it fits in no order of events, and warns if it fits only in some."""
    quotas = plan.derived(quotas_of)
    changed = [write for write in writes if write.step.action is not Action.LEAVE]
    growing = [write for write in changed if write.request.object]
    if not any(quotas.limits(namespace) for namespace in {write.step.key.namespace for write in growing}):
        return
    # The quota controller takes a moment to count what has gone. Only Argo CD prunes before it applies.
    prunes_first = plan.applier.owner is not None and plan.applier.owner.kind == _ARGOCD
    early = (write for write in changed if prunes_first or write.step.action is not Action.PRUNE)
    freed = total(_growth(quotas, write, -1) for write in early)
    taken = _release_record(plan)
    freed = total((freed, taken))
    for write in growing:
        needed = {} if has_unknown_amounts(write.step) else _growth(quotas, write, 1)
        denied = [
            each
            for limit, amount in needed.items()
            for each in _judged(write, limit, amount, quotas.used(limit) + taken.get(limit, 0), freed)
        ]
        yield from denied
        if all(each.severity is not Severity.BLOCK for each in denied):
            taken = total((taken, needed))


def no_room_for_release(plan: Plan, rule: str) -> Iterator[Finding]:
    """Helm stores the new revision before it applies anything, and may drop its oldest just before."""
    changes = any(step.action is not Action.LEAVE for step in plan.steps)
    for limit, amount in _release_record(plan).items() if changes else ():
        if limit.now and plan.derived(quotas_of).used(limit) + amount > limit.now.amount:
            denial = exceeded(limit, limit.now)
            # With one revision or none, Helm has no old one to drop.
            is_sure = plan.applier.stored_revisions in (0, 1)
            yield Finding(
                rule,
                Severity.BLOCK if is_sure else Severity.WARN,
                Ref("v1", "Secret", plan.namespace),
                f"{denial.by} {'will' if is_sure else 'may'} refuse the Secret in which Helm stores this "
                f"release: {denial.detail}",
                remedy=Remedy("Delete old revisions and keep a shorter history, or have the quota raised."),
            )
            return


def _release_record(plan: Plan) -> Charge:
    record = {"apiVersion": "v1", "kind": "Secret"} if plan.applier.stores_release else None
    return plan.derived(quotas_of).charge(record, plan.namespace)


def _growth(quotas: Quotas, write: Answered, sign: int) -> Charge:
    """What the write adds to each limit or, with a negative `sign`, takes off it."""
    request = write.request
    new, old = (quotas.charge(obj, request.key.namespace) for obj in (request.object, request.old))
    changes = {limit: sign * (new.get(limit, Fraction()) - old.get(limit, 0)) for limit in new | old}
    return {limit: change for limit, change in changes.items() if change > 0}


def _judged(
    write: Answered, limit: Limit, amount: Fraction, used: Fraction, freed: Charge
) -> Iterator[Denied]:
    hards = [hard for hard in (limit.now, limit.then) if hard]
    if used + amount <= min(hards).amount:
        return
    what = "this update" if write.request.old else "this object"
    note = f"It needs {limit.spell(amount)} more, and {limit.spell(used)} will be in use by then."
    if limit.now and limit.then and used + amount - freed.get(limit, 0) > max(hards).amount:
        yield Denied(write.step, exceeded(limit, max(hards)), Severity.BLOCK, what, note)
    else:
        event = "what this sync frees" if limit.now == limit.then else "the new limit"
        note += f" The outcome depends on how soon the quota controller takes in {event}."
        yield Denied(write.step, exceeded(limit, min(hards), certain=False), Severity.WARN, what, note)
