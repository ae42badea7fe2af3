"""The chart on a real API server, and the service under the chart's own account."""

import json

import pytest
import yaml

from presync.state.client import ApiError, Client
from tests.support.chart import CHART, EVERYTHING, installed, run_helm
from tests.support.checks import run_cli
from tests.support.programs import EXAMPLES
from tests.support.service import serve

SOURCES = "source.toolkit.fluxcd.io"


@pytest.fixture(scope="module")
def default(plane):
    with installed(plane) as release:
        yield release


@pytest.fixture(scope="module")
def full_values(plane):
    gated = {"kind": "GitRepository", "namespace": plane.new_namespace(), "name": "apps"}
    flux = {"enabled": True, "gatedSources": [gated], "scratchNamespaces": [plane.new_namespace()]}
    return EVERYTHING | {"flux": flux}


@pytest.fixture(scope="module")
def full(plane, full_values):
    with installed(plane, full_values) as release:
        yield release


def check_chart(release, values, tmp_path, *flags):
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    where = (f"--kubeconfig={release.kubeconfig}", f"--namespace={release.namespace}", "--release=presync")
    result = run_cli(
        "check", CHART, *where, "-f", tmp_path / "values.yaml", "--fail-on=warn", "-o", "json", *flags
    )
    assert result.exit_code == 0, result.stdout
    return json.loads(result.stdout)


def test_the_pods_meet_the_restricted_level(plane, default, full):
    full.pods(2)
    (pod,) = default.pods(1)
    pod["spec"]["containers"][0]["securityContext"]["allowPrivilegeEscalation"] = True
    looser = {"metadata": {"name": "looser"}, "spec": pod["spec"]}
    with pytest.raises(ApiError, match='violates PodSecurity "restricted'):
        plane.client.request("POST", f"/api/v1/namespaces/{default.namespace}/pods", body=looser)


def test_presync_finds_nothing_wrong_with_its_own_chart(default, full, full_values, tmp_path):
    assert check_chart(default, {}, tmp_path)["findings"] == []
    assert check_chart(full, full_values, tmp_path, "--apply-mode=helm")["findings"] == []


def test_moving_between_the_databases_is_a_safe_upgrade(default, full, full_values, tmp_path):
    for release in (default, full):
        keys = ("--from-literal=token=for-the-test", "--from-literal=database-url=postgresql://db/presync")
        release.plane.kubectl("create", "secret", "generic", "presync", *keys, "-n", release.namespace)
    assert check_chart(default, {"database": "postgresql", "replicas": 2}, tmp_path)["findings"] == []
    back = full_values | {"database": "sqlite", "replicas": 1}
    assert check_chart(full, back, tmp_path, "--apply-mode=helm")["findings"] == []


@pytest.mark.parametrize("annotations", [{}, {"secret.reloader.stakater.com/reload": "presync"}])
def test_the_reloader_switch_gives_annotations_that_work(annotations, tmp_path):
    values = tmp_path / "values.yaml"
    values.write_text(yaml.safe_dump({"reloader": {"enabled": True, "annotations": annotations}}))
    cluster = EXAMPLES / "reloader" / "cluster.yaml"
    result = run_cli("check", CHART, "--release=presync", "--against", cluster, "-f", values, "-o", "json")
    verdict = json.loads(result.stdout)
    assert (verdict["decision"], verdict["findings"]) == ("allow", [])


def test_the_service_gives_full_verdicts_under_the_charts_account(plane, default, namespace):
    story = EXAMPLES / "selector-change"
    where = (f"--kubeconfig={plane.kubeconfig}", f"--namespace={namespace}")
    plane.apply(
        run_helm("template", "shop", story / "release-1", "--skip-tests", *where).stdout, "-n", namespace
    )
    config = yaml.safe_load(default.get("configmaps/presync")["data"]["presync.yaml"])
    container = default.pods(1)[0]["spec"]["containers"][0]
    with serve(config=config, kubeconfig=default.kubeconfig) as service:
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert service.get(container[probe]["httpGet"]["path"], token=None).status == 200
        verdict = service.check(story / "release-2", namespace)
        assert verdict["decision"] == "block"
        assert "immutable-field" in {finding["rule"] for finding in verdict["findings"]}
        forbidden = [
            each["object"]["kind"] for each in verdict["unchecked"] if "may not read" in each["reason"]
        ]
        assert set(forbidden) <= {"Secret"}
        assert service.check(CHART, default.namespace, app="presync")["decision"] == "allow"


