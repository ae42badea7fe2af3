"""The `reloader-*` rules."""

import pytest

from tests.support.checks import offline
from tests.support.objects import annotated, secret, service
from tests.support.reloading import (
    AUTO,
    MATCH,
    SEARCH,
    SECRET_ENV,
    R,
    config_user,
    external_secret,
    found,
    reloader,
    settings_map,
    severities,
)

TEMPLATE = {"template": {"type": "Opaque"}}
MATCHING_TEMPLATE = {"template": {"metadata": {"annotations": MATCH}}}
AUTO_SERVICE = annotated(service("login", None), AUTO)


def other(api_version, kind, annotations=None, **spec):
    metadata = {"name": "login", "annotations": annotations or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def naming(names, of="configmap", **options):
    return config_user({f"{of}.{R}/reload": names}, **options)


def raised(desired, live=None):
    """Every `reloader-*` finding, as `name:severity`."""
    verdict = offline(desired, [reloader()] if live is None else live)
    assert verdict.error is None
    ours = (each for each in verdict.findings if each.rule.startswith("reloader-"))
    return sorted(f"{each.rule.removeprefix('reloader-')}:{each.severity}" for each in ours)


CASES = {
    "auto": ([config_user(AUTO), settings_map()], []),
    "search and match": ([config_user(SEARCH), settings_map(MATCH)], []),
    "what Reloader writes": ([config_user(AUTO, on_pods={f"{R}/last-reloaded-from": "{}"})], []),
    "an invented key": ([config_user({f"{R}/search-cm-only": "true"})], ["unknown-annotation:warn"]),
    "a wrong prefix": ([config_user({f"configmaps.{R}/reload": "settings"})], ["unknown-annotation:warn"]),
    "a wrong domain": ([config_user({"reloader.stakater.io/auto": "true"})], ["unknown-annotation:warn"]),
    "another tool's key": ([config_user({"config.test/reload": "yes"})], []),
    "match on a workload": ([config_user(MATCH)], ["misplaced:warn"]),
    "exclude on Pods": (
        [config_user(AUTO, on_pods={f"secrets.exclude.{R}/reload": "a"})],
        ["misplaced:warn"],
    ),
    "a label": (
        [config_user(SEARCH), settings_map(labels=MATCH)],
        ["misplaced:warn", "search-unmatched:warn"],
    ),
    "auto on the ConfigMap alone": ([config_user(), settings_map(AUTO)], ["misplaced:warn"]),
    "auto on both": ([config_user(AUTO), settings_map(AUTO)], ["misplaced:note"]),
    "auto on a Service alone": ([config_user(), AUTO_SERVICE], ["misplaced:warn"]),
    "auto on a Service too": ([config_user(AUTO), AUTO_SERVICE], ["misplaced:note"]),
    "auto on a custom resource": ([other("db.test/v1", "Database", AUTO)], []),
    "auto on a produced Secret": (
        [config_user(AUTO, SECRET_ENV), external_secret(template={"metadata": {"annotations": AUTO}})],
        ["misplaced:note"],
    ),
    "auto: yes": ([config_user({f"{R}/auto": "yes"})], ["bad-value:warn"]),
    "auto: 0": ([config_user({f"{R}/auto": "0"})], []),
    "match: True": ([settings_map({f"{R}/match": "True"})], ["bad-value:warn"]),
    "a glob": ([naming("*-settings("), settings_map()], ["bad-value:warn"]),
    "a pause in days": ([config_user(AUTO | {f"deployment.{R}/pause-period": "1d"})], ["bad-value:warn"]),
    "a pause": ([config_user(AUTO | {f"deployment.{R}/pause-period": "1m30s"})], []),
    "false hides true": ([config_user({f"{R}/auto": "false"}, on_pods=AUTO)], ["shadowed:warn"]),
    "the same twice": ([config_user(AUTO, on_pods=AUTO)], []),
    "another kind hides nothing": ([config_user({f"secret.{R}/auto": "true"}, on_pods=AUTO)], []),
    "search alone": ([config_user(SEARCH), settings_map()], ["search-unmatched:warn"]),
    "match on an unused object": (
        [config_user(SEARCH), settings_map(), settings_map(MATCH, name="unused")],
        ["search-unmatched:warn"],
    ),
    "search beside auto": ([config_user(SEARCH | AUTO), settings_map()], []),
    "match inherited": ([config_user(SEARCH, SECRET_ENV), external_secret(MATCH)], []),
    "match in the template": (
        [config_user(SEARCH, SECRET_ENV), external_secret(MATCH, **MATCHING_TEMPLATE)],
        [],
    ),
    "match dropped": (
        [config_user(SEARCH, SECRET_ENV), external_secret(MATCH, **TEMPLATE)],
        ["eso-dropped:warn", "search-unmatched:warn"],
    ),
    "match sealed": (
        [config_user(SEARCH, SECRET_ENV), other("bitnami.com/v1alpha1", "SealedSecret", **MATCHING_TEMPLATE)],
        [],
    ),
    "a named target": ([naming("settings"), settings_map()], []),
    "a target by expression": ([naming("set.*"), settings_map()], []),
    "a misspelt target": ([naming("settings,setings"), settings_map()], ["target-missing:warn"]),
    "a target of the other kind": ([naming("settings", "secret"), settings_map()], ["target-missing:warn"]),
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
        [naming("(a+)+b"), settings_map(name="a" * 200)],
        ["target-missing:warn"],
    ),
    "a CronJob": ([config_user(AUTO, kind="CronJob"), settings_map()], ["reruns-job:note"]),
    "a Job that uses nothing": ([config_user(AUTO, {}, kind="Job")], []),
}


@pytest.mark.parametrize(("desired", "expected"), CASES.values(), ids=CASES)
def test_a_new_app(desired, expected):
    assert raised(desired) == expected


