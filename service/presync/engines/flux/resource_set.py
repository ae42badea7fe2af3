"""What Flux Operator makes of a ResourceSet whose inputs are all in its own spec.

Follows `BuildResourceSet` in https://github.com/controlplaneio-fluxcd/flux-operator.
"""

import re
from dataclasses import replace

import yaml

from presync.config.render import RenderSettings
from presync.engines.flux.api import RESOURCE_SET, text
from presync.engines.flux.failures import FluxRenderError, as_in_flux
from presync.engines.flux.inputs import RenderContext
from presync.engines.flux.kustomization.build import KustomizationBuild, as_sent, weight_of
from presync.engines.flux.unknown import NotYetError, with_stand_ins_listed
from presync.manifests.documents import load_documents
from presync.manifests.source import Manifest, Unknown
from presync.model.consumers import has_operator_marker
from presync.model.objects import Key, Obj, annotations_of, dig_map, dig_maps, key_of, name_of, namespace_of
from presync.render import go_templates

_STRING = r'"(?:[^"\\\n]|\\.)*"|`[^`]*`'
_ACTION = re.compile(rf"<<((?:{_STRING}|[^\"`])*?)>>|\{{\{{|\{{(?=<<)", re.DOTALL)
_OWN_FUNCTION = re.compile(rf"{_STRING}|(?<![\w.$])(inputs|slugify)\b")
_FOR_HELM = {"inputs": "$.inputs", "slugify": 'include "slugify"'}
_SLUGIFY = """{{ define "slugify" }}
{{- $slug := regexReplaceAll "[^a-z0-9_]+" (lower .) "-" | trimAll "-_" }}
{{- if gt (len $slug) 63 }}
{{- $slug = regexFind "^.*-" (trunc 64 $slug) | trimSuffix "-" | default (trunc 63 $slug) }}
{{- end }}
{{- $slug }}
{{- end }}"""
_FILLED_FROM = (f"{RESOURCE_SET.group}/copyFrom", f"{RESOURCE_SET.group}/convertKubeConfigFrom")


class _Dumper(yaml.SafeDumper):
    """Writes a string of several lines as a block, as Go does, so that its actions keep their quotes."""


_Dumper.add_representer(
    str, lambda dumper, value: dumper.represent_scalar("tag:yaml.org,2002:str", value, "|" * ("\n" in value))
)


def build(resource_set: Obj, context: RenderContext) -> KustomizationBuild:
    spec = dig_map(resource_set, "spec")
    if spec.get("inputsFrom") or text(spec, "inputStrategy", "name") == "Permute":
        raise NotYetError("presync follows a ResourceSet only with spec.inputs, and not permuted", warns=True)
    manifests = context.cache.get(
        repr((key_of(resource_set), spec)),
        lambda: _manifests(resource_set, context.config.render),
        weight_of,
        lasting=True,
    )
    return KustomizationBuild(tuple(manifests), (), (), ())


def _manifests(resource_set: Obj, settings: RenderSettings) -> list[Manifest]:
    spec = dig_map(resource_set, "spec")
    provider = {name: resource_set[name] for name in ("apiVersion", "kind")}
    provider |= {"name": name_of(resource_set), "namespace": namespace_of(resource_set)}
    inputs = [each | {"provider": provider} for each in dig_maps(spec, "inputs")] or [{}]
    templates = [
        template
        for step in dig_maps(spec, "steps") or [spec]
        for template in (
            *(yaml.dump(each, Dumper=_Dumper, width=1 << 30) for each in dig_maps(step, "resources")),
            text(step, "resourcesTemplate"),
        )
        if template
    ]
    jobs = [(_for_helm(template), {"inputs": each}) for template in templates for each in inputs]
    found: dict[Key, Manifest] = {}
    for output in go_templates.execute(jobs, settings, _SLUGIFY) if jobs else ():
        if go_templates.NO_VALUE in output:
            raise FluxRenderError("a template uses an input that one of its sets of inputs lacks")
        with as_in_flux(always=True):
            manifests = load_documents(output, "spec.resources", settings)
        for manifest in manifests:
            if not has_operator_marker(manifest.object, "reconcile", "disabled"):
                found.setdefault(key_of(manifest.object), _filled_in(replace(manifest, location="")))
    return [with_stand_ins_listed(as_sent(manifest, resource_set)) for manifest in found.values()]


def _for_helm(template: str) -> str:
    def action(match: re.Match[str]) -> str:
        if match[1] is None:
            return f'{{{{"{match[0]}"}}}}'
        return "{{" + _OWN_FUNCTION.sub(lambda name: _FOR_HELM.get(name[0], name[0]), match[1]) + "}}"

    return _ACTION.sub(action, template)


def _filled_in(manifest: Manifest) -> Manifest:
    if annotations_of(manifest.object).keys().isdisjoint(_FILLED_FROM):
        return manifest
    reason = "Flux Operator copies it from another object"
    return replace(manifest, unknown=tuple(Unknown((field,), reason) for field in ("data", "type")))