def test_a_snapshot_under_the_charts_account_holds_what_admission_goes_by(default):
    result = run_cli("snapshot", f"--kubeconfig={default.kubeconfig}", f"--namespace={default.namespace}")
    header, *objects = json.loads(result.stdout)["items"]
    needed = {
        *("LimitRange", "ResourceQuota", "ServiceAccount", "PriorityClass", "RuntimeClass", "Namespace"),
        *(
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ServiceCIDR",
            "IPAddress",
            "Node",
        ),
        *("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"),
        *("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
    }
    assert needed <= {resource.split()[1] for resource in header["resources"]}
    assert not needed & {entry["kind"].partition(".")[0] for entry in header["unread"]}
    always_there = {"ServiceAccount", "PriorityClass", "ServiceCIDR", "IPAddress", "ClusterRoleBinding"}
    assert always_there <= {obj["kind"] for obj in objects}


def served(plane):
    """Each built-in resource and subresource, as `(group, name, verbs)`."""
    groups = plane.client.get("/apis")["groups"]
    versions = [each["preferredVersion"]["groupVersion"] for each in groups]
    built_in = [each for each in versions if "." not in each.split("/")[0] or ".k8s.io/" in each]
    for path in ("/api/v1", *(f"/apis/{version}" for version in built_in)):
        listing = plane.client.get(path) or {"resources": []}
        for resource in listing["resources"]:
            yield path.split("/")[2] if path != "/api/v1" else "", resource["name"], resource["verbs"]


def test_by_default_it_reads_whatever_an_app_deploys_but_secrets(plane, default):
    listable = [
        (group, name) for group, name, verbs in served(plane) if "list" in verbs and "create" in verbs
    ]
    unread = {name for group, name in listable if not default.may("list", name, group)}
    made_by_the_cluster = {
        *("events", "csinodes", "csistoragecapacities", "volumeattachments", "resourceslices"),
        "certificatesigningrequests",
    }
    assert unread - made_by_the_cluster == {"secrets"}


def test_by_default_it_has_no_right_but_to_get_and_list(default):
    review = {"spec": {"namespace": default.namespace}}
    path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
    rules = Client.connect(default.kubeconfig).request("POST", path, body=review)["status"]["resourceRules"]
    granted = [rule for rule in rules if not rule["resources"][0].startswith("selfsubject")]
    assert {verb for rule in granted for verb in rule["verbs"]} == {"get", "list"}
    assert not [name for rule in granted for name in rule["resources"] if "/" in name or name == "*"]


def test_each_opt_in_grants_its_own_right_and_no_wider(default, full, full_values):
    gated = full_values["flux"]["gatedSources"][0]["namespace"]
    (scratch,) = full_values["flux"]["scratchNamespaces"]
    opted = [
        (("list", "secrets"), {}),
        (("list", "databases", "db.test"), {}),
        (("create", "tokenreviews", "authentication.k8s.io"), {}),
        (("list", "applications", "argoproj.io"), {}),
        (("list", "helmreleases", "helm.toolkit.fluxcd.io"), {}),
        (("create", "events"), {}),
        (("patch", "gitrepositories", SOURCES), {"namespace": gated, "name": "apps"}),
        (("delete", "helmcharts", SOURCES), {"namespace": scratch}),
    ]
    for action, where in opted:
        assert (default.may(*action, **where), full.may(*action, **where)) == (False, True), action
    assert not full.may("patch", "gitrepositories", SOURCES, namespace=gated, name="platform")
    assert not full.may("patch", "ocirepositories", SOURCES, namespace=gated, name="apps")
    assert not full.may("create", "gitrepositories", SOURCES, namespace=gated)
    assert not full.may("patch", "applications", "argoproj.io")
