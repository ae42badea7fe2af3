"""Judges the changed apps of one destination cluster together."""

import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace

from presync import pipeline
from presync.config.root import Config
from presync.engines.apps import App, Apps
from presync.engines.flux.failures import FailingApplier, FluxRenderError
from presync.engines.flux.renders import AS_BEFORE
from presync.engines.flux.repository.consumers import ConsumerApp, KustomizationApp, ReleaseApp
from presync.engines.flux.unknown import NotYetError
from presync.engines.offline import as_applied
from presync.engines.overlay import Overlay, PendingChanges, PendingSync, Rendered
from presync.errors import PresyncError, contained
from presync.manifests.source import Render, Target
from presync.model.catalog import Catalog
from presync.model.findings import Unchecked
from presync.model.hooks import argocd_hook, helm_hook
from presync.model.kinds import CRD
from presync.model.masking.values import credentials_in
from presync.model.objects import Obj, dig, group_kind_of, key_of, ref_of
from presync.model.secrets import is_secret
from presync.model.verdict import Decision, Failure, Verdict
from presync.pipeline.redact import redacted
from presync.plan.applier import Applier
from presync.render.files import some_of
from presync.repository.changes import AppChange, by_key, parents
from presync.repository.flux import FluxChanges, interim_app, named_inputs
from presync.repository.neighbours import ENGINES, Surroundings
from presync.state.base import Query, State
from presync.state.reader import Reader
from presync.state.releases import is_record
from presync.state.saved import SavedState

_NOTHING = Render(())
_ROUTINE = re.compile(r"spec\.values\b|.*\.helm\.values|.*\.(version|targetRevision|ref\.tag|ref\.digest)$")


