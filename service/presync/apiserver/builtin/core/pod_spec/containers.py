"""Containers: their names, probes, hooks and restart policies."""

from presync.apiserver.builtin import checks, fields
from presync.apiserver.builtin.core.pod_spec.context import PodWrite, is_sidecar
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj, dig
from presync.model.paths import Path

_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_HEADER_NAME = checks.Syntax(r"[-A-Za-z0-9]+", checks.UNLIMITED, "made of letters, digits and hyphens")


def validate(pod: PodWrite) -> Refusals:
    names = set()
    for container, path in pod.containers():
        if container["name"] in names:
            yield invalid((*path, "name"), "another container has the same name", container["name"])
        names.add(container["name"])
        for policy, where in fields.items(container, path, "resizePolicy"):
            if pod.spec["restartPolicy"] == "Never" and policy["restartPolicy"] == "RestartContainer":
                detail = "it must be NotRequired in a Pod that never restarts"
                yield invalid((*where, "restartPolicy"), detail, policy["restartPolicy"])
    yield from _sleeps(pod)
    if pod.minor < 33:
        yield from pod.unless_tolerated(_empty_sleeps)
    if pod.minor < 34:
        yield from _restart_policies(pod)
    if pod.minor < 36:
        yield from pod.unless_tolerated(_restarts_of_all)
    else:
        yield from pod.unless_tolerated(_init_resizes)


def _sleep_hooks(pod: PodWrite) -> list[tuple[int, Path]]:
    return [
        (seconds, (*path, "lifecycle", hook, "sleep", "seconds"))
        for container, path in pod.containers()
        if "lifecycle" in container
        for hook in ("postStart", "preStop")
        if (seconds := dig(container, "lifecycle", hook, "sleep", "seconds")) is not None
    ]


def _sleeps(pod: PodWrite) -> Refusals:
    """See validateSleepAction."""
    grace = pod.spec["terminationGracePeriodSeconds"]
    for seconds, path in _sleep_hooks(pod):
        if not 0 <= seconds <= grace:
            yield invalid(path, "it must be from 0 to the Pod's terminationGracePeriodSeconds", seconds)


def _empty_sleeps(pod: PodWrite) -> Refusals:
    return (invalid(path, "it must be at least 1", 0) for seconds, path in _sleep_hooks(pod) if not seconds)


def _restart_policies(pod: PodWrite) -> Refusals:
    """Before containers had restart rules, a restart policy only marked a sidecar."""
    for container, path in pod.containers():
        if path[-2] == "containers":
            yield from checks.forbidden(container, path, "restartPolicy", "except on an init container")
        else:
            yield from fields.choice(container, path, "restartPolicy", ("Always",))


def _restarts_of_all(pod: PodWrite) -> Refusals:
    """What needs the gate RestartAllContainersOnContainerExits."""
    for container, path in pod.containers():
        if path[-2] == "initContainers" and is_sidecar(container):
            yield from checks.forbidden(container, path, "restartPolicyRules", "on a sidecar")
        for rule, where in fields.items(container, path, "restartPolicyRules"):
            if rule.get("action") == "RestartAllContainers":
                yield invalid((*where, "action"), "it must be Restart", rule["action"])


def _init_resizes(pod: PodWrite) -> Refusals:
    for container, path in fields.items(pod.spec, pod.path, "initContainers"):
        for policy, where in fields.items(container, path, "resizePolicy"):
            if policy["restartPolicy"] == "RestartContainer" and not is_sidecar(container):
                detail = "it must be NotRequired on an init container that is no sidecar"
                yield invalid((*where, "restartPolicy"), detail, policy["restartPolicy"])


def _container(container: Obj, path: Path) -> Refusals:
    for group, name in (("ports", "name"), ("volumeMounts", "mountPath"), ("resizePolicy", "resourceName")):
        if group in container:
            yield from checks.unique(container[group], (*path, group), name)
    if "restartPolicyRules" in container:
        yield from checks.required(container, path, "restartPolicy")
        yield from fields.at_most(container, path, "restartPolicyRules", 20)
    if path[-2] == "initContainers" and not is_sidecar(container):
        for name in ("lifecycle", *_PROBES):
            yield from checks.forbidden(container, path, name, "on an init container that is no sidecar")


def _exit_codes(codes: Obj, path: Path) -> Refusals:
    return fields.at_most(codes, path, "values", 255)


def _action(action: Obj, path: Path) -> Refusals:
    return checks.port(action["port"], (*path, "port"))


def _probe(probe: Obj, path: Path) -> Refusals:
    yield from checks.exactly_one(probe, path, ("exec", "httpGet", "tcpSocket", "grpc"))
    if path[-1] == "readinessProbe":
        yield from checks.forbidden(probe, path, "terminationGracePeriodSeconds", "on a readiness probe")
    elif probe["successThreshold"] > 1:
        yield invalid((*path, "successThreshold"), "it must be 1", probe["successThreshold"])
    yield from fields.within(probe, path, "terminationGracePeriodSeconds", 1)


def _hook(handler: Obj, path: Path) -> Refusals:
    return checks.exactly_one(handler, path, ("exec", "httpGet", "tcpSocket", "sleep"))


REQUIRED = {
    "core.v1.PodSpec": ("containers",),
    "core.v1.Container": ("name", "image"),
    "core.v1.ContainerRestartRule": ("action", "exitCodes"),
    "core.v1.ContainerRestartRuleOnExitCodes": ("operator",),
    "core.v1.ExecAction": ("command",),
    "core.v1.HTTPHeader": ("name",),
}
ENUMS = {
    "core.v1.PodSpec": ("restartPolicy", "dnsPolicy", "preemptionPolicy"),
    "core.v1.Container": ("imagePullPolicy", "terminationMessagePolicy"),
    "core.v1.HTTPGetAction": ("scheme",),
}
CHOICES = {
    "core.v1.Container": {"restartPolicy": ("Always", "OnFailure", "Never")},
    "core.v1.ContainerResizePolicy": {
        "resourceName": ("cpu", "memory"),
        "restartPolicy": ("NotRequired", "RestartContainer"),
    },
    "core.v1.ContainerRestartRule": {"action": ("Restart", "RestartAllContainers")},
    "core.v1.ContainerRestartRuleOnExitCodes": {"operator": ("In", "NotIn")},
}
NOT_NEGATIVE = {
    "core.v1.Probe": (
        "initialDelaySeconds",
        "timeoutSeconds",
        "periodSeconds",
        "successThreshold",
        "failureThreshold",
    ),
}
SYNTAX = {"core.v1.Container": {"name": checks.DNS_LABEL}, "core.v1.HTTPHeader": {"name": _HEADER_NAME}}
CHECKS: dict[str, checks.Check] = {
    "core.v1.Container": _container,
    "core.v1.ContainerRestartRuleOnExitCodes": _exit_codes,
    "core.v1.HTTPGetAction": _action,
    "core.v1.TCPSocketAction": _action,
    "core.v1.GRPCAction": _action,
    "core.v1.Probe": _probe,
    "core.v1.LifecycleHandler": _hook,
}
