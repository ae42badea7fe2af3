"""The chart's dry-run account, on an API server of its own that calls webhooks."""

import contextlib
import json

import pytest

from presync.apiserver.dry_run_guard import GuardError, confined_client
from presync.state.client import ApiError, Client
from tests.support import webhook as hooks
from tests.support.chart import CHART, render, run_helm
from tests.support.checks import as_text, found, reasons, run_cli
from tests.support.objects import (
    config_map,
    cron_job,
    deployment,
    job,
    manifest,
    pod,
    secret,
    service,
    with_spec,
    workload,
)
from tests.support.plane import control_plane
from tests.support.programs import eventually

ACCOUNT = "presync/presync-dry-run"
USER = "system:serviceaccount:presync:presync-dry-run"
GUARD = "presync.presync-dry-run"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"
POLICY = f"{ADMISSION}/validatingadmissionpolicies/{GUARD}"
BINDING = f"{ADMISSION}/validatingadmissionpolicybindings/{GUARD}"
RBAC = "rbac.authorization.k8s.io"
MERGE = "application/merge-patch+json"
DRY = {"dryRun": "All"}


@pytest.fixture(scope="module")
def plane():
    with control_plane(controllers=False, admission=["ValidatingAdmissionWebhook"]) as started:
        yield started


def upgrade(plane, **dry_run):
    flags = f"--kubeconfig={plane.kubeconfig}", "--namespace=presync", "--create-namespace"
    done = run_helm("upgrade", "--install", "presync", CHART, *flags, values={"dryRun": dry_run})
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(client, method, path, **request):
    """The server's message, or nothing if it accepts the request."""
    try:
        client.request(method, path, **request)
    except ApiError as error:
        return error.body["message"]
    return ""


class Installation:
    """The chart, installed in the two steps of the manual."""

    def __init__(self, plane):
        self.plane = plane
        self.notes = upgrade(plane, enabled=True)
        self.kubeconfig = plane.write_kubeconfig("presync", plane.service_account_token("presync", "presync"))
        self.client = Client.connect(self.kubeconfig)
        self.account = self.client.acting_as(USER)
        eventually(lambda: not self.fault(), "the guard")
        self.before_the_grant = self.try_dry_run()
        upgrade(plane, enabled=True, grant=True)
        eventually(lambda: not self.try_dry_run(), "the rights")
        stored = plane.client.get("/api/v1/namespaces/presync/configmaps/presync")["data"]["presync.yaml"]
        self.config = plane.directory / "presync.yaml"
        self.config.write_text(stored)

    def try_dry_run(self):
        path = "/api/v1/namespaces/default/configmaps"
        return refusal(self.account, "POST", path, query=DRY, body=config_map())

    def fault(self):
        try:
            confined_client(self.client, ACCOUNT)
        except (GuardError, ApiError) as error:
            return error.message
        return ""

    def check(self, desired, namespace, *flags):
        where = f"--kubeconfig={self.kubeconfig}", f"--config={self.config}", f"--namespace={namespace}"
        return json.loads(run_cli("check", "-", *where, "-o", "json", *flags, stdin=as_text(desired)).stdout)


@pytest.fixture(scope="module")
def installed(plane):
    return Installation(plane)


@pytest.fixture
def webhook(plane, namespace):
    with hooks.webhook(plane, namespace) as server:
        yield server


def revision(plane):
    """etcd's revision of the last write to any of the kinds that these tests try."""
    kinds = "configmaps,pods,serviceaccounts,services,namespaces,deployments,clusterroles,clusterrolebindings"
    kinds += ",validatingadmissionpolicies,validatingadmissionpolicybindings"
    items = json.loads(plane.kubectl("get", kinds, "--all-namespaces", "-o", "json").stdout)["items"]
    return {(each["metadata"]["uid"], each["metadata"]["resourceVersion"]) for each in items}


