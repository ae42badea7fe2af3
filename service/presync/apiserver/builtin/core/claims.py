"""PersistentVolumeClaims. See ValidatePersistentVolumeClaimUpdate and the resize admission plugin."""

from collections.abc import Iterator

from presync.apiserver.builtin import checks, fields
from presync.apiserver.refusals import Refusals, changes, immutable, invalid
from presync.apiserver.write import KindRules, Write
from presync.model import kinds
from presync.model.objects import Key, Obj, annotations_of, dig
from presync.model.paths import Path, replaced
from presync.model.quantity import Quantity

_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
_SIZE = ("spec", "resources", "requests", "storage")
_ATTRIBUTES = ("spec", "volumeAttributesClassName")
_SOURCE = ("spec", "dataSource")
_REFERENCE = ("spec", "dataSourceRef")
_ACCESS_MODES = ("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod")
_CLASSIC_SOURCES = (("", "PersistentVolumeClaim"), ("snapshot.storage.k8s.io", "VolumeSnapshot"))


def _prepare(write: Write) -> Refusals:
    """`dataSource` and `dataSourceRef` mirror each other. They are judged as they were written."""
    if dig(write.new, *_REFERENCE, "namespace") and not dig(write.old, *_REFERENCE):
        # The gate for sources in other namespaces is off by default.
        write.put(_REFERENCE, None)
    source, reference = dig(write.new, *_SOURCE), dig(write.new, *_REFERENCE)
    was_set = dig(write.old, *_SOURCE) or dig(write.old, *_REFERENCE)
    is_classic = source and (source.get("apiGroup", ""), source["kind"]) in _CLASSIC_SOURCES
    if source and not (reference or was_set or is_classic):
        write.put(_SOURCE, None)
        return
    if not write.old:
        yield from _data_sources(write.new["spec"], ("spec",))
    if source and not reference:
        write.put(_REFERENCE, source)
    elif reference and not source and not reference.get("namespace"):
        write.put(_SOURCE, replaced(reference, ("namespace",), None))


def _transition(write: Write) -> Refusals:
    # A claim from a plain manifest has no status. It stands for one that is in use, so it counts as bound.
    bound = (dig(write.old, "status", "phase") or "Bound") == "Bound"
    old, new = write.old, write.new
    for path in _free_fields(write, bound):
        old, new = replaced(old, path, None), replaced(new, path, None)
    detail = "a claim's spec is immutable" + (", but for its size" if bound else "")
    for refusal in changes(old, new, ("spec",), detail):
        if refusal.path == _SIZE:
            status = 403 if _grows(write) else 422
            yield immutable(_SIZE, "only a bound claim can be resized", refusal.old, refusal.new, status)
        else:
            yield refusal
    yield from _beta_class(write)
    if bound:
        yield from _resize(write)
        yield from _attributes_class(write)


def _free_fields(write: Write, bound: bool) -> Iterator[Path]:
    old, new = write.old["spec"], write.new["spec"]
    if bound:
        yield from (_SIZE, _ATTRIBUTES)
    if "volumeName" not in old:
        yield ("spec", "volumeName")
    annotated = annotations_of(write.old).get(_BETA_CLASS)
    if "storageClassName" not in old and annotated in (None, new.get("storageClassName")):
        yield ("spec", "storageClassName")
    if new.get("dataSource") == new.get("dataSourceRef"):
        # A change to the one is a change to the other, and is reported once.
        yield ("spec", "dataSourceRef")


def _beta_class(write: Write) -> Refusals:
    old, new = annotations_of(write.old).get(_BETA_CLASS), annotations_of(write.new).get(_BETA_CLASS)
    classes = dig(write.old, "spec", "storageClassName"), dig(write.new, "spec", "storageClassName")
    moves_to_field = new is None and classes == (None, old)
    if (old or "") != (new or "") and not moves_to_field:
        yield immutable(("metadata", "annotations", _BETA_CLASS), "a claim's class is immutable", old, new)


def _grows(write: Write) -> bool:
    old, new = Quantity.parse(dig(write.old, *_SIZE)), Quantity.parse(dig(write.new, *_SIZE))
    return old is not None and new is not None and new > old


