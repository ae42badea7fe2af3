"""The `reloader-*` rules."""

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
    reloader,
    secret,
    severities,
    workload,
)

TEMPLATE = {"template": {"type": "Opaque"}}
MATCHING_TEMPLATE = {"template": {"metadata": {"annotations": MATCH}}}


def other(api_version, kind, annotations=None, **spec):
    metadata = {"name": "login", "annotations": annotations or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def service(annotations):
    return other("v1", "Service", annotations, ports=[{"port": 80}])


def naming(names, of="configmap", **options):
    return workload({f"{of}.{R}/reload": names}, **options)


def raised(desired, live=None):
    """Every `reloader-*` finding, as `name:severity`."""
    verdict = offline(desired, [reloader()] if live is None else live)
    assert verdict.error is None
    ours = (each for each in verdict.findings if each.rule.startswith("reloader-"))
    return sorted(f"{each.rule.removeprefix('reloader-')}:{each.severity}" for each in ours)


CASES = {
    "auto": ([workload(AUTO), config_map()], []),
    "search and match": ([workload(SEARCH), config_map(MATCH)], []),
    "what Reloader writes": ([workload(AUTO, on_pods={f"{R}/last-reloaded-from": "{}"})], []),
    "an invented key": ([workload({f"{R}/search-cm-only": "true"})], ["unknown-annotation:warn"]),
    "a wrong prefix": ([workload({f"configmaps.{R}/reload": "settings"})], ["unknown-annotation:warn"]),
    "a wrong domain": ([workload({"reloader.stakater.io/auto": "true"})], ["unknown-annotation:warn"]),
    "another tool's key": ([workload({"config.test/reload": "yes"})], []),
    "match on a workload": ([workload(MATCH)], ["misplaced:warn"]),
    "exclude on Pods": ([workload(AUTO, on_pods={f"secrets.exclude.{R}/reload": "a"})], ["misplaced:warn"]),
    "a label": ([workload(SEARCH), config_map(labels=MATCH)], ["misplaced:warn", "search-unmatched:warn"]),
    "auto on the ConfigMap alone": ([workload(), config_map(AUTO)], ["misplaced:warn"]),
    "auto on both": ([workload(AUTO), config_map(AUTO)], ["misplaced:note"]),
    "auto on a Service alone": ([workload(), service(AUTO)], ["misplaced:warn"]),
    "auto on a Service too": ([workload(AUTO), service(AUTO)], ["misplaced:note"]),
    "auto on a custom resource": ([other("db.test/v1", "Database", AUTO)], []),
    "auto on a produced Secret": (
        [workload(AUTO, SECRET_ENV), external_secret(template={"metadata": {"annotations": AUTO}})],
        ["misplaced:note"],
    ),
    "auto: yes": ([workload({f"{R}/auto": "yes"})], ["bad-value:warn"]),
    "auto: 0": ([workload({f"{R}/auto": "0"})], []),
    "match: True": ([config_map({f"{R}/match": "True"})], ["bad-value:warn"]),
    "a glob": ([naming("*-settings("), config_map()], ["bad-value:warn"]),
    "a pause in days": ([workload(AUTO | {f"deployment.{R}/pause-period": "1d"})], ["bad-value:warn"]),
    "a pause": ([workload(AUTO | {f"deployment.{R}/pause-period": "1m30s"})], []),
    "false hides true": ([workload({f"{R}/auto": "false"}, on_pods=AUTO)], ["shadowed:warn"]),
    "the same twice": ([workload(AUTO, on_pods=AUTO)], []),
    "another kind hides nothing": ([workload({f"secret.{R}/auto": "true"}, on_pods=AUTO)], []),
    "search alone": ([workload(SEARCH), config_map()], ["search-unmatched:warn"]),
    "match on an unused object": (
        [workload(SEARCH), config_map(), config_map(MATCH, name="unused")],
        ["search-unmatched:warn"],
    ),
    "search beside auto": ([workload(SEARCH | AUTO), config_map()], []),
    "match inherited": ([workload(SEARCH, SECRET_ENV), external_secret(MATCH)], []),
    "match in the template": (
        [workload(SEARCH, SECRET_ENV), external_secret(MATCH, **MATCHING_TEMPLATE)],
        [],
    ),
    "match dropped": (
        [workload(SEARCH, SECRET_ENV), external_secret(MATCH, **TEMPLATE)],
        ["eso-dropped:warn", "search-unmatched:warn"],
    ),
    "match sealed": (
        [workload(SEARCH, SECRET_ENV), other("bitnami.com/v1alpha1", "SealedSecret", **MATCHING_TEMPLATE)],
        [],
    ),
    "a named target": ([naming("settings"), config_map()], []),
    "a target by expression": ([naming("set.*"), config_map()], []),
    "a misspelt target": ([naming("settings,setings"), config_map()], ["target-missing:warn"]),
    "a target of the other kind": ([naming("settings", "secret"), config_map()], ["target-missing:warn"]),
    "a produced target": ([naming("db", "secret"), external_secret(name="db")], []),
    "the producer's own name": (
        [naming("login", "secret"), external_secret(name="db")],
        ["target-missing:warn"],
    ),
    "a certificate": (
        [naming("tls", "secret"), other("cert-manager.io/v1", "Certificate", secretName="tls")],
        [],
    ),
    "a pattern that would backtrack": (
        [naming("(a+)+b"), config_map(name="a" * 200)],
        ["target-missing:warn"],
    ),
    "a CronJob": ([workload(AUTO, kind="CronJob"), config_map()], ["reruns-job:note"]),
    "a Job that uses nothing": ([workload(AUTO, {}, kind="Job")], []),
}


@pytest.mark.parametrize(("desired", "expected"), CASES.values(), ids=CASES)
def test_a_new_app(desired, expected):
    assert raised(desired) == expected


def test_live_objects_count_as_targets_and_matches():
    live = [reloader(), config_map(MATCH)]
    assert raised([workload(SEARCH), naming("settings", name="other")], live) == []


def test_search_on_an_object_that_the_saved_state_lacks_is_unchecked():
    verdict = offline([workload(SEARCH)], [reloader()])
    assert not verdict.findings
    assert any("ConfigMap prod/settings" in entry.reason for entry in verdict.unchecked)


def test_a_renamed_key_is_unknown_under_its_default_name():
    live = [reloader("--auto-annotation", "acme.test/auto")]
    (finding,) = found("reloader-unknown-annotation", [workload(AUTO)], live)
    assert finding.field == f"metadata.annotations[{R}/auto]"
    assert "acme.test/auto" in finding.remedy.summary
    assert raised([workload({"acme.test/auto": "true"})], live) == []
    assert raised([workload({"acme.test/auto": "on"})], live) == ["bad-value:warn"]


def test_a_label_that_the_instance_selects_by_is_in_its_place():
    live = [reloader(f"--resource-label-selector={R}/match=true")]
    assert raised([workload(AUTO), config_map(labels=MATCH)], live) == []


BOTH_KINDS = {"envFrom": [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "login"}}]}


