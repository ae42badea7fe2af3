"""The sources that the command line and the HTTP API take: text, or a path of any sort."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from presync.config.render import RenderSettings
from presync.config.root import Config
from presync.errors import RenderError
from presync.manifests.documents import (
    came_from_chart,
    in_file,
    load_documents,
    load_mapping,
    load_values,
    refuse_appended,
)
from presync.manifests.source import Render, Target
from presync.render.files import SourceTree, enclosing_repository, os_errors, printable, read_named
from presync.render.layout import is_chart, kustomization_file, only_directory

_ARCHIVE_SUFFIXES = (".tgz", ".tar.gz")


class EmptySourceError(RenderError):
    """The source is sound, and has no objects."""


class BlankSourceError(EmptySourceError):
    """The source holds not even an empty List: nothing, or only white space and comments."""


@dataclass(frozen=True, slots=True)
class TextSource:
    """YAML or JSON that is already rendered."""

    text: str | bytes
    name: str = "<stdin>"

    def render(self, target: Target) -> Render:
        manifests = load_documents(self.text, self.name, target.settings)
        if target.saved:
            refuse_appended(self.text, self.name)
        if not manifests:
            is_blank = not load_values(self.text, self.name, target.settings)
            raise (BlankSourceError if is_blank else EmptySourceError)(
                "holds no Kubernetes objects", file=self.name
            )
        return Render(tuple(manifests), prerendered=came_from_chart(self.text))


@dataclass(frozen=True, slots=True)
class PathSource:
    """A chart, a kustomization, a directory of manifests, an archive of one of those, or a file."""

    path: Path
    #: For a chart. The release's name defaults to the chart's.
    release: str = ""
    values: tuple[Path | bytes, ...] = ()
    sets: tuple[str, ...] = ()
    #: Nothing outside this directory is read. None is for the user's own disk, where it is the
    #: enclosing Git repository or, outside one, `path` and the bases and local dependencies that it names.
    root: Path | None = None

    def render(self, target: Target) -> Render:
        name = self._name()
        with os_errors(name):
            if self.root:
                SourceTree(self.root, self.root, target.settings).confine(self.path)
            if self.path.is_dir():
                render = self._directory(target)
            elif self.path.name.endswith(_ARCHIVE_SUFFIXES):
                render = self._archive(target)
            else:
                render = self._file(target)
        if not render.manifests:
            raise EmptySourceError("gives no Kubernetes objects", file=name)
        return render

    def _name(self) -> str:
        return printable(os.path.relpath(self.path, self.root) if self.root else str(self.path))

    def _file(self, target: Target) -> Render:
        if self.path.name == "Chart.yaml" or kustomization_file(self.path.parent) == self.path:
            return replace(self, path=self.path.parent).render(target)
        text = self._read(self.path, target.settings)
        self._refuse_values()
        return TextSource(text, self._name()).render(target)

    # The renderers are imported when they are needed, so that checking plain manifests starts fast.
    def _directory(self, target: Target) -> Render:
        if is_chart(self.path):
            from presync.render.helm import HelmSource

            return HelmSource(self.path, self.release, self.root, self.values, self.sets).render(target)
        self._refuse_values()
        root = self.root or enclosing_repository(self.path)
        if kustomization_file(self.path):
            from presync.render.kustomize import KustomizeSource

            # Kustomize itself keeps each kustomization to the files in its own directory.
            return KustomizeSource(self.path, root or Path("/")).render(target)
        from presync.render.directory import DirectorySource

        return DirectorySource(self.path, root or self.path).render(target)

    def _archive(self, target: Target) -> Render:
        from presync.render.archive import unpack
        from presync.render.sandbox import sandbox

        with sandbox(target.settings) as box:
            root = box.directory / "source"
            with in_file(self._name()):
                unpack(self._read(self.path, target.settings), root, target.settings)
            values = tuple(
                self._read(each, target.settings) if isinstance(each, Path) else each for each in self.values
            )
            return replace(self, path=only_directory(root), values=values, root=root)._directory(target)

    def _read(self, path: Path, settings: RenderSettings) -> bytes:
        return (
            SourceTree(self.root, self.root, settings).read(path) if self.root else read_named(path, settings)
        )

    def _refuse_values(self) -> None:
        if self.values or self.sets:
            raise RenderError("is not a chart, so values cannot be set for it", file=self._name())


@dataclass(frozen=True, slots=True)
class OciSource:
    """A chart in a registry, as `oci://HOST/PATH:VERSION` or `oci://HOST/PATH@DIGEST`."""

    reference: str
    release: str = ""
    values: tuple[Path | bytes, ...] = ()
    sets: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return re.split("[:@]", self.reference.rpartition("/")[2])[0]

    def render(self, target: Target) -> Render:
        from presync.render.revisions.fetch import Fetcher
        from presync.render.sandbox import sandbox

        repository, _, last = self.reference.rpartition("/")
        version = last.partition("@")[2] or last.partition(":")[2]
        with sandbox(target.settings) as box:
            archive = Fetcher(box.directory, target.settings).chart(repository, self.name, version).archive
            render = PathSource(archive, self.release or self.name, self.values, self.sets).render(target)
        return replace(render, third_party=True)


def is_oci(given: object) -> bool:
    return isinstance(given, str) and given.startswith("oci://")


def chart_name(path: Path, config: Config) -> str:
    """The name of the chart at `path`. Empty if there is none."""
    if archive := re.fullmatch(r"(.+?)(-v?\d+\.\d+.*)?\.(tgz|tar\.gz)", path.name):
        return archive[1]
    file = path if path.name == "Chart.yaml" else path / "Chart.yaml"
    if not os.path.isfile(file):
        return ""
    chart = load_mapping(read_named(file, config.render), str(file), config.render)
    return str(chart.get("name") or path.resolve().name)
