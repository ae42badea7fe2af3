"""Which of the given values a chart reads, by its templates and its dependencies."""

from collections.abc import Iterator
from typing import Any

from presync.model.objects import Obj, dig_maps
from presync.model.paths import Path
from presync.render.chart.model import Chart, ChartScope
from presync.render.templates.aliases import ANY
from presync.render.templates.reads import ValuesRead, values_read


class Usage:
    """The values that one chart reads, in any branch."""

    def __init__(self, chart: Chart) -> None:
        reads = values_read(chart) | {read for scope in chart.scopes() for read in _by_dependencies(scope)}
        tops = {scope.names for scope in chart.scopes()}
        self.reads = reads | {inherited for read in reads for inherited in _globals_behind(read, tops)}
        self._named = {read.path[:length] for read in self.reads for length in range(len(read.path) + 1)}
        self._computed = [read for read in self.reads if ANY in read.path]

    def covers(self, path: Path) -> bool:
        if path in self._named or any((path[:length], True) in self.reads for length in range(len(path))):
            return True
        return any(
            (read.whole or len(read.path) >= len(path))
            and all(ours in (ANY, theirs) for ours, theirs in zip(read.path, path, strict=False))
            for read in self._computed
        )


def settings_in(values: Obj, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each scalar and list, and each null, which removes a default. An empty map sets nothing."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from settings_in(value, (*path, key))
        else:
            yield (*path, key), value


def _by_dependencies(scope: ChartScope) -> Iterator[ValuesRead]:
    """What Helm itself reads, in ProcessDependencies of pkg/chart/v2/util/dependencies.go."""
    for each in (*scope.chart.requirements, *dig_maps(scope.chart.metadata, "dependencies")):
        name = str(each.get("alias") or each.get("name"))
        for condition in filter(None, str(each.get("condition") or "").split(",")):
            yield ValuesRead((*scope.names, *condition.strip().split(".")), True)
        yield from (ValuesRead(("tags", str(tag)), True) for tag in _listed(each.get("tags")))
        for imported in _listed(each.get("import-values")):
            child = imported.get("child") if isinstance(imported, dict) else f"exports.{imported}"
            yield ValuesRead((*scope.names, name, *filter(None, str(child).split("."))), True)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _globals_behind(read: ValuesRead, tops: set[tuple[str, ...]]) -> Iterator[ValuesRead]:
    """A subchart's global may be set for it, or for any chart above it."""
    for top in tops:
        if read.path[: len(top) + 1] == (*top, "global"):
            rest = read.path[len(top) :]
            yield from (read._replace(path=(*top[:depth], *rest)) for depth in range(len(top)))
