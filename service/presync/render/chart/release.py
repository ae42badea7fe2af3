"""How large Helm's record of a release will be."""

import base64
import contextlib
import json
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.manifests.documents import load_mapping
from presync.render.chart.model import Chart
from presync.render.chart.output import Printed
from presync.render.chart.values import Values

_STORED_PARSED = ("Chart.yaml", "values.yaml")


def release_size(chart: Chart, values: Values, printed: Iterable[Printed], settings: RenderSettings) -> int:
    """The gzipped size of the record, which holds the root chart's files and none of its subcharts'.

    The layout is https://github.com/helm/helm/blob/v4.2.0/pkg/release/v1/release.go, less its small fields.
    """
    # Go takes no short matches, which only cost space in base64, and neither does this strategy.
    compressor = zlib.compressobj(level=9, wbits=31, strategy=zlib.Z_FILTERED)
    size = 0
    for part in _parts(chart, values, printed, settings):
        text = json.dumps(part, separators=(",", ":"), ensure_ascii=False)
        size += len(compressor.compress(text.encode(errors="replace")))
    return size + len(compressor.flush())


def _parts(
    chart: Chart, values: Values, printed: Iterable[Printed], settings: RenderSettings
) -> Iterator[Any]:
    yield chart.metadata
    for name, data in sorted(chart.files.items(), key=lambda file: not file[0].startswith("templates/")):
        if name not in _STORED_PARSED:
            yield {"name": name, "data": base64.b64encode(data).decode()}
    yield from (_parsed(scope.chart.files.get("values.yaml", b""), settings) for scope in chart.scopes())
    yield from (_parsed(data, settings) for _, data in values.files)
    yield [
        *values.sets,
        *values.set_strings,
        *(data.decode(errors="replace") for _, data in values.set_files),
    ]
    yield from (each.text for each in printed if not each.is_chart_crd)


def _parsed(data: bytes, settings: RenderSettings) -> Any:
    with contextlib.suppress(RenderError):
        return load_mapping(data, "", settings)
    return data.decode(errors="replace")
