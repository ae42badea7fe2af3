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
from presync.engines.flux.api import (
    CONSUMERS,
    GIT_REPOSITORY,
    KUSTOMIZATION,
    SOURCE_GROUP,
    source_of,
)
from presync.engines.flux.cache import Cache
from presync.engines.flux.controllers import Controllers
from presync.engines.flux.inputs import RenderContext
from presync.engines.flux.kustomization.build import KustomizationBuild
from presync.engines.flux.repository.consumers import ConsumerApp, KustomizationApp, ReleaseApp
from presync.engines.flux.repository.entries import Entry
from presync.engines.flux.repository.inputs import NoSourceController, RepositoryInputs
from presync.errors import LimitError, PresyncError, RenderError
from presync.model.kinds import CONFIG_MAP, DEPLOYMENT, SECRET
from presync.model.objects import Key, Obj, dig, group_kind_of, key_of
from presync.render.revisions.revision import Revision
from presync.state.base import State
from presync.state.saved import SavedState

_MOST_ROUNDS = 50
_MOST_CONSUMERS = 20_000
_NAME_FROM_A_VARIABLE = re.compile(r"name: .*\$\{")


class _Walk:
    """One revision's consumers, as far as its Kustomizations have been built."""

    def __init__(
        self, entry: Entry | None, name: str, revision: Revision, context: RenderContext, pool: Executor
    ) -> None:
        bootstrap = entry.bootstrap if entry else None
        source = source_of(bootstrap) if bootstrap else Key(*GIT_REPOSITORY, "flux-system", "flux-system")
        self.inputs = RepositoryInputs(context, source, {}, revision=revision, supply=self._supply)
        self.apps: dict[Key, ConsumerApp] = {}
        self._name = name
        self._pool = pool
        self._roots = [bootstrap] if bootstrap else list(entry.objects if entry else ())
        self._building: set[Key] = set()
        self._is_parallel = False
        #: What was looked for since the last new Kustomization came to light.
        self._sought: set[Key] = set()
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
        return self.build(list(wanted))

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
            if key.group_kind in CONSUMERS:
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
        if group_kind_of(obj) != KUSTOMIZATION:
            return ReleaseApp(obj, self._name, parent_id, self.inputs)
        app = KustomizationApp(obj, self._name, parent_id, self.inputs)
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
    return app.may_render_apps and (bool(app.files) or app.parent is None)


def _outputs(app: ConsumerApp) -> Iterator[Obj]:
    """What other consumers may read. What goes to another cluster is for another Flux."""
    if isinstance(app, KustomizationApp) and isinstance(app.result, KustomizationBuild) and app.is_local:
        for manifest in app.result.manifests:
            key = key_of(manifest.object)
            if (
                key.namespace
                and key.name
                and (key.group_kind in (*CONSUMERS, CONFIG_MAP, SECRET) or key.group == SOURCE_GROUP)
            ):
                yield manifest.object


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
            _Walk(entry, name, each, context, pool) for entry, each in zip(entries, revisions, strict=True)
        ]
        for walk in self._walks:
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
        apps = self._walks[1].kustomizations()
        return {
            app.id: app.result
            for app in apps
            if isinstance(app.result, PresyncError) and _may_have_children(app)
        }

    def reveal(self, is_wanted: Callable[[App], bool]) -> None:
        self._converge(
            lambda: {app.id.key for app in self._walks[1].unbuilt() if is_wanted(app)} | self._affected()
        )

    def _converge(self, wanted: Callable[[], set[Key]]) -> None:
        """What is built in one revision is built in the other, so only a change makes them differ."""
        base, head = self._walks
        for _ in range(_MOST_ROUNDS):
            built = base.built() | head.built()
            if base.settle() | head.settle() | base.build(built) | head.build(built):
                continue
            keys = wanted()
            if not base.build(keys) | head.build(keys) and base.built() | head.built() == built:
                return
        raise RenderError(f"the Kustomizations keep changing each other's inputs after {_MOST_ROUNDS} rounds")

    def _affected(self) -> set[Key]:
        """The Kustomizations that changed, and those whose releases may use something that changed."""
        base, head = self._walks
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
            if key.group_kind not in CONSUMERS and before.get(key) != after.get(key)
        }
        tree = head.inputs.revision.tree
        charts = {name.removesuffix("Chart.yaml") for name in tree.names if name.endswith("Chart.yaml")}
        has_chart_changed = any(
            name.startswith(tuple(charts)) or name.endswith(".tgz") for name in tree.changed
        )
        for app in head.unbuilt():
            if (
                "HelmRelease" in app.own_text
                and app.files
                and (
                    any(_may_name(app, name) for name in shared)
                    or (
                        GIT_REPOSITORY.kind in app.own_text
                        and (has_chart_changed or "valuesFiles" in app.own_text)
                    )
                )
            ):
                found.add(app.id.key)
        return found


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
