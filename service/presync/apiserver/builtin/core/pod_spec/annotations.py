"""The annotations that the server reads on a Pod. See ValidatePodSpecificAnnotations in Kubernetes."""

import json
import re

from presync.apiserver.builtin import checks
from presync.apiserver.builtin.core.pod_spec import placement
from presync.apiserver.builtin.core.pod_spec.context import PodWrite
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj, dig
from presync.model.paths import Path

APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
MIRROR = "kubernetes.io/config.mirror"

_POD_SECCOMP = "seccomp.security.alpha.kubernetes.io/pod"
_SECCOMP = "container.seccomp.security.alpha.kubernetes.io/"
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_TOLERATIONS = "scheduler.alpha.kubernetes.io/tolerations"
_TOLERATION_FIELDS = {"key": str, "operator": str, "value": str, "effect": str, "tolerationSeconds": int}
_SECCOMP_PROFILE = checks.Syntax(
    rf"runtime/default|docker/default|unconfined|localhost/{checks.RELATIVE_PATH.pattern}",
    checks.UNLIMITED,
    "runtime/default, unconfined, or localhost/ and a relative path",
)
_APP_ARMOR_PROFILE = checks.Syntax(
    r"(?s)|runtime/default|unconfined|localhost/.*",
    checks.UNLIMITED,
    "runtime/default, unconfined, or localhost/ and a name",
)


def validate(pod: PodWrite) -> Refusals:
    for key, value in pod.annotations.items():
        path = _path(pod, key)
        if key == _POD_SECCOMP or key.startswith(_SECCOMP):
            yield from _SECCOMP_PROFILE.check(value, path)
        elif key.startswith(APP_ARMOR):
            yield from _APP_ARMOR_PROFILE.check(value, path)
            groups = ("containers", "initContainers", "ephemeralContainers")
            names = [each["name"] for group in groups for each in pod.spec.get(group) or ()]
            if key.removeprefix(APP_ARMOR) not in names:
                yield invalid(path, "no container has the name in its key", value)
        elif key == MIRROR and "nodeName" not in pod.spec:
            yield invalid(path, "a mirror Pod needs a nodeName", value)
        elif key == _DELETION_COST:
            yield from pod.unless_tolerated(_deletion_cost)
        elif key == _TOLERATIONS and value:
            yield from _tolerations(value, path)


def _path(pod: PodWrite, key: str) -> Path:
    return (*pod.root, "metadata", "annotations", key)


def _deletion_cost(pod: PodWrite) -> Refusals:
    cost = pod.annotations.get(_DELETION_COST, "0")
    if not re.fullmatch(r"0|-[0-9]{1,99}|[1-9][0-9]{0,9}", cost) or not -(2**31) <= int(cost) < 2**31:
        yield invalid(_path(pod, _DELETION_COST), "it must be a 32-bit integer with no + or leading 0", cost)


def _tolerations(text: str, path: Path) -> Refusals:
    try:
        listed = json.loads(text)
    except (ValueError, RecursionError):
        listed = text
    if not isinstance(listed, list | None) or not all(map(_is_toleration, listed or ())):
        yield invalid(path, "it must be a list of tolerations in JSON", text)
    elif any(any(placement.toleration(_toleration(each or {}), path)) for each in listed or ()):
        yield invalid(path, "one of its tolerations is not valid", text)


def _toleration(written: Obj) -> Obj:
    """Go reads the names in any case."""
    values = {name.lower(): value for name, value in written.items() if value not in (None, "")}
    return {name: values[name.lower()] for name in _TOLERATION_FIELDS if name.lower() in values}


def _is_toleration(item: object) -> bool:
    if not isinstance(item, dict):
        return item is None
    return all(type(value) is _TOLERATION_FIELDS[name] for name, value in _toleration(item).items())


def profile_of(annotation: str) -> Obj | None:
    """The field that says the same as a seccomp or AppArmor annotation."""
    if annotation.startswith("localhost/"):
        return {"type": "Localhost", "localhostProfile": annotation.removeprefix("localhost/")}
    types = {
        "unconfined": "Unconfined",
        "runtime/default": "RuntimeDefault",
        "docker/default": "RuntimeDefault",
    }
    return {"type": types[annotation]} if annotation in types else None


def match_fields(pod: PodWrite) -> Refusals:
    """See validateSeccompAnnotationsAndFields and validateAppArmorAnnotationsAndFieldsMatchOnCreate."""
    if not (annotations := pod.annotations):
        return
    shared = pod.spec["securityContext"]
    profiles = {_POD_SECCOMP: shared.get("seccompProfile")}
    for container, _ in pod.containers():
        own = container.get("securityContext", {})
        profiles[_SECCOMP + container["name"]] = own.get("seccompProfile")
        if dig(pod.spec, "os", "name") != "windows":
            profiles[APP_ARMOR + container["name"]] = (shared | own).get("appArmorProfile")
    for key, profile in profiles.items():
        if profile and key in annotations and profile_of(annotations[key]) != profile:
            yield invalid(
                _path(pod, key), "it differs from the profile in the securityContext", annotations[key]
            )
