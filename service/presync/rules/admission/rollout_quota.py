"""Every rollout of a sync against the quotas of its namespace.

Controllers try again until a Pod fits, so what counts is the total once all have finished, and the room
that each needs on the way there.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from presync.apiserver.admission.quota.totals import Charge, Limit, times, total
from presync.model import kinds
from presync.model.findings import Severity
from presync.model.objects import Obj, dig_maps, name_of
from presync.model.quantity import Quantity
from presync.plan.plan import Action, Plan, Step
from presync.plan.pods import ephemeral_claim
from presync.plan.replacement import Replacement, wanted_pods
from presync.rules.admission.findings import Denied
from presync.rules.admission.rollout_room import Share, on_the_way
from presync.rules.admission.running_pods import RunningPods
from presync.rules.admission.write_quota import exceeded, quotas_of
from presync.rules.admission.writes import is_invalid

_NONE = Fraction()


class Demand(NamedTuple):
    """What one workload's step asks of the quotas."""

    step: Step
    replacement: Replacement
    #: One Pod of the new template, and one of the live template, as admission leaves them.
    pod: Obj | None
    old_pod: Obj | None
    claims: Sequence[Obj] = ()


class _Usage(NamedTuple):
    demand: Demand
    pod: Charge
    claims: Charge
    #: By one of the Pods that run, on average.
    old: Charge

    @property
    def freed(self) -> Charge:
        return times(self.old, self.demand.replacement.removed)

    @property
    def needed(self) -> Charge:
        return total((times(self.pod, self.demand.replacement.created), self.claims))

    @property
    def ends(self) -> bool:
        return self.demand.step.key.group_kind in (kinds.JOB, kinds.CRON_JOB)


