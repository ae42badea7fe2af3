"""Claims that new Pods cannot have: those that another Pod holds, and those that nothing binds."""

import pytest

from tests.rules.rollouts.builders import (
    HOSTNAME,
    app,
    mounting,
    node,
    node_terms,
    pod_term,
    running,
    volume,
)
from tests.rules.rollouts.verdicts import WHOLE, says, stuck
from tests.support.objects import annotated, claim, manifest, storage_class

A, B = node("a"), node("b")
BOUND = claim(volumeName="disk")
DEFAULT = annotated(storage_class("standard"), {"storageclass.kubernetes.io/is-default-class": "true"})
UNATTACHED = manifest("storage.k8s.io/v1", "CSIDriver", "storage.test", spec={"attachRequired": False})


@pytest.mark.parametrize(
    ("live", "warns"),
    [
        ([BOUND, volume()], True),
        ([BOUND, volume(), A, B], True),
        ([BOUND, volume(), A], False),
        ([BOUND, volume(), node("a", labels={"karpenter.sh/nodepool": "default"})], True),
        ([BOUND, volume(), UNATTACHED], False),
        ([BOUND, volume(modes=["ReadWriteOnce", "ReadWriteMany"])], False),
        ([BOUND, volume(source={"nfs": {"server": "files", "path": "/"}})], False),
        ([BOUND, volume(nodeAffinity={"required": node_terms(HOSTNAME, "In", "a")})], False),
        ([claim(accessModes=["ReadWriteOncePod"]), A], True),
        ([claim(accessModes=["ReadWriteMany"])], False),
        ([claim(storageClassName="local-path")], False),
        ([claim()], True),
        ([], False),
    ],
)
def test_a_surge_needs_the_volume_on_a_second_node(live, warns):
    assert bool(says([app(2, pod=mounting())], [app(pod=mounting()), *live])) is warns


@pytest.mark.parametrize(
    "fields",
    [
        {"strategy": {"type": "Recreate"}},
        {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}},
        {"kind": "StatefulSet"},
        {"pod": mounting() | {"nodeSelector": {HOSTNAME: "a"}}},
        {"pod": mounting() | pod_term("podAffinity")},
    ],
)
def test_pods_that_never_need_it_on_two_nodes(fields):
    old, new = (app(each, **{"pod": mounting()} | fields) for each in (1, 2))
    assert not says([new], [old, BOUND, volume()])


def test_an_old_pod_without_a_node_holds_nothing():
    old = app(pod=mounting())
    assert not says([app(2, pod=mounting())], [old, claim(), *running(old, "", status={"phase": "Pending"})])


def test_pods_on_two_nodes_show_that_the_driver_shares_the_volume():
    old, new = (app(each, pod=mounting(), replicas=2) for each in (1, 2))
    assert says([new], [old, BOUND, volume(), A, B, *running(old, "a", "a")])
    assert not says([new], [old, BOUND, volume(), A, B, *running(old, "a", "b")])


def test_one_strategy_is_one_finding():
    old, new = (app(each, cpu="1500m", pod=mounting()) for each in (1, 2))
    assert "ReadWriteOncePod" in says([new], [old, claim(accessModes=["ReadWriteOncePod"]), A])


def test_two_new_workloads_that_share_a_claim():
    desired = [claim(), app(pod=mounting()), app(name="worker", pod=mounting())]
    assert "a Pod of the Deployment web holds" in says(desired, [A, B])
    assert not says(desired, [A])


def test_replicas_and_workloads_that_share_a_claim():
    old = app(pod=mounting())
    live = [old, BOUND, volume(), A, B, *running(old, "a")]
    assert "the first of them holds" in says([app(pod=mounting(), replicas=2)], live)
    assert "the Pod web-0 holds" in says([app(name="worker", pod=mounting())], live)
    assert not says([app(name="worker", pod=mounting()), app(pod=mounting(), replicas=0)], live)


@pytest.mark.parametrize(
    ("new", "live", "words"),
    [
        (claim(storageClassName="fast"), [], "there is no StorageClass fast"),
        (claim(storageClassName="standard"), [DEFAULT], ""),
        (claim(storageClassName="fast"), [volume(storageClassName="fast")], ""),
        (claim(size="2Gi", storageClassName="fast"), [volume(storageClassName="fast")], "no StorageClass"),
        (claim(), [A, storage_class("standard")], "no default one"),
        (claim(), [A, DEFAULT], ""),
        (claim(), [A, volume()], ""),
        (claim(), [], ""),
        (claim(storageClassName=""), [A, DEFAULT], "an empty storageClassName"),
        (BOUND, [], "there is no PersistentVolume disk"),
        (BOUND, [volume(claimRef={"namespace": "prod", "name": "data"})], ""),
        (BOUND, [volume(claimRef={"namespace": "prod", "name": "data", "uid": "1"})], "another claim"),
        (claim(storageClassName="fast"), [claim(storageClassName="fast")], ""),
    ],
)
def test_a_new_claim(new, live, words):
    message = says([new], [WHOLE, *live])
    assert words in message if words else not message


def test_plain_manifests_prove_no_class_absent():
    assert not says([claim(storageClassName="fast")], [A])


def test_one_absent_class_is_one_finding():
    template = claim(storageClassName="fast")
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": template["spec"]}}}
    desired = [
        app(name="db", kind="StatefulSet", volumeClaimTemplates=[template]),
        app(pod={"volumes": [scratch]}),
    ]
    [finding] = stuck(desired, [WHOLE, DEFAULT])
    assert {each.object.name for each in finding.objects} == {"db", "web"}
    assert "The cluster has standard." in finding.remedy.summary
    assert stuck([*desired, storage_class("fast")], [WHOLE]) == []


def test_only_new_ordinals_get_new_claims():
    fields = {"kind": "StatefulSet", "volumeClaimTemplates": [claim(storageClassName="gone")]}
    live = [WHOLE, app(**fields)]
    assert not says([app(2, **fields)], live)
    assert "its new claim data-web-1" in says([app(replicas=2, **fields)], live)
    assert not says([app(replicas=2, **fields)], [*live, claim("data-web-1")])
