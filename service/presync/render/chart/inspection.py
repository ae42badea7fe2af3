"""Gathers what the chart rules need, by the extra renders that the templates give a reason for."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from presync.errors import LimitError, RenderError
from presync.lazy import cached_property
from presync.manifests.source import Inspection, InspectionGap, Leak, Mutation, UnusedValue
from presync.model.objects import ref_of
from presync.model.paths import Path, differences
from presync.render.chart import variants
from presync.render.chart.compare import PathsByObject, apart_from
from presync.render.chart.model import Chart
from presync.render.chart.mutations import mutations
from presync.render.chart.previous import previous_chart
from presync.render.chart.reasons import Reasons
from presync.render.chart.renders import Renders, Variant
from presync.render.chart.unused import UnusedValues
from presync.render.chart.values import Values
from presync.render.templates.deadline import TooIntricateError
from presync.render.templates.features import features_of
from presync.render.templates.scan import ValuesWrite
from presync.render.templates.syntax import TemplateSyntaxError


class Inspector:
    def __init__(self, renders: Renders, reasons: Reasons) -> None:
        self._renders = renders
        self._reasons = reasons
        self._gaps = [InspectionGap("values-mutation", reasons.survey.gap)] if reasons.survey.gap else []
        self._repeats = self._start_repeats()

    def finish(self) -> tuple[Inspection, PathsByObject]:
        """The inspection, and the paths that differ between renders."""
        reasons, unstable = self._reasons, self._unstable()
        changed = self._changed_values() if self._repeats else []
        if changed is None and reasons.may_write:
            reason = "the values could not be compared before and after the render"
            self._gaps.append(InspectionGap("values-mutation", reason))
        subcharts = {scope.names[0] for scope in self._renders.chart.scopes() if scope.names}
        found = mutations(
            reasons.survey.writes, changed or [], subcharts, reasons.written_in_text, self._is_new
        )
        may_leak = reasons.may_write if changed is None else changed or _may_be_undone(reasons.survey.writes)
        leaks = self._leaks(unstable, found) if may_leak else []
        unused = self._unused()
        return Inspection(found, tuple(leaks), tuple(self._gaps), unused), unstable

    def _unused(self) -> tuple[UnusedValue, ...]:
        applied = self._renders.target.previous
        if not (applied and self._renders.has_values and self._previous) or self._reasons.survey.gap:
            return ()
        try:
            return UnusedValues(self._renders, applied, self._previous).find()
        except (RenderError, TemplateSyntaxError, TooIntricateError, RecursionError):
            # The error may quote the previous chart's defaults, which nothing would redact.
            self._gaps.append(
                InspectionGap("unused-value", "the chart could not be compared with the previous one")
            )
            return ()

    @cached_property
    def _previous(self) -> Chart | None:
        target = self._renders.target
        return previous_chart(target.previous, self._renders.chart, target.settings)

    @cached_property
    def _previous_reasons(self) -> Reasons | None:
        applied = self._renders.target.previous
        if not (applied and self._previous):
            return None
        values = Values(tuple(("<values>", text) for text in applied.values), (), (), ())
        return Reasons.of(features_of(self._previous), self._previous, values)

    def _is_new(self, write: ValuesWrite | None) -> bool:
        """A write is known by what it writes to, so one that has only moved is not new."""
        before = self._previous_reasons
        if before is None or before.survey.gap:
            return False
        if write is None:
            return bool(self._reasons.written_in_text) and not before.written_in_text
        return all(
            (each.destination, each.key) != (write.destination, write.key) for each in before.survey.writes
        )

    def _start_repeats(self) -> list[Variant]:
        """The first of these also carries the probes, which change no other output."""
        start = self._renders.start
        if unordered := self._reasons.survey.unordered:
            descending, ascending = (partial(variants.ordered, descending=each) for each in (True, False))
            first = start(descending, variants.later, variants.probed)
            return [first, start(ascending)] if "keys" in unordered else [first]
        if self._reasons.may_vary or self._reasons.may_write:
            return [start(variants.later, variants.probed)]
        return []

    def _unstable(self) -> PathsByObject:
        unstable: PathsByObject = {}
        for repeat in self._repeats:
            try:
                for index, paths in self._renders.compare(repeat).changed.items():
                    unstable[index] = list(dict.fromkeys([*unstable.get(index, ()), *paths]))
            except RenderError as error:
                self._gaps.append(
                    InspectionGap("unstable-render", f"a second render failed: {error}", warns=True)
                )
        return unstable

    def _changed_values(self) -> list[Path] | None:
        """None if the probes gave no answer."""
        if self._repeats[0].exception():
            return None
        texts = {each.file: each.text for each in self._repeats[0].result()}
        first, last = (variants.probed_values(texts.get(probe, "")) for probe in variants.PROBES)
        if first is None or last is None:
            return None
        return [path for path, _, _ in differences(first, last)]

    def _leaks(self, unstable: PathsByObject, found: Sequence[Mutation]) -> list[Leak]:
        culprits = [each for each in found if each.changed] or found
        in_dependency = bool(culprits) and all(each.in_dependency for each in culprits)
        try:
            changed, added = self._renders.compare(self._renders.start(variants.isolated))
        except RenderError as error:
            if error.file and not isinstance(error, LimitError):
                return [Leak(None, error.file, (), in_dependency)]
            self._gaps.append(InspectionGap("values-mutation-leak", str(error)))
            return []
        leaks = [Leak(ref_of(obj), printed.file, (), in_dependency) for printed, obj in added]
        for index, paths in apart_from(unstable, changed).items():
            printed, obj = self._renders.objects[index]
            leaks.append(Leak(ref_of(obj), printed.file, tuple(filter(None, paths)), in_dependency))
        return leaks


def _may_be_undone(writes: Sequence[ValuesWrite]) -> bool:
    """Whether two files write one key, so that the probe may see no change although a third file does."""
    files = defaultdict(set)
    for write in writes:
        if write.certain and write.key:
            files[write.destination, write.key].add(write.location.rpartition(":")[0])
    return any(len(each) > 1 for each in files.values())
