"""What `lossy-merge` blocks, and what it passes."""

from functools import partial

import pytest

from presync.engines.helm import HelmApplier
from presync.engines.kubectl import KubectlApplier
from presync.model.apply import Method
from presync.model.objects import LAST_APPLIED, dig
from presync.model.paths import replaced
from presync.model.workloads import pod_template_path
from presync.state.releases import release_secret
from tests.rules.merges.engines import MAIN, variables, web
from tests.rules.merges.saved import applied, edited, findings, outcomes
from tests.support.checks import offline, saved
from tests.support.junk import paths, run_rules
from tests.support.objects import config_map, cron_job, manifest, secret, service, workload

RULE = "lossy-merge"
APP = {"app": "web"}
HTTP, ADMIN = ({"name": name, "containerPort": 8080} for name in ("http", "admin"))
HELM_3 = partial(HelmApplier, "shop", "prod", major=3)


def severities(desired, live, applier=None):
    return [severity for severity, rule, _ in outcomes(desired, live, applier) if rule == RULE]


def revision(number, status, *objects):
    return release_secret("shop", "prod", objects, number=number, status=status, server_side=False)


@pytest.mark.parametrize(
    ("neighbour", "severity"),
    [
        (service("web", APP, "http"), "block"),
        (service("web", APP, 8080), "warn"),
        (service("web", {"app": "other"}, "http"), "warn"),
    ],
    ids=["by-name", "by-number", "other-pods"],
)
def test_a_lost_container_port_blocks_only_if_a_service_names_it(neighbour, severity):
    assert severities([web(ports=[HTTP])], [web(ports=[HTTP, ADMIN]), neighbour]) == [severity]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "CronJob"])
def test_a_sidecars_probe_counts_in_each_kind(kind):
    def with_sidecar(*ports):
        obj = cron_job() if kind == "CronJob" else workload("web", APP, kind=kind)
        sidecar = {"name": "proxy", "image": "proxy:1", "restartPolicy": "Always", "ports": list(ports)}
        sidecar["startupProbe"] = {"httpGet": {"port": "http"}}
        return replaced(obj, (*pod_template_path(obj), "spec", "initContainers"), [sidecar])

    assert severities([with_sidecar(HTTP)], [with_sidecar(HTTP, ADMIN)]) == ["block"]


def test_repeats_that_the_merge_keeps_are_no_fault():
    repeating = {"ports": [HTTP, HTTP | {"name": "quic", "protocol": "UDP"}], "env": variables("A=1", "A=2")}
    assert findings([web(**repeating)], []) == ()
    assert findings([web("web:2", **repeating)], [web(**repeating)]) == ()


def test_an_edit_that_lands_on_the_overridden_variable_is_lost():
    old, new = (web(env=variables("A=default", f"A={value}")) for value in ("old", "new"))
    assert outcomes([new], [old]) == [("warn", RULE, "spec.template.spec.containers[0].env[1].value")]


def test_server_side_apply_tells_protocols_apart():
    server = partial(KubectlApplier, Method.SERVER)
    old = web(ports=[HTTP, HTTP | {"name": "quic", "protocol": "UDP"}])
    assert findings([web(ports=[HTTP])], [applied(old, server)], server()) == ()


def test_a_port_that_was_lost_before_stops_no_later_sync():
    both = {"ports": [HTTP | {"protocol": "TCP"}, HTTP | {"name": "quic", "protocol": "UDP"}]}
    live = replaced(applied(web(**both)), (*MAIN, "ports"), [HTTP | {"protocol": "TCP"}])
    quic = service("web", APP, ports=[{"port": 443, "protocol": "UDP", "targetPort": "quic"}])
    assert outcomes([web("web:2", **both)], [live, quic]) == [
        ("note", RULE, "spec.template.spec.containers[0].ports[1]")
    ]


