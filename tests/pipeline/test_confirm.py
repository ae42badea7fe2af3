"""`--confirm` with the user's own rights, against a real admission policy."""

from dataclasses import replace

import pytest

from presync.apiserver.server import ApiServer
from presync.model.objects import name_of
from presync.web.app import create_app
from tests.support.checks import as_text, found, online, reasons
from tests.support.objects import config_map, crd, deployment, job, manifest, with_spec
from tests.support.programs import eventually
from tests.support.service import TOKEN, open_service

FORBIDDEN = config_map(data={"mode": "forbidden"})
PLAIN = "object.data.mode != 'forbidden'"
#: Only a dry run can settle this, since presync does not know who runs kubectl.
BY_USER = f"{PLAIN} || request.userInfo.username == 'root'"


def policy(name, expression):
    api = "admissionregistration.k8s.io/v1"
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "resources": ["configmaps"],
        "operations": ["CREATE", "UPDATE"],
    }
    here = {"matchLabels": {"kubernetes.io/metadata.name": name}}
    spec = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{"expression": expression, "message": "not in this mode"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        manifest(api, "ValidatingAdmissionPolicy", name, spec=spec),
        manifest(api, "ValidatingAdmissionPolicyBinding", name, spec=binding),
    ]


def enforce(plane, namespace, expression):
    plane.apply(policy(namespace, expression))
    eventually(
        lambda: plane.apply([FORBIDDEN], "-n", namespace, "--dry-run=server", check=False).returncode,
        "the policy",
    )


def confirmed(plane, desired, namespace, *flags):
    return online(plane, desired, namespace, "--confirm", f"--kubeconfig={plane.kubeconfig}", *flags)


@pytest.mark.parametrize("mode", ["client", "server"])
def test_a_dry_run_adds_what_admission_refuses_and_changes_nothing(plane, namespace, mode):
    plane.apply([config_map()], "-n", namespace, f"--server-side={mode == 'server'}")
    enforce(plane, namespace, BY_USER)
    desired = [FORBIDDEN, config_map("new", data={"mode": "forbidden"}), config_map("fine")]
    verdict = online(plane, desired, namespace, f"--apply-mode={mode}")
    assert verdict["decision"] == "allow"
    assert f"admission policy {namespace}" in reasons(verdict)

    verdict = confirmed(plane, desired, namespace, f"--apply-mode={mode}")
    assert found(verdict, "block") == [("admission-denied", "settings")]
    assert "not in this mode" in verdict["findings"][0]["message"]
    assert "new" in [each["object"]["name"] for each in verdict["findings"][0]["objects"]]
    assert f"admission policy {namespace}" not in reasons(verdict)
    assert plane.kubectl("get", "configmaps", "-n", namespace, "-ojsonpath={..mode}").stdout == "fast"


def test_a_refusal_that_was_predicted_is_reported_once(plane, namespace):
    enforce(plane, namespace, PLAIN)
    predicted = online(plane, [FORBIDDEN], namespace)
    assert found(predicted, "block") == [("admission-denied", "settings")]
    assert confirmed(plane, [FORBIDDEN], namespace)["findings"] == predicted["findings"]


@pytest.mark.parametrize("expression", [PLAIN, BY_USER])
def test_a_refusal_by_a_policy_that_the_sync_relaxes_only_warns(plane, namespace, expression):
    enforce(plane, namespace, expression)
    verdict = confirmed(plane, [*policy(namespace, "true"), FORBIDDEN], namespace)
    assert (verdict["decision"], found(verdict)) == ("warn", [("admission-denied", "settings")])


def test_a_full_quota_does_not_refuse_the_pod_that_replaces_another(plane, namespace):
    recreated = with_spec(deployment(), strategy={"type": "Recreate"})
    plane.apply([manifest("v1", "ResourceQuota", "one", spec={"hard": {"pods": "1"}})], "-n", namespace)
    plane.apply([recreated], "-n", namespace)
    quota = f"/api/v1/namespaces/{namespace}/resourcequotas/one"
    eventually(lambda: plane.client.get(quota)["status"].get("used") == {"pods": "1"}, "the Pod")
    bumped = with_spec(deployment(image="web:2"), strategy={"type": "Recreate"})
    verdict = confirmed(plane, [bumped], namespace)
    assert (verdict["findings"], verdict["unchecked"]) == ([], [])


def test_a_read_only_account_keeps_the_prediction_and_says_that_it_is_unconfirmed(plane, namespace):
    plane.apply([job()], "-n", namespace)
    verdict = online(plane, [job(image="migrate:2"), config_map(), deployment()], namespace, "--confirm")
    assert found(verdict) == [("immutable-field", "migrate")]
    assert reasons(verdict).count("the account may not write it") == 3


def test_an_object_is_not_judged_by_the_crd_that_the_sync_replaces(plane, namespace):
    def widgets(maximum):
        return crd(f"{namespace}.test", properties={"size": {"type": "integer", "maximum": maximum}})

    plane.apply([widgets(1)])
    plane.kubectl("wait", "--for=condition=Established", f"crd/widgets.{namespace}.test")
    large = manifest(f"{namespace}.test/v1", "Widget", "large", spec={"size": 5})
    assert confirmed(plane, [widgets(1), large], namespace)["decision"] == "block"
    assert confirmed(plane, [widgets(9), large], namespace)["decision"] == "allow"


def test_each_disagreement_and_no_agreement_is_counted(plane, namespace, tmp_path, monkeypatch):
    plane.apply([job(), deployment()], "-n", namespace)
    enforce(plane, namespace, PLAIN)
    predict = ApiServer.apply

    def overlook(server, treatment, live):
        prediction = predict(server, treatment, live)
        return replace(prediction, refusals=()) if name_of(treatment.manifest) == "missed" else prediction

    monkeypatch.setattr(ApiServer, "apply", overlook)
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    desired = [job(image="migrate:2"), deployment(image="web:2"), FORBIDDEN, job("missed", image="")]
    with open_service(tmp_path, {"state": {"confirm": True}}) as service:
        body = {"app": "shop", "namespace": namespace, "manifests": as_text(desired)}
        client = create_app(service).test_client()
        verdict = client.post("/v1/checks", json=body, headers={"Authorization": f"Bearer {TOKEN}"}).json
        samples = [sample for family in service.registry.collect() for sample in family.samples]
    assert {name for _, name in found(verdict, "block")} == {"migrate", "settings", "missed"}
    assert sum(each.value for each in samples if each.name == "presync_disagreements_total") == 1
