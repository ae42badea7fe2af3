import functools
import json
import logging

import pytest
from prometheus_client.parser import text_string_to_metric_families

from presync.model.findings import Unchecked
from presync.model.verdict import Override
from presync.runtime.logs import JsonFormatter
from presync.web.app import create_app
from tests.support.service import TOKEN, open_service
from tests.support.verdicts import finding, minutes_ago, verdict
from tests.web.samples import PATIENT

SHOP = {"engine": "argocd", "app": "shop", "dest_cluster": "in-cluster", "dest_namespace": "prod"}


@functools.cache
def client_of(service):
    return create_app(service).test_client()


def scrape(service, name):
    text = client_of(service).get("/metrics").text
    families = text_string_to_metric_families(text)
    return [(each.labels, each.value) for family in families for each in family.samples if each.name == name]


def test_a_held_app_says_since_when_and_why_on_every_replica_and_after_a_restart(tmp_path):
    patient = {"service": PATIENT}
    two_causes = (finding(), finding(rule="service-overlap"), finding("warn", "volatile-immutable"))
    with open_service(tmp_path, patient) as first, open_service(tmp_path, patient) as second:
        first.record(verdict("error", age=30), latest=True)
        assert scrape(second, "presync_app_held") == [(SHOP | {"rule": "error"}, 1)]
        second.record(verdict(findings=two_causes, unchecked=(Unchecked(None, "why"),), age=5), latest=True)

    with open_service(tmp_path) as restarted:
        assert scrape(restarted, "presync_app_decision") == [(SHOP | {"decision": "block"}, 1)]
        assert scrape(restarted, "presync_app_verdict_timestamp_seconds") == [
            (SHOP, minutes_ago(5).timestamp())
        ]
        assert scrape(restarted, "presync_app_held_since_timestamp_seconds") == [
            (SHOP, minutes_ago(30).timestamp())
        ]
        assert scrape(restarted, "presync_app_unchecked") == [(SHOP, 1)]
        assert [labels["rule"] for labels, _ in scrape(restarted, "presync_app_held")] == [
            "immutable-field",
            "service-overlap",
        ]


@pytest.mark.parametrize(
    ("latest", "config"),
    [
        (verdict("allow"), {}),
        (verdict("block", override=Override("r1", "hotfix")), {}),
        (verdict("error"), {"gate": {"onError": "allow"}}),
    ],
    ids=["allowed", "overridden", "errors allowed"],
)
def test_an_app_that_the_gate_lets_through_is_no_longer_held(tmp_path, latest, config):
    with open_service(tmp_path, config) as service:
        service.record(verdict("block", age=5), latest=True)
        service.record(latest, latest=True)

        assert scrape(service, "presync_app_decision") == [(SHOP | {"decision": latest.decision}, 1)]
        assert scrape(service, "presync_app_held") == []
        assert scrape(service, "presync_app_held_since_timestamp_seconds") == []
        assert ({"engine": "argocd"}, bool(latest.override)) in scrape(service, "presync_overrides_total")


def test_past_the_limit_on_series_held_apps_are_the_ones_kept(tmp_path):
    with open_service(tmp_path, {"service": {"maxAppSeries": 1}}) as service:
        for decision, app in (("allow", "a"), ("block", 'z"\n\\'), ("warn", "b")):
            service.record(verdict(decision, app), latest=True)

        assert [labels["app"] for labels, _ in scrape(service, "presync_app_decision")] == ['z"\n\\']
        assert scrape(service, "presync_apps_omitted") == [({}, 2)]


def test_a_forgotten_app_leaves_the_metrics(tmp_path):
    with open_service(tmp_path) as service:
        service.record(verdict("block", "team/fleet", engine="flux"), latest=True)
        client = client_of(service)

        response = client.delete("/v1/apps/flux/team/fleet", headers={"Authorization": f"Bearer {TOKEN}"})

        assert response.status_code == 204
        assert scrape(service, "presync_app_decision") == []


def test_counters_start_at_zero_and_count_what_is_recorded(tmp_path):
    with open_service(tmp_path) as service:
        assert ({"engine": "flux", "decision": "error"}, 0) in scrape(service, "presync_verdicts_total")

        service.record(verdict("error", engine="flux", unchecked=(Unchecked(None, "why"),) * 2), latest=False)
        service.metrics.disagreement("Deployment")

        assert ({"engine": "flux", "decision": "error"}, 1) in scrape(service, "presync_verdicts_total")
        assert ({"engine": "flux"}, 2) in scrape(service, "presync_unchecked_total")
        assert scrape(service, "presync_disagreements_total") == [({"kind": "Deployment"}, 1)]


def test_a_failure_is_logged_by_its_place_and_never_by_its_text(tmp_path, caplog):
    quoted = "hunter2"
    with open_service(tmp_path) as service, caplog.at_level(logging.ERROR):
        app = create_app(service)
        app.add_url_rule("/broken", "broken", lambda: {}[quoted])
        response = app.test_client().get("/broken")

    line = JsonFormatter().format(caplog.records[0])
    assert (response.status_code, response.mimetype) == (500, "application/problem+json")
    assert json.loads(line)["exception"] == "KeyError"
    assert "test_metrics.py" in json.loads(line)["stack"][-1]
    assert quoted not in line + response.text
