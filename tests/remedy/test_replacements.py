"""The remedies that delete an object for the sync to create it again."""

import pytest

from presync.model.workloads import controller_of
from tests.support.checks import online
from tests.support.objects import claim, manifest, pod, service, workload
from tests.support.programs import eventually

WEB = {"app": "web"}
BYSTANDER = workload("web", WEB, replicas=2)
HARD = {"hard": {"pods": "100"}}
CAPACITY = {"capacity": "1Gi"}


def claim_template(device_class):
    request = {"name": "device", "exactly": {"deviceClassName": device_class}}
    return {"spec": {"spec": {"devices": {"requests": [request]}}}}


@pytest.mark.parametrize(
    ("api_version", "kind", "old", "new", "disruption"),
    [
        ("scheduling.k8s.io/v1", "PriorityClass", {"value": 1}, {"value": 2}, "none"),
        ("node.k8s.io/v1", "RuntimeClass", {"handler": "a"}, {"handler": "b"}, "none"),
        ("storage.k8s.io/v1", "CSIDriver", {"spec": {}}, {"spec": {"attachRequired": False}}, "none"),
        (
            "storage.k8s.io/v1",
            "CSIStorageCapacity",
            CAPACITY | {"storageClassName": "a"},
            CAPACITY | {"storageClassName": "b"},
            "none",
        ),
        ("v1", "ResourceQuota", {"spec": HARD}, {"spec": HARD | {"scopes": ["Terminating"]}}, "none"),
        ("resource.k8s.io/v1", "ResourceClaimTemplate", claim_template("a"), claim_template("b"), "none"),
        (
            "networking.k8s.io/v1",
            "IngressClass",
            {"spec": {"controller": "example.com/a"}},
            {"spec": {"controller": "example.com/b"}},
            "downtime",
        ),
        (
            "discovery.k8s.io/v1",
            "EndpointSlice",
            {"addressType": "IPv4", "endpoints": []},
            {"addressType": "IPv6", "endpoints": []},
            "downtime",
        ),
    ],
)
def test_a_stateless_object_is_replaced_and_running_pods_stay(app, api_version, kind, old, new, disruption):
    before, after = (manifest(api_version, kind, app.namespace, **fields) for fields in (old, new))
    app.install([BYSTANDER, before])
    outcome = app.follow([BYSTANDER, after])
    assert (outcome.disruptions, outcome.kept) == ({app.namespace: disruption}, {"web"})


def test_a_bare_pod_is_down_until_the_sync(app):
    old = pod("shell", {"app": "shell"})
    new = old | {"spec": old["spec"] | {"hostname": "shell"}}
    app.sync([old])
    (before,) = app.pods()
    (finding,) = app.blocks([new])
    assert finding["remedy"]["disruption"] == "downtime"
    app.plane.run(finding["remedy"]["commands"])
    assert app.pods() == []
    app.sync([new])
    assert app.pods()[0]["metadata"]["uid"] != before["metadata"]["uid"]


def test_a_claim_with_no_volume_is_replaced(plane, namespace):
    old, new = (claim(storageClassName=name) for name in ("mistyped", "fast"))
    plane.apply([old], "-n", namespace)
    (finding,) = online(plane, [new], namespace)["findings"]
    assert finding["remedy"]["disruption"] == "none"
    assert plane.apply([new], "-n", namespace, check=False).returncode != 0
    plane.run(finding["remedy"]["commands"])
    assert plane.apply([new], "-n", namespace).returncode == 0


def test_a_bare_replica_set_adopts_its_own_pods_again(app):
    labels = WEB | {"tier": "front"}
    narrowed = workload("web", labels, kind="ReplicaSet", replicas=2)
    app.sync([workload("web", WEB, labels, kind="ReplicaSet", replicas=2)])
    eventually(lambda: len(app.pods()) == 2, "its Pods")
    before = {each["metadata"]["uid"] for each in app.pods()}
    (finding,) = app.blocks([narrowed])
    assert finding["remedy"]["disruption"] == "none"
    app.plane.run(finding["remedy"]["commands"])
    app.sync([narrowed])
    eventually(lambda: app.list("replicasets")[0]["status"].get("replicas") == 2, "the adoption")
    assert {each["metadata"]["uid"] for each in app.pods() if controller_of(each)} == before
    assert len(app.pods()) == 2


def test_a_stateful_set_under_a_broad_daemon_set_gets_a_planned_restart(app):
    shop, database = {"app": "shop"}, {"app": "shop", "component": "db"}
    others = [
        workload("agent", shop, shop | {"component": "agent"}, kind="DaemonSet"),
        service("db", database),
    ]
    narrower = database | {"role": "primary"}
    app.install([*others, workload("db", database, narrower, kind="StatefulSet")])
    outcome = app.follow([*others, workload("db", narrower, kind="StatefulSet")])
    assert (outcome.disruptions, outcome.kept, outcome.gaps) == ({"db": "downtime"}, {"agent"}, {"db"})
