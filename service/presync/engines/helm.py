"""`helm upgrade --install`, with Helm 3 or 4, from the release's stored record."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from presync.engines import helm_refusals
from presync.manifests.source import Manifest, Target, Unknown
from presync.model.apply import ApplyRequest, Method, Recreate, Role
from presync.model.catalog import Catalog
from presync.model.findings import Unchecked
from presync.model.hooks import ON_INSTALL, ON_UPGRADE, Hook, helm_hook
from presync.model.kinds import CONFIG_MAP, SECRET
from presync.model.markers import helm_keeps
from presync.model.objects import (
    GroupKind,
    Key,
    Obj,
    Ref,
    annotations_of,
    key_of,
    labels_of,
    ref_of,
    with_metadata,
)
from presync.model.owners import HELM_RELEASE_NAME, HELM_RELEASE_NAMESPACE, Owner
from presync.plan.applier import Applier, Objection
from presync.plan.placement import placed
from presync.state import releases
from presync.state.base import State
from presync.state.reader import Purpose, Reader, Weight

_MANAGED_BY = {"app.kubernetes.io/managed-by": "Helm"}
_WITHOUT_RECORD = (
    "it cannot tell whether the release is pending, nor which objects and fields the upgrade removes"
)


class HelmApplier(Applier):
    """Installs or upgrades one release.

    `server_side=None` is Helm 4's `auto`: server-side for an install, and as before for an upgrade.
    """

    stores_release = True
    prunes_last = True
    #: The kinds in which Helm may keep its records, as `HELM_DRIVER` chooses.
    stores: tuple[GroupKind, ...] = (SECRET, CONFIG_MAP)

    def __init__(
        self,
        release: str,
        namespace: str,
        *,
        major: int = 4,
        manager: str = "helm",
        storage_namespace: str = "",
        server_side: bool | None = None,
        force_replace: bool = False,
        force_conflicts: bool = False,
        take_ownership: bool = False,
        run_hooks: bool = True,
        creates_namespace: bool | None = None,
    ) -> None:
        self.owner = Owner.helm(namespace, release)
        self.creates_namespace = creates_namespace
        self.release = release
        self.namespace = namespace
        self.storage_namespace = storage_namespace or namespace
        self.major = major
        self.manager = manager
        self.server_side = server_side
        self.force_replace = force_replace
        self.force_conflicts = force_conflicts
        self.take_ownership = take_ownership
        self.run_hooks = run_hooks
        #: Newest first. These three are set by `begin`.
        self.revisions: list[releases.Revision] = []
        self.baseline: dict[Key, Obj] = {}
        self.upgrading = False
        self._record_unread = False
        self._has_live_objects = False
        self._catalog = Catalog(())
        self._catalog_is_complete = False
        self._was_server_side = False
        self._templated: list[Obj] = []
        self._leftover_hooks: list[Ref] = []

    def begin(self, state: State, target: Target) -> Target:
        self._catalog, self._catalog_is_complete = state.catalog, state.complete
        self.revisions = releases.history(self._records(Reader(state)))
        if state.complete and not self._record_unread:
            self.stored_revisions = len(self.revisions)
        self.upgrading = bool(self.revisions) and self.revisions[0].status != "uninstalled"
        if self.upgrading and (base := releases.baseline(self.revisions)):
            released = base.objects(target.settings)
            objects = (placed(obj, self.namespace, state.catalog) for obj in released)
            self._was_server_side = base.server_side
            self.baseline = {key_of(obj): obj for obj in objects}
            if target.inspect:
                target = replace(target, previous=base.chart(released) or target.previous)
        revision = self.revisions[0].number + 1 if self.revisions else 1
        return replace(target, helm_applies=True, upgrade=self.upgrading, revision=revision)

    def applies_server_side(self, live: Obj | None = None) -> bool:
        if self.major < 4:
            return False
        if self.server_side is not None:
            return self.server_side
        if self._record_unread and live:
            entries = live["metadata"].get("managedFields") or ()
            return any(
                (entry.get("manager"), entry.get("operation")) == (self.manager, "Apply") for entry in entries
            )
        return self.revisions[0].server_side if self.upgrading else True

    def treat(self, manifest: Manifest, live: Obj | None) -> ApplyRequest:
        server_side = self.applies_server_side(live)
        treatment = ApplyRequest(
            manifest.object,
            Method.SERVER if server_side else Method.HELM,
            self.manager,
            force_conflicts=self.force_conflicts,
            via_kubectl=False,
        )
        if manifest.chart_crd:
            return self.treat_chart_crd(treatment, live)
        if hook := helm_hook(manifest.object):
            return self._treat_hook(treatment, hook, live)
        self._templated.append(manifest.object)
        if live and self._is_marked(live):
            self._has_live_objects = True
        stamped = with_metadata(manifest.object, labels=_MANAGED_BY, annotations=self._marks)
        if self.force_replace and not server_side:
            return replace(treatment, manifest=stamped, method=Method.REPLACE)
        # Helm takes an object that it adopts as its own baseline, so nothing is removed from it.
        baseline = self.baseline.get(key_of(stamped), stamped if live else None)
        # On its way from client-side to server-side, Helm 4 hands its own fields over.
        absorbs = (self.manager,) if server_side and not self._was_server_side else ()
        return replace(treatment, manifest=stamped, baseline=baseline, absorbs=absorbs)

    def treat_chart_crd(self, treatment: ApplyRequest, live: Obj | None) -> ApplyRequest:
        """Only an install sends what is in `crds/`. Client-side, it leaves those that exist alone."""
        return replace(treatment, skip=self.upgrading or bool(live and treatment.method is not Method.SERVER))

    def tracked(self, state: State, rendered: Sequence[Obj]) -> Iterator[Key]:
        return iter(self.baseline)

    def prunes(self, live: Obj) -> bool:
        return not helm_keeps(live)

    def refuses_to_adopt(self, manifest: Manifest, live: Obj) -> str:
        obj = manifest.object
        known = self.baseline.get(key_of(obj), {}).get("apiVersion") == obj["apiVersion"]
        if known or self.take_ownership or manifest.chart_crd or helm_hook(obj):
            return ""
        if _MANAGED_BY.items() <= labels_of(live).items() and self._is_marked(live):
            return ""
        annotations = annotations_of(live)
        if other := annotations.get(HELM_RELEASE_NAME):
            owner = Owner.helm(annotations.get(HELM_RELEASE_NAMESPACE, ""), other)
            if owner != self.owner:
                return f"it belongs to {owner}, and Helm will not import it into {self.release}"
        return f"it exists without Helm's ownership metadata, and Helm will not import it into {self.release}"

    def own_objects(self) -> Iterator[Manifest]:
        if self.creates_namespace and not self.upgrading:
            metadata = {"name": self.namespace, "labels": {"name": self.namespace}}
            yield Manifest({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        if not (self.revisions and self.revisions[0].secret["kind"] == CONFIG_MAP.kind):
            record = releases.release_secret(
                self.release,
                self.storage_namespace,
                (),
                number=self.revisions[0].number + 1 if self.revisions else 1,
                status="pending-upgrade" if self.upgrading else "pending-install",
                server_side=self.applies_server_side(),
            )
            if self.upgrading:
                # An upgrade keeps the labels that `--labels` gave the last revision.
                record = with_metadata(record, labels=labels_of(self.revisions[0].secret) | labels_of(record))
            unknown = [("data",), *([("metadata",)] if self._record_unread else [])]
            yield Manifest(record, unknown=tuple(Unknown(path, "Helm writes it") for path in unknown))

    def objections(self) -> Iterator[Objection]:
        yield from map(helm_refusals.leftover_hook, self._leftover_hooks)
        yield from helm_refusals.late_crds(self._templated, self._catalog)
        if self.upgrading:
            yield from helm_refusals.unfinished_release(self.revisions)
            if self._catalog_is_complete:
                yield from helm_refusals.removed_apis(self.baseline.values(), self._catalog)
            if self.force_replace and self.applies_server_side():
                yield helm_refusals.replace_with_server_side(ref_of(self.revisions[0].secret))

    def unchecked(self) -> Iterator[Unchecked]:
        if self._has_live_objects and not (self.revisions or self._record_unread):
            yield Unchecked(
                Ref("v1", "Secret", self.storage_namespace),
                f"objects of {self.release} are live, but presync sees no record of that release, as when "
                f"Helm keeps it in SQL or the saved state lacks it, so {_WITHOUT_RECORD}",
                warns=True,
            )

    def _records(self, reader: Reader) -> list[Obj]:
        """The release's records."""
        query = releases.history_query(self.release, self.storage_namespace)
        queries = [query._replace(kind=kind) for kind in self.stores]
        reader.state.prefetch(queries)
        allowed = [query for query in queries if reader.may_read(query)]
        purpose = Purpose(Weight.ESSENTIAL, f"without Helm's record of {self.release}, {_WITHOUT_RECORD}")
        answers = [reader.read(query, purpose) for query in allowed]
        if not any(answer.objects for answer in answers):
            # With one store unread, finding nothing in the other does not make this an install.
            answers = [reader.read(query, purpose) for query in queries]
            self._record_unread = any(answer.gap for answer in answers)
        return releases.in_use([record for answer in answers for record in answer.objects])

    @property
    def _marks(self) -> dict[str, str]:
        return {HELM_RELEASE_NAME: self.release, HELM_RELEASE_NAMESPACE: self.namespace}

    def _is_marked(self, live: Obj) -> bool:
        return self._marks.items() <= annotations_of(live).items()

    def _treat_hook(self, treatment: ApplyRequest, hook: Hook, live: Obj | None) -> ApplyRequest:
        if not (self.run_hooks and hook.events & (ON_UPGRADE if self.upgrading else ON_INSTALL)):
            return replace(treatment, role=Role.TEST if hook.is_test else Role.HOOK, skip=True)
        if hook.deleted_first and treatment.manifest["kind"] != "CustomResourceDefinition":
            return replace(treatment, role=Role.HOOK, recreate=Recreate.ROUTINE)
        if live and treatment.method is not Method.SERVER:
            self._leftover_hooks.append(ref_of(live))
            return replace(treatment, role=Role.HOOK, skip=True)
        return replace(treatment, role=Role.HOOK, force_conflicts=False)
