"""`live-value-overwritten` beside what the real kubectl and Helm then do to the live value."""

import pytest

from presync.model import secrets
from tests.rules.merges.engines import MAIN, variables, web
from tests.support.checks import as_text, found
from tests.support.objects import autoscaler, config_map, cron_job, manifest, with_spec
from tests.support.programs import eventually

RULE = "live-value-overwritten"
EVERY_MODE = pytest.mark.parametrize("app", ["client", "server", "helm3", "helm4"], indirect=True)
#: It has no metrics, so the count is the tests' own to set.
SCALER = autoscaler("web")


def replicas(app):
    return app.get("deployment", "web", "spec", "replicas")


@EVERY_MODE
def test_a_new_image_also_resets_the_count(app):
    app.sync([web(replicas=1), SCALER])
    app.kubectl("scale", "deployment/web", "--replicas=3")
    finding = app.finding([web("web:2", replicas=1), SCALER], RULE)
    assert "from 3 to 1, while HorizontalPodAutoscaler web scales it" in finding["message"]
    app.sync([web("web:2", replicas=1), SCALER])
    assert replicas(app) == 1


@pytest.mark.parametrize("app", ["client", "server"], indirect=True)
def test_the_first_sync_without_replicas_drops_to_one_unless_the_remedy_is_followed(app):
    app.sync([web(replicas=3)])
    finding = app.finding([web(), SCALER], RULE)
    assert "removes `replicas`, which resets the count from 3 to 1" in finding["message"]
    app.sync([web(), SCALER])
    assert replicas(app) == 1

    app.sync([web(replicas=3), SCALER])
    app.plane.run(app.finding([web(), SCALER], RULE)["remedy"]["commands"])
    assert app.findings([web(), SCALER]) == []
    app.sync([web(), SCALER])
    assert replicas(app) == 3


@pytest.mark.parametrize("app", ["helm3"], indirect=True)
def test_a_chart_that_looks_the_count_up_keeps_it(app):
    app.sync([web(replicas=1), SCALER])
    app.kubectl("scale", "deployment/web", "--replicas=3")
    lookup = '{{ dig "spec" "replicas" 1 (lookup "apps/v1" "Deployment" .Release.Namespace "web") }}'
    text = as_text([web("web:2", replicas="COUNT"), SCALER]).replace('"COUNT"', lookup)
    (app.release.chart / "templates" / "all.yaml").write_text(text)
    assert found(app.release.verdict()) == []
    assert app.release.helm("upgrade", "shop", app.release.chart).returncode == 0
    assert replicas(app) == 3


@EVERY_MODE
def test_hotfixes_are_undone_unless_the_manifest_takes_them_in(app):
    def objects(mode="fast", image="web:1", suspend=False, count=1):
        tidy = with_spec(cron_job(), suspend=suspend)
        return [config_map(data={"mode": mode}), web(image, replicas=count), tidy]

    app.sync(objects())
    app.patch("configmap/settings", {"data": {"mode": "safe", "extra": "stays"}})
    app.patch("cronjob/tidy", {"spec": {"suspend": True}})
    app.kubectl("set", "image", "deployment/web", "main=web:fixed")
    app.kubectl("set", "env", "deployment/web", "DEBUG=1")
    app.kubectl("scale", "deployment/web", "--replicas=2")
    app.kubectl("rollout", "restart", "deployment/web")

    changes = {
        (each["rule"], each["severity"], change["field"], change["old"], change["new"])
        for each in app.findings(objects())
        for change in each["changes"]
    }
    assert changes == {
        (RULE, "warn", "data[mode]", "safe", "fast"),
        (RULE, "warn", "spec.replicas", 2, 1),
        (RULE, "warn", "spec.suspend", True, False),
        (RULE, "warn", "spec.template.spec.containers[0].image", "web:fixed", "web:1"),
    }
    assert app.findings(objects("safe", "web:fixed", suspend=True, count=2)) == []
    app.sync(objects())
    assert app.get("configmap", "settings", "data") == {"mode": "fast", "extra": "stays"}
    assert app.get("deployment", "web", *MAIN, "image") == "web:1"
    assert app.findings(objects("slow", "web:2", count=4)) == []


@pytest.mark.parametrize("app", ["client", "server"], indirect=True)
def test_a_stand_in_empties_what_a_controller_wrote_into_a_secret(app):
    def certificate(**fields):
        return manifest("v1", "Secret", "tls", **fields)

    written = secrets.encode("written-by-the-controller")
    app.sync([certificate(data={"ca.crt": ""})])
    app.patch("secret/tls", {"data": {"ca.crt": written}}, "cainjector")
    finding = app.finding([certificate(data={"ca.crt": ""})], RULE)
    assert "cainjector" in finding["message"]
    assert finding["changes"] == [{"field": "data[ca.crt]", "old": "(hidden)", "new": "(hidden)"}]
    app.sync([certificate(data={"ca.crt": ""})])
    assert app.get("secret", "tls", "data", "ca.crt") == ""

    app.sync([certificate()])
    app.patch("secret/tls", {"data": {"ca.crt": written}}, "cainjector")
    assert app.findings([certificate(type="Opaque")]) == []


@pytest.mark.parametrize("app", ["helm3"], indirect=True)
def test_a_probe_that_was_taken_out_by_hand_comes_back(app):
    probed = web(livenessProbe={"tcpSocket": {"port": 80}})
    app.sync([probed])
    removal = [{"op": "remove", "path": "/spec/template/spec/containers/0/livenessProbe"}]
    app.patch("deployment/web", removal, style="json")
    assert "livenessProbe" in app.finding([probed], RULE)["message"]
    app.sync([probed])
    assert app.get("deployment", "web", *MAIN, "livenessProbe")


@pytest.mark.parametrize("app", ["helm3"], indirect=True)
def test_a_replacement_drops_what_a_patch_would_keep(app):
    app.sync([web()])
    eventually(lambda: app.get("deployment", "web", "status", "observedGeneration"), "its controller")
    assert app.findings([web("web:2")], "--force") == []
    app.kubectl("set", "env", "deployment/web", "DEBUG=1")
    assert app.findings([web("web:2")]) == []
    assert "env[DEBUG]" in app.finding([web("web:2")], RULE, "--force")["message"]
    assert app.findings([web("web:2", env=variables("DEBUG=1"))], "--force") == []
    app.sync([web("web:2")], "--force")
    assert app.get("deployment", "web", *MAIN, "env") is None


@pytest.mark.parametrize("app", ["server", "helm3"], indirect=True)
def test_a_hotfix_by_kubectl_apply_counts_over_another_engine(app):
    app.sync([web()])
    app.plane.apply([web("web:fixed")], "-n", app.namespace)
    assert "kubectl-client-side-apply" in app.finding([web()], RULE)["message"]