def test_what_a_webhook_or_a_controller_added_is_no_leftover():
    live = replaced(applied(web()), ("metadata", "annotations", LAST_APPLIED), None)
    containers = [*dig(live, *MAIN[:-1]), {"name": "mesh", "image": "mesh:1"}]
    live = edited(replaced(live, MAIN[:-1], containers), (*MAIN, "args"), ["--traced"], "tracing-operator")
    assert findings([web("web:2")], [live]) == ()


def test_a_leftover_of_any_failed_revision_is_found_without_its_secret_value():
    good, bad = secret("correct-horse"), secret("correct-horse") | {"data": {"token": "dG9wLXNlY3JldA=="}}
    history = [revision(1, "deployed", good), revision(2, "failed", bad), revision(3, "failed", good)]
    (finding,) = findings([good], [applied(bad, HELM_3), *history], HELM_3())
    assert (finding.rule, finding.field) == (RULE, "data[token]")
    assert finding.remedy.commands
    assert "dG9w" not in repr(finding)


def test_a_failed_upgrade_that_never_reached_the_object_leaves_nothing():
    history = [revision(1, "deployed", config_map()), revision(2, "failed", config_map(data={"new": "1"}))]
    assert findings([config_map()], [applied(config_map(), HELM_3), *history], HELM_3()) == ()
    half_applied = applied(config_map(data={"new": "1"}), HELM_3)
    assert outcomes([config_map()], [half_applied, *history], HELM_3()) == [("warn", RULE, "data[new]")]


def test_a_custom_resource_keeps_a_failed_upgrades_value_and_all_that_helm_adopts():
    def sized(size):
        return manifest("example.com/v1", "Widget", "one", spec={"size": size})

    kept = [("warn", RULE, "spec.size")]
    history = [revision(1, "deployed", sized(1)), revision(2, "failed", sized(2))]
    assert outcomes([sized(1)], [applied(sized(2), HELM_3), *history], HELM_3()) == kept
    assert outcomes([sized(3)], [applied(sized(2), HELM_3), *history], HELM_3()) == []
    others = revision(1, "deployed", config_map())
    assert outcomes([sized(1)], [applied(sized(2)), others], HELM_3(take_ownership=True)) == kept


def test_without_the_release_nothing_is_said_of_what_helm_removes():
    old = [web(args=["--old"]), manifest("example.com/v1", "Widget", "one", spec={"size": 1})]
    new = [web("web:2"), replaced(old[1], ("spec", "size"), 2)]
    live = [applied(obj, HELM_3) for obj in old]
    assert offline(new, live, applier=HELM_3(), rules=[RULE]).findings == ()


def test_a_leftover_is_still_found_after_a_later_upgrade_went_through():
    good, bad = web(), web(args=["--bad"])
    history = [revision(1, "superseded", good), revision(2, "failed", bad), revision(3, "deployed", good)]
    assert severities([web("web:2")], [applied(bad, HELM_3), *history], HELM_3()) == ["warn"]


def test_a_misplaced_field_is_dropped_only_where_the_engine_is_not_strict():
    misplaced = web(pod={"resources2": {"limits": {"cpu": 1}}}, tolerations=[{"operator": "Exists"}])
    (finding,) = findings([misplaced], [], HELM_3())
    assert "containers[main].tolerations" in finding.message
    assert findings([misplaced], []) == ()


def test_junk_in_any_field():
    full = web(
        replicas=2, ports=[HTTP, ADMIN], env=variables("A=1"), readinessProbe={"tcpSocket": {"port": "http"}}
    )
    for obj in (full, full | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}):
        live = edited(applied(obj), ("spec", "replicas"), 3)
        states = (saved([live]), saved([replaced(live, ("metadata", "annotations"), None)]))
        for path in paths(obj["spec"], ("spec",)):
            for state, junk in zip(states * 2, (None, "²", [[]], {"a": None}), strict=True):
                assert run_rules([replaced(obj, path, junk)], state, [RULE, "live-value-overwritten"])
