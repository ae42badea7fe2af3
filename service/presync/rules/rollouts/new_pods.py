"""A rollout's Pods as the scheduler will get them."""

from presync.model import kinds
from presync.model.objects import GroupKind, Obj, dig, dig_map, dig_maps, labels_of, with_metadata
from presync.model.workloads import CONTROLLER_LABELS, pod_spec
from presync.rules.admission.findings import unknown_paths
from presync.rules.admission.phases import ControllersByPhase, runs_first
from presync.rules.rollouts.reads import Reads
from presync.rules.rollouts.rollout import Rollout
from presync.rules.rollouts.scheduled_pod import ScheduledPod

_DEVICE_CLASS = GroupKind("resource.k8s.io", "DeviceClass")
_DEVICE_PREFIX = "deviceclass.resource.kubernetes.io/"


def new_pod(rollout: Rollout) -> ScheduledPod | None:
    """After admission. None if that refuses it, or if the default scheduler will not place it."""
    plan, step = rollout.plan, rollout.step
    if rollout.kind == kinds.POD:
        pod = rollout.workload
    else:
        phases = plan.derived(ControllersByPhase)
        controllers = phases.before_resources if runs_first(plan, step) else phases.synced
        creation = controllers.pod(rollout.workload, unknown_paths(step), rollout.live)
        if creation is None or any(each.certain for each in creation.refusals):
            return None
        pod = _like_its_forerunners(creation.object, rollout)
    specs = [dig_map(each, "spec") for each in (pod, *rollout.pods[:1])]
    if specs[0].get("schedulingGates") or any(
        spec.get("schedulerName") not in (None, "", "default-scheduler") for spec in specs
    ):
        return None
    return _without_devices(ScheduledPod(pod), plan.derived(Reads))


def old_pod(rollout: Rollout) -> ScheduledPod | None:
    """One more Pod of the live template."""
    live = rollout.live
    if live is None or not (creation := rollout.plan.derived(ControllersByPhase).present.pod(live)):
        return None
    labels = labels_of(creation.object) if rollout.has_new_template else {}
    earlier = {key: f"{value}-old" for key, value in labels.items() if key in CONTROLLER_LABELS}
    return ScheduledPod(with_metadata(creation.object, labels=earlier))


def _like_its_forerunners(pod: Obj, rollout: Rollout) -> Obj:
    """With the tolerations that a webhook gave the running Pods, and their hash if the template stays."""
    if not (rollout.pods and rollout.live):
        return pod
    running, written = rollout.pods[0], dig_maps(pod_spec(rollout.live), "tolerations")
    given = [each for each in dig_maps(running, "spec", "tolerations") if each not in written]
    pod = pod | {"spec": pod["spec"] | {"tolerations": dig_maps(pod, "spec", "tolerations") + given}}
    return pod if rollout.has_new_template else with_metadata(pod, labels=labels_of(running))


def _without_devices(pod: ScheduledPod, reads: Reads) -> ScheduledPod:
    """A DeviceClass may provide an extended resource that no node lists as allocatable."""
    if extended := [name for name in pod.requests if "/" in name]:
        provided = [dig(each, "spec", "extendedResourceName") for each in reads.find(_DEVICE_CLASS, "")]
        for name in extended:
            if name in provided or name.startswith(_DEVICE_PREFIX):
                del pod.requests[name]
    return pod
