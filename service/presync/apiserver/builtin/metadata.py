"""The rules for names, labels, annotations and selectors, which hold for every kind."""

from presync.apiserver.builtin import checks, feature_gates, fields
from presync.apiserver.refusals import Refusals, immutable, invalid
from presync.apiserver.write import Write
from presync.model.apply import Cause, Refusal
from presync.model.objects import LAST_APPLIED, Obj, dig, dig_map
from presync.model.paths import Path

#: What only the server writes. An update cannot change it, and a create starts without it.
_BOOKKEEPING = (
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
)
_ANNOTATION_BYTES = 256 * 1024
_STANDARD_FINALIZERS = ("kubernetes", "orphan", "foregroundDeletion")
#: The API groups that take no other finalizer without a domain, and the kinds in them that do.
_STRICT_FINALIZERS = (
    "",
    "apps",
    "autoscaling",
    "batch",
    "discovery.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
)
_LAX_FINALIZERS = ("Event",)
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def with_bookkeeping(obj: Obj, live: Obj, *, status: bool) -> Obj:
    """`obj` with the live object's bookkeeping, and its status too if a write cannot set that."""
    metadata, known = dig_map(obj, "metadata"), dig_map(live, "metadata")
    if metadata is not known and any(metadata.get(name) is not known.get(name) for name in _BOOKKEEPING):
        own = {name: value for name, value in metadata.items() if name not in _BOOKKEEPING}
        obj = obj | {"metadata": own | {name: known[name] for name in _BOOKKEEPING if name in known}}
    if status and obj.get("status", ()) is not live.get("status", ()):
        obj = {name: value for name, value in obj.items() if name != "status"}
        if "status" in live:
            obj["status"] = live["status"]
    return obj


def preconditions(merged: Obj, live: Obj) -> Refusals:
    """A manifest that names a uid or a resourceVersion applies to that very object only."""
    new, old = dig_map(merged, "metadata"), dig_map(live, "metadata")
    # The server sets these itself, but has to read them first.
    for name in ("creationTimestamp", "deletionTimestamp"):
        if (time := new.get(name)) not in (None, old.get(name)):
            yield from checks.TIME.check(str(time), ("metadata", name))
    if new.get("uid") and old.get("uid") and new["uid"] != old["uid"]:
        yield immutable(("metadata", "uid"), "metadata.uid is immutable", old["uid"], new["uid"])
    wanted, actual = new.get("resourceVersion"), old.get("resourceVersion")
    if wanted and actual and wanted not in (actual, "0"):
        detail = "the manifest names a resourceVersion that is no longer the live one"
        yield Refusal(Cause.MERGE, ("metadata", "resourceVersion"), detail, actual, wanted, 409)


def check_name(obj: Obj, syntax: checks.Syntax) -> Refusals:
    metadata = dig_map(obj, "metadata")
    name, prefix = metadata.get("name"), metadata.get("generateName")
    if name:
        yield from syntax.check(name, ("metadata", "name"))
    elif not prefix:
        yield invalid(("metadata", "name"), "it is required")
    elif not syntax.allows(generated_name(prefix)):
        yield invalid(("metadata", "generateName"), f"the name made from it must be {syntax.wanted}", prefix)
    checks_prefix = syntax is not checks.PATH_SEGMENT and obj.get("kind") != "ReplicationController"
    if prefix and checks_prefix and not syntax.allows_prefix(prefix):
        yield from syntax.check(prefix, ("metadata", "generateName"))
    else:
        yield from _prefix(obj)
    yield from _bare_finalizers(obj, {})


def _prefix(obj: Obj) -> Refusals:
    """See ValidatePathSegmentName, which the server applies to every kind on every write."""
    if not {"/", "%"}.isdisjoint(prefix := dig(obj, "metadata", "generateName") or ""):
        yield invalid(("metadata", "generateName"), "it must be free of / and %", prefix)


def generated_name(prefix: str) -> str:
    """A stand-in for the name that the server makes from a generateName."""
    return f"{prefix[:58]}xxxxx"


def _bare_finalizers(new: Obj, old: Obj) -> Refusals:
    """See validateKubeFinalizerName."""
    finalizers = dig(new, "metadata", "finalizers")
    if not finalizers or str(new.get("apiVersion")).rpartition("/")[0] not in _STRICT_FINALIZERS:
        return
    known = (*_STANDARD_FINALIZERS, *(dig(old, "metadata", "finalizers") or ()))
    for index, name in enumerate(finalizers):
        if "/" not in name and name not in known and new.get("kind") not in _LAX_FINALIZERS:
            yield invalid(("metadata", "finalizers", index), "it must start with a domain and /", name)


