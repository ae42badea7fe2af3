"""What consumers read at one revision of a repository: its own renders first, and then any cluster."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from presync.engines.flux.api import GIT_REPOSITORY, OCI_REPOSITORY, Artifact, text
from presync.engines.flux.inputs import Entries, Files, Inputs
from presync.engines.flux.repository.artifacts import build_inputs, git_revision, in_artifact, path_of
from presync.engines.flux.unknown import NotYetError, data_of, has_unknown
from presync.errors import RenderError, StateError
from presync.model.findings import Unchecked
from presync.model.objects import GroupKind, Key, Obj, dig, dig_map, key_of
from presync.render.revisions.revision import Revision
from presync.render.revisions.tree import Tree
from presync.render.revisions.workspace import workspace
from presync.state.base import Query


class NoSourceController:
    """A render context's artifacts and scratch sources, where presync fetches for itself."""

    def unpacked(self, artifact: Artifact, archive: bytes | None = None) -> Path:
        raise StateError("there is no source-controller to ask")

    def fetch(self, kind: GroupKind, spec: Obj, beside: Obj, built_from: str = "") -> tuple[Artifact, bytes]:
        raise StateError("there is no source-controller to ask")


@dataclass(kw_only=True)
class RepositoryInputs(Inputs):
    """`source` is that of the bootstrap Kustomization, which is this repository whatever its URL."""

    revision: Revision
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
        if self.shop.state.complete:
            return super().entries(key)
        if rendered is None:
            return Entries(None, readable=False, caveat=f"{key} is not in the repository")
        data = data_of(rendered)
        return Entries(data, caveat=f"presync cannot read the values of {key}" if has_unknown(data) else "")

    def established(self, key: Key) -> Obj:
        source = self.get(key)
        if source is None and self.shop.state.complete:
            raise RenderError(f"its source, {key}, is neither in the repository nor in the cluster")
        if source is None:
            raise RenderError(
                f"its source, {key}, is not in the repository. To read it from a cluster, give --live"
            )
        if has_unknown([dig(source, "spec", name) for name in ("url", "ref")]):
            raise NotYetError(f"{key} depends on a value that presync cannot read", warns=True)
        return source

    def is_own(self, key: Key) -> bool:
        """Whether this source is this repository. One that is nowhere in sight is taken for it."""
        if key == self.source:
            return True
        source = self.get(key)
        if source is None:
            return key.group_kind == GIT_REPOSITORY and not self.shop.state.complete
        revision = git_revision(source) if key.group_kind == GIT_REPOSITORY else ""
        self.revision.note(text(source, "spec", "url"))
        return self.revision.is_own(text(source, "spec", "url"), revision)

    def tree(self, key: Key) -> Tree:
        if self.is_own(key):
            return self.revision.tree
        if key.group_kind not in (GIT_REPOSITORY, OCI_REPOSITORY):
            raise RenderError(f"presync cannot fetch its source, {key}")
        source = self.established(key)
        url = text(source, "spec", "url")
        if key.group_kind == GIT_REPOSITORY or self.revision.is_mapped(url):
            return self.revision.git(url, git_revision(source))
        ref = dig_map(source, "spec", "ref")
        if ref.get("semver") and not ref.get("digest"):
            raise RenderError(f"presync can fetch the artifact of {key} only by a tag or a digest")
        version = str(ref.get("digest") or ref.get("tag") or "latest")
        return self.revision.artifact(url, version, plain_http=bool(dig(source, "spec", "insecure")))

    def laid_out(self, key: Key, tree: Tree, names: set[str], reuse_for: Key | None = None) -> Files:
        """The artifact of a source, as far as these of its files go.

        A build leaves its directory as it was, so one consumer's serves both revisions where they agree.
        """
        source = self.get(key) or {}
        if dig(source, "spec", "include"):
            raise RenderError(f"presync does not follow spec.include of {key}")
        kept = sorted(in_artifact(tree, source, names))
        is_own = tree is self.revision.tree
        digest = hashlib.sha256(ascii((kept, tree.stamp(kept) if is_own else id(tree))).encode()).hexdigest()
        commit = self.revision.commit if is_own else tree.label
        made = self.shop.builds if reuse_for else {}
        if (recipe := f"{reuse_for} {digest}") not in made:
            made[recipe] = workspace(self.revision, tree, kept)
        return Files(Artifact("", f"sha1:{commit}", digest), made[recipe], ())

    def files(self, key: Key, consumer: Obj) -> Files:
        tree = self.tree(key)
        files = self.laid_out(key, tree, build_inputs(tree, consumer), key_of(consumer))
        path = tree.real(path_of(consumer, "spec", "path"))
        if tree.under(path):
            (files.root / path).mkdir(parents=True, exist_ok=True)
        return files

    def ungated(self, key: Key, consumer: Obj) -> list[Unchecked]:
        return []
