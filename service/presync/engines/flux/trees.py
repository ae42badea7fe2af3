"""An artifact's files in memory, and those of them that one Kustomization can read."""

import hashlib
import os
import posixpath
from collections.abc import Iterable, Mapping
from pathlib import Path
from weakref import WeakKeyDictionary

from presync.config.render import RenderSettings
from presync.engines.flux.api import text
from presync.errors import RenderError
from presync.lazy import cached_property
from presync.model.objects import Obj, dig_map, strings
from presync.render.files import os_errors, printable
from presync.render.revisions.inputs import kustomization_in, kustomize_inputs
from presync.render.revisions.tree import Tree, joined

#: As in fluxcd/pkg/sourceignore. Any pattern of the source's own takes the place of the second list.
ALWAYS_IGNORED = (".git/", ".gitignore", ".gitmodules", ".gitattributes")
IGNORED_BY_DEFAULT = (
    *("*.jpg", "*.jpeg", "*.gif", "*.png", "*.wmv", "*.flv", "*.tar.gz", "*.zip"),
    *(".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml"),
    *("cloudbuild.yaml", "codeship-services.yml", "codeship-steps.yml"),
    *(".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
)

_traced: WeakKeyDictionary[Tree, dict[tuple[str, ...], frozenset[str]]] = WeakKeyDictionary()


class ArtifactTree(Tree):
    """An artifact has no symbolic links. `origins` are the files of a checkout that each one is made of."""

    def __init__(
        self,
        contents: Mapping[str, bytes],
        settings: RenderSettings,
        origins: Mapping[str, frozenset[str]] | None = None,
    ) -> None:
        super().__init__(dict.fromkeys(contents, ""), "", settings)
        self.contents = contents
        self.origins = origins or {}
        self._digests: dict[frozenset[str], str] = {}

    def read(self, name: str) -> bytes:
        if name not in self.contents:
            raise RenderError("there is no such file in the artifact", file=printable(name))
        return self.contents[name]

    def copy(self, names: Iterable[str], destination: Path) -> None:
        for name in names:
            with os_errors(printable(name)):
                os.makedirs(destination / posixpath.dirname(name), exist_ok=True)
                (destination / name).write_bytes(self.contents[name])

    def digest(self, names: Iterable[str]) -> str:
        """Equal for two artifacts exactly when these files are."""
        if (wanted := frozenset(names)) not in self._digests:
            hashes = [(name, hashlib.sha256(self.contents[name]).digest()) for name in sorted(wanted)]
            self._digests[wanted] = hashlib.sha256(ascii(hashes).encode()).hexdigest()
        return self._digests[wanted]

    @cached_property
    def directories(self) -> frozenset[str]:
        """Those that the artifact lists in their own right, and that may be empty."""
        return frozenset()

    @property
    def size(self) -> int:
        return sum(len(name) + len(data) for name, data in self.contents.items())

    @cached_property
    def _links(self) -> dict[str, str]:
        return {}


def path_of(obj: Obj, *field: str) -> str:
    """A field's path from the top of the source. As in Flux, a `..` too many stops there."""
    return joined("", f"/{text(obj, *field)}")


def build_inputs(tree: Tree, kustomization: Obj) -> frozenset[str]:
    """What kustomize-controller can read for a Kustomization, with a kustomization file or without."""
    path = path_of(kustomization, "spec", "path")
    components = strings(dig_map(kustomization, "spec").get("components"))
    known = _traced.setdefault(tree, {})
    if (path, *components) not in known:
        found = kustomize_inputs(tree, path)
        if not kustomization_in(tree, path):
            for directory in {posixpath.dirname(name) for name in found}:
                if kustomization_in(tree, directory):
                    found |= kustomize_inputs(tree, directory)
        for component in components:
            found |= kustomize_inputs(tree, joined(path, component))
        known[path, *components] = frozenset(found)
    return known[path, *components]
