"""Whether a chart gives a reason to render it more than once."""

from collections.abc import Iterator
from typing import NamedTuple

from presync.render.chart.model import Chart
from presync.render.chart.schemas import SCHEMA
from presync.render.chart.values import Values
from presync.render.templates.features import RANDOM, UNORDERED, TemplateFeatures, find_call
from presync.render.templates.program import INCLUDES
from presync.render.templates.scan import WRITERS


class Reasons(NamedTuple):
    survey: TemplateFeatures
    may_write: bool
    may_vary: bool
    #: `file:line` of a write in a string that `tpl` may run.
    written_in_text: str
    #: The same for a call of `lookup`.
    lookup_in_text: str

    @classmethod
    def of(cls, found: TemplateFeatures, chart: Chart, values: Values) -> "Reasons":
        texts = [each for each in _texts(chart, values) if b"{{" in each[1]] if found.uses_tpl else []

        def place(functions: frozenset[str]) -> str:
            lines = ((name, find_call(functions, text)) for name, text in texts)
            return next((f"{name}:{line}" for name, line in lines if line), "")

        written, includes = place(WRITERS), bool(place(INCLUDES))
        return cls(
            found,
            may_write=bool(
                found.writes or found.hides_writes or written or (includes and found.defines_writes)
            ),
            may_vary=found.is_random
            or bool(place(RANDOM | UNORDERED))
            or (includes and found.defines_random),
            written_in_text=written,
            lookup_in_text=place(frozenset({"lookup"})),
        )


def _texts(chart: Chart, values: Values) -> Iterator[tuple[str, bytes]]:
    """Whatever `tpl` may be given, by name."""
    yield from values.texts()
    for scope in chart.scopes():
        for name, data in scope.chart.files.items():
            if not name.startswith(("templates/", "crds/", "README")) and name != SCHEMA:
                yield scope.prefix + name, data
