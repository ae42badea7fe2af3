"""`--confirm`, against a real admission policy."""

import pytest

from tests.support.checks import found, online, reasons
from tests.support.objects import config_map, deployment, job, manifest
from tests.support.programs import eventually
from tests.support.service import serve

FORBIDDEN = config_map(data={"mode": "forbidden"})


@pytest.fixture
def policy(plane, namespace):
    api = "admissionregistration.k8s.io/v1"
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "resources": ["configmaps"],
        "operations": ["CREATE", "UPDATE"],
    }
    here = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    spec = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{"expression": "object.data.mode != 'forbidden'", "message": "not in this mode"}],
    }
    binding = {"policyName": namespace, "validationActions": ["Deny"]}
    plane.apply([manifest(api, "ValidatingAdmissionPolicy", namespace, spec=spec)])
    plane.apply([manifest(api, "ValidatingAdmissionPolicyBinding", namespace, spec=binding)])
    eventually(
        lambda: plane.apply([FORBIDDEN], "-n", namespace, "--dry-run=server", check=False).returncode,
        "the policy",
    )
    return namespace


@pytest.mark.parametrize("mode", ["client", "server"])
def test_a_dry_run_adds_what_admission_refuses_and_changes_nothing(plane, namespace, policy, mode):
    plane.apply([config_map()], "-n", namespace, f"--server-side={mode == 'server'}")
    desired = [FORBIDDEN, config_map("new", data={"mode": "forbidden"}), config_map("fine")]
    verdict = online(plane, desired, namespace, f"--apply-mode={mode}")
    assert verdict["decision"] == "allow"
    assert f"admission policy {policy}" in reasons(verdict)

    verdict = online(
        plane, desired, namespace, f"--apply-mode={mode}", "--confirm", f"--kubeconfig={plane.kubeconfig}"
    )
    assert found(verdict, "block") == [("invalid-object", "settings"), ("invalid-object", "new")]
    assert "not in this mode" in verdict["findings"][0]["message"]
    assert plane.kubectl("get", "configmaps", "-n", namespace, "-ojsonpath={..mode}").stdout == "fast"


def test_a_read_only_account_keeps_the_prediction_and_says_that_it_is_unconfirmed(plane, namespace):
    plane.apply([job()], "-n", namespace)
    verdict = online(plane, [job(image="migrate:2"), config_map()], namespace, "--confirm")
    assert found(verdict) == [("immutable-field", "migrate")]
    assert reasons(verdict).count("the account may not write it") == 2


def test_each_disagreement_and_no_agreement_is_counted(plane, namespace, policy):
    plane.apply([job(), deployment()], "-n", namespace)
    with serve(kubeconfig=plane.kubeconfig, config={"state": {"confirm": True}}) as service:
        verdict = service.check([job(image="migrate:2"), deployment(image="web:2"), FORBIDDEN], namespace)
        assert sorted(found(verdict)) == [("immutable-field", "migrate"), ("invalid-object", "settings")]
        assert service.metric("presync_disagreements_total") == 1
