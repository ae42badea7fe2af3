"""A kustomization, edited as Argo CD would edit it."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from presync.engines.argocd.sources.build import Build
from presync.engines.argocd.sources.parameters import KustomizeParameters
from presync.errors import ConfigError, RenderError
from presync.manifests.documents import load_mapping, load_values
from presync.manifests.source import Render, Target
from presync.model.objects import dig
from presync.render.files import SourceTree, os_errors
from presync.render.kustomize import KustomizeSource

BUILD_OPTIONS = "PRESYNC_ARGOCD_KUSTOMIZE_BUILD_OPTIONS"


@dataclass(frozen=True, slots=True)
class EditedKustomization:
    build: Build
    file: Path
    given: KustomizeParameters

    def render(self, target: Target) -> Render:
        options = _build_options(self.build)
        source = KustomizeSource(
            self.build.directory,
            self.build.root,
            unrestricted="LoadRestrictionsNone" in options,
            enable_helm="--enable-helm" in options,
            edits=tuple(_edits(self.given, self.build)),
        )
        patches = dig(load_values(self.given.patches, "the parameter patches", target.settings), 0)
        if not patches:
            return source.render(target)
        # `kustomize edit` cannot give a patch all of its fields, so they go straight into the file.
        original = SourceTree(self.build.root, self.build.directory, target.settings).read(self.file)
        kustomization = load_mapping(original, self.file.name, target.settings)
        present = kustomization.get("patches") or []
        if not (isinstance(patches, list) and isinstance(present, list)):
            raise RenderError("`patches` must be a YAML list, as a plugin parameter and in the kustomization")
        with os_errors(self.file.name):
            patched = kustomization | {"patches": present + patches}
            self.file.write_bytes(json.dumps(patched, ensure_ascii=False).encode())
            try:
                return source.render(target)
            finally:
                self.file.write_bytes(original)


def _edits(given: KustomizeParameters, build: Build) -> Iterator[tuple[str, ...]]:
    if given.name_prefix:
        yield "set", "nameprefix", "--", given.name_prefix
    if given.name_suffix:
        yield "set", "namesuffix", "--", given.name_suffix
    if given.images:
        yield "set", "image", "--", *map(build.expand, given.images)
    if given.replicas:
        yield "set", "replicas", "--", *(f"{name}={count}" for name, count in given.replicas.items())
    if given.common_labels:
        flags = {
            "--force": given.force_common_labels,
            "--without-selector": given.label_without_selector,
            "--include-templates": given.label_include_templates,
        }
        labels = (f"{key}:{build.expand(value)}" for key, value in given.common_labels.items())
        yield "add", "label", *(flag for flag, wanted in flags.items() if wanted), "--", *labels
    if given.common_annotations:
        fill = build.expand if given.common_annotations_envsubst else str
        annotations = (f"{key}:{fill(value)}" for key, value in given.common_annotations.items())
        yield "add", "annotation", f"--force={given.force_common_annotations}", "--", *annotations
    if given.namespace:
        yield "set", "namespace", "--", given.namespace
    for component in given.components:
        if not given.ignore_missing_components or (build.directory / component).exists():
            yield "add", "component", "--", component


def _build_options(build: Build) -> set[str]:
    """The sidecar's copy of `kustomize.buildOptions`, which Argo CD does not pass to a plugin."""
    words = set(build.variables.get(BUILD_OPTIONS, "").replace("=", " ").split())
    if unknown := words - {"--enable-helm", "--load-restrictor", "LoadRestrictionsNone"}:
        raise ConfigError(
            f"{BUILD_OPTIONS} may hold only --enable-helm and --load-restrictor LoadRestrictionsNone, "
            f"not {shlex.join(sorted(unknown))}"
        )
    return words
