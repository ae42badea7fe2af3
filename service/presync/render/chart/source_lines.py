"""Traces a fault in a template's output back to the line of the template that printed it.

Helm counts the lines of one rendered document. So the template is rendered once more, with each of its lines
marked by its number, and the marks that precede the fault tell where it came from.
"""

import bisect
import contextlib
import re
from collections.abc import Iterator, Sequence

from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.manifests.documents import load_documents, load_values
from presync.manifests.yaml.stream import decode
from presync.render.chart.command import Helm
from presync.render.chart.model import Chart
from presync.render.chart.output import InvalidOutputError
from presync.render.templates.program import text_of
from presync.render.templates.syntax import TemplateSyntaxError, action_spans

_MARK = re.compile(r"@presync-line-(\d+)@")
_LEADING_MARKS = re.compile(rf"(?:\s|{_MARK.pattern})*")
_SOURCE = re.compile(r"^---\n# Source: [^/\n]+/(.+)\n", re.MULTILINE)
_INDENT = re.compile(r"^[ \t]*(?=\S)", re.MULTILINE)


def located(
    error: InvalidOutputError, chart: Chart, helm: Helm, flags: Sequence[str], settings: RenderSettings
) -> RenderError:
    """`error` at its line in the source, or as it is if the fault does not show again."""
    with contextlib.suppress(RenderError, TemplateSyntaxError):
        for text in _marked_output(str(error.file), chart, helm, flags):
            fault = _first_fault(_MARK.sub("", text), error.reason, settings)
            if fault and fault.line and (line := _source_line(text, fault.line)):
                return RenderError(f"{fault.message} (once rendered)", file=error.file, line=line)
    return error


def _marked_output(file: str, chart: Chart, helm: Helm, flags: Sequence[str]) -> Iterator[str]:
    for scope in chart.scopes():
        name = file.removeprefix(scope.prefix)
        if not file.startswith(scope.prefix) or name not in scope.chart.files:
            continue
        if name.startswith("crds/"):
            lines = decode(scope.chart.files[name]).split("\n")
            yield "\n".join(f"{_mark(number)}{line}" for number, line in enumerate(lines, 1))
            return
        output = helm.unparsed(_with_marks(chart, scope.chart, name), flags)
        parts = _SOURCE.split(decode(output))
        yield from (text for source, text in zip(parts[1::2], parts[2::2], strict=True) if source == file)


def _with_marks(chart: Chart, owner: Chart, name: str) -> Chart:
    marked = {name: _marked(text_of(owner.files[name])).encode(errors="surrogateescape")}
    return chart.rewritten(lambda each: each.files | marked if each is owner else each.files)


def _marked(template: str) -> str:
    """A mark follows each line's indentation, so that without the marks the output is what it was."""
    edges = [edge for span in action_spans(template) for edge in span]
    pieces, position, line = [], 0, 1
    for indent in _INDENT.finditer(template):
        start = indent.end()
        if bisect.bisect(edges, start) % 2 or template.startswith(("}}", "-}}"), start):
            continue
        line += template.count("\n", position, start)
        trims = template.startswith("{{-", start)
        pieces += [template[position:start], f'{{{{- "{_mark(line)}" }}}}' if trims else _mark(line)]
        position = start
    return "".join([*pieces, template[position:]])


def _mark(line: int) -> str:
    return f"@presync-line-{line}@"


def _first_fault(text: str, reason: str, settings: RenderSettings) -> RenderError | None:
    for load in (load_values, load_documents):
        try:
            load(text, "", settings)
        except RenderError as fault:
            if fault.message.startswith(reason):
                return fault
    return None


def _source_line(marked: str, rendered_line: int) -> int | None:
    """The last mark before the first character of a rendered line."""
    start = sum(len(line) + 1 for line in marked.split("\n")[: rendered_line - 1])
    leading = _LEADING_MARKS.match(marked, start)
    marks = _MARK.findall(marked, 0, leading.end() if leading else start)
    return int(marks[-1]) if marks else None
