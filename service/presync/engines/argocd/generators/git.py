"""The parameters of the Git generator, from a repository's directories or files."""

import json
import posixpath
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from presync.engines.argocd.generators.templates import normalized
from presync.errors import RenderError
from presync.manifests.documents import load_values
from presync.model.objects import Obj, dig_maps
from presync.render.revisions.tree import Tree


def directories(tree: Tree, generator: Obj, *, is_go: bool) -> list[Obj]:
    """As `generateParamsForGitDirectories`. The repo server leaves hidden directories out."""
    found: set[str] = set()
    for name in tree.names:
        while (name := posixpath.dirname(name)) and name not in found:
            found.add(name)
    included, excluded = _patterns(dig_maps(generator, "directories"))
    return [
        _path_parameters(generator, path, "", is_go=is_go)
        for path in sorted(found)
        if any(_matches(each, path) for each in included)
        and not any(_matches(each, path) for each in excluded)
        if "/." not in f"/{path}"
    ]


def file_names(tree: Tree, generator: Obj) -> list[str]:
    """As `git ls-files`, Argo CD's default, in which `*` also matches `/`."""

    def listed(patterns: list[str], name: str) -> bool:
        return any(fnmatchcase(name, each) or name.startswith(f"{each}/") for each in patterns)

    included, excluded = (
        [posixpath.normpath(each) for each in side] for side in _patterns(dig_maps(generator, "files"))
    )
    return [name for name in tree.names if listed(included, name) and not listed(excluded, name)]


def files(tree: Tree, generator: Obj, *, is_go: bool) -> Iterator[Obj]:
    """As `generateParamsFromGitFile`."""
    for name in file_names(tree, generator):
        content: Any = next(iter(load_values(tree.read(name), name, tree.settings)), {})
        directory, file = posixpath.split(name)
        for each in content if isinstance(content, list) else [content]:
            if not isinstance(each, dict):
                raise RenderError("a Git generator's file must hold a mapping, or a list of them", file=name)
            own = each if is_go else flattened(each)
            yield own | _path_parameters(generator, directory or ".", file, is_go=is_go)


def flattened(value: Any, prefix: str = "") -> dict[str, str]:
    """Each value under its path with dots, as Go prints it."""
    if isinstance(value, dict | list):
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        return {
            path: text for key, item in entries for path, text in flattened(item, f"{prefix}{key}.").items()
        }
    text = value if isinstance(value, str) else "<nil>" if value is None else json.dumps(value)
    return {prefix.removesuffix("."): text}


def _patterns(entries: list[Obj]) -> tuple[list[str], list[str]]:
    return (
        [str(each.get("path")) for each in entries if not each.get("exclude")],
        [str(each.get("path")) for each in entries if each.get("exclude")],
    )


def _matches(pattern: str, path: str) -> bool:
    """As Go's `path.Match`."""
    wanted, parts = pattern.replace("[^", "[!").split("/"), path.split("/")
    return len(wanted) == len(parts) and all(map(fnmatchcase, parts, wanted))


def _path_parameters(generator: Obj, path: str, file: str, *, is_go: bool) -> Obj:
    base_name = posixpath.basename(path)
    names = {"basename": base_name, "basenameNormalized": normalized(base_name)}
    if file:
        names |= {"filename": file, "filenameNormalized": normalized(file)}
    prefix = str(generator.get("pathParamPrefix") or "")
    if is_go:
        own = {"path": {"path": path, "segments": path.split("/"), **names}}
        return {prefix: own} if prefix else own
    key = f"{prefix}.path" if prefix else "path"
    segments = {f"{key}[{index}]": part for index, part in enumerate(path.split("/"))}
    return {key: path} | {f"{key}.{name}": value for name, value in names.items()} | segments
