"""Faults that people have reported, each with the real API server's word on it.

The Job and the claim template with a chart version are among the tests of remedies.
"""

import pytest

from presync.model.paths import replaced
from presync.state.client import ApiError
from tests.support.checks import found
from tests.support.kubelet import is_ready
from tests.support.objects import budget, claim, pod, service, workload
from tests.support.programs import eventually
from tests.support.rehearsal import rehearsal

WEB = {"app": "web"}


@pytest.fixture
def app(plane, namespace):
    with rehearsal(plane, namespace) as started:
        yield started


def accepts(app, objects, mode="client"):
    return app.sync(objects, mode, "--dry-run=server", check=False).returncode == 0


def bind(app, mode="client"):
    app.sync([claim()], mode)
    eventually(lambda: app.claims()["data"]["status"]["phase"] == "Bound", "the claim to be bound")


@pytest.mark.parametrize(("mode", "findings"), [("server", [("invalid-merge", "web")]), ("client", [])])
def test_recreate_over_a_defaulted_strategy_fails_only_server_side(app, mode, findings):
    app.sync([workload("web", WEB)], mode)
    desired = [workload("web", WEB, strategy={"type": "Recreate"})]
    assert found(app.check(desired, mode)) == findings
    assert accepts(app, desired, mode) == (not findings)


def test_a_headless_service_that_becomes_a_load_balancer_blocks_the_whole_app(app):
    app.sync([workload("web", WEB), service("web", WEB, clusterIP="None")])
    desired = [workload("web", WEB, image="shop:2"), service("web", WEB, type="LoadBalancer")]
    verdict = app.check(desired)
    assert (verdict["decision"], found(verdict)) == ("block", [("immutable-field", "web")])
    (finding,) = verdict["findings"]
    assert "second Service under a new name" in finding["remedy"]["summary"]
    assert finding["remedy"]["commands"] == []
    assert "half upgraded" in finding["notes"][-1]
    assert not accepts(app, desired)
    assert accepts(app, [service("web-public", WEB, type="LoadBalancer")])


@pytest.mark.parametrize("mode", ["client", "server"])
def test_a_bound_claim_keeps_its_volume_name_unless_the_manifest_clears_it(app, mode):
    bind(app, mode)
    assert app.check([claim()], mode)["decision"] == "allow"
    assert accepts(app, [claim()], mode)
    assert [each["field"] for each in app.blocks([claim(volumeName="")], mode)] == ["spec.volumeName"]
    assert not accepts(app, [claim(volumeName="")], mode)


def test_force_on_a_bound_claim_is_data_loss(app):
    bind(app)
    desired, uid = [claim(accessModes=["ReadWriteMany"])], app.claims()["data"]["metadata"]["uid"]
    (finding,) = app.check(desired, "client", "--force")["findings"]
    assert (finding["rule"], finding["severity"]) == ("destructive-replace", "block")
    assert (finding["remedy"]["disruption"], finding["remedy"]["commands"]) == ("data-loss", [])
    app.sync(desired, "client", "--force", "--timeout=2m")
    assert app.claims()["data"]["metadata"]["uid"] != uid


def test_force_on_a_service_with_no_ports_deletes_it_and_cannot_create_it(app):
    app.sync([service("web", WEB)])
    desired = [replaced(service("web", WEB), ("spec", "ports"), None)]
    (finding,) = app.check(desired, "client", "--force")["findings"]
    assert (finding["rule"], finding["severity"]) == ("destructive-replace", "block")
    assert "the create fails" in finding["message"]
    before = app.list("services", "api/v1")
    assert app.sync(desired, "client", "--force", check=False).returncode != 0
    # kubectl tries to put the old object back. Either way the Service that clients knew is gone.
    assert before[0]["metadata"]["uid"] not in [
        each["metadata"]["uid"] for each in app.list("services", "api/v1")
    ]


def test_a_service_for_one_pod_and_one_with_no_selector_are_allowed(app):
    database = workload("db", WEB, kind="StatefulSet", replicas=2)
    app.install([database, service("first", WEB), service("manual", WEB)])
    desired = [
        database,
        service("first", {"statefulset.kubernetes.io/pod-name": "db-0"}),
        service("manual", None),
    ]
    assert app.check(desired)["decision"] == "allow"
    app.sync(desired)

    def targets():
        slices = app.list("endpointslices", "apis/discovery.k8s.io/v1")
        first = (each for each in slices if each["metadata"]["name"].startswith("first-"))
        return [endpoint["targetRef"]["name"] for each in first for endpoint in each["endpoints"] or ()]

    eventually(lambda: targets() == ["db-0"], "the Service to select one Pod")


def test_a_second_budget_does_stop_evictions(app):
    app.install([workload("web", WEB, replicas=2), budget("one", WEB)])
    assert found(app.check([workload("web", WEB, replicas=2), budget("two", WEB)])) == [
        ("budget-overlap", "two")
    ]
    app.sync([budget("two", WEB)])
    name = app.pods()[0]["metadata"]["name"]
    path = f"/api/v1/namespaces/{app.namespace}/pods/{name}/eviction"
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    with pytest.raises(ApiError, match="more than one PodDisruptionBudget"):
        app.plane.client.request("POST", path, body=eviction)


def test_a_daemon_set_does_delete_the_bare_pod_that_it_selects(app):
    app.sync([pod("debug", WEB)])
    desired = [workload("agent", WEB, kind="DaemonSet")]
    eventually(lambda: is_ready(app.pods()[0]), "the Pod to run")
    assert found(app.check(desired), "block") == [("selector-overlap", "agent")]
    app.install(desired)
    assert "debug" not in [each["metadata"]["name"] for each in app.pods()]
