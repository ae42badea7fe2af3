"""One source of an Application at one revision: the files that it reads, and its render."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from presync.apiserver.merge.jsonmerge import patched
from presync.engines.argocd import globs
from presync.engines.argocd.application import Application
from presync.engines.argocd.sources.build import Build, expand_variables
from presync.engines.argocd.sources.kustomize import BUILD_OPTIONS
from presync.engines.argocd.sources.native import jsonnet_of, tool_and_parameters
from presync.engines.argocd.sources.tools import HELM, KUSTOMIZE, render_with
from presync.errors import RenderError
from presync.lazy import cached_property
from presync.manifests.documents import load_mapping
from presync.manifests.source import Render, Target
from presync.model.consumers import text
from presync.model.objects import Obj, dig, dig_map, strings
from presync.render.chart.schemas import unvalidated
from presync.render.jsonnet import IMPORT
from presync.render.revisions.inputs import chart_inputs, has_chart, kustomization_in, kustomize_inputs
from presync.render.revisions.revision import Revision
from presync.render.revisions.tree import YAML_ENDINGS, Tree, joined
from presync.render.revisions.workspace import fetch_dependencies, unpacked_chart, workspace

_REFERENCE = re.compile(r"\$([\w-]+)/(.*)")
_GLOB = re.compile(r"[^/]*[*?\[].*")
OTHER_SOURCES = "presync-sources"


@dataclass(frozen=True)
class Source:
    """An entry of `sources`, or the one `source`."""

    given: Obj
    application: Application
    revision: Revision

    @property
    def url(self) -> str:
        return text(self.given, "repoURL")

    @property
    def target_revision(self) -> str:
        return str(self.given.get("targetRevision") or "")

    @property
    def is_packaged(self) -> bool:
        is_oci = self.url.startswith("oci://") and not self.revision.is_mapped(self.url)
        return bool(self.given.get("chart")) or is_oci

    @cached_property
    def is_own(self) -> bool:
        return not self.given.get("chart") and self.revision.is_own(self.url, self.target_revision)

    @property
    def only_lends_files(self) -> bool:
        return bool(self.given.get("ref")) and not (self.given.get("path") or self.given.get("chart"))

    @property
    def path(self) -> str:
        return joined("", text(self.given, "path"))

    @cached_property
    def files(self) -> frozenset[str]:
        """Those of this repository. Nothing is fetched to find them."""
        own = set(self._inputs(self.revision.tree)) if self.is_own else set()
        for entry in _helm_files(self._settings(self.revision.tree if self.is_own else None)[1]):
            lender, path = self._lender(entry)
            if lender and lender.is_own:
                own |= _matching(self.revision.tree, path)
        return frozenset(own)

    def render(self, target: Target, build_options: str) -> Render:
        tree = (
            None
            if self.is_packaged and not self.is_own
            else self.revision.git(self.url, self.target_revision)
        )
        if tree and not tree.under(tree.real(self.path)):
            raise RenderError(f"the path {self.path} of its source does not exist")
        root, directory = self._laid_out(tree)
        tool, given = self._settings(tree)
        if tool == HELM:
            fetch_dependencies(self.revision, directory, root)
            given = given | self._borrowed(given, root)
        commit = self.revision.commit if self.is_own else tree.label if tree else self.target_revision
        variables = self._variables(commit) | {BUILD_OPTIONS: build_options}
        build = Build(
            self.application.instance, commit, self.target_revision, directory, root, target, variables
        )
        render = render_with(tool, build, given, jsonnet_of(self._overridden(tree), build))
        unchecked = (*render.unchecked, *unvalidated(self.revision.unvalidated.pop(root, [])))
        return replace(render, unchecked=unchecked, third_party=not self.is_own)

    def _laid_out(self, tree: Tree | None) -> tuple[Path, Path]:
        if tree:
            root = workspace(self.revision, tree, self._inputs(tree))
            (root / tree.real(self.path)).mkdir(parents=True, exist_ok=True)
            return root, root / self.path
        url = self.url if "://" in self.url else f"oci://{self.url}"
        name = (
            "" if self.url.startswith("oci://") and "chart" not in self.given else text(self.given, "chart")
        )
        root = self.revision.new_directory()
        pulled = self.revision.chart(url, name, self.target_revision)
        return root, unpacked_chart(self.revision, pulled.archive, root)

    def _override_files(self, tree: Tree) -> list[str]:
        names = (".argocd-source.yaml", f".argocd-source-{self.application.instance}.yaml")
        return [path for name in names if (path := joined(tree.real(self.path), name)) in tree]

    def _overridden(self, tree: Tree | None) -> Obj:
        """As `mergeSourceParameters`."""
        source = self.given
        for name in self._override_files(tree) if tree else ():
            assert tree
            source = patched(source, load_mapping(tree.read(name), name, tree.settings))
        return source

    def _settings(self, tree: Tree | None) -> tuple[str, Obj]:
        return tool_and_parameters(
            self._overridden(tree),
            has_chart=has_chart(tree, self.path) if tree else True,
            has_kustomization=bool(tree and kustomization_in(tree, self.path)),
        )

    def _inputs(self, tree: Tree) -> Iterator[str]:
        yield from self._override_files(tree)
        tool, given = self._settings(tree)
        if tool == HELM:
            yield from chart_inputs(tree, self.path)
            for entry in _helm_files(given):
                if not self._lender(entry)[0]:
                    yield from _matching(tree, joined(self.path, self._expanded(entry)))
        elif tool == KUSTOMIZE:
            patches = re.findall(r'"path": "([^"]+)"', str(given.get("patches") or ""))
            for path in (".", *strings(given.get("components")), *patches):
                yield from kustomize_inputs(tree, joined(self.path, path))
        else:
            yield from self._directory_inputs(tree, given)

    def _directory_inputs(self, tree: Tree, given: Obj) -> set[str]:
        found: set[str] = set()
        top = tree.real(self.path, found)
        include, exclude = (str(given.get(name) or "") for name in ("include", "exclude"))
        for name in tree.under(top):
            below = name[len(top) :].lstrip("/")
            is_reached = given.get("recurse") or "/" not in below
            is_chosen = (not include or globs.matches(include, below)) and not globs.matches(exclude, below)
            if name.endswith((*YAML_ENDINGS, ".jsonnet")) and is_reached and is_chosen:
                found |= tree.files(name)
        libraries = (self.path, *strings(dig(self._overridden(tree), "directory", "jsonnet", "libs")))
        pending = [name for name in found if name.endswith(".jsonnet")]
        while pending:
            name = pending.pop()
            for path in IMPORT.findall(tree.text(name)):
                for directory in (posixpath.dirname(name), *libraries):
                    pending += tree.files(joined(directory, path)) - found
                    found.update(pending)
        return found

    def _lender(self, entry: str) -> tuple["Source | None", str]:
        """The source that `$name/path` refers to, and that path."""
        match = _REFERENCE.fullmatch(entry)
        lenders = (each for each in self.application.sources if match and each.get("ref") == match[1])
        if not (match and (lender := next(lenders, None))):
            return None, ""
        return Source(lender, self.application, self.revision), joined("", self._expanded(match[2]))

    def _borrowed(self, given: Obj, root: Path) -> Obj:
        """The parameters that name files, with those of other sources copied into `root`."""

        def local(entry: str) -> str:
            lender, path = self._lender(entry)
            if lender:
                tree = self.revision.git(lender.url, lender.target_revision)
                top = f"{OTHER_SOURCES}/{len(list(root.glob(f'{OTHER_SOURCES}/*')))}"
                tree.copy(_matching(tree, path), root / top)
                return f"/{top}/{path}"
            if entry.startswith(("http://", "https://")):
                place = self.revision.file(entry)
                (root / f"{place.parent.name}.yaml").write_bytes(place.read_bytes())
                return f"/{place.parent.name}.yaml"
            if (match := _REFERENCE.fullmatch(entry)) and not match[1].startswith("ARGOCD_"):
                raise RenderError(f"no source of the Application has ref: {match[1]}")
            return entry

        if (root / OTHER_SOURCES).is_symlink():
            raise RenderError("has a name that presync needs for itself", file=OTHER_SOURCES)
        return {
            "valueFiles": list(map(local, strings(given.get("valueFiles")))),
            "fileParameters": {
                name: local(str(path)) for name, path in dig_map(given, "fileParameters").items()
            },
        }

    def _expanded(self, path: str) -> str:
        return expand_variables(path, self._variables(self.revision.commit))

    def _variables(self, commit: str) -> dict[str, str]:
        """As `newEnv`."""
        named = {
            "NAME": self.application.instance,
            "NAMESPACE": self.application.destination_namespace,
            "PROJECT_NAME": text(self.application.object, "spec", "project"),
            "REVISION": commit,
            "REVISION_SHORT": commit[:7],
            "REVISION_SHORT_8": commit[:8],
            "SOURCE_REPO_URL": self.url,
            "SOURCE_PATH": text(self.given, "path"),
            "SOURCE_TARGET_REVISION": self.target_revision,
        }
        return {f"ARGOCD_APP_{name}": value for name, value in named.items()}


def _helm_files(given: Obj) -> tuple[str, ...]:
    return (*strings(given.get("valueFiles")), *map(str, dig_map(given, "fileParameters").values()))


def _matching(tree: Tree, path: str) -> set[str]:
    """For a glob, all below the directory that it starts in."""
    return tree.files(_GLOB.sub("", path).rstrip("/"))
