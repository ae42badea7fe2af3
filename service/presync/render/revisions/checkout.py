"""The user's Git checkout: its working tree, and the base revision to compare with. It is only read."""

import contextlib
import filecmp
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from presync.config.render import RenderSettings
from presync.errors import StateError
from presync.render.files import enclosing_repository
from presync.render.revisions.programs import ProgramError, git
from presync.render.revisions.tree import Tree, files_in

#: Stands for the commit of files that have none.
NO_COMMIT = "0" * 40

_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_SUBMODULE = "160000"


@dataclass(frozen=True, slots=True)
class Checkout:
    """The two revisions of a repository, and what its own sources call it."""

    root: Path
    base: Tree
    head: Tree
    remotes: tuple[str, ...]
    tags: frozenset[str]
    #: The commits of the two. `NO_COMMIT` for a directory, or for a working tree that is not committed.
    base_commit: str
    head_commit: str


class _Files(NamedTuple):
    base: dict[str, str]
    head: dict[str, str]
    changed: set[str]


def open_checkout(path: Path, base: str | None, scratch: Path, settings: RenderSettings) -> Checkout:
    """The repository that holds `path`. `base` is a revision, a directory, or None for the merge base."""
    if not path.exists():
        raise StateError("there is no such file or directory", file=str(path))
    root = enclosing_repository(path)
    if root is None:
        raise StateError(
            "is not in a Git repository, and presync plan compares two revisions", file=str(path)
        )
    try:
        # Unlike the commands below, this one says so when Git does not trust the directory.
        git(root, "rev-parse", "--git-dir")
        commit = _commit(root, base) if base else _merge_base(root)
        if base and not commit and not os.path.isdir(base):
            raise StateError(
                f"--base {base} is neither a directory nor a revision of this clone. "
                f"If it is only missing here, run: git fetch --depth=1 origin {_refspec(base)}"
            )
        files = (
            _against_commit(root, commit, scratch) if commit else _against_directory(root, Path(str(base)))
        )
        remotes = [line.split("\t")[1].rpartition(" (")[0] for line in git(root, "remote", "-v").splitlines()]
        with contextlib.suppress(ProgramError):
            # The addresses as they are written, before `insteadOf`.
            written = git(root, "config", "--get-regexp", r"^remote\..*\.url$")
            remotes += [line.partition(" ")[2] for line in written.splitlines()]
        tags = frozenset(git(root, "tag", "--list").split())
    except ProgramError as error:
        raise StateError(f"git failed: {error.message}") from None
    head_commit = _commit(root, "HEAD")
    return Checkout(
        root,
        Tree(files.base, "base", settings, files.changed),
        Tree(files.head, "head", settings, files.changed),
        tuple(dict.fromkeys(remotes)),
        tags,
        commit or NO_COMMIT,
        head_commit if head_commit and (head_commit != commit or not files.changed) else NO_COMMIT,
    )


def _refspec(base: str) -> str:
    branch = base.removeprefix("origin/")
    return base if branch == base else f"{branch}:refs/remotes/{base}"


def _commit(root: Path, revision: str) -> str:
    try:
        return git(
            root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        ).strip()
    except ProgramError:
        return ""


def _merge_base(root: Path) -> str:
    is_shallow = git(root, "rev-parse", "--is-shallow-repository").strip() == "true"
    branch = next((name for name in _DEFAULT_BRANCHES if _commit(root, name)), None)
    if branch:
        with contextlib.suppress(ProgramError):
            return git(root, "merge-base", "HEAD", branch).strip()
    fetch = f"git fetch {'--unshallow ' * is_shallow}origin '+refs/heads/*:refs/remotes/origin/*'"
    lacks = f"the commit that HEAD shares with {branch}" if branch else "the default branch"
    raise StateError(f"this {'shallow ' * is_shallow}clone lacks {lacks}. Give --base, or run: {fetch}")


def _working_tree(root: Path) -> tuple[dict[str, str], set[str]]:
    """The files that a commit of everything would hold, and which of them Git does not track yet."""
    untracked = set(_names(git(root, "ls-files", "-z", "--others", "--exclude-standard")))
    names = (*_names(git(root, "ls-files", "-z", "--cached")), *untracked)
    places = {name: os.path.join(root, name) for name in names}
    files = {name: place for name, place in places.items() if os.path.isfile(place) or os.path.islink(place)}
    for name in places.keys() - files.keys() - untracked:
        if os.path.exists(os.path.join(places[name], ".git")):
            files |= _below(name, _working_tree(Path(places[name]))[0])
    return files, untracked & files.keys()


def _against_commit(root: Path, commit: str, scratch: Path) -> _Files:
    head, untracked = _working_tree(root)
    entries = (line.partition("\t") for line in _names(git(root, "ls-tree", "-r", "-z", commit)))
    listed = {name: fields.split() for fields, _, name in entries}
    directory = Path(tempfile.mkdtemp(dir=scratch))
    index = directory / "index"
    own_index = root / git(root, "rev-parse", "--git-path", "index").strip()
    if own_index.exists():
        shutil.copy2(own_index, index)
    differing = git(
        root, "diff", "--name-only", "--no-renames", "--no-relative", "-z", commit, "--", index=index
    )
    changed = {*_names(differing), *untracked}
    base = {name: head[name] for name in listed if name in head and name not in changed}
    if wanted := [name for name in changed if name in listed and listed[name][0] != _SUBMODULE]:
        index.unlink(missing_ok=True)
        git(root, "read-tree", commit, index=index)
        names = os.fsencode("\0".join(wanted))
        git(root, "checkout-index", f"--prefix={directory}/files/", "-z", "--stdin", stdin=names, index=index)
        base |= {name: f"{directory}/files/{name}" for name in wanted}
    for name, (mode, _, pinned) in listed.items():
        if mode == _SUBMODULE and (root / name / ".git").exists():
            inner = _against_commit(root / name, pinned, scratch)
            base |= _below(name, inner.base)
            changed |= {f"{name}/{each}" for each in inner.changed}
    return _Files(base, head, changed | (head.keys() ^ base.keys()))


def _against_directory(root: Path, directory: Path) -> _Files:
    directory = directory.resolve()
    head = _working_tree(root)[0]
    base = _working_tree(directory)[0] if (directory / ".git").exists() else files_in(directory)
    head = {name: place for name, place in head.items() if not Path(place).is_relative_to(directory)}
    differing = {name for name in head.keys() & base.keys() if not _is_same(head[name], base[name])}
    return _Files(base, head, differing | (head.keys() ^ base.keys()))


def _is_same(one: str, other: str) -> bool:
    if os.path.islink(one) or os.path.islink(other):
        return os.path.islink(one) and os.path.islink(other) and os.readlink(one) == os.readlink(other)
    return filecmp.cmp(one, other, shallow=False)


def _below(directory: str, places: dict[str, str]) -> dict[str, str]:
    return {f"{directory}/{name}": place for name, place in places.items()}


def _names(output: str) -> list[str]:
    return output.split("\0")[:-1]
