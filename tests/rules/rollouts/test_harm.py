"""The real scheduler and controllers stall as `rollout-stuck` says, and go on after its remedy."""

import random
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from presync.model.objects import dig, name_of
from tests.rules.rollouts import generated
from tests.rules.rollouts.builders import (
    HOSTNAME,
    OLD_POD_FIRST,
    apart,
    app,
    mounting,
    node,
    node_terms,
    spread,
    volume,
)
from tests.rules.rollouts.cluster import BROKEN_IMAGE, why_unschedulable
from tests.support.objects import claim, manifest, storage_class, with_spec
from tests.support.programs import eventually

TAINTED = node("c", taints=[{"key": "dedicated", "effect": "NoSchedule"}])
HOST_PORT = [{"containerPort": 80, "hostPort": 8080}]


def test_a_pod_that_fits_on_no_node(cluster):
    cluster.add_nodes(node("a"))
    cluster.install([app(1, cpu="500m")])
    assert cluster.check([app(2, cpu="500m")])["decision"] == "allow"

    [finding] = cluster.stuck([app(2, cpu="3")])
    assert "each requests 3 of cpu, and node a has 2" in finding["message"]
    cluster.sync([app(2, cpu="3")])
    cluster.await_unschedulable("Insufficient cpu")
    assert cluster.images() == ["shop:1"]

    assert cluster.stuck([app(2, cpu="1")]) == []
    cluster.sync([app(2, cpu="1")])
    cluster.await_images("shop:2")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"cpu": "1500m"}, "Insufficient cpu"),
        ({"pod": apart()}, "anti-affinity"),
        ({"ports": HOST_PORT}, "free ports"),
        ({"pod": spread()}, "topology spread"),
    ],
    ids=["room", "anti-affinity", "host port", "spread"],
)
def test_a_rollout_that_waits_for_its_old_pods(cluster, fields, words):
    cluster.add_nodes(node("a"), node("b"), TAINTED)
    cluster.install([app(1, replicas=2, **fields)])
    new = app(2, replicas=2, **fields)

    [finding] = cluster.stuck([new])
    assert (finding["field"], finding["remedy"]["disruption"]) == ("spec.strategy", "rolling-restart")
    cluster.sync([new])
    cluster.await_unschedulable(words)
    assert cluster.images() == ["shop:1", "shop:1"]

    cluster.sync([with_spec(new, strategy=OLD_POD_FIRST)])
    cluster.await_images("shop:2", "shop:2")
    assert cluster.stuck([app(3, replicas=2, strategy=OLD_POD_FIRST, **fields)]) == []


def test_more_replicas_than_the_anti_affinity_allows(cluster):
    cluster.add_nodes(node("a"), node("b"))
    three = app(replicas=3, pod=apart())
    [finding] = cluster.stuck([three])
    assert finding["message"].startswith("only 2 of its 3 new Pods")
    cluster.sync([three])
    cluster.await_unschedulable("anti-affinity")

    cluster.add_nodes(node("c"))
    cluster.await_images(*["shop:1"] * 3)


def test_a_pod_of_higher_priority_makes_its_own_room(cluster):
    cluster.add_nodes(node("a"))
    cluster.install([app(1, name="batch", cpu="1500m")])
    assert len(cluster.stuck([app(2, cpu="1")])) == 1

    priority = manifest("scheduling.k8s.io/v1", "PriorityClass", cluster.namespace, value=10)
    urgent = [priority, app(2, cpu="1", pod={"priorityClassName": cluster.namespace})]
    assert cluster.stuck(urgent) == []
    cluster.sync(urgent)
    eventually(lambda: cluster.images() == ["shop:2"], "the preemption", 30)


@pytest.mark.parametrize("mode", ["ReadWriteOnce", "ReadWriteOncePod"])
def test_a_claim_that_the_old_pod_holds(cluster, mode):
    """A new Pod prefers the emptier node."""
    cluster.add_nodes(node("a"), node("b"))
    disk = volume(f"{cluster.namespace}-disk", [mode])
    cluster.sync([disk, claim("disk", accessModes=[mode], volumeName=name_of(disk))])
    fields = {"cpu": "900m", "pod": mounting("disk")}
    cluster.install([app(1, **fields)])

    [finding] = cluster.stuck([app(2, **fields)])
    assert (finding["field"], finding["remedy"]["disruption"]) == ("spec.strategy", "downtime")
    cluster.sync([app(2, **fields)])
    cluster.await_event("Multi-Attach error" if mode == "ReadWriteOnce" else mode)
    assert cluster.images() == ["shop:1"]

    strategy = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "100%"}}
    assert cluster.stuck([app(2, strategy=strategy, **fields)]) == []
    cluster.sync([app(2, strategy=strategy, **fields)])
    cluster.await_images("shop:2")


