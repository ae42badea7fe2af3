"""The files that source-controller would give a consumer, taken from the repository or fetched by presync."""

import functools
import posixpath
from collections.abc import Iterable

from pathspec import GitIgnoreSpec

from presync.engines.flux.api import text
from presync.model.objects import Obj, dig_map, strings
from presync.render.revisions.inputs import kustomization_in, kustomize_inputs
from presync.render.revisions.tree import Tree, joined

_IGNORE_FILE = ".sourceignore"
#: As in fluxcd/pkg/sourceignore. Any pattern of the source's own takes the place of all but the first four.
_ALWAYS = (".git/", ".gitignore", ".gitmodules", ".gitattributes")
_BY_DEFAULT = (
    *("*.jpg", "*.jpeg", "*.gif", "*.png", "*.wmv", "*.flv", "*.tar.gz", "*.zip"),
    *(
        ".github/",
        ".circleci/",
        ".travis.yml",
        ".gitlab-ci.yml",
        "appveyor.yml",
        ".drone.yml",
        "cloudbuild.yaml",
    ),
    *("codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
)


def path_of(obj: Obj, *field: str) -> str:
    """A field's path from the top of the source. As in Flux, a `..` too many stops there."""
    return joined("", f"/{text(obj, *field)}")


def git_revision(source: Obj) -> str:
    """A GitRepository's `ref`, by the rank that source-controller gives its fields."""
    ref = dig_map(source, "spec", "ref")
    semver = text(ref, "semver") and f" {text(ref, 'semver')}"
    tag = text(ref, "tag") and f"refs/tags/{text(ref, 'tag')}"
    return text(ref, "commit") or text(ref, "name") or semver or tag or text(ref, "branch") or "master"


def build_inputs(tree: Tree, kustomization: Obj) -> set[str]:
    """What kustomize-controller can read for a Kustomization, with a kustomization file or without."""
    path = path_of(kustomization, "spec", "path")
    found = kustomize_inputs(tree, path)
    if not kustomization_in(tree, path):
        for directory in {posixpath.dirname(name) for name in found}:
            if kustomization_in(tree, directory):
                found |= kustomize_inputs(tree, directory)
    for component in strings(dig_map(kustomization, "spec").get("components")):
        found |= kustomize_inputs(tree, joined(path, component))
    return found


def in_artifact(tree: Tree, source: Obj, names: Iterable[str]) -> list[str]:
    """The files that are left by `.sourceignore` and `spec.ignore`."""
    ignored = _ignored(tree, text(source, "spec", "ignore"))
    return [name for name in names if not ignored.match_file(name)]


@functools.lru_cache(maxsize=16)
def _ignored(tree: Tree, own: str) -> GitIgnoreSpec:
    files = sorted((name for name in tree.names if posixpath.basename(name) == _IGNORE_FILE), key=len)
    patterns = [
        _below(posixpath.dirname(name), line) for name in files for line in _patterns(tree.text(name))
    ]
    patterns += _patterns(own)
    return GitIgnoreSpec.from_lines([*_ALWAYS, *(patterns or _BY_DEFAULT)])


def _patterns(content: str) -> list[str]:
    return [line for line in content.splitlines() if line.strip() and not line.startswith("#")]


def _below(directory: str, pattern: str) -> str:
    if not directory:
        return pattern
    negation, rest = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    return f"{negation}/{directory}/{'' if '/' in rest.rstrip('/') else '**/'}{rest.lstrip('/')}"
