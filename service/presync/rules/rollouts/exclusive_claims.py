"""Claims that only one node or one Pod can hold, and that a rollout needs in two places at once."""

from presync.model import kinds
from presync.model.findings import Disruption, Finding, Remedy
from presync.model.objects import GroupKind, Key, Obj, dig, dig_map, dig_maps, name_of, strings
from presync.model.workloads import pod_spec
from presync.plan.plan import Plan
from presync.plan.replacement import wanted_pods
from presync.remedy.wording import named
from presync.rules.rollouts.autoscalers import Autoscalers
from presync.rules.rollouts.nodes import obstacle
from presync.rules.rollouts.reads import Reads
from presync.rules.rollouts.rollout import Rollout
from presync.rules.rollouts.scheduled_pod import REQUIRED, ScheduledPod, claim_names

_ONE_POD, _ONE_NODE = "ReadWriteOncePod", "ReadWriteOnce"
_CSI_DRIVER = GroupKind("storage.k8s.io", "CSIDriver")
_HOSTNAME = "kubernetes.io/hostname"
#: The built-in sources of a PersistentVolume that are attached to a node.
_DISKS = frozenset(
    {
        "awsElasticBlockStore",
        "azureDisk",
        "cinder",
        "fc",
        "gcePersistentDisk",
        "iscsi",
        "portworxVolume",
        "rbd",
        "vsphereVolume",
    }
)
#: In the name of a provisioner whose volumes are tied to one node, or need no attaching.
_UNATTACHED = ("local", "hostpath", "nfs", "no-provisioner", "lvm")


def contended(rollout: Rollout) -> Finding | None:
    spec, reads = pod_spec(rollout.workload), rollout.plan.derived(Reads)
    for name in claim_names(spec):
        if not (rival := _rival(rollout, name)):
            continue
        claim = reads.get(kinds.CLAIM, rollout.namespace, name)
        if not (claim and (mode := _exclusive_mode(claim, reads))):
            continue
        if mode == _ONE_NODE and (
            _is_shared_already(rollout, name) or _stays_on_one_node(rollout, reads.volume_of(claim))
        ):
            continue
        who, remedy, is_strategy = rival
        if mode == _ONE_POD:
            message = f"its new Pods will wait for the {mode} claim {name}, which {who} holds"
            note = "The scheduler places no second Pod that mounts it."
        else:
            message = f"its new Pods may wait for the {mode} claim {name}, which {who} holds"
            note = "The volume attaches to one node at a time, and nothing keeps the Pods on the same one."
        path = ("spec", "strategy") if is_strategy else rollout.in_pod_spec(("volumes",))
        return rollout.finding(message, path, remedy, note)
    return None


def _rival(rollout: Rollout, claim: str) -> tuple[str, Remedy, bool] | None:
    """Who will hold the claim, the remedy, and whether the strategy is at fault."""
    change, live = rollout.change, rollout.step.live
    was_mounted = live is not None and claim in claim_names(pod_spec(live))
    had = wanted_pods(live) if live and was_mounted else 0
    if rollout.kind == kinds.DAEMON_SET:
        return None
    if wanted_pods(rollout.workload) > 1 >= had:
        advice = "Run one replica, give each its own claim in a StatefulSet, or use a ReadWriteMany claim."
        return "the first of them", Remedy(advice), False
    if was_mounted and change.surge and change.removed > change.unavailable and _has_started(rollout):
        advice = "Set maxSurge to 0 and maxUnavailable to 100%, so that the old Pods stop first."
        return "an old Pod", Remedy(advice, Disruption.DOWNTIME), True
    if not was_mounted and (holder := _other_holder(rollout, claim)):
        return holder, Remedy("Give it a claim of its own, or use a ReadWriteMany claim."), False
    return None


def _other_holder(rollout: Rollout, claim: str) -> str:
    """A Pod that stays, or else the first of the sync's workloads that will mount the claim for good."""
    for pod in rollout.plan.derived(Reads).staying(rollout.namespace):
        if pod.node and claim in claim_names(pod.spec):
            return f"the Pod {name_of(pod.object)}"
    first = rollout.plan.derived(_first_users).get((rollout.namespace, claim))
    is_other = first and first != rollout.step.key and not rollout.runs_to_completion
    return f"a Pod of the {named(first)}" if first and is_other else ""


