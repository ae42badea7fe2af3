"""A directory of manifests, by Argo CD's rules for which files count."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from presync.engines.argocd import globs
from presync.engines.argocd.sources.build import Build
from presync.engines.argocd.sources.parameters import DirectoryParameters
from presync.errors import LimitError, RenderError
from presync.manifests.documents import in_file, manifests_in
from presync.manifests.source import Manifest, Render, Target
from presync.manifests.yaml.stream import YamlReader, decode
from presync.model.objects import dig
from presync.render.files import SourceTree
from presync.render.jsonnet import Jsonnet

_ENDINGS = (".yaml", ".yml", ".json", ".jsonnet")
_SKIP_MARK = "+argocd:skip-file-rendering"
_MANIFEST_MARKS = ("apiVersion:", "kind:", "metadata:")


@dataclass(frozen=True, slots=True)
class Directory:
    build: Build
    given: DirectoryParameters
    #: None where Jsonnet is refused.
    jsonnet: Jsonnet | None = None

    def render(self, target: Target) -> Render:
        tree = SourceTree(self.build.root, self.build.directory, target.settings)
        reader = YamlReader(target.settings)
        manifests: list[Manifest] = []
        for path in tree.walk(self.build.directory, self._skips):
            with in_file(name := tree.name(path)):
                data = tree.read(path)
                if self.jsonnet and name.endswith(".jsonnet") and _SKIP_MARK not in decode(data):
                    manifests += self.jsonnet.manifests(tree, path)
                else:
                    manifests += _manifests_in(data, name, reader)
        return Render(tuple(manifests))

    def _skips(self, path: Path) -> bool:
        if path.is_dir():
            return path.is_symlink() or not self.given.recurse
        name, given = path.relative_to(self.build.directory).as_posix(), self.given
        return (
            not (path.name.endswith(_ENDINGS) and path.is_file())
            or bool(given.exclude and globs.matches(given.exclude, name))
            or bool(given.include and not globs.matches(given.include, name))
        )


def _manifests_in(data: bytes, name: str, reader: YamlReader) -> Iterator[Manifest]:
    text = decode(data)
    if _SKIP_MARK in text:
        return
    if name.endswith(".jsonnet"):
        raise RenderError("the plugin does not run Jsonnet. Keep the native source, and add only the hook")
    yield from _from_json(text, name, reader) if name.endswith(".json") else _from_yaml(text, name, reader)


def _from_json(text: str, name: str, reader: YamlReader) -> list[Manifest]:
    documents = list(reader.documents(text))
    if len(documents) != 1:
        raise RenderError("a JSON file must hold exactly one object")
    return manifests_in(documents[0], name)


def _from_yaml(text: str, name: str, reader: YamlReader) -> list[Manifest]:
    """A file that shows no sign of being a manifest, such as a values file, is passed over."""
    manifests: list[Manifest] = []
    is_manifest = all(mark in text for mark in _MANIFEST_MARKS)
    try:
        for document in reader.documents(text):
            is_manifest = is_manifest or bool(dig(document.value, "kind"))
            manifests += manifests_in(document, name)
    except RenderError as error:
        if is_manifest or isinstance(error, LimitError):
            raise
    return manifests
