from dataclasses import replace

import pytest

from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.manifests.source import Manifest, Render
from presync.model.apply import Method
from presync.model.objects import Ref
from presync.model.owners import Owner
from presync.model.paths import replaced
from presync.pipeline import Request, check
from presync.plan.applier import Objection
from presync.rules.apply.invalid_object import LARGEST_RELEASE
from tests.support.apps import of_release, summary
from tests.support.checks import offline, saved
from tests.support.objects import annotated, claim, config_map, job, manifest, service, workload

SHOP = {"app": "shop"}
SERVER = SHOP | {"component": "server"}


def engine(**attributes):
    applier = KubectlApplier()
    vars(applier).update(attributes)
    return applier


def commands(finding):
    return [" ".join(command[1:]) for command in finding.remedy.commands]


def test_a_selector_change_is_one_finding_with_each_key_and_needs_no_pods_for_its_remedy():
    labels = SERVER | {"tier": "web"}
    (finding,) = offline([workload("server", labels)], [workload("server", SHOP, labels)]).findings
    assert (finding.rule, finding.field) == ("immutable-field", "spec.selector")
    assert [(change.field, change.old, change.new) for change in finding.changes] == [
        ("spec.selector.matchLabels[component]", None, "server"),
        ("spec.selector.matchLabels[tier]", None, "web"),
    ]
    assert commands(finding) == ["delete deployment/server --cascade=orphan --ignore-not-found -n prod"]
    assert finding.remedy.disruption == "none"


def test_unseen_pods_are_relabelled_by_a_selector_only_if_it_is_theirs_alone():
    old, new = workload("server", SHOP), workload("server", SERVER)
    (finding,) = offline([new], [old]).findings
    assert commands(finding)[:2] == [
        f"label {plural} --selector=app=shop,pod-template-hash component=server --overwrite -n prod"
        for plural in ("replicasets", "pods")
    ]
    worker = workload("worker", SHOP | {"component": "worker"})
    (finding,) = offline([new, worker], [old, worker]).findings
    assert commands(finding) == []
    assert "Check again with access to the cluster's Pods" in finding.remedy.summary


def test_unseen_claims_are_grown_by_the_names_that_they_must_have():
    old, new = (
        workload("db", SHOP, kind="StatefulSet", replicas=2, volumeClaimTemplates=[claim(size=size)])
        for size in ("1Gi", "2Gi")
    )
    (finding,) = offline([new], [old]).findings
    assert [command[1:3] for command in finding.remedy.commands] == [
        ("patch", "persistentvolumeclaim/data-db-0"),
        ("patch", "persistentvolumeclaim/data-db-1"),
        ("delete", "statefulset/db"),
    ]


def test_nothing_is_deleted_for_a_manifest_that_could_not_be_created():
    verdict = offline([workload("server", SERVER, SHOP)], [workload("server", SHOP)])
    assert "invalid-object" in [finding.rule for finding in verdict.findings]
    assert not any(finding.remedy.commands for finding in verdict.findings)


def test_a_stateful_set_is_never_sent_down_a_path_that_deletes_its_claims():
    def database(selects, when, **fields):
        policy = {"persistentVolumeClaimRetentionPolicy": {when: "Delete"}, "volumeClaimTemplates": [claim()]}
        return workload("db", selects, SERVER, kind="StatefulSet", **policy, **fields)

    thief = workload("agent", SHOP, kind="DaemonSet")
    for desired, live in [
        ([database(SERVER, "whenDeleted"), thief], [database(SHOP, "whenDeleted"), thief]),
        ([database(SERVER, "whenScaled")], [database(SHOP, "whenScaled", replicas=3)]),
    ]:
        (finding,) = offline(desired, live, rules=["immutable-field"]).findings
        assert (finding.remedy.disruption, finding.remedy.commands) == ("data-loss", ())


@pytest.mark.parametrize("pruned", [True, False], ids=["pruned", "new"])
def test_a_thief_that_the_sync_prunes_or_brings_rules_out_orphaning(pruned):
    thief, old, new = workload("all", SHOP), workload("web", SHOP, SERVER), workload("web", SERVER)
    desired, live = ([new], [old, thief]) if pruned else ([new, thief], [old])
    applier = KubectlApplier(app="shop", prune=True)
    (finding,) = offline(desired, live, applier=applier, rules=["immutable-field"]).findings
    assert finding.remedy.summary.startswith("No safe way keeps its Pods: Deployment all")
    assert commands(finding) == ["delete deployment/web --cascade=foreground --ignore-not-found -n prod"]


