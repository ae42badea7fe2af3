"""What consumers read at one revision of a repository: its own renders first, and then any cluster."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from presync.engines.flux.api import BUCKET, GIT_REPOSITORY, OCI_REPOSITORY, Artifact, text
from presync.engines.flux.inputs import BuildFiles, Content, Entries, Files, Inputs
from presync.engines.flux.repository.artifacts import (
    address_of,
    as_artifact,
    filters_of,
    git_revision,
    in_artifact,
)
from presync.engines.flux.trees import ArtifactTree, build_inputs, path_of
from presync.engines.flux.unknown import NotYetError, data_of, has_unknown
from presync.errors import PresyncError, RenderError, StateError
from presync.model.findings import Unchecked
from presync.model.flux_sources import candidate_of, is_gated
from presync.model.objects import GroupKind, Key, Obj, dig, dig_map
from presync.render.revisions.revision import Revision
from presync.render.revisions.tree import Tree
from presync.render.revisions.workspace import workspace
from presync.state.base import Query


class NoSourceController:
    """A render context's artifacts and scratch sources, where presync fetches for itself."""

    def unpacked(self, artifact: Artifact, archive: bytes | None = None) -> Path:
        raise StateError("there is no source-controller to ask")

    def tree(self, artifact: Artifact, archive: bytes | None = None) -> ArtifactTree:
        raise StateError("there is no source-controller to ask")

    def laid_out(self, tree: ArtifactTree, names: Iterable[str], use: str) -> Path:
        raise StateError("there is no source-controller to ask")

    def fetch(self, kind: GroupKind, spec: Obj, beside: Obj, built_from: str = "") -> tuple[Artifact, bytes]:
        raise StateError("there is no source-controller to ask")