def _resize(write: Write) -> Refusals:
    before, after = dig(write.old, *_SIZE), dig(write.new, *_SIZE)
    if before == after or (size := Quantity.parse(after)) is None:
        return
    if _grows(write):
        if obstacle := _obstacle_to_growth(write):
            yield immutable(_SIZE, obstacle, before, after, 403)
    elif write.version < (1, 32):
        yield immutable(_SIZE, "a claim cannot shrink", before, after)
    else:
        capacity = dig(write.old, "status", "capacity", "storage") if "status" in write.old else before
        if (floor := Quantity.parse(capacity)) and size <= floor:
            yield immutable(
                _SIZE, f"a claim cannot shrink to its capacity of {capacity} or below", before, after
            )


def _class_of(claim: Obj) -> str:
    return str(annotations_of(claim).get(_BETA_CLASS, claim["spec"].get("storageClassName", "")))


def _obstacle_to_growth(write: Write) -> str:
    name, observed = _class_of(write.old), "status" in write.old
    storage_class = write.around.get(Key(*kinds.STORAGE_CLASS, "", name)) if name else None
    if name != _class_of(write.new):
        return "a claim cannot grow while its storage class changes"
    if storage_class:
        allowed = storage_class.get("allowVolumeExpansion")
        return "" if allowed else f"the StorageClass {name} does not allow volume expansion"
    unknown = write.around.reader.was_forbidden(kinds.STORAGE_CLASS, "")
    if (name and unknown) or not (observed or write.old["spec"].get("storageClassName") == ""):
        write.unchecked.append("it grows, and presync cannot tell whether its storage class allows that")
        return ""
    return f"its StorageClass {name} does not exist" if name else "a claim with no storage class cannot grow"


def _attributes_class(write: Write) -> Refusals:
    old, new = dig(write.old, *_ATTRIBUTES), dig(write.new, *_ATTRIBUTES)
    in_effect = dig(write.old, "status", "currentVolumeAttributesClassName") is not None
    if old != new and not new and in_effect:
        yield immutable(_ATTRIBUTES, "an attributes class that is in effect cannot be removed", old, new)


def access_modes(spec: Obj, path: Path) -> Refusals:
    modes = spec.get("accessModes", [])
    if not set(modes) <= set(_ACCESS_MODES):
        yield invalid((*path, "accessModes"), f"each must be one of {', '.join(_ACCESS_MODES)}", modes)
    elif "ReadWriteOncePod" in modes and len(set(modes)) > 1:
        yield invalid((*path, "accessModes"), "ReadWriteOncePod goes with no other mode", modes)


def _claim_spec(spec: Obj, path: Path) -> Refusals:
    yield from access_modes(spec, path)
    size = Quantity.parse(dig(spec, *_SIZE[1:]))
    if size is None or size.amount <= 0:
        yield invalid((*path, *_SIZE[1:]), "a size above 0 is required", dig(spec, *_SIZE[1:]))
    # A claim's own sources are judged in `_prepare`, since the server may drop them.
    if path != ("spec",):
        yield from _data_sources(spec, path)


def _data_sources(spec: Obj, path: Path) -> Refusals:
    source, reference = spec.get("dataSource"), spec.get("dataSourceRef")
    if source:
        yield from _data_source(source, (*path, "dataSource"))
    if reference and reference != source:
        yield from _data_source(reference, (*path, "dataSourceRef"))
    if source and reference and (reference.get("namespace") or _identity(source) != _identity(reference)):
        yield invalid((*path, "dataSource"), "it must be the same as dataSourceRef", source)


def _identity(source: Obj) -> tuple[object, ...]:
    return source.get("apiGroup"), source["kind"], source["name"]


def _data_source(source: Obj, path: Path) -> Refusals:
    yield from checks.required(source, path, "kind", "name")
    if source.get("apiGroup"):
        yield from fields.syntax(source, path, "apiGroup", checks.SUBDOMAIN)
    elif source["kind"] != "PersistentVolumeClaim":
        yield invalid((*path, "kind"), "without an apiGroup it must be PersistentVolumeClaim", source["kind"])
    if source.get("namespace"):
        yield from fields.syntax(source, path, "namespace", checks.DNS_LABEL)


RULES = {kinds.CLAIM: KindRules(_prepare, transition=_transition)}

CHECKS: dict[str, checks.Check] = {"core.v1.PersistentVolumeClaimSpec": _claim_spec}
REQUIRED = {"core.v1.PersistentVolumeClaimSpec": ("accessModes",)}
ENUMS = {"core.v1.PersistentVolumeClaimSpec": ("volumeMode",)}
SYNTAX = {
    "core.v1.PersistentVolumeClaimSpec": {
        "storageClassName": checks.SUBDOMAIN,
        "volumeAttributesClassName": checks.SUBDOMAIN,
    },
}
