"""The gate under the real application controller."""

import json

import pytest

from presync.engines.argocd.self_heal import PAUSED
from presync.model.objects import annotations_of, dig, name_of
from tests.argocd.support import recordings
from tests.argocd.support.applications import HOME, application, create_namespace
from tests.argocd.support.modes import BROAD, NARROW
from tests.argocd.support.story import RELEASES, SELF_HEALING, live_objects, ready_pods, settled
from tests.support.kubelet import kubelet
from tests.support.pasting import printed_commands
from tests.support.programs import ROOT, eventually

pytestmark = pytest.mark.engines

PLUGIN = {"plugin": {"name": "presync"}}
KEEP_TRYING = {"retry": {"limit": 200, "backoff": {"duration": "3s", "factor": 1}}}


def install(engine, name, content, policy=None, **settings):
    """An app in a namespace of its own name, synced once."""
    create_namespace(engine.plane, name)
    repository = engine.repository(name)
    revision = repository.commit({"app": content})
    source = repository.source("app", **settings)
    engine.applications.create(application(name, name, source=source, syncPolicy=policy or {}))
    if not policy:
        assert engine.sync(name)["phase"] == "Succeeded"
    engine.wait(name, synced_to(revision))
    return repository, revision


def adopt_the_plugin(engine, name):
    """Release 1 comes first, since the gate would not let its broad selector in."""
    engine.applications.patch(name, {"spec": {"source": PLUGIN}})
    status = engine.refresh(name)["status"]
    assert (status["sourceType"], status["sync"]["status"]) == ("Plugin", "Synced")


def synced_to(revision):
    def holds(app):
        operation = dig(app, "status", "operationState")
        return (dig(operation, "phase"), dig(operation, "syncResult", "revision")) == ("Succeeded", revision)

    return holds


def hook_message(operation):
    results = dig(operation, "syncResult", "resources") or ()
    return next((each["message"] for each in results if each.get("hookPhase") == "Failed"), "")


def selector(engine, name):
    deployment = engine.plane.client.get(f"/apis/apps/v1/namespaces/{name}/deployments/{name}-server")
    return dig(deployment, "spec", "selector", "matchLabels")


def test_release_2_is_held_and_the_printed_remedy_lets_the_same_commit_sync(engine):
    plane = engine.plane
    with kubelet(plane, "shop"):
        repository, first = install(engine, "shop", RELEASES[0], SELF_HEALING | KEEP_TRYING)
        adopt_the_plugin(engine, "shop")
        before, pods = settled(plane, "shop"), ready_pods(plane, "shop")
        recording = {"before": engine.render("shop", first)}
        engine.hooks.observers["shop"] = lambda: recording.setdefault(
            "application", recordings.portable(engine.applications.get("shop"))
        )

        second = repository.commit({"app": RELEASES[1]})
        engine.refresh("shop")
        held = engine.wait("shop", lambda app: hook_message(dig(app, "status", "operationState")))
        message = hook_message(held["status"]["operationState"])
        assert f"BLOCK shop in shop at {second}" in message
        assert "block[immutable-field] Deployment shop/shop-server" in message
        assert held["status"]["sync"]["status"] == "OutOfSync"
        assert live_objects(plane, "shop") == before
        recording["after"] = engine.render("shop", second)
        renders = len(engine.plugin_runs("shop"))

        commands, after = printed_commands(message)
        plane.run(commands)
        engine.wait("shop", synced_to(second))
        plane.run(after)

        restored = engine.wait("shop", lambda app: app["status"]["sync"]["status"] == "Synced")
        assert restored["spec"]["syncPolicy"]["automated"] == SELF_HEALING["automated"]
        assert PAUSED not in annotations_of(restored)
        assert len(engine.plugin_runs("shop")) == renders, "the render came from Argo CD's cache"
        assert selector(engine, "shop")["app.kubernetes.io/component"] == "server"
        settled(plane, "shop")
        assert ready_pods(plane, "shop") == pods
    recordings.keep("story", recording | {"message": message})


