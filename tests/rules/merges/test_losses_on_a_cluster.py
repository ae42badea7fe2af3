"""`lossy-merge` beside what the real kubectl and Helm then store."""

import pytest

from presync.model.paths import replaced
from tests.rules.merges.engines import MAIN, variables, web
from tests.support.checks import as_text
from tests.support.objects import job, secret, service

RULE = "lossy-merge"
CLIENT_SIDE = pytest.mark.parametrize("app", ["client", "helm3"], indirect=True)
HELM_3 = pytest.mark.parametrize("app", ["helm3"], indirect=True)
TCP, UDP = ({"name": name.lower(), "port": 53, "protocol": name} for name in ("TCP", "UDP"))
SIDECAR = {"name": "extra", "image": "extra:1"}


def main(app):
    return app.get("deployment", "web", *MAIN)


def ports(*names):
    return [{"name": name, "containerPort": 8082} for name in names]


def dns(*listed):
    return service("dns", {"app": "dns"}, ports=[*listed, {"name": "metrics", "port": 9153}])


@CLIENT_SIDE
def test_dropping_one_of_two_ports_takes_the_probes_port_unless_the_object_is_replaced(app):
    probe = {"tcpSocket": {"port": "metrics"}}
    old, new = (
        web(ports=listed, readinessProbe=probe) for listed in (ports("main", "metrics"), ports("metrics"))
    )
    app.sync([old])
    finding = app.finding([new], RULE, severity="block")
    assert "readinessProbe of container main" in finding["notes"][0]
    app.sync([new])
    assert "ports" not in main(app)

    app.kubectl("delete", "deployment/web")
    app.sync([old])
    if app.mode == "helm3":
        assert app.findings([new], "--force") == []
        app.sync([new], "--force")
    else:
        app.kubectl("replace", "-f", "-", stdin=as_text([new]))
    assert [port["name"] for port in main(app)["ports"]] == ["metrics"]
    assert app.findings([new]) == []


@CLIENT_SIDE
def test_a_service_does_not_gain_udp_beside_tcp_and_loses_both_with_either(app):
    def names():
        return [port["name"] for port in app.get("service", "dns", "spec", "ports")]

    app.sync([dns(TCP)])
    finding = app.finding([dns(TCP, UDP)], RULE)
    app.sync([dns(TCP, UDP)])
    assert names() == ["tcp", "metrics"]
    app.plane.run(finding["remedy"]["after"])
    assert names() == ["tcp", "udp", "metrics"]
    assert app.findings([dns(TCP, UDP)]) == []

    assert app.finding([dns(TCP)], RULE, severity="block")["notes"] == [
        "The Service stops serving port 53/TCP."
    ]
    app.sync([dns(TCP)])
    assert names() == ["metrics"]


def test_a_variable_goes_with_its_twin(app):
    app.sync([web(env=variables("MODE=a", "MODE=b", "PORT=1"))])
    tidied = [web(env=variables("MODE=b", "PORT=1"))]
    finding = app.finding(tidied, RULE)
    app.sync(tidied)
    assert main(app)["env"] == variables("PORT=1")
    app.plane.run(finding["remedy"]["after"])
    assert main(app)["env"] == variables("MODE=b", "PORT=1")


@HELM_3
def test_what_a_failed_upgrade_applied_stays_until_it_is_patched_out(app):
    app.sync([web(), job()])
    failed = web(command=["sleep"], env=variables("A=1"), pod={"terminationGracePeriodSeconds": 5})
    failed["spec"]["template"]["spec"]["containers"].append(SIDECAR)
    app.sync([failed, job(image="migrate:2")], succeeds=False)
    app.kubectl("set", "env", "deployment/web", "-c", "main", "BY_HAND=1")

    finding = app.finding([web(), job()], RULE)
    for left in ("containers[extra]", "command", "env[A]", "terminationGracePeriodSeconds"):
        assert left in finding["message"]
    app.sync([web(), job()])
    assert main(app)["command"] == ["sleep"]

    app.plane.run(finding["remedy"]["commands"])
    spec = app.get("deployment", "web", *MAIN[:3])
    assert [each["name"] for each in spec["containers"]] == ["main"]
    assert (main(app).get("command"), main(app)["env"]) == (None, variables("BY_HAND=1"))
    assert (spec["terminationGracePeriodSeconds"], finding["remedy"]["disruption"]) == (30, "rolling-restart")


@pytest.mark.parametrize("app", ["helm4"], indirect=True)
def test_server_side_helm_removes_what_a_failed_upgrade_applied(app):
    app.sync([web(), job()])
    app.sync([web(command=["sleep"]), job(image="migrate:2")], succeeds=False)
    assert app.findings([web(), job()]) == []
    app.sync([web(), job()])
    assert "command" not in main(app)


