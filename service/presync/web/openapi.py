"""The API's description: `openapi.yaml`, with the requests' schemas taken from the code that checks them."""

from functools import cache
from importlib.resources import files

import yaml

from presync import __version__
from presync.model.objects import Obj
from presync.web.argocd import GenerateRequest, HookRequest, PreviewRequest
from presync.web.checks import ManifestsCheck, SourceCheck


@cache
def document() -> Obj:
    described: Obj = yaml.load(files(__package__).joinpath("openapi.yaml").read_bytes(), yaml.CSafeLoader)
    described["info"]["version"] = __version__
    for model in (ManifestsCheck, SourceCheck, HookRequest, GenerateRequest, PreviewRequest):
        described["components"]["schemas"][model.__name__] = _with_nulls(model.model_json_schema())
    return described


def _with_nulls(schema: Obj) -> Obj:
    """Every route takes a null for a field that is left out."""
    for name, field in schema["properties"].items():
        if name not in schema["required"] and "type" in field:
            field["type"] = [field["type"], "null"]
            if "enum" in field:
                field["enum"].append(None)
    return schema
