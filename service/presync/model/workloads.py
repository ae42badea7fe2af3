"""Where each kind of workload keeps its Pod template and selector, and what its Pods look like."""

from functools import lru_cache

from presync.model import kinds
from presync.model.objects import (
    GroupKind,
    Key,
    Obj,
    dig,
    dig_maps,
    group_kind_of,
    group_of,
    labels_of,
    name_of,
    namespace_of,
)
from presync.model.paths import Path, differences
from presync.model.selectors import Selector, string_labels

#: Stands for a label value that a controller works out, such as a hash. No real value equals it.
GENERATED = "<generated>"

_TEMPLATE_PATHS: dict[GroupKind, Path] = dict.fromkeys(kinds.WORKLOADS, ("spec", "template")) | {
    kinds.CRON_JOB: ("spec", "jobTemplate", "spec", "template"),
    kinds.POD: (),
}
_CONTAINERS = ("initContainers", "containers")
_JOB_NAME_LABELS = ("batch.kubernetes.io/job-name", "job-name")
_JOB_LABELS = (*_JOB_NAME_LABELS, "batch.kubernetes.io/controller-uid", "controller-uid")
_GENERATED_LABELS = {
    kinds.DEPLOYMENT: ("pod-template-hash",),
    kinds.ROLLOUT: ("rollouts-pod-template-hash",),
    kinds.STATEFUL_SET: ("controller-revision-hash",),
    kinds.DAEMON_SET: ("controller-revision-hash", "pod-template-generation"),
    kinds.JOB: _JOB_LABELS,
    kinds.CRON_JOB: _JOB_LABELS,
}
POD_NAME_LABEL = "statefulset.kubernetes.io/pod-name"
POD_INDEX_LABEL = "apps.kubernetes.io/pod-index"
#: Every label that a built-in controller or Argo Rollouts adds to Pods.
CONTROLLER_LABELS = frozenset({POD_NAME_LABEL, POD_INDEX_LABEL}.union(*_GENERATED_LABELS.values()))
#: A manifest may ask for billions of replicas.
_MOST_ORDINALS = 500


def pod_template_path(obj: Obj) -> Path | None:
    """Where `obj` keeps its Pods' `metadata` and `spec`: empty for a Pod, None if it is no workload."""
    return _template_path(obj["apiVersion"], obj["kind"]) if obj else None


@lru_cache(maxsize=1024)
def _template_path(api_version: str, kind: str) -> Path | None:
    return _TEMPLATE_PATHS.get(GroupKind(group_of(api_version), kind))


def pod_template(obj: Obj) -> Obj:
    """A Pod is its own template. Empty if there is none, as in a Rollout with a `workloadRef`."""
    path = pod_template_path(obj)
    template = None if path is None else dig(obj, *path)
    return template if isinstance(template, dict) else {}


def pod_spec(obj: Obj) -> Obj:
    return spec if isinstance(spec := pod_template(obj).get("spec"), dict) else {}


def containers(obj: Obj) -> list[Obj]:
    """Init containers first."""
    spec = pod_spec(obj)
    lasting = dig_maps(spec, "containers")
    return dig_maps(spec, "initContainers") + lasting if "initContainers" in spec else lasting


def differs_only_in_images(old: Obj, new: Obj) -> bool:
    """Whether two versions of a workload are the same but for their containers' images."""
    template = pod_template_path(new)
    return template is not None and all(
        path[-1:] == ("image",) and path[:-3] == (*template, "spec") and path[-3] in _CONTAINERS
        for path, _, _ in differences(old, new)
    )


def template_labels(obj: Obj) -> dict[str, str]:
    return string_labels(dig(pod_template(obj), "metadata", "labels"))


def pod_labels(obj: Obj) -> list[dict[str, str]]:
    """Its Pods' labels with those that controllers add: a set for each ordinal of a StatefulSet, else one."""
    kind, name = group_kind_of(obj), name_of(obj)
    labels = dict.fromkeys(_GENERATED_LABELS.get(kind, ()), GENERATED) | template_labels(obj)
    if kind == kinds.JOB:
        return [labels | dict.fromkeys(_JOB_NAME_LABELS, name)]
    if kind == kinds.STATEFUL_SET:
        numbers = ordinals(obj)
        return [
            labels | {POD_NAME_LABEL: f"{name}-{ordinal}", POD_INDEX_LABEL: str(ordinal)}
            for ordinal in numbers or [numbers.start]
        ]
    return [labels]


def selector_of(obj: Obj) -> Selector | None:
    """The Pod selector of a workload, a Service or a disruption budget."""
    selector = dig(obj, "spec", "selector")
    if group_kind_of(obj) in (kinds.SERVICE, kinds.REPLICATION_CONTROLLER):
        return Selector.of_labels(selector)
    return Selector.parse(selector)


def replicas(obj: Obj) -> int:
    """1 where the object does not say, as for a DaemonSet."""
    count = dig(obj, "spec", "replicas")
    return count if isinstance(count, int) else 1


def ordinals(stateful_set: Obj) -> range:
    start = dig(stateful_set, "spec", "ordinals", "start")
    first = start if isinstance(start, int) else 0
    return range(first, first + min(replicas(stateful_set), _MOST_ORDINALS))


def controller_of(obj: Obj) -> Obj | None:
    """The owner reference of the controller that manages `obj`."""
    references = dig_maps(obj, "metadata", "ownerReferences")
    return next((reference for reference in references if reference.get("controller")), None)


def former_owner(obj: Obj) -> Key | None:
    """The workload that an ownerless ReplicaSet or Pod was orphaned from, going by its name and labels."""
    if dig(obj, "metadata", "ownerReferences"):
        return None
    kind, labels, namespace = group_kind_of(obj), labels_of(obj), namespace_of(obj)
    stem, _, suffix = name_of(obj).rpartition("-")
    if kind == kinds.REPLICA_SET and suffix == labels.get("pod-template-hash"):
        return Key(*kinds.DEPLOYMENT, namespace, stem)
    if kind == kinds.REPLICA_SET and suffix == labels.get("rollouts-pod-template-hash"):
        return Key(*kinds.ROLLOUT, namespace, stem)
    if kind == kinds.POD and "controller-revision-hash" in labels:
        prefix = str(dig(obj, "metadata", "generateName") or stem).removesuffix("-")
        return Key(*(kinds.STATEFUL_SET if POD_NAME_LABEL in labels else kinds.DAEMON_SET), namespace, prefix)
    return None


def is_over(obj: Obj) -> bool:
    """Whether a live Pod or Job has ended, or a live object is being deleted."""
    if dig(obj, "metadata", "deletionTimestamp") or dig(obj, "status", "phase") in ("Succeeded", "Failed"):
        return True
    return obj["kind"] == "Job" and any(
        condition.get("type") in ("Complete", "Failed") and condition.get("status") == "True"
        for condition in dig_maps(obj, "status", "conditions")
    )
