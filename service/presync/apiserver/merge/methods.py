"""What each way of applying sends, and the object that the server holds once it has merged that."""

from typing import NamedTuple

from presync.apiserver.handler import Handler
from presync.apiserver.merge import jsonmerge, serverside, strategic
from presync.apiserver.merge.fields import changed_within, managers_of, owned_by_writer
from presync.apiserver.merge.last_applied import as_text, last_applied, recorded
from presync.apiserver.merge.serverside import Ownership
from presync.apiserver.refusals import UnmergeableError, unindexed
from presync.model.apply import ApplyRequest, Cause, Method, Refusal
from presync.model.objects import LAST_APPLIED, GroupKind, Obj, annotations_of, dig, dig_maps, group_kind_of
from presync.model.paths import replaced

#: The field manager for which server and client keep up the last-applied annotation.
_KUBECTL = "kubectl"

_ANNOTATION = ("metadata", "annotations", LAST_APPLIED)
_OWNED_ANNOTATION = tuple(f"f:{name}" for name in _ANNOTATION)
#: The built-in kind that Helm's client has no Go type for.
_UNTYPED_IN_HELM = GroupKind("apiregistration.k8s.io", "APIService")


class Merged(NamedTuple):
    #: None when the client finds nothing to send.
    object: Obj | None
    #: Fields of other managers that get a new value.
    conflicts: tuple[Refusal, ...] = ()


def created(treatment: ApplyRequest, handler: Handler) -> Obj:
    manifest = treatment.manifest
    if treatment.method is Method.CLIENT:
        sent: Obj = jsonmerge.without_nulls(recorded(manifest))
        return sent
    if treatment.method is Method.SERVER:
        serverside.check_lists(manifest, handler.schema)
    return manifest


def updated(treatment: ApplyRequest, live: Obj, handler: Handler) -> Merged:
    match treatment.method:
        case Method.CLIENT:
            return Merged(_client_side(treatment.manifest, live, handler))
        case Method.HELM:
            return Merged(_helm(treatment, live, handler))
        case Method.SERVER:
            return _server_side(treatment, live, handler)
        case Method.REPLACE:
            return Merged(treatment.manifest)


def _client_side(manifest: Obj, live: Obj, handler: Handler) -> Obj | None:
    try:
        original = last_applied(live)
    except ValueError as error:
        detail = "kubectl cannot read the live object's last-applied annotation"
        raise UnmergeableError(Refusal(Cause.MERGE, _ANNOTATION, detail, status=400)) from error
    modified = recorded(manifest, live, original)
    if handler.strategic:
        return strategic.three_way(original, modified, live, handler.schema)
    return _patched(live, jsonmerge.three_way(original, modified, live))


def _helm(treatment: ApplyRequest, live: Obj, handler: Handler) -> Obj | None:
    manifest = treatment.manifest
    # Helm adopts an object by taking the new manifest for the old one too.
    baseline = manifest if treatment.baseline is None else treatment.baseline
    if handler.strategic and group_kind_of(manifest) != _UNTYPED_IN_HELM:
        return strategic.three_way(baseline, manifest, live, handler.schema)
    return _patched(live, jsonmerge.two_way(baseline, manifest))


def _patched(live: Obj, patch: Obj) -> Obj | None:
    return jsonmerge.patched(live, patch) if patch else None


def _server_side(treatment: ApplyRequest, live: Obj, handler: Handler) -> Merged:
    manifest, schema = treatment.manifest, handler.schema
    if handler.keeps_status and "status" in manifest:
        manifest = {name: value for name, value in manifest.items() if name != "status"}
    ownership = Ownership.of(managers_of(live), treatment.manager, treatment.absorbs)
    merged = serverside.apply(manifest, live, schema, ownership)
    conflicts = () if merged is live else tuple(serverside.conflicts(live, merged, schema, ownership.others))
    if treatment.manager == _KUBECTL and annotations_of(live).get(LAST_APPLIED):
        allowed = _still_as_last_applied(live, merged, handler) if conflicts else set()
        conflicts = tuple(each for each in conflicts if each.path not in allowed)
        record = replaced(treatment.manifest, _ANNOTATION, None)
        if dig(record, *_ANNOTATION[:-1]) is None:
            record = replaced(record, _ANNOTATION[:-1], None)
        merged = replaced(merged, _ANNOTATION, as_text(record))
    return Merged(merged, conflicts)


def _record(live: Obj) -> Obj:
    try:
        return last_applied(live)
    except ValueError:
        return {}


def _still_as_last_applied(live: Obj, merged: Obj, handler: Handler) -> set[object]:
    """The changed fields that kubectl may take from its own client-side self without a conflict."""
    record, schema = _record(live), handler.schema
    fields = owned_by_writer(record, schema, applied=True)
    try:
        restored = serverside.apply(record, live, schema, Ownership({}, []))
    except UnmergeableError:
        return set()
    drifted = [(old, unindexed(path)) for path, old, _ in changed_within(fields, live, restored, schema)]
    changed = changed_within(fields, live, merged, schema)
    return {path for path, old, _ in changed if (old, unindexed(path)) not in drifted}


def client_side_managers(live: Obj) -> tuple[str, ...]:
    """The managers that wrote the last-applied annotation. `kubectl apply --server-side` absorbs them."""
    return tuple(
        str(entry.get("manager", ""))
        for entry in dig_maps(live, "metadata", "managedFields")
        if entry.get("operation") == "Update" and dig(entry, "fieldsV1", *_OWNED_ANNOTATION) is not None
    )