def test_the_rights_come_only_with_the_second_step(plane, installed):
    assert "cannot create resource" in installed.before_the_grant
    (command,) = (line.split() for line in installed.notes.splitlines() if "--as" in line)
    assert "this account may only dry-run" in plane.kubectl(*command[1:], check=False).stderr


def test_the_account_can_write_nothing(plane, installed, namespace):
    plane.apply([config_map(), deployment(), pod("one", {}), secret("hunter2-hunter2")], "-n", namespace)
    core, apps = f"/api/v1/namespaces/{namespace}", f"/apis/apps/v1/namespaces/{namespace}"
    label = {"body": {"metadata": {"labels": {"written": "yes"}}}, "content_type": MERGE}
    applied = {"query": {"fieldManager": "test"}, "content_type": "application/apply-patch+yaml"}
    guarded = [
        ("POST", f"{core}/configmaps", {"body": config_map("new")}),
        ("POST", f"{core}/services", {"body": service("web", {"app": "web"})}),
        ("POST", "/api/v1/namespaces", {"body": {"metadata": {"name": "new"}}}),
        ("POST", f"/apis/{RBAC}/v1/clusterroles", {"body": {"metadata": {"name": "new"}}}),
        ("PATCH", f"{core}/configmaps/settings", label),
        ("PATCH", f"{core}/configmaps/new", applied | {"body": config_map("new")}),
        ("PATCH", f"{apps}/deployments/web", label),
        ("PATCH", "/api/v1/namespaces/kube-system", label),
        ("PATCH", f"/apis/{RBAC}/v1/clusterrolebindings/presync:presync-dry-run", label),
    ]
    ungranted = [
        ("PUT", f"{core}/configmaps/settings", {"body": config_map()}),
        ("DELETE", f"{core}/configmaps/settings", {}),
        ("DELETE", f"{core}/configmaps", {}),
        ("PATCH", f"{apps}/deployments/web/scale", label),
        ("PATCH", f"{apps}/deployments/web/status", label),
        ("PATCH", f"{core}/pods/one/ephemeralcontainers", label),
        ("POST", f"{core}/pods/one/eviction", {"body": manifest("policy/v1", "Eviction", "one")}),
        ("POST", f"{core}/pods/one/exec", {}),
        ("POST", "/api/v1/namespaces/presync/serviceaccounts/presync/token", {"body": {}, "query": DRY}),
        ("PATCH", f"{core}/secrets/login", label | {"query": DRY}),
        *(("PATCH", path, label) for path in (POLICY, BINDING)),
        *(("DELETE", path, {}) for path in (POLICY, BINDING)),
        ("POST", f"{ADMISSION}/mutatingwebhookconfigurations", {"body": {"metadata": {"name": "new"}}}),
    ]
    before = revision(plane)
    for method, path, request in guarded:
        assert "this account may only dry-run" in refusal(installed.account, method, path, **request), path
        dry = request | {"query": request.get("query", {}) | DRY}
        assert refusal(installed.account, method, path, **dry) == ""
    for method, path, request in ungranted:
        assert f'"{USER}" cannot' in refusal(installed.account, method, path, **request), path
    assert revision(plane) == before
    other = installed.client.acting_as("system:serviceaccount:presync:presync-other")
    assert "cannot impersonate" in refusal(other, "GET", "/version")


