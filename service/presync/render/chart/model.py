"""A chart as Helm loads it."""

import gzip
import io
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from presync.model.objects import Obj

_WRITE_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Chart:
    name: str
    #: Chart.yaml.
    metadata: Obj
    #: The entries under `dependencies`, of Chart.yaml or of requirements.yaml.
    requirements: tuple[Obj, ...]
    #: Its own files by name, without those of its subcharts.
    files: dict[str, bytes]
    subcharts: tuple["Chart", ...]

    @property
    def templates(self) -> dict[str, bytes]:
        return {name: data for name, data in self.files.items() if name.startswith("templates/")}

    def family(self) -> Iterator["Chart"]:
        yield self
        for subchart in self.subcharts:
            yield from subchart.family()

    def scopes(self, names: tuple[str, ...] = ()) -> Iterator["ChartScope"]:
        """This chart and each subchart, once for every alias under which it is rendered."""
        yield ChartScope(self, names)
        for subchart in self.subcharts:
            required = [each for each in self.requirements if each.get("name") == subchart.name]
            aliases = [str(each.get("alias") or subchart.name) for each in required] or [subchart.name]
            for alias in dict.fromkeys(aliases):
                yield from subchart.scopes((*names, alias))

    def with_files(self, files: dict[str, bytes]) -> "Chart":
        return replace(self, files=self.files | files)

    def rewritten(self, rewrite: Callable[["Chart"], dict[str, bytes]]) -> "Chart":
        """A copy in which this chart and every subchart has the files that `rewrite` gives it."""
        subcharts = tuple(subchart.rewritten(rewrite) for subchart in self.subcharts)
        return replace(self, files=rewrite(self), subcharts=subcharts)

    def pack(self, path: Path) -> None:
        """Write an archive for Helm, which thus reads only what presync has vetted."""
        blocks = []
        for name, data in self.entries("chart/"):
            header = tarfile.TarInfo(name)
            header.size = len(data)
            blocks += [header.tobuf(tarfile.GNU_FORMAT), data, bytes(-len(data) % tarfile.BLOCKSIZE)]
        # In few writes: after each, this thread would queue again behind those that prepare variants.
        with gzip.GzipFile(path, "wb", 0) as packed, io.BufferedWriter(packed, _WRITE_BYTES) as archive:
            for block in (*blocks, bytes(2 * tarfile.BLOCKSIZE)):
                view = memoryview(block)
                archive.writelines(view[at : at + _WRITE_BYTES] for at in range(0, len(view), _WRITE_BYTES))

    def entries(self, prefix: str = "") -> Iterator[tuple[str, bytes]]:
        """Its files and those of its subcharts, by their names in one directory."""
        for name, data in self.files.items():
            yield prefix + name, data
        for index, subchart in enumerate(self.subcharts):
            yield from subchart.entries(f"{prefix}charts/subchart-{index}/")


@dataclass(frozen=True, slots=True)
class ChartScope:
    chart: Chart
    #: The names or aliases that lead here from the root chart. They are also the path to its values.
    names: tuple[str, ...]

    @property
    def prefix(self) -> str:
        """What Helm puts before the names of its files, less the root chart's name."""
        return "".join(f"charts/{name}/" for name in self.names)
