import json
import subprocess

import pytest

from presync.model.paths import replaced
from presync.model.secrets import encode
from tests.support.objects import budget, claim, config_map, job, manifest, secret, service, workload
from tests.support.programs import eventually, helm

WEB = {"app": "web"}
DEPLOYMENT = workload("web", WEB, replicas=2)
POD_SPEC = ("spec", "template", "spec")
CONTAINER = (*POD_SPEC, "containers", 0)


def test_a_job_with_a_new_image_is_recreated_alone(app):
    app.install([DEPLOYMENT, job(image="migrate:1")])
    eventually(lambda: app.list("jobs", "apis/batch/v1")[0]["status"].get("active"), "the Job to run")
    outcome = app.follow([DEPLOYMENT, job(image="migrate:2")])
    (finding,) = outcome.findings
    assert finding["field"] == "spec.template.spec.containers[0].image"
    assert all(way in finding["remedy"]["summary"] for way in ("new name", "hook", "this Job alone"))
    assert (outcome.disruptions, outcome.kept) == ({"migrate": "downtime"}, {"web"})


def test_sealed_configuration_is_replaced_under_running_pods_and_no_secret_is_shown(app):
    def sealed(value):
        return [
            DEPLOYMENT,
            config_map(data={"mode": value}, immutable=True),
            secret(value[::-1], immutable=True),
        ]

    app.install(sealed("drowssap-dlo"))
    outcome = app.follow(sealed("drowssap-wen"))
    assert (outcome.disruptions, outcome.kept) == ({"settings": "none", "login": "none"}, {"web"})
    assert [finding["field"] for finding in outcome.findings] == ["data[mode]", "data[password]"]
    shown = json.dumps(outcome.findings)
    assert "drowssap-wen" in shown
    assert not any(value in shown or encode(value) in shown for value in ("old-password", "new-password"))


def test_a_sealed_secret_with_keys_of_its_own_is_not_deleted(app):
    app.kubectl("create", "secret", "generic", "login", "--from-literal=token=issued-once")
    app.sync([secret("first", immutable=True)])
    (finding,) = app.blocks([secret("second", immutable=True)])
    assert finding["remedy"]["commands"] == []
    assert "lacks token" in finding["remedy"]["summary"]


def test_a_binding_changes_its_role_with_no_moment_without_rights(app):
    group = "rbac.authorization.k8s.io"
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]
    roles = [manifest(f"{group}/v1", "Role", name, rules=rules) for name in ("old", "new")]

    def binding(role):
        subjects = [{"kind": "ServiceAccount", "name": "web"}, {"kind": "Group", "name": "team:a,b"}]
        return manifest(
            f"{group}/v1",
            "RoleBinding",
            "web",
            subjects=subjects,
            roleRef={"apiGroup": group, "kind": "Role", "name": role},
        )

    def bindings():
        return {
            each["roleRef"]["name"]: each["subjects"] for each in app.list("rolebindings", f"apis/{group}/v1")
        }

    app.sync([*roles, binding("old")])
    (finding,) = app.blocks([*roles, binding("new")])
    app.plane.run(finding["remedy"]["commands"])
    assert {each["name"] for each in bindings()["old"]} == {"web", "team:a,b"}
    app.sync([*roles, binding("new")])
    app.plane.run(finding["remedy"]["after"])
    assert bindings().keys() == {"new"}


def test_a_storage_class_is_replaced_and_its_claims_stay(app):
    def objects(disk):
        fields = {"provisioner": "storage.test", "parameters": {"disk": disk}}
        return [
            manifest("storage.k8s.io/v1", "StorageClass", app.namespace, **fields),
            claim(storageClassName=app.namespace),
        ]

    app.install(objects("slow"))
    assert app.follow(objects("fast")).disruptions == {app.namespace: "none"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (DEPLOYMENT, workload("web", WEB, replicas=2, strategy={"type": "Recreate"})),
        (
            workload("web", WEB, kind="StatefulSet"),
            workload("web", WEB, kind="StatefulSet", updateStrategy={"type": "OnDelete"}),
        ),
    ],
    ids=["Deployment", "StatefulSet"],
)
def test_a_leftover_rolling_update_is_patched_out_with_no_restart(app, old, new):
    app.install([old], "server")
    outcome = app.follow([new], "server")
    assert [finding["rule"] for finding in outcome.findings] == ["invalid-merge"]
    assert (outcome.disruptions, outcome.kept) == ({"web": "none"}, {"web"})


@pytest.mark.parametrize(
    ("path", "foreign", "wanted"),
    [
        ((*CONTAINER, "livenessProbe"), {"tcpSocket": {"port": 80}}, {"httpGet": {"port": 80}}),
        (
            (*CONTAINER, "env"),
            [{"name": "A", "value": "1"}, {"name": "POD", "value": "x"}],
            [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        ),
        (
            (*POD_SPEC, "volumes"),
            [{"name": "v", "emptyDir": {}}],
            [{"name": "v", "configMap": {"name": "v"}}],
        ),
        (
            (*CONTAINER, "ports"),
            [{"name": "http", "containerPort": 80}],
            [{"name": "http", "containerPort": 81}],
        ),
    ],
    ids=["probe", "env", "volume", "port"],
)
def test_a_foreign_field_is_patched_out_with_one_rolling_update(app, path, foreign, wanted):
    app.install([DEPLOYMENT, service("web", WEB)], "server")
    patch = [{"op": "add", "path": "".join(f"/{part}" for part in path), "value": foreign}]
    app.kubectl("patch", "deployment/web", "--type=json", "-p", json.dumps(patch))
    app.settle()
    outcome = app.follow([replaced(DEPLOYMENT, path, wanted)], "server")
    assert (outcome.disruptions, outcome.replaced, outcome.gaps) == (
        {"web": "rolling-restart"},
        {"web"},
        set(),
    )


def test_a_budget_that_was_created_by_hand_changes_its_limit(app):
    app.kubectl("create", "poddisruptionbudget", "web", "--selector=app=web", "--min-available=1")
    assert app.follow([budget("web", WEB, maxUnavailable=1)]).disruptions == {"web": "none"}


def test_helm_adopts_an_object_once_it_is_marked(app, tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    (tmp_path / "templates" / "settings.yaml").write_text(json.dumps(config_map()))
    argv = [helm(4), "install", "shop", tmp_path, "-n", app.namespace, "--kubeconfig", app.plane.kubeconfig]
    app.sync([config_map()])
    (finding,) = app.blocks(tmp_path, "helm")
    assert finding["rule"] == "ownership-conflict"
    assert subprocess.run(argv, capture_output=True).returncode != 0
    app.plane.run(finding["remedy"]["commands"])
    assert app.blocks(tmp_path, "helm") == []
    subprocess.run(argv, capture_output=True, check=True)
