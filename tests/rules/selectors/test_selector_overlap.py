import pytest

from presync.engines.kubectl import KubectlApplier
from presync.model.paths import replaced
from tests.support.apps import INSTANCE, from_cluster, of_release, owned_by, summary
from tests.support.checks import offline
from tests.support.objects import autoscaler, cron_job, job, manifest, pod, with_meta, workload

SHOP = {"app": "shop"}
SERVER, WORKER = (SHOP | {"component": name} for name in ("server", "worker"))
BROAD, SIBLING = workload("server", SHOP, SERVER), workload("worker", WORKER)
TEST_POD = pod("ping", SHOP, annotations={"helm.sh/hook": "test"})


def overlaps(desired, live=(), **options):
    verdict = offline(desired, live, rules=["selector-overlap"], **options)
    return [(severity, name) for severity, _, name in summary(verdict)]


def test_the_sync_that_creates_a_broad_selector_is_blocked_and_told_the_label_to_add():
    (finding,) = offline([BROAD, SIBLING]).findings
    assert (finding.severity, finding.object.name, finding.field) == ("block", "server", "spec.selector")
    assert "Deployment worker" in finding.message
    assert "add component=server" in finding.remedy.summary


@pytest.mark.parametrize("live", [[BROAD, SIBLING], [BROAD]], ids=["old overlap", "new Pods"])
def test_a_broad_selector_that_exists_only_warns(live):
    assert overlaps([BROAD, SIBLING], live) == [("warn", "server")]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ({"key": "component", "operator": "Exists"}, [("block", "server")]),
        ({"key": "component", "operator": "In", "values": ["server", "worker"]}, [("block", "server")]),
        ({"key": "component", "operator": "NotIn", "values": ["worker"]}, []),
        ({"key": "queue", "operator": "DoesNotExist"}, [("block", "server")]),
    ],
)
def test_match_expressions(expression, expected):
    assert overlaps([workload("server", {"matchExpressions": [expression]}, SERVER), SIBLING]) == expected


def test_a_selector_can_exclude_a_job_by_the_label_that_its_controller_adds():
    no_jobs = {"matchLabels": SHOP, "matchExpressions": [{"key": "job-name", "operator": "DoesNotExist"}]}
    assert (
        overlaps(
            [workload("server", no_jobs, SHOP), job("migrate", labels=SHOP), cron_job("tidy", labels=SHOP)]
        )
        == []
    )


@pytest.mark.parametrize(
    "other", [job("migrate", labels=SHOP), cron_job("tidy", labels=SHOP), pod("bare", SHOP)]
)
def test_pods_that_a_deployment_will_not_harm_only_warn(other):
    assert overlaps([BROAD, other]) == [("warn", "server")]


@pytest.mark.parametrize("kind", ["DaemonSet", "ReplicaSet"])
def test_an_adopter_that_newly_meets_a_bare_pod_is_blocked_unless_that_is_a_test(kind):
    adopter, bare = workload("agent", SHOP, kind=kind), pod("debug", SHOP)
    assert overlaps([adopter], [bare]) == [("block", "agent")]
    assert overlaps([bare], of_release("agents", adopter)) == [("block", "agent")]
    assert overlaps([adopter, bare], [adopter, bare]) == [("warn", "agent")]
    assert overlaps([adopter, TEST_POD]) == [("note", "agent")]


def test_the_second_autoscaler_over_an_old_overlap_is_blocked():
    one, two = [BROAD, SIBLING, autoscaler("server")], [autoscaler("worker")]
    (finding,) = offline(one + two, one).findings
    assert finding.severity == "block"
    assert "AmbiguousSelector" in finding.notes[0]
    assert overlaps(one + two, one + two) == [("warn", "server")]
    assert overlaps(one, [BROAD, SIBLING]) == [("warn", "server")]


@pytest.mark.parametrize(
    ("theirs", "severity"),
    [
        (of_release("billing", SIBLING)[0], "block"),
        (with_meta(SIBLING, labels={INSTANCE: "billing"}), "block"),
        (
            with_meta(
                SIBLING, annotations={"argocd.argoproj.io/tracking-id": "b:apps/Deployment:prod/worker"}
            ),
            "block",
        ),
        (with_meta(SIBLING, labels={"kustomize.toolkit.fluxcd.io/name": "billing"}), "block"),
        (from_cluster(SIBLING), "warn"),
    ],
    ids=["helm", "instance label", "argo cd", "flux", "unknown"],
)
def test_a_new_selector_over_another_apps_pods_blocks_only_if_that_is_known(theirs, severity):
    assert overlaps([BROAD], [theirs]) == [(severity, "server")]


def test_new_pods_under_another_apps_selector_warn():
    assert overlaps([SIBLING], of_release("billing", BROAD)) == [("warn", "server")]


def test_an_overlap_between_two_other_apps_is_left_out():
    assert overlaps([workload("cart", {"app": "cart"})], of_release("billing", BROAD, SIBLING)) == []


def test_a_pod_belongs_to_the_app_of_its_root_owner():
    cluster = manifest("db.example.com/v1", "Cluster", "pg")
    made = owned_by(cluster, pod("pg-1", SHOP | {INSTANCE: "pg"}))
    assert overlaps([BROAD], [*of_release("billing", cluster), made]) == [("block", "server")]
    assert overlaps([BROAD, cluster], [cluster, made]) == [("warn", "server")]
    assert overlaps([BROAD], [made]) == [("warn", "server")]


def test_what_the_sync_prunes_is_gone_with_its_pods():
    old = with_meta(SIBLING, labels={INSTANCE: "shop"})
    replica_set = owned_by(old, workload("worker-abc", WORKER, kind="ReplicaSet"))
    live = [old, replica_set, owned_by(replica_set, pod("worker-abc-1", WORKER))]
    assert overlaps([BROAD], live, applier=KubectlApplier(app="shop", prune=True)) == []
    assert overlaps([BROAD], live, applier=KubectlApplier(app="shop")) == [("warn", "server")]


def orphaned_replica_set(deployment, labels):
    hashed = labels | {"pod-template-hash": "abc"}
    return with_meta(workload(f"{deployment}-abc", hashed, kind="ReplicaSet"), labels=hashed)


def test_a_workloads_own_orphans_are_no_overlap_but_a_siblings_are():
    narrow = workload("server", SERVER)
    assert overlaps([narrow, SIBLING], [orphaned_replica_set("server", SERVER), SIBLING]) == []
    (finding,) = offline([BROAD, SIBLING], [orphaned_replica_set("worker", WORKER)]).findings
    assert finding.severity == "block"
    assert "scale it to 0" in " ".join(finding.notes)


def test_a_workload_that_was_orphaned_may_come_back_with_its_old_broad_selector():
    orphan = orphaned_replica_set("server", SERVER)
    as_broad = replaced(orphan, ("spec", "selector", "matchLabels", "component"), None)
    scalers = [autoscaler("server"), autoscaler("worker")]
    assert overlaps([BROAD, SIBLING, *scalers], [as_broad, SIBLING, *scalers]) == [("warn", "server")]
    assert overlaps([BROAD, SIBLING], [orphan, SIBLING]) == [("block", "server")]


def test_a_namespace_in_which_everything_selects_everything_is_cut_short_and_says_so(monkeypatch):
    monkeypatch.setattr("presync.rules.selectors.namespace_change.MOST_MATCHES", 100)
    verdict = offline([workload(f"copy-{number}", SHOP) for number in range(20)], rules=["selector-overlap"])
    assert len(verdict.findings) == 5
    assert [entry.warns for entry in verdict.unchecked if "not compared" in entry.reason] == [True]
