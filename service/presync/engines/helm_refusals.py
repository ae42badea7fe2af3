"""The reasons for which Helm itself refuses an upgrade, before the API server is asked."""

from collections.abc import Iterable, Iterator, Sequence

from presync.model.catalog import Catalog, defined_kind
from presync.model.kinds import CRD
from presync.model.objects import Obj, Ref, group_kind_of, labels_of, namespace_of, ref_of
from presync.plan.applier import Objection
from presync.state import releases

_INVALID = "invalid-object"


def unfinished_release(revisions: Sequence[releases.Revision]) -> Iterator[Objection]:
    last = revisions[0]
    name = labels_of(last.secret).get("name")
    release = f"{name} --namespace {namespace_of(last.secret)}"
    if last.status.startswith("pending-"):
        way_out = "uninstall" if releases.baseline(revisions) is None else "rollback"
        yield Objection(
            ref_of(last.secret),
            f"Helm will refuse the upgrade: revision {last.number} of {name} is {last.status}, "
            "so another operation is in progress",
            f"Wait for it to end. If it was interrupted, run helm {way_out} {release}.",
        )
    elif releases.baseline(revisions) is None:
        yield Objection(
            ref_of(last.secret),
            f"Helm will refuse the upgrade: {name} has no deployed revision",
            f"Its last revision is {last.status}. Finish that with helm uninstall {release}.",
        )


def removed_apis(baseline: Iterable[Obj], catalog: Catalog) -> Iterator[Objection]:
    for obj in baseline:
        if not catalog.exact(obj["apiVersion"], obj["kind"]) and obj["apiVersion"] not in catalog.unsure:
            yield Objection(
                ref_of(obj),
                f"Helm will refuse the upgrade: its record holds this object as {obj['apiVersion']}, "
                "which the cluster no longer serves",
                "Install that API's CRD again, or rewrite the record with Helm's mapkubeapis plugin.",
                _INVALID,
            )


def late_crds(templated: Sequence[Obj], catalog: Catalog) -> Iterator[Objection]:
    """Helm resolves every kind in the release before it applies the first object."""
    brought = {defined_kind(obj) for obj in templated if group_kind_of(obj) == CRD}
    for obj in templated:
        kind = group_kind_of(obj)
        if kind in brought and not catalog.exact(obj["apiVersion"], obj["kind"]):
            brought.remove(kind)
            yield Objection(
                ref_of(obj),
                f"Helm will refuse the release: {obj['kind']} is not served until its CRD, "
                "a template of the same release, has been applied",
                "Move the CRD to crds/, or apply it before this release.",
                _INVALID,
            )


def leftover_hook(ref: Ref) -> Objection:
    return Objection(
        ref,
        "Helm will fail to create this hook, because its earlier run is still there",
        "Delete the object, or add before-hook-creation to its helm.sh/hook-delete-policy.",
    )


def replace_with_server_side(release: Ref) -> Objection:
    return Objection(
        release,
        "Helm 4 will refuse the upgrade: it cannot replace objects in a release that it applies server-side",
        "Upgrade without force. It would not get past an immutable field anyway.",
    )
