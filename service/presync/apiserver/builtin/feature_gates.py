"""Fields behind feature gates. While its gate is off, the server drops a field that is newly set."""

from presync.model.objects import Obj
from presync.model.paths import Path

#: By Go type and field, the first minor version in which the gate is on by default.
FIRST_KEPT: dict[str, dict[str, int]] = {
    "core.v1.PersistentVolumeClaimSpec": {"volumeAttributesClassName": 34},
    "core.v1.PodSpec": {"hostUsers": 33, "resourceClaims": 34, "resources": 34, "hostnameOverride": 35},
    "core.v1.PodSecurityContext": {"supplementalGroupsPolicy": 33, "seLinuxChangePolicy": 33},
    "core.v1.PodAffinityTerm": {"matchLabelKeys": 31, "mismatchLabelKeys": 31},
    "core.v1.Container": {"resizePolicy": 33, "restartPolicyRules": 35},
    "core.v1.ResourceRequirements": {"claims": 34},
    "core.v1.VolumeMount": {"recursiveReadOnly": 31},
    "core.v1.ServiceSpec": {"trafficDistribution": 31},
    "apps.v1.RollingUpdateStatefulSetStrategy": {"maxUnavailable": 35},
    "batch.v1.JobSpec": {"successPolicy": 31},
}


def drop_disabled(struct: Obj, old: Obj, type_name: str, minor: int, path: Path) -> None:
    """A field that the live object has shows that this cluster has its gate on."""
    for name, first in FIRST_KEPT[type_name].items():
        # The server takes a StatefulSet's claim templates as they come.
        if minor < first and name in struct and name not in old and "volumeClaimTemplates" not in path:
            del struct[name]
