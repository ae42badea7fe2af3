"""The defaults that OpenAPI does not state, by Go type. See pkg/apis/*/v1/defaults.go in Kubernetes.

A computed default runs on a struct that was just built, after those of its parts. It may set that
struct's own fields, but replaces anything deeper, which may be shared with the live object.
"""

import base64
import re
from collections.abc import Callable

from presync.apiserver.builtin.core.pod_spec.resources import with_pod_requests
from presync.model.objects import Obj, dig, dig_map

#: Maps whose quantities are rounded up to a thousandth.
RESOURCE_LISTS = frozenset(
    {"limits", "requests", "capacity", "hard", "overhead", "max", "min", "default", "defaultRequest"}
)

#: Near enough to what ParseImageName reads. Any other image counts as having no tag.
_IMAGE = re.compile(
    r"(?:[\w\[][-.:\w\]]*/)?[a-z0-9](?:[-._/a-z0-9]*[a-z0-9])?(?::\w[-.\w]*)?(?:@.+)?", re.ASCII
)
_RBAC = "rbac.authorization.k8s.io"
_FILE_MODE = {"defaultMode": 0o644}
_CONTAINER = {"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}
_ROLLOUT = {"replicas": 1, "revisionHistoryLimit": 10}
_RBD = {"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"}
_SCALE_IO = {"storageMode": "ThinProvisioned", "fsType": "xfs"}
_MATCHING = {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}
_WEBHOOK = {"failurePolicy": "Fail", "timeoutSeconds": 10, **_MATCHING}
_DEVICES = {"allocationMode": "ExactCount"}

CONSTANTS: dict[str, Obj] = {
    "core.v1.PodSpec": {
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    },
    "core.v1.Container": _CONTAINER,
    "core.v1.EphemeralContainer": _CONTAINER,
    "core.v1.Probe": {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3},
    "core.v1.HTTPGetAction": {"path": "/", "scheme": "HTTP"},
    "core.v1.GRPCAction": {"service": ""},
    "core.v1.FileKeySelector": {"optional": False},
    "core.v1.ObjectFieldSelector": {"apiVersion": "v1"},
    "core.v1.SecretVolumeSource": _FILE_MODE,
    "core.v1.ConfigMapVolumeSource": _FILE_MODE,
    "core.v1.DownwardAPIVolumeSource": _FILE_MODE,
    "core.v1.ProjectedVolumeSource": _FILE_MODE,
    "core.v1.ServiceAccountTokenProjection": {"expirationSeconds": 3600},
    "core.v1.HostPathVolumeSource": {"type": ""},
    "core.v1.ISCSIVolumeSource": {"iscsiInterface": "default"},
    "core.v1.ISCSIPersistentVolumeSource": {"iscsiInterface": "default"},
    "core.v1.RBDVolumeSource": _RBD,
    "core.v1.RBDPersistentVolumeSource": _RBD,
    "core.v1.ScaleIOVolumeSource": _SCALE_IO,
    "core.v1.ScaleIOPersistentVolumeSource": _SCALE_IO,
    "core.v1.AzureDiskVolumeSource": {
        "cachingMode": "ReadWrite",
        "fsType": "ext4",
        "kind": "Shared",
        "readOnly": False,
    },
    "core.v1.PersistentVolumeClaimSpec": {"volumeMode": "Filesystem"},
    "core.v1.PersistentVolumeClaimStatus": {"phase": "Pending"},
    "core.v1.PersistentVolumeSpec": {"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"},
    "core.v1.ReplicationControllerSpec": {"replicas": 1},
    "core.v1.Secret": {"type": "Opaque"},
    "core.v1.ServiceSpec": {"type": "ClusterIP", "sessionAffinity": "None"},
    "core.v1.EndpointPort": {"protocol": "TCP"},
    "apps.v1.DeploymentSpec": {**_ROLLOUT, "progressDeadlineSeconds": 600},
    "apps.v1.DeploymentStrategy": {"type": "RollingUpdate"},
    "apps.v1.DaemonSetSpec": {"revisionHistoryLimit": 10},
    "apps.v1.DaemonSetUpdateStrategy": {"type": "RollingUpdate"},
    "apps.v1.ReplicaSetSpec": {"replicas": 1},
    "apps.v1.StatefulSetSpec": {**_ROLLOUT, "podManagementPolicy": "OrderedReady"},
    "batch.v1.CronJobSpec": {
        "concurrencyPolicy": "Allow",
        "suspend": False,
        "successfulJobsHistoryLimit": 3,
        "failedJobsHistoryLimit": 1,
    },
    "batch.v1.PodFailurePolicyOnPodConditionsPattern": {"status": "True"},
    "autoscaling.v1.HorizontalPodAutoscalerSpec": {"minReplicas": 1},
    "autoscaling.v2.HorizontalPodAutoscalerSpec": {
        "minReplicas": 1,
        "metrics": [
            {
                "type": "Resource",
                "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}},
            }
        ],
    },
    "discovery.v1.EndpointPort": {"name": "", "protocol": "TCP"},
    "networking.v1.NetworkPolicyPort": {"protocol": "TCP"},
    "networking.v1.IngressClassParametersReference": {"scope": "Cluster"},
    "rbac.v1.RoleRef": {"apiGroup": _RBAC},
    "scheduling.v1.PriorityClass": {"preemptionPolicy": "PreemptLowerPriority"},
    "storage.v1.StorageClass": {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"},
    "storage.v1.CSIDriverSpec": {
        "attachRequired": True,
        "podInfoOnMount": False,
        "storageCapacity": False,
        "requiresRepublish": False,
        "seLinuxMount": False,
        "fsGroupPolicy": "ReadWriteOnceWithFSType",
        "volumeLifecycleModes": ["Persistent"],
    },
    "resource.v1.ExactDeviceRequest": _DEVICES,
    "resource.v1.DeviceSubRequest": _DEVICES,
    "admissionregistration.v1.ValidatingWebhook": _WEBHOOK,
    "admissionregistration.v1.MutatingWebhook": {**_WEBHOOK, "reinvocationPolicy": "Never"},
    "admissionregistration.v1.RuleWithOperations": {"scope": "*"},
    "admissionregistration.v1.NamedRuleWithOperations": {"scope": "*"},
    "admissionregistration.v1.MatchResources": _MATCHING,
    "admissionregistration.v1.ValidatingAdmissionPolicySpec": {"failurePolicy": "Fail"},
    "admissionregistration.v1.ServiceReference": {"port": 443},
    "apiregistration.v1.ServiceReference": {"port": 443},
    "apiextensions.v1.ServiceReference": {"port": 443},
    "apiextensions.v1.CustomResourceDefinitionSpec": {"conversion": {"strategy": "None"}},
}


def _pull_policy(image: str) -> str:
    name, _, digest = image.partition("@")
    if not _IMAGE.fullmatch(image) or len(name if "/" in name else f"library/{name}") > 255:
        return "IfNotPresent"
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"


def _container(container: Obj) -> None:
    if "imagePullPolicy" not in container:
        container["imagePullPolicy"] = _pull_policy(container.get("image", ""))


def _image_volume(source: Obj) -> None:
    source.setdefault("pullPolicy", _pull_policy(source.get("reference", "")))


def _volume(volume: Obj) -> None:
    if volume.keys() <= {"name"}:
        volume["emptyDir"] = {}


def _pod_spec(spec: Obj) -> None:
    if account := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = account


def _pod(pod: Obj) -> None:
    """Defaults that a Pod gets and a template does not."""
    spec = pod["spec"] = {"enableServiceLinks": True} | pod["spec"]
    for group in spec.keys() & {"containers", "initContainers"}:
        spec[group] = [
            _pod_container(container, spec.get("hostNetwork", False)) for container in spec[group] or ()
        ]
    if spec["terminationGracePeriodSeconds"] < 0:
        spec["terminationGracePeriodSeconds"] = 1
    if dig(spec, "resources", "limits"):
        spec["resources"] = with_pod_requests(spec)


def _pod_container(container: Obj, host_network: bool) -> Obj:
    resources = container["resources"]
    if limits := resources.get("limits"):
        container = container | {
            "resources": resources | {"requests": limits | resources.get("requests", {})}
        }
    if host_network and "ports" in container:
        ports = [{"hostPort": port["containerPort"]} | port for port in container["ports"]]
        container = container | {"ports": ports}
    return container


def _rolling(**limits: int | str) -> Callable[[Obj], None]:
    def fill(strategy: Obj) -> None:
        if strategy["type"] == "RollingUpdate":
            strategy["rollingUpdate"] = limits | strategy.get("rollingUpdate", {})

    return fill


def _stateful_strategy(strategy: Obj) -> None:
    if "type" not in strategy:
        strategy["type"] = "RollingUpdate"
        strategy.setdefault("rollingUpdate", {})
    if strategy["type"] == "RollingUpdate" and "rollingUpdate" in strategy:
        strategy["rollingUpdate"] = {"partition": 0} | strategy["rollingUpdate"]


def _stateful_set(spec: Obj) -> None:
    retention = "persistentVolumeClaimRetentionPolicy"
    spec[retention] = {"whenDeleted": "Retain", "whenScaled": "Retain"} | spec.get(retention, {})


def _claim(claim: Obj) -> None:
    claim.update(apiVersion="v1", kind="PersistentVolumeClaim")


def _inherit_labels(obj: Obj) -> None:
    if (labels := dig(obj, "spec", "template", "metadata", "labels")) and "labels" not in obj["metadata"]:
        obj["metadata"] = obj["metadata"] | {"labels": labels}


def _job(job: Obj) -> None:
    spec = job["spec"]
    job["spec"] = {
        **({} if "parallelism" in spec else {"completions": 1, "parallelism": 1}),
        "backoffLimit": 2**31 - 1 if "backoffLimitPerIndex" in spec else 6,
        "completionMode": "NonIndexed",
        "suspend": False,
        "manualSelector": False,
        "podReplacementPolicy": "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed",
        **spec,
    }
    _inherit_labels(job)


def _replication_controller(controller: Obj) -> None:
    if labels := dig(controller, "spec", "template", "metadata", "labels"):
        controller["spec"] = {"selector": labels} | controller["spec"]
    _inherit_labels(controller)


def is_external(spec: Obj) -> bool:
    """Whether a Service can be reached from outside the cluster."""
    kind = spec["type"]
    return kind in ("NodePort", "LoadBalancer") or (kind == "ClusterIP" and "externalIPs" in spec)


def _service(spec: Obj) -> None:
    if spec["sessionAffinity"] == "None":
        spec.pop("sessionAffinityConfig", None)
    elif dig(spec, "sessionAffinityConfig", "clientIP", "timeoutSeconds") is None:
        spec["sessionAffinityConfig"] = {"clientIP": {"timeoutSeconds": 10800}}
    if is_external(spec):
        spec.setdefault("externalTrafficPolicy", "Cluster")
    if spec["type"] == "ExternalName":
        spec.pop("internalTrafficPolicy", None)
    else:
        spec.setdefault("internalTrafficPolicy", "Cluster")
    if spec["type"] == "LoadBalancer":
        spec.setdefault("allocateLoadBalancerNodePorts", True)


def _service_port(port: Obj) -> None:
    port["targetPort"] = port["targetPort"] or port["port"]


def _secret(secret: Obj) -> None:
    if plain := secret.pop("stringData", None):
        encoded = {
            key: base64.b64encode(text.encode(errors="replace")).decode() for key, text in plain.items()
        }
        secret["data"] = secret.get("data", {}) | encoded


def _namespace(namespace: Obj) -> None:
    metadata = namespace["metadata"]
    if name := metadata.get("name"):
        labels = metadata.get("labels", {}) | {"kubernetes.io/metadata.name": name}
        namespace["metadata"] = metadata | {"labels": labels}


def _node(spec: Obj) -> None:
    if "podCIDR" in spec and spec["podCIDR"] != dig(spec, "podCIDRs", 0):
        spec["podCIDRs"] = [spec["podCIDR"]]
    elif "podCIDRs" in spec:
        spec["podCIDR"] = spec["podCIDRs"][0]


def _limit_range(item: Obj) -> None:
    if item["type"] != "Container":
        return
    if default := item.get("max", {}) | item.get("default", {}):
        item["default"] = default
    if request := item.get("min", {}) | default | item.get("defaultRequest", {}):
        item["defaultRequest"] = request


def _subject(subject: Obj) -> None:
    if subject["kind"] in ("User", "Group"):
        subject.setdefault("apiGroup", _RBAC)


def _network_policy(spec: Obj) -> None:
    spec.setdefault("policyTypes", ["Ingress", "Egress"] if "egress" in spec else ["Ingress"])


def _scaling(behavior: Obj) -> None:
    everything = {"type": "Percent", "value": 100, "periodSeconds": 15}
    up = {
        "stabilizationWindowSeconds": 0,
        "policies": [everything | {"type": "Pods", "value": 4}, everything],
    }
    for direction, rules in (("scaleUp", up), ("scaleDown", {"policies": [everything]})):
        behavior[direction] = {"selectPolicy": "Max", **rules, **dig_map(behavior, direction)}


def _device_count(request: Obj) -> None:
    if request["allocationMode"] == "ExactCount":
        request.setdefault("count", 1)


def _crd_names(names: Obj) -> None:
    if kind := names["kind"]:
        names.setdefault("singular", kind.lower())
        names.setdefault("listKind", f"{kind}List")


COMPUTED: dict[str, Callable[[Obj], None]] = {
    "core.v1.Container": _container,
    "core.v1.EphemeralContainer": _container,
    "core.v1.ImageVolumeSource": _image_volume,
    "core.v1.Volume": _volume,
    "core.v1.PodSpec": _pod_spec,
    "core.v1.Pod": _pod,
    "core.v1.PersistentVolumeClaim": _claim,
    "core.v1.ReplicationController": _replication_controller,
    "core.v1.ServiceSpec": _service,
    "core.v1.ServicePort": _service_port,
    "core.v1.Secret": _secret,
    "core.v1.Namespace": _namespace,
    "core.v1.NodeSpec": _node,
    "core.v1.LimitRangeItem": _limit_range,
    "apps.v1.DeploymentStrategy": _rolling(maxUnavailable="25%", maxSurge="25%"),
    "apps.v1.DaemonSetUpdateStrategy": _rolling(maxUnavailable=1, maxSurge=0),
    "apps.v1.StatefulSetUpdateStrategy": _stateful_strategy,
    "apps.v1.StatefulSetSpec": _stateful_set,
    "batch.v1.Job": _job,
    "autoscaling.v2.HorizontalPodAutoscalerBehavior": _scaling,
    "networking.v1.NetworkPolicySpec": _network_policy,
    "rbac.v1.Subject": _subject,
    "resource.v1.ExactDeviceRequest": _device_count,
    "resource.v1.DeviceSubRequest": _device_count,
    "apiextensions.v1.CustomResourceDefinitionNames": _crd_names,
}
