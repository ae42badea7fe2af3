"""The live Pods of each workload, and which of them its new template leaves running."""

from collections import defaultdict

from presync.model import kinds
from presync.model.objects import Key, Obj, dig, dig_map, labels_of, name_of
from presync.model.paths import differences
from presync.model.workloads import controller_of, former_owner, is_over, pod_template
from presync.plan.plan import Action, Plan, Step
from presync.plan.replacement import Replacement, replacement, wanted_pods
from presync.state.base import Query

_HASH_LABELS = {"pod-template-hash": kinds.DEPLOYMENT, "rollouts-pod-template-hash": kinds.ROLLOUT}
_REVERTED = "it goes back to a ReplicaSet whose Pods still run"


class RunningPods:
    """Orphans count for the workload that will adopt them."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._by_owner: dict[str, dict[tuple[str, str], list[Obj]]] = {}
        self._replica_sets: dict[str, dict[tuple[str, str], list[Obj]]] = {}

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

    def replacement(self, step: Step) -> Replacement:
        """A return to an earlier template, as from a stuck rollout, keeps the Pods that still have it."""
        change = replacement(step, self.count(step))
        if not (change.created and change.removed and (kept := min(len(self.kept(step)), change.created))):
            return change
        return change._replace(
            created=change.created - kept,
            removed=change.removed - kept,
            must_run=max(change.must_run - kept, 0),
            deferred=_REVERTED if kept == change.created else "",
        )

    def is_reverted(self, step: Step) -> bool:
        """Whether it goes back to a ReplicaSet that has all the Pods that it wants."""
        return bool(self.kept(step)) and self.replacement(step).deferred == _REVERTED

    def kept(self, step: Step) -> list[Obj]:
        """The Pods of the ReplicaSet that it goes back to."""
        pods = self.of(step.key)
        if not (pods and (current := self.replica_set(step))):
            return []
        return [pod for pod in pods if dig(controller_of(pod), "name") == name_of(current)]

    def replica_set(self, step: Step) -> Obj | None:
        """The live ReplicaSet that has the workload's new template, as `FindNewReplicaSet`."""
        if step.action is not Action.UPDATE or step.key.group_kind not in _HASH_LABELS.values():
            return None
        namespace, template = step.key.namespace, pod_template(step.predicted or {})
        if namespace not in self._replica_sets:
            by_owner = self._replica_sets[namespace] = defaultdict(list)
            for each in self._plan.reader.find(Query(kinds.REPLICA_SET, namespace)):
                if owner := controller_of(each):
                    by_owner[str(owner.get("kind")), str(owner.get("name"))].append(each)
        own = self._replica_sets[namespace].get((step.key.kind, step.key.name), ())
        return next((each for each in own if _equal_but_for_hash(pod_template(each), template)), None)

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


def _equal_but_for_hash(old: Obj, new: Obj) -> bool:
    if old.get("spec") != new.get("spec"):
        return False
    return all(
        path[:2] == ("metadata", "labels") and path[-1] in _HASH_LABELS
        for path, _, _ in differences(old, new)
    )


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
