"""From a bootstrap Kustomization down to its consumers, in both revisions at once.

A Kustomization is built only if it changed, may render Kustomizations, or may have or use something that a
changed one needs or changes. So the cost follows the change.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace

from presync.config.root import Config
from presync.engines.apps import App, AppId
from presync.engines.entries import chart_of_template
from presync.engines.flux.api import (
    CONSUMERS,
    DEPLOYERS,
    GIT_REPOSITORY,
    HELM_RELEASE,
    KUSTOMIZATION,
    RESOURCE_SET,
    applied_by,
    is_prunable,
    source_of,
)
from presync.engines.flux.cache import Cache
from presync.engines.flux.consumers import is_input
from presync.engines.flux.controllers import Controllers
from presync.engines.flux.inputs import RenderContext
from presync.engines.flux.kustomization.build import KustomizationBuild
from presync.engines.flux.repository.consumers import (
    RENDERS_CONSUMERS,
    ConsumerApp,
    KustomizationApp,
    ReleaseApp,
    ResourceSetApp,
)
from presync.engines.flux.repository.entries import Entry
from presync.engines.flux.repository.inputs import NoSourceController, RepositoryInputs
from presync.engines.flux.unknown import NotYetError
from presync.errors import LimitError, PresyncError, RenderError
from presync.lazy import cached_property
from presync.manifests.source import Render
from presync.model.consumers import prunes_at_all, takes_objects_along
from presync.model.flux_sources import dependencies
from presync.model.kinds import DEPLOYMENT
from presync.model.objects import Key, Obj, dig, group_kind_of, in_namespace, key_of, namespace_of
from presync.render.revisions.revision import Revision
from presync.render.revisions.tree import Tree
from presync.state.base import Query, State
from presync.state.saved import SavedState

_MOST_ROUNDS = 50
_MOST_CONSUMERS = 20_000
_OWN_CHART = re.compile("GitRepository|ExternalArtifact")
_NAME_FROM_A_VARIABLE = re.compile(r"name: .*\$\{")


class _Walk:
    """One revision's consumers, as far as its Kustomizations have been built."""

    def __init__(
        self,
        entry: Entry | None,
        name: str,
        revision: Revision,
        base: Tree,
        context: RenderContext,
        pool: Executor,
    ) -> None:
        bootstrap = entry.bootstrap if entry else None
        source = source_of(bootstrap) if bootstrap else Key(*GIT_REPOSITORY, "flux-system", "flux-system")
        self.inputs = RepositoryInputs(context, source, {}, revision=revision, base=base, supply=self._supply)
        self.apps: dict[Key, ConsumerApp] = {}
        self._name = name
        self._pool = pool
        self._roots = [bootstrap] if bootstrap else list(entry.objects if entry else ())
        self._building: set[Key] = set()
        self._is_parallel = False
        #: What was looked for since the last new Kustomization came to light.
        self._sought: set[Key] = set()
        #: The releases that are known to render consumers.
        self.makers: set[Key] = set()
        self._gather()

    def kustomizations(self) -> list[KustomizationApp]:
        return [app for app in self.apps.values() if isinstance(app, KustomizationApp)]

    def built(self) -> set[Key]:
        return {app.id.key for app in self.kustomizations() if app.result is not None}

    def unbuilt(self) -> list[KustomizationApp]:
        return [app for app in self.kustomizations() if app.result is None]

    def build(self, keys: Iterable[Key]) -> bool:
        """Builds those that are not built from their present inputs. Whether there were any."""
        keys = set(keys) - self._building
        apps = [app for app in self.kustomizations() if app.id.key in keys]
        self._building |= keys
        # This looks up all that a build will read, which may build others.
        stale = [(app, identity) for app in apps if (identity := app.identity) != app.built_from]
        self._is_parallel = True
        list(self._pool.map(KustomizationApp.build, [app for app, _ in stale]))
        self._is_parallel = False
        self._building -= keys
        for app, identity in stale:
            app.built_from = identity
        if stale:
            self._gather()
        return bool(stale)

    def settle(self) -> bool:
        """Builds what may render Kustomizations, and again what was built before its inputs were known."""
        wanted = (app.id.key for app in self.kustomizations() if app.built_from or _may_have_children(app))
        return self.build(list(wanted)) or self._build_releases()

    def _build_releases(self) -> bool:
        releases = [app for app in self.apps.values() if isinstance(app, ReleaseApp)]
        self.makers.update(app.id.key for app in releases if app.may_render_apps)
        makers = [app for app in releases if app.id.key in self.makers]
        for app in makers:
            app.forget()
        stale = [(app, identity) for app in makers if (identity := app.identity) != app.built_from]
        for app, identity in stale:
            app.build()
            app.built_from = identity
        if stale:
            self._gather()
        return bool(stale)

    def _gather(self) -> None:
        """Works out the consumers and their inputs anew, from the roots and the finished builds."""
        earlier, self.apps = self.apps, {}
        rendered: dict[Key, Obj] = {}
        pending: list[tuple[Obj, ConsumerApp | None]] = [(obj, None) for obj in self._roots]
        for obj, parent in pending:
            key = key_of(obj)
            is_bootstrap = parent is not None and key == parent.id.key and parent.parent is None
            if key in rendered and not (is_bootstrap and obj != rendered[key]):
                continue
            if is_bootstrap:
                # As it applies itself, with its own patches.
                self._roots = [obj]
            rendered[key] = obj
            if key.group_kind in DEPLOYERS:
                app = self.apps[key] = self._app(obj, None if is_bootstrap else parent, earlier.get(key))
                # Until it is built again, it keeps what it rendered before.
                pending += ((output, app) for output in _outputs(app) if not is_bootstrap)
            if len(self.apps) > _MOST_CONSUMERS:
                raise LimitError(f"the repository has more than {_MOST_CONSUMERS:,} consumers")
        self.inputs.rendered = rendered
        if any(key.group_kind == KUSTOMIZATION for key in self.apps.keys() - earlier.keys()):
            self._sought.clear()

    def _app(self, obj: Obj, parent: ConsumerApp | None, earlier: ConsumerApp | None) -> ConsumerApp:
        parent_id = parent.id if parent else None
        if earlier and (earlier.object, earlier.parent) == (obj, parent_id):
            return earlier
        if group_kind_of(obj) == HELM_RELEASE:
            release = ReleaseApp(obj, self._name, parent_id, self.inputs)
            if isinstance(earlier, ReleaseApp):
                release.result, release.built_from = earlier.result, earlier.built_from
            return release
        kind = ResourceSetApp if group_kind_of(obj) == RESOURCE_SET else KustomizationApp
        app = kind(obj, self._name, parent_id, self.inputs)
        if isinstance(earlier, KustomizationApp):
            app.result, app.built_from = earlier.result, earlier.built_from
        return app

    def _supply(self, key: Key) -> None:
        if self._is_parallel or not key.name or key in self._sought:
            return
        self._sought.add(key)
        defines = re.compile(
            rf"""^["']?kind["']?: *["']?{re.escape(key.kind)}\b|(?i:{re.escape(key.kind)}Generator)""", re.M
        )
        for app in self.unbuilt():
            is_wanted = key not in self.inputs.rendered and _may_name(app, key.name)
            if is_wanted and defines.search(app.own_text) and app.files:
                self.build([app.id.key])


