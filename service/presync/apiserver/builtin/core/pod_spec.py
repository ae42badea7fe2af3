"""What must hold within a pod spec. Most of these break when half of a change stays behind in a merge."""

from collections.abc import Iterator

from presync.apiserver.builtin import checks
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj, dig
from presync.model.paths import Path
from presync.model.quantity import Quantity

_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_ENV_SOURCES = ("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef")


def containers_of(spec: Obj, path: Path) -> Iterator[tuple[Obj, Path]]:
    for group in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(group) or ()):
            yield container, (*path, group, index)


def _pod_spec(spec: Obj, path: Path) -> Refusals:
    names = set()
    for container, where in containers_of(spec, path):
        if container["name"] in names:
            yield invalid((*where, "name"), "another container has the same name", container["name"])
        names.add(container["name"])
    yield from checks.unique(spec.get("volumes", []), (*path, "volumes"), "name")
    yield from checks.unique(spec.get("schedulingGates", []), (*path, "schedulingGates"), "name")
    yield from checks.labels(spec.get("nodeSelector", {}), (*path, "nodeSelector"))
    yield from _host_ports(spec, path)
    if spec["dnsPolicy"] == "None" and not dig(spec, "dnsConfig", "nameservers"):
        yield invalid((*path, "dnsConfig", "nameservers"), "it is required when dnsPolicy is None")
    if spec.get("shareProcessNamespace") and spec.get("hostPID"):
        yield invalid((*path, "shareProcessNamespace"), "it may not be true together with hostPID", True)
    if spec.get("activeDeadlineSeconds", 1) < 1:
        yield invalid(
            (*path, "activeDeadlineSeconds"), "it must be at least 1", spec["activeDeadlineSeconds"]
        )


def mounts(spec: Obj, path: Path, claims: tuple[str, ...] = ()) -> Refusals:
    """Every mount needs a volume, or one of a StatefulSet's claim templates."""
    volumes = {*claims, *(volume["name"] for volume in spec.get("volumes", ()))}
    for container, where in containers_of(spec, path):
        for group in ("volumeMounts", "volumeDevices"):
            for index, mount in enumerate(container.get(group, ())):
                if mount["name"] and mount["name"] not in volumes:
                    yield invalid((*where, group, index, "name"), "no volume has this name", mount["name"])


def _host_ports(spec: Obj, path: Path) -> Refusals:
    taken = set()
    for position, container in enumerate(spec.get("containers") or ()):
        for index, port in enumerate(container.get("ports", ())):
            if not (number := port.get("hostPort")):
                continue
            where = (*path, "containers", position, "ports", index, "hostPort")
            if (address := (port.get("hostIP"), number, port["protocol"])) in taken:
                yield invalid(where, "another port has the same hostPort", number)
            elif spec.get("hostNetwork") and number != port["containerPort"]:
                yield invalid(where, "it must equal containerPort under hostNetwork", number)
            taken.add(address)


def _container(container: Obj, path: Path) -> Refusals:
    yield from checks.unique(container.get("ports", []), (*path, "ports"), "name")
    yield from checks.unique(container.get("volumeMounts", []), (*path, "volumeMounts"), "mountPath")
    if path[-2] == "initContainers" and container.get("restartPolicy") != "Always":
        for name in ("lifecycle", *_PROBES):
            yield from checks.forbidden(container, path, name, "on an init container that is no sidecar")


def _container_port(port: Obj, path: Path) -> Refusals:
    yield from checks.port(port["containerPort"], (*path, "containerPort"))
    if "hostPort" in port:
        yield from checks.port(port["hostPort"], (*path, "hostPort"))


def _action(action: Obj, path: Path) -> Refusals:
    return checks.port(action["port"], (*path, "port"))


def _probe(probe: Obj, path: Path) -> Refusals:
    yield from checks.exactly_one(probe, path, ("exec", "httpGet", "tcpSocket", "grpc"))
    if path[-1] == "readinessProbe":
        yield from checks.forbidden(probe, path, "terminationGracePeriodSeconds", "on a readiness probe")
    elif probe["successThreshold"] > 1:
        yield invalid((*path, "successThreshold"), "it must be 1", probe["successThreshold"])


def _hook(handler: Obj, path: Path) -> Refusals:
    return checks.exactly_one(handler, path, ("exec", "httpGet", "tcpSocket", "sleep"))


def _env(variable: Obj, path: Path) -> Refusals:
    if "=" in variable["name"]:
        yield invalid((*path, "name"), "it may not contain =", variable["name"])
    if "valueFrom" in variable and "value" in variable:
        yield invalid(
            (*path, "valueFrom"), "only one of value and valueFrom may be set", variable["valueFrom"]
        )
    elif "valueFrom" in variable:
        yield from checks.exactly_one(variable["valueFrom"], (*path, "valueFrom"), _ENV_SOURCES)


