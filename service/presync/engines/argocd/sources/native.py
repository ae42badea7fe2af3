"""An Application's own `helm`, `kustomize` and `directory` fields, as the parameters of those tools."""

import json
from pathlib import Path

from presync.config.base import Section
from presync.engines.argocd.sources import parameters
from presync.engines.argocd.sources.build import Build
from presync.engines.argocd.sources.parameters import DirectoryParameters, HelmParameters, KustomizeParameters
from presync.engines.argocd.sources.tools import DIRECTORY, HELM, KUSTOMIZE, TOOLS, tool_of
from presync.errors import RenderError
from presync.model.objects import Obj, dig, dig_map, dig_maps, strings
from presync.render.jsonnet import Jsonnet

_OWN_PLUGIN = "presync"
_MODELS: dict[str, type[Section]] = {
    HELM: HelmParameters,
    KUSTOMIZE: KustomizeParameters,
    DIRECTORY: DirectoryParameters,
}


def tool_and_parameters(source: Obj, *, has_chart: bool, has_kustomization: bool) -> tuple[str, Obj]:
    """As `GetAppSourceType`."""
    named = [name for name in (*TOOLS, "plugin") if source.get(name) is not None]
    if len(named) > 1:
        raise RenderError(f"a source has both {named[0]} and {named[1]}, and Argo CD takes only one")
    if named == ["plugin"]:
        if (name := dig(source, "plugin", "name")) != _OWN_PLUGIN:
            raise RenderError(
                f"its source needs {f'the plugin {name}' if name else 'a plugin'}, which presync cannot run"
            )
        given = parameters.given_parameters(json.dumps(dig(source, "plugin", "parameters")))
        return tool_of(given, has_chart=has_chart, has_kustomization=has_kustomization), given
    tool = named[0] if named else tool_of({}, has_chart=has_chart, has_kustomization=has_kustomization)
    own = dig_map(source, tool)
    own = own | (_of_helm(own) if tool == HELM else _of_kustomize(own) if tool == KUSTOMIZE else {})
    return tool, {name: own[name] for name in parameters.names_of(_MODELS[tool]) if own.get(name)}


def jsonnet_of(source: Obj, build: Build) -> Jsonnet:
    """As `makeJsonnetVM`."""
    own = dig_map(source, "directory", "jsonnet")
    variables: dict[str, dict[str, str]] = {}
    for field, prefix in (("extVars", "ext"), ("tlas", "tla")):
        for each in dig_maps(own, field):
            sort = f"{prefix}_{'codes' if each.get('code') else 'vars'}"
            variables.setdefault(sort, {})[str(each.get("name"))] = build.expand(str(each.get("value") or ""))
    libraries: list[Path] = [build.path(f"/{each}") for each in strings(own.get("libs"))]
    return Jsonnet((build.directory, *libraries), variables)


def _of_helm(helm: Obj) -> Obj:
    def assigned(*, as_string: bool) -> dict[str, str]:
        given = (each for each in dig_maps(helm, "parameters") if bool(each.get("forceString")) is as_string)
        return {str(each.get("name")): str(each.get("value") or "") for each in given}

    inline = helm.get("valuesObject")
    return {
        "values": helm.get("values") if inline is None else json.dumps(inline, ensure_ascii=False),
        "parameters": assigned(as_string=False),
        "stringParameters": assigned(as_string=True),
        "fileParameters": {
            str(each.get("name")): each.get("path") for each in dig_maps(helm, "fileParameters")
        },
    }


def _of_kustomize(kustomize: Obj) -> Obj:
    patches = kustomize.get("patches")
    return {
        "replicas": {
            str(each.get("name")): str(each.get("count")) for each in dig_maps(kustomize, "replicas")
        },
        "patches": patches and json.dumps(patches, ensure_ascii=False),
    }
