"""Runs the renders of one chart side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from presync.manifests.source import Target
from presync.manifests.yaml.stream import YamlReader
from presync.model.git_version import git_version, vendor_suffix
from presync.model.objects import Obj
from presync.render.chart import variants
from presync.render.chart.command import Helm
from presync.render.chart.compare import Comparison, Rendered, compare
from presync.render.chart.model import Chart
from presync.render.chart.output import Printed, printed_documents
from presync.render.chart.schemas import without_schemas

Variant = Future[list[Printed]]


class Renders:
    """The main render starts at once, and variants can be started while it runs."""

    def __init__(
        self, chart: Chart, helm: Helm, target: Target, flags: Sequence[str], pool: ThreadPoolExecutor
    ) -> None:
        self.chart = chart
        self.target = target
        self._base = _as_helm_would_see(chart, target)
        self._helm = helm
        self._flags = [*flags, *(["--is-upgrade"] if target.upgrade else [])]
        self._pool = pool
        self._main = pool.submit(helm.template, self._base, self._flags)
        self.printed: list[Printed] = []
        self.objects: list[Rendered] = []

    def finish_main(self) -> None:
        """Wait for the main render, and fill in `printed` and `objects`."""
        text, reader = self._main.result(), YamlReader(self.target.settings)
        self.printed = list(printed_documents(text, self.chart))
        self.objects = [Rendered(each, obj) for each in self.printed for obj in each.objects(reader)]

    def start(self, *changes: Callable[[Chart], Chart]) -> Variant:
        """Render the chart with these changes, and without what the main render has already settled."""
        return self._pool.submit(self._run, self._base, changes, None)

    def start_upgrade(self, change: Callable[[Chart], Chart]) -> Variant:
        """Like `start`, as an upgrade although the main render is an install."""
        return self._pool.submit(self._run, self._base, [change], None, "--is-upgrade")

    def start_other(self, chart: Chart, values: Obj | None = None) -> Variant:
        """Render any chart for the same destination, with these values or else with the given ones."""
        return self._pool.submit(self._run, chart, [partial(_as_helm_would_see, target=self.target)], values)

    @property
    def includes_crds(self) -> bool:
        return "--include-crds" in self._flags

    @property
    def has_values(self) -> bool:
        return self._helm.has_values

    def _run(
        self, chart: Chart, changes: Sequence[Callable[[Chart], Chart]], values: Obj | None, *more: str
    ) -> list[Printed]:
        chart = without_schemas(chart, [each.name for each in chart.family()])
        for change in changes:
            chart = change(chart)
        flags = [flag for flag in (*self._flags, *more) if flag != "--include-crds"]
        return list(printed_documents(self._helm.template(chart, flags, values), chart))

    def compare(self, variant: Variant) -> Comparison:
        printed = [each for each in variant.result() if each.file not in variants.PROBES]
        return compare(self.objects, printed, YamlReader(self.target.settings))


def _as_helm_would_see(chart: Chart, target: Target) -> Chart:
    if target.revision != 1:
        chart = variants.at_revision(chart, target.revision)
    if target.helm_applies and target.api_versions:
        chart = variants.serving_only(chart, len(target.api_versions))
    if target.helm_applies and vendor_suffix(target.version):
        chart = variants.on_version(chart, git_version(target.version))
    return chart