def test_live_objects_count_as_targets_and_matches():
    live = [reloader(), settings_map(MATCH)]
    assert raised([config_user(SEARCH), naming("settings", name="other")], live) == []


def test_search_on_an_object_that_the_saved_state_lacks_is_unchecked():
    verdict = offline([config_user(SEARCH)], [reloader()])
    assert not verdict.findings
    assert any("ConfigMap prod/settings" in entry.reason for entry in verdict.unchecked)


def test_a_renamed_key_is_unknown_under_its_default_name():
    live = [reloader("--auto-annotation", "acme.test/auto")]
    (finding,) = found("reloader-unknown-annotation", [config_user(AUTO)], live)
    assert finding.field == f"metadata.annotations[{R}/auto]"
    assert "acme.test/auto" in finding.remedy.summary
    assert raised([config_user({"acme.test/auto": "true"})], live) == []
    assert raised([config_user({"acme.test/auto": "on"})], live) == ["bad-value:warn"]


def test_a_label_that_the_instance_selects_by_is_in_its_place():
    live = [reloader(f"--resource-label-selector={R}/match=true")]
    assert raised([config_user(AUTO), settings_map(labels=MATCH)], live) == []


BOTH_KINDS = {"envFrom": [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "login"}}]}


@pytest.mark.parametrize(
    ("consumer", "instance", "expected"),
    [
        (config_user(AUTO), reloader("--namespaces=dev"), ["warn"]),
        (config_user(AUTO), reloader("--webhook-url=http://hook"), ["warn"]),
        (config_user(AUTO), reloader("--resource-label-selector=watched"), ["warn"]),
        (config_user(AUTO, kind="Rollout"), reloader(), ["warn"]),
        (config_user(AUTO), reloader("--resources-to-ignore=secrets"), []),
        (config_user(AUTO, SECRET_ENV), reloader("--resources-to-ignore=secrets"), ["warn"]),
        (config_user(AUTO, BOTH_KINDS), reloader("--resources-to-ignore=secrets"), ["note"]),
        (naming("vault", "secretproviderclass"), reloader(), ["warn"]),
        (naming("vault", "secretproviderclass"), reloader("--enable-csi-integration=true"), []),
        (config_user(AUTO, kind="Job"), reloader("--ignored-workload-types=jobs"), ["note"]),
    ],
)
def test_an_instance_that_leaves_the_workload_out(consumer, instance, expected):
    assert severities("reloader-inactive", [consumer, settings_map()], [instance]) == expected


def test_a_reloader_that_this_sync_brings_counts():
    assert raised([config_user(AUTO), reloader()], []) == []


def test_saved_state_without_reloader_gives_one_note():
    assert raised([config_user(AUTO), config_user(AUTO, name="other")], []) == ["inactive:note"]


LOSSES = {
    "auto removed": ([config_user(AUTO)], [config_user()]),
    "auto replaced by match": ([config_user(AUTO)], [config_user(MATCH)]),
    "auto narrowed": ([config_user(AUTO)], [config_user({f"secret.{R}/auto": "true"})]),
    "ignore added": (
        [config_user(AUTO), settings_map()],
        [config_user(AUTO), settings_map({f"{R}/ignore": "true"})],
    ),
    "another app's match removed": ([config_user(SEARCH), settings_map(MATCH)], [settings_map()]),
    "a template added": (
        [config_user(SEARCH, SECRET_ENV), external_secret(MATCH), annotated(secret("x"), MATCH)],
        [config_user(SEARCH, SECRET_ENV), external_secret(MATCH, **TEMPLATE)],
    ),
    "Reloader's flags": (
        [config_user(AUTO)],
        [config_user(AUTO), reloader("--resources-to-ignore=configmaps")],
    ),
}


@pytest.mark.parametrize(("live", "desired"), LOSSES.values(), ids=LOSSES)
def test_lost_coverage(live, desired):
    (finding,) = found("reloader-coverage-lost", desired, [*live, reloader()])
    assert (finding.severity, finding.object.name) == ("warn", "web")


@pytest.mark.parametrize("after", [config_user(on_pods=AUTO), naming("settings"), config_user(container={})])
def test_coverage_that_moves_or_is_no_longer_needed_is_not_lost(after):
    assert found("reloader-coverage-lost", [after], [config_user(AUTO), reloader()]) == []


def test_coverage_that_never_worked_is_not_lost():
    assert (
        found("reloader-coverage-lost", [config_user()], [config_user(AUTO), reloader("--namespaces=dev")])
        == []
    )


def test_coverage_under_a_renamed_key_can_be_lost():
    live = [config_user({"acme.test/watch": "true"}), reloader("--auto-annotation=acme.test/watch")]
    assert severities("reloader-coverage-lost", [config_user()], live) == ["warn"]


@pytest.mark.parametrize(
    ("job", "instance", "expected"),
    [
        (config_user(AUTO, kind="Job"), reloader(), ["warn"]),
        (config_user(on_pods=AUTO, kind="CronJob", suspend=True), reloader(), ["warn"]),
        (naming("settings", container={}, kind="Job"), reloader(), ["warn"]),
        (config_user(kind="CronJob"), reloader("--auto-reload-all"), ["warn"]),
        (config_user(kind="CronJob"), reloader(), []),
        (config_user(AUTO, kind="CronJob"), reloader("--ignored-workload-types=jobs,cronjobs"), []),
        (config_user(AUTO, kind="Job"), reloader(image="stakater/reloader:v1.2.1"), []),
    ],
)
def test_a_config_change_reruns_a_job(job, instance, expected):
    live = [settings_map(), job, instance]
    assert severities("reloader-reruns-job", [settings_map(mode="new"), job], live) == expected
