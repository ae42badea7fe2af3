"""Whether new Pods find a node."""

import pytest

from presync.manifests.source import Manifest, Unknown
from presync.model.paths import replaced
from tests.rules.rollouts.builders import (
    OLD_POD_FIRST,
    REQUIRED,
    RULE,
    ZONE,
    apart,
    app,
    mounting,
    node,
    node_terms,
    pod_term,
    running,
    spread,
    volume,
)
from tests.rules.rollouts.verdicts import WHOLE, says, stuck
from tests.support.checks import check_manifests, saved
from tests.support.junk import paths, run_rules
from tests.support.objects import claim, config_map, crd, cron_job, job, manifest, with_meta

A, B, C = node("a"), node("b"), node("c")
STALLS = "its rollout will stall"
HOST_PORT = [{"containerPort": 80, "hostPort": 8080}]
TOO_BIG = {"resources": {"requests": {"cpu": "3"}}}


def init(cpu, **fields):
    return {
        "initContainers": [{"name": "init", "image": "i", "resources": {"limits": {"cpu": cpu}}, **fields}]
    }


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (app(cpu="1", pod=init("2")), ""),
        (app(cpu="1", pod=init("2", restartPolicy="Always")), "requests 3 of cpu"),
        (app(container={"resources": {"limits": {"example.com/gpu": 1}}}), "node a has none"),
        (app(pod={"nodeSelector": {"pool": "db"}}), "lacks the label pool=db"),
        (app(pod={"nodeName": "gone"}), "is not gone"),
        (app(pod={"affinity": {"nodeAffinity": {REQUIRED: node_terms(ZONE, "Exists")}}}), "node affinity"),
        (app(pod=spread(ZONE)), "lacks the topology label"),
        (app(cpu="3", replicas=0), ""),
        (app(cpu="3", pod={"schedulerName": "volcano"}), ""),
        (app(cpu="3", pod={"schedulingGates": [{"name": "queue"}]}), ""),
        (app(cpu="3", kind="StatefulSet"), "requests 3 of cpu"),
        (app(cpu="3", kind="DaemonSet"), "will not fit on 1 of 1 nodes"),
        (app(kind="DaemonSet", pod={"nodeSelector": {"os": "windows"}}), ""),
        (job(container=TOO_BIG), "requests 3 of cpu"),
        (cron_job(container=TOO_BIG), "requests 3 of cpu"),
        (app(cpu="1", replicas=2_000_000_000), "only 2 of its"),
    ],
)
def test_a_new_workload_on_one_node(new, words):
    message = says([new], [A])
    assert words in message if words else not message


def test_what_admission_adds_counts():
    defaults = {"limits": [{"type": "Container", "default": {"cpu": "3"}}]}
    assert "3 of cpu" in says([app(), manifest("v1", "LimitRange", "defaults", spec=defaults)], [A])
    kata = manifest("node.k8s.io/v1", "RuntimeClass", "kata", handler="k", overhead={"podFixed": {"cpu": 1}})
    assert "3 of cpu" in says([app(cpu="2", pod={"runtimeClassName": "kata"})], [A, kata])


def test_a_device_class_provides_an_extended_resource():
    spec = {"extendedResourceName": "example.com/gpu"}
    gpus = manifest("resource.k8s.io/v1", "DeviceClass", "gpu", spec=spec)
    assert not says([app(container={"resources": {"limits": {"example.com/gpu": 1}}})], [A, gpus])


def test_each_node_has_its_reason_and_the_closest_is_the_headline():
    nodes = [node("a", labels={"pool": "db"}, taints=[{"key": "db", "effect": "NoSchedule"}]), B, C]
    [finding] = stuck(
        [app(2, pod={"nodeSelector": {"pool": "db"}}, strategy={"type": "Recreate"})], [*nodes, app()]
    )
    assert finding.field == "spec.template.spec.tolerations"
    assert "On b and c, the node lacks the label pool=db." in finding.notes
    assert "none will be left" in finding.notes[0]


def test_a_toleration_that_a_webhook_gave_the_old_pods_is_given_again():
    tainted, old = node("a", taints=[{"key": "team", "effect": "NoSchedule"}]), app()
    assert "taint team:NoSchedule" in says([app(2)], [tainted, old, *running(old, "a")])
    assert not says([app(2)], [tainted, old, *running(old, "a", tolerations=[{"operator": "Exists"}])])


