"""The Pods and claims that a workload's controller will create, and the account that it sends them as."""

from presync.model import kinds
from presync.model.objects import Obj, dig, dig_map, dig_maps, group_kind_of, name_of, namespace_of
from presync.model.users import UserInfo
from presync.model.workloads import GENERATED, ordinals, pod_labels, pod_template

#: The account that creates each kind's Pods, and the kind that owns them.
_CONTROLLERS = {
    kinds.DEPLOYMENT: ("replicaset-controller", kinds.REPLICA_SET),
    kinds.ROLLOUT: ("replicaset-controller", kinds.REPLICA_SET),
    kinds.REPLICA_SET: ("replicaset-controller", kinds.REPLICA_SET),
    kinds.REPLICATION_CONTROLLER: ("replication-controller", kinds.REPLICATION_CONTROLLER),
    kinds.STATEFUL_SET: ("statefulset-controller", kinds.STATEFUL_SET),
    kinds.DAEMON_SET: ("daemon-set-controller", kinds.DAEMON_SET),
    kinds.JOB: ("job-controller", kinds.JOB),
    kinds.CRON_JOB: ("job-controller", kinds.JOB),
}
POD_MAKERS = tuple(_CONTROLLERS)
_USERS = {kind: UserInfo.service_account("kube-system", name) for kind, (name, _) in _CONTROLLERS.items()}
EPHEMERAL_USER = UserInfo.service_account("kube-system", "ephemeral-volume-controller")

#: A template's hash has nine or ten characters, and seldom fewer.
_HASH = "5d8f7c9b64"
_SCHEDULED = "29000000"
_UID = "00000000-0000-4000-8000-000000000000"
#: What `AddOrUpdateDaemonPodTolerations` adds.
_DAEMON_TAINTS = {
    "not-ready": "NoExecute",
    "unreachable": "NoExecute",
    "disk-pressure": "NoSchedule",
    "memory-pressure": "NoSchedule",
    "pid-pressure": "NoSchedule",
    "unschedulable": "NoSchedule",
}


def controller_user(workload: Obj) -> UserInfo:
    return _USERS[group_kind_of(workload)]


def pod_of(workload: Obj) -> Obj | None:
    """One Pod as its controller sends it, as `GetPodFromTemplate` does. None if `workload` makes none.

    Hashes and the owner's uid are stand-ins. Only a StatefulSet's Pod has a name, which may be taken.
    """
    kind, template = group_kind_of(workload), pod_template(workload)
    if kind not in _CONTROLLERS or not isinstance(template.get("spec"), dict):
        return None
    name = name_of(workload) or f"{str(dig(workload, 'metadata', 'generateName'))[:58]}bcdfg"
    owner = _CONTROLLERS[kind][1]
    if owner != kind:
        name = f"{name}-{_SCHEDULED if kind == kinds.CRON_JOB else _HASH}"
    reference = {
        "apiVersion": f"{owner.group}/v1".removeprefix("/"),
        "kind": owner.kind,
        "name": name,
        "uid": _UID,
        "controller": True,
        "blockOwnerDeletion": True,
    }
    metadata = {
        "generateName": f"{name[:240]}-",
        "namespace": namespace_of(workload),
        "labels": _labels(workload, name),
        "ownerReferences": [reference],
    }
    for field in ("annotations", "finalizers"):
        if value := dig(template, "metadata", field):
            metadata[field] = value
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
    if kind == kinds.STATEFUL_SET:
        return _with_identity(pod, workload)
    return _with_daemon_tolerations(pod) if kind == kinds.DAEMON_SET else pod


def claims_of(stateful_set: Obj, ordinal: int) -> list[Obj]:
    """One Pod's claims in the order of their templates, as `getPersistentVolumeClaims` makes them."""
    claims = []
    for template in dig_maps(stateful_set, "spec", "volumeClaimTemplates"):
        metadata = dig_map(template, "metadata") | {
            "name": f"{name_of(template)}-{name_of(stateful_set)}-{ordinal}",
            "namespace": namespace_of(stateful_set),
            "labels": dig_map(template, "metadata", "labels")
            | dig_map(stateful_set, "spec", "selector", "matchLabels"),
        }
        spec = dig_map(template, "spec")
        claims.append({"apiVersion": "v1", "kind": kinds.CLAIM.kind, "metadata": metadata, "spec": spec})
    return claims


def ephemeral_claim(pod: Obj, volume: Obj) -> Obj | None:
    """The claim that the ephemeral volume controller makes for this volume of a Pod, if any."""
    if not (template := dig_map(volume, "ephemeral", "volumeClaimTemplate")):
        return None
    owner = name_of(pod) or f"{str(dig(pod, 'metadata', 'generateName'))[:58]}bcdfg"
    place = {"name": f"{owner}-{volume.get('name')}", "namespace": namespace_of(pod)}
    metadata = dig_map(template, "metadata") | place
    return {
        "apiVersion": "v1",
        "kind": kinds.CLAIM.kind,
        "metadata": metadata,
        "spec": dig_map(template, "spec"),
    }


def _labels(workload: Obj, owner: str) -> Obj:
    # A revision's name is its StatefulSet's and a hash.
    revision = f"{owner}-{_HASH}" if workload["kind"] == kinds.STATEFUL_SET.kind else _HASH
    values = {
        "controller-revision-hash": revision,
        "pod-template-generation": "1",
        "controller-uid": _UID,
        "job-name": owner,
    }
    named = workload if name_of(workload) else workload | {"metadata": {"name": owner}}
    return {
        label: values.get(label.rpartition("/")[2], _HASH) if value == GENERATED else value
        for label, value in pod_labels(named)[0].items()
    }


def _with_identity(pod: Obj, stateful_set: Obj) -> Obj:
    """As `initIdentity` and `updateStorage`, for the first ordinal."""
    ordinal = ordinals(stateful_set).start
    name = f"{name_of(stateful_set)}-{ordinal}"
    templates = dig_maps(stateful_set, "spec", "volumeClaimTemplates")
    claimed = {
        name_of(template): {"name": name_of(template), "persistentVolumeClaim": {"claimName": name_of(claim)}}
        for template, claim in zip(templates, claims_of(stateful_set, ordinal), strict=True)
    }
    own = [volume for volume in dig_maps(pod, "spec", "volumes") if volume.get("name") not in claimed]
    identity = {
        "hostname": name,
        "subdomain": dig(stateful_set, "spec", "serviceName"),
        # The controller puts the claims first. Last, they leave the template's volumes at their own paths.
        "volumes": [*own, *claimed.values()],
    }
    spec = {
        field: value for field, value in (pod["spec"] | identity).items() if value or field not in identity
    }
    return pod | {"metadata": pod["metadata"] | {"name": name}, "spec": spec}


def _with_daemon_tolerations(pod: Obj) -> Obj:
    taints = _DAEMON_TAINTS | (
        {"network-unavailable": "NoSchedule"} if pod["spec"].get("hostNetwork") else {}
    )
    own = dig_maps(pod, "spec", "tolerations")
    added = (
        {"key": f"node.kubernetes.io/{taint}", "operator": "Exists", "effect": effect}
        for taint, effect in taints.items()
    )
    return pod | {"spec": pod["spec"] | {"tolerations": own + [each for each in added if each not in own]}}
