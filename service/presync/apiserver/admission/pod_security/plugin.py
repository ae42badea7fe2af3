"""Enforces a namespace's Pod Security labels on its Pods, and checks those labels themselves."""

import re
from collections.abc import Iterator

from presync.apiserver.admission.plugin import Attributes, Denial, Plugin
from presync.apiserver.admission.pod_security.standards import violations
from presync.model import kinds, workloads
from presync.model.objects import Key, Obj, labels_of
from presync.model.paths import overlaps
from presync.state.reader import optional

_PREFIX = "pod-security.kubernetes.io/"
_LEVELS = ("privileged", "baseline", "restricted")
_VERSION = re.compile(r"latest|v1\.(0|[1-9][0-9]{0,17})")
_MOST_NAMED = 5
_PURPOSE = optional("Pod Security was not checked")


class PodSecurity(Plugin):
    """As `Admission.ValidatePod` and `ValidateNamespace`.

    The server's own defaults and exemptions are in a file that no API serves, so none are assumed.
    """

    handles = (kinds.POD, kinds.NAMESPACE)

    def validate(self, request: Attributes) -> Iterator[Denial]:
        if request.object and request.key.group_kind == kinds.NAMESPACE:
            faults = list(_label_faults(request.object))
            if request.old is None or _stated(request.old, faults) != _stated(request.object, faults):
                yield from faults
        elif request.object and request.key.group_kind == kinds.POD and _is_significant(request):
            yield from self._enforce(request, request.object)

    def _enforce(self, request: Attributes, pod: Obj) -> Iterator[Denial]:
        namespace = Key(*kinds.NAMESPACE, "", request.key.namespace)
        labels = labels_of(self.state.get(namespace, _PURPOSE) or {})
        level = labels.get(f"{_PREFIX}enforce", "privileged")
        if level == "privileged":
            return
        level = level if level in _LEVELS else "restricted"
        stated = _VERSION.fullmatch(str(labels.get(f"{_PREFIX}enforce-version")))
        served = self.state.version.minor
        found = [
            each
            for each in violations(
                pod, level, min(int(stated[1]), served) if stated and stated[1] else served
            )
            if not any(overlaps(each.path, unknown) for unknown in request.unknown)
        ]
        if found:
            details = [each.detail for each in found[:_MOST_NAMED]]
            more = f"; and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
            yield Denial(
                "Pod Security",
                f"the namespace enforces the level {level}, and {'; '.join(details)}{more}",
                f"Change the Pod's spec to meet the {level} standard, or lower the namespace's label "
                f"{_PREFIX}enforce.",
                found[0].path,
                namespace,
            )


def _is_significant(request: Attributes) -> bool:
    """As `isSignificantPodUpdate`: a running Pod is judged again only when one of its images changes."""
    if request.old is None:
        return True
    old, new = (
        [each.get("image") for each in workloads.containers(pod or {})]
        for pod in (request.old, request.object)
    )
    return old != new


def _label_faults(namespace: Obj) -> Iterator[Denial]:
    labels = labels_of(namespace)
    for key in (f"{_PREFIX}{mode}" for mode in ("enforce", "audit", "warn")):
        if labels.get(key, _LEVELS[0]) not in _LEVELS:
            yield _bad_label(key, f"one of {', '.join(_LEVELS)}")
        if not _VERSION.fullmatch(str(labels.get(f"{key}-version", "latest"))):
            yield _bad_label(f"{key}-version", "latest, or a version such as v1.34")


def _bad_label(key: str, wanted: str) -> Denial:
    return Denial(
        "Pod Security", f"its label {key} must be {wanted}", "Correct the label.", ("metadata", "labels", key)
    )


def _stated(namespace: Obj, faults: list[Denial]) -> list[object]:
    return [labels_of(namespace).get(str(fault.path[-1])) for fault in faults]
