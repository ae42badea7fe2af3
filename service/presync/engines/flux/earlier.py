"""Tells a check which of a consumer's manifests and hidden values are as in the revision that is in force."""

from dataclasses import dataclass, replace

from presync.engines.flux.api import condition
from presync.engines.flux.consumers import Consumer
from presync.engines.flux.helmrelease.release import Release
from presync.engines.flux.kustomization.build import KustomizationBuild
from presync.engines.flux.unknown import UNKNOWN, strings
from presync.manifests.source import Manifest, Render, Source, Target
from presync.model.objects import Obj, key_of
from presync.model.paths import Path


def compared(source: KustomizationBuild | Release, earlier: Consumer | None, live: Obj | None) -> Source:
    """The earlier revision says what is live only if Flux has applied it."""
    if earlier is None or condition(live, "Ready").get("status") != "True":
        return source
    if isinstance(source, KustomizationBuild) and isinstance(earlier.result, KustomizationBuild):
        before = {key_of(each.object): each for each in earlier.result.manifests}
        manifests = (since(each, before.get(key_of(each.object))) for each in source.manifests)
        return replace(source, manifests=tuple(manifests))
    if isinstance(source, Release) and isinstance(earlier.result, Release):
        return _SameHiddenValues(source) if _hidden(source) == _hidden(earlier.result) else source
    return source


@dataclass(frozen=True, slots=True)
class _SameHiddenValues:
    """A release whose values that presync cannot read are set as they were before."""

    release: Release

    def render(self, target: Target) -> Render:
        render = self.release.render(target)
        manifests = (
            replace(each, unknown=tuple(replace(unknown, kept=True) for unknown in each.unknown))
            for each in render.manifests
        )
        return replace(render, manifests=tuple(manifests))


def since(manifest: Manifest, before: Manifest | None) -> Manifest:
    """The manifest, with whether it and each of its unknown values is as it was."""
    if before is None:
        return replace(manifest, changed=True)
    unknown = tuple(replace(each, kept=each in before.unknown) for each in manifest.unknown)
    changed = (manifest.object, manifest.unknown) != (before.object, before.unknown)
    return replace(manifest, unknown=unknown, changed=changed)


def _hidden(release: Release) -> tuple[object, set[tuple[Path, str]]]:
    found = strings([release.values, release.spec])
    return release.spec.get("valuesFrom"), {(path, string) for path, string in found if UNKNOWN in string}
