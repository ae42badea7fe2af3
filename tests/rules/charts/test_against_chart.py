"""A chart that is given to `--against` is the previous chart."""

import pytest

import presync
from presync.config.root import Config
from tests.support.charts import chart, config_map_text, settings

WRITE = '{{ $_ := set .Values.a "k" "new" }}\n'


def upgrade(directory, old, new, mode, **options):
    charts = [chart(directory / name, files) for name, files in (("old", old), ("new", new))]
    apply, config = presync.ApplyOptions(apply_mode=mode), Config(render=settings())
    verdict = presync.check(charts[1], against=charts[0], apply=apply, config=config, **options)
    assert verdict.error is None
    return [(finding.rule, finding.severity) for finding in verdict.findings]


@pytest.mark.parametrize("mode", ["client", "helm"])
@pytest.mark.parametrize(("before", "severity"), [("", "warn"), (WRITE, "note")])
def test_a_write_warns_only_if_the_earlier_chart_lacks_it(tmp_path, mode, before, severity):
    old, new = (
        {"values.yaml": "a: {k: old}", "templates/a.yaml": lead + config_map_text("a")}
        for lead in (before, WRITE)
    )
    assert upgrade(tmp_path, old, new, mode) == [("values-mutation", severity)]
