import pytest

from presync.engines.kubectl import KubectlApplier
from tests.support.apps import HTTP, INSTANCE, from_cluster, of_release, owned_by, summary
from tests.support.checks import offline
from tests.support.objects import cron_job, job, manifest, pod, service, workload

TIER = {"tier": "web"}
OURS, THEIRS = TIER | {"app": "shop"}, TIER | {"app": "billing"}
SHOP, BILLING = workload("shop", OURS, ports=[HTTP]), workload("billing", THEIRS)
WIDE, NARROW = service("web", TIER), service("web", OURS)
BLOCKED, WARNED = ([(severity, "service-overlap", "web")] for severity in ("block", "warn"))
DOWN = [("warn", "service-loses-pods", "web")]
EMPTIED = [("block", "service-loses-pods", "web")]


def check(desired, live=(), **options):
    return summary(offline(desired, live, rules=["service-*"], **options))


def test_a_service_that_newly_reaches_another_apps_pods_is_blocked():
    theirs = of_release("billing", BILLING)
    (finding,) = offline([SHOP, WIDE], theirs).findings
    assert (finding.severity, finding.rule) == ("block", "service-overlap")
    assert "Deployment billing (Helm release prod/billing)" in finding.message
    assert "add app=shop" in finding.remedy.summary
    assert check([SHOP, WIDE], [SHOP, NARROW, *theirs]) == BLOCKED
    assert check([SHOP, service("web", TIER, clusterIP="None")], theirs) == BLOCKED
    assert check([SHOP, WIDE], [SHOP, WIDE, *theirs]) == WARNED


def test_new_pods_under_another_apps_service_are_blocked():
    theirs = of_release("billing", BILLING, WIDE)
    assert check([SHOP], theirs) == BLOCKED
    assert check([SHOP], [SHOP, *theirs]) == WARNED
    assert check([SHOP], [theirs[0], from_cluster(WIDE)]) == BLOCKED
    assert check([SHOP], [from_cluster(BILLING), from_cluster(WIDE)]) == WARNED


def test_a_rename_under_another_apps_service_makes_nothing_worse():
    live = [SHOP, *of_release("billing", BILLING, WIDE)]
    assert check([workload("store", OURS)], live, applier=KubectlApplier(app="shop", prune=True)) == WARNED


def test_two_releases_of_one_chart_are_told_apart_by_their_instance_label():
    ours, theirs = (workload(name, TIER | {INSTANCE: name}) for name in ("shop", "shop-staging"))
    assert check([ours, WIDE], [theirs]) == BLOCKED


def test_pods_of_no_known_app_never_block():
    assert check([SHOP, WIDE], [from_cluster(BILLING)]) == WARNED


def test_pods_without_the_named_target_port_get_no_traffic():
    assert check([SHOP, service("web", TIER, "http")], of_release("billing", BILLING)) == []


@pytest.mark.parametrize(
    "other",
    [
        job("migrate", labels=OURS),
        cron_job("tidy", labels=OURS),
        pod("ping", OURS, annotations={"helm.sh/hook": "pre-install"}),
        workload("worker", OURS | {"component": "worker"}),
    ],
)
def test_within_one_app_other_pods_warn_unless_the_service_is_headless(other):
    assert check([SHOP, other, NARROW]) == WARNED
    assert check([SHOP, other, service("web", OURS, clusterIP="None")]) == []


def test_a_service_with_no_pods_of_its_own_may_be_an_alias():
    theirs = of_release("billing", workload("billing", THEIRS, THEIRS | {INSTANCE: "billing"}))
    cart = workload("cart", {"app": "cart"})
    assert check([cart, service("web", {INSTANCE: "billing"})], theirs) == []
    assert check([cart, service("web", THEIRS, clusterIP="None")], theirs) == []
    assert check([cart, service("web", THEIRS)], theirs) == WARNED
    assert check([cart, service("web", THEIRS)], [service("web", THEIRS), *theirs]) == []
    assert check([cart, WIDE], theirs) == BLOCKED
    assert check([cart, service("web", THEIRS)], [cart, service("web", {"app": "cart"}), *theirs]) == BLOCKED


def test_a_service_whose_selector_leaves_its_running_pods_is_blocked():
    (finding,) = offline([SHOP, service("web", OURS | {"role": "api"})], [SHOP, NARROW]).findings
    assert (finding.severity, finding.rule) == ("block", "service-loses-pods")
    assert finding.notes == ("It will select role=api, and those Pods will have no role.",)


def test_pods_that_leave_their_service_are_blocked_whoever_owns_it():
    was, now = (workload("shop", OURS, OURS | {"version": version}) for version in ("v1", "v2"))
    pinned = service("web", {"version": "v1"})
    assert check([now, pinned], [was, pinned]) == EMPTIED
    assert check([now], [was, *of_release("router", pinned)]) == EMPTIED
    assert check([now, service("web", {"version": "v2"})], [was, pinned]) == DOWN


def test_a_switch_to_a_workload_with_no_replicas_is_blocked():
    blue, green = OURS | {"colour": "blue"}, OURS | {"colour": "green"}
    live = [workload("blue", blue), service("web", blue)]
    assert check([live[0], workload("green", green, replicas=0), service("web", green)], live) == EMPTIED
    assert check([live[0], workload("green", green, replicas=2), service("web", green)], live) == DOWN


def test_a_service_may_empty_when_its_workload_stops():
    assert check([workload("shop", OURS, replicas=0), NARROW], [SHOP, NARROW]) == []
    assert check([NARROW], [SHOP, NARROW], applier=KubectlApplier(app="shop", prune=True)) == []
    assert check([SHOP, service("web", {"app": "later"})], [SHOP]) == []


def test_a_renamed_port_that_leaves_the_service_with_no_target_warns():
    renamed, by_name = workload("shop", OURS, ports=[HTTP | {"name": "web"}]), service("web", OURS, "http")
    assert check([renamed, by_name], [SHOP, by_name]) == DOWN
    assert check([renamed, service("web", OURS, "web")], [SHOP, by_name]) == DOWN


def test_a_rename_that_forgets_the_service_warns():
    desired, pruning = [workload("store", {"app": "store"}), NARROW], KubectlApplier(app="shop", prune=True)
    assert check(desired, [SHOP, NARROW], applier=pruning) == [("warn", "service-loses-pods", "web")]


def test_a_service_for_one_ordinal_follows_the_label_that_the_controller_adds():
    def database(replicas):
        return workload("db", OURS, kind="StatefulSet", replicas=replicas)

    def only(name):
        return service("web", {"statefulset.kubernetes.io/pod-name": name})

    assert check([database(2), only("db-1")], [database(2), NARROW]) == []
    assert check([database(1), only("db-1")], [database(2), only("db-1")]) == []
    assert check([database(2), only("database-1")], [database(2), only("db-1")]) == EMPTIED


def test_labels_that_pods_gain_while_running_count():
    database = workload("db", OURS, kind="StatefulSet")
    live = [database, NARROW, owned_by(database, pod("db-0", OURS | {"role": "leader"}))]
    assert check([database, service("web", OURS | {"role": "leader"})], live) == []
    assert check([database, service("web", OURS | {"role": "laeder"})], live) == EMPTIED


def test_a_move_to_pods_that_an_operator_has_yet_to_make_only_warns():
    cluster = manifest("db.example.com/v1", "Cluster", "pg", spec={"instances": 2})
    assert check([SHOP, cluster, service("web", {"cluster": "pg"})], [SHOP, NARROW]) == [
        ("warn", "service-loses-pods", "web")
    ]
