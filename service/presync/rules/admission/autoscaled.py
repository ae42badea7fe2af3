"""A workload's step, with the replicas that its autoscaler will raise it to."""

from dataclasses import replace

from presync.model import kinds
from presync.model.objects import Obj, dig, dig_map, key_of
from presync.model.paths import replaced
from presync.model.workloads import replicas
from presync.plan.plan import Action, Plan, Step
from presync.rules.admission.write_quota import quotas_of

_Target = tuple[str, str]


class AutoscalerMinimums:
    """Only a quota cares how many Pods there are, so autoscalers are read only where there is one."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._by_namespace: dict[str, dict[_Target, Obj]] = {}

    def raised(self, step: Step) -> Step:
        """An unchanged workload counts as updated if this sync brings or changes its autoscaler."""
        key, workload = step.key, step.predicted
        if workload is None or not (autoscaler := self._in(key.namespace).get((key.kind, key.name))):
            return step
        least = dig(autoscaler, "spec", "minReplicas")
        # An autoscaler leaves alone a workload that is scaled to zero.
        if not (isinstance(least, int) and 0 < replicas(workload) < least):
            return step
        action = step.action
        if action is Action.LEAVE:
            own = self._plan.by_key.get(key_of(autoscaler))
            if own is None or own.action is Action.LEAVE:
                return step
            action = Action.UPDATE
        return replace(step, action=action, predicted=replaced(workload, ("spec", "replicas"), least))

    def _in(self, namespace: str) -> dict[_Target, Obj]:
        if namespace not in self._by_namespace:
            is_limited = self._plan.derived(quotas_of).limits(namespace)
            autoscalers = self._plan.after(kinds.AUTOSCALER, namespace) if is_limited else []
            self._by_namespace[namespace] = {_target(each): each for each in autoscalers}
        return self._by_namespace[namespace]


def _target(autoscaler: Obj) -> _Target:
    target = dig_map(autoscaler, "spec", "scaleTargetRef")
    return str(target.get("kind")), str(target.get("name"))
