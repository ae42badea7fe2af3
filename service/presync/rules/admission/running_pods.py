"""The live Pods of each workload."""

from collections import defaultdict

from presync.model import kinds
from presync.model.objects import Key, Obj, dig, dig_map, labels_of
from presync.model.workloads import controller_of, former_owner, is_over
from presync.plan.plan import Plan, Step
from presync.plan.replacement import wanted_pods
from presync.state.base import Query

_HASH_LABELS = {"pod-template-hash": kinds.DEPLOYMENT, "rollouts-pod-template-hash": kinds.ROLLOUT}


class RunningPods:
    """Orphans count for the workload that will adopt them."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._by_owner: dict[str, dict[tuple[str, str], list[Obj]]] = {}

    def of(self, key: Key) -> list[Obj]:
        return self._in(key.namespace).get((key.kind, key.name), [])

    def count(self, step: Step) -> int:
        """Where no Pod is in sight, as in saved manifests, what the workload says of itself."""
        if step.key.group_kind in (kinds.JOB, kinds.CRON_JOB):
            return 0
        if (pods := self.of(step.key)) or step.live is None:
            return len(pods)
        if "status" not in step.live:
            return wanted_pods(step.live)
        status = dig_map(step.live, "status")
        return int(status.get("replicas") or status.get("currentNumberScheduled") or 0)

    def passing(self, namespace: str) -> list[Obj]:
        """The Pods that will end by themselves: those of Jobs, and those that are being deleted."""
        return [pod for (kind, _), pods in self._in(namespace).items() if kind in ("", "Job") for pod in pods]

    def _in(self, namespace: str) -> dict[tuple[str, str], list[Obj]]:
        if namespace not in self._by_owner:
            by_owner = self._by_owner[namespace] = defaultdict(list)
            for pod in self._plan.reader.find(Query(kinds.POD, namespace)):
                if dig(pod, "metadata", "deletionTimestamp"):
                    by_owner["", ""].append(pod)
                elif not is_over(pod) and (owner := _workload_of(pod)):
                    by_owner[owner].append(pod)
        return self._by_owner[namespace]


def _workload_of(pod: Obj) -> tuple[str, str] | None:
    """A Deployment or a Rollout names its ReplicaSets after itself and the hash that their Pods carry."""
    if not (owner := controller_of(pod)):
        former = former_owner(pod)
        return (former.kind, former.name) if former else None
    kind, name = str(owner.get("kind")), str(owner.get("name"))
    stem, _, suffix = name.rpartition("-")
    for label, workload in _HASH_LABELS.items():
        if kind == kinds.REPLICA_SET.kind and labels_of(pod).get(label) == suffix:
            return workload.kind, stem
    return kind, name
