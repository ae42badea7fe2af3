"""What a rollout that fits a quota at its end holds of it on the way from the old Pods to the new ones."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from presync.apiserver.admission.quota.totals import Limit
from presync.model import kinds
from presync.model.findings import Severity
from presync.model.objects import dig_map
from presync.plan.plan import Step
from presync.plan.replacement import Replacement
from presync.rules.admission.findings import Denied
from presync.rules.admission.write_quota import exceeded

_STALLS = "No more old Pods may stop before a new one is ready, so the rollout will stall."
_MAY_STALL = "Pods of the old template fill the new replicas first, and the rollout may then stall."
_SLOWS = "The rollout will go on without it, more slowly: its controller waits longer after each refusal."
_NO_SURGE = "Set maxSurge to 0 and maxUnavailable to 1 or more, or have the quota raised."


class Share(NamedTuple):
    """One workload's part of one limit. What a rollout holds is linear in its progress."""

    #: What an old Pod counts, and what a new one does.
    old: Fraction
    new: Fraction
    #: What is there for its old and its new Pods together.
    room: Fraction

    def holds_surge(self, change: Replacement, running: int) -> bool:
        created, surge = change.created, change.surge
        first = self.old * running + self.new * min(created, created + surge - running)
        return max(first, self.new * created + self.old * min(surge, running)) <= self.room

    def lets_finish(self, change: Replacement, running: int) -> bool:
        """With each old Pod stopped as soon as `reconcileOldReplicaSets` may stop it."""
        held = min(running, change.must_run)
        first = self.old * held + self.new * min(change.must_run - held + 1, change.created)
        return not held or max(first, self.old + self.new * change.must_run) <= self.room


def on_the_way(
    step: Step, change: Replacement, shares: Mapping[Limit, Share], *, scales_first: bool
) -> Iterator[Denied]:
    """The worst first. With `scales_first`, the old template gets the new count of replicas, if that fits."""
    running = min(change.removed, change.created)
    fitting = (each.room // each.old for each in shares.values() if each.old)
    filled = max(min([change.created, *fitting]), running) if scales_first else running
    notes = {limit: _outlook(change, share, running, filled) for limit, share in shares.items() if share.new}
    what = "a surge Pod of its rollout" if change.created == running else "a new Pod of its rollout"
    for worst in (_STALLS, _MAY_STALL, _SLOWS):
        for limit in (limit for limit, note in notes.items() if note == worst):
            note, advice = worst, _way_out(step, change, shares[limit], worst)
            if "blueGreen" in dig_map(step.predicted, "spec", "strategy"):
                note = "Both versions must run in full before the switch, so the rollout will stall."
                advice = "Have the quota raised to hold both versions, or use a canary with no surge."
            assert limit.then
            yield Denied(step, exceeded(limit, limit.then)._replace(advice=advice), Severity.WARN, what, note)


def _outlook(change: Replacement, share: Share, running: int, filled: int) -> str:
    if not share.lets_finish(change, running):
        return _STALLS
    if not share.lets_finish(change, filled):
        return _MAY_STALL
    return _SLOWS if change.surge and not share.holds_surge(change, running) else ""


def _way_out(step: Step, change: Replacement, share: Share, outlook: str) -> str:
    if outlook == _SLOWS:
        return _NO_SURGE
    if change.created > change.removed:
        return (
            "Release the new template first and add the replicas in a later sync, or have the quota raised."
        )
    one_by_one = change._replace(must_run=min(change.must_run, change.created - 1))
    if step.key.group_kind != kinds.STATEFUL_SET and share.lets_finish(one_by_one, change.created):
        return _NO_SURGE
    return "Have the quota raised, or run fewer replicas until the rollout has ended."