def test_a_node_is_unready_only_if_its_condition_says_so():
    joining = node("a", taints=[{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}])
    assert not says([app()], [joining])
    assert "not Ready" in says([app()], [replaced(joining, ("status", "conditions", 0, "status"), "False")])


def test_a_bound_volume_ties_the_pod_to_its_zone():
    nodes = [node("a", labels={ZONE: "x"}), node("b", labels={ZONE: "y"})]
    live = [*nodes, claim(volumeName="disk"), volume(nodeAffinity={"required": node_terms(ZONE, "In", "x")})]
    assert not says([app(pod=mounting() | {"nodeSelector": {ZONE: "x"}})], live)
    assert "cannot reach the PersistentVolume" in says(
        [app(pod=mounting() | {"nodeSelector": {ZONE: "y"}})], live
    )


@pytest.mark.parametrize("with_pods", [True, False], ids=["export", "manifests"])
@pytest.mark.parametrize(
    ("before", "after", "nodes", "words"),
    [
        ({"pod": apart()}, {}, "ab", STALLS),
        ({"pod": apart()}, {}, "abc", ""),
        ({"pod": apart()}, {"pod": {}}, "ab", STALLS),
        ({"pod": apart()}, {"strategy": OLD_POD_FIRST}, "ab", ""),
        ({"pod": apart()}, {"strategy": {"type": "Recreate"}}, "ab", ""),
        ({"pod": apart()}, {"replicas": 1}, "ab", ""),
        ({"pod": apart()}, {"replicas": 3}, "abc", STALLS),
        ({"pod": apart()}, {"replicas": 3}, "ab", "only 2 of its 3"),
        ({"pod": apart(), "replicas": 4}, {}, "abcd", ""),
        ({"pod": apart(matchLabelKeys=["pod-template-hash"])}, {}, "ab", ""),
        ({"pod": apart(), "kind": "StatefulSet"}, {}, "ab", ""),
        ({"pod": spread()}, {}, "ab", ""),
        ({"pod": {"hostNetwork": True}, "ports": [{"containerPort": 80}]}, {}, "ab", "host port 80"),
        ({"container": {"resources": {"limits": {"cpu": "1500m"}}}}, {}, "ab", STALLS),
        ({"cpu": "1"}, {}, "ab", ""),
        ({"cpu": "500m"}, {"cpu": "800m"}, "a", STALLS),
        ({"cpu": "500m"}, {"cpu": "700m"}, "a", ""),
    ],
)
def test_a_rolling_update(before, after, nodes, words, with_pods):
    before = {"replicas": 2} | before
    old = app(**before)
    pods = running(old, *(nodes * 2)[: before["replicas"]]) if with_pods else []
    message = says([app(2, **before | after)], [*map(node, nodes), old, *pods])
    assert words in message if words else not message


def test_scaling_up_keeps_the_old_pods_and_their_hash():
    pod = apart(matchLabelKeys=["pod-template-hash"])
    old = app(replicas=2, pod=pod)
    live = [old, *running(old, "a", "b"), A, B]
    assert "anti-affinity" in says([app(replicas=3, pod=pod)], live)
    assert not says([app(replicas=3, pod=pod)], [*live, C])
    assert not says([app(replicas=1, pod=pod)], live)


def test_blue_green_needs_room_for_both_versions():
    rollouts = crd("argoproj.io", "Rollout", version="v1alpha1")
    for strategy, words in (("blueGreen", STALLS), ("canary", "")):
        old, new = (
            app(each, kind="Rollout", replicas=2, pod=apart(), strategy={strategy: {}}) for each in (1, 2)
        )
        assert says([new], [rollouts, A, B, C, old])[: len(STALLS)] == words


def test_daemon_sets():
    old = app(kind="DaemonSet", ports=HOST_PORT)
    live = [A, B, old, *running(old, "a", "b")]
    assert not says([app(2, kind="DaemonSet", ports=HOST_PORT)], live)
    surging = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    assert STALLS in says([app(2, kind="DaemonSet", ports=HOST_PORT, updateStrategy=surging)], live)
    assert "no node can run" in says([app(2, kind="DaemonSet", pod={"nodeSelector": {"a": "b"}})], live)
    elsewhere = running(app(name="exporter", ports=HOST_PORT), "b", namespace="monitoring")
    assert "1 of 2 nodes: node b's host port 8080 is taken" in says([old], [A, B, *elsewhere])