def _env_from(source: Obj, path: Path) -> Refusals:
    return checks.exactly_one(source, path, ("configMapRef", "secretRef"))


def _volume(volume: Obj, path: Path) -> Refusals:
    return checks.at_most_one(volume, path, (name for name in volume if name != "name"))


def _mount(mount: Obj, path: Path) -> Refusals:
    yield from checks.at_most_one(mount, path, ("subPath", "subPathExpr"))
    if (inner := mount.get("subPath", "")).startswith("/") or ".." in inner.split("/"):
        yield invalid((*path, "subPath"), "it must be a relative path without ..", inner)


def _file_modes(source: Obj, path: Path) -> Refusals:
    for name in ("defaultMode", "mode"):
        if not 0 <= source.get(name, 0) <= 0o777:
            yield invalid((*path, name), "it must be a file mode from 0 to 0777 (511)", source[name])


def _resources(resources: Obj, path: Path) -> Refusals:
    limits = resources.get("limits", {})
    for group in ("limits", "requests"):
        for name, value in resources.get(group, {}).items():
            where = (*path, group, name)
            if "/" not in name and not name.startswith(("cpu", "memory", "ephemeral-storage", "hugepages-")):
                yield invalid(where, "containers have no such resource", value)
            elif str(value).startswith("-"):
                yield invalid(where, "it may not be negative", value)
            elif group == "requests":
                yield from _request(name, value, limits.get(name), where)


def _request(name: str, value: str, limit: str | None, path: Path) -> Refusals:
    wanted, allowed = Quantity.parse(value), Quantity.parse(limit)
    is_exact = name.startswith("hugepages-") or ("/" in name and "kubernetes.io/" not in name)
    if is_exact and wanted != allowed:
        yield invalid(
            path, "this resource cannot be overcommitted, so its limit must equal its request", value
        )
    elif wanted and allowed and wanted > allowed:
        yield invalid(path, f"it is above the limit of {limit}", value)


def _security(context: Obj, path: Path) -> Refusals:
    is_admin = "CAP_SYS_ADMIN" in (dig(context, "capabilities", "add") or ())
    if context.get("allowPrivilegeEscalation") is False and (context.get("privileged") or is_admin):
        detail = "it may not be false for a container that is privileged or has CAP_SYS_ADMIN"
        yield invalid((*path, "allowPrivilegeEscalation"), detail, False)


def _profile(profile: Obj, path: Path) -> Refusals:
    if profile["type"] != "Localhost":
        yield from checks.forbidden(profile, path, "localhostProfile", "unless the type is Localhost")
    elif "localhostProfile" not in profile:
        yield from checks.required(profile, path, "localhostProfile")


def _toleration(toleration: Obj, path: Path) -> Refusals:
    if toleration.get("operator") == "Exists":
        yield from checks.forbidden(toleration, path, "value", "with the operator Exists")
    elif "key" not in toleration:
        yield invalid(
            (*path, "operator"), "it must be Exists when there is no key", toleration.get("operator")
        )
    if toleration.get("effect") != "NoExecute":
        yield from checks.forbidden(toleration, path, "tolerationSeconds", "unless the effect is NoExecute")


def _spread(constraint: Obj, path: Path) -> Refusals:
    if constraint["whenUnsatisfiable"] != "DoNotSchedule":
        yield from checks.forbidden(
            constraint, path, "minDomains", "unless whenUnsatisfiable is DoNotSchedule"
        )


def _weighted(term: Obj, path: Path) -> Refusals:
    if not 1 <= term["weight"] <= 100:
        yield invalid((*path, "weight"), "it must be from 1 to 100", term["weight"])


CHECKS: dict[str, checks.Check] = {
    "core.v1.PodSpec": _pod_spec,
    "core.v1.Container": _container,
    "core.v1.ContainerPort": _container_port,
    "core.v1.HTTPGetAction": _action,
    "core.v1.TCPSocketAction": _action,
    "core.v1.GRPCAction": _action,
    "core.v1.Probe": _probe,
    "core.v1.LifecycleHandler": _hook,
    "core.v1.EnvVar": _env,
    "core.v1.EnvFromSource": _env_from,
    "core.v1.Volume": _volume,
    "core.v1.VolumeMount": _mount,
    "core.v1.ConfigMapVolumeSource": _file_modes,
    "core.v1.SecretVolumeSource": _file_modes,
    "core.v1.ProjectedVolumeSource": _file_modes,
    "core.v1.KeyToPath": _file_modes,
    "core.v1.ResourceRequirements": _resources,
    "core.v1.SecurityContext": _security,
    "core.v1.SeccompProfile": _profile,
    "core.v1.AppArmorProfile": _profile,
    "core.v1.Toleration": _toleration,
    "core.v1.TopologySpreadConstraint": _spread,
    "core.v1.PreferredSchedulingTerm": _weighted,
    "core.v1.WeightedPodAffinityTerm": _weighted,
}
