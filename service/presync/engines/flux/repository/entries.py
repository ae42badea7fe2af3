"""Where each cluster of a Flux repository starts."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from presync.engines.entries import newly_unparsable, objects_matching
from presync.engines.flux.api import GIT_REPOSITORY, KUSTOMIZATION, KUSTOMIZE_GROUP
from presync.engines.flux.trees import build_inputs, path_of
from presync.errors import RenderError
from presync.model.objects import GroupKind, Obj, dig, group_kind_of, in_namespace, name_of, namespace_of
from presync.render.revisions.tree import YAML_ENDINGS, Tree

_INSTANCE = GroupKind("fluxcd.controlplane.io", "FluxInstance")
_MARK = re.compile(
    rf"""apiVersion["']?: *["']?(?:{re.escape(KUSTOMIZE_GROUP)}|{re.escape(_INSTANCE.group)})/"""
)
_ANY = re.compile("kind")
_BOOTSTRAP_FILE = "gotk-sync.yaml"
_HOME = "flux-system"


class Entry(NamedTuple):
    """One installation of Flux."""

    #: The Kustomization that applies the directory. None where the entry point is a file.
    bootstrap: Obj | None
    #: The objects of that file.
    objects: tuple[Obj, ...] = ()
    file: str = ""


def entries_of(tree: Tree, path: str) -> dict[str, Entry]:
    """The entry points at or below `path`, by their own paths."""
    marked = [
        name for name in tree.under(path) if name.endswith(YAML_ENDINGS) and _MARK.search(tree.text(name))
    ]
    usual = _bootstraps(tree, [name for name in marked if name.endswith(_BOOTSTRAP_FILE)])
    # What lies in a bootstrapped directory is no entry point, and need not be parsed for that.
    if usual and all(not usual.keys().isdisjoint(_parents(name)) for name in marked):
        return usual
    written = [(name, obj) for name, obj in objects_matching(tree, path, _MARK) if name_of(obj)]
    found = [(name, obj) for name, obj in written if group_kind_of(obj) == KUSTOMIZATION]
    bootstraps = _bootstraps(tree, [name for name, _ in found])
    if path in tree:
        objects = tuple(_placed(obj) for _, obj in objects_matching(tree, path, _ANY))
        return bootstraps or ({path: Entry(None, objects, path)} if found else {})
    for _, obj in written:
        directory = path_of(obj, "spec", "sync", "path")
        if group_kind_of(obj) == _INSTANCE and dig(obj, "spec", "sync") and tree.under(directory):
            bootstraps.setdefault(directory, Entry(_applying(directory)))
    return bootstraps | {each: Entry(_applying(each)) for each in _unapplied(tree, found, list(bootstraps))}


def broken_entries(base: Tree, head: Tree, path: str) -> dict[str, RenderError]:
    """The files with Kustomizations that the change leaves as no YAML."""
    changed = head.changed.intersection([path, *base.under(path)])
    return newly_unparsable(base, head, [name for name in changed if _MARK.search(base.text(name))])


def cluster_names(paths: list[str]) -> dict[str, str]:
    """Each entry point's last directory, or its whole path where two share that."""
    counts = Counter(map(posixpath.basename, paths))
    return {
        path: posixpath.basename(path) if counts[posixpath.basename(path)] == 1 else path for path in paths
    }


def _bootstraps(tree: Tree, names: list[str]) -> dict[str, Entry]:
    return {
        _path_of(obj): Entry(_placed(obj))
        for name in dict.fromkeys(names)
        for _, obj in objects_matching(tree, name, _MARK)
        if group_kind_of(obj) == KUSTOMIZATION and _applies_itself(tree, name, obj)
    }


def _unapplied(tree: Tree, found: list[tuple[str, Obj]], bootstraps: list[str]) -> Iterator[str]:
    """The outermost directories with a Kustomization that no other applies, or could."""
    paths = {*bootstraps, *(_path_of(obj) for name, obj in found if _path_of(obj))}
    names = {name for name, _ in found if paths.isdisjoint(_parents(name))}
    for name, obj in found if names else ():
        names -= build_inputs(tree, obj) - {name} if _path_of(obj) else set()
    directories = {posixpath.dirname(name) for name in names}
    return (each for each in sorted(directories) if not each or directories.isdisjoint(_parents(each)))


def _applies_itself(tree: Tree, name: str, obj: Obj) -> bool:
    """One for the top of another repository seems to as well, so there only Flux's own name counts."""
    path = _path_of(obj)
    return path in _parents(name) and bool(path or name_of(obj) == _HOME) and name in build_inputs(tree, obj)


def _path_of(kustomization: Obj) -> str:
    return path_of(kustomization, "spec", "path")


def _parents(name: str) -> Iterator[str]:
    while name:
        yield (name := posixpath.dirname(name))


def _placed(obj: Obj) -> Obj:
    return in_namespace(obj, namespace_of(obj) or _HOME)


def _applying(directory: str) -> Obj:
    """What `flux bootstrap` would write for this directory."""
    return {
        "apiVersion": f"{KUSTOMIZE_GROUP}/v1",
        "kind": KUSTOMIZATION.kind,
        "metadata": {"name": _HOME, "namespace": _HOME},
        "spec": {
            "path": f"./{directory}",
            "prune": True,
            "sourceRef": {"kind": GIT_REPOSITORY.kind, "name": _HOME},
        },
    }
