"""What single fields of the built-in types must satisfy, by Go type.

A module of `groups` may declare rows of its own, each table by Go type:

- `REQUIRED`: the fields that may be neither absent nor empty.
- `CHOICES`: by field, the values allowed where it is set.
- `NOT_NEGATIVE`: the numbers that start at 0.
- `SYNTAX`: by field, the `checks.Syntax` that it has where it is not empty.
"""

from functools import cache

from presync.apiserver.builtin import checks
from presync.apiserver.builtin.groups import gathered
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj
from presync.model.paths import Path

_PROTOCOLS = ("TCP", "UDP", "SCTP")
_PROFILES = ("Localhost", "RuntimeDefault", "Unconfined")
_RETENTION = ("Retain", "Delete")

_CHOICES: dict[str, dict[str, tuple[str, ...]]] = {
    "core.v1.PodSpec": {
        "restartPolicy": ("Always", "OnFailure", "Never"),
        "dnsPolicy": ("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"),
    },
    "core.v1.PodSecurityContext": {"fsGroupChangePolicy": ("OnRootMismatch", "Always")},
    "core.v1.Container": {
        "imagePullPolicy": ("Always", "IfNotPresent", "Never"),
        "terminationMessagePolicy": ("File", "FallbackToLogsOnError"),
    },
    "core.v1.ContainerPort": {"protocol": _PROTOCOLS},
    "core.v1.HTTPGetAction": {"scheme": ("HTTP", "HTTPS")},
    "core.v1.SeccompProfile": {"type": _PROFILES},
    "core.v1.AppArmorProfile": {"type": _PROFILES},
    "core.v1.Toleration": {"effect": ("NoSchedule", "PreferNoSchedule", "NoExecute")},
    "core.v1.TopologySpreadConstraint": {"whenUnsatisfiable": ("DoNotSchedule", "ScheduleAnyway")},
    "core.v1.VolumeMount": {"mountPropagation": ("None", "HostToContainer", "Bidirectional")},
    "core.v1.NodeSelectorRequirement": {"operator": ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")},
    "meta.v1.LabelSelectorRequirement": {"operator": ("In", "NotIn", "Exists", "DoesNotExist")},
    "apps.v1.DeploymentStrategy": {"type": ("RollingUpdate", "Recreate")},
    "apps.v1.DaemonSetUpdateStrategy": {"type": ("RollingUpdate", "OnDelete")},
    "apps.v1.StatefulSetUpdateStrategy": {"type": ("RollingUpdate", "OnDelete")},
    "apps.v1.StatefulSetSpec": {"podManagementPolicy": ("OrderedReady", "Parallel")},
    "apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy": {
        "whenDeleted": _RETENTION,
        "whenScaled": _RETENTION,
    },
    "batch.v1.JobSpec": {
        "completionMode": ("NonIndexed", "Indexed"),
        "podReplacementPolicy": ("Failed", "TerminatingOrFailed"),
    },
    "batch.v1.CronJobSpec": {"concurrencyPolicy": ("Allow", "Forbid", "Replace")},
}

_REQUIRED = {
    "core.v1.PodSpec": ("containers",),
    "core.v1.Container": ("name", "image"),
    "core.v1.EnvVar": ("name",),
    "core.v1.ExecAction": ("command",),
    "core.v1.ObjectFieldSelector": ("fieldPath",),
    "core.v1.ResourceFieldSelector": ("resource",),
    "core.v1.ConfigMapKeySelector": ("name", "key"),
    "core.v1.SecretKeySelector": ("name", "key"),
    "core.v1.ConfigMapEnvSource": ("name",),
    "core.v1.SecretEnvSource": ("name",),
    "core.v1.Volume": ("name",),
    "core.v1.VolumeMount": ("name", "mountPath"),
    "core.v1.KeyToPath": ("key", "path"),
    "core.v1.ConfigMapVolumeSource": ("name",),
    "core.v1.SecretVolumeSource": ("secretName",),
    "core.v1.HostPathVolumeSource": ("path",),
    "core.v1.NFSVolumeSource": ("server", "path"),
    "core.v1.PersistentVolumeClaimVolumeSource": ("claimName",),
    "core.v1.EphemeralVolumeSource": ("volumeClaimTemplate",),
    "core.v1.NodeSelector": ("nodeSelectorTerms",),
    "core.v1.PodAffinityTerm": ("topologyKey",),
    "core.v1.TopologySpreadConstraint": ("topologyKey", "maxSkew"),
    "batch.v1.CronJobSpec": ("schedule",),
}

_ROLLOUT = ("replicas", "minReadySeconds", "revisionHistoryLimit")
_NOT_NEGATIVE = {
    "core.v1.Probe": (
        "initialDelaySeconds",
        "timeoutSeconds",
        "periodSeconds",
        "successThreshold",
        "failureThreshold",
    ),
    "core.v1.SecurityContext": ("runAsUser", "runAsGroup"),
    "core.v1.PodSecurityContext": ("runAsUser", "runAsGroup", "fsGroup"),
    "core.v1.ReplicationControllerSpec": _ROLLOUT,
    "apps.v1.DeploymentSpec": _ROLLOUT,
    "apps.v1.ReplicaSetSpec": _ROLLOUT,
    "apps.v1.DaemonSetSpec": _ROLLOUT,
    "apps.v1.StatefulSetSpec": ("replicas", "minReadySeconds"),
    "apps.v1.StatefulSetOrdinals": ("start",),
    "apps.v1.RollingUpdateStatefulSetStrategy": ("partition",),
    "batch.v1.JobSpec": (
        "parallelism",
        "completions",
        "activeDeadlineSeconds",
        "backoffLimit",
        "backoffLimitPerIndex",
        "maxFailedIndexes",
        "ttlSecondsAfterFinished",
    ),
    "batch.v1.CronJobSpec": (
        "startingDeadlineSeconds",
        "successfulJobsHistoryLimit",
        "failedJobsHistoryLimit",
    ),
}

_SYNTAX = {
    "core.v1.PodSpec": {
        "serviceAccountName": checks.SUBDOMAIN,
        "priorityClassName": checks.SUBDOMAIN,
        "nodeName": checks.SUBDOMAIN,
        "hostname": checks.DNS_LABEL,
        "subdomain": checks.DNS_LABEL,
    },
    "core.v1.Container": {"name": checks.DNS_LABEL},
    "core.v1.ContainerPort": {"name": checks.PORT_NAME},
    "core.v1.Volume": {"name": checks.DNS_LABEL},
    "core.v1.ConfigMapKeySelector": {"name": checks.SUBDOMAIN, "key": checks.DATA_KEY},
    "core.v1.SecretKeySelector": {"name": checks.SUBDOMAIN, "key": checks.DATA_KEY},
    "core.v1.Toleration": {"key": checks.QUALIFIED_NAME},
    "meta.v1.LabelSelectorRequirement": {"key": checks.QUALIFIED_NAME},
}

_REQUIRED |= gathered("REQUIRED")
_CHOICES |= gathered("CHOICES")
_NOT_NEGATIVE |= gathered("NOT_NEGATIVE")
_SYNTAX |= gathered("SYNTAX")


def violations(type_name: str, obj: Obj, path: Path) -> Refusals:
    yield from checks.required(obj, path, *_REQUIRED.get(type_name, ()))
    for name, allowed in _CHOICES.get(type_name, {}).items():
        if (value := obj.get(name)) is not None and value not in allowed:
            yield invalid((*path, name), f"it must be one of {', '.join(allowed)}", value)
    for name in _NOT_NEGATIVE.get(type_name, ()):
        if (obj.get(name) or 0) < 0:
            yield invalid((*path, name), "it may not be negative", obj[name])
    for name, syntax in _SYNTAX.get(type_name, {}).items():
        if (value := obj.get(name)) and not syntax.allows(value):
            yield from syntax.check(value, (*path, name))


@cache
def constrains(type_name: str) -> bool:
    return any(type_name in table for table in (_REQUIRED, _CHOICES, _NOT_NEGATIVE, _SYNTAX))
