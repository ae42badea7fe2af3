"""The chart that was applied last, as far as presync knows it."""

import contextlib
import json
from dataclasses import replace

from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.manifests.source import AppliedChart
from presync.render.chart.load import load_files
from presync.render.chart.model import Chart
from presync.render.files import Quota


def previous_chart(applied: AppliedChart | None, chart: Chart, settings: RenderSettings) -> Chart | None:
    """Where its subcharts are not known, those of `chart` stand in, for the templates that they lend it."""
    with contextlib.suppress(RenderError):
        if applied:
            previous = load_files(dict(applied.files), Quota(settings))
            if applied.has_subcharts:
                return previous
            metadata = previous.metadata | {"dependencies": list(chart.requirements)}
            files = {name: data for name, data in previous.files.items() if name != "requirements.yaml"}
            files["Chart.yaml"] = json.dumps(metadata, ensure_ascii=False).encode(errors="replace")
            return replace(previous, files=files, requirements=chart.requirements, subcharts=chart.subcharts)
    return None
