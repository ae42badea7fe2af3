"""Fields behind feature gates. While its gate is off, the server drops a field that is newly set.

See DropDisabledPodFields in Kubernetes. A field that the live object has shows that this cluster has its
gate on.
"""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from presync.model.objects import Obj, dig_map
from presync.model.paths import Path, replaced

#: For a gate that no measured version has on by default.
_NEVER = 1000
_CONTAINERS = ("containers", "initContainers")
_USER = {"user": _NEVER}
_DEFAULT_USER = {"defaultUser": _NEVER}

#: By Go type and field, the first minor version in which the gate is on by default.
FIRST_KEPT: dict[str, dict[str, int]] = {
    "core.v1.PersistentVolumeClaimSpec": {"volumeAttributesClassName": 34},
    "core.v1.PodSpec": {
        "hostUsers": 33,
        "resourceClaims": 34,
        "resources": 34,
        "hostnameOverride": 35,
        "workloadRef": _NEVER,
        "schedulingGroup": _NEVER,
        "evictionResponders": _NEVER,
    },
    "core.v1.PodSecurityContext": {"supplementalGroupsPolicy": 33, "seLinuxChangePolicy": 33},
    "core.v1.SecurityContext": {},
    "core.v1.PodAffinityTerm": {"matchLabelKeys": 31, "mismatchLabelKeys": 31},
    "core.v1.Container": {"resizePolicy": 33, "restartPolicyRules": 35},
    "core.v1.Lifecycle": {"stopSignal": _NEVER},
    "core.v1.LifecycleHandler": {"sleep": 30},
    "core.v1.HTTPGetAction": {"protocol": _NEVER},
    "core.v1.GRPCAction": {"mode": _NEVER},
    "core.v1.EnvVarSource": {"fileKeyRef": 35},
    "core.v1.ResourceRequirements": {"claims": 34},
    "core.v1.VolumeMount": {"recursiveReadOnly": 31, "bindMountOptions": _NEVER},
    "core.v1.VolumeProjection": {"clusterTrustBundle": 37, "podCertificate": 37},
    "core.v1.EmptyDirVolumeSource": {"mode": _NEVER},
    "core.v1.ConfigMapVolumeSource": _DEFAULT_USER,
    "core.v1.SecretVolumeSource": _DEFAULT_USER,
    "core.v1.DownwardAPIVolumeSource": _DEFAULT_USER,
    "core.v1.ProjectedVolumeSource": _DEFAULT_USER,
    "core.v1.KeyToPath": _USER,
    "core.v1.DownwardAPIVolumeFile": _USER,
    "core.v1.ServiceAccountTokenProjection": _USER,
    "core.v1.ClusterTrustBundleProjection": _USER,
    "core.v1.PodCertificateProjection": _USER,
    "core.v1.ServiceSpec": {"trafficDistribution": 31},
    "apps.v1.RollingUpdateStatefulSetStrategy": {"maxUnavailable": 37},
    "batch.v1.JobSpec": {"successPolicy": 31, "scheduling": _NEVER},
}

#: The fields above that presync has no rules for, each with the fields that hold it.
_ALPHA = {
    **dict.fromkeys(("workloadRef", "schedulingGroup", "evictionResponders", "scheduling"), ("spec",)),
    "stopSignal": ("lifecycle",),
    "protocol": ("httpGet",),
    "mode": ("grpc", "emptyDir"),
    "bindMountOptions": ("volumeMounts",),
    "defaultUser": ("configMap", "secret", "downwardAPI", "projected"),
    "user": ("items", "serviceAccountToken", "clusterTrustBundle", "podCertificate"),
}


def drop_disabled(
    struct: Obj, old: Obj, type_name: str, minor: int, path: Path, live: Obj | None = None
) -> list[Path]:
    """Remove gated fields from a struct that was just built. Returns the paths of all that went.

    `old` is the struct in its place in the `live` object.
    """
    dropped: list[Path] = []
    for name, first in FIRST_KEPT[type_name].items():
        if minor < first and name in struct and name not in old:
            where = (*path, name)
            if not _is_exempt(where) and not any(True for _ in values_at(live, where)):
                del struct[name]
                dropped.append(where)
    if special := _SPECIAL.get(type_name):
        dropped += special(struct, minor, path, live)
    return dropped


