"""What Pods ask for, and what a sync takes away from them."""

import itertools

import pytest

from presync.model.paths import replaced
from tests.rules.references.manifests import (
    BLOCKED,
    NOTED,
    RULE,
    WARNED,
    external_secret,
    hook,
    judged,
    may_write_secrets,
    mounting,
    ours,
    pruning,
    reading,
    state_of,
    variable,
    verdict_on,
    with_pod,
)
from tests.support.apps import from_cluster, of_release, owned_by
from tests.support.junk import paths, run_rules
from tests.support.objects import (
    claim,
    config_map,
    cron_job,
    deployment,
    job,
    manifest,
    pod,
    secret,
    with_meta,
    with_spec,
    workload,
)

WEB, LOGIN, SETTINGS = deployment(), secret("hunter2-hunter2"), config_map()
BUMPED = deployment(image="web:2")
MODE = [{"key": "mode", "path": "mode"}]
WAYS = {
    "env": (reading(), LOGIN),
    "env of a ConfigMap": (reading(WEB, "settings", "mode", "configMap"), SETTINGS),
    "envFrom": (with_pod(WEB, {"envFrom": [{"secretRef": {"name": "login"}}]}), LOGIN),
    "init container": (with_pod(WEB, initContainers=[{"name": "a", "image": "a:1", **variable()}]), LOGIN),
    "volume": (mounting(secret={"secretName": "login"}), LOGIN),
    "items": (mounting(configMap={"name": "settings", "items": MODE}), SETTINGS),
    "projected": (mounting(projected={"sources": [{"configMap": {"name": "settings"}}]}), SETTINGS),
    "csi": (mounting(csi={"driver": "storage.test", "nodePublishSecretRef": {"name": "login"}}), LOGIN),
    "claim": (
        with_pod(WEB, volumes=[{"name": "a", "persistentVolumeClaim": {"claimName": "data"}}]),
        claim(),
    ),
}


@pytest.mark.parametrize(("user", "source"), WAYS.values(), ids=WAYS)
def test_each_reference_warns_when_absent_and_blocks_when_pruned(user, source):
    assert judged([user], [WEB]) == WARNED
    assert judged([user, source], [WEB]) == []
    assert judged([user], [WEB, *of_release("other", source)]) == []
    assert judged([user], [user, ours(source)], pruning) == BLOCKED
    assert judged([user], [user, ours(source)], pruning, complete=False) == BLOCKED
    assert judged([user], [user, ours(source)]) == []
    assert judged([WEB], [user, ours(source)], pruning) == []


@pytest.mark.parametrize(
    "obj",
    [
        workload("web", {"app": "web"}, kind="StatefulSet"),
        workload("web", {"app": "web"}, kind="DaemonSet"),
        job("web"),
        hook(job("web")),
        cron_job("web"),
        pod("web", {}),
    ],
)
def test_every_kind_of_workload_is_followed(obj):
    assert judged([reading(obj)]) == WARNED


@pytest.mark.parametrize(
    "user",
    [
        reading(optional=True),
        mounting(configMap={"name": "settings", "items": MODE, "optional": True}),
        with_pod(WEB, volumes=[{"name": "unmounted", "secret": {"secretName": "login"}}]),
        mounting(configMap={"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca"}]}),
    ],
)
def test_a_pod_starts_without_these(user):
    assert judged([user]) == []


def test_a_key_warns_when_absent_and_blocks_when_dropped():
    old, renamed = (manifest("v1", "Secret", "login", data={key: "YQ=="}) for key in ("password", "pass"))
    (finding,) = verdict_on([reading(), renamed], [reading(), old]).findings
    assert finding.severity == "block"
    assert finding.message == "its next Pods need the key password of Secret login, which this sync removes"
    assert finding.field == "spec.template.spec.containers[0].env[0]"
    assert judged([reading(), renamed]) == WARNED
    assert judged([reading()], of_release("other", renamed)) == WARNED
    assert judged([reading(key="pass"), renamed], [reading(), old]) == []


def test_a_key_that_is_dropped_from_string_data_stays_in_the_secret():
    assert judged([reading(), secret("hunter2-hunter2", key="pass")], [reading(), LOGIN]) == []


def test_binary_data_makes_a_file_and_no_variable():
    binary = config_map(data={}, binaryData={"mode": "AA=="})
    assert judged([WAYS["items"][0], binary]) == []
    assert judged([WAYS["env of a ConfigMap"][0], binary]) == WARNED


def test_every_item_is_needed_although_one_is_mounted():
    items = [*MODE, {"key": "other", "path": "other"}]
    user = mounting(mount={"subPath": "mode"}, configMap={"name": "settings", "items": items})
    assert judged([user, SETTINGS]) == WARNED


