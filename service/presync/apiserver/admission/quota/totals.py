"""The room in each quota, now and after the sync, as `CheckRequest` in k8s.io/apiserver weighs it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction

from presync.apiserver.admission.plugin import AdmissionState
from presync.apiserver.admission.quota.plugin import PURPOSE
from presync.apiserver.admission.quota.scopes import in_scopes, scopes_of
from presync.apiserver.admission.quota.usage import usage
from presync.apiserver.admission.resources import Amounts, amounts
from presync.model.catalog import Resource
from presync.model.kinds import QUOTA
from presync.model.objects import Key, Obj, group_kind_of, key_of
from presync.model.quantity import Quantity
from presync.model.selectors import Requirement
from presync.state.reader import Purpose

_RECOUNT = Purpose(cost="its objects were not counted against a quota")


@dataclass(frozen=True, slots=True)
class Limit:
    """One entry of one quota's `hard`."""

    quota: Key
    name: str
    #: What the server enforces at present, and after the sync. None where it enforces nothing.
    now: Quantity | None = field(compare=False)
    then: Quantity | None = field(compare=False)
    #: What the quota's status says is in use. None where it does not say.
    reported: Quantity | None = field(compare=False)
    scopes: list[Requirement] = field(compare=False)

    def spell(self, amount: Fraction) -> str:
        """`amount` in the notation of the limit."""
        limit = self.then or self.now
        return str(Quantity(amount, limit.notation if limit else "decimal").rounded_up(3))


#: How much of each limit something uses.
Charge = dict[Limit, Fraction]


def total(charges: Iterable[Charge]) -> Charge:
    summed: Charge = {}
    for charge in charges:
        for limit, amount in charge.items():
            summed[limit] = summed.get(limit, Fraction()) + amount
    return summed


def times(charge: Charge, factor: int | Fraction) -> Charge:
    return {limit: amount * factor for limit, amount in charge.items()}


class Quotas:
    """Every quota of the `present` cluster and of the `synced` one."""

    def __init__(self, present: AdmissionState, synced: AdmissionState) -> None:
        self._present = present
        self._synced = synced
        self._limits: dict[str, list[Limit]] = {}
        self._resources: dict[Limit, Resource] = {}
        self._counted: dict[Limit, Fraction] = {}

    def limits(self, namespace: str) -> list[Limit]:
        if namespace and namespace not in self._limits:
            now, then = (
                {key_of(quota): quota for quota in state.find(QUOTA, namespace, PURPOSE)}
                for state in (self._present, self._synced)
            )
            self._limits[namespace] = [
                limit for key in now | then for limit in _limits(key, now.get(key), then.get(key))
            ]
        return self._limits.get(namespace, [])

    def charge(self, obj: Obj | None, namespace: str) -> Charge:
        if not (obj and (limits := self.limits(namespace))):
            return {}
        resource = self._synced.catalog.preferred(group_kind_of(obj))
        if resource is None:
            return {}
        used = usage(obj, resource)
        charge = {
            limit: used[limit.name].amount
            for limit in limits
            if limit.name in used and in_scopes(obj, limit.scopes)
        }
        self._resources |= dict.fromkeys(charge, resource)
        return charge

    def used(self, limit: Limit) -> Fraction:
        """What is in use before the sync, of a limit that `charge` has given."""
        return limit.reported.amount if limit.reported else self.counted(limit)

    def counted(self, limit: Limit) -> Fraction:
        """What the live objects add up to, as the quota controller counts it."""
        if limit not in self._counted:
            namespace = limit.quota.namespace
            objects = self._present.find(self._resources[limit].group_kind, namespace, _RECOUNT)
            charges = (self.charge(obj, namespace) for obj in objects)
            self._counted[limit] = total(charges).get(limit, Fraction())
        return self._counted[limit]


def _limits(key: Key, now: Obj | None, then: Obj | None) -> Iterable[Limit]:
    # The server goes by the status. A quota from a plain manifest has none, and counts as observed.
    enforced: Amounts = amounts(now, "status" if now and "status" in now else "spec", "hard")
    wanted, scopes = amounts(then, "spec", "hard"), scopes_of(then or now or {})
    reported = amounts(now, "status", "used") if now and scopes_of(now) == scopes else {}
    for name in enforced | wanted:
        yield Limit(key, name, enforced.get(name), wanted.get(name), reported.get(name), scopes)
