"""The files of one revision, by their paths from the top of the repository."""

import bisect
import functools
import os
import posixpath
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.lazy import cached_property
from presync.manifests.yaml.stream import decode
from presync.render.files import Quota, os_errors, printable

#: As many as Linux follows.
_MOST_LINKS = 40
YAML_ENDINGS = (".yaml", ".yml", ".json")


@functools.lru_cache(maxsize=1 << 16)
def joined(directory: str, path: str) -> str:
    """`path` as seen from `directory`. A leading `/` is the top, whose own path is empty."""
    result = posixpath.normpath(posixpath.join(directory, path)).lstrip("/")
    return "" if result == "." else result


def files_in(directory: Path) -> dict[str, str]:
    """Every file and symbolic link under `directory` but Git's own, each with its place on the disk."""
    found = {}
    for parent, directories, names in os.walk(directory):
        directories[:] = [name for name in directories if name != ".git"]
        links = [name for name in directories if os.path.islink(os.path.join(parent, name))]
        for place in (os.path.join(parent, name) for name in (*names, *links) if name != ".git"):
            found[os.path.relpath(place, directory)] = place
    return found


class Tree:
    """It only reads. `changed` are the files that the other revision lacks or has otherwise."""

    def __init__(
        self, places: Mapping[str, str], label: str, settings: RenderSettings, changed: Iterable[str] = ()
    ) -> None:
        self.label = label
        self.settings = settings
        self.changed = frozenset(changed)
        self.names = sorted(places)
        self._places = places
        self._texts: dict[str, str] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def under(self, directory: str) -> list[str]:
        if not directory:
            return self.names
        # `0` follows `/`.
        start, end = (bisect.bisect_left(self.names, directory + mark) for mark in "/0")
        return self.names[start:end]

    def real(self, path: str, links: set[str] | None = None) -> str:
        """`path` with its symbolic links followed, which are added to `links`."""
        for _ in range(_MOST_LINKS if self._links else 0):
            link = next((each for each in _ancestry(path) if each in self._links), None)
            if link is None:
                break
            if links is not None:
                links.add(link)
            target = self._links[link]
            target = "../" if target.startswith("/") else joined(posixpath.dirname(link), target)
            path = joined(target, path[len(link) + 1 :])
        return path

    def files(self, path: str) -> set[str]:
        """The file at `path` or all below it, with every symbolic link on the way and what it leads to."""
        found: set[str] = set()
        pending = [path]
        while pending:
            real = self.real(pending.pop(), found)
            names = [name for name in ([real] if real in self else self.under(real)) if name not in found]
            found.update(names)
            pending += (name for name in names if name in self._links)
        return found

    def read(self, name: str) -> bytes:
        real = self.real(name)
        if real not in self or real in self._links:
            raise RenderError("there is no such file in the repository", file=printable(name))
        with os_errors(printable(name)), open(self._places[real], "rb") as file:
            Quota(self.settings).foresee(os.fstat(file.fileno()).st_size)
            return file.read()

    def text(self, name: str) -> str:
        """A file as text to search in. Empty if it is none: the render that needs it says why."""
        if name not in self._texts:
            try:
                self._texts[name] = decode(self.read(name))
            except RenderError:
                self._texts[name] = ""
        return self._texts[name]

    def stamp(self, names: Iterable[str]) -> str:
        """Equal for both revisions exactly when none of these files has changed."""
        return "" if self.changed.isdisjoint(names) else self.label

    def copy(self, names: Iterable[str], destination: Path) -> None:
        quota, made = Quota(self.settings), set()
        for name in names:
            target = os.path.join(destination, name)
            with os_errors(printable(name)):
                quota.add_file()
                if (parent := os.path.dirname(target)) not in made:
                    os.makedirs(parent, exist_ok=True)
                    made.add(parent)
                if name in self._links:
                    os.symlink(self._links[name], target)
                else:
                    quota.add_bytes(os.path.getsize(self._places[name]))
                    shutil.copyfile(self._places[name], target)

    @cached_property
    def _links(self) -> dict[str, str]:
        return {name: os.readlink(place) for name, place in self._places.items() if os.path.islink(place)}


def _ancestry(path: str) -> Iterator[str]:
    parts = path.split("/")
    return ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
