"""Finds the installations of Argo CD and Flux in a repository, and the cluster that each runs in."""

import re
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field

from presync.config.clusters import LOCAL_NAME
from presync.config.root import Config
from presync.engines.apps import App, Apps
from presync.engines.argocd.repository.home import Home
from presync.engines.argocd.repository.walk import Walk, argocd_apps
from presync.engines.flux.repository.entries import broken_entries, cluster_names, entries_of
from presync.engines.flux.repository.walk import FluxApps
from presync.errors import StateError
from presync.lazy import cached_property
from presync.manifests.source import Target
from presync.render.revisions.revision import Revision
from presync.render.revisions.tree import YAML_ENDINGS
from presync.state.base import State
from presync.state.clusters import Clusters
from presync.state.saved import SavedState

_API = re.compile(r"^apiVersion: *([a-z0-9.-]+\.[a-z]+/v\w+)\s*\n(?:#.*\n)*kind: *(\w+)", re.MULTILINE)


@dataclass
class Installations:
    """`given` is the cluster of `--live` or `--against`, if there is one."""

    revisions: tuple[Revision, Revision]
    #: The entry point, from the top of the repository.
    path: str
    given: State | None
    empty: SavedState
    config: Config
    pool: Executor
    #: The clusters of the config, where `--live` lets presync read them.
    clusters: Clusters | None = None
    _states: dict[str, State] = field(default_factory=dict)

    @cached_property
    def all(self) -> list[Apps]:
        found = [*self._flux(), *self._argocd()]
        if not found:
            where = self.path or "this repository"
            raise StateError(
                f"{where} has no Application, ApplicationSet or Flux Kustomization to start from. "
                "For one chart, kustomization or directory, use presync check"
            )
        return found

    def home_of(self, installation: str) -> State | None:
        return self._configured(installation) or self.given

    def live_of(self, app: App) -> State | None:
        """None where its destination is judged against the base revision."""
        return self.home_of(app.installation) if app.is_local else self._configured(app.cluster)

    def api_versions(self, live: State | None) -> tuple[str, ...]:
        """With no cluster to say, charts are told of every API that the repository has an object of."""
        if live and live.complete:
            return live.catalog.api_versions()
        return tuple(sorted({*(live or self.empty).catalog.api_versions(), *self._written_apis}))

    @cached_property
    def _written_apis(self) -> set[str]:
        tree = self.revisions[1].tree
        found = {
            each
            for name in tree.names
            if name.endswith(YAML_ENDINGS)
            for each in _API.findall(tree.text(name))
        }
        apis = {name for version, kind in found for name in (version, f"{version}/{kind}")}
        return {name for name in apis if not name.partition("/")[0].endswith("k8s.io") or "gateway." in name}

    def _configured(self, name: str) -> State | None:
        if self.clusters is None or all(each.name != name for each in self.config.clusters):
            return None
        if name not in self._states:
            self._states[name] = self.clusters.resolve(name=name).read()
        return self._states[name]

    def _flux(self) -> Iterator[Apps]:
        before, after = (entries_of(each.tree, self.path) for each in self.revisions)
        broken = broken_entries(self.revisions[0].tree, self.revisions[1].tree, self.path)
        if self.path in broken:
            raise broken[self.path]
        # Its build says what is wrong with the file. Without the file, others would pass for entry points.
        after = before if broken else after
        names = cluster_names(sorted({*before, *after}))
        self._require_one(list(names), list(names.values()))
        for path, name in names.items():
            state = self.home_of(name) or self.empty
            entries = before.get(path), after.get(path)
            yield FluxApps(name or LOCAL_NAME, entries, self.revisions, state, self.config, self.pool)

    def _argocd(self) -> Iterator[Apps]:
        version = (self.given or self.empty).version
        target = Target("", version, self.api_versions(self.given), self.config.render, inspect=False)
        known: dict[str, list[str]] = {}
        base, head = (
            Walk(Home(each, self.config, self.given), self.path, target, self.pool, known)
            for each in self.revisions
        )
        found = argocd_apps(base, head)
        names = [
            next(iter({**each.base, **each.head})).installation for each in found if each.base or each.head
        ]
        self._require_one(names, names)
        yield from found

    def _require_one(self, paths: list[str], names: list[str]) -> None:
        unknown = [path for path, name in zip(paths, names, strict=True) if not self._configured(name)]
        if self.given and len(unknown) > 1:
            raise StateError(
                f"the repository has several clusters: {', '.join(unknown)}. "
                "Give the one that presync is to read as PATH, or name each in the config's clusters"
            )
