"""Short ways to refuse an object."""

from collections.abc import Iterator
from typing import Any

from presync.model.apply import Cause, Refusal
from presync.model.objects import dig
from presync.model.paths import Path, differences

Refusals = Iterator[Refusal]


class UnmergeableError(Exception):
    """The manifest cannot be merged at all, so validation is never reached."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.detail)
        self.refusal = refusal


def invalid(path: Path, detail: str, value: Any = None, status: int = 422) -> Refusal:
    """A fault of the object as it stands. If the manifest alone is sound, it is put down to the merge."""
    return Refusal(Cause.INVALID, path, detail, new=value, status=status)


def immutable(path: Path, detail: str, old: Any, new: Any, status: int = 422) -> Refusal:
    return Refusal(Cause.IMMUTABLE, path, detail, old, new, status)


def changes(old: Any, new: Any, path: Path, detail: str) -> Refusals:
    """A refusal for each smallest difference under `path`."""
    for where, before, after in differences(dig(old, *path), dig(new, *path), path):
        yield immutable(where, detail, before, after)


def unindexed(path: Path) -> Path:
    """`path` without its list positions, which shift when a merge brings in other items."""
    return tuple(part for part in path if isinstance(part, str))
