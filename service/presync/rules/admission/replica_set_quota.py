"""The ReplicaSets that a sync's Deployments will create, against the quotas that count them."""

from collections.abc import Iterable, Iterator

from presync.model import kinds
from presync.model.findings import Severity
from presync.model.objects import Obj, dig
from presync.model.workloads import pod_template
from presync.plan.plan import Plan, Step
from presync.rules.admission.findings import Denied
from presync.rules.admission.running_pods import RunningPods
from presync.rules.admission.write_quota import exceeded, quotas_of

_REPLICA_SET: Obj = {"apiVersion": "apps/v1", "kind": kinds.REPLICA_SET.kind}
_NOTE = "Its rollout does not start until an old ReplicaSet is gone."
_ADVICE = "Lower revisionHistoryLimit, delete ReplicaSets that have no Pods, or have the quota raised."


def replica_sets_over_quota(plan: Plan, namespace: str, steps: Iterable[Step]) -> Iterator[Denied]:
    """It only warns, since another rollout's end, or a prune, may yet make room."""
    quotas = plan.derived(quotas_of)
    limits = quotas.charge(_REPLICA_SET, namespace)
    makers = [step for step in steps if _makes_one(plan, step)] if limits else []
    for limit in limits:
        if limit.then:
            room = max(int(limit.then.amount - quotas.used(limit)), 0)
            denial = exceeded(limit, limit.then)._replace(advice=_ADVICE)
            yield from (
                Denied(step, denial, Severity.WARN, "its new ReplicaSet", _NOTE) for step in makers[room:]
            )


def _makes_one(plan: Plan, step: Step) -> bool:
    old, new = step.live, step.predicted
    if new is None or step.key.group_kind != kinds.DEPLOYMENT or dig(new, "spec", "paused"):
        return False
    may_be_new = old is None or dig(old, "spec", "paused") or pod_template(old) != pod_template(new)
    return bool(may_be_new) and plan.derived(RunningPods).replica_set(step) is None
