import json
import re
import shutil

import pytest
import yaml

from presync import __version__
from presync.config.root import Config, load_config
from presync.model.selectors import Selector
from scripts import chart_schema
from tests.support.chart import CHART, EVERYTHING, render, run_helm
from tests.support.programs import ROOT
from tests.support.reloading import AUTO, SEARCH

MONITORED = {"serviceMonitor": {"enabled": True}, "prometheusRule": {"enabled": True}}
OPENSHIFT = "security.openshift.io/v1"
DEPLOYMENT = ("Deployment", "presync")


def pod(objects):
    return objects[DEPLOYMENT]["spec"]["template"]


def config_of(objects, tmp_path):
    (tmp_path / "presync.yaml").write_text(objects["ConfigMap", "presync"]["data"]["presync.yaml"])
    return load_config(tmp_path / "presync.yaml")


def test_the_chart_runs_this_version():
    assert pod(render())["spec"]["containers"][0]["image"] == f"presync:{__version__}"


@pytest.mark.parametrize("values", [{}, EVERYTHING | MONITORED], ids=["default", "everything"])
def test_both_helms_render_the_same(values):
    assert render(values, major=3) == render(values, major=4)


def test_one_replica_with_a_volume_by_default_and_a_budget_only_with_more():
    single, several = render(), render({"database": "postgresql", "replicas": 3})
    assert {kind for kind, _ in single} - {kind for kind, _ in several} == {"PersistentVolumeClaim"}
    assert {kind for kind, _ in several} - {kind for kind, _ in single} == {"PodDisruptionBudget"}
    assert single[DEPLOYMENT]["spec"]["replicas"] == 1
    assert single[DEPLOYMENT]["spec"]["strategy"] == {"type": "Recreate"}


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicas": 2}, "database: postgresql"),
        ({"replicaCount": 2}, "replicaCount"),
        ({"config": {"checkSecond": 60}}, "checkSecond"),
        ({"config": {"service": {"retention": {"day": 1}}}}, "day"),
        ({"config": {"state": {"pageSize": "many"}}}, "pageSize"),
        ({"config": {"gate": {"onError": "ignore"}}}, "onError"),
        ({"config": {"severities": [{"rule": "selector-overlaps", "severity": "warn"}]}}, "rule"),
        ({"config": {"service": {"tokens": [{"name": "a"}]}}}, "env"),
        ({"config": {"waivers": [{"rule": "immutable-field", "reason": "for now"}]}}, "expires"),
        ({"flux": {"scratchNamespaces": ["flux-system"]}}, "flux.enabled"),
        ({"rbac": {"extraReads": [{"apiGroups": ["*"], "resources": ["*"]}]}}, "apiGroups"),
        ({"reloader": {"annotations": {"reloader.stakater.com/auto": True}}}, "string"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        (MONITORED | {"config": {"service": {"tokens": [{"name": "a", "env": "A"}]}}}, "tokenKey"),
    ],
)
def test_values_that_would_not_work_are_refused(values, cause):
    done = run_helm("template", CHART, values=values)
    assert done.returncode == 1
    assert cause in done.stderr


def test_the_switches_and_the_given_config_make_one_valid_file(tmp_path):
    given = {
        "service": {"maxBodyBytes": 64 * 1024 * 1024, "shutdownSeconds": 100},
        "argocd": {"exempt": ["coredns"]},
        "flux": {"pollSeconds": 0},
        "clusters": [{"name": "in-cluster", "server": "https://here.test"}],
    }
    objects = render(EVERYTHING | {"config": given})
    config, spec = config_of(objects, tmp_path), pod(objects)["spec"]
    assert (config.argocd.url, config.argocd.exempt) == ("https://argocd-server.argocd.svc", ("coredns",))
    assert (config.service.max_body_bytes, config.flux.poll_seconds) == (64 * 1024 * 1024, 0)
    assert [cluster.name for cluster in config.clusters] == ["staging", "in-cluster"]
    assert spec["terminationGracePeriodSeconds"] > config.service.shutdown_seconds

    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in spec["containers"][0]["volumeMounts"]}
    assert mounted[str(config.clusters[0].kubeconfig.parent)]["secret"]["secretName"] == "staging"
    assert mounted[str(config.argocd.ca_file.parent)]["configMap"] == {"name": "presync"}
    assert config.argocd.ca_file.name in objects["ConfigMap", "presync"]["data"]


def test_the_schema_of_config_is_that_of_the_models():
    assert chart_schema.FILE.read_text() == chart_schema.current(), "run `make schema`"


@pytest.mark.parametrize("major", [3, 4])
def test_the_schema_takes_what_the_service_takes(major, tmp_path):
    waiver = {"rule": "immutable-field", "reason": "for now", "expires": "2030-01-01"}
    sample = yaml.safe_load((ROOT / "config/presync.yaml").read_text())
    for config in (
        sample,
        Config().model_dump(mode="json", by_alias=True),
        {"waivers": [waiver], "checkSeconds": "0.5", "service": None},
    ):
        config_of(render({"config": config}, major=major), tmp_path)


