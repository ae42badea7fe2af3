"""Go templates with Sprig, run by Helm as the files of a chart that is made for the purpose."""

import base64
import json
import re
from collections.abc import Sequence

from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.model.objects import Obj
from presync.render.sandbox import sandbox

#: What Go prints for a key that a map lacks.
NO_VALUE = "<no value>"

# Helm removes NO_VALUE from what it prints, but not from what `include` returns.
_MAIN = """\
{{- $given := .Files.Get "given.json" | mustFromJson }}
results:
{{- range $given }}
- "={{ include (printf "go/templates/_%s" .template) .data | b64enc }}"
{{- end }}
"""
_RESULT = re.compile(rb'^- "=([\w+/=]*)"$', re.MULTILINE)
_HELMS_OWN = re.compile(
    r'(?s).*error calling include: |(?:template: )?go/templates/_\w+:[\d:]+\s*|executing "\S+" '
)
_NEWEST = """\
{{- $best := "" }}
{{- range .versions }}
{{- if and (semverCompare $.range .) (or (not $best) (gt ((semver .).Compare (semver $best)) 0)) }}
{{- $best = . }}
{{- end }}
{{- end }}
{{- $best }}"""
_VERSION = re.compile(r"v?\d+(\.\d+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?")


def execute(jobs: Sequence[tuple[str, Obj]], settings: RenderSettings, definitions: str = "") -> list[str]:
    """Each template's output for its data, in one run. `definitions` are what the templates may include."""
    numbers = {template: str(number) for number, template in enumerate(dict.fromkeys(job[0] for job in jobs))}
    given = [{"template": numbers[template], "data": data} for template, data in jobs]
    with sandbox(settings) as box:
        (box.directory / "go" / "templates").mkdir(parents=True)
        box.write("go/Chart.yaml", b"{apiVersion: v2, name: go, version: 1.0.0}")
        box.write("go/given.json", json.dumps(given).encode())
        box.write("go/templates/main.yaml", _MAIN.encode())
        box.write("go/templates/_definitions", definitions.encode())
        for template, number in numbers.items():
            box.write(f"go/templates/_{number}", template.encode(errors="replace"))
        outcome = box.run(settings.helm, ["template", "go"])
    results = _RESULT.findall(outcome.output)
    if outcome.status != 0 or len(results) != len(jobs):
        reason = outcome.errors.partition("Error: ")[2].partition("\nUse --debug")[0]
        raise RenderError(f"a Go template fails: {' '.join(_HELMS_OWN.sub('', reason).split())[:1000]}")
    return [base64.b64decode(each).decode(errors="replace") for each in results]


def newest_in_range(tags: Sequence[str], versions: str, settings: RenderSettings) -> str:
    """The tag that Argo CD and Flux choose for a range of versions, by the library that Helm has too."""
    data = {"versions": [tag for tag in tags if _VERSION.fullmatch(tag)], "range": versions}
    if newest := execute([(_NEWEST, data)], settings)[0]:
        return newest
    raise RenderError(f"no tag is in the range {versions}")
