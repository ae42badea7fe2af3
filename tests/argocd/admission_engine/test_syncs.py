"""Every way to start a sync, on the real controller, with no Application changed for presync."""

import json
import re

import pytest

from presync.gates.argocd.admission.questions import BREAK_GLASS
from presync.model.applications import RESOURCES_FINALIZER
from presync.model.markers import ARGOCD_SYNC_OPTIONS
from presync.model.objects import dig
from tests.argocd.support.admission import NAME, ask
from tests.argocd.support.applications import HOME, application, create_namespace
from tests.argocd.support.engine import PATIENCE
from tests.argocd.support.gated import DATA, GOOD, HARMS, App
from tests.argocd.support.modes import BROAD, NARROW
from tests.argocd.support.story import RELEASES, SELF_HEALING, live_objects, ready_pods, settled
from tests.support.chart import render
from tests.support.kubelet import kubelet
from tests.support.objects import annotated, claim, config_map, manifest, with_meta
from tests.support.pasting import printed_commands
from tests.support.programs import eventually
from tests.support.storage import bind

pytestmark = pytest.mark.engines

AUTOMATED = {"automated": {"prune": True}}
SELECTED = [
    {"group": "apps", "kind": "Deployment", "name": "subject"},
    {"kind": DATA["kind"], "name": "data"},
]


def ungated(engine, reason):
    return engine.gate.service.metric("presync_argocd_ungated_syncs_total", reason=reason)


@pytest.mark.parametrize("harm", HARMS)
def test_each_sync_by_hand_is_held(engine, harm):
    bad, rule = HARMS[harm]
    app = App(engine, f"by-hand-{harm}", GOOD).installed().with_data()
    before, revision = app.objects(), app.commit(bad)
    # Argo CD has not seen the commit yet, so only a render that passes its caches by can.
    refusals = {"kubectl": ask(engine.plane, app.name, prune=True)}
    requests = {
        "plain": {},
        "selective": {"resources": SELECTED},
        "apply-only": {"strategy": {"apply": {}}},
        "forced": {"strategy": {"hook": {"force": True}}},
        "local": {"manifests": list(map(json.dumps, bad))},
        "dry run": {"dryRun": True},
    }
    refusals |= {way: engine.request(app.name, prune=True, **body) for way, body in requests.items()}

    found = {way: re.findall(r"(?:block|warn)\[(.*?)\]", refusal) for way, refusal in refusals.items()}
    if harm == "selector":
        assert found.pop("forced") == ["destructive-replace"]
    assert found == {way: [rule] for way in found}
    assert f"at {revision}" in refusals["plain"]
    assert app.objects() == before
    assert dig(app.live, "status", "operationState", "syncResult", "revision") == app.first


@pytest.mark.parametrize("harm", HARMS)
def test_a_rollback_is_held(engine, harm):
    app = App(engine, f"rollback-{harm}", HARMS[harm][0]).installed()
    engine.plane.kubectl("delete", "deployment", "subject", "-n", app.name)
    revision = app.commit(GOOD)
    assert not engine.request(app.name)
    assert app.ended(revision)["phase"] == "Succeeded"
    before = app.with_data().objects()

    refusal = engine.request(app.name, "rollback", id=0, prune=True)

    assert f"block[{HARMS[harm][1]}]" in refusal
    assert app.objects() == before


def test_a_rollback_to_other_settings_passes_and_is_recorded(engine):
    app = App(engine, "rollback-far", [config_map("old")]).installed()
    revision = app.repository.commit({"app": [config_map("old")], "next": [config_map("new")]})
    engine.applications.patch(app.name, {"spec": {"source": {"path": "next"}}})
    engine.refresh(app.name)
    assert not engine.request(app.name, prune=True)
    app.ended(revision)

    assert not engine.request(app.name, "rollback", id=0, prune=True)

    assert app.ended(app.first)["phase"] == "Succeeded"
    verdict = engine.gate.verdicts(app.name)[0]
    assert (verdict["decision"], verdict["override"]["revision"]) == ("error", app.first)
    assert set(app.objects()) == {"old"}


