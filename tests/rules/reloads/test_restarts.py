"""`config-change-no-restart`, and through it Reloader's decision."""

import pytest

from tests.support.checks import offline
from tests.support.reloading import (
    AUTO,
    MATCH,
    SEARCH,
    SECRET_ENV,
    R,
    config_map,
    external_secret,
    found,
    moved,
    reloader,
    secret,
    severities,
    workload,
)

RULE = "config-change-no-restart"
VOLUME = {"volumes": [{"name": "files", "configMap": {"name": "settings"}}]}
OWN_NAMESPACE = {
    "name": "KUBERNETES_NAMESPACE",
    "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}},
}


def mount(**more):
    return {"volumeMounts": [{"name": "files", "mountPath": "/etc/web", **more}]}


def variable(key):
    return {"env": [{"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": key}}}]}


def items(key):
    source = {"name": "settings", "items": [{"key": key, "path": "web.conf"}]}
    return {"volumes": [{"name": "files", "projected": {"sources": [{"configMap": source}]}}]}


def on_change(consumer, *cluster, marks=None, labels=None, after=None):
    old, new = (config_map(marks, labels=labels, mode=mode, other="same") for mode in ("old", "new"))
    return severities(RULE, [new, after or consumer], [old, consumer, *cluster])


def init(**more):
    return VOLUME | {"initContainers": [{"name": "copy", "image": "copy:1", **mount(), **more}]}


@pytest.mark.parametrize(
    ("consumer", "expected"),
    [
        (workload(), ["warn"]),
        (workload(kind="StatefulSet"), ["warn"]),
        (workload(kind="DaemonSet"), ["warn"]),
        (workload(kind="Rollout"), ["warn"]),
        (workload(kind="CronJob"), []),
        (workload(replicas=0), []),
        (workload(container=variable("mode")), ["warn"]),
        (workload(container=variable("other")), []),
        (workload(container=mount(), pod=VOLUME), ["note"]),
        (workload(container={}, pod=VOLUME), []),
        (workload(container=mount(subPath="mode"), pod=VOLUME), ["warn"]),
        (workload(container=mount(subPath="other"), pod=VOLUME), []),
        (workload(container=mount(subPathExpr="$(FILE)"), pod=VOLUME), ["warn"]),
        (workload(container=mount(subPath="web.conf"), pod=items("mode")), ["warn"]),
        (workload(container=mount(), pod=items("other")), []),
        (workload(container={}, pod=init()), ["warn"]),
        (workload(container=mount(), pod=init()), ["note"]),
        (workload(container={}, pod=init(restartPolicy="Always")), ["note"]),
        (workload(on_pods={"checksum/config": "never-changes"}), ["warn"]),
    ],
)
def test_the_way_of_use_sets_the_severity(consumer, expected):
    assert on_change(consumer) == expected


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, []),
        ({"paused": True}, ["warn"]),
        ({"kind": "StatefulSet", "updateStrategy": {"type": "OnDelete"}}, ["warn"]),
        ({"kind": "StatefulSet", "updateStrategy": {"rollingUpdate": {"partition": 1}}}, ["warn"]),
    ],
)
def test_a_checksum_or_reloader_restarts_only_a_workload_that_rolls(spec, expected):
    old, new = (workload(on_pods={"checksum/config": digest}, **spec) for digest in "ab")
    assert on_change(old, after=new) == expected
    assert on_change(workload(AUTO, **spec), reloader()) == expected


@pytest.mark.parametrize(
    ("own", "on_pods", "marks", "restarts"),
    [
        (AUTO, {}, {}, True),
        ({}, AUTO, {}, True),
        ({}, {}, AUTO, False),
        ({f"{R}/auto": "T"}, {}, {}, True),
        ({f"{R}/auto": "yes"}, {}, {}, False),
        ({f"{R}/auto": "false"}, AUTO, {}, False),
        ({f"{R}/auto": "false", f"configmap.{R}/auto": "true"}, {}, {}, True),
        ({f"secret.{R}/auto": "true"}, {}, {}, False),
        ({f"secret.{R}/auto": "true"}, AUTO, {}, True),
        (SEARCH, {}, MATCH, True),
        (SEARCH, {}, {}, False),
        ({f"{R}/search": "True"}, {}, MATCH, False),
        (SEARCH | AUTO, {}, {}, True),
        (MATCH, {}, MATCH, False),
        ({f"configmap.{R}/reload": "other, settings"}, {}, {}, True),
        ({f"configmap.{R}/reload": "sett.*"}, {}, {}, True),
        ({f"configmap.{R}/reload": "sett"}, {}, {}, False),
        ({f"configmap.{R}/reload": "sett|x"}, {}, {}, True),
        ({f"configmap.{R}/reload": "[[:alpha:]]+"}, {}, {}, True),
        ({f"configmap.{R}/reload": "(?=s)settings"}, {}, {}, False),
        (AUTO, {}, {f"{R}/ignore": "true"}, False),
        (AUTO | {f"configmaps.exclude.{R}/reload": "a, settings"}, {}, {}, False),
        (AUTO | {f"configmaps.exclude.{R}/reload": "sett.*"}, {}, {}, True),
        (AUTO, {f"configmaps.exclude.{R}/reload": "settings"}, {}, True),
    ],
)
def test_reloaders_decision_on_annotations(own, on_pods, marks, restarts):
    assert on_change(workload(own, on_pods=on_pods), reloader(), marks=marks) == (
        [] if restarts else ["warn"]
    )


