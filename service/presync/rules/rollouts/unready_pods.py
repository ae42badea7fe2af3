"""A StatefulSet that waits for a Pod which will not become Ready by itself."""

from datetime import UTC, datetime, timedelta

from presync.model import kinds
from presync.model.findings import Command, Disruption, Finding, Remedy
from presync.model.objects import Obj, dig, dig_map, dig_maps, key_of, name_of
from presync.model.workloads import ordinals
from presync.plan.plan import Action
from presync.remedy import kubectl
from presync.remedy.wording import listing
from presync.rules.rollouts.rollout import Rollout

#: A Pod with no sign of failure may take this long to start.
_START_UP = timedelta(minutes=5)
_STARTING = (None, "", "ContainerCreating", "PodInitializing")
_LACKS_CONFIG = "CreateContainerConfigError"


def behind_unready_pod(rollout: Rollout) -> Finding | None:
    """As `processReplica`: under `OrderedReady`, no Pod is replaced or added while one is not Ready."""
    workload = rollout.workload
    if rollout.kind != kinds.STATEFUL_SET or rollout.live is None:
        return None
    strategy = dig_map(workload, "spec", "updateStrategy")
    if dig(workload, "spec", "podManagementPolicy") == "Parallel" or strategy.get("type") == "Recreate":
        return None
    now = datetime.now(UTC) if rollout.plan.reader.state.client else None
    by_name = {name_of(pod): pod for pod in rollout.pods}
    own = (by_name.get(f"{name_of(workload)}-{ordinal}") for ordinal in ordinals(workload))
    stuck = [
        (index, pod, why)
        for index, pod in enumerate(own)
        if pod and (why := _trouble(pod, now)) and not (why == _LACKS_CONFIG and _brings_config(rollout))
    ]
    if not stuck:
        return None
    names = listing(name_of(pod) for _, pod, _ in stuck)
    partition = dig(strategy, "rollingUpdate", "partition") or 0
    remedy = Remedy(f"Find out why {names} cannot become Ready, and mend that first.")
    if rollout.has_new_template and stuck[0][0] >= partition:
        remedy = Remedy(
            f"If the new template mends it, delete {names} after the sync. Its claims stay.",
            Disruption.ROLLING_RESTART,
            after=(*_from_new_template(rollout), *(kubectl.delete(key_of(pod)) for _, pod, _ in stuck[::-1])),
        )
    return rollout.finding(
        f"its rollout will not start while the Pod {name_of(stuck[0][1])} is not Ready ({stuck[0][2]})",
        ("spec", "podManagementPolicy"),
        remedy,
        "Under OrderedReady, the controller replaces no Pod until all are Ready, not even the broken one.",
    )


def _from_new_template(rollout: Rollout) -> tuple[Command, ...]:
    """Without a `rollingUpdate`, `newVersionedStatefulSetPod` may make a deleted Pod from the old one."""
    strategy = dig_map(rollout.workload, "spec", "updateStrategy")
    if strategy.get("type") != "RollingUpdate" or "rollingUpdate" in strategy:
        return ()
    patch = {"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}}
    return (kubectl.patch(rollout.step.key, "merge", patch),)


def _trouble(pod: Obj, now: datetime | None) -> str:
    """Why the Pod is not Ready. Empty if it is, or if it may just be starting. Saved state has no `now`."""
    conditions = {str(each.get("type")): each for each in dig_maps(pod, "status", "conditions")}
    if dig(conditions, "Ready", "status") == "True":
        return ""
    statuses = dig_maps(pod, "status", "initContainerStatuses") + dig_maps(pod, "status", "containerStatuses")
    for status in statuses:
        if (reason := dig(status, "state", "waiting", "reason")) not in _STARTING:
            return str(reason)
        if dig(status, "state", "terminated", "exitCode") or (
            not status.get("ready") and (status.get("restartCount") or 0) > 1
        ):
            return "a container keeps failing"
    if dig(conditions, "PodScheduled", "reason") == "Unschedulable":
        return "Unschedulable"
    if "Ready" not in conditions or (now and _is_recent(conditions["Ready"].get("lastTransitionTime"), now)):
        return ""
    if dig(pod, "status", "phase") == "Running":
        return "a probe does not pass"
    return "its containers have not started" if now else ""


def _is_recent(timestamp: object, now: datetime) -> bool:
    try:
        return now - datetime.fromisoformat(str(timestamp)) < _START_UP
    except (TypeError, ValueError):
        return False


def _brings_config(rollout: Rollout) -> bool:
    return any(
        step.action in (Action.CREATE, Action.UPDATE) and step.key.namespace == rollout.namespace
        for step in rollout.plan.of_kind(kinds.CONFIG_MAP, kinds.SECRET)
    )