@contextlib.contextmanager
def granted(plane, installed, rule):
    role = manifest(f"{RBAC}/v1", "ClusterRole", "more", rules=[rule])
    binding = manifest(f"{RBAC}/v1", "ClusterRoleBinding", "more", subjects=[{"kind": "User", "name": USER}])
    plane.apply([role, binding | {"roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "more"}}])
    try:
        yield
    finally:
        plane.kubectl("delete", "clusterrole,clusterrolebinding", "more")
        eventually(lambda: not installed.fault(), "the guard")


def test_the_guard_also_stops_what_another_role_may_grant(plane, installed, namespace):
    plane.apply([config_map(), deployment()], "-n", namespace)
    settings = f"/api/v1/namespaces/{namespace}/configmaps/settings"
    scale = f"/apis/apps/v1/namespaces/{namespace}/deployments/web/scale"
    requests = [
        ("DELETE", settings, {}),
        ("PUT", settings, {"body": config_map(data={"mode": "slow"})}),
        ("PATCH", scale, {"body": {"spec": {"replicas": 9}}, "content_type": MERGE}),
        ("POST", "/api/v1/namespaces/presync/serviceaccounts/presync/token", {"body": {}}),
    ]
    with granted(plane, installed, {"apiGroups": ["", "apps"], "resources": ["*"], "verbs": ["*"]}):
        eventually(lambda: not refusal(installed.account, "GET", settings), "the role")
        for method, path, request in requests:
            assert "may only dry-run" in refusal(installed.account, method, path, **request), path


def test_it_may_dry_run_only_what_presync_may_read():
    def kinds(role, verb):
        rules = [rule for rule in role["rules"] if verb in rule["verbs"]]
        return {(group, name) for rule in rules for group in rule["apiGroups"] for name in rule["resources"]}

    extra = [{"apiGroups": ["db.test"], "resources": ["databases"]}]
    for reads_secrets in (False, True):
        dry_run = {"enabled": True, "grant": True, "extraKinds": extra}
        objects = render({"dryRun": dry_run, "rbac": {"readSecrets": reads_secrets}}, kubernetes="1.30.0")
        patched = kinds(objects["ClusterRole", "presync:presync-dry-run"], "patch")
        assert ("db.test", "databases") in patched <= kinds(objects["ClusterRole", "presync:presync"], "get")
        assert (("", "secrets") in patched) == reads_secrets


@pytest.mark.parametrize(
    ("group", "resource"),
    [
        ("*", "databases"),
        ("", "secrets"),
        ("db.test", "*"),
        ("apps", "deployments/scale"),
        ("admissionregistration.k8s.io", "validatingadmissionpolicybindings"),
    ],
)
def test_the_chart_refuses_a_right_that_the_guard_does_not_cover(group, resource):
    values = {"dryRun": {"extraKinds": [{"apiGroups": [group], "resources": [resource]}]}}
    done = run_helm("template", CHART, values=values)
    assert done.returncode == 1
    assert "extraKinds" in done.stderr


def test_the_chart_refuses_a_cluster_that_has_no_admission_policies():
    done = run_helm("template", CHART, "--kube-version=1.29.9", values={"dryRun": {"enabled": True}})
    assert "needs Kubernetes 1.30" in done.stderr


@contextlib.contextmanager
def patched(plane, installed, path, spec):
    original = plane.client.get(path)["spec"]
    plane.client.request("PATCH", path, body={"spec": spec}, content_type=MERGE)
    try:
        yield
    finally:
        undo = [{"op": "replace", "path": "/spec", "value": original}]
        plane.client.request("PATCH", path, body=undo, content_type="application/json-patch+json")
        eventually(lambda: not installed.fault(), "the guard")


ONLY_HERE = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "presync"}}}
BUT_PODS = {"apiGroups": [""], "apiVersions": ["*"], "operations": ["*"], "resources": ["pods"]}


@pytest.mark.parametrize(
    ("path", "spec", "fault"),
    [
        (BINDING, {"validationActions": ["Warn"]}, "no admission policy refused"),
        (BINDING, {"matchResources": ONLY_HERE}, "does not apply its policy to every write"),
        (POLICY, {"matchConstraints": {"excludeResourceRules": [BUT_PODS]}}, "does not refuse its every"),
    ],
    ids=["not enforced", "one namespace", "one kind left out"],
)
def test_with_a_weakened_guard_no_dry_run_is_sent(plane, installed, namespace, webhook, path, spec, fault):
    assert installed.check([config_map()], namespace)["decision"] == "allow"
    assert len(webhook.requests) == 1
    with patched(plane, installed, path, spec):
        eventually(lambda: fault in installed.fault(), "the change")
        before = revision(plane)
        verdict = installed.check([config_map(), deployment()], namespace)
        assert revision(plane) == before
    assert (verdict["decision"], len(webhook.requests)) == ("warn", 1)
    assert reasons(verdict).count("no dry run was sent") == 1
    assert fault in reasons(verdict)
    assert hooks.NAME in reasons(verdict)


