"""The rules for names, labels, annotations and selectors, which hold for every kind."""

from presync.apiserver.builtin import checks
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
    if new.get("uid") and old.get("uid") and new["uid"] != old["uid"]:
        yield immutable(("metadata", "uid"), "metadata.uid is immutable", old["uid"], new["uid"])
    wanted, actual = new.get("resourceVersion"), old.get("resourceVersion")
    if wanted and actual and wanted not in (actual, "0"):
        detail = "the manifest names a resourceVersion that is no longer the live one"
        yield Refusal(Cause.MERGE, ("metadata", "resourceVersion"), detail, actual, wanted, 409)


def check_name(obj: Obj, syntax: checks.Syntax) -> Refusals:
    metadata = dig_map(obj, "metadata")
    if name := metadata.get("name"):
        yield from syntax.check(name, ("metadata", "name"))
    elif not metadata.get("generateName"):
        yield invalid(("metadata", "name"), "it is required")


def transition(write: Write) -> Refusals:
    if dig(write.old, "metadata", "deletionTimestamp"):
        old, new = (dig(obj, "metadata", "finalizers") or [] for obj in (write.old, write.new))
        if not set(new) <= set(old):
            detail = "an object that is being deleted takes no new finalizer"
            yield immutable(("metadata", "finalizers"), detail, old, new)


def object_meta(metadata: Obj, path: Path) -> Refusals:
    if path[-2:] == ("jobTemplate", "metadata"):
        return
    yield from checks.labels(metadata.get("labels", {}), (*path, "labels"))
    yield from _annotations(metadata.get("annotations", {}), (*path, "annotations"))
    if len(path) > 1:
        return
    for index, finalizer in enumerate(metadata.get("finalizers", ())):
        yield from checks.QUALIFIED_NAME.check(finalizer, (*path, "finalizers", index))
    for index, owner in enumerate(metadata.get("ownerReferences", ())):
        yield from checks.required(
            owner, (*path, "ownerReferences", index), "apiVersion", "kind", "name", "uid"
        )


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
    return checks.labels(selector.get("matchLabels", {}), (*path, "matchLabels"))


def requirement(expression: Obj, path: Path) -> Refusals:
    operator = expression["operator"]
    if operator in ("In", "NotIn"):
        yield from checks.required(expression, path, "values")
    elif operator in ("Exists", "DoesNotExist"):
        yield from checks.forbidden(expression, path, "values", f"with the operator {operator}")


CHECKS: dict[str, checks.Check] = {
    "meta.v1.ObjectMeta": object_meta,
    "meta.v1.LabelSelector": label_selector,
    "meta.v1.LabelSelectorRequirement": requirement,
    "core.v1.NodeSelectorRequirement": requirement,
}
