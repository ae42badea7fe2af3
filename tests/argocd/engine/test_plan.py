"""`presync plan` renders as the real repo server, and generates as the ApplicationSet controller."""

import json

import pytest

from presync.engines.argocd.tracking import Tracking
from presync.model.objects import dig, key_of
from tests.argocd.engine.test_renders import render
from tests.argocd.support import recordings
from tests.argocd.support.applications import HOME, application
from tests.argocd.support.engine import PATIENCE
from tests.flux.upstream import serving
from tests.repository.checkouts import URL, Checkout, chart, publish
from tests.repository.generators import APPLICATION_SETS, FILES, essentials
from tests.repository.renders import live_state, renders_of
from tests.support.objects import config_map, deployment, manifest
from tests.support.programs import eventually

pytestmark = pytest.mark.engines


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PRESYNC_CACHE", str(tmp_path / "cache"))


def test_each_generator_in_each_style(engine, tmp_path):
    url = f"file://{tmp_path}/fleet"
    sets = json.loads(json.dumps(APPLICATION_SETS).replace(URL, url))
    checkout = Checkout(tmp_path / "fleet", url).commit(FILES | {"sets.yaml": sets})
    engine.start_application_sets()
    engine.plane.apply(sets)
    path = f"/apis/argoproj.io/v1alpha1/namespaces/{HOME}"

    def is_generated(name):
        conditions = (
            dig(engine.plane.client.get(f"{path}/applicationsets/{name}"), "status", "conditions") or ()
        )
        assert not [
            each for each in conditions if (each["type"], each["status"]) == ("ErrorOccurred", "True")
        ]
        return any((each["type"], each["status"]) == ("ResourcesUpToDate", "True") for each in conditions)

    ours, real = renders_of(checkout, "sets.yaml", live_state(engine.plane), only="applicationset/"), {}
    for name in (each["metadata"]["name"] for each in sets):
        eventually(lambda name=name: is_generated(name), f"the Applications of {name}", PATIENCE)
        listed = engine.plane.client.get(f"{path}/applications")["items"]
        real[name] = essentials(
            each for each in listed if dig(each, "metadata", "ownerReferences", 0, "name") == name
        )

    recordings.keep("generators", json.loads(json.dumps(real).replace(url, URL)))
    assert {name: essentials(ours[f"applicationset/{name}"]) for name in real} == real
    assert all(real.values())


def test_each_kind_of_source(engine, tmp_path):
    (tmp_path / "host").mkdir()
    with serving(tmp_path / "host") as host:
        charts, url = publish(host, "1.0.0", "1.1.0"), f"file://{tmp_path}/fleet"
        host.commit(
            "bases",
            {"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": [deployment()]},
            tag="v1.0.0",
        )
        registry = {
            "url": host.host,
            "type": "helm",
            "name": "oci",
            "enableOCI": "true",
            "insecureOCIForceHttp": "true",
        }
        labels = {"labels": {"argocd.argoproj.io/secret-type": "repository"}}
        engine.plane.apply(
            [manifest("v1", "Secret", "registry", metadata=labels, stringData=registry)], "-n", HOME
        )
        patch = json.dumps({"data": {"kustomize.buildOptions": "--enable-helm"}})
        engine.plane.kubectl("patch", "configmap", "argocd-cm", "-n", HOME, "-p", patch)

        def own(path, **settings):
            return {"repoURL": url, "path": path, "targetRevision": "main", **settings}

        packaged = {"repoURL": charts, "chart": "web", "targetRevision": "1.0.0"}
        variables = {
            "extVars": [{"name": "app", "value": "$ARGOCD_APP_NAME"}],
            "tlas": [{"name": "count", "value": "1+1", "code": True}],
        }
        sources = {
            "plan-chart": [packaged | {"targetRevision": "1.*", "helm": {"valuesObject": {"app": "inline"}}}],
            "plan-oci": [packaged | {"repoURL": host.host}],
            "plan-values": [
                packaged | {"helm": {"valueFiles": ["$own/values.yaml"]}},
                own("plain", ref="own"),
            ],
            "plan-dependency": [own("umbrella")],
            "plan-overridden": [own("overridden")],
            "plan-inflated": [own("inflated")],
            "plan-remote": [own("remote")],
            "plan-tagged": [{"repoURL": f"{host.url}/git/bases", "path": "base", "targetRevision": "v1.*"}],
            "plan-jsonnet": [own("jsonnet", directory={"jsonnet": variables | {"libs": ["vendor"]}})],
        }
        apps = [
            application(name, "renders", **({"source": each[0]} if len(each) == 1 else {"sources": each}))
            for name, each in sources.items()
        ]
        checkout = Checkout(tmp_path / "fleet", url).commit(
            chart(
                "umbrella",
                template="",
                dependencies=[{"name": "web", "version": "1.1.0", "repository": charts}],
            )
            | chart("overridden")
            | {
                "apps.yaml": apps,
                "values.yaml": "tag: borrowed",
                "plain/settings.yaml": config_map(),
                "overridden/.argocd-source-plan-overridden.yaml": {
                    "helm": {"parameters": [{"name": "tag", "value": "7"}]}
                },
                "inflated/kustomization.yaml": {
                    "helmCharts": [{"name": "web", "repo": charts, "version": "1.0.0", "releaseName": "a"}]
                },
                "remote/kustomization.yaml": {
                    "resources": [f"{host.url}/git/bases//base?ref=v1.0.0"],
                    "namePrefix": "x-",
                },
                "jsonnet/main.jsonnet": "function(count) [(import 'cm.libsonnet')(std.extVar('app'), count)]",
                "vendor/cm.libsonnet": "function(name, n) {apiVersion: 'v1', kind: 'ConfigMap', "
                "metadata: {name: name}, data: {n: '' + n}}",
            }
        )

        ours = renders_of(checkout, "apps.yaml", live_state(engine.plane))

        for name, each in sources.items():
            real = render(engine, name, each, *(source["targetRevision"] for source in each))
            stamped = [Tracking().stamped(obj, name, "renders") for obj in ours[name]]
            assert sorted(stamped, key=key_of) == sorted(real, key=key_of) != [], name
