"""A kustomization, edited as Argo CD would edit it."""

import json
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from presync.argocd.plugin.build import Build, expand
from presync.argocd.plugin.parameters import KustomizeParameters
from presync.errors import ConfigError, RenderError
from presync.model.objects import dig
from presync.render.base import Render, Target
from presync.render.documents import load_mapping, load_values
from presync.render.files import Tree, os_errors
from presync.render.kustomize import KustomizeSource
from presync.render.sandbox import sandbox

_BUILD_OPTIONS = "PRESYNC_ARGOCD_KUSTOMIZE_BUILD_OPTIONS"


@dataclass(frozen=True, slots=True)
class EditedKustomization:
    build: Build
    file: Path
    given: KustomizeParameters

    def render(self, target: Target) -> Render:
        source = KustomizeSource(self.build.directory, self.build.root, **_build_options())
        tree = Tree(self.build.root, self.build.directory, target.settings)
        original = tree.read(self.file)
        edited = self._appended(self._edited(original, target), target)
        if edited == original:
            return source.render(target)
        # An overlay would not do: a label or an image must replace the file's own, not follow it.
        with os_errors(self.file.name):
            self.file.write_bytes(edited)
            try:
                return source.render(target)
            finally:
                self.file.write_bytes(original)

    def _edited(self, text: bytes, target: Target) -> bytes:
        if not (edits := list(_edits(self.given))):
            return text
        with sandbox(target.settings) as box:
            copy = box.write(self.file.name, text)
            for edit in edits:
                outcome = box.run(target.settings.kustomize, ["edit", *edit], cwd=copy.parent)
                if outcome.status != 0:
                    reason = outcome.errors.partition("Error: ")[2].partition("\n")[0]
                    raise RenderError(
                        f"kustomize edit {edit[0]} {edit[1]} failed: {reason}", file=self.file.name
                    )
            return copy.read_bytes()

    def _appended(self, text: bytes, target: Target) -> bytes:
        patches = dig(load_values(self.given.patches, "the parameter patches", target.settings), 0) or []
        if not isinstance(patches, list):
            raise RenderError("the plugin parameter `patches` must be a YAML list")
        components = [
            component
            for component in self.given.components
            if not self.given.ignore_missing_components or (self.build.directory / component).exists()
        ]
        if not (patches or components):
            return text
        kustomization = load_mapping(text, self.file.name, target.settings)
        for field, more in (("patches", patches), ("components", components)):
            present = kustomization.get(field) or []
            if not isinstance(present, list):
                raise RenderError(f"`{field}` must be a list", file=self.file.name)
            kustomization[field] = present + [
                each for each in more if field == "patches" or each not in present
            ]
        return json.dumps(kustomization, ensure_ascii=False).encode()


def _edits(given: KustomizeParameters) -> Iterator[list[str]]:
    if given.name_prefix:
        yield ["set", "nameprefix", "--", given.name_prefix]
    if given.name_suffix:
        yield ["set", "namesuffix", "--", given.name_suffix]
    if given.images:
        yield ["set", "image", "--", *map(expand, given.images)]
    if given.replicas:
        yield ["set", "replicas", "--", *(f"{name}={count}" for name, count in given.replicas.items())]
    if given.common_labels:
        flags = {
            "--force": given.force_common_labels,
            "--without-selector": given.label_without_selector,
            "--include-templates": given.label_include_templates,
        }
        labels = (f"{key}:{expand(value)}" for key, value in given.common_labels.items())
        yield ["add", "label", *(flag for flag, wanted in flags.items() if wanted), "--", *labels]
    if given.common_annotations:
        fill = expand if given.common_annotations_envsubst else str
        annotations = (f"{key}:{fill(value)}" for key, value in given.common_annotations.items())
        yield [
            "add",
            "annotation",
            *(["--force"] if given.force_common_annotations else []),
            "--",
            *annotations,
        ]
    if given.namespace:
        yield ["set", "namespace", "--", given.namespace]


def _build_options() -> dict[str, bool]:
    """The sidecar's copy of `kustomize.buildOptions`, which Argo CD does not pass to a plugin."""
    words = os.environ.get(_BUILD_OPTIONS, "").replace("=", " ").split()
    if unknown := set(words) - {"--enable-helm", "--load-restrictor", "LoadRestrictionsNone"}:
        raise ConfigError(
            f"{_BUILD_OPTIONS} may hold only --enable-helm and --load-restrictor LoadRestrictionsNone, "
            f"not {shlex.join(sorted(unknown))}"
        )
    return {"enable_helm": "--enable-helm" in words, "unrestricted": "LoadRestrictionsNone" in words}
