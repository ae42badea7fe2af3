"""Apps of one change are judged together, and beside the unchanged apps around them."""

import pytest

from tests.repository.checkouts import application, bootstrap, kustomization
from tests.support.objects import annotated, claim, config_map, crd, deployment, manifest, service, workload

KEEP = {"argocd.argoproj.io/sync-options": "Prune=false", "kustomize.toolkit.fluxcd.io/prune": "disabled"}
WIDGET = manifest("fleet.test/v1", "Widget", "one", spec={})


@pytest.fixture(params=["argocd", "flux"])
def two(request, checkout):
    """The apps `a` and `b`, both in the namespace `shop`."""
    if request.param == "argocd":
        apps = {"apps.yaml": [application(name, namespace="shop") for name in "ab"]}
    else:
        apps = bootstrap() | {
            "clusters/prod/apps.yaml": [kustomization(name, targetNamespace="shop") for name in "ab"]
        }
    return checkout.commit(apps | {f"apps/{name}/own.yaml": config_map(name) for name in "ab"})


def found(plan):
    return [(app.rpartition("/")[2], *rest) for app, *rest in plan.findings]


def test_two_that_newly_claim_one_object(two):
    plan = two.write({f"apps/{name}/shared.yaml": config_map("shared") for name in "ab"}).plan()

    assert found(plan) == [("b", "warn", "ownership-conflict", "shared")]


def test_one_that_claims_an_unchanged_apps_object(two):
    assert found(two.write({"apps/b/more.yaml": config_map("a")}).plan()) == [
        ("b", "warn", "ownership-conflict", "a")
    ]


def test_one_that_selects_an_unchanged_apps_pods(two):
    plan = (
        two.commit({"apps/a/web.yaml": deployment()})
        .write({"apps/b/web.yaml": deployment("other", selects={"app": "web"})})
        .plan()
    )

    assert [each[:3] for each in found(plan)] == [("b", "block", "selector-overlap")]


def test_two_that_newly_select_each_others_pods(two):
    plan = two.write(
        {f"apps/{name}/web.yaml": deployment(name, selects={"app": "web"}) for name in "ab"}
    ).plan()

    assert {each[1:3] for each in found(plan)} == {("block", "selector-overlap")}


def test_pods_that_leave_an_unchanged_apps_service(two):
    labelled = workload("web", {"app": "web"}, {"app": "web", "tier": "front"})
    two.commit({"apps/a/web.yaml": labelled, "apps/b/web.yaml": service("web", {"tier": "front"})})

    plan = two.write({"apps/a/web.yaml": deployment()}).plan()

    assert "service-loses-pods" in [each[2] for each in found(plan)]


@pytest.mark.parametrize("two", ["flux"], indirect=True)
def test_a_crd_that_one_drops_and_another_uses(two):
    """Argo CD does not track a CRD, and so prunes none."""
    two.commit({"apps/a/crd.yaml": crd("fleet.test"), "apps/b/widget.yaml": WIDGET})

    plan = two.write({"apps/a/crd.yaml": None}).plan()

    assert found(plan) == [("a", "block", "destructive-prune", "widgets.fleet.test")]


def test_a_version_that_one_stops_serving_and_another_uses(two):
    two.commit({"apps/a/crd.yaml": crd("fleet.test"), "apps/b/widget.yaml": WIDGET})

    assert ("b", "block", "invalid-object", "one") in found(
        two.write({"apps/a/crd.yaml": crd("fleet.test", version="v2")}).plan()
    )


def test_a_crd_that_one_brings_judges_anothers_object(two):
    strict = crd("fleet.test", required=["size"], properties={"size": {"type": "integer"}})

    plan = two.write({"apps/a/crd.yaml": strict, "apps/b/widget.yaml": WIDGET}).plan()

    assert found(plan) == [("b", "block", "invalid-object", "one")]


def test_a_claim_that_moves_while_its_old_app_prunes(two):
    plan = (
        two.commit({"apps/a/data.yaml": claim()})
        .write({"apps/a/data.yaml": None, "apps/b/data.yaml": claim()})
        .plan()
    )

    assert ("a", "block", "destructive-prune", "data") in found(plan)
    finding = plan["verdicts"][0]["findings"][0]
    told = {"argocd": "This change moves it from", "flux": "it moves to Kustomization flux-system/b"}
    assert told[plan["verdicts"][0]["engine"]] in " ".join((finding["message"], *finding["notes"]))


def test_a_claim_that_moves_once_it_is_kept_from_pruning(two):
    kept = annotated(claim(), KEEP)

    plan = (
        two.commit({"apps/a/data.yaml": kept})
        .write({"apps/a/data.yaml": None, "apps/b/data.yaml": kept})
        .plan()
    )

    assert (plan["decision"], [each[0] for each in plan.actions]) == ("allow", ["update"])
