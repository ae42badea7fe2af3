"""Finds the given values that the previous chart read, and that this one does not."""

import contextlib
import difflib
import re
from collections.abc import Iterable
from functools import reduce
from typing import Any

from presync.errors import RenderError
from presync.lazy import cached_property
from presync.manifests.documents import load_mapping
from presync.manifests.source import AppliedChart, UnusedValue
from presync.model.masking.verdicts import leaves
from presync.model.objects import Obj, Ref, dig_maps
from presync.model.paths import Path, replaced
from presync.render.chart import variants
from presync.render.chart.effects import Effect, Line, Trials, lines_of
from presync.render.chart.model import Chart
from presync.render.chart.renders import Renders
from presync.render.chart.usage import Usage, settings_in
from presync.render.templates.aliases import ANY

#: Each of these costs a render or two. The rest are judged by their text alone.
_MOST_TRIED = 12
_MOST_VALUES = 200
_SHORTEST_TELLING = 3


class UnusedValues:
    """The scan proposes, and renders decide: whether the new chart ignores a value, and what that costs."""

    def __init__(self, renders: Renders, applied: AppliedChart, previous: Chart) -> None:
        self._renders = renders
        self._applied = applied
        self._previous = previous
        self._chart = renders.chart

    def find(self) -> tuple[UnusedValue, ...]:
        if self._is_same_chart() or not (given := dict(settings_in(self._given))):
            return ()
        now = Usage(self._chart)
        if not (unread := [path for path in given if not now.covers(path)]):
            return ()
        before, defaults = Usage(self._previous), self._defaults(self._previous)
        dropped = [path for path in unread if before.covers(path) or self._left_a_subchart(path, defaults)]
        dropped.sort(key=lambda path: not _departs(path, given[path], defaults))
        if not (ignored := dropped and self._ignored(dropped[:_MOST_VALUES], given)):
            return ()
        chosen = [path for path in ignored if _departs(path, given[path], defaults)]
        effects = self._former_effects(chosen[:_MOST_TRIED]) if chosen else {}
        losers = {path: self._losers(given[path], effects.get(path)) for path in chosen}
        fresh = {read.path for read in now.reads - before.reads if ANY not in read.path}
        return tuple(UnusedValue(path, losers.get(path, ()), _successor(path, fresh)) for path in ignored)

    def _is_same_chart(self) -> bool:
        def content(chart: Chart) -> object:
            return [
                (scope.names, scope.chart.templates, scope.chart.requirements) for scope in chart.scopes()
            ]

        same_version = self._previous.metadata.get("version") == self._chart.metadata.get("version")
        return same_version and content(self._previous) == content(self._chart)

    @cached_property
    def _given(self) -> Obj:
        """The values files and assignments as Helm merges them, from a chart that has no defaults."""
        if not self._renders.has_values:
            return {}
        printed = self._renders.start_other(variants.PROBE_ALONE).result()
        values = variants.probed_values("".join(each.text for each in printed))
        return values if isinstance(values, dict) else {}

    def _defaults(self, chart: Chart) -> dict[Path, Any]:
        """A parent's default outranks its subchart's. Helm's record has those of all in the root's."""
        scopes = list(chart.scopes())
        defaults: dict[Path, Any] = {}
        for scope in reversed(scopes if self._applied.has_subcharts or chart is self._chart else scopes[:1]):
            text = scope.chart.files.get("values.yaml", b"")
            defaults |= settings_in(
                load_mapping(text, "values.yaml", self._renders.target.settings), scope.names
            )
        return defaults

    def _is_of_lost_subchart(self, path: Path) -> bool:
        """Whether it is set for a previous subchart whose templates are not known."""
        dependencies = (
            () if self._applied.has_subcharts else dig_maps(self._previous.metadata, "dependencies")
        )
        return any(path[0] == (each.get("alias") or each.get("name")) for each in dependencies)

    def _left_a_subchart(self, path: Path, defaults: dict[Path, Any]) -> bool:
        """Without a subchart's templates, its defaults tell what it read."""
        return self._is_of_lost_subchart(path) and path in defaults and path not in self._new_defaults

    @cached_property
    def _new_defaults(self) -> dict[Path, Any]:
        return self._defaults(self._chart)

    def _ignored(self, paths: list[Path], given: dict[Path, Any]) -> list[Path]:
        """Those that change nothing in the new chart's output. `tpl` or a computed key reads the rest."""
        trials = Trials(self._renders, self._chart, self._given)

        def has_no_effect(some: list[Path]) -> bool:
            values = reduce(lambda tree, path: replaced(tree, path, _another(given[path])), some, self._given)
            with contextlib.suppress(RenderError):
                return not any(trials.effect(trials.start(values)))
            return False

        if has_no_effect(paths):
            return paths
        return [path for path in paths[:_MOST_TRIED] if len(paths) > 1 and has_no_effect([path])]

    def _former_effects(self, paths: list[Path]) -> dict[Path, Effect]:
        """What each value did in the previous chart, where that still renders."""
        effects = {}
        with contextlib.suppress(RenderError):
            trials = Trials(self._renders, self._previous, self._given)
            known = (path for path in paths if not self._is_of_lost_subchart(path))
            started = {path: trials.start(replaced(self._given, path, None)) for path in known}
            effects = {path: trials.effect(each) for path, each in started.items() if not each.exception()}
        return effects

    @cached_property
    def _old_lines(self) -> set[Line]:
        return lines_of(self._applied.objects)

    @cached_property
    def _new_lines(self) -> set[Line]:
        return lines_of(each.object for each in self._renders.objects)

    def _losers(self, value: Any, effect: Effect | None) -> tuple[Ref, ...]:
        """The objects that lose what the value gave them. None do if it reaches them by a new name."""
        gone, come = self._old_lines - self._new_lines, self._new_lines - self._old_lines
        if effect is None:
            telling = filter(_is_telling, leaves(value))
            return _objects(
                line for each in telling if not _holding(each, come) for line in _holding(each, gone)
            )
        if effect.added:
            lost = effect.added - self._new_lines
            quoted = [each for each in leaves(value) if _holding(each, lost)]
            is_overwritten = not {line[:2] for line in lost}.isdisjoint(line[:2] for line in come)
            has_moved = bool(quoted) and all(
                _holding(each, come) and (_is_telling(each) or not is_overwritten) for each in quoted
            )
            return _objects(lost) if 2 * len(lost) >= len(effect.added) and not has_moved else ()
        back = effect.removed & self._new_lines
        return _objects(back) if 2 * len(back) >= len(effect.removed) else ()