@pytest.mark.parametrize(
    ("values", "apis", "ids"),
    [
        ({}, [], [65532] * 3),
        ({}, [OPENSHIFT], [None] * 3),
        ({"openshift": True, "podSecurityContext": {"fsGroup": 7}}, [], [None, None, 7]),
        ({"openshift": False}, [OPENSHIFT], [65532] * 3),
    ],
)
def test_openshift_chooses_the_ids_and_its_dns_is_in_reach(values, apis, ids):
    objects = render(values, apis=apis)
    context = pod(objects)["spec"]["securityContext"]
    assert [context.get(name) for name in ("runAsUser", "runAsGroup", "fsGroup")] == ids
    assert context["runAsNonRoot"]
    (rule,) = (
        each
        for each in objects["NetworkPolicy", "presync"]["spec"]["egress"]
        if each["ports"][0]["port"] == 5353
    )
    assert {port["protocol"] for port in rule["ports"]} == {"TCP", "UDP"}
    assert Selector.parse(rule["to"][0]["namespaceSelector"]).matches(
        {"kubernetes.io/metadata.name": "openshift-dns"}
    )


def test_the_service_listens_on_both_families_and_knows_its_memory_limit():
    (container,) = pod(render())["spec"]["containers"]
    variables = {each["name"]: each for each in container["env"]}
    assert "--bind=:8080" in container["args"]
    assert variables["PRESYNC_MEMORY_LIMIT"]["valueFrom"]["resourceFieldRef"]["resource"] == "limits.memory"


@pytest.mark.parametrize("major", [3, 4])
def test_a_parent_chart_switches_it_on_and_off(major, tmp_path):
    shutil.copytree(CHART, tmp_path / "charts" / "presync")
    dependency = {"name": "presync", "version": __version__, "condition": "presync.enabled"}
    parent = {"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": [dependency]}
    (tmp_path / "Chart.yaml").write_text(json.dumps(parent))

    for enabled in (True, False):
        values = {"global": {"team": "a"}, "presync": {"enabled": enabled, "dashboard": {"enabled": True}}}
        done = run_helm("template", tmp_path, "--kube-version=1.29.0", values=values, major=major)
        assert (done.returncode, "kind: Deployment" in done.stdout) == (0, enabled), done.stderr


def test_a_config_change_restarts_the_pods():
    assert pod(render({"config": {"gate": {"onError": "allow"}}})) != pod(render())


@pytest.mark.parametrize(
    ("reloader", "expected"),
    [
        ({}, None),
        ({"annotations": SEARCH}, None),
        ({"enabled": True}, AUTO),
        ({"enabled": True, "annotations": SEARCH}, SEARCH),
    ],
)
def test_reloader_annotations_are_off_by_default_and_a_custom_map_replaces_them(reloader, expected):
    objects = render(EVERYTHING | {"reloader": reloader})
    assert objects.pop(DEPLOYMENT)["metadata"].get("annotations") == expected
    assert "stakater" not in json.dumps(list(objects.values()))


def test_nothing_selects_another_release_or_another_component():
    objects = render(EVERYTHING | MONITORED | {"podLabels": {"app.kubernetes.io/component": "mine"}})
    own = pod(objects)["metadata"]["labels"]
    others = [own | {"app.kubernetes.io/instance": "second"}, own | {"app.kubernetes.io/component": "hook"}]
    specs = {kind: obj.get("spec") for (kind, _), obj in objects.items()}
    selectors = [
        Selector.of_labels(specs["Service"]["selector"]),
        Selector.parse(specs["NetworkPolicy"]["podSelector"]),
        *(
            Selector.parse(specs[kind]["selector"])
            for kind in ("Deployment", "PodDisruptionBudget", "ServiceMonitor")
        ),
    ]
    for selector in selectors:
        assert [selector.matches(labels) for labels in (own, *others)] == [True, False, False]


def admits(objects, namespace, labels):
    (rule,) = objects["NetworkPolicy", "presync"]["spec"]["ingress"]
    here = {"matchLabels": {"kubernetes.io/metadata.name": "presync"}}
    return any(
        Selector.parse(peer.get("namespaceSelector", here)).matches(
            {"kubernetes.io/metadata.name": namespace}
        )
        and Selector.parse(peer["podSelector"]).matches(labels)
        for peer in rule["from"]
    )


def test_the_network_policy_admits_each_caller_only_with_its_switch():
    hook = yaml.safe_load(run_helm("template", ROOT / "config/argocd/hook", values={"app": "shop"}).stdout)
    callers = [
        ("shop", hook["metadata"]["labels"]),
        ("argocd", {"app.kubernetes.io/name": "argocd-repo-server"}),
        ("flux-system", {"app": "notification-controller"}),
        ("monitoring", {"app.kubernetes.io/name": "prometheus"}),
    ]
    closed, opened = render(), render(EVERYTHING | MONITORED)
    assert [(admits(closed, *each), admits(opened, *each)) for each in callers] == [(False, True)] * 4
    assert not admits(opened, "shop", {"app": "notification-controller"})


def test_the_chart_ships_the_alerts_and_the_dashboard_as_they_are():
    objects = render(EVERYTHING | MONITORED)
    alerts, dashboard = ROOT / "config/prometheus/alerts.yaml", ROOT / "config/grafana/presync.json"
    assert objects["PrometheusRule", "presync"]["spec"] == yaml.safe_load(alerts.read_bytes())
    assert objects["ConfigMap", "presync-dashboard"]["data"]["presync.json"] == dashboard.read_text()
    job_label = objects["ServiceMonitor", "presync"]["spec"]["jobLabel"]
    assert render(release="gate")["Service", "gate-presync"]["metadata"]["labels"][job_label] == "presync"


@pytest.mark.parametrize("page", ["install.md", "monitoring.md"])
def test_the_manuals_values_render_a_valid_config(page, tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    snippets = [values for values in map(yaml.safe_load, blocks) if "scrape_configs" not in values]
    assert snippets
    for values in snippets:
        config_of(render(values, kubernetes="1.30.0"), tmp_path)
