"""Helm follows a values schema's references to any file or host. presync follows none."""

import json
import re
from collections.abc import Iterator
from typing import Any

from presync.errors import RenderError
from presync.model.findings import Unchecked
from presync.render.chart.model import Chart

SCHEMA = "values.schema.json"

_FOLLOWED = frozenset(("$ref", "$dynamicRef", "$recursiveRef", "$schema"))
_IDENTIFIERS = frozenset(("$id", "id"))
_BUILT_IN = re.compile(r"https?://json-schema\.org/(draft-0[467]/|draft/(2019-09|2020-12)/)?schema#?")
_WEB = re.compile(r"https?://", re.IGNORECASE)


def refers_outside(chart: Chart) -> list[str]:
    """The names of the charts whose schema needs the web. One that needs a file is refused."""
    return [each.name for each in chart.family() if _needs_web(each)]


def unvalidated(names: list[str]) -> tuple[Unchecked, ...]:
    reason = f"values were not validated for {', '.join(names)}: the schema refers to a URL"
    return (Unchecked(None, reason, standing=True),) if names else ()


def without_schemas(chart: Chart, names: list[str]) -> Chart:
    return chart.rewritten(
        lambda each: {
            name: data for name, data in each.files.items() if name != SCHEMA or each.name not in names
        }
    )


def _needs_web(chart: Chart) -> bool:
    if not chart.files.get(SCHEMA, b"").strip():
        return False
    try:
        found = set(_locations(json.loads(chart.files[SCHEMA].decode(errors="replace"))))
    except (ValueError, RecursionError) as error:
        line = error.lineno if isinstance(error, json.JSONDecodeError) else None
        raise RenderError(f"the schema of {chart.name} is not valid JSON", file=SCHEMA, line=line) from None
    bases = [url for key, url in found if key in _IDENTIFIERS]
    references = [
        url
        for key, url in found
        if key in _FOLLOWED and url[:1] not in ("", "#") and not _BUILT_IN.fullmatch(url)
    ]
    on_web = any(map(_WEB.match, bases))
    if any(url.lower().startswith("file:") for _, url in found) or not (
        on_web or all(map(_WEB.match, references))
    ):
        raise RenderError(f"the schema of {chart.name} refers to a file outside the source", file=SCHEMA)
    return bool(references)


def _locations(node: Any) -> Iterator[tuple[str, str]]:
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            pending += node.values()
            for key in node.keys() & (_FOLLOWED | _IDENTIFIERS):
                if isinstance(node[key], str):
                    yield key, node[key]
