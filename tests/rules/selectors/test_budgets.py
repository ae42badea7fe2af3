import pytest

from presync.engines.kubectl import KubectlApplier
from tests.support.apps import from_cluster, of_release, summary
from tests.support.checks import offline
from tests.support.objects import budget, cron_job, workload

SHOP = {"app": "shop"}
WEB, NODE = (SHOP | {"component": name} for name in ("web", "node"))
SERVER, AGENT = workload("web", WEB), workload("node", NODE, kind="DaemonSet")


def check(desired, live=(), **options):
    verdict = offline(desired, live, rules=["budget-overlap"], **options)
    return [(severity, name) for severity, _, name in summary(verdict)]


def test_a_second_budget_on_a_pod_is_one_blocking_finding_until_it_is_old():
    first, second = budget("web", WEB), budget("all", SHOP)
    assert check([SERVER, first, second], [SERVER, first]) == [("block", "all")]
    assert check([SERVER, first, second], [SERVER, first, second]) == [("warn", "all")]


def test_another_apps_budget_for_the_whole_namespace_counts():
    assert check([SERVER, budget("web", WEB)], of_release("platform", budget("all", {}))) == [
        ("block", "web")
    ]


def test_a_renamed_budget_is_alone_once_the_old_one_is_pruned():
    desired, live = [SERVER, budget("new", WEB)], [SERVER, budget("old", WEB)]
    assert check(desired, live, applier=KubectlApplier(app="shop", prune=True)) == []
    assert check(desired, live) == [("block", "new")]


def test_budgets_for_different_ordinals_do_not_meet():
    budgets = [budget(name, {"statefulset.kubernetes.io/pod-name": name}) for name in ("db-0", "db-1")]
    database = workload("db", SHOP, kind="StatefulSet", replicas=2)
    assert check([database, *budgets]) == []
    assert check([database, budgets[1], budget("all", SHOP)]) == [("block", "all")]


@pytest.mark.parametrize("limit", [{"maxUnavailable": 1}, {"minAvailable": "50%"}])
def test_a_budget_that_needs_a_replica_count_is_blocked_over_a_daemon_set(limit):
    wide = budget("all", SHOP, **limit)
    assert check([SERVER, AGENT, wide]) == [("block", "all")]
    assert check([AGENT], of_release("platform", wide)) == [("block", "all")]
    assert check([SERVER, AGENT, wide], [SERVER, AGENT, wide]) == [("warn", "all")]
    assert check([SERVER, cron_job("tidy", labels=SHOP), wide]) == [("warn", "all")]
    assert check([SERVER, wide]) == []


def test_pooling_warns():
    assert check([SERVER, AGENT, budget("all", SHOP)]) == [("warn", "all")]
    assert check([AGENT, budget("node", NODE)]) == []


def test_a_budget_over_pods_of_no_known_app_never_blocks():
    assert check([budget("all", SHOP, maxUnavailable=1)], [from_cluster(AGENT)]) == [("warn", "all")]
