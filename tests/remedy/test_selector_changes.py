"""Each remedy is run as printed, and its stated disruption compared with what the controllers do."""

import pytest

from tests.support.checks import offline
from tests.support.objects import service, workload
from tests.support.programs import eventually

KINDS = ["Deployment", "StatefulSet", "DaemonSet"]
SHOP = {"app": "shop"}
SERVER, WORKER = (SHOP | {"component": name} for name in ("server", "worker"))


def server(kind, selects, labels=None, **fields):
    count = {} if kind == "DaemonSet" else {"replicas": 2}
    return workload("server", selects, labels, kind=kind, **count | fields)


def sibling(kind="Deployment"):
    return workload("worker", WORKER, kind=kind)


@pytest.mark.parametrize("kind", KINDS)
def test_narrowing_to_a_label_that_the_pods_have_restarts_nothing(app, kind):
    rest = [sibling(kind), service("server", SERVER)]
    app.install([server(kind, SHOP, SERVER), *rest])
    outcome = app.follow([server(kind, SERVER), *rest])
    assert outcome.disruptions == {"server": "none"}
    assert (outcome.kept, outcome.gaps) == ({"server", "worker"}, set())


@pytest.mark.parametrize("kind", KINDS)
def test_narrowing_to_a_new_label_relabels_first_and_rolls_with_no_gap(app, kind):
    app.install([server(kind, SHOP), sibling(), service("server", SHOP)])
    if kind == "Deployment":
        app.install([server(kind, SHOP, image="shop:2")])
    outcome = app.follow([server(kind, SERVER, image="shop:3"), sibling(), service("server", SERVER)])
    assert outcome.disruptions == {"server": "rolling-restart"}
    assert (outcome.kept, outcome.replaced, outcome.gaps) == ({"worker"}, {"server"}, set())


@pytest.mark.parametrize("kind", KINDS)
def test_a_changed_value_orphans_first_and_owns_up_to_the_services_gap(app, kind):
    old, new = (SHOP | {"component": name} for name in ("web", "server"))
    steady = service("steady", SHOP)
    app.install([server(kind, old), service("server", old), steady])
    outcome = app.follow([server(kind, new), service("server", new), steady])
    assert outcome.disruptions == {"server": "downtime"}
    assert "Service server has no endpoints" in outcome.findings[0]["remedy"]["summary"]
    assert (outcome.replaced, outcome.gaps) == ({"server"}, {"server"})


def test_renaming_every_key_rolls_with_no_gap(app):
    new = {"app.kubernetes.io/name": "shop"}
    app.install([server("Deployment", SHOP), service("server", SHOP)], "server")
    outcome = app.follow([server("Deployment", new), service("server", new)], "server")
    assert outcome.disruptions == {"server": "rolling-restart"}
    assert (outcome.replaced, outcome.gaps) == ({"server"}, set())


def test_an_expression_that_excludes_a_label_removes_it(app):
    excluding = {"matchLabels": SHOP, "matchExpressions": [{"key": "legacy", "operator": "DoesNotExist"}]}
    app.install([server("StatefulSet", SHOP, SHOP | {"legacy": "yes"})])
    outcome = app.follow([server("StatefulSet", excluding, SHOP)])
    assert (outcome.disruptions, outcome.replaced) == ({"server": "rolling-restart"}, {"server"})


def test_a_daemon_sets_first_generation_does_not_keep_the_old_image(app):
    app.install([server("DaemonSet", SHOP, SERVER)])
    outcome = app.follow([server("DaemonSet", SERVER, image="shop:2")])
    assert (outcome.disruptions, outcome.replaced) == ({"server": "rolling-restart"}, {"server"})


def test_a_template_annotation_that_only_the_live_object_has_makes_it_roll(app):
    app.install([server("Deployment", SHOP, SERVER)])
    app.kubectl("rollout", "restart", "deployment/server")
    app.settle()
    outcome = app.follow([server("Deployment", SERVER)])
    assert (outcome.disruptions, outcome.replaced) == ({"server": "rolling-restart"}, {"server"})


def test_replicas_that_the_manifest_leaves_to_an_autoscaler_are_restored(app):
    app.install([workload("server", SHOP, SERVER)])
    app.kubectl("scale", "deployment/server", "--replicas=3")
    app.settle()
    outcome = app.follow([workload("server", SERVER)])
    assert "Set spec.replicas to 3" in outcome.findings[0]["remedy"]["summary"]
    assert outcome.disruptions == {"server": "downtime"}
    assert len(app.pods()) == 3