def test_a_volume_on_a_cordoned_node(cluster):
    cluster.add_nodes(node("a"), node("b"))
    on_a = {"required": node_terms(HOSTNAME, "In", "a")}
    local = volume(cluster.namespace, source={"local": {"path": "/data"}}, nodeAffinity=on_a)
    template = claim(volumeName=cluster.namespace)
    old, new = (app(each, kind="StatefulSet", volumeClaimTemplates=[template]) for each in (1, 2))
    cluster.sync([local, claim("data-web-0", volumeName=cluster.namespace)])
    cluster.install([old])
    assert cluster.stuck([new]) == []
    cluster.kubectl("cordon", "a")

    [finding] = cluster.stuck([new])
    assert finding["message"] == "no node can run its new Pod web-0: node a is cordoned"
    cluster.sync([new])
    cluster.await_unschedulable("unschedulable")
    assert cluster.images() == []

    cluster.kubectl("uncordon", "a")
    cluster.await_images("shop:2")


def test_a_claim_of_a_class_that_does_not_exist(cluster):
    cluster.add_nodes(node("a"))
    name = cluster.namespace
    desired = [claim(storageClassName=name), app(pod=mounting())]
    [finding] = cluster.stuck(desired)
    assert finding["object"]["name"] == "data"
    remedy = [storage_class(name, "kubernetes.io/no-provisioner"), volume(name, storageClassName=name)]
    assert len(cluster.stuck([remedy[0], *desired])) == 1
    assert cluster.stuck([*remedy, *desired]) == []
    assert "no default one" in cluster.stuck([claim()])[0]["message"]

    cluster.sync(desired)
    cluster.await_event(f'"{name}" not found')
    cluster.await_unschedulable("unbound immediate PersistentVolumeClaims")

    cluster.sync(remedy)
    cluster.await_images("shop:1")


@pytest.mark.parametrize(
    "fields", [{}, {"updateStrategy": {"type": "RollingUpdate"}}], ids=["default", "typed"]
)
def test_a_stateful_set_behind_a_broken_pod(cluster, fields):
    cluster.add_nodes(node("a"))
    cluster.sync([app("typo", kind="StatefulSet", replicas=2, **fields)])
    eventually(lambda: dig(cluster.pods(), 0, "status", "containerStatuses"), "the pull to fail")
    fixed = app(2, kind="StatefulSet", replicas=2, **fields)

    [finding] = cluster.stuck([fixed])
    assert "web-0 is not Ready (ImagePullBackOff)" in finding["message"]
    cluster.sync([fixed])
    cluster.await_observed("statefulsets")
    [pod] = cluster.pods()
    assert pod["spec"]["containers"][0]["image"] == BROKEN_IMAGE
    assert "deletionTimestamp" not in pod["metadata"]

    cluster.plane.run(finding["remedy"]["after"])
    cluster.await_images("shop:2", "shop:2")


def test_an_unready_pod_has_five_minutes_to_start(cluster):
    cluster.add_nodes(node("a"))
    cluster.install([app(1, kind="StatefulSet")])
    path = f"/api/v1/namespaces/{cluster.namespace}/pods/web-0/status"
    for minutes, count in ((1, 0), (6, 1)):
        since = (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()
        status = {"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": since}]}
        cluster.patch_status(path, status)
        assert len(cluster.stuck([app(2, kind="StatefulSet")])) == count


def test_a_deployment_that_somebody_paused(cluster):
    cluster.add_nodes(node("a"))
    cluster.install([app(1)])
    cluster.kubectl("rollout", "pause", "deployment/web")

    [finding] = cluster.stuck([app(2)])
    cluster.sync([app(2)])
    cluster.await_observed("deployments")
    assert len(cluster.list("replicasets")) == 1

    cluster.plane.run(finding["remedy"]["after"])
    cluster.await_images("shop:2")


@pytest.mark.parametrize("seed", generated.SEEDS)
def test_generated_pods_fit_where_the_scheduler_says(cluster, seed):
    """Each Pod is judged and then created, so the later ones meet those before them."""
    chance, plane, namespace = random.Random(seed), cluster.plane, cluster.namespace
    path, outcomes = f"/api/v1/namespaces/{namespace}/pods", []

    def decided(name):
        stored = plane.client.get(f"{path}/{name}")
        return stored if stored["spec"].get("nodeName") or why_unschedulable(stored) else None

    cluster.add_nodes(*generated.nodes(chance))
    for number in range(generated.PODS):
        pod = generated.pod(chance, f"pod-{number}")
        warns = bool(cluster.stuck([pod]))
        plane.client.request("POST", path, body=pod)
        why = why_unschedulable(eventually(partial(decided, name_of(pod)), "the scheduler", 30, 0.02))
        assert warns == bool(why), (pod, why)
        if why:
            plane.client.request("DELETE", f"{path}/{name_of(pod)}")
        outcomes.append(warns)
    assert set(outcomes) == {True, False}