def test_an_engine_that_applies_all_or_nothing_is_told_of_no_half_way_outage():
    desired, live = ([workload("server", labels), service("server", labels)] for labels in (SERVER, SHOP))
    assert "no endpoints" in offline(desired, live).findings[0].notes[0]
    assert offline(desired, live, applier=engine(applies_partly=False)).findings[0].notes == ()


@pytest.mark.parametrize(
    ("invalid", "field", "advice"),
    [
        (workload("web", SERVER, SHOP), "spec.selector", "its own Pod template"),
        (config_map(data={"port": 80}), "data[port]", "Quote"),
        (annotated(config_map(), {"on": True}), "metadata.annotations[on]", "Quote"),
        (config_map(data={"big": "x" * 300_000}), "metadata.annotations", "server-side"),
    ],
    ids=["selector", "datum", "annotation", "size"],
)
def test_an_invalid_object_is_named_with_its_field(invalid, field, advice):
    (finding,) = offline([invalid]).findings
    assert (finding.rule, finding.severity) == ("invalid-object", "block")
    assert finding.field.startswith(field)
    assert advice in finding.remedy.summary


def test_objects_of_one_removed_api_share_a_finding():
    (finding,) = offline([manifest("policy/v1beta1", "PodDisruptionBudget", name) for name in "ab"]).findings
    assert (finding.field, [each.object.name for each in finding.objects]) == ("apiVersion", ["a", "b"])


@pytest.mark.parametrize(
    ("size", "stored", "decision"),
    [
        (LARGEST_RELEASE, True, "allow"),
        (LARGEST_RELEASE + 1, True, "block"),
        (LARGEST_RELEASE + 1, False, "allow"),
    ],
)
def test_a_release_must_fit_a_secret_only_where_helm_stores_it(size, stored, decision):
    class Chart:
        def render(self, target):
            return Render((Manifest(config_map()),), release_size=size)

    request = Request("shop", "prod", Chart(), engine(stores_release=stored))
    assert check(request, saved([]), Config()).decision == decision


@pytest.mark.parametrize("rule", ["ownership-conflict", "invalid-object"])
def test_an_engines_own_objection_blocks(rule):
    objection = Objection(Ref("v1", "Secret", "prod", "release"), "the release is pending", "Roll it back.")
    applier = engine(objections=lambda: [replace(objection, rule=rule)])
    assert summary(offline([config_map()], applier=applier)) == [("block", rule, "release")]


def test_taking_over_another_apps_objects_is_one_warning():
    maps, ours = [config_map("a"), config_map("b")], engine(owner=Owner.helm("prod", "shop"))
    for applier in (ours, KubectlApplier()):
        verdict = offline(maps, of_release("billing", *maps), applier=applier)
        assert summary(verdict) == [("warn", "ownership-conflict", "a")]
        assert summary(offline(maps, of_release("shop", *maps), applier=applier)) == []


def test_with_plain_kubectl_the_apps_own_marks_raise_nothing_under_another_name():
    maps = [config_map(name) for name in "abc"]
    assert summary(offline(maps[:1], of_release("shop-prod", maps[0]))) == []
    assert summary(offline(maps, of_release("storefront", *maps))) == []


@pytest.mark.parametrize(("forced", "severity"), [(True, "warn"), (False, "block")])
def test_another_managers_field_blocks_only_an_unforced_apply(forced, severity):
    applier = KubectlApplier(Method.SERVER, manager="gitops", force_conflicts=forced)
    verdict = offline([config_map(data={"mode": "slow"})], [config_map()], applier=applier)
    assert summary(verdict) == [(severity, "ownership-conflict", "settings")]
    assert verdict.findings[0].field == "data[mode]"


def test_a_hook_that_is_deleted_first_may_change_but_must_be_valid():
    old, new = (annotated(job(image=image), {"helm.sh/hook": "pre-upgrade"}) for image in "ab")
    assert summary(offline([new], [old])) == []
    invalid = replaced(new, ("spec", "template", "metadata", "labels"), {"run": 1})
    assert summary(offline([invalid], [old])) == [("block", "invalid-object", "migrate")]
