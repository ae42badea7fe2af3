"""What a value does to a chart's output, by renders with and without it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from presync.manifests.yaml.stream import YamlReader
from presync.model import secrets
from presync.model.objects import Obj, Ref, ref_of
from presync.render.chart.model import Chart
from presync.render.chart.renders import Renders, Variant

#: A checksum differs whenever anything does, and says nothing of one value.
_CHECKSUM = re.compile(r"[0-9a-f]{32,}")


class Line(NamedTuple):
    """One line of one scalar. Its path has no indexes, so that an item that moves in its list is the same."""

    object: Ref
    path: tuple[str, ...]
    text: str


class Effect(NamedTuple):
    #: The lines that there are only with the values as they are given, and only with the others.
    added: set[Line]
    removed: set[Line]


class Trials:
    """Renders one chart with the given values, and with others."""

    def __init__(self, renders: Renders, chart: Chart, given: Obj) -> None:
        self._renders = renders
        self._chart = chart
        twice = (self.start(given), self.start(given))
        self.lines, again = map(self._lines, twice)
        self._unstable = {(line.object.kind, line.path) for line in self.lines ^ again}

    def start(self, values: Obj) -> Variant:
        return self._renders.start_other(self._chart, values)

    def effect(self, other: Variant) -> Effect:
        """Of an object that comes or goes, only that counts."""
        lines = self._lines(other)
        in_both = {line.object for line in lines & self.lines}

        def telling(found: set[Line]) -> set[Line]:
            return {
                line
                for line in found
                if (line.object.kind, line.path) not in self._unstable
                and (line.object in in_both or not line.path)
            }

        return Effect(telling(self.lines - lines), telling(lines - self.lines))

    def _lines(self, variant: Variant) -> set[Line]:
        reader = YamlReader(self._renders.target.settings)
        return lines_of(obj for printed in variant.result() for obj in printed.objects(reader))


def lines_of(objects: Iterable[Obj]) -> set[Line]:
    """With a line that has no path for each object itself."""
    return {
        Line(ref, path, text)
        for obj in objects
        for ref in [ref_of(obj)]
        for path, text in (((), ""), *_scalars(obj, (), secrets.is_secret(obj)))
    }


def _scalars(data: Any, path: tuple[str, ...], is_secret: bool) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(data, dict):
        for key, item in data.items():
            yield from _scalars(item, (*path, str(key)), is_secret)
    elif isinstance(data, list):
        for item in data:
            name = item.get("name") if isinstance(item, dict) else None
            yield from _scalars(item, (*path, name) if isinstance(name, str) else path, is_secret)
    elif data is not None:
        text = (
            secrets.decode(data) if is_secret and path[0] == "data" and isinstance(data, str) else str(data)
        )
        is_checksum = "annotations" in path and _CHECKSUM.fullmatch(text)
        yield from ((path, line.strip()) for line in text.split("\n") if not is_checksum)