def test_a_dropped_key_under_a_sub_path_only_warns():
    user = mounting(mount={"subPath": "mode"}, configMap={"name": "settings"})
    assert judged([user, config_map(data={"speed": "fast"})], [user, SETTINGS]) == WARNED


def test_a_pull_secret_warns_only_if_it_is_the_only_one_and_new_or_removed():
    def pulling(obj, *names):
        return with_pod(obj, imagePullSecrets=[{"name": name} for name in names])

    assert judged([pulling(WEB, "login")], [WEB]) == WARNED
    assert judged([pulling(WEB, "login")], [pulling(WEB, "login"), ours(LOGIN)], pruning) == WARNED
    assert judged([pulling(WEB, "login", "spare"), LOGIN], [WEB]) == NOTED
    assert judged([pulling(BUMPED, "login")], [pulling(WEB, "login")]) == NOTED


def test_one_finding_lists_the_workloads_of_every_app():
    theirs = of_release("other", reading(deployment("cart")), reading(cron_job()))
    (finding,) = verdict_on([reading(BUMPED)], [reading(), ours(LOGIN), *theirs], pruning).findings
    assert (finding.severity, finding.object.name) == ("block", "web")
    assert [each.object.name for each in finding.objects] == ["web", "cart", "tidy"]
    assert judged([SETTINGS], [ours(LOGIN), *theirs], pruning) == [("block", "cart")]


def test_a_generated_name_may_change_although_old_pods_use_the_old_one():
    old, new = (reading(WEB, name) for name in ("login-1", "login-2"))
    replica_set = owned_by(old, reading(workload("web-abc", {"app": "web"}, kind="ReplicaSet"), "login-1"))
    running = owned_by(replica_set, reading(pod("web-abc-1", {"app": "web"}), "login-1"))
    live = [old, ours(secret("a", "login-1")), from_cluster(replica_set), from_cluster(running)]
    assert judged([new, secret("b", "login-2")], live, pruning) == []


def test_a_workload_with_no_pods_to_come_weighs_less():
    idle = with_spec(reading(), replicas=0)
    assert judged([idle]) == NOTED
    assert judged([idle], [idle, ours(LOGIN)], pruning) == WARNED
    assert judged([reading()], [idle]) == WARNED
    done = reading(job()) | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    assert judged([SETTINGS], [*of_release("other", done), ours(LOGIN)], pruning) == []
    assert judged([reading(hook(pod("web", {}), "test"))]) == NOTED


def test_an_old_fault_shows_only_when_pods_are_replaced():
    assert judged([reading()], [reading()]) == []
    assert judged([reading(BUMPED)], [reading()]) == WARNED


def test_a_claim_that_is_being_deleted_takes_no_new_pod():
    going = from_cluster(with_meta(claim(), deletionTimestamp="2026-01-01T00:00:00Z"))
    assert judged([WAYS["claim"][0]], [going]) == WARNED


@pytest.mark.parametrize("state", [{"unread": ["Secret"]}, {"complete": False}], ids=["unread", "manifests"])
def test_an_unknown_secret_is_unchecked_only_where_the_reference_is_new(state):
    verdict = verdict_on([reading()], [WEB], **state)
    assert (verdict.decision, verdict.findings) == ("allow", ())
    assert ["Secret login" in entry.reason for entry in verdict.unchecked] == [True]

    migration = hook(reading(job(), "admin"), policy="hook-succeeded")
    verdict = verdict_on([reading(BUMPED), reading(deployment("cart")), migration], [reading()], **state)
    assert (verdict.decision, verdict.findings, verdict.unchecked) == ("allow", (), ())


def test_unreadable_config_maps_warn_only_where_the_reference_is_new():
    old, new = (reading(obj, "settings", "mode", "configMap") for obj in (WEB, BUMPED))
    assert verdict_on([new], [WEB], unread=["ConfigMap"]).decision == "warn"
    assert verdict_on([new], [old], unread=["ConfigMap"]).unchecked == ()


def test_junk_in_any_field_crashes_nothing():
    user = reading(mounting(mount={"subPath": "a"}, configMap={"name": "settings", "items": MODE}), key="a")
    maker = hook(with_pod(job(), {"args": ["other"]}, serviceAccountName="maker"))
    app = [user, maker, external_secret("password"), *may_write_secrets("maker")]
    state = state_of([WEB, ours(SETTINGS), external_secret("a")])
    for obj in app:
        others = [each for each in app if each is not obj]
        for path, junk in itertools.product(paths(obj), [None, 7, [7], {"key": []}]):
            ran = run_rules([replaced(obj, path, junk), *others], state, [RULE])
            assert ran or path[0] != "spec", (path, junk)
