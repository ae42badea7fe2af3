"""`presync plan` against a real cluster, and against a snapshot of it."""

import pytest

from presync.engines.argocd.tracking import Tracking
from tests.repository.checkouts import IMAGE, application
from tests.support.checks import run_cli
from tests.support.objects import config_map, deployment, service, workload
from tests.support.programs import eventually


@pytest.fixture
def sync(plane, namespace):
    def as_argocd(app, *objects):
        stamped = [Tracking().stamped(obj, app, namespace) for obj in objects]
        plane.apply(stamped, "-n", namespace, "--field-manager=argocd-controller")

    return as_argocd


@pytest.fixture(params=["live", "snapshot"])
def plan(request, checkout, plane, namespace, tmp_path):
    def against_the_cluster():
        reader = f"--kubeconfig={plane.reader_kubeconfig}"
        if request.param == "live":
            return checkout.plan("--live", reader)
        (tmp_path / "saved.json").write_text(
            run_cli("snapshot", reader, "-n", namespace, "-n", "argocd").stdout
        )
        return checkout.plan(f"--against={tmp_path}/saved.json")

    return against_the_cluster


def test_the_change_is_from_what_is_live_and_not_from_the_base(checkout, namespace, sync, plan):
    checkout.commit(
        {"shop.yaml": application("shop", namespace=namespace), "apps/shop/old.yaml": config_map()}
    )
    checkout.commit({"apps/shop/web.yaml": deployment()})
    sync("shop", deployment(image="web:0"))

    checkout.write({"apps/shop/web.yaml": deployment(image="web:2"), "apps/shop/old.yaml": None})

    found = plan()
    assert (found.changes, found.findings) == ({IMAGE: ("web:0", "web:2")}, [])
    assert "not pruned" not in found.reasons


def test_after_a_switch_to_server_side_apply_the_engine_takes_nothing_from_itself(
    checkout, namespace, sync, plan
):
    policy = {"syncOptions": ["ServerSideApply=true"]}
    checkout.commit({"shop.yaml": application("shop", namespace=namespace, syncPolicy=policy)})
    checkout.commit({"apps/shop/web.yaml": deployment()}).write(
        {"apps/shop/web.yaml": deployment(image="web:2")}
    )
    sync("shop", deployment())

    assert plan().findings == []


def test_the_pods_of_a_workload_that_another_app_prunes_overlap_with_nothing(
    checkout, plane, namespace, sync, plan
):
    old, front = workload("old", {"app": "web"}, kind="StatefulSet"), service("web", {"app": "web"})
    apps = [application(name, namespace=namespace) for name in "ab"]
    checkout.commit(
        {"apps.yaml": apps, "apps/a/all.yaml": [old, config_map()], "apps/b/all.yaml": [config_map("b")]}
    )
    sync("a", old, config_map())
    eventually(lambda: plane.client.get(f"/api/v1/namespaces/{namespace}/pods")["items"], "the old Pod")

    checkout.write(
        {"apps/a/all.yaml": [config_map()], "apps/b/all.yaml": [config_map("b"), deployment(), front]}
    )

    assert plan().findings == []
