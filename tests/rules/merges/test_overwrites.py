"""Which live values `live-value-overwritten` takes for someone else's, in each engine."""

from functools import partial
from types import SimpleNamespace

import pytest

from presync.engines.argocd.application import Application, Sync
from presync.engines.argocd.applier import ArgocdApplier
from presync.engines.argocd.installation import Installation
from presync.engines.argocd.self_heal import SelfHeal
from presync.engines.argocd.tracking import Tracking
from presync.engines.flux.kustomization.applier import KustomizationApplier
from presync.engines.kubectl import KubectlApplier
from presync.model.apply import Method
from presync.model.objects import Key
from presync.model.paths import replaced
from presync.plan.applier import Pause
from tests.argocd.support.applications import HOME, application
from tests.rules.merges.engines import MAIN, web
from tests.rules.merges.saved import applied, edited, findings, outcomes
from tests.support.apps import from_cluster
from tests.support.checks import saved
from tests.support.objects import autoscaler, config_map, manifest, with_spec, workload

RULE = "live-value-overwritten"
REPLICAS = ("spec", "replicas")
RESET = [("warn", RULE, "spec.replicas")]
IGNORED = {"ignoreDifferences": [{"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}]}
ONLY_WEB = {"group": "apps", "kind": "Deployment", "name": "web"}
RESPECT = "RespectIgnoreDifferences=true"


def argocd(*options, operation=None, **spec):
    obj = application("shop", "prod", **spec)
    if operation:
        obj["status"] = {"operationState": {"phase": "Running", "operation": operation}}
    app, tracking = Application(obj, HOME), Tracking()
    sync = Sync.of(app.operation) if operation else Sync(options)
    applier = ArgocdApplier(app, sync, Installation(tracking), SelfHeal(app, saved([]), tracking))
    applier.begin(saved([]), None)
    return applier


def scaled(live, count, manager="kube-controller-manager"):
    return edited(live, REPLICAS, count, manager, "scale")


@pytest.mark.parametrize(
    ("engine", "expected"),
    [
        (argocd, RESET),
        (partial(argocd, "ServerSideApply=true"), RESET),
        (partial(argocd, "Replace=true"), RESET),
        (partial(argocd, **IGNORED), RESET),
        (partial(argocd, RESPECT, **IGNORED), []),
        (partial(argocd, RESPECT, "ServerSideApply=true", **IGNORED), []),
        (partial(KubectlApplier, Method.SERVER, manager="kustomize-controller"), RESET),
        (
            partial(KubectlApplier, Method.SERVER, force_conflicts=False),
            [("block", "ownership-conflict", "spec.replicas")],
        ),
    ],
    ids=["argocd", "server", "replace", "ignored", "respected", "respected-server", "forced", "unforced"],
)
def test_an_autoscalers_count_is_one_finding_in_each_engine(engine, expected):
    live = [scaled(applied(web(replicas=2), engine), 5), autoscaler("web")]
    assert outcomes([web("web:2", replicas=2), autoscaler("web")], live, engine()) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ((2, 2), (2, 2), []),
        ((None, 2), (None, 2), []),
        ((2, 2), (3, 3), []),
        ((4, 4), (2, 2), []),
        ((4, 1), (2, 1), RESET),
        ((4, 4), (None, 4), RESET),
        ((1, 6), (1, 6), RESET),
        ((4, None), (2, None), []),
        ((4, None), (None, None), []),
    ],
)
def test_replicas_and_the_autoscalers_minimum_against_plain_manifests(old, new, expected):
    def objects(image, count, minimum):
        scalers = [with_spec(autoscaler("web"), minReplicas=minimum, maxReplicas=9)] if minimum else []
        return [web(image, replicas=count), *scalers]

    assert outcomes(objects("web:2", *new), objects("web:1", *old)) == expected


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "Rollout"])
def test_a_scaled_object_of_another_app_counts_for_the_kind_that_it_names(kind):
    old, new = (workload("web", {"app": "web"}, kind=kind, **count) for count in ({"replicas": 4}, {}))
    for target in ("Deployment", "StatefulSet", "Rollout"):
        reference = {"name": "web"} | ({} if target == "Deployment" else {"kind": target})
        scaler = manifest("keda.sh/v1alpha1", "ScaledObject", "web", spec={"scaleTargetRef": reference})
        live = [applied(old), from_cluster(replaced(scaler, ("metadata", "namespace"), "prod"))]
        assert outcomes([new], live) == (RESET if target == kind else [])


