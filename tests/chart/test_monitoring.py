"""The dashboard and the alerts, against a real Prometheus that scrapes the real service."""

import contextlib
import json
import re
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from string import Template

import pytest
import urllib3
import yaml
from cryptography import x509

from presync.gates.argocd.admission.certificates import self_signed
from presync.model.findings import Finding, Severity, Unchecked
from presync.model.verdict import Failure, Verdict
from tests.support.objects import manifest
from tests.support.programs import EXAMPLES, ROOT, eventually, free_port, program, running
from tests.support.service import TOKEN, open_service, serve

DASHBOARD = ROOT / "config" / "grafana" / "presync.json"
ALERTS = ROOT / "config" / "prometheus" / "alerts.yaml"
STORY = EXAMPLES / "selector-change"

BOARD = json.loads(DASHBOARD.read_bytes())
PANELS = {panel["title"]: panel["targets"] for panel in BOARD["panels"] if panel["type"] != "row"}
RULES = {
    rule["alert"]: rule for group in yaml.safe_load(ALERTS.read_bytes())["groups"] for rule in group["rules"]
}
HELD_SINCE = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=2)
EVERY_APP = {"engine": ".*", "cluster": ".*", "namespace": ".*", "__rate_interval": "10m", "__range": "1h"}
#: Series that appear only with a fault which this test does not bring about.
RARE = ("presync_disagreements_total", 'status=~"5.."', 'status="429"')


class Prometheus:
    def __init__(self, url):
        self.url = url

    def api(self, path, **fields):
        answer = urllib3.request("GET", f"{self.url}/api/v1/{path}", fields=fields, timeout=60).json()
        assert answer["status"] == "success", answer
        return answer["data"]

    def query(self, expression, **variables):
        filled = Template(expression).substitute(EVERY_APP | variables)
        return [
            (each["metric"], float(each["value"][1])) for each in self.api("query", query=filled)["result"]
        ]

    def panel(self, title, **variables):
        return self.query(PANELS[title][0]["expr"], **variables)

    def alerts(self):
        return {alert["labels"]["alertname"]: alert for alert in self.api("alerts")["alerts"]}

    def await_scrape(self):
        now = time.time()

        def scraped():
            with contextlib.suppress(urllib3.exceptions.HTTPError, ValueError):
                return self.query(f"timestamp(up) > {now} and up == 1")

        eventually(scraped, "a scrape")


@contextlib.contextmanager
def scraping(service, directory):
    job = {
        "job_name": "presync",
        "authorization": {"credentials": TOKEN},
        "static_configs": [{"targets": [service.url.removeprefix("http://")]}],
    }
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [job],
    }
    (directory / "prometheus.yaml").write_text(yaml.safe_dump(settings))
    address = f"127.0.0.1:{free_port()}"
    argv = [
        program("services", "prometheus"),
        "--config.file=prometheus.yaml",
        f"--web.listen-address={address}",
    ]
    with running(argv, directory / "prometheus.log", cwd=directory):
        yield Prometheus(f"http://{address}")


def record_gates_verdicts(state):
    """What the engines' doors would have left in the database before a restart."""
    block, warn = (
        Finding("immutable-field", each, None, "it is refused") for each in (Severity.BLOCK, Severity.WARN)
    )
    place = {"engine": "argocd", "cluster": "in-cluster", "namespace": "prod"}
    with open_service(state) as service:
        for verdict in (
            Verdict("shop", "a", findings=(block,), created_at=HELD_SINCE, **place),
            Verdict("shop", "b", findings=(block,), **place),
            Verdict("blog", findings=(warn,), unchecked=(Unchecked(None, "unread"),), **place),
            Verdict("docs", **place),
            Verdict(
                "infra/apps", engine="flux", cluster="edge", namespace="infra", error=Failure("no render")
            ),
        ):
            service.record(verdict, latest=True)


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    directory = tmp_path_factory.mktemp("monitoring")
    record_gates_verdicts(directory / "state")
    # The service forgets an app whose Application is gone.
    applications = [
        manifest("argoproj.io/v1alpha1", "Application", name, metadata={"namespace": "argocd"})
        for name in ("shop", "blog", "docs")
    ]
    (directory / "applications.yaml").write_text(yaml.safe_dump_all(applications))
    saved = [f"--against={path}" for path in (STORY / "release-1", directory / "applications.yaml")]
    pem = directory / "tls.pem"
    pem.write_bytes(self_signed(x509.SubjectAlternativeName([x509.DNSName("presync")]), timedelta(days=1)))
    admission = {"mode": "gate", "bind": "127.0.0.1:0", "certFile": str(pem), "keyFile": str(pem)}
    config = {"argocd": {"url": f"http://127.0.0.1:{free_port()}", "admission": admission}}
    with (
        serve(*saved, config=config, state=directory / "state") as service,
        scraping(service, directory) as prometheus,
    ):
        for _ in range(2):
            prometheus.await_scrape()
            assert service.check(STORY / "release-2")["decision"] == "block"
            assert service.post("/v1/flux/events", token="wrong", json={}).status == 401
        prometheus.await_scrape()
        yield service, prometheus


