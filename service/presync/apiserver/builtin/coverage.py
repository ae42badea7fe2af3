"""The kinds whose validation presync follows in full, each with the rule for its name.

A change to an object of any other built-in kind goes under `unchecked`.
"""

from presync.apiserver.builtin import checks
from presync.model import kinds
from presync.model.objects import GroupKind
from presync.model.version import KubeVersion

_SUBDOMAIN_NAMED = {
    "": (
        "ConfigMap",
        "Endpoints",
        "LimitRange",
        "PersistentVolume",
        "PersistentVolumeClaim",
        "Pod",
        "PodTemplate",
        "ReplicationController",
        "ResourceQuota",
        "Secret",
        "ServiceAccount",
    ),
    "admissionregistration.k8s.io": (
        "MutatingAdmissionPolicy",
        "MutatingAdmissionPolicyBinding",
        "MutatingWebhookConfiguration",
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
        "ValidatingWebhookConfiguration",
    ),
    "apps": ("DaemonSet", "Deployment", "ReplicaSet"),
    "autoscaling": ("HorizontalPodAutoscaler",),
    "batch": ("CronJob", "Job"),
    "coordination.k8s.io": ("Lease",),
    "discovery.k8s.io": ("EndpointSlice",),
    "flowcontrol.apiserver.k8s.io": ("FlowSchema", "PriorityLevelConfiguration"),
    "networking.k8s.io": ("Ingress", "IngressClass", "NetworkPolicy"),
    "node.k8s.io": ("RuntimeClass",),
    "scheduling.k8s.io": ("PriorityClass",),
    "storage.k8s.io": (
        "CSIDriver",
        "CSIStorageCapacity",
        "StorageClass",
        "VolumeAttachment",
        "VolumeAttributesClass",
    ),
}
_SEGMENT_NAMED = {
    "apiextensions.k8s.io": ("CustomResourceDefinition",),
    "apiregistration.k8s.io": ("APIService",),
    "policy": ("PodDisruptionBudget",),
    "rbac.authorization.k8s.io": ("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"),
}
_NAMES = {
    GroupKind(group, kind): syntax
    for table, syntax in ((_SUBDOMAIN_NAMED, checks.SUBDOMAIN), (_SEGMENT_NAMED, checks.PATH_SEGMENT))
    for group, names in table.items()
    for kind in names
} | {
    kinds.NAMESPACE: checks.DNS_LABEL,
    kinds.SERVICE: checks.SERVICE_NAME,
    kinds.STATEFUL_SET: checks.DNS_LABEL,
}
#: The kinds whose `ValidateUpdate` applies the rule for the name once more, to `generateName` too.
NAMED_AGAIN = frozenset(
    {
        "CSIStorageCapacity",
        "ClusterRole",
        "ClusterRoleBinding",
        "ConfigMap",
        "EndpointSlice",
        "Endpoints",
        "FlowSchema",
        "Ingress",
        "IngressClass",
        "LimitRange",
        "MutatingWebhookConfiguration",
        "Namespace",
        "PersistentVolume",
        "PersistentVolumeClaim",
        "PriorityLevelConfiguration",
        "Role",
        "RoleBinding",
        "RuntimeClass",
        "Secret",
        "ServiceAccount",
        "StorageClass",
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
        "ValidatingWebhookConfiguration",
        "VolumeAttachment",
        "VolumeAttributesClass",
    }
)


def is_validated(kind: GroupKind, api_version: str) -> bool:
    """The rules are those of the stable versions, whose Go types a beta does not share."""
    return kind in _NAMES and api_version.rpartition("/")[2] in ("v1", "v2")


def name_syntax(kind: GroupKind, version: KubeVersion) -> checks.Syntax:
    if kind == kinds.SERVICE and version >= (1, 36):
        return checks.DNS_LABEL
    return _NAMES.get(kind, checks.PATH_SEGMENT)