@dataclass
class Destination:
    """Without `live`, the base revision counts as applied."""

    changes: list[AppChange]
    #: The cluster or its saved state, and the same for the cluster of the apps' engine.
    live: State | None
    home: State | None
    #: A cluster with nothing in it, of the version to assume.
    empty: SavedState
    #: The APIs that charts are told about.
    api_versions: tuple[str, ...]
    config: Config
    pool: Executor
    #: Told of each app whose renders are finished.
    rendered: Callable[[App], None]
    #: Also judge an app whose render is as in the base revision.
    judges_all: bool = False

    def __post_init__(self) -> None:
        self._neighbours: list[AppChange] = []
        self._gaps: list[Unchecked] = []
        self._installations: list[Apps] = []

    def render(self, installations: Iterable[Apps]) -> None:
        """Renders both revisions of each changed app and, with no cluster to read, the apps around them."""
        self._installations = list(installations)
        list(self.pool.map(self._render_both, self.changes))
        self._render_with_new_apis()
        if self.live or not (surroundings := Surroundings.of(self.changes)):
            return
        cluster, changed = self.changes[0].app.cluster, {change.app.id for change in self.changes}
        for apps in self._installations:
            apps.reveal(lambda app: app.cluster == cluster and surroundings.include(app))
            base = apps.base
            self._neighbours += (
                AppChange(base[app_id], app)
                for app_id, app in apps.head.items()
                if app_id in base
                and app_id not in changed
                and app.cluster == cluster
                and surroundings.include(app)
            )
        list(self.pool.map(self._render_old, self._neighbours))
        for each in self._neighbours:
            each.new, each.new_objects = each.old, each.old_objects
            if any(key.group_kind in surroundings.kinds for key in each.old_objects):
                self.changes.append(each)
        if failed := [each.app.name for each in self._neighbours if not isinstance(each.old, Render)]:
            reason = f"it was not judged beside {some_of(failed)}, which could not be rendered"
            self._gaps.append(Unchecked(None, reason))

    def prepare(self) -> None:
        """Call once the renders are finished, before any verdict."""
        self._state = self.live or self._base_state()
        self._secrets = {
            value
            for change in (*self.changes, *self._neighbours)
            for manifest in (*change.old_objects.values(), *change.new_objects.values())
            if is_secret(manifest.object) and not manifest.unknown
            for value in credentials_in(manifest.object)
        }
        appliers, reader = {}, Reader(self._state)
        for change in self.changes:
            found = (reader.read(Query.of(key)).first for key in change.dropped if change.after)
            change.leftovers = {
                key_of(obj) for obj in found if obj and not (argocd_hook(obj) or helm_hook(obj))
            }
            try:
                with contained(f"the check of {change.app.name}"):
                    if applier := self._applier(change):
                        applier.begin(Reader(self._state).state, self._target(change.app))
                        appliers[change] = applier
            except PresyncError as error:
                change.new = error
        self._flux = FluxChanges(self._installations, self._state, self.home if self.live else None)
        self._flux.relate({change: self._own_object(change) for change in self.changes}, appliers)
        self._syncs = {
            change: PendingSync(
                applier,
                {key: change.new_objects[key] for key, _, _ in change.differing()},
                change.new_objects.keys(),
                change.dropped,
            )
            for change, applier in appliers.items()
        }
        by_id = {change.app.id: change for change in appliers}
        for change in (each for each in appliers if each.after is None):
            self._syncs[change].above = [self._syncs[each] for each, _ in parents(change, by_id)]
        kept = {key for change in self._neighbours for key in change.new_objects}
        self._pending = PendingChanges(self._state, list(self._syncs.values()), kept)
        self._installers = [change for change in appliers if change.before is None and change.app.is_chart]

    def verdict(self, change: AppChange) -> Verdict | None:
        """None for an app that is deleted without its objects."""
        app = change.app
        blank = Verdict(app.name, engine=app.engine, cluster=app.cluster, namespace=app.namespace)
        secrets = (*app.secrets, *self._secrets)
        try:
            with contained(f"the check of {app.name}"):
                verdict: Verdict | None = self._judged(change, blank, secrets)
        except NotYetError as error:
            entry = Unchecked(ref_of(app.object), f"not rendered: {error}", warns=True)
            verdict = redacted(replace(blank, unchecked=(entry,)), None, secrets)
        except PresyncError as error:
            verdict = redacted(replace(blank, error=Failure.of(error)), None, secrets)
        return verdict and replace(verdict, app=app.name)

    def _judged(self, change: AppChange, blank: Verdict, secrets: Sequence[str]) -> Verdict | None:
        app, render = change.app, change.new if change.after else _NOTHING
        if isinstance(render, FluxRenderError):
            return self._failing(change, render, secrets)
        if isinstance(render, PresyncError):
            raise render
        assert render
        doubts = [Unchecked(ref_of(app.object), each, warns=True) for each in change.doubts()]
        is_idle = change.is_idle and not (doubts or self.judges_all or change in self._neighbours)
        # As at Flux's gate, an old fault in a render that stays as it is holds nothing.
        if is_idle and (isinstance(app, KustomizationApp) or not self.live):
            return replace(blank, actions={"leave": len(render.manifests)})
        if (applier := self._applier(change)) is None:
            return None
        applier.others = change.others
        unchecked = [*doubts, *self._gaps]
        if isinstance(app, ReleaseApp):
            unchecked += app.unfollowed(key for key, _, _ in change.differing())
        if isinstance(change.old, PresyncError) and not self.live:
            unknown = (
                "it was checked as a first install" if change.after else "what goes with it is not known"
            )
            reason = f"its base revision cannot be rendered, so {unknown}: {change.old}"
            unchecked.append(Unchecked(ref_of(app.object), reason, warns=True))
        render = replace(change.compared(render), unchecked=(*render.unchecked, *unchecked))
        is_certain = self._flux.is_certain(change)
        if is_certain is None:
            is_certain = all(each is change for each in self._installers)
        state = Overlay(self._pending, self._syncs[change], certain=is_certain)
        verdict = app.completed(_without_routine_gaps(self._check(app, render, applier, state, secrets)))
        if is_idle and isinstance(app, ReleaseApp) and verdict.decision is Decision.BLOCK:
            return replace(blank, unchecked=(Unchecked(ref_of(app.object), AS_BEFORE),))
        return verdict

    def _failing(self, change: AppChange, error: FluxRenderError, secrets: Sequence[str]) -> Verdict:
        """As at the gate, a fault that the base revision has too holds nothing."""
        if isinstance(change.old, PresyncError) and str(change.old) == str(error):
            raise NotYetError(f"as in the base revision, {error}")
        applier = FailingApplier(change.app.object, error)
        return self._check(change.app, _NOTHING, applier, self._state, secrets)

    def _check(
        self, app: App, render: Render, applier: Applier, state: State, secrets: Sequence[str]
    ) -> Verdict:
        request = pipeline.Request(
            app.policy_name,
            app.namespace,
            Rendered(render),
            applier,
            engine=app.engine,
            cluster=app.cluster,
            honour_ignore=self.config.gate.allow_ignore_annotation,
            confirm=False,
            secrets=tuple(secrets),
        )
        return pipeline.check(request, state, self.config)

    @property
    def _home(self) -> State:
        return self.home or self.empty

    def _target(self, app: App) -> Target:
        return Target(app.namespace, (self.live or self.empty).version, self.api_versions, self.config.render)

    def _own_object(self, change: AppChange) -> Obj | None:
        """The app's own object as it is live, or as the base revision would have left it."""
        if self.live and self.home:
            live = Reader(self.home).read(Query.of(change.app.id.key)).first
            if dig(live, "status"):
                return live
        if change.before is None:
            return None
        is_rendered = isinstance(change.old, Render)
        keys = [key_of(obj) for obj in change.stored if not is_record(obj)]
        return change.before.object | ({"status": change.before.status(keys)} if is_rendered else {})

    def _applier(self, change: AppChange) -> Applier | None:
        live = self._own_object(change)
        if change.after is None:
            assert live
            return change.app.deletion(live)
        return change.after.applier(live, self._home) if isinstance(change.new, Render) else None

    def _render_old(self, change: AppChange) -> None:
        if (app := change.before) is None:
            return
        try:
            with contained(f"the render of {app.name}"):
                applier = app.applier(None, self.empty)
                target = applier.begin(self.empty, replace(self._target(app), inspect=False, saved=True))
                render = app.render(target)
                change.old_objects = by_key(render, app.namespace, self._catalog_with(render))
                change.stored = as_applied(list(change.old_objects.values()), applier, self.empty)
                change.old = render
        except PresyncError as error:
            change.old, change.old_objects = error, {}

    def _render_both(self, change: AppChange) -> None:
        self._render_old(change)
        self._render_new(change, self.api_versions)
        self._render_interim(change)
        self.rendered(change.app)

    def _render_interim(self, change: AppChange) -> None:
        """One that fails prunes nothing."""
        with suppress(PresyncError), contained(f"the render of {change.app.name}"):
            if isinstance(change.app, ConsumerApp) and (app := interim_app(change, self._own_object(change))):
                interim = replace(change, after=app, new_objects={})
                self._render_new(interim, self.api_versions)
                change.dropped_early = interim.dropped

    def _render_with_new_apis(self) -> None:
        """A chart may refuse a cluster without an API that this change brings. Flux then tries again."""
        manifests = (each for change in self.changes for each in change.new_objects.values())
        crds = [each.object for each in manifests if group_kind_of(each.object) == CRD]
        for change in self.changes if crds else ():
            if isinstance(change.new, FluxRenderError):
                self._render_new(change, (*self.api_versions, *Catalog(()).with_crds(crds).api_versions()))

    def _render_new(self, change: AppChange, api_versions: tuple[str, ...]) -> None:
        if app := change.after:
            try:
                with contained(f"the render of {app.name}"):
                    state = self.live or self._saved(change.stored)
                    previous = change.old.applied if isinstance(change.old, Render) else None
                    target = replace(self._target(app), previous=previous, api_versions=api_versions)
                    applier = app.applier(self._own_object(change), self._home)
                    change.new = render = app.render(applier.begin(Reader(state).state, target))
                    change.new_objects = by_key(render, app.namespace, self._catalog_with(render))
            except PresyncError as error:
                change.new = error

    def _catalog_with(self, render: Render) -> Catalog:
        crds = (each.object for each in render.manifests if group_kind_of(each.object) == CRD)
        return (self.live or self.empty).catalog.with_crds(crds)

    def _base_state(self) -> SavedState:
        changes = list(dict.fromkeys((*self._neighbours, *self.changes)))
        objects = named_inputs(self.changes, self._installations)
        objects |= {key_of(obj): obj for change in changes for obj in change.stored}
        for change in changes:
            key = change.app.id.key
            if (
                key in objects
                and change.app.is_local
                and (own := self._own_object(change))
                and "status" in own
            ):
                objects[key] = objects[key] | {"status": own["status"]}
        return self._saved(list(objects.values()))

    def _saved(self, objects: list[Obj]) -> SavedState:
        catalog = self.empty.catalog.with_crds(obj for obj in objects if group_kind_of(obj) == CRD)
        assumed = (key_of(obj) for obj in objects if not is_record(obj))
        return SavedState(objects, catalog, self.empty.version, assumed=assumed)


def _without_routine_gaps(verdict: Verdict) -> Verdict:
    """No schema is needed to tell that a new version or value in an engine's own object is valid."""
    routine = {
        entry.object
        for entry in verdict.plan
        if entry.action == "update" and entry.object.key.group.endswith(ENGINES)
        if all(_ROUTINE.match(change.field) for change in entry.changes)
    }
    return replace(
        verdict,
        unchecked=tuple(each for each in verdict.unchecked if each.warns or each.object not in routine),
    )