def _may_have_children(app: KustomizationApp) -> bool:
    return app.may_render_apps and (bool(app.files) or app.parent is None or isinstance(app, ResourceSetApp))


def _result_of(app: ConsumerApp | None) -> object:
    return app.result if isinstance(app, KustomizationApp | ReleaseApp) else None


def _outputs(app: ConsumerApp) -> Iterator[Obj]:
    """What other consumers may read. What goes to another cluster is for another Flux."""
    result = _result_of(app)
    for manifest in (
        result.manifests if isinstance(result, KustomizationBuild | Render) and app.is_local else ()
    ):
        obj = manifest.object
        if isinstance(result, Render) and not namespace_of(obj):
            obj = in_namespace(obj, app.namespace)
        if is_input(key_of(obj)):
            yield obj


def _may_name(app: KustomizationApp, name: str) -> bool:
    """A generator's object has a hash after its name."""
    text = app.own_text
    return re.sub(r"-[bcdfghkmt2456789]{10}$", "", name) in text or bool(_NAME_FROM_A_VARIABLE.search(text))


class FluxApps:
    """The consumers of one cluster's Flux. `live` is that cluster, or an empty saved state."""

    def __init__(
        self,
        name: str,
        entries: tuple[Entry | None, Entry | None],
        revisions: tuple[Revision, Revision],
        live: State,
        config: Config,
        pool: Executor,
    ) -> None:
        # With no controller in sight, Flux may be one from before strict substitution.
        controllers = (
            Controllers.read(live, config.flux)
            if live.complete
            else Controllers({}, strict_substitution=False)
        )
        absent = NoSourceController()
        context = RenderContext(live, config, controllers, absent, absent, Cache())
        self._walks = [
            _Walk(entry, name, each, revisions[0].tree, context, pool)
            for entry, each in zip(entries, revisions, strict=True)
        ]
        self._of_makers = _live_makers(context)
        for walk in self._walks:
            walk.makers.update(self._of_makers)
            walk.settle()
            if not live.complete:
                _follow_controllers(walk, live, config)
        self._converge(self._affected)
        self.entry_files = {entry.file for entry in entries if entry}

    @property
    def base(self) -> dict[AppId, App]:
        return {app.id: app for app in self._walks[0].apps.values()}

    @property
    def head(self) -> dict[AppId, App]:
        return {app.id: app for app in self._walks[1].apps.values()}

    @property
    def failures(self) -> dict[AppId | str, PresyncError]:
        base, head = self._walks
        found: dict[AppId | str, PresyncError] = {}
        for key, app in head.apps.items():
            is_parent = _may_have_children(app) if isinstance(app, KustomizationApp) else key in head.makers
            # What presync does not follow in either revision is among the app's gaps.
            is_gap = isinstance(app, ResourceSetApp) and all(
                isinstance(_result_of(each), NotYetError) for each in (app, base.apps.get(key))
            )
            if isinstance(error := _result_of(app), PresyncError) and is_parent and not is_gap:
                found[app.id] = error
        return found

    def reveal(self, is_wanted: Callable[[App], bool]) -> None:
        self._converge(
            lambda: {app.id.key for app in self._walks[1].unbuilt() if is_wanted(app)} | self._affected()
        )

    def _converge(self, wanted: Callable[[], set[Key]]) -> None:
        """What is built in one revision is built in the other, so only a change makes them differ."""
        base, head = self._walks
        for _ in range(_MOST_ROUNDS):
            built = base.built() | head.built()
            base.makers = head.makers = base.makers | head.makers
            if base.settle() | head.settle() | base.build(built) | head.build(built):
                continue
            keys = wanted()
            if not base.build(keys) | head.build(keys) and base.built() | head.built() == built:
                return
        raise RenderError(f"the Kustomizations keep changing each other's inputs after {_MOST_ROUNDS} rounds")

    def _affected(self) -> set[Key]:
        """The Kustomizations that changed, and those whose releases may use something that changed."""
        base, head = self._walks
        for key, app in list(head.apps.items()):
            if app.object != base.inputs.rendered.get(key):
                for each in dependencies(app.object):
                    head.inputs.get(each.key)
        head.inputs.removed = set(self._removed())
        for walk in self._walks:
            for key, app in list(walk.apps.items()):
                if isinstance(app, ReleaseApp):
                    earlier = base.apps.get(key)
                    is_same_chart = earlier and dig(earlier.spec, "chart") == dig(app.spec, "chart")
                    app.earlier = base.inputs.revision if walk is head and is_same_chart else None
                    app.forget()
                    _ = app.identity
        old, new = ({app.id.key: app.identity for app in walk.kustomizations()} for walk in self._walks)
        found = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
        before, after = base.inputs.rendered, head.inputs.rendered
        shared = {
            key.name
            for key in before.keys() | after.keys()
            if before.get(key) != after.get(key) and (key.group_kind not in DEPLOYERS or key not in after)
        }
        tree = head.inputs.revision.tree
        charts = {name.removesuffix("Chart.yaml") for name in tree.names if name.endswith("Chart.yaml")}
        has_chart_changed = any(
            name.startswith(tuple(charts)) or name.endswith(".tgz") for name in tree.changed
        )
        has_chart_changed |= self._has_chart_of_consumers
        found.update(filter(None, self._of_makers.values()))
        for app in head.unbuilt():
            if (
                "HelmRelease" in app.own_text
                and app.files
                and (
                    any(_may_name(app, name) for name in shared)
                    or "flux2-sync" in app.own_text
                    or (
                        _OWN_CHART.search(app.own_text)
                        and (has_chart_changed or "valuesFiles" in app.own_text)
                    )
                )
            ):
                found.add(app.id.key)
        return found

    @cached_property
    def _has_chart_of_consumers(self) -> bool:
        tree = self._walks[1].inputs.revision.tree
        templates = (
            name for name in tree.names if "templates/" in name and chart_of_template(tree, name) is not None
        )
        return any(RENDERS_CONSUMERS.search(tree.text(name)) for name in templates)

    def _removed(self) -> Iterator[Key]:
        """The inputs that the base revision renders, and that the working tree has Flux prune."""
        base, head = self._walks
        gone: set[Key] = set()
        for key, old in base.apps.items():
            new = head.apps.get(key)
            is_pruning = (
                new and isinstance(_result_of(new), KustomizationBuild | Render) and prunes_at_all(new.object)
            )
            if is_pruning or (key in gone and takes_objects_along(old.object)):
                dropped = (obj for obj in _outputs(old) if key_of(obj) not in head.inputs.rendered)
                gone.update(key_of(obj) for obj in dropped if is_prunable(obj, key))
        return iter(gone)


def _live_makers(context: RenderContext) -> dict[Key, Key | None]:
    """The releases that have applied a live consumer, each with the Kustomization that applies it."""
    live = {key_of(obj): obj for kind in CONSUMERS for obj in context.reader.find(Query(kind))}
    makers = {key for obj in live.values() if (key := applied_by(obj, HELM_RELEASE)) in live}
    return {key: applied_by(live[key], KUSTOMIZATION) for key in makers if key}


def _follow_controllers(walk: _Walk, live: State, config: Config) -> None:
    """A bootstrapped repository holds the controllers' own Deployments, with their version and flags."""
    builds = (app.result for app in walk.kustomizations() if isinstance(app.result, KustomizationBuild))
    objects = [
        each.object
        for build in builds
        for each in build.manifests
        if group_kind_of(each.object) == DEPLOYMENT
    ]
    controllers = Controllers.read(SavedState(objects, live.catalog), config.flux)
    if controllers.users:
        walk.inputs.shop = replace(walk.inputs.shop, controllers=controllers)
