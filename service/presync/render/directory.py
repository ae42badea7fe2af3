"""A directory of plain manifests."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from presync.errors import RenderError
from presync.manifests.documents import came_from_chart, in_file, manifests_in, refuse_appended
from presync.manifests.source import Manifest, Render, Target
from presync.manifests.yaml.stream import YamlReader
from presync.model.findings import Unchecked
from presync.render.files import SourceTree, some_of
from presync.render.layout import is_chart, kustomization_file
from presync.render.sources import BlankSourceError

_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True, slots=True)
class DirectorySource:
    """Every YAML and JSON file at any depth, in lexical order. Hidden files and directories are left out."""

    directory: Path
    root: Path

    def render(self, target: Target) -> Render:
        tree, reader = SourceTree(self.root, self.directory, target.settings), YamlReader(target.settings)
        manifests: list[Manifest] = []
        skipped: list[str] = []
        blank: list[str] = []
        prerendered = False
        for path in self._files(tree):
            name, data = tree.name(path), tree.read(path)
            with in_file(name):
                documents = list(reader.documents(data))
                if target.saved:
                    refuse_appended(data, name)
                    blank += [name] * (not documents)
                if documents and not any(_meant_as_object(document.value) for document in documents):
                    skipped.append(name)
                    continue
                manifests += (manifest for each in documents for manifest in manifests_in(each, name))
            prerendered = prerendered or came_from_chart(data)
        if blank and not manifests:
            raise BlankSourceError("holds no Kubernetes objects", file=blank[0])
        reason = f"these files hold no Kubernetes objects and were left out: {some_of(skipped)}"
        return Render(
            tuple(manifests),
            (Unchecked(None, reason, standing=True),) if skipped else (),
            prerendered=prerendered,
        )

    def _files(self, tree: SourceTree) -> list[Path]:
        paths = list(tree.walk(self.directory, skip=lambda path: path.name.startswith(".")))
        for directory in dict.fromkeys(path.parent for path in paths):
            if is_chart(directory) or kustomization_file(directory):
                sort = "chart" if is_chart(directory) else "kustomization"
                raise RenderError(
                    f"is a {sort} inside a directory of plain manifests: check it by its own path",
                    file=tree.name(directory),
                )
        return [path for path in paths if path.suffix.lower() in _SUFFIXES]


def _meant_as_object(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) and "apiVersion" in item for item in value)
    return isinstance(value, dict) and ("apiVersion" in value or {"kind", "metadata"} <= value.keys())