@dataclass(kw_only=True)
class RepositoryInputs(Inputs):
    """`source` is that of the bootstrap Kustomization, which is this repository whatever its URL."""

    revision: Revision
    #: The files of the base revision.
    base: Tree
    #: Builds the Kustomizations that may render this object, if that was put off.
    supply: Callable[[Key], None] = field(default=lambda key: None)

    def live(self, key: Key) -> Obj | None:
        return self.shop.reader.read(Query.of(key)).first if key.name and self.shop.state.complete else None

    def get(self, key: Key) -> Obj | None:
        if key not in self.rendered and key != self.source:
            self.supply(key)
        return super().get(key)

    def entries(self, key: Key) -> Entries:
        rendered = self.get(key)
        if self.shop.state.complete or (rendered is None and key in self.removed):
            return super().entries(key)
        if rendered is None:
            return Entries(None, readable=False, caveat=f"{key} is not in the repository")
        data = data_of(rendered)
        return Entries(data, caveat=f"presync cannot read the values of {key}" if has_unknown(data) else "")

    def established(self, key: Key) -> Obj:
        source = self.get(key)
        if source is None and (self.shop.state.complete or key in self.removed):
            return super().established(key)
        if source is None:
            raise RenderError(
                f"its source, {key}, is not in the repository. To read it from a cluster, give --live"
            )
        if has_unknown([dig(source, "spec", name) for name in ("url", "ref")]):
            raise NotYetError(f"{key} depends on a value that presync cannot read", warns=True)
        return source

    def is_readdressed(self, key: Key) -> bool:
        """presync fetches every source for itself, wherever it points."""
        return False

    def is_own(self, key: Key) -> bool:
        """Whether this source is this repository. One that is nowhere in sight is taken for it."""
        if key == self.source:
            return True
        source = self.get(key)
        if source is None:
            return key.group_kind == GIT_REPOSITORY and not (self.shop.state.complete or key in self.removed)
        revision = git_revision(self.followed(source)) if key.group_kind == GIT_REPOSITORY else ""
        self.revision.note(text(source, "spec", "url"))
        return self.revision.is_own(address_of(source), revision)

    def followed(self, source: Obj) -> Obj:
        """The source whose `ref` this one goes by: its candidate, if presync gates it."""
        return (is_gated(source) and self.get(candidate_of(source))) or source

    def origins(self, key: Key, consumer: Obj, wanted: Callable[[Tree], Iterable[str]]) -> frozenset[str]:
        """The files of this repository that some files of a composed artifact are made from."""
        sources = (each for each in self.upstream(key) if each.group == key.group)
        if not any(map(self.is_own, sources)):
            return frozenset()
        try:
            tree = self.content(key, consumer).tree
        except PresyncError:
            # The consumer's render says why. Any file may have been meant.
            return self.revision.tree.changed
        return frozenset().union(*(tree.origins.get(name, ()) for name in wanted(tree)))

    def tree(self, key: Key) -> Tree:
        if self.is_own(key):
            return self.revision.tree
        source = self.followed(self.established(key))
        url = address_of(source)
        if key.group_kind not in (GIT_REPOSITORY, OCI_REPOSITORY) and not (
            url and self.revision.is_mapped(url)
        ):
            advice = f". Give its files with --repo {url}=DIR" if key.group_kind == BUCKET else ""
            raise RenderError(f"presync cannot fetch its source, {key}{advice}")
        if key.group_kind == GIT_REPOSITORY or self.revision.is_mapped(url):
            return self.revision.git(url, git_revision(source))
        ref = dig_map(source, "spec", "ref")
        if ref.get("semver") and not ref.get("digest"):
            raise RenderError(f"presync can fetch the artifact of {key} only by a tag or a digest")
        version = str(ref.get("digest") or ref.get("tag") or "latest")
        return self.revision.artifact(url, version, plain_http=bool(dig(source, "spec", "insecure")))

    def fetched(self, key: Key, consumer: Obj) -> Content:
        tree, source = self.tree(key), self.get(key) or {}
        if (recipe := repr((tree, filters_of(source)))) not in self.shop.builds:
            self.shop.builds[recipe] = as_artifact(tree, source, is_own=tree is self.revision.tree)
        return Content(self._artifact_of(tree), self.shop.builds[recipe])

    def lay_out(self, tree: ArtifactTree, names: Iterable[str], use: str) -> Path:
        return workspace(self.revision, tree, sorted(names))

    def chart_files(self, key: Key, tree: Tree, names: Iterable[str]) -> Files:
        """The artifact of a source that is not composed, as far as these of its files go."""
        kept = sorted(in_artifact(tree, self.get(key) or {}, names))
        return Files(self._artifact_of(tree), workspace(self.revision, tree, kept), ())

    def build_files(self, key: Key, kustomization: Obj) -> BuildFiles:
        if self.is_composed(key):
            return super().build_files(key, kustomization)
        tree = self.tree(key)
        kept = sorted(in_artifact(tree, self.get(key) or {}, build_inputs(tree, kustomization)))
        path = tree.real(path_of(kustomization, "spec", "path"))
        exists = self.has_directory(key, path)
        stamp = tree.stamp(kept) if tree is self.revision.tree else id(tree)

        def lay_out() -> Path:
            root = workspace(self.revision, tree, kept)
            if exists:
                (root / path).mkdir(parents=True, exist_ok=True)
            return root

        recipe = ascii((kept, stamp, exists))
        return BuildFiles(hashlib.sha256(recipe.encode()).hexdigest(), lay_out)

    def has_directory(self, key: Key, path: str) -> bool:
        """Whether the artifact of a source that is not composed has it, even if none of its files."""
        tree, source = self.tree(key), self.get(key) or {}
        names = tree.under(path)
        return bool(
            names
            and (not path or in_artifact(tree, source, [f"{path}/"]) or in_artifact(tree, source, names))
        )

    def _artifact_of(self, tree: Tree) -> Artifact:
        return Artifact("", f"sha1:{self.revision.commit if tree is self.revision.tree else tree.label}", "")

    def ungated(self, key: Key, consumer: Obj) -> list[Unchecked]:
        return []
