"""What must hold of a pod spec. See ValidatePodSpec and ValidatePodTemplateSpec in Kubernetes.

What a struct must satisfy by itself is in each module's tables, and is checked where the struct changed.
What depends on other parts, on the version or on the live object is in each module's `validate`.
"""

from presync.apiserver.builtin import checks, feature_gates
from presync.apiserver.builtin.core.pod_spec import (
    annotations,
    containers,
    disks,
    environment,
    network,
    placement,
    projections,
    resources,
    security,
    volumes,
)
from presync.apiserver.builtin.core.pod_spec.context import PodWrite, containers_of
from presync.apiserver.builtin.core.pod_spec.volumes import mounts
from presync.apiserver.refusals import Refusals
from presync.apiserver.write import Write
from presync.model.objects import Obj, dig_map
from presync.model.paths import Path

__all__ = [
    "CHECKS",
    "PARTS",
    "PodWrite",
    "containers_of",
    "is_as_valid_as_before",
    "mounts",
    "note_unchecked",
    "validate",
    "violations",
]

#: The modules that have tables.
PARTS = (containers, disks, environment, network, placement, projections, resources, security, volumes)

CHECKS: dict[str, checks.Check] = {
    name: check for part in PARTS for name, check in getattr(part, "CHECKS", {}).items()
}

_RULES = (
    containers.validate,
    volumes.validate,
    projections.validate,
    environment.validate,
    resources.validate,
    security.validate,
    network.validate,
    placement.validate,
    annotations.validate,
)


def validate(write: Write, root: Path) -> Refusals:
    """The Pod or the pod template at `root`."""
    pod = PodWrite.at(write, root)
    if not is_as_valid_as_before(pod):
        note_unchecked(write, pod)
        yield from violations(pod)


def note_unchecked(write: Write, pod: PodWrite) -> None:
    """A create has no alpha field left, since nothing shows that its gate is on."""
    if pod.old:
        write.unchecked += dict.fromkeys(feature_gates.unchecked(pod.spec, pod.old.get("spec")))


def violations(pod: PodWrite) -> Refusals:
    for rule in _RULES:
        yield from rule(pod)
    if pod.root or not pod.old:
        where = "in a template" if pod.root else "on a new Pod"
        yield from checks.forbidden(pod.spec, pod.path, "ephemeralContainers", where)
        yield from annotations.match_fields(pod)


def is_as_valid_as_before(pod: PodWrite) -> bool:
    """Whether nothing changed that the rules look at, as when only an image does."""
    if not pod.old or pod.annotations != dig_map(pod.old, "metadata", "annotations"):
        return False
    new, old = pod.spec, dig_map(pod.old, "spec")
    return new is old or _without_images(new) == _without_images(old)


def _without_images(spec: Obj) -> Obj:
    return spec | {
        group: [each | {"image": bool(each.get("image"))} for each in spec.get(group) or ()]
        for group in ("containers", "initContainers")
    }
