"""A chart, rendered by the real Helm."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.manifests.source import Render, Target
from presync.model.findings import Unchecked
from presync.render.chart.command import Helm
from presync.render.chart.dependencies import with_dependencies
from presync.render.chart.load import load_chart
from presync.render.chart.model import Chart
from presync.render.chart.output import InvalidOutputError
from presync.render.chart.render import render_chart
from presync.render.chart.schemas import refers_outside, unvalidated, without_schemas
from presync.render.chart.source_lines import located
from presync.render.chart.values import Values
from presync.render.files import SourceTree, enclosing_repository, os_errors, printable, read_named
from presync.render.sandbox import find_program, sandbox


def helm_major(settings: RenderSettings) -> int:
    """The major version of the configured Helm."""
    return _major(find_program(settings.helm), settings)


@functools.lru_cache(maxsize=8)
def _major(program: str, settings: RenderSettings) -> int:
    with sandbox(settings) as box:
        version = re.match(rb"v?(\d+)\.", box.run(program, ["version", "--short"]).output)
    if not version:
        raise RenderError(f"{settings.helm} does not say which version of Helm it is")
    return int(version[1])


class _Prepared(NamedTuple):
    chart: Chart
    values: Values
    helm: Helm
    unchecked: tuple[Unchecked, ...]


@dataclass(frozen=True, slots=True)
class HelmSource:
    #: A directory or an archive.
    chart: Path
    #: Defaults to the chart's name.
    release: str = ""
    #: Nothing outside this directory is read. None is for the user's own disk, where values files may be
    #: anywhere and the chart is kept to its Git repository or, outside one, to itself.
    root: Path | None = None
    #: Values files and inline YAML. Later ones win.
    values: tuple[Path | bytes, ...] = ()
    sets: tuple[str, ...] = ()
    set_strings: tuple[str, ...] = ()
    set_files: tuple[tuple[str, Path], ...] = ()
    include_crds: bool = True
    skip_tests: bool = False
    skip_hooks: bool = False
    skip_schema_validation: bool = False
    #: Replaces the version in Chart.yaml.
    version: str = ""

    def render(self, target: Target) -> Render:
        with self._prepared(target) as (chart, values, helm, unchecked):
            render = render_chart(chart, values, helm, target, self._flags())
        return replace(render, unchecked=(*unchecked, *render.unchecked))

    def text(self, target: Target) -> bytes:
        """What Helm prints."""
        with self._prepared(target) as (chart, _, helm, _):
            return helm.template(chart, self._flags(upgrade=target.upgrade))

    @contextlib.contextmanager
    def _prepared(self, target: Target) -> Iterator[_Prepared]:
        settings = target.settings
        with os_errors(), sandbox(settings) as box:
            root = self.root or enclosing_repository(self.chart)
            tree = SourceTree(
                root or self.chart, self.chart if self.chart.is_dir() else self.chart.parent, settings
            )
            chart = with_dependencies(load_chart(tree, self.chart), self.chart, tree, box, roaming=not root)
            chart, unchecked = self._with_safe_schemas(self._versioned(chart))
            values = self._values(settings)
            helm = Helm(box, target, self.release or chart.name, values)
            try:
                yield _Prepared(chart, values, helm, unchecked)
            except InvalidOutputError as error:
                raise located(error, chart, helm, self._flags(upgrade=target.upgrade), settings) from None

    def _flags(self, *, upgrade: bool = False) -> list[str]:
        flags = {
            "--include-crds": self.include_crds,
            "--skip-tests": self.skip_tests,
            "--no-hooks": self.skip_hooks,
            "--is-upgrade": upgrade,
        }
        return [flag for flag, wanted in flags.items() if wanted]

    def _versioned(self, chart: Chart) -> Chart:
        if not self.version:
            return chart
        metadata = chart.metadata | {"version": self.version}
        return chart.with_files({"Chart.yaml": json.dumps(metadata, ensure_ascii=False).encode()})

    def _with_safe_schemas(self, chart: Chart) -> tuple[Chart, tuple[Unchecked, ...]]:
        if self.skip_schema_validation:
            return without_schemas(chart, [each.name for each in chart.family()]), ()
        names = refers_outside(chart)
        return without_schemas(chart, names), unvalidated(names)

    def _values(self, settings: RenderSettings) -> Values:
        tree = self.root and SourceTree(self.root, self.root, settings)

        def read(file: Path | bytes) -> tuple[str, bytes]:
            if isinstance(file, bytes):
                return "<values>", file
            return (
                (tree.name(file), tree.read(file))
                if tree
                else (printable(str(file)), read_named(file, settings))
            )

        set_files = tuple((key, read(path)[1]) for key, path in self.set_files)
        return Values(tuple(map(read, self.values)), self.sets, self.set_strings, set_files)