def is_emptied(struct: Obj, dropped: list[Path], path: Path) -> bool:
    """Whether a container's lifecycle goes too, because all that it held was dropped."""
    return not struct and (*path, "stopSignal") in dropped


def unchecked(new: Any, old: Any, holder: str = "spec") -> Iterator[str]:
    """The changes to a spec's fields that only a gate switched on by hand lets in."""
    if new is old or new == old:
        return
    if isinstance(new, list):
        for item, before in zip_longest(new, old or ()):
            yield from unchecked(item, before, holder)
    elif isinstance(new, dict):
        for name, item in new.items():
            before = old.get(name) if isinstance(old, dict) else None
            if holder not in _ALPHA.get(name, ()):
                yield from unchecked(item, before, name)
            elif item != before:
                yield f"presync does not validate the alpha field {holder}.{name}"


def _is_exempt(path: Path) -> bool:
    """The server takes the claims in a template, and a CronJob's successPolicy, as they come."""
    is_claim = "volumeClaimTemplates" in path or "volumeClaimTemplate" in path
    return is_claim or path[1:] == ("jobTemplate", "spec", "successPolicy")


def values_at(obj: Any, path: Path) -> Iterator[Any]:
    """What `obj` has at `path`, at any position of a list and in any kind of container."""
    if obj is None:
        return
    if not path:
        yield obj
    elif isinstance(obj, list):
        for item in obj:
            yield from values_at(item, path[1:])
    elif isinstance(obj, dict):
        for name in _CONTAINERS if path[0] in _CONTAINERS else path[:1]:
            yield from values_at(obj.get(name), path[1:])


def _security_context(context: Obj, minor: int, path: Path, live: Obj | None) -> Iterator[Path]:
    where = (*path, "procMount")
    if minor < 33 and "procMount" in context and set(values_at(live, where)) <= {"Default"}:
        context["procMount"] = "Default"
        yield where


def _container(container: Obj, minor: int, path: Path, live: Obj | None) -> Iterator[Path]:
    """Before 1.34 a restart policy that marks no sidecar is refused, and from 1.35 it has a meaning."""
    policy, where = container.get("restartPolicy"), (*path, "restartPolicy")
    if minor == 34 and policy is not None and (path[-2], policy) != ("initContainers", "Always"):
        spec = dig_map(live, *path[:-2])
        policies = {
            (group, each.get("restartPolicy")) for group in _CONTAINERS for each in spec.get(group) or ()
        }
        if policies <= {("containers", None), ("initContainers", None), ("initContainers", "Always")}:
            del container["restartPolicy"]
            yield where


def _pod_spec(spec: Obj, minor: int, path: Path, live: Obj | None) -> Iterator[Path]:
    """An image volume goes as a whole, and takes its mounts with it."""
    if minor >= 35 or not (images := {each["name"] for each in spec.get("volumes", ()) if "image" in each}):
        return
    if any(True for _ in values_at(live, (*path, "volumes", 0, "image"))):
        return
    for group in spec.keys() & _CONTAINERS:
        spec[group] = containers = [*(spec[group] or ())]
        for position, container in enumerate(containers):
            mounts = container.get("volumeMounts", ())
            where = (*path, group, position, "volumeMounts")
            yield from ((*where, index) for index, each in enumerate(mounts) if each["name"] in images)
            kept = [each for each in mounts if each["name"] not in images]
            containers[position] = replaced(container, ("volumeMounts",), kept or None)
    yield from ((*path, "volumes", index) for index, each in enumerate(spec["volumes"]) if "image" in each)
    spec["volumes"] = [each for each in spec["volumes"] if "image" not in each]
    if not spec["volumes"]:
        del spec["volumes"]


_SPECIAL = {
    "core.v1.SecurityContext": _security_context,
    "core.v1.Container": _container,
    "core.v1.PodSpec": _pod_spec,
}
