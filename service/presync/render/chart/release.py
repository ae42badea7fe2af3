"""How large Helm's record of a release will be."""

import base64
import contextlib
import gzip
import json
from collections.abc import Iterable
from typing import Any

from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.render.chart.model import Chart
from presync.render.chart.output import Printed
from presync.render.chart.schemas import SCHEMA
from presync.render.chart.values import Values
from presync.render.documents import load_mapping

_STORED_APART = ("Chart.yaml", "Chart.lock", "values.yaml", SCHEMA)


def release_size(chart: Chart, values: Values, printed: Iterable[Printed], settings: RenderSettings) -> int:
    """The gzipped size of the record, which holds the root chart's files and none of its subcharts'.

    The layout is https://github.com/helm/helm/blob/v4.2.0/pkg/release/v1/release.go, less its small fields.
    """
    templates = chart.templates
    others = {name: data for name, data in chart.files.items() if name not in (*templates, *_STORED_APART)}
    defaults = [scope.chart.files.get("values.yaml", b"") for scope in chart.scopes()]
    record = {
        "metadata": chart.metadata,
        "templates": _encoded(templates),
        "values": [_parsed(data, settings) for data in defaults],
        "schema": base64.b64encode(chart.files.get(SCHEMA, b"")).decode(),
        "files": _encoded(others),
        "config": [_parsed(data, settings) for _, data in values.files],
        "set": [*values.sets, *values.set_strings, *(data.decode("latin-1") for _, data in values.set_files)],
        "manifest": "---\n".join(each.text for each in printed if not each.is_chart_crd),
    }
    return len(
        gzip.compress(json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode(errors="replace"))
    )


def _encoded(files: dict[str, bytes]) -> list[dict[str, str]]:
    return [{"name": name, "data": base64.b64encode(data).decode()} for name, data in files.items()]


def _parsed(data: bytes, settings: RenderSettings) -> Any:
    with contextlib.suppress(RenderError):
        return load_mapping(data, "", settings)
    return data.decode(errors="replace")
