"""What else breaks if a sync goes ahead although some of its objects are refused."""

from collections import defaultdict
from collections.abc import Iterator

from presync.model import kinds
from presync.model.apply import Role
from presync.model.objects import Key
from presync.plan.plan import Action, Plan, Step
from presync.remedy.wording import named
from presync.rules.selectors.namespace_change import NamespaceChange, namespace_changes
from presync.rules.selectors.service_loses_pods import backends

_WRITES = (Action.CREATE, Action.UPDATE, Action.RECREATE)


def half_way_notes(plan: Plan, step: Step) -> list[str]:
    """The notes for the finding on one refused object."""
    return plan.attempt("the notes on a partial sync", lambda: plan.derived(HalfWay).notes(step), [])


class HalfWay:
    """The state after a sync that applied all but its refused objects."""

    def __init__(self, plan: Plan) -> None:
        self._outages: dict[Key, list[str]] = defaultdict(list)
        self._applied = 0
        if not plan.applier.applies_partly:
            return
        self._applied = sum(each.action in _WRITES and not _is_refused(each) for each in plan.steps)
        refused = [step for step in plan.of_kind(*kinds.WORKLOADS, kinds.SERVICE) if _is_refused(step)]
        for namespace, change in plan.derived(namespace_changes).items():
            if here := [step for step in refused if step.key.namespace == namespace]:
                for cause, service in _emptied(change, here):
                    self._outages[cause].append(
                        f"If the sync runs all the same, {named(service)} is left with no endpoints: only "
                        "one side of the change to its selector and its Pods' labels is applied."
                    )

    def notes(self, step: Step) -> list[str]:
        if step.key in self._outages or not (self._applied and step.live) or step.role is not Role.RESOURCE:
            return self._outages.get(step.key, [])
        others = "1 other object" if self._applied == 1 else f"{self._applied} other objects"
        return [f"If the sync runs all the same, it may change {others} and leave the app half upgraded."]


def _is_refused(step: Step) -> bool:
    return bool(step.create_refusals if step.action is Action.RECREATE else step.refusals)


def _emptied(change: NamespaceChange, refused: list[Step]) -> Iterator[tuple[Key, Key]]:
    """Each Service that has Pods before and after a whole sync but not after half of one, and the cause."""
    unchanged = {step.key: step.live for step in refused}
    half = change.after_with(unchanged)
    for key in half.of_kind(kinds.SERVICE):
        if key in change.live and not backends(half, key) and backends(change.before, key):
            involved = (key, *(workload.key for workload in backends(change.after, key)))
            yield from ((cause, key) for cause in involved if cause in unchanged)
