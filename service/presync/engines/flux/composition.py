"""Artifacts that Flux makes of other artifacts: by an ArtifactGenerator, or by a GitRepository's `include`.

Follows `applyCopyOperation` and `buildArtifactRequests` in https://github.com/fluxcd/source-watcher.
"""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import reduce

from pathspec import GitIgnoreSpec

from presync.config.render import RenderSettings
from presync.engines.flux.api import GIT_REPOSITORY, text
from presync.engines.flux.failures import FluxRenderError, as_in_flux
from presync.engines.flux.trees import ALWAYS_IGNORED, IGNORED_BY_DEFAULT, ArtifactTree, path_of
from presync.manifests.documents import load_values
from presync.model.flux_sources import sources_of
from presync.model.objects import Key, Obj, dig_maps, key_of, merged, namespace_of, strings
from presync.render.archive import read_archive
from presync.render.files import Quota
from presync.render.revisions.tree import joined

Sources = Callable[[Key], ArtifactTree]

_CAPTURE = re.compile(r"\{(\w+)\}")
_GLOB = re.compile(r"[*?\[\]]")
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")
#: Alternatives multiply, so a pattern with more is taken literally.
_MOST_COMMAS = 12
_TARBALLS = (".tar.gz", ".tgz")
_IGNORED = GitIgnoreSpec.from_lines([*ALWAYS_IGNORED, *IGNORED_BY_DEFAULT])


def includes_of(source: Obj | None) -> list[tuple[Key, str, str]]:
    """Each repository that a GitRepository includes, with the path in that and the path in the includer."""
    found: list[tuple[Key, str, str]] = []
    for each in dig_maps(source, "spec", "include"):
        key = Key(*GIT_REPOSITORY, namespace_of(source or {}), text(each, "repository", "name"))
        found.append(
            (key, path_of(each, "fromPath"), path_of(each, "toPath") if each.get("toPath") else key.name)
        )
    return found


def with_includes(own: ArtifactTree, earlier: Obj | None, source: Obj, sources: Sources) -> ArtifactTree:
    """As `reconcileInclude`. `own` may hold what the source included when it had the spec `earlier`."""
    stale = {name for _, _, destination in includes_of(earlier) for name in own.under(destination)}
    staging = _Staging(own.settings)
    for name in own.contents.keys() - stale:
        staging.put(name, own, name)
    for key, origin, destination in includes_of(source):
        tree = sources(key)
        if not (names := [origin] if origin in tree else tree.under(origin)):
            raise FluxRenderError(f"{key_of(source)} includes {origin}, which {key} does not have")
        for name in names:
            staging.put(joined(destination, name[len(origin) :].lstrip("/")), tree, name)
    return ArtifactTree(staging.contents, own.settings, staging.origins)


def generated(generator: Obj, sources: Sources, settings: RenderSettings) -> dict[str, ArtifactTree]:
    """Each artifact by its name. One that fails stops the generator, and so fails them all."""
    trees = {alias: sources(key) for alias, key in sources_of(generator).items()}
    artifacts = {}
    try:
        for name, operations in _requests(generator, trees):
            staging = _Staging(settings)
            for operation in operations:
                staging.apply(operation, trees)
            kept = {path: data for path, data in staging.contents.items() if not _IGNORED.match_file(path)}
            artifacts[name] = ArtifactTree(kept, settings, staging.origins)
    except FluxRenderError as error:
        raise FluxRenderError(f"{key_of(generator)} fails: {error}") from None
    return artifacts


def _requests(generator: Obj, trees: Mapping[str, ArtifactTree]) -> Iterator[tuple[str, list[Obj]]]:
    for captures in _captures(text(generator, "spec", "pathPattern"), trees):
        for artifact in dig_maps(generator, "spec", "artifacts"):
            operations = [
                each | {field: _filled(text(each, field), captures) for field in ("from", "to")}
                for each in dig_maps(artifact, "copy")
            ]
            yield _filled(text(artifact, "name"), captures).lower(), operations


def _captures(pattern: str, trees: Mapping[str, ArtifactTree]) -> list[dict[str, str]]:
    if not pattern:
        return [{}]
    tree, path = _in_source(pattern, trees)
    parts = _CAPTURE.split(path)
    matcher = re.compile("([^/]+)".join(map(re.escape, parts[::2])))
    matches = filter(None, map(matcher.fullmatch, sorted(_directories(tree))))
    return [dict(zip(parts[1::2], match.groups(), strict=True)) for match in matches]


def _filled(template: str, captures: Mapping[str, str]) -> str:
    return _CAPTURE.sub(lambda match: captures.get(match[1], match[0]), template)


def _in_source(reference: str, trees: Mapping[str, ArtifactTree]) -> tuple[ArtifactTree, str]:
    alias, _, path = reference.removeprefix("@").partition("/")
    if alias not in trees:
        raise FluxRenderError(f"it has no source with the alias {alias!r}")
    return trees[alias], path


