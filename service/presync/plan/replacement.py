"""How many Pods a workload's controller creates and removes because of one step, and in which order."""

from typing import NamedTuple

from presync.model import kinds
from presync.model.objects import Obj, dig, dig_map, group_kind_of
from presync.model.workloads import pod_spec, pod_template, replicas
from presync.plan.plan import Action, Step

_QUARTER = "25%"
#: With a change to these, a DaemonSet's status no longer says how many Pods it will have.
_PLACEMENT = ("affinity", "nodeName", "nodeSelector", "tolerations")


class Replacement(NamedTuple):
    """What a controller does about its workload's new spec."""

    created: int = 0
    #: How many of the running Pods go.
    removed: int = 0
    #: How many Pods more than its replicas it may have on the way.
    surge: int = 0
    #: How many old Pods it may stop before a new one is ready.
    unavailable: int = 0
    #: Why it creates no Pod yet although its template is new, as a clause.
    deferred: str = ""
    #: How many Pods, old or new, must still be ready once an old one has stopped.
    must_run: int = 0

    @property
    def stops_all(self) -> bool:
        """Whether every running Pod goes before a new one has to start."""
        return bool(self.created) and self.unavailable >= self.removed > 0 and not self.must_run


def wanted_pods(workload: Obj) -> int:
    """How many Pods it runs at a time. Of a DaemonSet's, presync knows only what its status says."""
    kind = group_kind_of(workload)
    if kind == kinds.DAEMON_SET:
        status = dig_map(workload, "status")
        return _integer(status.get("desiredNumberScheduled"), 1) if "observedGeneration" in status else 1
    if kind not in (kinds.JOB, kinds.CRON_JOB):
        return replicas(workload)
    spec = dig_map(workload, "spec", *(("jobTemplate", "spec") if kind == kinds.CRON_JOB else ()))
    if spec.get("suspend") or dig(workload, "spec", "suspend"):
        return 0
    parallelism = _integer(spec.get("parallelism"), 1)
    return min(parallelism, _integer(spec.get("completions"), parallelism))


def replacement(step: Step, running: int) -> Replacement:
    """`running` is the number of Pods that the live workload has."""
    new, old = step.predicted, step.live
    if new is None:
        return Replacement(removed=running)
    wanted = wanted_pods(new)
    is_fresh = old is None or step.action is Action.RECREATE
    is_paused = dig(new, "spec", "paused")
    is_resumed = not is_paused and dig(old, "spec", "paused")
    if old and not (is_fresh or is_resumed) and pod_template(old) == pod_template(new):
        return _scaled(old, wanted, running)
    if not wanted:
        is_daemon_set = step.key.group_kind == kinds.DAEMON_SET
        why = "no node is due to run one" if is_daemon_set else "it is suspended or scaled to zero"
        return Replacement(removed=running, deferred=why)
    if is_paused:
        return _scaled(old or new, wanted, running)._replace(deferred="its rollout is paused")
    if old is None or is_fresh:
        return Replacement(wanted, running, unavailable=running if old else 0)
    return _rolled(old, new, wanted, running)


def _scaled(old: Obj, wanted: int, running: int) -> Replacement:
    if wanted > wanted_pods(old):
        return Replacement(created=max(wanted - running, 0))
    return Replacement(removed=max(running - wanted, 0) if wanted < wanted_pods(old) else 0)


def _rolled(old: Obj, new: Obj, wanted: int, running: int) -> Replacement:
    kind = group_kind_of(new)
    strategy = dig_map(new, "spec", "strategy") or dig_map(new, "spec", "updateStrategy")
    rolling = dig_map(strategy, "rollingUpdate") or dig_map(strategy, "canary")
    if kind in (kinds.REPLICA_SET, kinds.REPLICATION_CONTROLLER) or strategy.get("type") == "OnDelete":
        return _scaled(old, wanted, running)._replace(deferred="it replaces no Pod until that is deleted")
    if kind == kinds.STATEFUL_SET:
        kept = min(_integer(rolling.get("partition"), 0), wanted)
        deferred = "its partition keeps every Pod as it is" if kept == wanted else ""
        created, removed = wanted - kept, max(running - kept, 0)
        return Replacement(created, removed, unavailable=1, deferred=deferred, must_run=max(created - 1, 0))
    if kind in (kinds.JOB, kinds.CRON_JOB):
        return Replacement(wanted)
    if strategy.get("type") == "Recreate":
        return Replacement(wanted, running, unavailable=running)
    if "blueGreen" in strategy:
        return Replacement(wanted, running, surge=wanted, must_run=wanted)
    is_daemon_set = kind == kinds.DAEMON_SET
    if is_daemon_set and any(pod_spec(old).get(field) != pod_spec(new).get(field) for field in _PLACEMENT):
        wanted = 1
    surge = _share(rolling.get("maxSurge", 0 if is_daemon_set else _QUARTER), wanted, round_up=True)
    spared = _share(rolling.get("maxUnavailable", _QUARTER), wanted, round_up=is_daemon_set)
    # As `ResolveFenceposts`: with neither a surge nor a Pod to spare, one is spared.
    spared = spared or int(not surge)
    # A DaemonSet's Pods replace each other node by node, and those for more nodes wait for none.
    counted = min(wanted, running) if is_daemon_set else wanted
    return Replacement(wanted, running, surge, spared, must_run=max(counted - spared, 0))


def _share(value: object, whole: int, *, round_up: bool) -> int:
    """As `GetScaledValueFromIntOrPercent`."""
    if isinstance(value, str) and (percent := value.removesuffix("%")).isdecimal():
        return (int(percent) * whole + 99 * round_up) // 100
    return _integer(value, 0)


def _integer(value: object, otherwise: int) -> int:
    return value if isinstance(value, int) else otherwise
