import json
from pathlib import Path

import pytest

from presync.config.clusters import ClusterSettings, StateSettings
from presync.config.render import RenderSettings
from presync.errors import StateError
from presync.model.secrets import encode
from presync.state.live import Cluster
from presync.state.snapshot import snapshot
from tests.support.checks import found, online, reasons, run_cli
from tests.support.objects import annotated, config_map, deployment, manifest, secret
from tests.support.proxies import api_proxy

PASSWORD = "correct-horse-battery"


@pytest.fixture
def take(plane, namespace, tmp_path):
    def taken(kubeconfig=None):
        result = run_cli("snapshot", "-n", namespace, "--kubeconfig", kubeconfig or plane.reader_kubeconfig)
        assert result.exit_code == 0, result.stderr
        path = tmp_path / "snapshot.yaml"
        path.write_text(result.stdout)
        return path

    return taken


@pytest.mark.parametrize("mode", ["client", "server"])
def test_a_snapshot_gives_the_clusters_verdict(plane, namespace, take, mode):
    plane.apply(
        [deployment(), config_map(immutable=True)], "-n", namespace, f"--server-side={mode == 'server'}"
    )
    desired = [
        deployment(image="web:2"),
        config_map(immutable=True, data={"mode": "slow"}),
        manifest("unserved.example.com/v1", "Widget", "one"),
    ]
    live = online(plane, desired, namespace, f"--apply-mode={mode}")
    saved = online(plane, desired, namespace, f"--apply-mode={mode}", f"--against={take()}")
    assert sorted(found(live, "block")) == [("immutable-field", "settings"), ("invalid-object", "one")]
    assert (saved["findings"], saved["actions"]) == (live["findings"], live["actions"])


def test_no_secret_value_is_saved_and_unknown_is_not_changed(plane, namespace, take):
    copied = {"backup.example.com/original": json.dumps({"password": PASSWORD}), "plain": PASSWORD}
    sealed = secret(PASSWORD, immutable=True)
    plane.apply([sealed, annotated(secret(PASSWORD, "copied"), copied)], "-n", namespace)
    saved = take()
    assert PASSWORD not in saved.read_text()
    assert encode(PASSWORD) not in saved.read_text()

    verdict = online(plane, [sealed], namespace, f"--against={saved}")
    assert verdict["decision"] == "allow"
    assert "no Secret values" in reasons(verdict)
    with_new_key = sealed | {"stringData": {"password": PASSWORD, "user": "shop"}}
    assert found(online(plane, [with_new_key], namespace, f"--against={saved}")) == [
        ("immutable-field", "login")
    ]


def test_what_a_snapshot_does_not_cover_is_not_taken_as_absent(plane, namespace, take):
    verdict = online(plane, [config_map()], "kube-public", f"--against={take()}")
    assert verdict["decision"] == "warn"
    assert f"covers only {namespace}" in reasons(verdict)

    only_namespaces = [{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["list"]}]
    verdict = online(
        plane, [config_map()], namespace, f"--against={take(plane.account(namespace, only_namespaces))}"
    )
    assert verdict["decision"] == "warn"
    assert "could not read this kind" in reasons(verdict)


def test_a_snapshot_of_format_1_still_opens():
    stored = Path(__file__).with_name("snapshot-format-1.json")
    desired = json.dumps(config_map(immutable=True, data={"mode": "slow"}))
    verdict = json.loads(
        run_cli("check", "-", "-n", "prod", "--against", stored, "-o", "json", stdin=desired).stdout
    )
    assert found(verdict) == [("immutable-field", "settings")]


def test_an_api_that_is_down_is_marked_unread_and_the_rest_is_saved(plane, namespace, tmp_path):
    def saved(part):
        proxy.fault = lambda exchange: part in exchange.path and exchange.refuse(503, "ServiceUnavailable")
        cluster = Cluster(ClusterSettings(name="test", kubeconfig=proxy.kubeconfig), StateSettings())
        return snapshot(cluster.read(), [namespace], RenderSettings())

    plane.apply([config_map()], "-n", namespace)
    with api_proxy(plane, tmp_path) as proxy:
        header, *objects = saved("/apis/coordination.k8s.io/")
        assert header["unread"] == [{"kind": "Lease.coordination.k8s.io", "namespace": namespace}]
        assert "ConfigMap" in {obj["kind"] for obj in objects}
        with pytest.raises(StateError, match="503"):
            saved("/apis/apps/")
