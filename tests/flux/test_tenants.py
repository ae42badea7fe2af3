"""Admission and rights at the Flux gate, where one consumer may bring what another needs."""

import pytest

from tests.flux.objects import kustomization, scaled_deployment
from tests.flux.stage import rules
from tests.support.objects import config_map, manifest

RBAC = "rbac.authorization.k8s.io"
AS_FLUX = ("--server-side", "--field-manager=kustomize-controller")


def grant(*resources):
    rights = [{"apiGroups": ["*"], "resources": list(resources), "verbs": ["*"]}]
    reference = {"apiGroup": RBAC, "kind": "Role", "name": "tenant"}
    return [
        manifest(f"{RBAC}/v1", "Role", "tenant", rules=rights),
        manifest(
            f"{RBAC}/v1",
            "RoleBinding",
            "tenant",
            roleRef=reference,
            subjects=[{"kind": "ServiceAccount", "name": "tenant"}],
        ),
    ]


@pytest.fixture
def tenant(stage):
    stage.plane.apply(grant("configmaps"), "-n", stage.name, *AS_FLUX)
    stage.synced(kustomization("rights", path="./rights", targetNamespace=stage.name))
    stage.synced(kustomization("apps", targetNamespace=stage.name, serviceAccountName="tenant"), config_map())
    stage.gate({"rights/all.yaml": grant("configmaps"), "apps/all.yaml": [config_map()]})


def test_an_account_is_held_to_its_rights_and_to_those_that_the_revision_gives_it(stage, tenant):
    apps = [config_map(), scaled_deployment("web", {"app": "web"}, replicas=0)]

    held = stage.judge({"rights/all.yaml": grant("configmaps"), "apps/all.yaml": apps})
    passed = stage.judge({"rights/all.yaml": grant("configmaps", "deployments"), "apps/all.yaml": apps})

    assert rules(held) == ["admission-denied"]
    assert f"system:serviceaccount:{stage.name}:tenant" in held.findings[0].message
    assert (passed.decision, passed.findings) == ("allow", ())


def test_a_namespace_that_the_same_revision_relaxes(stage):
    def space(level):
        return manifest(
            "v1", "Namespace", stage.name, metadata={"labels": {"pod-security.kubernetes.io/enforce": level}}
        )

    stage.plane.apply([space("restricted")], *AS_FLUX)
    stage.synced(kustomization("spaces", path="./spaces"))
    stage.synced(kustomization("apps", targetNamespace=stage.name), config_map())
    stage.gate({"spaces/all.yaml": [space("restricted")], "apps/all.yaml": [config_map()]})
    apps = [config_map(), scaled_deployment("web", {"app": "web"}, replicas=1)]

    assert rules(stage.judge({"spaces/all.yaml": [space("restricted")], "apps/all.yaml": apps})) == [
        "pods-refused"
    ]
    assert rules(stage.judge({"spaces/all.yaml": [space("baseline")], "apps/all.yaml": apps})) == []
