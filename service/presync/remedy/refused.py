"""A refused update, and what a remedy needs to know about it."""

from collections.abc import Sequence

from presync.apiserver.server import ApiServer
from presync.lazy import cached_property
from presync.model import kinds, workloads
from presync.model.apply import Cause, Prediction, Refusal
from presync.model.findings import Disruption
from presync.model.objects import Key, Obj, dig
from presync.model.paths import differences, spell
from presync.plan.plan import Plan, Step
from presync.remedy.wording import listing

#: The workloads that roll their Pods when the template changes.
ROLLING = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)


class NoSafeWayError(Exception):
    """No commands lead through this change. `cost` is what it takes to make it all the same."""

    def __init__(self, advice: str, cost: Disruption) -> None:
        super().__init__(advice)
        self.advice = advice
        self.cost = cost


class Refused:
    """A step whose update the API server refuses."""

    def __init__(self, plan: Plan, step: Step) -> None:
        assert step.treatment is not None
        self.plan = plan
        self.step = step
        self.key: Key = step.key
        self.live: Obj = step.live or {}
        self.treatment = step.treatment

    @cached_property
    def creation(self) -> Prediction:
        """A fresh create. Unlike an update, it keeps nothing that others added to the live object."""
        return self.plan.derived(api_server).apply(self.treatment, None)

    @property
    def fresh(self) -> Obj:
        return self.creation.object

    @property
    def immutable(self) -> Sequence[Refusal]:
        return [refusal for refusal in self.step.refusals if refusal.cause is Cause.IMMUTABLE]

    @property
    def fields(self) -> str:
        """The immutable fields at fault, as a sentence names them."""
        depth = 2 if self.key.group_kind in kinds.WORKLOADS else None
        return listing(spell(refusal.path[:depth]) for refusal in self.immutable)

    def changes(self, *path: str) -> bool:
        return differ(self.live, self.fresh, *path)


def api_server(plan: Plan) -> ApiServer:
    return ApiServer(plan.reader, {step.key: step.manifest.object for step in plan.steps if step.manifest})


def differ(old: Obj, new: Obj, *path: str) -> bool:
    return any(differences(dig(old, *path), dig(new, *path)))


def waits_for_deletion(workload: Obj) -> bool:
    return bool(dig(workload, "spec", "updateStrategy", "type") == "OnDelete")


def rollout(key: Key, old: Obj, new: Obj) -> Disruption:
    """What the controller does to the Pods of `old` once it has `new`."""
    if key.group_kind not in ROLLING or workloads.replicas(old) == 0 or waits_for_deletion(new):
        return Disruption.NONE
    if not differ(old, new, "spec", "template"):
        return Disruption.NONE
    stops_all = dig(new, "spec", "strategy", "type") == "Recreate"
    return Disruption.DOWNTIME if stops_all else Disruption.ROLLING_RESTART


def worst(*disruptions: Disruption) -> Disruption:
    return max(disruptions, key=list(Disruption).index)