def _departs(path: Path, value: Any, defaults: dict[Path, Any]) -> bool:
    """Whether a value asks for something else than the default."""
    if value is None:
        return any(each[: len(path)] == path for each, default in defaults.items() if default is not None)
    return bool(value != defaults.get(path))


def _another(value: Any) -> Any:
    if isinstance(value, bool | None):
        return not value
    if isinstance(value, list):
        return [] if value else ["presync"]
    return f"{value}x" if isinstance(value, str) else value + 1


def _is_telling(scalar: object) -> bool:
    """Shorter text, such as a small number, comes and goes for many reasons."""
    return len(str(scalar)) >= _SHORTEST_TELLING


def _holding(value: object, lines: set[Line]) -> list[Line]:
    """The lines that have this scalar as a word of its own."""
    text = str(value).strip().partition("\n")[0]
    word = re.compile(rf"(?<![\w.]){re.escape(text)}(?!\w|\.\w)")
    return [line for line in lines if text and text in line.text and word.search(line.text)]


def _objects(lines: Iterable[Line]) -> tuple[Ref, ...]:
    return tuple(sorted({line.object for line in lines}))


def _successor(path: Path, fresh: set[Path]) -> Path:
    """The newly read path that is spelt most like this one. Empty if none is close."""

    def letters(each: Path) -> str:
        return "".join(map(str, each)).lower()

    spelt = {letters(each): each for each in sorted(fresh)}
    close = difflib.get_close_matches(letters(path), spelt, n=1, cutoff=0.85)
    return spelt[close[0]] if close else ()
