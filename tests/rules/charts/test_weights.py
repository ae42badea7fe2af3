"""When the chart rules warn, and when they only note."""

import base64
import json
from dataclasses import dataclass, replace

import pytest

from presync.config.root import Config
from presync.engines.helm import HelmApplier
from presync.engines.kubectl import KubectlApplier
from presync.manifests.source import Manifest
from presync.model.objects import with_metadata
from presync.pipeline import Request, check
from presync.render.helm import HelmSource
from presync.state import releases
from tests.support.charts import chart, config_map_text, settings
from tests.support.checks import check_manifests, saved
from tests.support.objects import annotated, config_map, cron_job, deployment, secret

WRITES = '{{ $_ := set .Values.a "k" "new" }}\n{{ $_ := set .Values.a "l" "new" }}\n'
OWN = config_map_text("settings")
READER = config_map_text("reader", k="{{ .Values.a.k }}")
MARKS = {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "prod"}
LIVE = with_metadata(config_map(), labels={"app.kubernetes.io/managed-by": "Helm"}, annotations=MARKS)


@dataclass
class ThirdParty:
    source: HelmSource

    def render(self, target):
        return replace(self.source.render(target), third_party=True)


def weights(directory, templates, live=(), applier=None, wrap=lambda source: source):
    files = {f"templates/{name}.yaml": text for name, text in templates.items()}
    source = wrap(HelmSource(chart(directory, {"values.yaml": "a: {k: old}", **files})))
    request = Request("shop", "prod", source, applier or KubectlApplier(), rules=("values-mutation*",))
    verdict = check(request, saved(live), Config(render=settings()))
    assert verdict.error is None
    return [(finding.rule, finding.severity) for finding in verdict.findings]


def record(template):
    stored = releases.release_secret("shop", "prod", [LIVE], number=1, status="deployed", server_side=True)
    templates = [{"name": "templates/old.yaml", "data": base64.b64encode(template.encode()).decode()}]
    held = {"metadata": {"apiVersion": "v2", "name": "shop", "version": "0.9.0"}, "templates": templates}
    return stored | {"data": {"release": releases.pack({"manifest": json.dumps(LIVE), "chart": held})}}


def test_the_writes_of_a_live_chart_are_one_note(tmp_path):
    assert weights(tmp_path, {"z": WRITES + OWN}, [LIVE]) == [("values-mutation", "note")]


def test_only_a_write_that_the_recorded_chart_lacks_warns(tmp_path):
    live = [LIVE, record("\n" + WRITES.splitlines()[0] + OWN)]
    assert weights(tmp_path, {"z": WRITES + OWN}, live, HelmApplier("shop", "prod")) == [
        ("values-mutation", "warn"),
        ("values-mutation", "note"),
    ]


def test_a_leak_warns_although_it_is_live(tmp_path):
    assert {severity for _, severity in weights(tmp_path, {"z": WRITES + OWN, "a": READER}, [LIVE])} == {
        "warn"
    }


def test_a_third_party_s_chart_gets_notes_even_on_its_first_install(tmp_path):
    templates = {"z": WRITES + OWN, "a": READER, "b": READER.replace("reader", "second")}
    assert weights(tmp_path, templates, wrap=ThirdParty) == [
        ("values-mutation", "note"),
        ("values-mutation-leak", "note"),
    ]


@pytest.mark.parametrize(
    ("obj", "path", "severity"),
    [
        (secret("correct-horse"), "stringData.password", "warn"),
        (deployment(), "spec.template.metadata.annotations.sum", "warn"),
        (deployment(), "metadata.annotations.rendered", "note"),
        (cron_job(), "spec.jobTemplate.spec.template.metadata.annotations.sum", "note"),
        (annotated(secret("correct-horse"), {"helm.sh/hook": "pre-delete"}), "stringData.password", "note"),
    ],
)
def test_an_unstable_field_warns_where_the_sync_replaces_a_value_or_restarts_pods(obj, path, severity):
    verdict = check_manifests([Manifest(obj, unstable=(tuple(path.split(".")),))], [obj])
    assert [(each.rule, each.severity) for each in verdict.findings] == [("unstable-render", severity)]
