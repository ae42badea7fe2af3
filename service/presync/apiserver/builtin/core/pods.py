"""Pods and PodTemplates, and the little that may change in a Pod. See ValidatePodUpdate in Kubernetes."""

from presync.apiserver.builtin import fields
from presync.apiserver.builtin.core import pod_spec
from presync.apiserver.builtin.core.pod_spec import PodWrite, annotations, placement, resources
from presync.apiserver.refusals import Refusals, changes, immutable, invalid
from presync.apiserver.write import KindRules, Write
from presync.model import kinds
from presync.model.objects import GroupKind, Obj, annotations_of, dig, labels_of
from presync.model.paths import Path, replaced

_TERMS = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
_DEFAULT_PRIORITY = {"priority": 0, "preemptionPolicy": "PreemptLowerPriority"}
_NODE_TROUBLES = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def without_node_affinity(spec: Obj, other: Obj) -> Obj:
    """`spec` as it compares with `other` when node affinity is free to change."""
    affinity = {name: value for name, value in spec.get("affinity", {}).items() if name != "nodeAffinity"}
    differs = dig(spec, "affinity", "nodeAffinity") != dig(other, "affinity", "nodeAffinity")
    result: Obj = replaced(spec, ("affinity",), affinity or None) if differs else spec
    return result


