"""An ApplicationSet's two styles of template, as `Render.Replace` in Argo CD."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.model.objects import Obj, dig
from presync.model.paths import replaced
from presync.render import go_templates

_TAG = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_STRING = r'"(?:[^"\\\n]|\\.)*"|`[^`]*`'
_ACTION = re.compile(rf"\{{\{{(?:{_STRING}|[^\"`])*?\}}\}}", re.DOTALL)
_OWN_FUNCTION = re.compile(
    rf"{_STRING}|(?<![\w.$])(?:(normalize)|slugify(?:\s+(\d+)(?:\s+(true|false))?)?)\b"
)
_FIELDS = re.compile(r"(?<![\w)\].])\$?((?:\.\w+){2,})")
#: Argo CD's `SanitizeName` and `SlugifyName`, which Helm lacks.
_NORMALIZE = """{{ define "normalize" -}}
{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}
{{- end }}"""
_SLUGIFY = """{{ define "slugify %(size)s %(smart)s" }}
{{- $slug := include "normalize" . }}
{{- if not %(smart)s }}{{ $slug = trunc %(size)s $slug }}{{ end }}
{{- $slug = regexReplaceAll "[-.]+" $slug "-" | trimAll "-" }}
{{- if gt (len $slug) %(size)s }}
{{- $words := regexFind "^.*-" (trunc (add1 %(size)s | int) $slug) | trimSuffix "-" }}
{{- $slug = $words | default (trunc %(size)s $slug) }}
{{- end }}
{{- $slug }}
{{- end }}"""


def normalized(name: str) -> str:
    """As `SanitizeName`."""
    return re.sub(r"[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")


@dataclass(frozen=True)
class Templates:
    """Fills in the templates of one ApplicationSet."""

    is_go: bool
    #: `missingkey=error`.
    is_strict: bool
    settings: RenderSettings
    #: Outputs of Go templates by their inputs. Both revisions share them.
    known: dict[str, list[str]] = field(default_factory=dict)

    def filled(self, jobs: Sequence[tuple[Any, Obj]]) -> list[Any]:
        """Each value with every string and key in it filled in from its parameters."""
        texts = [(text, parameters) for value, parameters in jobs for text in _templates_in(value)]
        outputs = iter(self._go(texts) if self.is_go else [_fast(*each) for each in texts])
        return [_rebuilt(value, outputs) for value, _ in jobs]

    def _go(self, texts: list[tuple[str, Obj]]) -> list[str]:
        if not texts:
            return []
        if (inputs := repr(texts)) not in self.known:
            definitions = {_NORMALIZE}
            for_helm = {text: _for_helm(text, definitions) for text in {text for text, _ in texts}}
            jobs = [(for_helm[text], _with_parents(text, parameters)) for text, parameters in texts]
            self.known[inputs] = go_templates.execute(jobs, self.settings, "".join(definitions))
        for (text, _), output in zip(texts, self.known[inputs], strict=True):
            if self.is_strict and go_templates.NO_VALUE in output:
                raise RenderError(f"the template {text[:200]!r} uses a parameter that is not generated")
        return self.known[inputs]


def _fast(text: str, parameters: Obj) -> str:
    def value(tag: re.Match[str]) -> str:
        found = parameters.get(tag[1].strip())
        return found if isinstance(found, str) else tag[0]

    return _TAG.sub(value, text)


def _for_helm(text: str, definitions: set[str]) -> str:
    def included(match: re.Match[str]) -> str:
        if match[0][0] in '"`':
            return match[0]
        if match[1]:
            return 'include "normalize"'
        size, smart = match[2] or "50", match[3] or "true"
        definitions.add(_SLUGIFY % {"size": size, "smart": smart})
        return f'include "slugify {size} {smart}"'

    return _ACTION.sub(lambda action: _OWN_FUNCTION.sub(included, action[0]), text)


def _with_parents(text: str, parameters: Obj) -> Obj:
    """`.a.b` with no `a` is no value in Argo CD, and a failure under the option that Helm sets."""
    for chain in _FIELDS.findall(text):
        path = tuple(chain.split(".")[1:-1])
        is_free = all(isinstance(dig(parameters, *path[:depth]), dict | None) for depth in range(len(path)))
        if is_free and dig(parameters, *path) is None:
            parameters = replaced(parameters, path, {})
    return parameters


def _templates_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [part for entry in value.items() for part in entry]
    if isinstance(value, list):
        for item in value:
            yield from _templates_in(item)
    elif isinstance(value, str) and "{{" in value:
        yield value


def _rebuilt(value: Any, outputs: Iterator[str]) -> Any:
    if isinstance(value, dict):
        return {_rebuilt(key, outputs): _rebuilt(item, outputs) for key, item in value.items()}
    if isinstance(value, list):
        return [_rebuilt(item, outputs) for item in value]
    return next(outputs) if isinstance(value, str) and "{{" in value else value
