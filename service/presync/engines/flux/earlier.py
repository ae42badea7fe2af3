"""Tells a check which of a consumer's manifests and hidden values are as in the revision that is in force."""

from dataclasses import replace

from presync.engines.flux.api import condition
from presync.engines.flux.consumers import Consumer
from presync.engines.flux.helmrelease.release import Release
from presync.engines.flux.kustomization.build import KustomizationBuild
from presync.engines.flux.unknown import UNKNOWN, strings
from presync.manifests.source import Manifest, Render
from presync.model.objects import key_of
from presync.model.paths import Path


def compared(render: Render, consumer: Consumer, earlier: Consumer | None) -> Render:
    """The earlier revision says what is live only if Flux has applied it."""
    if earlier is None or condition(consumer.live, "Ready").get("status") != "True":
        return render
    old, new = earlier.result, consumer.result
    if isinstance(old, KustomizationBuild):
        before = {key_of(each.object): each for each in old.manifests}
        return replace(
            render, manifests=tuple(since(each, before.get(key_of(each.object))) for each in render.manifests)
        )
    if not (isinstance(old, Release) and isinstance(new, Release) and _hidden(old) == _hidden(new)):
        return render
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
