"""Writes the schema of `config` into the chart's values.schema.json, from the models that read presync.yaml.

Usage: python -m scripts.chart_schema
"""

import json
import re
from pathlib import Path
from typing import Any

from presync.config.root import Config
from presync.rules.index import RULES

FILE = Path(__file__).parent.parent / "charts" / "presync" / "values.schema.json"

_GENERATED = re.compile(r'(?<="definitions": \{\n    "config": ).*?(?=,\n    "strings")', re.DOTALL)
_ONLY_FOR_READERS = ("$defs", "default", "description", "format", "title")
#: The models also take these as text, which is what `--set` gives for a fraction.
_AS_TEXT = {"boolean": "^(true|false)$", "integer": "^[0-9]+$", "number": r"^[0-9]*\.?[0-9]+$"}


def inlined(schema: dict[str, Any], models: dict[str, Any], *, optional: bool = False) -> dict[str, Any]:
    """`schema` with no references. An `optional` key may be null, as when its entries are commented out."""
    choices = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    if len(choices) == 1:
        schema = choices[0]
    if "$ref" in schema:
        schema = models[schema["$ref"].rpartition("/")[2]]
    schema = {key: value for key, value in schema.items() if key not in _ONLY_FOR_READERS}
    if "anyOf" in schema:
        schema["anyOf"] = [inlined(each, models, optional=optional) for each in choices]
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = inlined(schema[key], models)
    if "properties" in schema:
        schema["properties"] = {
            name: inlined(each, models, optional=name not in schema.get("required", ()))
            for name, each in schema.pop("properties").items()
        }
    if "enum" in schema:
        return {"enum": schema["enum"] + [None] * optional}
    if kind := schema.get("type"):
        types = [kind, *["string"] * (kind in _AS_TEXT), *["null"] * optional]
        schema |= {"type": types if len(types) > 1 else kind}
        schema |= {"pattern": _AS_TEXT[kind]} if kind in _AS_TEXT else {}
    return schema


def spelled(value: Any, depth: int) -> str:
    """JSON with a line for each key of the config."""
    if not isinstance(value, dict) or '"properties"' not in json.dumps(value):
        return json.dumps(value)
    entries = [
        f"{json.dumps(key)}: "
        + (_block(_entries(each, depth + 2), depth + 1) if key == "properties" else spelled(each, depth + 1))
        for key, each in value.items()
    ]
    return _block(entries, depth)


def _entries(properties: dict[str, Any], depth: int) -> list[str]:
    return [f"{json.dumps(name)}: {spelled(each, depth)}" for name, each in properties.items()]


def _block(entries: list[str], depth: int) -> str:
    return "{\n" + ",\n".join("  " * (depth + 1) + entry for entry in entries) + "\n" + "  " * depth + "}"


def current() -> str:
    """What the file should hold."""
    schema = Config.model_json_schema()
    # presync checks these as it starts, when the old Pod may be gone.
    for name in ("SeveritySetting", "Waiver"):
        schema["$defs"][name]["properties"]["rule"]["pattern"] = rf"^({'|'.join(RULES)})$|[*?\[]"
    schema["$defs"]["TokenSettings"]["oneOf"] = [{"required": ["env"]}, {"required": ["sha256"]}]
    text, count = _GENERATED.subn(lambda _: spelled(inlined(schema, schema["$defs"]), 2), FILE.read_text())
    assert count == 1, "`config` must be the first of the definitions, and `strings` the second"
    return text


if __name__ == "__main__":
    FILE.write_text(current())