@pytest.mark.parametrize("harm", HARMS)
def test_an_automated_sync_is_held_and_so_is_the_self_heal_that_would_finish_it(engine, harm):
    bad, rule = HARMS[harm]
    app = App(engine, f"automated-{harm}", GOOD, SELF_HEALING).installed().with_data()
    before, revision = app.objects(), app.commit(bad)

    def since_the_install():
        """Argo CD may ask for that twice."""
        return [each["revision"] for each in engine.gate.verdicts(app.name) if each["revision"] != app.first]

    assert f"block[{rule}]" in app.held(revision)
    (event,) = eventually(lambda: engine.gate.events(app.name), "an Event")
    assert (event["reason"], event["involvedObject"]["uid"]) == ("SyncHeld", app.live["metadata"]["uid"])
    app.held(revision)
    assert since_the_install() == [revision]

    # A sync of one harmless object is judged on that alone. Argo CD then takes the rest for drift.
    assert not engine.request(app.name, resources=[{"kind": "ConfigMap", "name": "settings"}])
    assert app.ended(revision)["phase"] == "Succeeded"
    eventually(lambda: since_the_install() == [revision] * 3, "the self-heal", PATIENCE)
    assert f"block[{rule}]" in app.held(revision)
    assert app.objects() == before


def test_the_printed_remedy_lets_the_same_commit_through_by_itself(engine):
    plane = engine.plane
    with kubelet(plane, "shop"):
        app = App(engine, "shop", RELEASES[0], SELF_HEALING)
        # Release 1 has the broad selector, which the gate would never have let in.
        plane.run(
            [
                [
                    "kubectl",
                    "annotate",
                    "application",
                    "shop",
                    "-n",
                    HOME,
                    f"presync/allow-revision={app.first}",
                ]
            ]
        )
        app.installed()
        before, pods = settled(plane, "shop"), ready_pods(plane, "shop")
        spec, second = app.live["spec"], app.commit(RELEASES[1])

        message = app.held(second)
        assert live_objects(plane, "shop") == before
        commands, after = printed_commands(message)
        assert not [command for command in commands + after if "application" in " ".join(command)]
        plane.run(commands)

        assert app.ended(second)["phase"] == "Succeeded"
        plane.run(after)
        settled(plane, "shop")
        assert ready_pods(plane, "shop") == pods
        assert app.live["spec"] == spec


def test_an_app_with_several_sources_and_an_app_that_is_emptied_are_judged(engine):
    name = create_namespace(engine.plane, "several")
    one, two = engine.repository("one"), engine.repository("two")
    first = [one.commit({"app": [BROAD]}), two.commit({"app": [DATA]})]
    engine.applications.create(application(name, name, sources=[one.source("app"), two.source("app")]))
    engine.refresh(name)
    assert not engine.request(name)
    engine.wait(name, lambda app: dig(app, "status", "operationState", "phase") == "Succeeded")
    bind(engine.plane, name)
    emptied = [one.commit({"app": []}), two.commit({"app": []})]

    refusal = engine.request(name, prune=True)

    assert f"at {','.join(emptied)}" in refusal
    assert "block[destructive-prune]" in refusal
    preview = {"app": name, "revision": ",".join(first), "prune": True}
    assert engine.gate.service.post("/v1/argocd/preview", json=preview).json()["decision"] == "allow"


def test_a_dry_run_shows_a_verdict_that_passes_when_asked_to(engine):
    app = App(engine, "shown", [config_map()]).installed()
    shown = engine.request(app.name, dryRun=True, infos=[{"name": "presync", "value": "show"}])

    assert f"ALLOW shown in shown at {app.first}" in shown
    assert not engine.request(app.name, dryRun=True)