@pytest.mark.parametrize(
    ("automated", "sync", "severity"),
    [
        (True, {"autoHealAttemptsCount": 1, "resources": [ONLY_WEB]}, "note"),
        (True, {"resources": [ONLY_WEB]}, "note"),
        (True, {"revision": "new"}, "warn"),
        (False, {"resources": [ONLY_WEB]}, "warn"),
    ],
    ids=["counted", "uncounted", "new-revision", "by-hand"],
)
def test_only_a_self_heal_makes_it_a_note(automated, sync, severity):
    live = edited(applied(web(), argocd), (*MAIN, "image"), "web:fixed")
    for options in ([], ["ServerSideApply=true"]):
        operation = {"initiatedBy": {"automated": automated}, "sync": sync | {"syncOptions": options}}
        assert [each[:2] for each in outcomes([web()], [live], argocd(operation=operation))] == [
            (severity, RULE)
        ]


def test_flux_removes_what_kubectl_added_and_leaves_a_controllers_fields():
    def flux():
        consumer = SimpleNamespace(key=Key("", "Kustomization", "flux", "shop"), object={}, live=None)
        controllers = SimpleNamespace(user_for=lambda _: (None, False), override_managers=(), go_types=None)
        return KustomizationApplier(consumer, SimpleNamespace(manifests=()), controllers, Pause())

    live = edited(applied(config_map(), flux), ("data", "token"), "1", "token-operator")
    assert outcomes([config_map()], [live], flux()) == []
    live = edited(live, ("data", "debug"), "on")
    assert outcomes([config_map()], [live], flux()) == [("warn", RULE, "data[debug]")]


def test_a_workload_that_a_person_stopped_is_started_again():
    (finding,) = findings([web(replicas=2)], [scaled(applied(web(replicas=2)), 0, "kubectl")])
    assert finding.message == "the sync will undo what `kubectl scale` did to spec.replicas"


def test_a_hotfix_counts_even_where_the_manifest_changes_the_same_field():
    live = edited(applied(web()), (*MAIN, "image"), "web:fixed", "kubectl-set")
    (finding,) = findings([web("web:2")], [live])
    assert "also changes containers[main].image" in finding.notes[0]


def test_without_managed_fields_the_annotation_alone_shows_drift():
    live = replaced(applied(config_map()), ("metadata", "managedFields"), None)
    assert outcomes([config_map(data={"mode": "slow"})], [live]) == []
    drifted = replaced(live, ("data", "mode"), "safe")
    assert outcomes([config_map()], [drifted]) == [("warn", RULE, "data[mode]")]


@pytest.mark.parametrize("manager", ["helm", "argocd-controller", "kustomize-controller", "our-pipeline"])
def test_kubectl_stands_in_for_the_tool_that_applied_the_object(manager):
    live = applied(web(), partial(KubectlApplier, Method.SERVER, manager=manager))
    assert outcomes([web("web:2")], [live]) == []


def test_an_image_that_a_webhook_rewrote_is_no_drift():
    live = replaced(applied(web()), (*MAIN, "image"), "mirror.test/web:1")
    assert outcomes([web()], [live]) == []


def test_an_injected_bundle_is_emptied_and_a_policy_only_noted():
    def hooks(**client):
        reference = {"service": {"name": "hook", "namespace": "prod"}, **client}
        hook = {"name": "a.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"]}
        hook |= {"clientConfig": reference, "failurePolicy": "Ignore"}
        kind = "ValidatingWebhookConfiguration"
        return manifest("admissionregistration.k8s.io/v1", kind, "hook", webhooks=[hook])

    bundle = ("webhooks", 0, "clientConfig", "caBundle")
    emptied = [("warn", RULE, "webhooks[0].clientConfig.caBundle")]
    filled = edited(applied(hooks(caBundle="Cg==")), bundle, "Y2E=", "cainjector")
    assert outcomes([hooks(caBundle="Cg==")], [filled]) == outcomes([hooks()], [filled]) == emptied
    filled = edited(applied(hooks()), bundle, "Y2E=", "cainjector")
    assert outcomes([hooks()], [filled]) == []
    strict = edited(filled, ("webhooks", 0, "failurePolicy"), "Fail", "pilot-discovery")
    assert outcomes([hooks()], [strict]) == [("note", RULE, "webhooks[0].failurePolicy")]


def test_an_operators_spelling_of_the_same_value_is_no_drift():
    def certificate(**spec):
        return manifest("example.com/v1", "Certificate", "tls", spec=spec)

    desired = certificate(
        duration="2160h", renew="90m", memory="1024Mi", version="1.10", uses=[{"name": "a"}]
    )
    live = applied(desired)
    respelled = {
        "duration": "2160h0m0s",
        "renew": "1h30m0s",
        "memory": "1Gi",
        "uses": [{"name": "a", "at": ""}],
    }
    for name, value in respelled.items():
        live = edited(live, ("spec", name), value, "operator")
    assert outcomes([desired], [live]) == []
    live = edited(live, ("spec", "version"), "1.1", "operator")
    assert outcomes([desired], [live]) == [("warn", RULE, "spec.version")]