@pytest.mark.parametrize(
    ("thief", "victim", "reverse"), [("Deployment", "Deployment", True), ("DaemonSet", "StatefulSet", False)]
)
def test_a_thief_that_is_narrowed_too_goes_first_in_any_order_of_findings(app, thief, victim, reverse):
    narrower = WORKER | {"queue": "mail"}
    app.install([server(thief, SHOP, SERVER), workload("worker", WORKER, narrower, kind=victim)])
    outcome = app.follow([server(thief, SERVER), workload("worker", narrower, kind=victim)], reverse=reverse)
    assert outcome.disruptions == {"server": "none", "worker": "none"}
    assert outcome.kept == {"server", "worker"}


def test_a_thief_that_stays_broad_leaves_only_a_planned_restart(app):
    narrower, thief = WORKER | {"queue": "mail"}, server("Deployment", SHOP, SERVER)
    app.install([thief, workload("worker", WORKER, narrower), service("worker", WORKER)])
    outcome = app.follow([thief, workload("worker", narrower), service("worker", WORKER)])
    assert outcome.findings[0]["remedy"]["summary"].startswith(
        "No safe way keeps its Pods: Deployment server"
    )
    assert outcome.disruptions == {"worker": "downtime"}
    assert (outcome.kept, outcome.gaps) == ({"server"}, {"worker"})


def test_workloads_that_select_each_other_are_never_orphaned(app):
    app.install([server("Deployment", SHOP, SERVER), workload("worker", SHOP, WORKER)])
    outcome = app.follow([server("Deployment", SERVER), sibling()])
    assert outcome.disruptions == {"server": "downtime", "worker": "downtime"}
    assert "--cascade=orphan" not in str(outcome.findings)
    assert outcome.replaced == {"server", "worker"}


@pytest.mark.parametrize(
    ("kind", "severity"), [("Deployment", "warn"), ("StatefulSet", "block"), ("DaemonSet", "warn")]
)
def test_orphaning_without_relabelling_is_caught_before_the_sync(app, kind, severity):
    app.install([server(kind, SHOP)])
    app.kubectl("delete", f"{kind}/server", "--cascade=orphan")
    (finding,) = app.check([server(kind, SERVER)])["findings"]
    assert (finding["rule"], finding["severity"]) == ("stranded-pods", severity)
    app.plane.run(finding["remedy"]["commands"])
    assert app.check([server(kind, SERVER)])["findings"] == []
    app.install([server(kind, SERVER)])


def test_a_daemon_set_that_was_orphaned_by_hand_is_warned_of_its_first_generation(app):
    app.install([server("DaemonSet", SERVER)])
    app.kubectl("delete", "daemonset/server", "--cascade=orphan")
    desired = [server("DaemonSet", SERVER, image="shop:2")]
    (finding,) = app.check(desired)["findings"]
    assert "leave the old image running" in finding["message"]
    app.plane.run(finding["remedy"]["commands"])
    app.install(desired)


def test_commands_from_an_earlier_render_alone_work_on_the_real_pods(app):
    def release(labels):
        return [workload(kind.lower(), labels | {"kind": kind}, kind=kind) for kind in KINDS]

    app.install(release(SHOP))
    for finding in offline(release(SERVER), release(SHOP), namespace=app.namespace).findings:
        assert "--selector" in str(finding.remedy.commands)
        app.plane.run(finding.remedy.commands)
    assert app.check(release(SERVER))["findings"] == []
    app.install(release(SERVER))


def test_the_outage_of_a_half_applied_sync_is_named_and_real(app):
    app.install([server("Deployment", SHOP), service("server", SHOP)])
    desired = [server("Deployment", SERVER), service("server", SERVER)]
    (finding,) = app.check(desired)["findings"]
    assert "Service server is left with no endpoints" in finding["notes"][0]

    def endpoints():
        slices = app.list("endpointslices", "apis/discovery.k8s.io/v1")
        return [endpoint for each in slices for endpoint in each["endpoints"] or ()]

    eventually(endpoints, "the Service to have endpoints")
    assert app.sync(desired, check=False).returncode != 0
    eventually(lambda: not endpoints(), "the Service to lose its endpoints")