def _prepare(write: Write) -> None:
    """What the admission plugins Priority and DefaultTolerationSeconds do, which are on by default."""
    spec, old = write.new["spec"], write.old.get("spec", {})
    priority = {name: old[name] for name in _DEFAULT_PRIORITY if name in old}
    spec = (priority if write.old or "priorityClassName" in spec else _DEFAULT_PRIORITY) | spec
    for key in _NODE_TROUBLES:
        # A live Pod without the toleration shows that this cluster does not add it.
        if not _tolerates(spec, key) and (not write.old or _tolerates(old, key)):
            usual = {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
            spec["tolerations"] = [*spec.get("tolerations", ()), usual]
    write.put(("spec",), spec)
    if not write.old:
        _complete(write)
    elif write.version >= (1, 37) and "resources" in old and "resources" not in spec:
        write.put(("spec", "resources"), old["resources"])


def _complete(write: Write) -> None:
    """What the server adds to a new Pod. See the Pod strategy's PrepareForCreate."""
    pod = PodWrite.at(write, ())
    terms = [*placement.affinity_terms(pod.spec, pod.path)]
    if pod.minor >= 34:
        terms += fields.items(pod.spec, pod.path, "topologySpreadConstraints")
    for term, path in terms:
        if "labelSelector" in term:
            write.put((*path, "labelSelector"), placement.with_label_keys_merged(term, labels_of(write.new)))
    if pod.minor >= 30 and pod.annotations and dig(pod.spec, "os", "name") != "windows":
        _copy_app_armor_annotations(write, pod)
    if pod.minor >= 37 and pod.spec.get("resources"):
        write.put(("spec", "resources"), resources.with_pod_requests(pod.spec))
        write.put(("spec", "resources"), resources.with_pod_limits(write.new["spec"]))


def _copy_app_armor_annotations(write: Write, pod: PodWrite) -> None:
    """See applyAppArmorVersionSkew."""
    field = ("securityContext", "appArmorProfile")
    for container, path in pod.containers():
        profile = annotations.profile_of(pod.annotations.get(annotations.APP_ARMOR + container["name"], ""))
        if profile and dig(container, *field) is None and profile != dig(pod.spec, *field):
            write.put((*path, *field), profile)


def _tolerates(spec: Obj, key: str) -> bool:
    return any(
        each.get("key", key) == key and each.get("effect", "NoExecute") == "NoExecute"
        for each in spec.get("tolerations", ())
    )


def _validate(write: Write) -> Refusals:
    spec = write.new["spec"]
    yield from pod_spec.validate(write, ())
    for container, path in pod_spec.containers_of(spec, ("spec",)):
        if (image := container.get("image", "")) != image.strip():
            yield invalid((*path, "image"), "it may not begin or end with white space", image)
    if not write.old and "nodeName" in spec and "schedulingGates" in spec:
        yield invalid(
            ("spec", "nodeName"), "it may not be set while there are scheduling gates", spec["nodeName"]
        )


def _transition(write: Write) -> Refusals:
    old, new = write.old["spec"], write.new["spec"]
    yield from _annotations(write)
    yield from _deadline(old.get("activeDeadlineSeconds"), new.get("activeDeadlineSeconds"))
    yield from _tolerations(old.get("tolerations", []), new.get("tolerations", []))
    gates = old.get("schedulingGates", []), new.get("schedulingGates", [])
    if any(gate not in gates[0] for gate in gates[1]):
        yield immutable(("spec", "schedulingGates"), "a Pod's scheduling gates can only be removed", *gates)
    free = {"activeDeadlineSeconds", "tolerations", "schedulingGates"}
    if gates[0]:
        yield from _narrowed_placement(old, new)
        free.add("nodeSelector")
        old, new = without_node_affinity(old, new), without_node_affinity(new, old)
    detail = "a Pod's spec is immutable, but for its images, deadline, tolerations and scheduling gates"
    yield from changes(_fixed_part(old, free), _fixed_part(new, free), ("spec",), detail)


def _annotations(write: Write) -> Refusals:
    """See ValidatePodSpecificAnnotationUpdates."""
    for key in annotations_of(write.old) | annotations_of(write.new):
        if key == annotations.MIRROR or key.startswith(annotations.APP_ARMOR):
            yield from write.frozen(
                "metadata", "annotations", key, detail="this annotation of a Pod is immutable"
            )


def _fixed_part(spec: Obj, free: set[str]) -> Obj:
    fixed = {name: value for name, value in spec.items() if name not in free}
    for group in fixed.keys() & {"containers", "initContainers"}:
        fixed[group] = [replaced(container, ("image",), None) for container in fixed[group] or ()]
    return {"spec": fixed}


def _deadline(old: int | None, new: int | None) -> Refusals:
    if old is not None and (new is None or new > old):
        yield immutable(("spec", "activeDeadlineSeconds"), "a Pod's deadline can only be lowered", old, new)


def _tolerations(old: list[Obj], new: list[Obj]) -> Refusals:
    kept = [each | {"tolerationSeconds": None} for each in new]
    for index, each in enumerate(old):
        if each | {"tolerationSeconds": None} not in kept:
            detail = "a Pod's tolerations can only be added to, or have their tolerationSeconds changed"
            yield immutable(("spec", "tolerations", index), detail, each, None)


def _narrowed_placement(old: Obj, new: Obj) -> Refusals:
    """While it is gated, a Pod may be given fewer nodes to choose from."""
    detail = "a gated Pod's nodeSelector and required node affinity can only be added to"
    for key, value in old.get("nodeSelector", {}).items():
        if (now := dig(new, "nodeSelector", key)) != value:
            yield immutable(("spec", "nodeSelector", key), detail, value, now)
    before, after = dig(old, *_TERMS) or [], dig(new, *_TERMS) or []
    path: Path = ("spec", *_TERMS)
    if before and len(before) != len(after):
        yield immutable(path, detail, before, after or None)
        return
    for index, (was, now) in enumerate(zip(before, after, strict=False)):
        extended = all(now.get(name, [])[: len(items)] == items for name, items in was.items())
        if not extended or (now and not was):
            yield immutable((*path, index), detail, was, now)


def _validate_template(write: Write) -> Refusals:
    return pod_spec.validate(write, ("template",))


RULES = {
    kinds.POD: KindRules(_prepare, _validate, _transition),
    GroupKind("", "PodTemplate"): KindRules(validate=_validate_template),
}