@pytest.mark.parametrize(
    ("instance", "own", "restarts"),
    [
        (reloader("--auto-reload-all"), {}, True),
        (reloader("--auto-reload-all=false"), {}, False),
        (reloader("--auto-reload-all"), {f"{R}/auto": "false"}, False),
        (reloader("--auto-annotation", "acme.test/watch"), AUTO, False),
        (reloader("--auto-annotation", "acme.test/watch"), {"acme.test/watch": "true"}, True),
        (reloader("--webhook-url=http://hook"), AUTO, False),
        (reloader("--resources-to-ignore=configMaps"), AUTO, False),
        (reloader("--resources-to-ignore=secrets"), AUTO, True),
        (reloader("--namespaces-to-ignore=dev,prod"), AUTO, False),
        (reloader("--namespaces=dev", "--namespaces=prod", "--namespaces-to-ignore=prod"), AUTO, True),
        (reloader("--namespaces=$(WHERE)", env=[{"name": "WHERE", "value": "prod"}]), AUTO, True),
        (reloader(env=[OWN_NAMESPACE]), AUTO, False),
        (reloader(env=[OWN_NAMESPACE], namespace="prod"), AUTO, True),
        (reloader('--namespace-selector="kubernetes.io/metadata.name in (dev,prod)"'), AUTO, True),
        (reloader("--namespace-selector=team:shop"), AUTO, False),
        (reloader("--resource-label-selector=tier:web,!frozen"), AUTO, True),
        (reloader("--resource-label-selector=tier=*"), AUTO, True),
        (reloader("--resource-label-selector=tier!=web"), AUTO, False),
        (reloader(replicas=0), AUTO, False),
        (reloader(image="config-reloader:v1"), AUTO, False),
        (reloader(image="mirror/a:1", env=[{"name": "RELOADER_DEPLOYMENT_NAME", "value": "a"}]), AUTO, True),
    ],
)
def test_the_installed_instances_flags_count(instance, own, restarts):
    assert on_change(workload(own), instance, labels={"tier": "web"}) == ([] if restarts else ["warn"])


def test_any_of_several_instances_is_enough():
    elsewhere = reloader("--namespaces=dev", name="for-dev")
    assert on_change(workload(AUTO), elsewhere) == ["warn"]
    assert on_change(workload(AUTO), elsewhere, reloader()) == []


def test_a_rollout_needs_its_flag():
    rollout = workload(AUTO, kind="Rollout")
    assert on_change(rollout, reloader()) == ["warn"]
    assert on_change(rollout, reloader("--is-Argo-Rollouts=true")) == []


def test_a_deployment_that_lends_its_template_to_a_rollout_is_running():
    rollout = workload(kind="Rollout", workloadRef={"kind": "Deployment", "name": "web"}, template=None)
    assert on_change(workload(replicas=0), rollout) == ["warn"]


def test_reloader_sees_only_the_first_volume_that_names_an_object():
    pod = {"volumes": [{"name": "spare", "configMap": {"name": "settings"}}, *VOLUME["volumes"]]}
    assert on_change(workload(AUTO, mount(subPath="mode"), pod=pod), reloader()) == ["warn"]


def test_annotations_are_inert_with_no_reloader():
    (finding,) = found(RULE, [config_map(mode="new"), workload(AUTO)], [config_map(), workload(AUTO)])
    assert finding.severity == "warn"
    assert "annotations do nothing" in finding.notes[-1]


def test_an_annotation_from_the_same_sync_is_too_late():
    live = [config_map(), workload(), reloader()]
    (finding,) = found(RULE, [config_map(mode="new"), workload(AUTO)], live)
    assert "before the annotation" in finding.notes[-1]


def test_another_apps_consumer_counts_only_in_the_same_namespace():
    live = [config_map(), workload(name="near"), moved(workload(name="far"), "dev")]
    (finding,) = found(RULE, [config_map(mode="new")], live)
    assert finding.object.name == "near"
    assert finding.field == "spec.template.spec.containers[0].envFrom[0]"
    assert finding.remedy.after == (("kubectl", "rollout", "restart", "deployment/near", "--namespace=prod"),)


def test_a_change_of_metadata_alone_is_no_change():
    assert found(RULE, [config_map({"a": "b"}), workload()], [config_map(), workload()]) == []


def test_a_changed_secret_is_named_without_its_values():
    consumer = workload(container=SECRET_ENV)
    live = [secret(password="first-planted"), consumer]
    assert found(RULE, live, live) == []
    verdict = offline([secret(password="second-planted"), consumer], live, rules=[RULE])
    assert "password from Secret prod/login" in verdict.findings[0].notes[0]
    assert "planted" not in str(verdict.to_json())


def test_an_external_secret_changes_the_secret_that_it_produces():
    consumer = workload(container=SECRET_ENV)
    assert severities(RULE, [external_secret(key="db-2"), consumer], [external_secret(), consumer]) == [
        "warn"
    ]
    assert severities(RULE, [external_secret({"a": "b"}), consumer], [external_secret(), consumer]) == []
    searching = workload(SEARCH, SECRET_ENV)
    live = [external_secret(MATCH), searching, reloader()]
    assert severities(RULE, [external_secret(MATCH, key="db-2"), searching], live) == []


def test_a_different_bulk_fetch_is_unchecked():
    consumer, new = workload(container=SECRET_ENV), external_secret()
    new["spec"]["dataFrom"] = [{"extract": {"key": "all"}}]
    verdict = offline([new, consumer], [external_secret(), consumer], rules=[RULE])
    assert not verdict.findings
    assert any("fetched differently" in entry.reason for entry in verdict.unchecked)