def test_self_heal_runs_no_hook_and_is_counted(engine):
    install(engine, "healed", [BROAD], SELF_HEALING, **PLUGIN)
    counted = engine.service.metric("presync_argocd_ungated_syncs_total", reason="selective")
    engine.plane.kubectl("delete", "deployment", "subject", "-n", "healed")

    healed = engine.wait(
        "healed",
        lambda app: (
            dig(app, "status", "operationState", "operation", "sync", "resources") and "operation" not in app
        ),
    )

    recordings.keep("self-heal", {"application": recordings.portable(healed)})
    assert len(engine.hooks.runs["healed"]) == 1
    eventually(
        lambda: (
            engine.service.metric("presync_argocd_ungated_syncs_total", reason="selective") == counted + 1
        ),
        "the sync to be counted",
    )


def test_a_native_app_with_several_sources_is_gated_by_adding_the_hook(engine):
    name = create_namespace(engine.plane, "native")
    app, platform = engine.repository(name), engine.repository("platform")
    settings = [{"name": "app", "value": "$ARGOCD_APP_NAME"}, {"name": "url", "value": engine.service.url}]
    revisions = [app.commit({"app": [BROAD]}), platform.commit({"hook": ROOT / "config/argocd/hook"})]
    sources = [app.source("app"), platform.source("hook", helm={"parameters": settings})]
    engine.applications.create(application(name, name, sources=sources))
    assert engine.sync(name)["phase"] == "Succeeded"
    recording = {"before": engine.render(name, *revisions)}

    revisions[0] = app.commit({"app": [NARROW]})
    engine.hooks.observers[name] = lambda: recording.update(
        requested=recordings.portable(engine.applications.get(name))
    )
    held = engine.sync(name)

    assert held["phase"] == "Failed"
    assert f"BLOCK native in native at {','.join(revisions)}" in hook_message(held)
    assert not engine.plugin_runs(name)
    ended = recordings.portable(engine.applications.get(name))
    recordings.keep("sources", recording | {"ended": ended, "after": engine.render(name, *revisions)})


def test_an_operator_lets_one_revision_through(engine):
    repository, _ = install(engine, "waved", [BROAD], **PLUGIN)
    second = repository.commit({"app": [NARROW]})
    assert "immutable-field" in hook_message(engine.sync("waved"))

    engine.applications.annotate(
        "waved", {"presync/allow-revision": second, "presync/allow-reason": "a drill"}
    )
    attempted = engine.sync("waved")

    assert "field is immutable" in attempted["message"]
    verdict = engine.service.get(f"/v1/verdicts/{engine.hooks.runs['waved'][-1].verdict_id}").json()
    assert (verdict["decision"], verdict["override"]) == ("block", {"revision": second, "reason": "a drill"})


def test_with_the_gate_in_the_plugin_a_block_fails_the_render(engine):
    engine.start_sidecar("strict", PRESYNC_ARGOCD_GATE="generate")
    name = create_namespace(engine.plane, "early")
    repository = engine.repository(name)
    repository.commit({"app": [BROAD]})
    new = application(name, name, source=repository.source("app", plugin={"name": "strict"}))
    created = engine.api("POST", "/applications", new, engine.admin_token)
    assert created.status == 200, created.data
    assert engine.sync(name)["phase"] == "Succeeded"

    repository.commit({"app": [NARROW]})
    conditions = {each["type"]: each["message"] for each in engine.refresh(name)["status"]["conditions"]}

    assert "block[immutable-field]" in conditions["ComparisonError"]
    assert "argocd app get early --hard-refresh" in conditions["ComparisonError"]
    engine.plane.run(printed_commands(conditions["ComparisonError"])[0])
    assert engine.refresh(name, "hard")["status"]["sync"]["status"] == "OutOfSync"
    assert engine.sync(name)["phase"] == "Succeeded"