@pytest.mark.parametrize(
    ("consumer", "instance", "expected"),
    [
        (workload(AUTO), reloader("--namespaces=dev"), ["warn"]),
        (workload(AUTO), reloader("--webhook-url=http://hook"), ["warn"]),
        (workload(AUTO), reloader("--resource-label-selector=watched"), ["warn"]),
        (workload(AUTO, kind="Rollout"), reloader(), ["warn"]),
        (workload(AUTO), reloader("--resources-to-ignore=secrets"), []),
        (workload(AUTO, SECRET_ENV), reloader("--resources-to-ignore=secrets"), ["warn"]),
        (workload(AUTO, BOTH_KINDS), reloader("--resources-to-ignore=secrets"), ["note"]),
        (naming("vault", "secretproviderclass"), reloader(), ["warn"]),
        (naming("vault", "secretproviderclass"), reloader("--enable-csi-integration=true"), []),
        (workload(AUTO, kind="Job"), reloader("--ignored-workload-types=jobs"), ["note"]),
    ],
)
def test_an_instance_that_leaves_the_workload_out(consumer, instance, expected):
    assert severities("reloader-inactive", [consumer, config_map()], [instance]) == expected


def test_a_reloader_that_this_sync_brings_counts():
    assert raised([workload(AUTO), reloader()], []) == []


def test_saved_state_without_reloader_gives_one_note():
    assert raised([workload(AUTO), workload(AUTO, name="other")], []) == ["inactive:note"]


LOSSES = {
    "auto removed": ([workload(AUTO)], [workload()]),
    "auto replaced by match": ([workload(AUTO)], [workload(MATCH)]),
    "auto narrowed": ([workload(AUTO)], [workload({f"secret.{R}/auto": "true"})]),
    "ignore added": ([workload(AUTO), config_map()], [workload(AUTO), config_map({f"{R}/ignore": "true"})]),
    "another app's match removed": ([workload(SEARCH), config_map(MATCH)], [config_map()]),
    "a template added": (
        [workload(SEARCH, SECRET_ENV), external_secret(MATCH), secret(MATCH, password="x")],
        [workload(SEARCH, SECRET_ENV), external_secret(MATCH, **TEMPLATE)],
    ),
    "Reloader's flags": ([workload(AUTO)], [workload(AUTO), reloader("--resources-to-ignore=configmaps")]),
}


@pytest.mark.parametrize(("live", "desired"), LOSSES.values(), ids=LOSSES)
def test_lost_coverage(live, desired):
    (finding,) = found("reloader-coverage-lost", desired, [*live, reloader()])
    assert (finding.severity, finding.object.name) == ("warn", "web")


@pytest.mark.parametrize("after", [workload(on_pods=AUTO), naming("settings"), workload(container={})])
def test_coverage_that_moves_or_is_no_longer_needed_is_not_lost(after):
    assert found("reloader-coverage-lost", [after], [workload(AUTO), reloader()]) == []


def test_coverage_that_never_worked_is_not_lost():
    assert found("reloader-coverage-lost", [workload()], [workload(AUTO), reloader("--namespaces=dev")]) == []


def test_coverage_under_a_renamed_key_can_be_lost():
    live = [workload({"acme.test/watch": "true"}), reloader("--auto-annotation=acme.test/watch")]
    assert severities("reloader-coverage-lost", [workload()], live) == ["warn"]


@pytest.mark.parametrize(
    ("job", "instance", "expected"),
    [
        (workload(AUTO, kind="Job"), reloader(), ["warn"]),
        (workload(on_pods=AUTO, kind="CronJob", suspend=True), reloader(), ["warn"]),
        (naming("settings", container={}, kind="Job"), reloader(), ["warn"]),
        (workload(kind="CronJob"), reloader("--auto-reload-all"), ["warn"]),
        (workload(kind="CronJob"), reloader(), []),
        (workload(AUTO, kind="CronJob"), reloader("--ignored-workload-types=jobs,cronjobs"), []),
        (workload(AUTO, kind="Job"), reloader(image="stakater/reloader:v1.2.1"), []),
    ],
)
def test_a_config_change_reruns_a_job(job, instance, expected):
    live = [config_map(), job, instance]
    assert severities("reloader-reruns-job", [config_map(mode="new"), job], live) == expected
