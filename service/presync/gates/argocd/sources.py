"""Sources that Argo CD, or presync's plugin, has already rendered."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from presync.engines.argocd.application import Application, key_in
from presync.errors import RenderError, StateError
from presync.gates.argocd.api import Api
from presync.gates.argocd.hook.pod import is_beside_chart, is_own_hook
from presync.gates.argocd.plugin.inspected import InspectedChart
from presync.manifests.documents import objects_in
from presync.manifests.source import Manifest, Render, Source, Target, Unknown
from presync.model.findings import Unchecked
from presync.model.objects import (
    GroupKind,
    Key,
    Obj,
    dig,
    dig_map,
    dig_maps,
    group_kind_of,
    key_of,
    strings,
)
from presync.model.secrets import is_secret

_MASK = re.compile(r"\+{8,}")
_MASKABLE = (("data",), ("stringData",), ("metadata", "annotations"))


@dataclass(frozen=True, slots=True)
class SyncSource:
    """What the running sync will apply."""

    api: Api
    application: Application
    #: The render, where it has been fetched already.
    texts: Sequence[str] | None = None

    def render(self, target: Target) -> Render:
        texts = self.fetch() if self.texts is None else self.texts
        try:
            objects = [obj for text in texts for obj in objects_in(json.loads(text))]
        except (ValueError, RecursionError):
            raise RenderError("Argo CD's render holds a manifest that is not JSON") from None
        synced = self._synced_secrets()
        manifests = tuple(self._manifest(obj, synced) for obj in objects)
        return Render(manifests, prerendered=self._has_chart(objects))

    def _manifest(self, obj: Obj, synced: set[Key]) -> Manifest:
        if not is_secret(obj):
            return Manifest(obj)
        key = key_of(obj)
        is_synced = key._replace(namespace=key.namespace or self.application.destination_namespace) in synced
        return Manifest(obj, unknown=tuple(_masked(obj)), changed=False if is_synced else None)

    def _synced_secrets(self) -> set[Key]:
        """The Secrets that Argo CD, which sees their values, has found equal to this very render."""
        app = self.application
        comparison = dig_map(app.object, "status", "sync")
        compared = dig_maps(comparison, "comparedTo", "sources") or [
            dig_map(comparison, "comparedTo", "source")
        ]
        ignored = {str(rule.get("kind")) for rule in dig_maps(app.object, "spec", "ignoreDifferences")}
        if (app.compared_revisions, compared) != (app.revisions, app.sources) or app.operation.get(
            "manifests"
        ):
            return set()
        entries = [] if ignored & {"Secret", "*"} else dig_maps(app.object, "status", "resources")
        return {key_in(entry) for entry in entries if entry.get("status") == "Synced"}

    def _has_chart(self, objects: Sequence[Obj]) -> bool:
        """The hook's own chart, which a native app adds as a further source, does not count."""
        app = self.application
        status = dig_map(app.object, "status")
        types = strings(status.get("sourceTypes") if app.has_several_sources else [status.get("sourceType")])
        has_hook_chart = len(app.sources) > 1 and any(map(_names_an_app, app.sources))
        return types.count("Helm") > has_hook_chart or any(map(is_beside_chart, objects))

    def fetch(self, *, afresh: bool = False, with_hook: bool = True) -> Sequence[str]:
        app = self.application
        # `argocd app sync --local` puts its manifests in the operation.
        if local := strings(app.operation.get("manifests")):
            return local
        if not dig_map(app.object, "spec", "sourceHydrator"):
            app.require_current_sources()
            return self.api.manifests(app, app.revisions, afresh=afresh, with_hook=with_hook)
        # The sync names the hydrated commit, but the API renders the dry source.
        hydration = dig_map(app.object, "status", "sourceHydrator", "lastSuccessfulOperation")
        if (hydration.get("hydratedSHA"),) != app.revisions:
            raise StateError("the Application does not say which dry commit this sync's revision came from")
        return self.api.manifests(app, [str(hydration.get("drySHA"))], with_hook=with_hook)


@dataclass(frozen=True, slots=True)
class PluginSource:
    """What the plugin made of one of the Application's sources."""

    objects: Sequence[Obj]
    application: Application
    chart: InspectedChart | None = None

    def render(self, target: Target) -> Render:
        manifests = tuple(
            self.chart.manifest(index, obj) if self.chart else Manifest(obj)
            for index, each in enumerate(self.objects)
            for obj in objects_in(each)
        )
        unchecked = []
        if len(self.application.sources) > 1:
            reason = (
                "this is one of the app's several sources: the others, and pruning, are checked at the sync"
            )
            unchecked.append(Unchecked(None, reason, standing=True))
        if self.chart:
            return Render(
                manifests,
                tuple(unchecked),
                inspection=self.chart.inspection,
                third_party=self.application.has_chart,
            )
        is_chart = any(is_beside_chart(manifest.object) for manifest in manifests)
        return Render(manifests, tuple(unchecked), prerendered=is_chart)


class NoSource:
    """What is left of an app that is deleted."""

    def render(self, target: Target) -> Render:
        return Render(())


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


def _names_an_app(source: Obj) -> bool:
    """Whether a source sets the one value that the hook's chart requires."""
    helm = dig_map(source, "helm")
    return (
        any(parameter.get("name") == "app" for parameter in dig_maps(helm, "parameters"))
        or isinstance(dig(helm, "valuesObject", "app"), str)
        or bool(re.search(r"^app: *\S", str(helm.get("values")), re.MULTILINE))
    )


def _masked(obj: Obj) -> Iterator[Unknown]:
    for parent in _MASKABLE if is_secret(obj) else ():
        for key, value in dig_map(obj, *parent).items():
            if isinstance(value, str) and _MASK.fullmatch(value):
                yield Unknown((*parent, key), "Argo CD masks Secret values, so they are taken as unchanged")
