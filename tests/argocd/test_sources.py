"""What the hook makes of Argo CD's render: whether it is a chart's, and which Secrets are unchanged."""

import json
from types import SimpleNamespace

import pytest

from presync.engines.argocd.application import Application
from presync.gates.argocd.hook.pod import beside_chart, hook_pod
from presync.gates.argocd.sources import PluginSource, SyncSource
from tests.argocd.support.applications import HOME, application
from tests.support.charts import target
from tests.support.objects import manifest

REVISION = "5" * 40
HOOK = hook_pod("shop", url="http://127.0.0.1:1", image="presync")
SOURCE = {"repoURL": "file:///shop", "path": "app"}
HOOK_CHART = SOURCE | {"path": "hook", "helm": {"parameters": [{"name": "app", "value": "$ARGOCD_APP_NAME"}]}}
MASKED = manifest("v1", "Secret", "login", data={"password": "++++++++"})


def rendered(objects, status, **spec):
    app = application("shop", "prod")
    state = {"phase": "Running", "syncResult": {"revision": REVISION}}
    app |= {"spec": app["spec"] | {"source": SOURCE} | spec, "status": status | {"operationState": state}}
    api = SimpleNamespace(manifests=lambda *_, **__: list(map(json.dumps, objects)))
    return SyncSource(api, Application(app, HOME)).render(target())


@pytest.mark.parametrize(
    ("types", "hook", "is_chart"),
    [
        (["Directory"], HOOK, False),
        (["Helm"], HOOK, True),
        (["Plugin"], HOOK, False),
        (["Plugin"], beside_chart(HOOK), True),
        (["Directory", "Helm"], HOOK, False),
        (["Helm", "Helm"], HOOK, True),
    ],
)
def test_only_the_app_s_own_chart_leaves_the_chart_rules_unchecked(types, hook, is_chart):
    spec = {"sources": [SOURCE, HOOK_CHART]} if len(types) > 1 else {}
    status = {"sourceTypes": types} if spec else {"sourceType": types[0]}
    assert rendered([hook], status, **spec).prerendered == is_chart


def test_the_plugin_says_whether_it_rendered_a_chart():
    app = Application(application("shop", "prod"), HOME)
    renders = [PluginSource([hook], app).render(target()) for hook in (HOOK, beside_chart(HOOK))]
    assert [each.prerendered for each in renders] == [False, True]


@pytest.mark.parametrize(
    ("said", "comparison", "spec", "changed"),
    [
        ("Synced", {}, {}, False),
        ("OutOfSync", {}, {}, None),
        ("Synced", {"revision": "4" * 40}, {}, None),
        ("Synced", {"comparedTo": {"source": SOURCE | {"path": "other"}}}, {}, None),
        ("Synced", {}, {"ignoreDifferences": [{"kind": "Secret", "jsonPointers": ["/data"]}]}, None),
    ],
)
def test_a_secret_is_unchanged_if_argo_cd_has_compared_this_very_render(said, comparison, spec, changed):
    status = {
        "sync": {"revision": REVISION, "comparedTo": {"source": SOURCE}} | comparison,
        "resources": [{"kind": "Secret", "namespace": "prod", "name": "login", "status": said}],
    }
    assert rendered([MASKED], status, **spec).manifests[0].changed is changed
