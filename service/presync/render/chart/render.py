"""From a loaded chart to a `Render`."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from presync.errors import RenderError
from presync.manifests.source import AppliedChart, Manifest, Render, Target
from presync.model.findings import Unchecked
from presync.model.kinds import CRD
from presync.model.objects import Key, key_of, name_of
from presync.model.secrets import is_secret
from presync.render.chart.command import Helm
from presync.render.chart.inspection import Inspector
from presync.render.chart.live import LiveInputs, finding_stored
from presync.render.chart.model import Chart
from presync.render.chart.reasons import Reasons
from presync.render.chart.release import release_size
from presync.render.chart.renders import Renders
from presync.render.chart.values import Values
from presync.render.templates.features import TemplateFeatures, features_of

_SIDE_BY_SIDE = 4
_CRD_NAME = re.compile(rb"\n  name: ([a-z0-9-]+\.[a-z0-9.-]+)\r?\n")
_HEAD_BYTES = 4096


def render_chart(chart: Chart, values: Values, helm: Helm, target: Target, flags: Sequence[str]) -> Render:
    pool = ThreadPoolExecutor(_SIDE_BY_SIDE)
    try:
        return _render(Renders(chart, helm, target, flags, pool), values)
    except RenderError as error:
        # Many charts refuse an upgrade when `lookup` finds no password to keep, as it never does here.
        if not (target.upgrade and error.line and error.file in features_of(chart).lookup_files):
            raise
        renders = Renders(chart, helm, replace(target, upgrade=False), flags, pool)
        render = _render(renders, values)
        doubts = _doubts_on_upgrade(renders, features_of(chart), render)
        place = f"{error.file}:{error.line}"
        reason = f"the chart was rendered as an install: {place} refuses an upgrade while `lookup` is empty"
        unchecked = (*render.unchecked, Unchecked(None, reason, standing=True), *doubts)
        # NOTES.txt, or a workload with a checksum, may check the passwords of any template.
        is_printed = any(each.location == error.file and is_secret(each.object) for each in render.manifests)
        files = {error.file} if is_printed else features_of(chart).lookup_files
        manifests = tuple(replace(each, looked_up=each.location in files) for each in render.manifests)
        return replace(render, manifests=manifests, unchecked=unchecked)
    finally:
        # Variants that are still running after a failure end with the sandbox.
        pool.shutdown(wait=False, cancel_futures=True)


def _doubts_on_upgrade(renders: Renders, features: TemplateFeatures, render: Render) -> list[Unchecked]:
    """Raises a refusal of the upgrade that owes nothing to `lookup`, which an install would hide.

    It is in doubt if the chart still refuses over a Secret of its own, with every key of that in place.
    """
    but_for_keys = frozenset(path for path in features.looked_up if path[:1] != ("data",))
    with_own_keys = renders.start_upgrade(finding_stored(renders, replace(features, looked_up=but_for_keys)))
    try:
        renders.start_upgrade(finding_stored(renders, features)).result()
    except RenderError as error:
        if error.line and error.file not in features.lookup_files:
            raise error from None
    try:
        with_own_keys.result()
    except RenderError as error:
        words = set(re.findall(r"[\w.-]+", error.message))
        if any(is_secret(each.object) and name_of(each.object) in words for each in render.manifests):
            reason = f"Helm may refuse the upgrade even though `lookup` finds the chart's Secrets: {error}"
            return [Unchecked(None, reason, warns=True)]
    return []


def _render(renders: Renders, values: Values) -> Render:
    chart, target = renders.chart, renders.target
    features = features_of(chart) if target.inspect or target.helm_applies else TemplateFeatures()
    reasons = Reasons.of(features, chart, values)
    inspector = Inspector(renders, reasons) if target.inspect else None
    live = LiveInputs(renders, reasons)
    if target.expect and renders.includes_crds:
        target.expect(_likely_crds(chart))
    renders.finish_main()
    if target.expect:
        # The variants are still running, and the sandbox has yet to be cleared.
        target.expect(key_of(obj) for _, obj in renders.objects)
    size = release_size(chart, values, renders.printed, target.settings) if target.helm_applies else None
    inspection, unstable = inspector.finish() if inspector else (None, {})
    unknown, unstable = live.finish(unstable)
    manifests = tuple(
        Manifest(
            obj,
            location=printed.file,
            unknown=tuple(unknown.get(index, ())),
            unstable=tuple(unstable.get(index, ())),
            chart_crd=printed.is_chart_crd,
        )
        for index, (printed, obj) in enumerate(renders.objects)
    )
    applied = _as_applied(chart, values, manifests) if target.saved else None
    return Render(manifests, tuple(live.unchecked()), size, inspection, applied=applied)


def _likely_crds(chart: Chart) -> Iterator[Key]:
    """The first CRD of each file in crds/, going by its text."""
    for each in chart.family():
        for name, text in each.files.items():
            if name.startswith("crds/") and (found := _CRD_NAME.search(text, 0, _HEAD_BYTES)):
                yield Key(*CRD, "", found[1].decode())


def _as_applied(chart: Chart, values: Values, manifests: Sequence[Manifest]) -> AppliedChart:
    texts = tuple(text for _, text in values.texts())
    objects = tuple(manifest.object for manifest in manifests)
    return AppliedChart(dict(chart.entries()), texts, objects, has_subcharts=True)