def test_without_the_annotation_an_apply_removes_nothing(app):
    mounted = {"volumeMounts": [{"name": "cache", "mountPath": "/cache"}], "args": ["--old"]}
    old = web(pod={"volumes": [{"name": "cache", "emptyDir": {}}]}, **mounted)
    app.create([old, service("web", {"app": "web", "track": "old"})])
    assert app.findings([replaced(old, (*MAIN, "image"), "web:2")]) == []

    new = [web("web:2"), service("web", {"app": "web"})]
    findings = app.findings(new)
    assert [each["rule"] for each in findings] == [RULE, RULE]
    app.plane.run(command for each in findings for command in each["remedy"]["commands"])
    app.sync(new)
    assert main(app)["args"] == ["--old"]
    app.plane.run(command for each in findings for command in each["remedy"]["after"])
    assert main(app).keys().isdisjoint(mounted)
    assert app.get("service", "web", "spec", "selector") == {"app": "web"}


@pytest.mark.parametrize("app", ["server"], indirect=True)
def test_an_earlier_manager_keeps_what_the_engine_drops(app):
    old = web(replicas=2, env=variables("OLD=1", "KEPT=1"))
    app.plane.apply([old], "-n", app.namespace, "--server-side", "--field-manager=old-pipeline")
    app.sync([old])
    new = [web(env=variables("KEPT=1"))]
    finding = app.finding(new, RULE)
    assert (
        'env[OLD], which the manifest no longer has, because the field manager "old-pipeline"'
        in finding["message"]
    )
    app.sync(new)
    assert main(app)["env"] == variables("OLD=1", "KEPT=1")
    app.plane.run(finding["remedy"]["commands"])
    assert main(app)["env"] == variables("KEPT=1")


def test_a_dropped_service_account_stays_through_its_alias(app):
    app.sync([web(pod={"serviceAccountName": "admin"})])
    finding = app.finding([web("web:2")], RULE)
    app.sync([web("web:2")])
    assert app.get("deployment", "web", *MAIN[:3], "serviceAccountName") == "admin"
    app.plane.run(finding["remedy"]["after"])
    assert app.get("deployment", "web", *MAIN[:3], "serviceAccountName") is None


@pytest.mark.parametrize("app", ["client", "server"], indirect=True)
def test_a_key_that_leaves_string_data_stays_in_data(app):
    login = secret("correct-horse")
    app.sync([replaced(login, ("stringData", "token"), "revoked-token")])
    assert app.findings([replaced(login, ("stringData", "token"), "another-token")]) == []
    finding = app.finding([login], RULE)
    app.sync([login])
    assert app.get("secret", "login", "data").keys() == {"password", "token"}
    app.plane.run(finding["remedy"]["commands"])
    assert app.get("secret", "login", "data").keys() == {"password"}


@pytest.mark.parametrize("app", ["client"], indirect=True)
def test_no_command_removes_a_leftover_key_that_pods_still_ask_for(app):
    login = secret("correct-horse")
    user = web(env=[{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "login", "key": "token"}}}])
    app.sync([replaced(login, ("stringData", "token"), "needed-token"), user])
    finding = app.finding([login, user], RULE)
    assert "Deployment web" in finding["remedy"]["summary"]
    assert not finding["remedy"].get("commands")


@HELM_3
def test_helm_does_not_restore_a_custom_resource(app, sprocket):
    app.sync([sprocket(size=1, colour="red")])
    app.patch("sprocket/one", {"spec": {"colour": "#f00"}}, "sprocket-operator", "merge")
    assert app.findings([sprocket(size=1, colour="red")]) == []
    app.patch("sprocket/one", {"spec": {"size": 9}}, style="merge")
    finding = app.finding([sprocket(size=1, colour="red")], RULE)
    app.sync([sprocket(size=1, colour="red")])
    assert app.get("sprocket", "one", "spec", "size") == 9
    app.plane.run(finding["remedy"]["commands"])
    assert app.get("sprocket", "one", "spec") == {"size": 1, "colour": "#f00"}


@HELM_3
def test_a_field_that_the_crd_lacks_is_reported_in_the_sync_that_brings_it(app, sprocket):
    app.sync([sprocket(size=1)])
    newer = {"shape": "round", "parts": [{"name": "a", "weight": 2}]}
    finding = app.finding([sprocket(size=1, **newer)], RULE)
    assert "spec.shape and spec.parts[0].weight" in finding["message"]
    app.sync([sprocket(size=1, **newer)])
    assert app.get("sprocket", "one", "spec") == {"size": 1, "parts": [{"name": "a"}]}
    assert app.findings([sprocket(size=2, **newer)]) == []
