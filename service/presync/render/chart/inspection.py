"""Renders a chart, and beside it the variants that its templates give a reason for."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from presync.errors import LimitError, RenderError
from presync.model.findings import Unchecked
from presync.model.objects import ref_of
from presync.model.paths import Path, differences, overlaps
from presync.render.base import Inspection, Leak, Manifest, Render, Target, Unknown
from presync.render.chart import variants
from presync.render.chart.command import Helm
from presync.render.chart.compare import Comparison, Rendered, compare
from presync.render.chart.model import Chart
from presync.render.chart.mutations import mutations
from presync.render.chart.output import Printed, printed_documents
from presync.render.chart.reasons import Reasons
from presync.render.chart.release import release_size
from presync.render.chart.schemas import without_schemas
from presync.render.chart.values import Values
from presync.render.files import some_of
from presync.render.templates.scan import Write
from presync.render.yaml.stream import Reader

_SIDE_BY_SIDE = 4
_PROBES = (variants.FIRST_PROBE, variants.LAST_PROBE)
_FROM_LOOKUP = "it depends on `lookup`, which only Helm can answer"
_FROM_REVISION = "it depends on the release's revision"

Variant = Future[list[Printed]]


def render_chart(
    chart: Chart, values: Values, helm: Helm, target: Target, flags: Sequence[str]
) -> tuple[Render, bytes]:
    """The render, and the text that it was read from."""
    pool = ThreadPoolExecutor(_SIDE_BY_SIDE)
    try:
        return _Renders(chart, values, helm, target, flags, pool).finish()
    finally:
        # Variants that are still running after a failure end with the sandbox.
        pool.shutdown(wait=False, cancel_futures=True)


class _Renders:
    def __init__(
        self,
        chart: Chart,
        values: Values,
        helm: Helm,
        target: Target,
        flags: Sequence[str],
        pool: ThreadPoolExecutor,
    ) -> None:
        self._chart = variants.at_revision(chart, target.revision) if target.revision != 1 else chart
        self._source = chart
        self._values = values
        self._helm = helm
        self._target = target
        self._flags = [*flags, *(["--is-upgrade"] if target.upgrade else [])]
        self._pool = pool
        self._main: list[Rendered] = []
        self._unchecked: list[Unchecked] = []
        self._gaps: list[tuple[str, str]] = []

    @functools.cached_property
    def _reasons(self) -> Reasons:
        return Reasons.of(self._source, self._values)

    def finish(self) -> tuple[Render, bytes]:
        main = self._pool.submit(self._helm.template, self._chart, self._flags)
        repeats = self._start_repeats() if self._target.inspect else []
        live = self._start_live() if self._target.helm_applies else {}
        try:
            text = main.result()
        except RenderError as error:
            return self._as_install(error)
        printed, reader = list(printed_documents(text, self._chart)), Reader(self._target.settings)
        self._main = [Rendered(each, obj) for each in printed for obj in each.objects(reader)]
        unstable = self._unstable(repeats)
        inspection = self._inspection(repeats, unstable) if self._target.inspect else None
        manifests = tuple(self._manifests(unstable, self._unknown(live, unstable)))
        applies = self._target.helm_applies
        size = release_size(self._source, self._values, printed, self._target.settings) if applies else None
        return Render(manifests, (*self._unchecked, *self._live_inputs()), size, inspection), text

    def _as_install(self, error: RenderError) -> tuple[Render, bytes]:
        """Many charts refuse an upgrade when `lookup` finds no password to keep, as it never does here."""
        if isinstance(error, LimitError) or not (self._target.upgrade and self._reasons.survey.lookup_files):
            raise error
        target = replace(self._target, upgrade=False)
        flags = [flag for flag in self._flags if flag != "--is-upgrade"]
        render, text = _Renders(self._source, self._values, self._helm, target, flags, self._pool).finish()
        reason = f"the chart was rendered as an install: as an upgrade, with `lookup` empty, {error}"
        return replace(render, unchecked=(*render.unchecked, Unchecked(None, reason))), text

    def _start(self, vary: Callable[[Chart], Chart]) -> Variant:
        flags = [flag for flag in self._flags if flag != "--include-crds"]

        def run() -> list[Printed]:
            chart = vary(without_schemas(self._chart, [each.name for each in self._chart.family()]))
            return list(printed_documents(self._helm.template(chart, flags), chart))

        return self._pool.submit(run)

    def _start_repeats(self) -> list[Variant]:
        """The first of these also carries the probes, which change no other output."""
        reasons = self._reasons
        if reasons.survey.is_unordered:
            return [
                self._start(
                    lambda chart: variants.probed(variants.later(variants.ordered(chart, descending=True)))
                ),
                self._start(lambda chart: variants.ordered(chart, descending=False)),
            ]
        if reasons.may_vary or reasons.may_write:
            return [self._start(lambda chart: variants.probed(variants.later(chart)))]
        return []

    def _start_live(self) -> dict[str, Variant]:
        survey, started = self._reasons.survey, {}
        if survey.lookup_files:
            started[_FROM_LOOKUP] = self._start(
                lambda chart: variants.finding_objects(chart, survey.looked_up)
            )
        if survey.revision_files and self._target.upgrade:
            started[_FROM_REVISION] = self._start(
                lambda chart: variants.at_revision(chart, self._target.revision + 1)
            )
        return started

    def _compare(self, variant: Variant) -> Comparison:
        printed = [each for each in variant.result() if each.file not in _PROBES]
        return compare(self._main, printed, Reader(self._target.settings))

    def _unstable(self, repeats: list[Variant]) -> dict[int, list[Path]]:
        unstable: dict[int, list[Path]] = defaultdict(list)
        for repeat in repeats:
            try:
                for index, paths in self._compare(repeat).changed.items():
                    unstable[index] += [path for path in paths if path not in unstable[index]]
            except RenderError as error:
                self._gaps.append(("unstable-render", f"a second render failed: {error}"))
        return unstable

    def _unknown(self, live: dict[str, Variant], unstable: dict[int, list[Path]]) -> dict[int, list[Unknown]]:
        unknown: dict[int, list[Unknown]] = defaultdict(list)
        for reason, variant in live.items():
            # If it fails, the chart's own entry under `unchecked` stands for the fields it would name.
            with contextlib.suppress(RenderError):
                for index, paths in self._compare(variant).changed.items():
                    unknown[index] += (Unknown(path, reason) for path in _apart_from(unstable[index], paths))
        return unknown

    def _manifests(
        self, unstable: dict[int, list[Path]], unknown: dict[int, list[Unknown]]
    ) -> Iterator[Manifest]:
        steadied = self._reasons.survey.lookup_files if self._target.helm_applies else frozenset()
        for index, (printed, obj) in enumerate(self._main):
            paths, unknowns = unstable.get(index, []), unknown.get(index, [])
            if printed.file in steadied:
                paths, unknowns = [], [*unknowns, *(Unknown(path, _FROM_LOOKUP) for path in paths)]
            yield Manifest(obj, printed.file, tuple(unknowns), tuple(paths), printed.is_chart_crd)

    def _live_inputs(self) -> Iterator[Unchecked]:
        if not (self._target.inspect or self._target.helm_applies):
            return
        survey, rendered = self._reasons.survey, {each.printed.file for each in self._main}
        # A file that prints nothing here may print something once `lookup` finds an object.
        active = {file.rpartition("templates/")[0] for file in rendered} | {""}
        for name, stand_in, files in (
            ("`lookup`", "finds nothing", survey.lookup_files),
            ("`.Release.Revision`", f"is {self._target.revision}", survey.revision_files),
        ):
            shown = [
                f for f in files if f.rpartition("templates/")[0] in active and not f.endswith("NOTES.txt")
            ]
            if shown:
                listed = some_of(sorted(shown, key=lambda file: (file not in rendered, file)))
                yield Unchecked(None, f"{name} {stand_in} in this render, and may not under Helm: {listed}")

    def _inspection(self, repeats: list[Variant], unstable: dict[int, list[Path]]) -> Inspection:
        reasons = self._reasons
        changed = self._changed_values(repeats[0]) if repeats else []
        subcharts = {scope.names[0] for scope in self._chart.scopes() if scope.names}
        found = mutations(reasons.survey.writes, changed or [], subcharts, reasons.written_in_text)
        if reasons.survey.gap:
            self._gaps.append(("values-mutation", reasons.survey.gap))
        # The probe misses a write that a later file undoes.
        undone = any(mutation.function == "unset" for mutation in found) or _written_twice(
            reasons.survey.writes
        )
        leaks: list[Leak] = []
        if changed or (reasons.may_write and changed is None) or undone:
            culprits = [each for each in found if each.changed] or found
            leaks = self._leaks(
                unstable, in_dependency=bool(culprits) and all(each.in_dependency for each in culprits)
            )
        return Inspection(found, tuple(leaks), tuple(self._gaps))

    def _changed_values(self, variant: Variant) -> list[Path] | None:
        """None if the probes gave no answer."""
        try:
            seen = {
                each.file: variants.probed_values(each.text)
                for each in variant.result()
                if each.file in _PROBES
            }
        except RenderError:
            seen = {}
        first, last = (seen.get(probe) for probe in _PROBES)
        if first is None or last is None:
            if self._reasons.may_write:
                self._gaps.append(
                    ("values-mutation", "the values could not be compared before and after the render")
                )
            return None
        return [path for path, _, _ in differences(first, last)]

    def _leaks(self, unstable: dict[int, list[Path]], *, in_dependency: bool) -> list[Leak]:
        try:
            changed, added = self._compare(self._start(variants.isolated))
        except LimitError as error:
            self._gaps.append(("values-mutation-leak", str(error)))
            return []
        except RenderError as error:
            if not error.file:
                self._gaps.append(("values-mutation-leak", str(error)))
                return []
            return [Leak(None, error.file, (), in_dependency)]
        leaks = [Leak(ref_of(obj), printed.file, (), in_dependency) for printed, obj in added]
        for index, paths in changed.items():
            if steady := _apart_from(unstable[index], paths):
                printed, obj = self._main[index]
                leaks.append(Leak(ref_of(obj), printed.file, tuple(filter(None, steady)), in_dependency))
        return leaks


def _apart_from(masked: list[Path], paths: list[Path]) -> list[Path]:
    return [path for path in paths if not any(overlaps(path, other) for other in masked)]


def _written_twice(writes: Sequence[Write]) -> bool:
    files = defaultdict(set)
    for write in writes:
        if write.certain and write.key:
            files[write.destination, write.key].add(write.location.rpartition(":")[0])
    return any(len(each) > 1 for each in files.values())
