"""The example chart's two releases, through both doors, with the real API server as the judge."""

import subprocess

import pytest

from tests.support.checks import found, online
from tests.support.programs import EXAMPLES, eventually, helm
from tests.support.service import serve

RELEASE_1 = EXAMPLES / "selector-change" / "release-1"
RELEASE_2 = EXAMPLES / "selector-change" / "release-2"


@pytest.fixture(scope="module")
def service(plane):
    with serve(kubeconfig=plane.reader_kubeconfig) as served:
        yield served


def rendered(chart, kind, *flags):
    argv = [helm(4), "template", "shop", chart, f"--set=server.kind={kind}", *flags]
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def server_pods(plane, namespace):
    pods = plane.client.request(
        "GET",
        f"/api/v1/namespaces/{namespace}/pods",
        query={"labelSelector": "app.kubernetes.io/component=server"},
    )
    return {pod["metadata"]["uid"]: pod["metadata"].get("ownerReferences") for pod in pods["items"]}


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
@pytest.mark.parametrize("door", ["command line", "http"])
def test_the_selector_story(plane, namespace, service, door, kind):
    def check(chart):
        if door == "http":
            return service.check(rendered(chart, kind), namespace)
        return online(plane, chart, namespace, "--app=shop", f"--set=server.kind={kind}")

    def sync(chart, *flags):
        return plane.apply(rendered(chart, kind, "--skip-tests"), "-n", namespace, *flags, check=False)

    # The server takes release 1 without a word, which is why presync has to stop it.
    verdict = check(RELEASE_1)
    assert (verdict["decision"], found(verdict, "block")) == ("block", [("selector-overlap", "shop-server")])
    assert sync(RELEASE_1).returncode == 0
    # With no kubelet, a StatefulSet stays at its first Pod.
    eventually(lambda: len(server_pods(plane, namespace)) == (2 if kind == "Deployment" else 1), "the Pods")
    pods = server_pods(plane, namespace)

    verdict = check(RELEASE_1)
    assert (verdict["decision"], found(verdict, "warn")) == ("warn", [("selector-overlap", "shop-server")])
    assert sync(RELEASE_1, "--dry-run=server").returncode == 0

    verdict = check(RELEASE_2)
    assert (verdict["decision"], found(verdict)) == ("block", [("immutable-field", "shop-server")])
    (finding,) = verdict["findings"]
    assert (finding["field"], finding["remedy"]["disruption"]) == ("spec.selector", "none")
    assert "--cascade=orphan" in finding["remedy"]["commands"][-1]
    refused = sync(RELEASE_2, "--dry-run=server")
    assert refused.returncode != 0
    assert f'{kind} "shop-server" is invalid' in refused.stderr

    plane.run(finding["remedy"]["commands"])
    verdict = check(RELEASE_2)
    assert (verdict["decision"], verdict["findings"]) == ("allow", [])
    assert sync(RELEASE_2).returncode == 0
    eventually(lambda: all(server_pods(plane, namespace).values()), "the Pods to have an owner")
    assert server_pods(plane, namespace).keys() == pods.keys()
    assert check(RELEASE_2)["decision"] == "allow"
