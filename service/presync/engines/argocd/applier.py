"""How Argo CD applies an app in one sync."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from presync.apiserver.schema import ANY, builtin_types
from presync.apiserver.server import ApiServer
from presync.apiserver.tables import nearest_minor
from presync.engines.argocd.application import Application, Sync, key_in
from presync.engines.argocd.identity import Identity
from presync.engines.argocd.ignore_differences import IgnoreDifferences
from presync.engines.argocd.installation import Installation
from presync.engines.argocd.self_heal import SelfHeal
from presync.lazy import cached_property
from presync.manifests.source import Manifest, Target
from presync.model import kinds
from presync.model.apply import ApplyRequest, Method, Recreate, Role
from presync.model.findings import Unchecked
from presync.model.hooks import Hook, argocd_hook
from presync.model.markers import argocd_keeps, argocd_prune_option, sync_options
from presync.model.objects import (
    LAST_APPLIED,
    Key,
    Obj,
    Ref,
    annotations_of,
    dig,
    dig_map,
    dig_maps,
    group_kind_of,
    key_of,
    name_of,
    namespace_of,
    ref_of,
    with_metadata,
)
from presync.model.owners import Owner
from presync.model.paths import Path, differences, replaced
from presync.plan import reads
from presync.plan.applier import Applier, Objection, Pause
from presync.state.base import Query, State
from presync.state.reader import Reader, optional

MANAGER = "argocd-controller"

_MIGRATION_MANAGER = "argocd.argoproj.io/client-side-apply-migration-manager"
_SINCE_LISTED = optional("it goes by Argo CD's last list of the app's objects")
_DENIED = "admission-denied"
_RBAC = "rbac.authorization.k8s.io/v1"
_BOOKKEEPING = (("metadata", "managedFields"), ("metadata", "annotations", LAST_APPLIED), ("status",))


class ArgocdApplier(Applier):
    """Applies an Application's manifests with the options of one sync, as gitops-engine does."""

    def __init__(
        self,
        application: Application,
        sync: Sync,
        installation: Installation,
        self_heal: SelfHeal,
        identity: Identity | None = None,
    ) -> None:
        self.owner = Owner.argocd(application.instance)
        self.creates_namespace = "CreateNamespace=true" in sync.options
        self.is_self_heal = self_heal.is_running and sync == Sync.of(application.operation)
        self._identity = identity or Identity()
        self.user, self.impersonates = self._identity.user, self._identity.impersonated
        self._application = application
        self._version = installation.version
        self._sync = replace(sync, options=self._version.heeded(sync.options))
        self._installation = installation
        self._tracking = installation.tracking
        self._self_heal = self_heal
        own_rules = dig_maps(application.object, "spec", "ignoreDifferences")
        self._ignored = IgnoreDifferences([*own_rules, *installation.ignore_rules])
        self._objections: list[Objection] = []
        self._is_forbidden = False
        self._awaiting: dict[Ref, None] = {}

    def begin(self, state: State, target: Target) -> Target:
        self._state = state
        self._catalog = state.catalog
        return target

    def treat(self, manifest: Manifest, live: Obj | None) -> ApplyRequest:
        app = self._application
        obj = self._tracking.stamped(manifest.object, app.instance, app.destination_namespace)
        if self._awaits_its_api(obj):
            self._awaiting[Ref(obj["apiVersion"], obj["kind"])] = None
            return ApplyRequest(obj, Method.CLIENT, MANAGER, skip=True)
        if hook := argocd_hook(obj):
            return self._treat_hook(obj, hook, live)
        if not self._sync.selects(key_of(obj)):
            return ApplyRequest(obj, Method.CLIENT, MANAGER, skip=True)
        self._require_permitted(obj)
        if live and "ApplyOutOfSyncOnly=true" in self._sync.options and self._is_in_sync(obj, live):
            return ApplyRequest(obj, Method.CLIENT, MANAGER, skip=True)
        if live and "RespectIgnoreDifferences=true" in self._sync.options:
            obj = self._with_live_values(obj, live)
        return self._send(obj, live)

    def tracked(self, state: State, rendered: Sequence[Obj]) -> Iterator[Key]:
        """What Argo CD last listed, and what has been marked as the app's beside its workloads since."""
        self._catalog = state.catalog.with_crds(obj for obj in rendered if group_kind_of(obj) == kinds.CRD)
        listed = [key_in(entry) for entry in dig_maps(self._application.object, "status", "resources")]
        kept = set(map(key_of, rendered))
        yield from (key for key in listed if key in kept)
        namespaces = {namespace_of(obj) for obj in rendered} | {self._application.destination_namespace}
        queries = [query for namespace in sorted(namespaces - {""}) for query in reads.neighbours(namespace)]
        queries += reads.counterparts((key, "") for key in listed if key not in kept)
        state.prefetch(queries)
        reader = Reader(state)
        for query in queries:
            found, gap = reader.read(query, _SINCE_LISTED)
            yield from (key_of(live) for live in found if self._is_own(live))
            if gap:
                # The plan reads each of these by name, as something that the decision rests on.
                yield from (key for key in listed if key[:3] == (*query.kind, query.namespace))

    def prunes(self, live: Obj) -> bool:
        """Argo CD does not see a live object that the project forbids."""
        sync, key, project = self._sync, key_of(live), self._identity.project
        is_seen = not (project and project.objection_to(key))
        return sync.prune and sync.selects(key) and is_seen and not argocd_keeps(live, sync.options)

    def asks_before_pruning(self, live: Obj) -> bool:
        return argocd_prune_option(live, self._sync.options) == "Prune=confirm"

    def refuses_to_adopt(self, manifest: Manifest, live: Obj) -> str:
        if "FailOnSharedResource=true" not in self._sync.options or argocd_hook(manifest.object):
            return ""
        other = self._tracking.app_of(live)
        if other in ("", self._application.instance):
            return ""
        return f"it belongs to {Owner.argocd(other)}, and this sync has FailOnSharedResource=true"

    def own_objects(self) -> Iterator[Manifest]:
        if self.creates_namespace and (name := self._application.destination_namespace):
            managed = dig_map(self._application.object, "spec", "syncPolicy", "managedNamespaceMetadata")
            yield Manifest({"apiVersion": "v1", "kind": "Namespace", "metadata": managed | {"name": name}})

    def objections(self) -> Iterable[Objection]:
        app = self._application
        for namespace in (manifest.object for manifest in self.own_objects()):
            is_managed = dig(app.object, "spec", "syncPolicy", "managedNamespaceMetadata") is not None
            if self._identity.project and (
                is_managed or Reader(self._state).lacks(Query.of(key_of(namespace)))
            ):
                self._require_permitted(namespace)
        if app.invalid_spec and not self._is_forbidden:
            advice = "Correct the Application, or widen its AppProject."
            self._object(app.object, f"Argo CD will refuse the sync: {app.invalid_spec}", advice, _DENIED)
        return (*self._identity.objections, *self._objections)

    def unchecked(self) -> Iterable[Unchecked]:
        reason = "it is not served yet, and SkipDryRunOnMissingResource says that an earlier wave brings it"
        awaiting = (Unchecked(kind, reason) for kind in self._awaiting)
        return (
            *self._installation.unchecked,
            *self._identity.unchecked,
            *self._ignored.unchecked,
            *self._self_heal.unchecked,
            *awaiting,
        )

    def pause(self) -> Pause:
        return self._self_heal.pause()

    def recreate_advice(self) -> str:
        return (
            "sync this object alone with Force and Replace (`argocd app sync --resource … --force --replace`)"
        )

    def _awaits_its_api(self, obj: Obj) -> bool:
        """As when an operator of this same sync installs the CRD."""
        if not self._state.complete or self._catalog.preferred(group_kind_of(obj)):
            return False
        return "SkipDryRunOnMissingResource=true" in (*self._sync.options, *sync_options(obj))

    def _treat_hook(self, obj: Obj, hook: Hook, live: Obj | None) -> ApplyRequest:
        if not (self._sync.runs_hooks and hook.runs_in_a_sync):
            return ApplyRequest(obj, Method.CLIENT, MANAGER, Role.HOOK, skip=True)
        self._require_permitted(obj)
        if not name_of(obj):
            # Argo CD names it after the revision and the time, so it is new in every sync.
            prefix = dig(obj, "metadata", "generateName") or ""
            obj = replaced(obj, ("metadata", "name"), f"{prefix}0000000-presync-0000000000")
        if hook.deleted_first:
            return replace(self._send(obj, None), role=Role.HOOK, recreate=Recreate.ROUTINE)
        return replace(self._send(obj, live), role=Role.HOOK)

    def _send(self, obj: Obj, live: Obj | None) -> ApplyRequest:
        options, own = self._sync.options, sync_options(obj)
        either = own + sync_options(live) if self._version.reads_live_options else own
        # `Force=true` among the app's options does nothing.
        force = self._sync.force or "Force=true" in either
        # `kubectl auth reconcile` may run first, and it recreates a binding to change its role.
        is_rebound = live is not None and obj["apiVersion"] == _RBAC and _role_of(obj) != _role_of(live)

        if "Replace=true" in (*options, *either):
            recreates = force and group_kind_of(obj) not in (kinds.CRD, kinds.NAMESPACE)
            is_rebound = is_rebound and self._version.reconciles_roles_on_replace
            recreate = Recreate.ALWAYS if recreates else Recreate.ROUTINE if is_rebound else Recreate.NEVER
            return ApplyRequest(obj, Method.REPLACE, MANAGER, recreate=recreate)
        if not name_of(obj) and dig(obj, "metadata", "generateName"):
            self._object(
                obj,
                "Argo CD cannot apply an object that has only generateName",
                "Give it a name, or make it a hook.",
            )
        if "ServerSideApply=true" in (*options, *own) and "ServerSideApply=false" not in own:
            if force and self._version.refuses_force_server_side:
                self._object(
                    obj,
                    "Argo CD cannot use Force together with server-side apply",
                    "Sync without Force, or add Replace=true to have the object deleted and created again.",
                )
            is_rebound = is_rebound and self._version.reconciles_roles_server_side
            recreate = Recreate.ROUTINE if is_rebound else Recreate.NEVER
            return ApplyRequest(obj, Method.SERVER, MANAGER, recreate=recreate, absorbs=self._migrated(live))
        recreate = Recreate.ROUTINE if is_rebound else Recreate.ON_REFUSAL if force else Recreate.NEVER
        # Argo CD never asks for strict field validation, so the server drops an unknown field.
        return ApplyRequest(obj, Method.CLIENT, MANAGER, recreate=recreate)

    def _require_permitted(self, obj: Obj) -> None:
        """As `validateSyncPermissions`. One object that is not permitted fails the whole sync."""
        project = self._identity.project
        if project and (what := project.objection_to(key_of(obj))):
            self._is_forbidden = True
            message = f"Argo CD will refuse the whole sync: the project {project.name} does not permit {what}"
            self._object(
                obj,
                message,
                f"Permit it in the AppProject {project.name}, or take it out of the app.",
                _DENIED,
            )

    def _object(self, obj: Obj, message: str, advice: str, rule: str = "invalid-object") -> None:
        if not any(objection.message == message for objection in self._objections):
            self._objections.append(Objection(ref_of(obj), message, advice, rule))

    def _migrated(self, live: Obj | None) -> tuple[str, ...]:
        """The client-side manager whose fields a server-side apply takes over first."""
        is_off = "ClientSideApplyMigration=false" in self._sync.options
        if live is None or is_off or not self._version.migrates_client_side_apply:
            return ()
        chosen = annotations_of(self._application.object).get(_MIGRATION_MANAGER)
        return (str(chosen or "kubectl-client-side-apply"),)

    def _is_own(self, live: Obj) -> bool:
        """Controllers copy marks to what they make, and no sync prunes an old hook."""
        if dig(live, "metadata", "ownerReferences") or argocd_hook(live):
            return False
        return self._tracking.app_of(live) == self._application.instance

    def _with_live_values(self, obj: Obj, live: Obj) -> Obj:
        types = builtin_types(nearest_minor(self._state.version))

        def merge_key(path: Path) -> str | None:
            schema = types.of_kind(obj["apiVersion"], obj["kind"]) or ANY
            for part in path:
                schema = schema.items if isinstance(part, int) else schema.field(part)
            return schema.patch_key or None

        return self._ignored.respected(obj, live, merge_key)

    def _is_in_sync(self, obj: Obj, live: Obj) -> bool:
        """Argo CD's diff: whether an apply would change anything that is not ignored."""
        applied = self._server.apply(ApplyRequest(obj, Method.CLIENT, MANAGER), live).object
        if not annotations_of(live):
            live = with_metadata(live, annotations={LAST_APPLIED: ""})
        changes = differences(*self._ignored.removed(applied, live))
        return all(any(path[: len(part)] == part for part in _BOOKKEEPING) for path, _, _ in changes)

    @cached_property
    def _server(self) -> ApiServer:
        return ApiServer(Reader(self._state), {})


def _role_of(binding: Obj) -> tuple[object, object]:
    return dig(binding, "roleRef", "kind"), dig(binding, "roleRef", "name")
