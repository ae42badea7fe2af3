"""Reads what `helm template` prints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from presync.errors import LimitError, RenderError
from presync.manifests.documents import objects_in
from presync.manifests.yaml.stream import Chunk, YamlReader, decode, split
from presync.model.objects import Obj
from presync.render.chart.model import Chart

_SOURCE = re.compile(r"# Source: [^/\n]+/(.+)\n")
_CRD_FILE = re.compile(r"(?:charts/[^/]+/)*crds/")


class InvalidOutputError(RenderError):
    """What a chart's file printed is not valid. `reason` is how presync's own reader begins to say why."""

    def __init__(self, message: str, file: str, reason: str) -> None:
        super().__init__(message, file=file)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class Printed:
    """One document, and the chart's file that it came from."""

    file: str
    text: str

    @property
    def is_chart_crd(self) -> bool:
        return bool(_CRD_FILE.match(self.file))

    def objects(self, reader: YamlReader) -> list[Obj]:
        try:
            value = reader.document(Chunk(0, self.text)).value
            return [] if value is None else objects_in(value)
        except LimitError as error:
            raise LimitError(error.message, file=self.file) from None
        except RenderError as error:
            where = f" (line {error.line} of the rendered document)" if error.line else ""
            raise InvalidOutputError(error.message + where, self.file, error.message) from None


def printed_documents(output: bytes, chart: Chart) -> Iterator[Printed]:
    """Helm names the file only above the first document of a file in crds/."""
    files = {scope.prefix + name for scope in chart.scopes() for name in scope.chart.files}
    file = ""
    for chunk in split(decode(output)):
        source = _SOURCE.match(chunk.text)
        if source and source[1] in files:
            file = source[1]
        yield Printed(file, chunk.text)
