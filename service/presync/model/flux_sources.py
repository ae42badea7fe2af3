"""Flux's sources, what a consumer names, and the annotations by which presync gates a source."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from presync.model.consumers import HELM_RELEASE, KUSTOMIZATION, text
from presync.model.objects import (
    GroupKind,
    Key,
    Obj,
    annotations_of,
    dig,
    dig_map,
    dig_maps,
    group_kind_of,
    key_of,
    name_of,
    namespace_of,
)

SOURCE_GROUP = "source.toolkit.fluxcd.io"
GIT_REPOSITORY = GroupKind(SOURCE_GROUP, "GitRepository")
OCI_REPOSITORY = GroupKind(SOURCE_GROUP, "OCIRepository")
EXTERNAL_ARTIFACT = GroupKind(SOURCE_GROUP, "ExternalArtifact")
HELM_CHART = GroupKind(SOURCE_GROUP, "HelmChart")
ARTIFACT_GENERATOR = GroupKind("source.extensions.fluxcd.io", "ArtifactGenerator")

#: The field of `spec.ref` that holds a source at one revision.
PIN_FIELDS = {GIT_REPOSITORY: "commit", OCI_REPOSITORY: "digest"}

MODE = "presync/mode"
MODES = ("gate", "report")
CANDIDATE = "presync/candidate"
PINNED_AT = "presync/pinned-at"
#: The tag that no repository has, by which a source without a pin fetches nothing.
PLACEHOLDER = "presync-has-not-pinned-this"

#: With a difference in any of these, one revision gives two different artifacts.
_SHARED = ("url", "ignore", "include", "sparseCheckout", "recurseSubmodules", "layerSelector")


class Dependency(NamedTuple):
    """An object that a consumer names, and the field in which it does."""

    key: Key
    field: str
    optional: bool = False


def source_of(obj: Obj) -> Key:
    """The source that a Kustomization, HelmRelease or HelmChart names."""
    spec = dig_map(obj, "spec")
    reference = spec.get("sourceRef") or spec.get("chartRef") or dig(spec, "chart", "spec", "sourceRef")
    namespace = text(reference, "namespace") or namespace_of(obj)
    return Key(SOURCE_GROUP, text(reference, "kind"), namespace, text(reference, "name"))


def sources_of(generator: Obj) -> dict[str, Key]:
    """An ArtifactGenerator's sources, by their aliases."""
    home = namespace_of(generator)
    return {
        text(each, "alias"): Key(
            SOURCE_GROUP, text(each, "kind"), text(each, "namespace") or home, text(each, "name")
        )
        for each in dig_maps(generator, "spec", "sources")
    }


def sources_read_by(obj: Obj) -> list[Key]:
    """The sources whose files a consumer, a HelmChart, an ArtifactGenerator or a GitRepository takes."""
    key = key_of(obj)
    if key.group_kind == GIT_REPOSITORY:
        return [
            key._replace(name=text(each, "repository", "name")) for each in dig_maps(obj, "spec", "include")
        ]
    return list(sources_of(obj).values()) if key.group_kind == ARTIFACT_GENERATOR else [source_of(obj)]


def dependencies(obj: Obj) -> Iterator[Dependency]:
    """The source, values, variables and other consumers that a Kustomization or HelmRelease names."""
    own, spec = key_of(obj), dig_map(obj, "spec")
    if own.group_kind not in (KUSTOMIZATION, HELM_RELEASE):
        return
    field = next((name for name in ("sourceRef", "chartRef") if spec.get(name)), "chart.spec.sourceRef")
    yield Dependency(source_of(obj), f"spec.{field}")
    for path in (("valuesFrom",), ("postBuild", "substituteFrom")):
        for each in dig_maps(spec, *path):
            key = Key("", text(each, "kind"), own.namespace, text(each, "name"))
            yield Dependency(key, ".".join(("spec", *path)), bool(each.get("optional")))
    for each in dig_maps(spec, "dependsOn"):
        key = own._replace(name=text(each, "name"), namespace=text(each, "namespace") or own.namespace)
        yield Dependency(key, "spec.dependsOn")


def awaited(obj: Obj | None) -> list[Key]:
    """The consumers that must be Ready before this one syncs. A `readyExpr` takes the place of that test."""
    if obj is None:
        return []
    keys = (each.key for each in dependencies(obj) if each.field == "spec.dependsOn")
    entries = dig_maps(obj, "spec", "dependsOn")
    return [key for key, entry in zip(keys, entries, strict=False) if not entry.get("readyExpr")]


def may_generate(generator: Obj, name: str) -> bool:
    """Whether an ArtifactGenerator names this artifact, perhaps by a directory of its `pathPattern`."""
    names = (text(each, "name") for each in dig_maps(generator, "spec", "artifacts"))
    return any(fnmatchcase(name, re.sub(r"\{\w+\}", "*", each)) for each in names)


def is_gated(source: Obj) -> bool:
    return annotations_of(source).get(MODE) == "gate"


def candidate_of(live: Obj) -> Key:
    return key_of(live)._replace(name=text(annotations_of(live), CANDIDATE) or f"{name_of(live)}-candidate")


def pin_of(source: Obj) -> str:
    return text(source, "spec", "ref", PIN_FIELDS.get(group_kind_of(source), ""))


def has_placeholder(source: Obj) -> bool:
    return text(source, "spec", "ref", "tag") == PLACEHOLDER


def mismatch(live: Obj, candidate: Obj) -> str:
    """Why a verdict on the candidate would not hold for the live source. Empty if it would."""
    for field in _SHARED:
        if (dig(live, "spec", field) or None) != (dig(candidate, "spec", field) or None):
            return f"spec.{field} differs between {key_of(live)} and its candidate, and must be the same"
    return ""
