"""The plugin's parameters, named like Argo CD's own `helm`, `kustomize` and `directory` fields."""

import json
from typing import Any, TypeVar

from pydantic import Field, ValidationError

from presync.config.base import Section
from presync.errors import RenderError
from presync.model.objects import Obj, dig_maps

Parameters = TypeVar("Parameters", bound=Section)


class HelmParameters(Section):
    release_name: str = ""
    value_files: tuple[str, ...] = ()
    values: str = ""
    parameters: dict[str, str] = Field(default_factory=dict)
    string_parameters: dict[str, str] = Field(default_factory=dict)
    file_parameters: dict[str, str] = Field(default_factory=dict)
    ignore_missing_value_files: bool = False
    skip_crds: bool = False
    skip_tests: bool = False
    skip_schema_validation: bool = False
    namespace: str = ""
    kube_version: str = ""
    api_versions: tuple[str, ...] = ()


class KustomizeParameters(Section):
    name_prefix: str = ""
    name_suffix: str = ""
    images: tuple[str, ...] = ()
    replicas: dict[str, str] = Field(default_factory=dict)
    common_labels: dict[str, str] = Field(default_factory=dict)
    force_common_labels: bool = False
    label_without_selector: bool = False
    label_include_templates: bool = False
    common_annotations: dict[str, str] = Field(default_factory=dict)
    force_common_annotations: bool = False
    common_annotations_envsubst: bool = False
    namespace: str = ""
    patches: str = ""
    components: tuple[str, ...] = ()
    ignore_missing_components: bool = False
    kube_version: str = ""
    api_versions: tuple[str, ...] = ()


class DirectoryParameters(Section):
    recurse: bool = False
    include: str = ""
    exclude: str = ""


def given_parameters(text: str) -> Obj:
    """`ARGOCD_APP_PARAMETERS` by name. A field of the form that was left blank counts as not given."""
    try:
        entries = json.loads(text or "null")
    except ValueError:
        raise RenderError("ARGOCD_APP_PARAMETERS is not JSON") from None
    given: dict[str, Any] = {
        str(entry.get("name")): entry.get("string") or entry.get("array") or entry.get("map")
        for entry in dig_maps(entries)
    }
    return {name: value for name, value in given.items() if value}


def names_of(model: type[Section]) -> set[str]:
    return {field.alias or name for name, field in model.model_fields.items()}


def parse(model: type[Parameters], given: Obj, tool: str) -> Parameters:
    """A misspelt parameter is an error, since a render without it would be another app."""
    try:
        return model.model_validate(given, by_name=False)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        name, detail = problem["loc"][0], problem["msg"]
        if problem["type"] == "extra_forbidden":
            detail = f"{tool} takes only {', '.join(sorted(names_of(model)))}"
        raise RenderError(f"the plugin parameter `{name}` is not valid: {detail}") from None