class RolloutQuota:
    """The running total of one namespace."""

    def __init__(self, plan: Plan, namespace: str) -> None:
        self._plan = plan
        self._namespace = namespace
        self._quotas = plan.derived(quotas_of)
        self._running = plan.derived(RunningPods)
        self._freed: Charge = {}
        self._taken: Charge = {}

    def denied(self, demands: Sequence[Demand]) -> Iterator[Denied]:
        usages = [self._usage(demand) for demand in demands]
        self._count_manifests()
        passing = map(self._charge, self._running.passing(self._namespace))
        self._freed = total((self._freed, *passing, *(usage.freed for usage in usages)))
        lasting = [usage for usage in usages if not usage.ends]
        # Each takes back its own share first, so that a shortage is laid to those that grow.
        shares = [
            {limit: min(each, usage.freed.get(limit, _NONE)) for limit, each in usage.needed.items()}
            for usage in lasting
        ]
        self._taken = total((self._taken, *shares))
        least = self._taken
        admitted = []
        for usage, share in zip(lasting, shares, strict=True):
            others = total((self._taken, times(share, -1)))
            if refused := list(self._shortages(usage, others)):
                yield from refused
            else:
                self._taken = total((others, usage.needed))
                admitted.append(usage)
        for usage in admitted:
            yield from self._on_the_way(usage)
            yield from self._later(usage)
        for usage in usages:
            if usage.ends:
                yield from self._job(usage, least)
                yield from self._later(usage)

    def _usage(self, demand: Demand) -> _Usage:
        every, kept = self._running.of(demand.step.key), set(map(name_of, self._running.kept(demand.step)))
        pods = [pod for pod in every if name_of(pod) not in kept] or every
        each = (
            times(total(map(self._charge, pods)), Fraction(1, len(pods)))
            if pods
            else self._charge(demand.old_pod)
        )
        claims = total(map(self._charge, demand.claims))
        return _Usage(demand, self._charge(demand.pod), claims, each)

    def _count_manifests(self) -> None:
        """Bare Pods and claims. One that does not fit is `admission-denied`, and takes nothing."""
        for step in self._plan.of_kind(kinds.POD, kinds.CLAIM):
            if (
                step.key.namespace == self._namespace
                and step.action is not Action.LEAVE
                and not is_invalid(step)
            ):
                freed, new = total((self._freed, self._charge(step.live))), self._charge(step.predicted)
                self._freed = freed
                if all(each <= self._room(limit, self._taken) for limit, each in new.items() if limit.then):
                    self._taken = total((self._taken, new))

    def _shortages(self, usage: _Usage, others: Charge) -> Iterator[Denied]:
        for limit, needed in usage.needed.items():
            if not (limit.then and needed) or needed <= (room := self._room(limit, others)):
                continue
            note = _lack(limit, needed, room)
            what = "the claims of its new Pods" if limit in usage.claims else "its new Pods"
            if self._is_short_already(usage, limit):
                yield _denied(usage, limit, limit.then, what, f"{note} That is so already.", blocks=False)
            elif self._may_be_stale(usage, limit):
                note += " The quota's status does not match the objects in sight, so this may change."
                yield _denied(usage, limit, limit.then, what, note, blocks=False)
            else:
                yield _denied(usage, limit, limit.then, what, note, blocks=True)

    def _is_short_already(self, usage: _Usage, limit: Limit) -> bool:
        live = usage.demand.step.live
        if not (live and limit.now and limit.then) or limit.then < limit.now or limit in usage.claims:
            return False
        wanted = self._charge(usage.demand.old_pod).get(limit, _NONE) * wanted_pods(live)
        asked = usage.pod[limit] * wanted_pods(usage.demand.step.predicted or live)
        others = max(self._quotas.used(limit) - usage.freed.get(limit, _NONE), _NONE)
        return asked <= wanted and others + wanted > limit.now.amount

    def _may_be_stale(self, usage: _Usage, limit: Limit) -> bool:
        """Whether the status admits a first Pod, while the total that refuses a later one is in doubt."""
        used, first = self._quotas.used(limit), usage.pod.get(limit, _NONE)
        fits = bool(first and limit.then and used + first <= limit.then.amount)
        return fits and used != self._quotas.counted(limit)

    def _on_the_way(self, usage: _Usage) -> Iterator[Denied]:
        step, change = usage.demand.step, usage.demand.replacement
        if not (change.created and change.removed):
            return
        shares = {}
        for limit in (limit for limit in usage.pod | usage.old if limit.then):
            old, new = usage.old.get(limit, _NONE), usage.pod.get(limit, _NONE)
            shares[limit] = Share(old, new, self._room(limit, self._taken) + new * change.created)
        scales_first = step.key.group_kind == kinds.DEPLOYMENT and not self._running.kept(step)
        yield from on_the_way(step, change, shares, scales_first=scales_first)

    def _later(self, usage: _Usage) -> Iterator[Denied]:
        """A larger template that makes no Pod yet. With no replicas, only a Pod that can never fit counts."""
        step, change = usage.demand.step, usage.demand.replacement
        count = wanted_pods(step.predicted or {}) - change.created
        for limit, new in usage.pod.items() if change.deferred else ():
            if not limit.then or new <= (old := usage.old.get(limit, _NONE)):
                continue
            own = old * (self._running.count(step) - change.removed)
            room = self._room(limit, self._taken) + own if count else limit.then.amount
            if (needed := new * max(count, 1)) > room:
                note = f"{_lack(limit, needed, room)} It creates none yet, since {change.deferred}."
                yield _denied(usage, limit, limit.then, "its new Pods", note, blocks=False)

    def _job(self, usage: _Usage, least: Charge) -> Iterator[Denied]:
        """One Pod at a time gets a Job done. It may run before others grow, and a CronJob much later."""
        for limit, one in usage.pod.items() if usage.demand.replacement.created else ():
            if not (limit.then and one) or one <= (room := self._room(limit, self._taken)):
                continue
            note = f"Each needs {limit.spell(one)}, and {limit.spell(max(room, _NONE))} will be free."
            if self._is_short_already(usage, limit):
                yield _denied(
                    usage, limit, limit.then, "its new Pods", f"{note} That is so already.", blocks=False
                )
            else:
                is_later = usage.demand.step.key.group_kind == kinds.CRON_JOB
                blocks = limit.now == limit.then and one > (
                    limit.then.amount if is_later else self._room(limit, least)
                )
                yield _denied(usage, limit, limit.then, "its new Pods", note, blocks=blocks)

    def _room(self, limit: Limit, taken: Charge) -> Fraction:
        kept = max(self._quotas.used(limit) - self._freed.get(limit, _NONE), _NONE)
        return (limit.then.amount if limit.then else _NONE) - kept - taken.get(limit, _NONE)

    def _charge(self, obj: Obj | None) -> Charge:
        """A Pod's ephemeral claims come and go with it."""
        volumes = dig_maps(obj, "spec", "volumes")
        claims = (ephemeral_claim(obj, volume) for volume in volumes if obj and "ephemeral" in volume)
        return total(self._quotas.charge(each, self._namespace) for each in (obj, *claims))


def _lack(limit: Limit, needed: Fraction, room: Fraction) -> str:
    return f"They need {limit.spell(needed)}, and {limit.spell(max(room, _NONE))} will be free for them."


def _denied(usage: _Usage, limit: Limit, hard: Quantity, what: str, note: str, *, blocks: bool) -> Denied:
    severity = Severity.BLOCK if blocks else Severity.WARN
    return Denied(usage.demand.step, exceeded(limit, hard, certain=blocks), severity, what, note)
