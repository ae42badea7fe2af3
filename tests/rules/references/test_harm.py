"""The harm, on the real scheduler, controllers and Helm."""

import subprocess

import pytest

from presync.model.objects import dig_maps
from tests.rules.references.manifests import RULE, hook, mounting, ours, reading
from tests.support.charts import chart
from tests.support.checks import as_text, found, online
from tests.support.objects import claim, config_map, deployment, job
from tests.support.plane import control_plane
from tests.support.programs import eventually, helm

SETTINGS = config_map()


@pytest.fixture(scope="module")
def plane():
    with control_plane(scheduler=True) as started:
        node = {
            "metadata": {"name": "only"},
            "status": {"allocatable": {"pods": "20"}, "capacity": {"pods": "20"}},
        }
        started.client.request("POST", "/api/v1/nodes", body=node)
        yield started


def judged(plane, desired, namespace, *flags):
    verdict = online(plane, desired, namespace, f"--rule={RULE}", *flags)
    return [(severity, name) for severity in ("block", "warn") for _, name in found(verdict, severity)]


def names(plane, namespace, plural):
    return [each["metadata"]["name"] for each in items(plane, namespace, plural)]


def items(plane, namespace, plural):
    return plane.client.get(f"/api/v1/namespaces/{namespace}/{plural}")["items"]


def is_held_for_its_claim(plane, namespace):
    conditions = (
        each for pod in items(plane, namespace, "pods") for each in dig_maps(pod, "status", "conditions")
    )
    return any('"data" not found' in each.get("message", "") for each in conditions)


def test_a_pod_is_not_scheduled_without_its_claim_nor_after_the_claim_is_pruned(plane, namespace):
    web = ours(mounting(persistentVolumeClaim={"claimName": "data"}))
    volume = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
    plane.client.request(
        "POST", "/api/v1/persistentvolumes", body={"metadata": {"name": "disk"}, "spec": volume}
    )
    plane.kubectl("patch", "node/only", "--type=merge", "--patch", '{"spec":{"taints":null}}')

    assert judged(plane, [web], namespace) == [("warn", "web")]
    plane.apply([web], "-n", namespace)
    eventually(lambda: is_held_for_its_claim(plane, namespace), "the scheduler to refuse the Pod")

    assert judged(plane, [web, ours(claim())], namespace) == []
    plane.apply([web, ours(claim())], "-n", namespace)
    eventually(lambda: items(plane, namespace, "pods")[0]["spec"].get("nodeName"), "the Pod to be scheduled")

    assert judged(plane, [web], namespace, "--app=shop", "--prune") == [("block", "web")]
    plane.kubectl("delete", "pvc/data", "--wait=false", "-n", namespace)
    plane.client.request("DELETE", f"/api/v1/namespaces/{namespace}/pods", body={"gracePeriodSeconds": 0})
    eventually(lambda: is_held_for_its_claim(plane, namespace), "the scheduler to refuse the next Pod")


class Release:
    def __init__(self, plane, directory, major):
        self.plane, self.namespace, self._directory, self._helm = (
            plane,
            plane.new_namespace(),
            directory,
            helm(major),
        )

    def sync(self, *objects):
        """The findings on a chart of these objects, and then whether Helm installs it."""
        path = chart(self._directory, {"templates/all.yaml": as_text(list(objects))})
        flags = ("--apply-mode=helm", f"--helm={self._helm}", "--release=shop")
        findings = judged(self.plane, path, self.namespace, *flags)
        argv = [self._helm, f"--kubeconfig={self.plane.kubeconfig}", "-n", self.namespace, "--timeout=1s"]
        done = subprocess.run([*argv, "upgrade", "--install", "shop", path], capture_output=True)
        return findings, done.returncode == 0

    def config_maps(self):
        return names(self.plane, self.namespace, "configmaps")


@pytest.mark.parametrize(
    ("settings", "findings", "made"),
    [
        (SETTINGS, [("block", "migrate")], []),
        (hook(SETTINGS), [("block", "migrate")], []),
        (hook(SETTINGS, weight=-1), [], ["settings"]),
    ],
    ids=["no hook", "equal weight and a later name", "lower weight"],
)
def test_helm_waits_for_a_hook_before_it_creates_what_comes_later(plane, tmp_path, settings, findings, made):
    release = Release(plane, tmp_path, 4)
    migration = hook(reading(job(), "settings", "mode", "configMap"))
    assert release.sync(migration, settings)[0] == findings
    assert release.config_maps() == made


@pytest.mark.parametrize("major", [3, 4])
def test_helm_prunes_an_object_that_becomes_a_hook(plane, tmp_path, major):
    release, web = Release(plane, tmp_path, major), reading(deployment(), "settings", "mode", "configMap")
    assert release.sync(web, SETTINGS) == ([], True)
    assert release.sync(web, hook(SETTINGS)) == ([("block", "web")], True)
    assert release.config_maps() == []
