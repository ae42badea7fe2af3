"""The Pods of hooks and tests under a selector, and what an image bump need not read."""

import subprocess

import pytest

from presync.apiserver.tables import builtin_catalog
from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.model.version import DEFAULT_VERSION
from presync.pipeline import Request, check
from presync.render.sources import TextSource
from presync.rules import selectors
from presync.state.coverage import Coverage
from tests.support.apps import HTTP, summary
from tests.support.checks import as_text, offline, run_cli, saved
from tests.support.objects import annotated, budget, job, manifest, pod, service, workload
from tests.support.programs import helm

SHOP = {"app": "shop"}
WEB, BY_NAME, BY_NUMBER = (
    workload("web", SHOP, ports=[HTTP]),
    service("web", SHOP, "http"),
    service("web", SHOP),
)
PRE_SYNC = {"argocd.argoproj.io/hook": "PreSync"}
HOOKS = [pod("migrate", SHOP, annotations=PRE_SYNC), annotated(job(labels=SHOP), PRE_SYNC)]


@pytest.mark.parametrize("hook", HOOKS, ids=["Pod", "Job"])
@pytest.mark.parametrize("front", [BY_NAME, BY_NUMBER], ids=["named", "numbered"])
def test_a_portless_hook_behind_a_service_is_the_services_warning(hook, front):
    assert summary(offline([WEB, front, hook], [WEB, front])) == [
        ("warn", "service-overlap", "web"),
        ("note", "selector-overlap", "web"),
    ]


@pytest.mark.parametrize("policy", ["BeforeHookCreation", "HookSucceeded"])
def test_an_old_hook_warns_only_if_it_gets_traffic(policy):
    hook = annotated(job(labels=SHOP), PRE_SYNC | {"argocd.argoproj.io/hook-delete-policy": policy})
    bumped = workload("web", SHOP, ports=[HTTP], image="shop:2")
    assert offline([bumped, BY_NAME, hook], [WEB, BY_NAME, hook]).decision == "allow"
    assert offline([bumped, BY_NUMBER, hook], [WEB, BY_NUMBER, hook]).decision == "warn"


def test_a_helm_test_is_a_note_under_every_selector():
    test = annotated(job("ping", labels=SHOP), {"helm.sh/hook": "test"})
    found = summary(offline([WEB, BY_NUMBER, budget("web", SHOP, maxUnavailable=1), test]))
    assert found == [("note", f"{kind}-overlap", "web") for kind in ("selector", "service", "budget")]


@pytest.mark.parametrize("mode", ["client", "helm"])
def test_the_chart_that_helm_creates_is_allowed(tmp_path, mode):
    subprocess.run([helm(4), "create", tmp_path / "shop"], check=True, capture_output=True)
    for earlier in ("/dev/null", tmp_path / "shop"):
        result = run_cli("check", tmp_path / "shop", f"--against={earlier}", f"--apply-mode={mode}")
        assert result.stdout.startswith("ALLOW"), result.stdout


def test_one_job_under_several_selectors_is_one_finding():
    app = [WEB, BY_NUMBER, service("admin", SHOP), job(labels=SHOP)]
    (finding,) = offline(app, rules=["service-overlap"]).findings
    assert [each.object.name for each in finding.objects] == ["web", "admin"]
    both = [workload(name, {name: "yes"}) for name in ("web", "cart")]
    (finding,) = offline([*both, job(labels={"web": "yes", "cart": "yes"})]).findings
    assert [each.object.name for each in finding.objects] == ["web", "cart"]


@pytest.mark.parametrize("kind", ["PodDisruptionBudget.policy", "CronJob.batch", "ReplicaSet.apps", "Pod"])
def test_an_unreadable_kind_counts_only_where_the_sync_changes_a_selection(kind):
    header = Coverage(DEFAULT_VERSION, builtin_catalog(DEFAULT_VERSION), (), frozenset({(kind, "")}))
    state = saved([header.to_object(), manifest("v1", "Namespace", "prod"), WEB, BY_NAME])

    def unchecked(*desired):
        rules = tuple(rule.id for rule in selectors.RULES)
        request = Request("shop", "prod", TextSource(as_text(list(desired))), KubectlApplier(), rules=rules)
        return [entry.object.kind for entry in check(request, state, Config()).unchecked if entry.warns]

    assert unchecked(workload("web", SHOP, ports=[HTTP], image="shop:2"), BY_NAME) == []
    assert unchecked(workload("web", SHOP, SHOP | {"tier": "a"}, ports=[HTTP]), BY_NAME) == [
        kind.split(".")[0]
    ]