def _directories(tree: ArtifactTree) -> set[str]:
    found = set()
    for name in tree.names:
        while (name := posixpath.dirname(name)) and name not in found:
            found.add(name)
    return found


class _Staging:
    """The directory in which one artifact is put together."""

    def __init__(self, settings: RenderSettings) -> None:
        self.contents: dict[str, bytes] = {}
        self.origins: dict[str, frozenset[str]] = {}
        self._settings = settings
        self._quota = Quota(settings)

    def put(self, path: str, tree: ArtifactTree, name: str, *, merge: bool = False) -> None:
        data, origins = tree.read(name), tree.origins.get(name, frozenset())
        if merge and path in self.contents:
            with as_in_flux(always=True):
                loaded = [load_values(each, name, self._settings) for each in (self.contents[path], data)]
            documents = [each for side in loaded for each in side if isinstance(each, dict)]
            data, origins = (
                json.dumps(reduce(merged, documents or [{}])).encode(),
                origins | self.origins[path],
            )
        self._write(path, data, origins)

    def apply(self, operation: Obj, trees: Mapping[str, ArtifactTree]) -> None:
        tree, pattern = _in_source(text(operation, "from"), trees)
        target = text(operation, "to").removeprefix("@artifact/")
        destination, excluded = joined("", f"/{target}"), strings(operation.get("exclude"))
        if not _GLOB.search(pattern):
            path = joined("", f"/{pattern}")
            is_directory = path not in tree or text(operation, "to").endswith("/") or self._has(destination)
            base = path if path not in tree else ""
            matches = {path: joined(destination, posixpath.basename(path)) if is_directory else destination}
            if path not in tree and not tree.under(path):
                raise FluxRenderError(f"{text(operation, 'from')} does not exist")
        else:
            parts = posixpath.normpath(pattern).split("/")
            base = "/".join(parts[: next(at for at, part in enumerate(parts) if _GLOB.search(part))])
            is_deep = operation.get("strategy") == "Extract"
            prefix = pattern.removesuffix("**") if pattern.endswith("/**") else ""
            matches = {
                name: joined(destination, name.removeprefix(prefix))
                for name in sorted({*tree.names, *_directories(tree)})
                if _matches(parts, name.split("/"), is_deep) and not _is_excluded(name, base, excluded)
            }
            if not matches:
                raise FluxRenderError(f"no files match {text(operation, 'from')}")
        for match, place in matches.items():
            if operation.get("strategy") == "Extract":
                self._extract(destination, tree, match)
            elif match in tree and not _is_excluded(match, base, excluded):
                self.put(place, tree, match, merge=operation.get("strategy") == "Merge")
            for name in () if operation.get("strategy") == "Extract" else tree.under(match):
                below = name[len(match) :].lstrip("/").split("/")
                steps = (joined(match, "/".join(below[: depth + 1])) for depth in range(len(below)))
                if not (excluded and any(_is_excluded(each, base, excluded) for each in steps)):
                    self.put(joined(place, "/".join(below)), tree, name)

    def _extract(self, destination: str, tree: ArtifactTree, name: str) -> None:
        if name in tree and name.endswith(_TARBALLS):
            for path, data in read_archive(tree.read(name), Quota(self._settings)).items():
                self._write(joined(destination, path), data, tree.origins.get(name, frozenset()))

    def _write(self, path: str, data: bytes, origins: frozenset[str]) -> None:
        self._quota.add_file()
        self._quota.add_bytes(len(data))
        self.contents[path], self.origins[path] = data, origins

    def _has(self, directory: str) -> bool:
        return not directory or any(name.startswith(f"{directory}/") for name in self.contents)


def _matches(pattern: list[str], path: list[str], is_deep: bool) -> bool:
    """Go's `fs.Glob`, in which `**` is `*`. With `is_deep`, doublestar's, in which it is any depth."""
    ends = {0}
    for part in pattern:
        if is_deep and part == "**":
            ends = set(range(min(ends, default=len(path) + 1), len(path) + 1))
        else:
            ends = {
                at + 1 for at in ends if at < len(path) and fnmatchcase(path[at], part.replace("[^", "[!"))
            }
    return len(path) in ends


def _is_excluded(name: str, base: str, patterns: tuple[str, ...]) -> bool:
    """As `shouldExcludePath`: by the whole path, by the path from `base`, or by the last name alone."""
    paths = {name, name.removeprefix(f"{base}/")}
    return any(
        _matches(each.split("/"), path.split("/"), True)
        for pattern in patterns
        for each in _alternatives(pattern)
        for path in (paths if "/" in each else {posixpath.basename(name)})
    )


def _alternatives(pattern: str) -> list[str]:
    group = _ALTERNATIVES.search(pattern)
    if group is None or pattern.count(",") > _MOST_COMMAS:
        return [pattern]
    spelt = (pattern[: group.start()] + each + pattern[group.end() :] for each in group[1].split(","))
    return [each for one in spelt for each in _alternatives(one)]
