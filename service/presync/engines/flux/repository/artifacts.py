"""The files that source-controller would give a consumer, taken from the repository or fetched by presync."""

import functools
import posixpath
from collections.abc import Iterable, Iterator, Mapping

from pathspec import GitIgnoreSpec

from presync.engines.flux.api import text
from presync.engines.flux.trees import ALWAYS_IGNORED, IGNORED_BY_DEFAULT, ArtifactTree
from presync.model.flux_sources import has_placeholder, is_gated
from presync.model.objects import Obj, dig, dig_map, strings
from presync.render.revisions.tree import Tree, joined

_IGNORE_FILE = ".sourceignore"


def git_revision(source: Obj) -> str:
    """A GitRepository's `ref`, by the rank that source-controller gives its fields.

    presync's own pin and placeholder do not count, since the gate moves on to each commit that passes.
    """
    own = ("commit",) * is_gated(source) + ("tag",) * has_placeholder(source)
    ref = {field: value for field, value in dig_map(source, "spec", "ref").items() if field not in own}
    semver = text(ref, "semver") and f" {text(ref, 'semver')}"
    tag = text(ref, "tag") and f"refs/tags/{text(ref, 'tag')}"
    return text(ref, "commit") or text(ref, "name") or semver or tag or text(ref, "branch") or "master"


def address_of(source: Obj | None) -> str:
    """A source's URL. A Bucket's is `https://ENDPOINT/BUCKET`."""
    bucket = text(source, "spec", "bucketName")
    return f"https://{text(source, 'spec', 'endpoint')}/{bucket}" if bucket else text(source, "spec", "url")


class _Contents(Mapping[str, bytes]):
    """Some files of a tree, each read when it is asked for."""

    def __init__(self, tree: Tree, names: Iterable[str]) -> None:
        self._tree = tree
        self._names = dict.fromkeys(names)

    def __getitem__(self, name: str) -> bytes:
        return self._tree.read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def as_artifact(tree: Tree, source: Obj, *, is_own: bool) -> ArtifactTree:
    """What source-controller archives of a checkout, which is no symbolic link."""
    names = [name for name in in_artifact(tree, source, tree.names) if tree.real(name) == name]
    origins = {name: frozenset([name]) for name in names} if is_own else {}
    return ArtifactTree(_Contents(tree, names), tree.settings, origins)


def in_artifact(tree: Tree, source: Obj, names: Iterable[str]) -> list[str]:
    """The files that are left by `spec.sparseCheckout`, `.sourceignore` and `spec.ignore`."""
    own, directories = filters_of(source)
    ignored = _ignored(tree, own)
    return [name for name in names if name.startswith(directories) and not ignored.match_file(name)]


def filters_of(source: Obj | None) -> tuple[str, tuple[str, ...]]:
    """Its `ignore`, and the beginnings of the names that it checks out."""
    directories = (joined("", f"/{each}") for each in strings(dig(source, "spec", "sparseCheckout")))
    return text(source, "spec", "ignore"), tuple(each and f"{each}/" for each in directories) or ("",)


@functools.lru_cache(maxsize=16)
def ignore_patterns(tree: Tree) -> tuple[str, ...]:
    """The patterns of its `.sourceignore` files, from its top."""
    files = sorted((name for name in tree.names if posixpath.basename(name) == _IGNORE_FILE), key=len)
    return tuple(
        _below(posixpath.dirname(name), line) for name in files for line in _patterns(tree.text(name))
    )


@functools.lru_cache(maxsize=16)
def _ignored(tree: Tree, own: str) -> GitIgnoreSpec:
    patterns = [*ignore_patterns(tree), *_patterns(own)]
    return GitIgnoreSpec.from_lines([*ALWAYS_IGNORED, *(patterns or IGNORED_BY_DEFAULT)])


def _patterns(content: str) -> list[str]:
    return [line for line in content.splitlines() if line.strip() and not line.startswith("#")]


def _below(directory: str, pattern: str) -> str:
    if not directory:
        return pattern
    negation, rest = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    return f"{negation}/{directory}/{'' if '/' in rest.rstrip('/') else '**/'}{rest.lstrip('/')}"