def test_an_account_that_could_change_its_guard_is_not_used(plane, installed):
    with granted(plane, installed, {"apiGroups": ["*"], "resources": ["*"], "verbs": ["patch"]}):
        eventually(lambda: "where no policy can stop it" in installed.fault(), "the role", timeout=20)


def test_the_proof_stores_nothing_even_with_no_guard_and_the_name_free(plane, namespace):
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts"
    probe = plane.client.request("POST", path, body={"metadata": {"name": "gone"}})
    plane.client.request("DELETE", f"{path}/gone")
    assert "resourceVersion should not be set" in refusal(plane.client, "POST", path, body=probe)


def test_a_webhook_turns_allow_into_block(plane, installed, namespace, webhook):
    plane.apply([config_map(), deployment()], "-n", namespace)
    desired = [config_map(data={"mode": "forbidden"}), deployment(image="forbidden:2"), config_map("fine")]
    unasked = installed.check(desired, namespace, "--no-confirm")
    assert (unasked["decision"], hooks.NAME in reasons(unasked)) == ("allow", True)

    verdict = installed.check(desired, namespace)
    assert sorted(found(verdict, "block")) == [("admission-denied", "settings"), ("pods-refused", "web")]
    assert all("that word is not allowed" in each["message"] for each in verdict["findings"])
    assert verdict["unchecked"] == []
    asked = {(each["userInfo"]["username"], each["dryRun"]) for each in webhook.requests[1:]}
    assert asked == {(USER, True)}


def test_an_image_bump_that_the_webhook_accepts_is_a_bare_allow(plane, installed, namespace, webhook):
    plane.apply([deployment(), deployment("same")], "-n", namespace)
    webhook.objection = lambda request: not request["object"]["metadata"].get("ownerReferences") and "bare"
    verdict = installed.check([deployment(image="web:2"), deployment("same")], namespace)
    assert (verdict["decision"], verdict["findings"], verdict["unchecked"]) == ("allow", [], [])
    assert [each["object"]["spec"]["containers"][0]["image"] for each in webhook.requests] == ["web:2"]


def test_pods_that_are_refused_already_or_not_made_yet_only_warn(plane, installed, namespace, webhook):
    plane.apply([deployment(image="forbidden:1")], "-n", namespace)
    idle = with_spec(deployment("idle", image="forbidden:1"), replicas=0)
    for desired in (deployment(image="forbidden:2"), idle):
        verdict = installed.check([desired], namespace)
        assert found(verdict) == found(verdict, "warn") == [("pods-refused", desired["metadata"]["name"])]


def test_each_kind_of_workload_has_its_pod_asked_about(installed, namespace, webhook):
    kinds = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")
    desired = [workload(kind.lower(), {"app": kind}, kind=kind) for kind in kinds] + [job(), cron_job()]
    verdict = installed.check(desired, namespace)
    assert (verdict["decision"], verdict["unchecked"], len(webhook.requests)) == ("allow", [], len(desired))


def test_a_refusal_of_the_account_itself_is_no_verdict_on_the_sync(installed, namespace, webhook):
    webhook.objection = lambda request: f"{request['userInfo']['username']} is not the engine"
    rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}
    gathering = {"clusterRoleSelectors": [{"matchLabels": {"part": "shop"}}]}
    desired = [
        config_map(),
        manifest(f"{RBAC}/v1", "Role", "reader", rules=[rule]),
        manifest(f"{RBAC}/v1", "ClusterRole", "gathered", aggregationRule=gathering),
    ]
    verdict = installed.check(desired, namespace)
    assert (verdict["decision"], reasons(verdict).count("not confirmed by dry run")) == ("allow", 3)