def transition(write: Write) -> Refusals:
    yield from _prefix(write.new)
    yield from _bare_finalizers(write.new, write.old)
    if dig(write.old, "metadata", "deletionTimestamp"):
        old, new = (dig(obj, "metadata", "finalizers") or [] for obj in (write.old, write.new))
        if not set(new) <= set(old):
            detail = "an object that is being deleted takes no new finalizer"
            yield immutable(("metadata", "finalizers"), detail, old, new)


def object_meta(metadata: Obj, path: Path) -> Refusals:
    if len(path) > 1:
        yield from fields.syntax(metadata, path, "creationTimestamp", checks.TIME)
    if path[-2:] == ("jobTemplate", "metadata"):
        return
    yield from checks.labels(metadata.get("labels", {}), (*path, "labels"))
    yield from _annotations(metadata.get("annotations", {}), (*path, "annotations"))
    if len(path) > 1:
        return
    yield from checks.each(metadata, path, "finalizers", checks.QUALIFIED_NAME)
    if {"orphan", "foregroundDeletion"} <= set(finalizers := metadata.get("finalizers", ())):
        yield invalid((*path, "finalizers"), "it may not hold both orphan and foregroundDeletion", finalizers)
    if "ownerReferences" in metadata:
        yield from _owners(metadata, path)


def _owners(metadata: Obj, path: Path) -> Refusals:
    """See ValidateOwnerReferences."""
    controller = None
    for owner, where in fields.items(metadata, path, "ownerReferences"):
        yield from checks.required(owner, where, "apiVersion", "kind", "name", "uid")
        version = owner.get("apiVersion", "")
        if version.count("/") > 1 or version.endswith("/"):
            yield invalid(
                (*where, "apiVersion"), "it must be a version, after an optional group and /", version
            )
        elif (version, owner.get("kind")) == ("v1", "Event"):
            yield invalid((*where, "kind"), "an Event cannot be an owner", "Event")
        # The server first removes exact duplicates.
        if owner.get("controller") and owner != (controller := controller or owner):
            yield invalid((*where, "controller"), "an earlier owner is the controller", True)


def _annotations(annotations: Obj, path: Path) -> Refusals:
    sizes = {}
    for key, value in annotations.items():
        if not checks.QUALIFIED_NAME.allows(key.lower()):
            yield invalid((*path, key), f"its key must be {checks.QUALIFIED_NAME.wanted}")
        sizes[key] = len(key) + len(value.encode(errors="replace"))
    total = sum(sizes.values())
    if total <= _ANNOTATION_BYTES:
        return
    excess = f"{total:,} bytes, and the limit is {_ANNOTATION_BYTES:,}"
    if total - sizes.get(LAST_APPLIED, 0) > _ANNOTATION_BYTES:
        yield invalid(path, f"the annotations come to {excess}")
    else:
        detail = f"kubectl copies the manifest into this annotation, which brings the annotations to {excess}"
        yield invalid((*path, LAST_APPLIED), detail)


def label_selector(selector: Obj, path: Path) -> Refusals:
    """See ValidateLabelSelector."""
    yield from checks.labels(selector.get("matchLabels", {}), (*path, "matchLabels"))
    for expression, where in fields.items(selector, path, "matchExpressions"):
        yield from checks.QUALIFIED_NAME.check(expression["key"], (*where, "key"))
        yield from fields.choice(expression, where, "operator", _OPERATORS)
        yield from requirement(expression, where)
        yield from checks.each(expression, where, "values", checks.LABEL_VALUE)


def is_tolerated_selector(write: Write, path: Path) -> bool:
    """Whether this is a selector, and the live object has one in such a place that is not valid.

    Servers before 1.27 let such selectors in, and later ones go on to accept them in that object.
    """
    if not write.old or not path or not str(path[-1]).endswith(("selector", "Selector")):
        return False
    selectors = (each for each in feature_gates.values_at(write.old, path) if isinstance(each, dict))
    return any(any(label_selector(each, path)) for each in selectors)


def requirement(expression: Obj, path: Path) -> Refusals:
    operator = expression["operator"]
    if operator in ("In", "NotIn"):
        yield from checks.required(expression, path, "values")
    elif operator in ("Exists", "DoesNotExist"):
        yield from checks.forbidden(expression, path, "values", f"with the operator {operator}")


CHECKS: dict[str, checks.Check] = {
    "meta.v1.ObjectMeta": object_meta,
    "meta.v1.LabelSelector": label_selector,
}