@pytest.fixture
def prometheus(watched):
    return watched[1]


def test_the_committed_dashboard_is_current():
    made = subprocess.run(
        [sys.executable, ROOT / "scripts" / "make_dashboard.py"], capture_output=True, check=True
    )
    assert made.stdout == DASHBOARD.read_bytes(), (
        "run scripts/make_dashboard.py > config/grafana/presync.json"
    )


def test_the_manual_lists_every_alert_and_metric(watched):
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    exported = re.findall(r"# TYPE (presync_\w+)", watched[0].get("/metrics").data.decode())
    documented = re.findall(r"^\| `(presync_\w+)`", manual, re.MULTILINE)
    assert set(documented) == {name for name in exported if not name.endswith("_created")}
    assert set(re.findall(r"`(Presync[A-Z]\w+)`", manual)) == set(RULES)


@pytest.mark.parametrize("title", PANELS)
def test_every_query_of_a_panel_has_data(prometheus, title):
    for target in PANELS[title]:
        assert prometheus.query(target["expr"].removesuffix(" or vector(0)")), target["expr"]


def test_every_variable_has_choices(prometheus):
    for variable in BOARD["templating"]["list"][1:]:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        assert prometheus.api(f"label/{label}/values", **{"match[]": metric})


def test_the_dashboard_says_which_apps_are_held_since_when_and_why(prometheus):
    held = {
        labels["app"]: (labels["rule"], since)
        for labels, since in prometheus.panel("Held apps: why, and since when")
    }
    assert held.keys() == {"shop", "infra/apps"}
    assert held["shop"] == ("immutable-field", HELD_SINCE.timestamp() * 1000)
    assert held["infra/apps"][0] == "error"
    assert prometheus.panel("Held apps") == [({}, 2)]
    assert prometheus.panel("Held apps", cluster="edge") == [({}, 1)]
    assert prometheus.panel("Held apps", namespace="none") == [({}, 0)]


@pytest.mark.parametrize("name", RULES)
def test_every_alert_runs_on_series_that_the_service_exports(watched, name):
    service, prometheus = watched
    prometheus.query(RULES[name]["expr"])
    selectors = re.findall(r"\b((?:presync_\w+|up))(\{[^}]*\})?", RULES[name]["expr"])
    assert selectors
    for metric, matchers in selectors:
        if any(rare in metric + matchers for rare in RARE):
            assert f"# TYPE {metric} " in service.get("/metrics").data.decode()
        else:
            assert prometheus.query(metric + matchers), metric + matchers


def test_only_the_alerts_whose_cause_is_there_go_off(prometheus):
    expected = {"PresyncAppHeld", "PresyncFluxEventsRefused"}
    expected |= {"PresyncArgoCDUnreachable", "PresyncAdmissionCertificateExpiring"}
    assert {name for name, rule in RULES.items() if prometheus.query(rule["expr"])} == expected
    held = eventually(lambda: prometheus.alerts().get("PresyncAppHeld"), "the alert")
    assert held["state"] == "firing"
    assert re.fullmatch(r"shop has been held for 2h .* \(immutable-field\)", held["annotations"]["summary"])


def test_a_service_that_stops_raises_the_alarm(watched):
    """Keep this last: the others share the service."""
    service, prometheus = watched
    service.process.terminate()
    eventually(lambda: "PresyncDown" in prometheus.alerts(), "the alert")
    assert prometheus.panel("Replicas up") == [({}, 0)]
