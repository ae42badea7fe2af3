"""Creates in a namespace that is not there yet, or not for long."""

import pytest

from tests.support.checks import found, online, reasons
from tests.support.objects import config_map, crd, job, manifest, with_meta
from tests.support.programs import eventually

GROUP = "namespaces.test"
PROJECTS = crd(GROUP, "Project", scope="Cluster")
INSIDE = config_map(metadata={"namespace": "not-yet"})


def project(name, **spec):
    return manifest(f"{GROUP}/v1", "Project", name, spec=spec)


def running(script):
    return job(container={"command": ["sh", "-c"], "args": [script]})


@pytest.mark.parametrize(
    ("other", "decision"),
    [
        (project("not-yet"), "warn"),
        (project("team", namespaces=[{"name": "not-yet"}]), "warn"),
        (running("kubectl create namespace not-yet; true"), "warn"),
        (project("team"), "block"),
        (running("curl http://db.not-yet.svc"), "block"),
        (config_map("not-yet"), "block"),
        (with_meta(running("kubectl create namespace not-yet"), namespace="not-yet"), "block"),
    ],
)
def test_a_namespace_that_another_object_may_make_only_warns(plane, namespace, other, decision):
    verdict = online(plane, [PROJECTS, other, INSIDE], namespace)
    assert verdict["decision"] == decision
    assert ("creates it first" in reasons(verdict)) == (decision == "warn")


@pytest.mark.parametrize(("holds_it", "then"), [(True, "which creates it anew"), (False, "create it anew")])
def test_the_remedy_for_a_terminating_namespace_is_to_wait(plane, namespace, holds_it, then):
    plane.apply([config_map("held", metadata={"finalizers": ["shop.test/keep"]})], "-n", namespace)
    plane.kubectl("delete", "namespace", namespace, "--wait=false")
    path = f"/api/v1/namespaces/{namespace}"
    eventually(lambda: "shop.test/keep" in str(plane.client.get(path)["status"]), "the namespace controller")
    desired = [manifest("v1", "Namespace", namespace)] * holds_it + [config_map()]
    assert "being terminated" in plane.apply(desired, "-n", namespace, check=False).stderr

    verdict = online(plane, desired, namespace)
    assert found(verdict) == [("invalid-object", "settings")]
    (finding,) = verdict["findings"]
    assert "shop.test/keep" in finding["message"]
    assert finding["remedy"]["summary"].startswith("Wait until the namespace is gone")
    assert then in finding["remedy"]["summary"]
