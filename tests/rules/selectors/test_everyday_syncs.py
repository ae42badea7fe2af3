"""Syncs that teams make every day, and that overlap on purpose."""

import itertools

import pytest

from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.model.paths import replaced
from presync.model.selectors import Requirement
from presync.pipeline import Request, judge, make_plan
from presync.render.sources import TextSource
from tests.support.apps import from_cluster, of_release, owned_by, summary
from tests.support.checks import as_text, offline, saved
from tests.support.junk import paths, run_rules
from tests.support.objects import autoscaler, budget, manifest, pod, service, workload

WEB = {"app": "web"}
SERVICE, BUDGET = service("web", WEB), budget("web", WEB, maxUnavailable=1)
DEPLOYMENT = workload("web", WEB)
STABLE, CANARY = (workload(f"web-{track}", WEB | {"track": track}) for track in ("stable", "canary"))


def severities(desired, live=(), **options):
    return {severity for severity, _, _ in summary(offline(desired, live, **options))}


def test_a_rename_of_a_workload_that_nothing_marks_only_warns():
    assert severities([workload("frontend", WEB), SERVICE], [from_cluster(DEPLOYMENT), SERVICE]) == {"warn"}


@pytest.mark.parametrize("old", [DEPLOYMENT, *of_release("shop", DEPLOYMENT)], ids=["rendered", "marked"])
def test_a_rename_warns_until_it_prunes_beside_a_running_successor(old):
    desired, live = [workload("frontend", WEB), SERVICE, BUDGET], [old, SERVICE, BUDGET]
    assert severities(desired, live) == {"warn"}
    assert severities(desired, live, applier=KubectlApplier(app="shop", prune=True)) == {"warn"}
    assert severities(desired, [*live, desired[0]], applier=KubectlApplier(app="shop", prune=True)) == set()


def test_a_rename_with_its_autoscaler_only_warns():
    desired = [workload("frontend", WEB), autoscaler("frontend")]
    assert severities(desired, [DEPLOYMENT, autoscaler("web")]) == {"warn"}


def test_a_canary_and_shards_share_a_service_in_silence():
    assert severities([STABLE, CANARY, SERVICE], [STABLE, SERVICE]) == set()
    assert severities([*(workload(f"web-{n}", WEB | {"shard": n}) for n in "01"), SERVICE]) == set()


def test_a_canary_under_an_old_broad_selector_only_warns():
    assert severities([DEPLOYMENT, CANARY, SERVICE], [DEPLOYMENT, SERVICE]) == {"warn"}


@pytest.mark.parametrize("selector", [{"selector": {"matchLabels": WEB}}, {}], ids=["own", "inherited"])
def test_a_rollout_and_its_workload_ref_are_one_workload(selector):
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    rollout = manifest("argoproj.io/v1alpha1", "Rollout", "roll", spec={"workloadRef": reference, **selector})
    desired = [workload("web", WEB, replicas=0), rollout, SERVICE, BUDGET]
    assert severities(desired) == set()
    assert severities(desired, [DEPLOYMENT, SERVICE, BUDGET]) == set()


def test_a_rollout_keeps_the_service_into_which_it_wrote_its_hash():
    old, new = (workload("web", WEB, kind="Rollout", image=image) for image in ("web:1", "web:2"))
    hashed = WEB | {"rollouts-pod-template-hash": "abc"}
    replica_set = owned_by(old, workload("web-abc", hashed, kind="ReplicaSet"))
    live = [old, replica_set, owned_by(replica_set, pod("web-abc-1", hashed)), SERVICE]
    assert severities([new, service("web", hashed), service("preview", WEB)], live) == set()


def test_a_rollout_may_run_beside_the_deployment_that_it_replaces():
    desired = [DEPLOYMENT, workload("web", WEB, kind="Rollout"), SERVICE]
    assert severities(desired, [DEPLOYMENT, SERVICE]) == {"warn"}


def test_flaggers_primary_is_one_workload_with_its_target():
    canary = manifest("flagger.app/v1beta1", "Canary", "web", spec={"targetRef": {"name": "web"}})
    shared, primary = {"team": "shop"}, {"app": "web-primary"}
    made = [
        workload("web-primary", primary, primary | shared),
        autoscaler("web-primary"),
        service("web", primary),
        service("web-canary", WEB),
    ]
    rest = [canary, autoscaler("web"), budget("web", shared)]
    live = [workload("web", WEB, WEB | shared, replicas=0), *rest, *(owned_by(canary, obj) for obj in made)]
    assert severities([workload("web", WEB, WEB | shared, image="shop:2"), *rest], live) == set()


def test_a_service_and_a_budget_for_an_operators_pods_are_silent():
    cluster = manifest("db.example.com/v1", "Cluster", "pg")
    labels = {"cluster": "pg", "app.kubernetes.io/instance": "pg"}
    made = [owned_by(cluster, pod(f"pg-{n}", labels)) for n in "12"]
    ours = [service("pg", {"cluster": "pg"}), budget("pg", {"cluster": "pg"})]
    assert severities([cluster, *ours]) == set()
    assert severities([cluster, *ours], [cluster, *made]) == set()
    assert severities([DEPLOYMENT, *ours], [*of_release("databases", cluster), *made]) == set()


def test_the_work_grows_in_step_with_the_app(monkeypatch):
    comparisons, met_by = [], Requirement.met_by
    monkeypatch.setattr(Requirement, "met_by", lambda *each: comparisons.append(1) or met_by(*each))

    def work(count):
        labels = {
            f"web-{n}": {"part-of": "shop", "row": str(n // 10), "column": str(n % 10)} for n in range(count)
        }
        app = [make(*each) for each in labels.items() for make in (workload, service, budget)]
        request = Request("shop", "prod", TextSource(as_text(app)), KubectlApplier())
        plan = make_plan(request, saved(app), Config())
        comparisons.clear()
        assert judge(request, plan).decision == "allow"
        return len(comparisons)

    assert 0 < work(120) <= 4 * work(30)


def test_a_manifest_of_any_shape_gets_a_verdict_and_no_crash():
    database = workload("db", {"app": "db"}, kind="StatefulSet", replicas=2, ordinals={"start": 1})
    app = [DEPLOYMENT, database, SERVICE, BUDGET, autoscaler("web"), owned_by(DEPLOYMENT, pod("one", WEB))]
    state = saved(app)
    for obj in app:
        others = [DEPLOYMENT] if obj is not DEPLOYMENT else [SERVICE, BUDGET]
        for path, junk in itertools.product(paths(obj), [None, "x", 7, [7], {"key": []}]):
            ran = run_rules([replaced(obj, path, junk), *others], state)
            assert ran or path[0] != "spec", (path, junk)
