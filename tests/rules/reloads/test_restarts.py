"""`config-change-no-restart`, and through it Reloader's decision."""

import pytest

from tests.support.checks import offline
from tests.support.objects import secret
from tests.support.reloading import (
    AUTO,
    MATCH,
    SEARCH,
    SECRET_ENV,
    R,
    config_user,
    external_secret,
    found,
    moved,
    reloader,
    settings_map,
    severities,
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
    old, new = (settings_map(marks, labels=labels, mode=mode, other="same") for mode in ("old", "new"))
    return severities(RULE, [new, after or consumer], [old, consumer, *cluster])


def init(**more):
    return VOLUME | {"initContainers": [{"name": "copy", "image": "copy:1", **mount(), **more}]}


@pytest.mark.parametrize(
    ("consumer", "expected"),
    [
        (config_user(), ["warn"]),
        (config_user(kind="StatefulSet"), ["warn"]),
        (config_user(kind="DaemonSet"), ["warn"]),
        (config_user(kind="Rollout"), ["warn"]),
        (config_user(kind="CronJob"), []),
        (config_user(replicas=0), []),
        (config_user(container=variable("mode")), ["warn"]),
        (config_user(container=variable("other")), []),
        (config_user(container=mount(), pod=VOLUME), ["note"]),
        (config_user(container={}, pod=VOLUME), []),
        (config_user(container=mount(subPath="mode"), pod=VOLUME), ["warn"]),
        (config_user(container=mount(subPath="other"), pod=VOLUME), []),
        (config_user(container=mount(subPathExpr="$(FILE)"), pod=VOLUME), ["warn"]),
        (config_user(container=mount(subPath="web.conf"), pod=items("mode")), ["warn"]),
        (config_user(container=mount(), pod=items("other")), []),
        (config_user(container={}, pod=init()), ["warn"]),
        (config_user(container=mount(), pod=init()), ["note"]),
        (config_user(container={}, pod=init(restartPolicy="Always")), ["note"]),
        (config_user(on_pods={"checksum/config": "never-changes"}), ["warn"]),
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
    old, new = (config_user(on_pods={"checksum/config": digest}, **spec) for digest in "ab")
    assert on_change(old, after=new) == expected
    assert on_change(config_user(AUTO, **spec), reloader()) == expected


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
    assert on_change(config_user(own, on_pods=on_pods), reloader(), marks=marks) == (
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
    assert on_change(config_user(own), instance, labels={"tier": "web"}) == ([] if restarts else ["warn"])


def test_any_of_several_instances_is_enough():
    elsewhere = reloader("--namespaces=dev", name="for-dev")
    assert on_change(config_user(AUTO), elsewhere) == ["warn"]
    assert on_change(config_user(AUTO), elsewhere, reloader()) == []


def test_a_rollout_needs_its_flag():
    rollout = config_user(AUTO, kind="Rollout")
    assert on_change(rollout, reloader()) == ["warn"]
    assert on_change(rollout, reloader("--is-Argo-Rollouts=true")) == []


def test_a_deployment_that_lends_its_template_to_a_rollout_is_running():
    rollout = config_user(kind="Rollout", workloadRef={"kind": "Deployment", "name": "web"}, template=None)
    assert on_change(config_user(replicas=0), rollout) == ["warn"]


def test_reloader_sees_only_the_first_volume_that_names_an_object():
    pod = {"volumes": [{"name": "spare", "configMap": {"name": "settings"}}, *VOLUME["volumes"]]}
    assert on_change(config_user(AUTO, mount(subPath="mode"), pod=pod), reloader()) == ["warn"]


def test_annotations_are_inert_with_no_reloader():
    (finding,) = found(
        RULE, [settings_map(mode="new"), config_user(AUTO)], [settings_map(), config_user(AUTO)]
    )
    assert finding.severity == "warn"
    assert "annotations do nothing" in finding.notes[-1]


def test_an_annotation_from_the_same_sync_is_too_late():
    live = [settings_map(), config_user(), reloader()]
    (finding,) = found(RULE, [settings_map(mode="new"), config_user(AUTO)], live)
    assert "before the annotation" in finding.notes[-1]


def test_another_apps_consumer_counts_only_in_the_same_namespace():
    live = [settings_map(), config_user(name="near"), moved(config_user(name="far"), "dev")]
    (finding,) = found(RULE, [settings_map(mode="new")], live)
    assert finding.object.name == "near"
    assert finding.field == "spec.template.spec.containers[0].envFrom[0]"
    assert finding.remedy.after == (("kubectl", "rollout", "restart", "deployment/near", "--namespace=prod"),)


def test_a_change_of_metadata_alone_is_no_change():
    assert found(RULE, [settings_map({"a": "b"}), config_user()], [settings_map(), config_user()]) == []


def test_a_changed_secret_is_named_without_its_values():
    consumer = config_user(container=SECRET_ENV)
    live = [secret("first-planted"), consumer]
    assert found(RULE, live, live) == []
    verdict = offline([secret("second-planted"), consumer], live, rules=[RULE])
    assert "password from Secret prod/login" in verdict.findings[0].notes[0]
    assert "planted" not in str(verdict.to_json())


def test_an_external_secret_changes_the_secret_that_it_produces():
    consumer = config_user(container=SECRET_ENV)
    assert severities(RULE, [external_secret(key="db-2"), consumer], [external_secret(), consumer]) == [
        "warn"
    ]
    assert severities(RULE, [external_secret({"a": "b"}), consumer], [external_secret(), consumer]) == []
    searching = config_user(SEARCH, SECRET_ENV)
    live = [external_secret(MATCH), searching, reloader()]
    assert severities(RULE, [external_secret(MATCH, key="db-2"), searching], live) == []


def test_a_different_bulk_fetch_is_unchecked():
    consumer, new = config_user(container=SECRET_ENV), external_secret()
    new["spec"]["dataFrom"] = [{"extract": {"key": "all"}}]
    verdict = offline([new, consumer], [external_secret(), consumer], rules=[RULE])
    assert not verdict.findings
    assert any("fetched differently" in entry.reason for entry in verdict.unchecked)
