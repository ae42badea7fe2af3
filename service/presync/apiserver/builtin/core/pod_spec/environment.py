"""Environment variables, and the downward API's references to a Pod's own fields."""

import re

from presync.apiserver.builtin import checks, fields
from presync.apiserver.builtin.core.pod_spec.context import PodWrite
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj, dig
from presync.model.paths import Path

_SOURCES = ("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef")
_NAME = checks.Syntax(r"[ -<>-~]+", checks.UNLIMITED, "made of printable ASCII characters other than =")
_STRICT_NAME = checks.Syntax(
    r"(?!\.$|\.\.)[-._a-zA-Z][-._a-zA-Z0-9]*",
    checks.UNLIMITED,
    "made of letters, digits and - _ . and not start with a digit",
)
_IDENTITY = ("metadata.name", "metadata.namespace", "metadata.uid")
_VOLUME_FIELDS = (*_IDENTITY, "metadata.labels", "metadata.annotations")
_ENV_FIELDS = (
    *_IDENTITY,
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
)
_SUBSCRIPT = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]", re.DOTALL)
_RESOURCE = re.compile(r"(?:limits|requests)\.(cpu|memory|ephemeral-storage|hugepages-.*)", re.DOTALL)
_CPU_DIVISORS = ("1m", "1")
_BYTE_DIVISORS = ("1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei")


def validate(pod: PodWrite) -> Refusals:
    if pod.minor < 32:
        yield from pod.unless_tolerated(_strict_names)
    if pod.minor >= 34:
        yield from _files(pod)


def _strict_names(pod: PodWrite) -> Refusals:
    for container, path in pod.containers():
        for group, name in (("env", "name"), ("envFrom", "prefix")):
            for item, where in fields.items(container, path, group):
                if item.get(name):
                    yield from _STRICT_NAME.check(item[name], (*where, name))


def _files(pod: PodWrite) -> Refusals:
    """See validateFileKeyRefVolumes."""
    for container, path in pod.containers():
        for index, variable in enumerate(container.get("env", ())):
            if "valueFrom" in variable and (name := dig(variable, "valueFrom", "fileKeyRef", "volumeName")):
                volumes = pod.spec.get("volumes", ())
                if not any(each["name"] == name and "emptyDir" in each for each in volumes):
                    where = (*path, "env", index, "valueFrom", "fileKeyRef", "volumeName")
                    yield invalid(where, "no emptyDir volume has this name", name)


def _env(variable: Obj, path: Path) -> Refusals:
    if "valueFrom" in variable and "value" in variable:
        yield invalid(
            (*path, "valueFrom"), "only one of value and valueFrom may be set", variable["valueFrom"]
        )
    elif "valueFrom" in variable:
        yield from checks.exactly_one(variable["valueFrom"], (*path, "valueFrom"), _SOURCES)


def _env_from(source: Obj, path: Path) -> Refusals:
    return checks.exactly_one(source, path, ("configMapRef", "secretRef"))


def _env_source(source: Obj, path: Path) -> Refusals:
    """The server checks this name as if it were a prefix."""
    if (name := source.get("name")) and not checks.SUBDOMAIN.allows_prefix(name):
        yield from checks.SUBDOMAIN.check(name, (*path, "name"))


def _field_ref(reference: Obj, path: Path) -> Refusals:
    """See validateObjectFieldSelector."""
    field, where = reference["fieldPath"], (*path, "fieldPath")
    in_env = path[-2] == "valueFrom"
    if match := _SUBSCRIPT.fullmatch(field):
        if not checks.QUALIFIED_NAME.allows(match[2] if match[1] == "labels" else match[2].lower()):
            yield invalid(where, f"the key in brackets must be {checks.QUALIFIED_NAME.wanted}", field)
    elif field not in (allowed := _ENV_FIELDS if in_env else _VOLUME_FIELDS):
        is_old_alias = in_env and field == "spec.host"
        if not is_old_alias:
            detail = f"it must be one of {', '.join(allowed)}, or name one label or annotation in ['']"
            yield invalid(where, detail, field)


def _resource_ref(reference: Obj, path: Path) -> Refusals:
    """See validateContainerResourceFieldSelector."""
    if path[-2] != "valueFrom":
        yield from checks.required(reference, path, "containerName")
    if not (match := _RESOURCE.fullmatch(reference["resource"])):
        detail = "it must be limits. or requests. and then cpu, memory, ephemeral-storage or hugepages-"
        yield invalid((*path, "resource"), detail, reference["resource"])
    elif reference.get("divisor", "0") != "0":
        divisors = _CPU_DIVISORS if match[1] == "cpu" else _BYTE_DIVISORS
        yield from fields.choice(reference, path, "divisor", divisors)


_KEY = {"name": checks.SUBDOMAIN, "key": checks.DATA_KEY}

REQUIRED = {
    "core.v1.EnvVar": ("name",),
    "core.v1.ObjectFieldSelector": ("fieldPath",),
    "core.v1.ResourceFieldSelector": ("resource",),
    "core.v1.ConfigMapKeySelector": ("name", "key"),
    "core.v1.SecretKeySelector": ("name", "key"),
    "core.v1.FileKeySelector": ("volumeName", "path", "key"),
    "core.v1.ConfigMapEnvSource": ("name",),
    "core.v1.SecretEnvSource": ("name",),
}
CHOICES = {"core.v1.ObjectFieldSelector": {"apiVersion": ("v1",)}}
SYNTAX = {
    "core.v1.EnvVar": {"name": _NAME},
    "core.v1.EnvFromSource": {"prefix": _NAME},
    "core.v1.ConfigMapKeySelector": _KEY,
    "core.v1.SecretKeySelector": _KEY,
    "core.v1.FileKeySelector": {"key": _NAME, "path": checks.NO_BACKSTEPS},
}
CHECKS: dict[str, checks.Check] = {
    "core.v1.EnvVar": _env,
    "core.v1.EnvFromSource": _env_from,
    "core.v1.ConfigMapEnvSource": _env_source,
    "core.v1.SecretEnvSource": _env_source,
    "core.v1.ObjectFieldSelector": _field_ref,
    "core.v1.ResourceFieldSelector": _resource_ref,
}
