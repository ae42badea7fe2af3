"""Sources that Argo CD, or presync's plugin, has already rendered."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from presync.engines.argocd.application import Application, strings
from presync.errors import RenderError, StateError
from presync.gates.argocd.api import Api
from presync.gates.argocd.hook.pod import is_own_hook
from presync.manifests.documents import objects_in
from presync.manifests.source import Manifest, Render, Source, Target, Unknown
from presync.model.findings import Unchecked
from presync.model.objects import GroupKind, Obj, dig_map, group_kind_of
from presync.model.secrets import is_secret

_MASK = re.compile(r"\+{8,}")
_MASKABLE = (("data",), ("stringData",), ("metadata", "annotations"))


@dataclass(frozen=True, slots=True)
class SyncSource:
    """What the running sync will apply."""

    api: Api
    application: Application

    def render(self, target: Target) -> Render:
        # `argocd app sync --local` puts its manifests in the operation.
        texts = strings(self.application.operation.get("manifests")) or self._fetch()
        try:
            objects = [obj for text in texts for obj in objects_in(json.loads(text))]
        except (ValueError, RecursionError):
            raise RenderError("Argo CD's render holds a manifest that is not JSON") from None
        manifests = tuple(Manifest(obj, unknown=tuple(_masked(obj))) for obj in objects)
        status = dig_map(self.application.object, "status")
        types = (status.get("sourceType"), *strings(status.get("sourceTypes")))
        return Render(manifests, prerendered="Helm" in types or "Plugin" in types)

    def _fetch(self) -> list[str]:
        app = self.application
        if not dig_map(app.object, "spec", "sourceHydrator"):
            app.require_current_sources()
            return self.api.manifests(app, app.revisions)
        # The sync names the hydrated commit, but the API renders the dry source.
        hydration = dig_map(app.object, "status", "sourceHydrator", "lastSuccessfulOperation")
        if (hydration.get("hydratedSHA"),) != app.revisions:
            raise StateError("the Application does not say which dry commit this sync's revision came from")
        return self.api.manifests(app, [str(hydration.get("drySHA"))])


@dataclass(frozen=True, slots=True)
class PluginSource:
    """What the plugin made of one of the Application's sources."""

    objects: Sequence[Obj]
    application: Application

    def render(self, target: Target) -> Render:
        manifests = tuple(Manifest(obj) for each in self.objects for obj in objects_in(each))
        unchecked = []
        if len(self.application.sources) > 1:
            reason = (
                "this is one of the app's several sources: the others, and pruning, are checked at the sync"
            )
            unchecked.append(Unchecked(None, reason))
        return Render(manifests, tuple(unchecked), prerendered=True)


@dataclass(frozen=True, slots=True)
class AsSynced:
    """A render less what is not the app's to check: excluded kinds, and presync's own hook."""

    source: Source
    excludes: Callable[[GroupKind], bool]

    def render(self, target: Target) -> Render:
        render = self.source.render(target)
        kinds = {group_kind_of(manifest.object) for manifest in render.manifests}
        excluded = set(filter(self.excludes, kinds))
        kept = tuple(
            manifest
            for manifest in render.manifests
            if group_kind_of(manifest.object) not in excluded and not is_own_hook(manifest.object)
        )
        return replace(render, manifests=kept)


def _masked(obj: Obj) -> Iterator[Unknown]:
    for parent in _MASKABLE if is_secret(obj) else ():
        for key, value in dig_map(obj, *parent).items():
            if isinstance(value, str) and _MASK.fullmatch(value):
                yield Unknown((*parent, key), "Argo CD masks Secret values, so they are taken as unchanged")