PROJECTS = {
    "kind": ({"namespaceResourceBlacklist": [{"group": "", "kind": "Config*"}]}, config_map("new"), ()),
    "unlisted": ({"namespaceResourceWhitelist": [{"group": "apps", "kind": "*"}]}, config_map("new"), ()),
    "cluster": ({}, manifest("v1", "Namespace", "project-extra"), ()),
    "namespace": ({}, with_meta(config_map("new"), namespace="default"), ()),
    "permitted": ({"namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}]}, config_map("new"), ()),
    "there": ({}, config_map("new"), ("CreateNamespace=true",)),
}


@pytest.mark.parametrize("case", PROJECTS)
def test_the_verdict_foretells_what_a_project_refuses(engine, case):
    spec, added, options = PROJECTS[case]
    name = f"project-{case}"
    spec = spec | {"sourceRepos": ["*"], "destinations": [{"name": "prim*", "namespace": "project-*"}]}
    engine.plane.apply([manifest("argoproj.io/v1alpha1", "AppProject", name, spec=spec)], "-n", HOME)
    app = App(engine, name, [BROAD], project=name).installed()

    verdict, ended = app.try_sync(revision=app.commit([BROAD, added]), syncOptions=list(options))

    is_refused = case not in ("permitted", "there")
    assert (ended["phase"] != "Succeeded") == is_refused, ended
    assert [each["rule"] for each in verdict["findings"]] == ["admission-denied"] * is_refused


def test_a_prune_that_argo_cd_asks_about_only_warns_and_leaves_an_event(engine):
    app = App(engine, "confirm", [BROAD, annotated(DATA, {ARGOCD_SYNC_OPTIONS: "Prune=confirm"})])
    before = app.installed().with_data().objects()
    app.commit([BROAD])

    assert not engine.request(app.name, prune=True)

    engine.wait(app.name, lambda live: "confirm" in (dig(live, "status", "operationState", "message") or ""))
    verdict = engine.gate.verdicts(app.name)[0]
    assert (verdict["decision"], verdict["findings"][0]["rule"]) == ("warn", "destructive-prune")
    assert app.objects() == before
    shown = eventually(
        lambda: engine.api("GET", f"/applications/{app.name}/events").json()["items"], "Argo CD's events"
    )
    assert any(verdict["id"] in each["message"] for each in shown)


def generating(engine, name, repository, strategy=None):
    spec = application("", name, source=repository.source("{{path}}"))["spec"]
    template = {
        "metadata": {"name": name + "-{{path.basename}}", "labels": {"set": name}},
        "spec": spec | {"syncPolicy": AUTOMATED},
    }
    directories = {"repoURL": repository.url, "revision": "main", "directories": [{"path": "*"}]}
    fields = {"generators": [{"git": directories | {"requeueAfterSeconds": 2}}], "template": template}
    fields |= {"strategy": strategy} if strategy else {}
    engine.plane.apply([manifest("argoproj.io/v1alpha1", "ApplicationSet", name, spec=fields)], "-n", HOME)


@pytest.fixture(scope="module")
def application_sets(engine):
    engine.start_application_sets()


def regenerate(engine, name):
    mark = "argocd.argoproj.io/application-set-refresh=true"
    engine.plane.kubectl("annotate", "applicationset", name, "-n", HOME, "--overwrite", mark)


def test_an_application_set_may_not_delete_an_app_with_data_and_a_person_may(engine, application_sets):
    name, plane = create_namespace(engine.plane, "teams"), engine.plane
    repository = engine.repository(name)
    kept = {"kept": [config_map("kept")]}
    repository.commit(kept | {"stateful": [claim("data")], "stateless": [config_map("goes")]})
    generating(engine, name, repository)
    for app in ("teams-stateful", "teams-stateless"):
        live = engine.wait(app, lambda live: dig(live, "status", "sync", "status") == "Synced")
        assert live["metadata"]["finalizers"] == [RESOURCES_FINALIZER]
    bind(plane, name)

    repository.commit(kept)

    def complaint():
        assert "deletionTimestamp" not in engine.applications.get("teams-stateful")["metadata"]
        # The controller drops a request that comes while it is at work.
        regenerate(engine, name)
        live = plane.client.get(f"/apis/argoproj.io/v1alpha1/namespaces/{HOME}/applicationsets/{name}")
        return next((each for each in live["status"]["conditions"] if "presync" in each["message"]), None)

    assert "block[destructive-prune]" in eventually(complaint, "the refusal", PATIENCE, 2)["message"]
    eventually(lambda: not engine.applications.get("teams-stateless"), "the stateless app to go", PATIENCE)
    path = f"/api/v1/namespaces/{name}/persistentvolumeclaims/data"
    assert "deletionTimestamp" not in plane.client.get(path)["metadata"]

    plane.kubectl("delete", "application", "teams-stateful", "-n", HOME, "--wait=false")
    eventually(lambda: not plane.client.get(path), "the claim to go", PATIENCE)


def test_a_progressive_sync_is_held(engine, application_sets):
    name = create_namespace(engine.plane, "rolling")
    repository = engine.repository(name)
    first = repository.commit({"web": [BROAD]})
    step = {"matchExpressions": [{"key": "set", "operator": "In", "values": [name]}]}
    generating(engine, name, repository, {"type": "RollingSync", "rollingSync": {"steps": [step]}})
    live = engine.wait(
        "rolling-web", lambda app: dig(app, "status", "operationState", "phase") == "Succeeded"
    )
    assert (
        dig(live, "status", "operationState", "operation", "initiatedBy", "username")
        == "applicationset-controller"
    )

    second = repository.commit({"web": [NARROW]})
    engine.refresh("rolling-web")

    def newest():
        verdict = engine.gate.verdicts("rolling-web")[0]
        return verdict["revision"] == second and verdict

    assert eventually(newest, "a verdict", PATIENCE)["decision"] == "block"
    state = engine.applications.get("rolling-web")["status"]["operationState"]
    assert state["syncResult"]["revision"] == first


def test_a_retry_that_takes_a_newer_commit_is_counted(engine):
    retry = {"limit": 100, "refresh": True, "backoff": {"duration": "1s", "factor": 1}}
    app = App(engine, "retried", [BROAD]).installed()
    failing = app.commit([NARROW])
    engine.applications.annotate(app.name, {"presync/allow-revision": failing})
    assert not engine.request(app.name, retryStrategy=retry)
    engine.wait(app.name, lambda live: dig(live, "status", "operationState", "retryCount"))

    assert app.ended(app.commit([BROAD, config_map()]))["phase"] == "Succeeded"

    eventually(lambda: ungated(engine, "retry-refresh") == 1, "the sync to be counted")
    assert ungated(engine, "not-asked") == ungated(engine, "no-revision") == 0


def test_with_the_service_down_only_presyncs_own_app_an_exempt_one_and_broken_glass_sync(engine):
    gate = engine.gate
    # Of the chart, only what marks the app as presync's: the rest would need a kubelet.
    values = {"argocd": {"admission": {"mode": "gate", "port": gate.port}}}
    own = render(values)["ValidatingWebhookConfiguration", NAME]
    apps = {name: App(engine, name, [config_map()]) for name in ("urgent", "glass")}
    apps["platform"] = App(engine, "platform", [own, config_map()])
    repository = engine.repository("argocd")
    repository.commit({"app": [config_map("of-argo-cd")]})
    engine.applications.create(application("argocd", HOME, source=repository.source("app")))
    engine.applications.patch("glass", {"metadata": {"labels": {BREAK_GLASS: "true"}}})
    for name in (*apps, "argocd"):
        engine.refresh(name)
    gate.kill()
    try:
        assert "failed calling webhook" in engine.request("urgent")
        for name in ("platform", "glass", "argocd"):
            assert not engine.request(name), name
            engine.wait(name, lambda live: dig(live, "status", "operationState", "phase") == "Succeeded")
    finally:
        gate.start()
    assert not engine.request("urgent")


def test_report_mode_holds_nothing_and_still_sees_the_claim_that_goes(engine):
    gate = engine.gate
    gate.install("report")
    for attempt in range(3):
        app = App(engine, f"reported-{attempt}", GOOD, AUTOMATED).installed().with_data()
        revision = app.commit(HARMS["prune"][0])
        engine.refresh(app.name)
        assert app.ended(revision)["phase"] == "Succeeded"
        verdict = eventually(
            lambda app=app: gate.verdicts(app.name)[1:] and gate.verdicts(app.name), "a verdict"
        )[0]
        assert (verdict["decision"], verdict["findings"][0]["object"]["name"]) == ("block", "data")
    assert not gate.service.samples("presync_app_held", app=app.name)

    gate.kill()
    revision = app.commit([BROAD])
    engine.refresh(app.name)
    assert app.ended(revision)["phase"] == "Succeeded"