def test_with_the_service_down_syncs_are_held_and_a_repair_gets_through(engine):
    impatient = {"PRESYNC_ARGOCD_HOOK_VALUES": "waitSeconds: 0", "PRESYNC_ARGOCD_EXEMPT": "presync"}
    engine.start_sidecar("alone", PRESYNC_URL=f"http://{engine.nowhere}", **impatient)
    install(engine, "presync", [BROAD], plugin={"name": "alone"})
    assert "presync" not in engine.hooks.runs

    name = create_namespace(engine.plane, "urgent")
    repository = engine.repository(name)
    repository.commit({"app": [BROAD]})
    engine.applications.create(
        application(name, name, source=repository.source("app", plugin={"name": "alone"}))
    )
    assert "argocd app sync urgent --strategy apply" in hook_message(engine.sync(name))
    assert not live_objects(engine.plane, name)

    assert engine.sync(name, syncStrategy={"apply": {}})["phase"] == "Succeeded"
    assert live_objects(engine.plane, name)
    recordings.keep("apply-strategy", {"application": recordings.portable(engine.applications.get(name))})


def test_the_pause_holds_under_an_application_set_that_an_app_of_apps_heals(engine):
    engine.start_application_sets()
    name = create_namespace(engine.plane, "child")
    repository = engine.repository(name)
    template = application(
        name, name, source=repository.source("app", **PLUGIN), syncPolicy=SELF_HEALING | KEEP_TRYING
    )
    generator = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "ApplicationSet",
        "metadata": {"name": "children"},
        "spec": {
            "generators": [{"list": {"elements": [{"one": "only"}]}}],
            "template": {"metadata": {"name": name}, "spec": template["spec"]},
        },
    }
    first = repository.commit({"app": [BROAD]})
    platform = engine.repository("parent")
    platform.commit({"apps": [generator]})
    engine.applications.create(
        application("parent", HOME, source=platform.source("apps"), syncPolicy=SELF_HEALING)
    )
    engine.wait(name, synced_to(first))
    second = repository.commit({"app": [NARROW]})
    engine.refresh(name)
    held = engine.wait(name, lambda app: hook_message(dig(app, "status", "operationState")))
    commands, after = printed_commands(hook_message(held["status"]["operationState"]))

    engine.plane.run(commands)
    engine.refresh("parent")
    paused = engine.wait(name, synced_to(second))

    assert [command[3] for command in commands[:3]] == ["parent", "children", "child"]
    assert not dig(paused, "spec", "syncPolicy", "automated", "selfHeal")
    engine.plane.run(after)
    for each in (name, "parent"):
        restored = engine.refresh(each)
        assert (name_of(restored), restored["status"]["sync"]["status"]) == (each, "Synced")
        assert restored["spec"]["syncPolicy"]["automated"] == SELF_HEALING["automated"]


def test_under_label_tracking_the_remedys_orphans_are_not_pruned(engine):
    def track_by(method):
        change = json.dumps({"data": {"application.resourceTrackingMethod": method}})
        engine.plane.kubectl("patch", "configmap/argocd-cm", "-n", HOME, "--type=merge", "-p", change)

    track_by("label")
    try:
        with kubelet(engine.plane, "labelled"):
            repository, _ = install(engine, "labelled", RELEASES[0])
            adopt_the_plugin(engine, "labelled")
            settled(engine.plane, "labelled")
            pods = ready_pods(engine.plane, "labelled")
            repository.commit({"app": RELEASES[1]})
            engine.plane.run(printed_commands(hook_message(engine.sync("labelled", prune=True)))[0])

            synced = engine.sync("labelled", prune=True)

            orphans = [each for each in synced["syncResult"]["resources"] if each["kind"] == "ReplicaSet"]
            assert (synced["phase"], [each["status"] for each in orphans]) == ("Succeeded", ["PruneSkipped"])
            settled(engine.plane, "labelled")
            assert ready_pods(engine.plane, "labelled") == pods
    finally:
        track_by(None)
