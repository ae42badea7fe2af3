"""What only a real cluster shows: absence, refused reads, and which reads are made."""

import pytest

from presync.state.client import Client
from tests.support.checks import online
from tests.support.objects import secret
from tests.support.programs import eventually
from tests.support.reloading import AUTO, SEARCH, SECRET_ENV, config_user, reloader, settings_map

RULES = [f"--rule={rule}" for rule in ("config-change-no-restart", "reloader-inactive")]


def outcome(verdict):
    assert verdict["decision"] != "error", verdict["error"]
    return sorted((finding["rule"], finding["severity"]) for finding in verdict["findings"])


@pytest.fixture
def reads(monkeypatch):
    """The requests that presync sends, as `(path, labelSelector)`."""
    seen, request = [], Client.request

    def recording(self, method, path, **options):
        seen.append((path, (options.get("query") or {}).get("labelSelector")))
        return request(self, method, path, **options)

    monkeypatch.setattr(Client, "request", recording)
    return seen


def restricted(plane, namespace, resources):
    """The flag for an account that may read only these resources, and only in this namespace."""
    name = f"in-{namespace}"
    namespaces = {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]}
    kubeconfig = plane.account(name, [namespaces])
    scope = f"--namespace={namespace}"
    plane.kubectl("create", "role", name, scope, "--verb=get,list", f"--resource={resources}")
    plane.kubectl(
        "create", "rolebinding", name, scope, f"--role={name}", f"--serviceaccount=kube-system:test-{name}"
    )
    allowed = (
        "auth",
        "can-i",
        "list",
        "deployments",
        scope,
        f"--as=system:serviceaccount:kube-system:test-{name}",
    )
    eventually(lambda: plane.kubectl(*allowed, check=False).returncode == 0, "the role")
    return f"--kubeconfig={kubeconfig}"


def test_annotations_work_once_reloader_is_installed(plane, namespace, reads):
    plane.apply([settings_map(), config_user(AUTO)], "-n", namespace)
    changed = [settings_map(mode="new"), config_user(AUTO)]
    verdict = online(plane, changed, namespace, *RULES)
    assert outcome(verdict) == [("config-change-no-restart", "warn"), ("reloader-inactive", "warn")]

    instance = reloader(f"--namespaces={namespace}", namespace=plane.new_namespace())
    try:
        plane.apply([instance])
        assert outcome(online(plane, changed, namespace, *RULES)) == []
        instance["metadata"]["labels"] = {"app.kubernetes.io/name": "reloader"}
        plane.apply([instance])
        reads.clear()
        assert outcome(online(plane, changed, namespace, *RULES)) == []
        assert ("/apis/apps/v1/deployments", "app.kubernetes.io/name=reloader") in reads
        assert ("/apis/apps/v1/deployments", None) not in reads
    finally:
        plane.kubectl("delete", "deployment", "reloader", "-n", instance["metadata"]["namespace"])


def test_an_ordinary_sync_reads_no_other_namespace(plane, namespace, reads):
    plane.apply([settings_map(), config_user(on_pods={"checksum/config": "a"})], "-n", namespace)
    verdict = online(
        plane, [settings_map(mode="new"), config_user(on_pods={"checksum/config": "b"})], namespace
    )
    assert verdict["decision"] == "allow"
    assert [
        path for path, _ in reads if path.endswith(("deployments", "cronjobs")) and namespace not in path
    ] == []


def test_no_permission_means_unknown(plane, namespace):
    consumers = [config_user(AUTO), config_user(SEARCH, SECRET_ENV, name="api")]
    plane.apply([settings_map(), secret("old-one"), *consumers], "-n", namespace)
    account = restricted(plane, namespace, "configmaps,deployments,statefulsets,daemonsets")
    desired = [settings_map(mode="new"), secret("new-one"), *consumers]
    verdict = online(plane, desired, namespace, account, *RULES)
    assert outcome(verdict) == [("reloader-inactive", "note")]
    reasons = {entry["object"].get("name"): entry["reason"] for entry in verdict["unchecked"]}
    assert "only if Reloader runs" in reasons["web"]

    desired = [*consumers, config_user(SEARCH, SECRET_ENV, name="new")]
    verdict = online(plane, desired, namespace, account, "--rule=reloader-search-unmatched")
    assert outcome(verdict) == []
    listed = [entry["object"].get("name") for entry in verdict["unchecked"]]
    assert ("new" in listed, "api" in listed) == (True, False)


def test_the_remedy_replaces_the_pods(plane, namespace):
    plane.apply([settings_map(), config_user()], "-n", namespace)
    changed = [settings_map(mode="new"), config_user()]
    (finding,) = online(plane, changed, namespace, *RULES)["findings"]

    def replica_sets():
        return len(plane.client.get(f"/apis/apps/v1/namespaces/{namespace}/replicasets")["items"])

    plane.apply(changed, "-n", namespace)
    assert eventually(replica_sets, "the first ReplicaSet") == 1
    plane.run(finding["remedy"]["after"])
    eventually(lambda: replica_sets() == 2, "a second ReplicaSet")


def test_what_reloader_wrote_is_no_change_of_template(plane, namespace):
    plane.apply([settings_map(), config_user()], "-n", namespace)
    written = ("STAKATER_SETTINGS_CONFIGMAP=0a1b", "--field-manager=Reloader")
    plane.kubectl("set", "env", "deployment/web", *written, "-n", namespace)
    verdict = online(plane, [settings_map(mode="new"), config_user()], namespace, *RULES)
    assert outcome(verdict) == [("config-change-no-restart", "warn")]
