"""The names of countable resources. See `validateResourceName` in pkg/apis/core/validation."""

from presync.apiserver.builtin import checks
from presync.apiserver.refusals import Refusals, invalid
from presync.model.paths import Path

_CONTAINER = ("cpu", "memory", "ephemeral-storage")
_COUNTED = {
    "configmaps",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
    "services.loadbalancers",
    "services.nodeports",
}
_QUOTA = {
    *_COUNTED,
    *(f"{prefix}{name}" for prefix in ("", "requests.", "limits.") for name in _CONTAINER),
    "requests.storage",
}


def _is_native(name: str) -> bool:
    return "/" not in name or "kubernetes.io/" in name


def _is_extended(name: str) -> bool:
    if _is_native(name) or name.startswith("requests."):
        return False
    return checks.QUALIFIED_NAME.allows(f"requests.{name}")


def is_standard_in_quota(name: str) -> bool:
    return name in _QUOTA or name.startswith(("hugepages-", "requests.hugepages-"))


def is_counted(name: str) -> bool:
    """Whether it comes in whole numbers only."""
    return name in _COUNTED or _is_extended(name)


def allows_overcommit(name: str) -> bool:
    return _is_native(name) and not name.startswith("hugepages-")


def _check(name: str, path: Path, is_standard: bool, examples: str) -> Refusals:
    if not checks.QUALIFIED_NAME.allows(name) or not (is_standard or "/" in name):
        yield invalid(path, f"it must name a resource such as {examples}, or one with a domain")


def of_any(name: str, path: Path) -> Refusals:
    return _check(name, path, name == "storage" or is_standard_in_quota(name), "storage")


def of_quota(name: str, path: Path) -> Refusals:
    return _check(name, path, is_standard_in_quota(name), "requests.cpu, pods or count/jobs.batch")


def of_container(name: str, path: Path) -> Refusals:
    yield from _check(name, path, name in _CONTAINER or name.startswith("hugepages-"), "cpu or memory")
    if not (_is_native(name) or _is_extended(name)):
        yield invalid(path, "it is not a valid name for an extended resource")
