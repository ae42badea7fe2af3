"""Reads the files of a source, and none outside it."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from presync import deadline
from presync.config.render import RenderSettings
from presync.errors import LimitError, RenderError


class Quota:
    """Counts what one source has cost, across its directories and nested archives."""

    def __init__(self, settings: RenderSettings) -> None:
        self.settings = settings
        self._files = 0
        self._bytes = 0

    def add_file(self) -> None:
        deadline.tick()
        self._files += 1
        if self._files > self.settings.max_files:
            raise LimitError(f"the source has more than {self.settings.max_files:,} files (render.maxFiles)")

    def add_bytes(self, size: int) -> None:
        self.foresee(size)
        self._bytes += size

    def foresee(self, size: int) -> None:
        """Refuse so many more bytes before any of them is read."""
        if self._bytes + size > (limit := self.settings.max_unpacked_bytes):
            raise LimitError(f"the source is larger than {limit:,} bytes (render.maxUnpackedBytes)")


class SourceTree:
    """The files under `root`. Messages name them relative to `base`."""

    def __init__(self, root: Path, base: Path, settings: RenderSettings) -> None:
        self.root = Path(os.path.realpath(root))
        self.quota = Quota(settings)
        self.settings = settings
        self._base = os.path.abspath(base)
        self._real_base = os.path.realpath(base)
        self._walked: set[Path] = set()

    def name(self, path: Path) -> str:
        names = (os.path.relpath(path, base) for base in (self._base, self._real_base))
        return printable(min(names, key=len))

    def confine(self, path: Path) -> Path:
        """`path` with its symbolic links followed, provided that it stays inside."""
        if "\0" in str(path):
            raise RenderError("a path holds a NUL character")
        real = Path(os.path.realpath(path))
        # A checkout's .git may hold the token that it was cloned with.
        if not real.is_relative_to(self.root) or ".git" in real.parts[len(self.root.parts) :]:
            raise RenderError("leads outside the source", file=self.name(path))
        return real

    def read(self, path: Path) -> bytes:
        with self._os_errors(path):
            # Following links is slow, and `walk` has already done so for the directories.
            is_vetted = path.parent in self._walked and not path.is_symlink()
            real = path if is_vetted else self.confine(path)
            status = real.stat()
            if not stat.S_ISREG(status.st_mode):
                raise RenderError("is not a regular file", file=self.name(path))
            self.quota.add_bytes(status.st_size)
            return real.read_bytes()

    def walk(self, directory: Path, skip: Callable[[Path], bool]) -> Iterator[Path]:
        """The files under `directory` in lexical order. Links are followed, and `skip` prunes."""
        pending = [(directory, frozenset[Path]())]
        while pending:
            path, parents = pending.pop()
            with self._os_errors(path):
                if not path.is_dir():
                    yield path
                    continue
                real = self.confine(path)
                if real in parents:
                    raise RenderError("is a symbolic link to a directory above it", file=self.name(path))
                self._walked.add(path)
                for name in sorted(os.listdir(path), reverse=True):
                    self.quota.add_file()
                    if not skip(path / name):
                        pending.append((path / name, parents | {real}))

    @contextlib.contextmanager
    def _os_errors(self, path: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RenderError(error.strerror or "cannot be read", file=self.name(path)) from error


def enclosing_repository(path: Path) -> Path | None:
    directory = Path(os.path.realpath(path))
    return next((each for each in (directory, *directory.parents) if (each / ".git").exists()), None)


def read_named(path: Path, settings: RenderSettings) -> bytes:
    """A file that the user named, which may be anywhere and may be a pipe."""
    with os_errors(printable(str(path))), path.open("rb") as file:
        quota, pieces = Quota(settings), []
        while piece := file.read(1 << 20):
            quota.add_bytes(len(piece))
            pieces.append(piece)
    return b"".join(pieces)


def printable(name: str) -> str:
    """A file's name need not be UTF-8, and a verdict must be."""
    return name.encode(errors="replace").decode()


@contextlib.contextmanager
def os_errors(file: str | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RenderError(error.strerror or "cannot be read", file=file) from error


def some_of(names: list[str], most: int = 3) -> str:
    """The first few names, for a message."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