def _first_users(plan: Plan) -> dict[tuple[str, str], Key]:
    """By namespace and claim. A workload that is live comes before a new one."""
    users: dict[tuple[str, str], Key] = {}
    steps = plan.of_kind(kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.ROLLOUT)
    for step in sorted(steps, key=lambda step: step.live is None):
        if step.predicted and wanted_pods(step.predicted):
            for name in claim_names(pod_spec(step.predicted)):
                users.setdefault((step.key.namespace, name), step.key)
    return users


def _has_started(rollout: Rollout) -> bool:
    """Whether an old Pod has got as far as a node. With no Pod in sight, the workload's word counts."""
    return not rollout.pods or any(
        dig(pod, "spec", "nodeName") or dig(pod, "status", "phase") == "Running" for pod in rollout.pods
    )


def _exclusive_mode(claim: Obj, reads: Reads) -> str:
    """As the VolumeRestrictions plugin, and `IsMultiAttachAllowed`, which goes by the volume's own modes."""
    if _ONE_POD in strings(dig(claim, "spec", "accessModes")):
        return _ONE_POD
    volume = reads.volume_of(claim)
    modes = set(strings(dig(volume or claim, "spec", "accessModes")))
    if _ONE_NODE not in modes or modes & {"ReadWriteMany", "ReadOnlyMany"}:
        return ""
    if volume and not dig(volume, "spec", "csi"):
        return "" if _DISKS.isdisjoint(dig_map(volume, "spec")) else _ONE_NODE
    if not (driver := dig(volume, "spec", "csi", "driver")):
        name = dig(claim, "spec", "storageClassName")
        driver = dig(reads.get(kinds.STORAGE_CLASS, "", name), "provisioner") or name
        if any(word in str(driver) for word in _UNATTACHED):
            return ""
    return "" if dig(reads.get(_CSI_DRIVER, "", driver), "spec", "attachRequired") is False else _ONE_NODE


def _is_shared_already(rollout: Rollout, claim: str) -> bool:
    """Pods that run with it on two nodes show that its driver does not keep to the access mode."""
    running = [ScheduledPod(pod) for pod in rollout.pods if dig(pod, "status", "phase") == "Running"]
    return len({pod.node for pod in running if claim in claim_names(pod.spec)}) > 1


def _stays_on_one_node(rollout: Rollout, volume: Obj | None) -> bool:
    pod = ScheduledPod({"spec": pod_spec(rollout.workload)})
    if pod.node or dig(pod.spec, "nodeSelector", _HOSTNAME):
        return True
    if any(term.topology_key == _HOSTNAME for term in pod.affinity):
        return True
    own, volumes = dig(pod.spec, "affinity", "nodeAffinity", REQUIRED), [volume] if volume else []
    if _names_one_host(own) or _names_one_host(dig(volume, "spec", "nodeAffinity", "required")):
        return True
    nodes, autoscalers = rollout.plan.derived(Reads).nodes, rollout.plan.derived(Autoscalers)
    if not nodes or autoscalers.is_served or autoscalers.has_left_marks:
        return False
    usable = {node.name for node in nodes if not obstacle(pod, node, volumes)}
    held = {ScheduledPod(each).node for each in rollout.pods}
    return len(usable | held) <= 1 or not usable


def _names_one_host(node_selector: object) -> bool:
    """Drivers of local volumes have their own labels for a node, such as `topology.topolvm.io/node`."""
    terms = dig_maps(node_selector, "nodeSelectorTerms")
    return len(terms) == 1 and any(
        each.get("operator") == "In"
        and len(strings(each.get("values"))) == 1
        and str(each.get("key")).endswith(("/hostname", "/node", "/nodename", "metadata.name"))
        for each in (*dig_maps(terms[0], "matchExpressions"), *dig_maps(terms[0], "matchFields"))
    )