def test_room_that_others_hold():
    other = app(name="other", cpu="1500m")
    live = [A, other, *running(other, "a")]
    assert "less free" in says([app(cpu="1")], live)
    assert "less free" in says(
        [app(cpu="1"), app(2, name="other", cpu="1500m", strategy=OLD_POD_FIRST)], live
    )
    assert not says([app(cpu="1"), app(name="other", cpu="1500m", replicas=0)], live)
    assert not says([job(container={"resources": {"requests": {"cpu": "1"}}})], live)
    assert not says([app(cpu="1")], [A, *running(other, "a", restartPolicy="Never")])
    assert not says([app(cpu="1")], [A, *running(other, "a", status={"phase": "Failed"})])


@pytest.mark.parametrize(("policy", "fits"), [("PreemptLowerPriority", True), ("Never", False)])
def test_preemption_follows_the_class(policy, fits):
    high = manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=9, preemptionPolicy=policy)
    live = [A, high, *running(app(name="other", cpu="2"), "a")]
    assert (not says([app(cpu="1", pod={"priorityClassName": "high"})], live)) is fits


def test_an_affinity_to_pods_that_nothing_makes():
    new = app(pod=pod_term("podAffinity", "cache"))
    assert "beside a Pod with app=cache" in says([new], [WHOLE, A])
    assert not says([new, app(name="cache")], [WHOLE, A])
    assert not says([new], [A])
    assert not says([new, manifest("example.com/v1", "Widget", "cache")], [WHOLE, A, crd("example.com")])


@pytest.mark.parametrize(
    "sign",
    [
        node("b", labels={"karpenter.sh/nodepool": "default"}),
        node("b", labels={"eks.amazonaws.com/compute-type": "fargate"}),
        node("b", taints=[{"key": "virtual-kubelet.io/provider", "effect": "NoSchedule"}]),
        node("gk3-shop-pool-1"),
        crd("karpenter.sh", "NodePool", scope="Cluster"),
        with_meta(config_map("cluster-autoscaler-status"), namespace="kube-system"),
        with_meta(app(name="scaler", container={"image": "cluster-autoscaler:1"}), namespace="infra"),
    ],
)
def test_an_autoscaler_will_add_a_node(sign):
    assert says([app(cpu="3")], [A])
    assert not says([app(cpu="3")], [A, sign])


def test_without_nodes_or_a_change_nothing_is_judged():
    assert not says([app(cpu="3")], [WHOLE])
    assert not says([app(cpu="3")], [manifest("v1", "Node", "unreported")])
    assert not says([app(cpu="3")], [A, app(cpu="3")])


@pytest.mark.parametrize(
    ("path", "warns"),
    [(("metadata", "annotations", "checksum"), True), (("spec", "containers", 0, "resources"), False)],
)
def test_only_an_unknown_value_that_bears_on_placement_silences_it(path, warns):
    unknown = (Unknown(("spec", "template", *path), "it is encrypted"),)
    verdict = check_manifests([Manifest(app(cpu="3"), unknown=unknown)], [A])
    assert (RULE in {each.rule for each in verdict.findings}) is warns


def test_junk_in_any_field_of_a_rollout():
    pod = (
        spread(minDomains=2) | mounting() | init("1") | {"tolerations": [{"key": "a", "operator": "Exists"}]}
    )
    affinity = apart(matchLabelKeys=["app"], namespaces=["prod"])["affinity"]
    pod |= {"affinity": affinity | {"nodeAffinity": {REQUIRED: node_terms("cores", "Gt", "1")}}}
    old, new = (
        app(each, kind="Rollout", cpu="1", ports=HOST_PORT, pod=pod, replicas=1, strategy={"canary": {}})
        for each in (1, 2)
    )
    tainted = node("a", labels={"cores": "2"}, taints=[{"key": "a", "effect": "NoSchedule"}])
    state = saved([WHOLE, crd("argoproj.io", "Rollout", version="v1alpha1"), tainted, claim(), old])
    for path in paths(new["spec"], ("spec",)):
        for junk in (None, -1, "²", [[]]):
            assert run_rules([replaced(new, path, junk)], state, [RULE])
