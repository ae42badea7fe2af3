"""Runs `helm template`, and turns its complaints into errors that name a file and quote no value."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence

from presync.errors import RenderError
from presync.manifests.documents import yaml_fault
from presync.manifests.source import Target
from presync.model.git_version import git_version
from presync.model.masking.messages import redact
from presync.model.objects import Obj
from presync.render.chart.model import Chart
from presync.render.chart.output import InvalidOutputError
from presync.render.chart.values import Values, scalars_of
from presync.render.chart.variants import UNMET_KUBE_VERSION
from presync.render.sandbox import CompletedRun, Sandbox

_ERROR = re.compile(r"^Error: (.{,4000})", re.MULTILINE | re.DOTALL)
_TEMPLATE = re.compile(r"(?<![^\s(\"])[^\s(\"/]+/((?:charts/[^\s/]+/)*templates/[^\s:\")]+)(?::(\d+))?")
_PLACE = re.compile(
    r"\A(?:template: |(?:execution|parse) error at \(|YAML parse error on )?\S+/templates/\S+\s+"
)
_VALUES_FILE = re.compile(r"failed to parse values-(\d+): |cannot load values\.yaml: ")
_YAML_LINE = re.compile(r"yaml: line (\d+):")
_NAMES = re.compile(r"(executing \"[^\"]*\" at <.*?>|(?<!\S)[\w./-]+/templates/[^\s:]+(?::\d+)*)")


class Helm:
    """Renders one chart, and variants of it, with the same values. Threads may share one."""

    def __init__(self, box: Sandbox, target: Target, release: str, values: Values) -> None:
        self._box = box
        self._release = release
        self._values = values
        self._version = git_version(target.version)
        self._runs = itertools.count()
        self._flags = [
            f"--namespace={target.namespace}",
            f"--kube-version={git_version(target.version) if target.helm_applies else target.version}",
            *(f"--api-versions={name}" for name in target.api_versions),
        ]
        self._values_flags = values.flags(box)

    @property
    def has_values(self) -> bool:
        return any(text.strip() not in (b"", b"{}") for _, text in self._values.texts())

    def template(self, chart: Chart, flags: Sequence[str] = (), values: Obj | None = None) -> bytes:
        """`values` take the place of all that were given."""
        outcome = self._run(chart, flags, values)
        if outcome.status != 0:
            raise self._failure(outcome, chart)
        return outcome.output

    def unparsed(self, chart: Chart, flags: Sequence[str]) -> bytes:
        """What the templates print, even if it is not YAML. Empty if one of them fails."""
        return self._run(chart, [*flags, "--debug"], None).output

    def _run(self, chart: Chart, flags: Sequence[str], values: Obj | None) -> CompletedRun:
        run, given = next(self._runs), self._values_flags
        if values is not None:
            text = json.dumps(values, ensure_ascii=False).encode(errors="replace")
            given = [f"--values={self._box.write(f'other-{run}', text).name}"]
        archive = self._box.directory / f"chart-{run}.tgz"
        chart.pack(archive)
        arguments = ["template", *self._flags, *given, *flags, "--", self._release, str(archive)]
        return self._box.run(self._box.settings.helm, arguments)

    def _failure(self, outcome: CompletedRun, chart: Chart) -> RenderError:
        # Helm's warnings come first, and print values freely.
        error = _ERROR.search(outcome.errors)
        if not error:
            return RenderError(f"helm ended with status {outcome.status}")
        message = error[1].partition("\nUse --debug flag")[0].replace(f"{self._box.directory}/", "")
        if UNMET_KUBE_VERSION in message:
            return RenderError(
                f"Helm will refuse the chart, since Kubernetes {self._version} does not meet its kubeVersion "
                f"{chart.metadata.get('kubeVersion')}. Only a bound that ends in -0 admits a vendor's suffix",
                file="Chart.yaml",
            )
        if place := _TEMPLATE.search(message):
            return self._template_failure(message, place[1], place[2], chart)
        if values := _VALUES_FILE.search(message):
            files = [self._values.files[int(values[1])]] if values[1] else _default_values(chart)
            faults = (yaml_fault(data, name, self._box.settings) for name, data in files)
            return next(filter(None, faults), None) or RenderError(
                self._redacted(message[values.end() :], chart), file=files[0][0] if len(files) == 1 else None
            )
        return RenderError(f"helm failed: {self._redacted(message, chart)}")

    def _template_failure(self, message: str, file: str, line: str | None, chart: Chart) -> RenderError:
        said = self._redacted(_PLACE.sub("", message), chart)
        if not message.startswith("YAML"):
            return RenderError(f"the template fails: {said}", file=file, line=int(line) if line else None)
        said = _YAML_LINE.sub(r"near line \1 of the rendered document:", said)
        said = f"the template's output is not valid: {said}"
        if "error converting YAML to JSON" in message:
            return InvalidOutputError(said, file, "")
        return RenderError(said, file=file)

    def _redacted(self, message: str, chart: Chart) -> str:
        return redact(message, self._scalars(chart, message), sparing=_NAMES)

    def _scalars(self, chart: Chart, message: str) -> Iterator[str]:
        yield from self._values.scalars(self._box.settings)
        # A default that is a word of the templates too, such as `server`, is in the message by chance.
        for each in chart.family():
            for value in scalars_of(each.files.get("values.yaml", b""), self._box.settings):
                if not (value.isalpha() and value in message and _is_written_in(chart, value)):
                    yield value


def _default_values(chart: Chart) -> list[tuple[str, bytes]]:
    return [
        (f"{each.prefix}values.yaml", each.chart.files.get("values.yaml", b"")) for each in chart.scopes()
    ]


def _is_written_in(chart: Chart, word: str) -> bool:
    return any(word.encode() in text for each in chart.family() for text in each.templates.values())
