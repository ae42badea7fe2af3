"""What single fields must satisfy in the Go types that are no part of a workload."""

from presync.apiserver.builtin import checks

_PROTOCOLS = ("TCP", "UDP", "SCTP")
_VOLUME_MODES = ("Block", "Filesystem")
_TRAFFIC = ("Cluster", "Local")
_RETENTION = ("Retain", "Delete")
_WEBHOOK: dict[str, tuple[str, ...]] = {"failurePolicy": ("Fail", "Ignore")}

CHOICES = {
    "core.v1.ServiceSpec": {
        "type": ("ClusterIP", "NodePort", "LoadBalancer", "ExternalName"),
        "sessionAffinity": ("None", "ClientIP"),
        "externalTrafficPolicy": _TRAFFIC,
        "internalTrafficPolicy": _TRAFFIC,
        "ipFamilyPolicy": ("SingleStack", "PreferDualStack", "RequireDualStack"),
    },
    "core.v1.ServicePort": {"protocol": _PROTOCOLS},
    "core.v1.PersistentVolumeClaimSpec": {"volumeMode": _VOLUME_MODES},
    "core.v1.PersistentVolumeSpec": {
        "volumeMode": _VOLUME_MODES,
        "persistentVolumeReclaimPolicy": (*_RETENTION, "Recycle"),
    },
    "discovery.v1.EndpointSlice": {"addressType": ("IPv4", "IPv6", "FQDN")},
    "networking.v1.HTTPIngressPath": {"pathType": ("Exact", "Prefix", "ImplementationSpecific")},
    "networking.v1.NetworkPolicyPort": {"protocol": _PROTOCOLS},
    "rbac.v1.RoleRef": {"kind": ("Role", "ClusterRole"), "apiGroup": ("rbac.authorization.k8s.io",)},
    "rbac.v1.Subject": {"kind": ("ServiceAccount", "User", "Group")},
    "scheduling.v1.PriorityClass": {"preemptionPolicy": ("PreemptLowerPriority", "Never")},
    "storage.v1.StorageClass": {
        "reclaimPolicy": _RETENTION,
        "volumeBindingMode": ("Immediate", "WaitForFirstConsumer"),
    },
    "admissionregistration.v1.ValidatingWebhook": _WEBHOOK,
    "admissionregistration.v1.MutatingWebhook": _WEBHOOK,
    "apiextensions.v1.CustomResourceDefinitionSpec": {"scope": ("Namespaced", "Cluster")},
}

REQUIRED = {
    "core.v1.CSIPersistentVolumeSource": ("driver", "volumeHandle"),
    "core.v1.PersistentVolumeClaimSpec": ("accessModes",),
    "core.v1.PersistentVolumeSpec": ("accessModes", "capacity"),
    "autoscaling.v1.CrossVersionObjectReference": ("kind", "name"),
    "autoscaling.v2.CrossVersionObjectReference": ("kind", "name"),
    "networking.v1.HTTPIngressRuleValue": ("paths",),
    "networking.v1.HTTPIngressPath": ("pathType",),
    "networking.v1.IngressServiceBackend": ("name",),
    "networking.v1.IngressClassSpec": ("controller",),
    "node.v1.RuntimeClass": ("handler",),
    "rbac.v1.RoleRef": ("name",),
    "rbac.v1.Subject": ("name",),
    "rbac.v1.PolicyRule": ("verbs",),
    "storage.v1.StorageClass": ("provisioner",),
    "storage.v1.VolumeAttachmentSpec": ("attacher", "nodeName"),
    "storage.v1.CSIStorageCapacity": ("storageClassName",),
    "storage.v1.VolumeAttributesClass": ("driverName", "parameters"),
    "admissionregistration.v1.ValidatingWebhook": ("name", "sideEffects", "admissionReviewVersions"),
    "admissionregistration.v1.MutatingWebhook": ("name", "sideEffects", "admissionReviewVersions"),
}

SYNTAX = {
    "core.v1.ServicePort": {"name": checks.DNS_LABEL},
    "core.v1.PersistentVolumeClaimSpec": {"storageClassName": checks.SUBDOMAIN},
    "node.v1.RuntimeClass": {"handler": checks.DNS_LABEL},
}
