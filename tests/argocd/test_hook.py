"""Who may ask at the hook's route, and what the hook does when there is no verdict."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from presync.config.clusters import LOCAL_SERVER
from presync.gates.argocd.hook.pod import AUDIENCE
from presync.model.paths import replaced
from presync.web.app import create_app
from tests.argocd.support.applications import (
    ARGOCD_TOKEN,
    RIGHTS,
    application,
    create_namespace,
    presync_config,
)
from tests.argocd.support.replay import REVISION, syncing
from tests.support.objects import config_map, deployment, manifest, secret
from tests.support.plane import control_plane
from tests.support.programs import free_port
from tests.support.service import TOKEN, open_service, serve

WRITES_EVENTS = {"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]}
OLD, NEW = deployment(selects={"app": "old"}), deployment(selects={"app": "new"})
OLD["spec"]["replicas"] = 0


@pytest.fixture
def ask_with(replay, tmp_path, monkeypatch):
    """Asks a service of another config, with its own token unless one is given."""
    monkeypatch.setenv("KUBECONFIG", str(replay.kubeconfig))
    monkeypatch.setenv("PRESYNC_ARGOCD_TOKEN", ARGOCD_TOKEN)

    def ask(app, *, token=TOKEN, argocd=(), **config):
        settings = {"url": replay.api.url, "operationWaitSeconds": 0} | dict(argocd)
        config = {"clusters": [{"name": "primary"}], "argocd": settings} | config
        with open_service(tmp_path, config) as service:
            headers = {"Authorization": f"Bearer {token}"}
            return (
                create_app(service).test_client().post("/v1/argocd/hook", json={"app": app}, headers=headers)
            )

    return ask


def test_a_harmless_sync_passes(replay, namespace):
    replay.stage_sync(namespace, [config_map()])
    ended = replay.run_hook(namespace, namespace)
    assert ended.status == 0
    assert f"ALLOW {namespace} in {namespace} at {REVISION}" in ended.message
    assert replay.service.get(f"/v1/verdicts/{ended.verdict_id}").json()["actions"] == {"create": 1}


def test_a_token_must_be_for_presync_and_from_the_apps_namespace(replay, namespace):
    replay.stage_sync(namespace)
    elsewhere = create_namespace(replay.plane, f"{namespace}-other")
    tokens = {
        replay.token(namespace): 200,
        TOKEN: 200,
        replay.token(elsewhere): 403,
        replay.plane.service_account_token(namespace, "default"): 401,
        replay.plane.token: 401,
        "made-up": 401,
        None: 401,
    }
    assert [replay.ask(namespace, token).status for token in tokens] == list(tokens.values())
    assert replay.ask("no-such-app", replay.token(namespace)).status == 401
    assert replay.ask("no-such-app", TOKEN).status == 404
    refused = replay.run_hook(namespace, elsewhere)
    assert (refused.status, "does not deploy to namespace" in refused.message) == (2, True)


@pytest.mark.parametrize(
    "body", [{}, {"app": "../x"}, {"app": "a", "revision": "r"}, ["a"], {"app": "a" * 5000}]
)
def test_a_malformed_request_is_refused(replay, body):
    assert replay.service.post("/v1/argocd/hook", json=body).status in (413, 422)


def test_an_app_with_no_destination_namespace_is_asked_about_from_where_its_hook_is(replay, namespace):
    create_namespace(replay.plane, namespace)
    result = {"kind": "Pod", "namespace": namespace, "hookType": "PreSync"}
    app = syncing(application(namespace, {"server": LOCAL_SERVER}))
    replay.stage(replaced(app, ("status", "operationState", "syncResult", "resources"), [result]))
    assert replay.ask(namespace, replay.token(namespace)).json()["decision"] == "allow"
    assert replay.ask(namespace, replay.token("argocd")).status == 403


def test_an_application_in_another_namespace_is_found_by_its_instance_name(replay, namespace):
    create_namespace(replay.plane, namespace)
    replay.stage(syncing(application("team", namespace, home=namespace)), [config_map()])
    verdict = replay.ask(f"{namespace}_team", replay.token(namespace)).json()
    assert (verdict["app"], verdict["decision"]) == (f"{namespace}_team", "allow")


def test_each_destination_is_read_and_vouches_by_its_own_credentials(replay, namespace, ask_with):
    create_namespace(replay.plane, namespace)
    with control_plane(controllers=False) as far:
        create_namespace(far, namespace)
        far.apply([OLD], "-n", namespace)
        server, kubeconfig = "https://far.example.test", str(far.account("presync", RIGHTS))
        clusters = [{"name": "far", "server": server, "kubeconfig": kubeconfig}]
        token = far.service_account_token(namespace, "default", [AUDIENCE])
        for destination in ({"name": "far"}, {"server": f"{server}/"}):
            replay.stage(syncing(application(namespace, destination | {"namespace": namespace})), [NEW])
            verdict = ask_with(namespace, token=token, clusters=clusters).json
            assert (verdict["cluster"], verdict["decision"]) == ("far", "block")
        assert ask_with(namespace, token=replay.token(namespace), clusters=clusters).status_code == 401


@pytest.mark.parametrize(
    "destination", [{"name": "unheard-of"}, {"server": "https://unheard.example.test"}, {}]
)
def test_an_unknown_destination_is_an_error_that_is_recorded_once(replay, namespace, destination):
    create_namespace(replay.plane, namespace)
    replay.stage(syncing(application(namespace, destination | {"namespace": namespace})), [config_map()])
    first, second = (replay.ask(namespace, replay.token(namespace)).json() for _ in range(2))
    assert (first["decision"], first["gate"]["holds"]) == ("error", True)
    assert "destination" in first["error"]["message"]
    assert first["id"] == second["id"]
    assert replay.ask(namespace, TOKEN).json()["decision"] == "error"


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((403, {"message": "permission denied"}), "403: permission denied"),
        ((200, {}), "no manifests"),
        ((200, "a login page"), "no manifests"),
        ((200, {"manifests": ["{"]}), "not JSON"),
        ((200, {"manifests": ["{}"]}), "not a Kubernetes object"),
    ],
)
def test_no_render_from_argo_cd_holds_the_sync(replay, namespace, answer, said):
    replay.api.answers[replay.stage_sync(namespace)] = answer
    verdict = replay.ask(namespace, TOKEN).json()
    assert said in verdict["error"]["message"]
    assert verdict["gate"]["holds"]


def test_an_error_lets_the_sync_go_only_where_the_config_says_so(replay, namespace, ask_with):
    replay.stage_sync(namespace)
    down = {"url": f"http://127.0.0.1:{free_port()}"}
    for on_error in ("block", "allow"):
        verdict = ask_with(namespace, argocd=down, gate={"onError": on_error}).json
        assert "cannot reach Argo CD" in verdict["error"]["message"]
        assert verdict["gate"]["holds"] is (on_error == "block")


def test_argo_cds_token_may_come_from_a_file(replay, namespace, ask_with, tmp_path, monkeypatch):
    replay.stage_sync(namespace)
    monkeypatch.delenv("PRESYNC_ARGOCD_TOKEN")
    assert "401" in ask_with(namespace).json["error"]["message"]
    (tmp_path / "token").write_text(f"{ARGOCD_TOKEN}\r\n", "utf-8-sig")
    assert ask_with(namespace, argocd={"tokenFile": tmp_path / "token"}).json["decision"] == "allow"


def test_with_no_running_sync_there_is_nothing_to_allow(replay, namespace, ask_with):
    replay.stage(application(namespace, namespace))
    assert "no running sync" in ask_with(namespace).json["error"]["message"]


def test_a_sync_of_other_source_settings_is_not_judged_by_the_present_ones(replay, namespace):
    source = {
        "repoURL": "file:///shop",
        "helm": {"releaseName": "new", "skipCrds": False},
        "targetRevision": "main",
    }
    app = application(namespace, namespace, source=source)
    replay.stage(syncing(app, source={"repoURL": "file:///shop", "helm": {"releaseName": "old"}}))
    assert "other source settings" in replay.ask(namespace, TOKEN).json()["error"]["message"]
    replay.stage(syncing(app, source={"repoURL": "file:///shop", "helm": {"releaseName": "new"}}))
    assert replay.ask(namespace, TOKEN).json()["decision"] == "allow"


def test_a_kind_that_an_earlier_wave_installs_is_unchecked_where_the_app_says_so(replay, namespace):
    constraint = manifest("constraints.argocd.test/v1", "RequiredLabels", "owner")
    replay.stage_sync(namespace, [constraint])
    assert replay.ask(namespace, TOKEN).json()["decision"] == "block"
    replay.stage_sync(namespace, [constraint], syncOptions=["SkipDryRunOnMissingResource=true"])
    verdict = replay.ask(namespace, TOKEN).json()
    assert (verdict["decision"], verdict["unchecked"][0]["object"]["kind"]) == ("allow", "RequiredLabels")


def test_local_manifests_are_taken_from_the_operation(replay, namespace):
    replay.plane.apply([OLD], "-n", namespace)
    replay.stage_sync(namespace, [OLD], manifests=[json.dumps(NEW)])
    assert replay.ask(namespace, TOKEN).json()["decision"] == "block"


def test_an_override_lets_exactly_its_revision_through_and_is_recorded(replay, namespace):
    replay.plane.apply([OLD], "-n", namespace)
    replay.stage_sync(namespace, [NEW])
    replay.applications.annotate(
        namespace, {"presync/allow-revision": "6" * 40, "presync/allow-reason": "drill"}
    )
    assert replay.ask(namespace, TOKEN).json()["gate"]["holds"]

    replay.applications.annotate(namespace, {"presync/allow-revision": REVISION})
    ended = replay.run_hook(namespace, namespace)

    assert ended.status == 0
    verdict = replay.service.get(f"/v1/verdicts/{ended.verdict_id}").json()
    assert (verdict["decision"], verdict["override"]) == ("block", {"revision": REVISION, "reason": "drill"})


def test_the_ignore_annotation_counts_only_where_the_config_allows_it(replay, namespace, ask_with):
    replay.plane.apply([OLD], "-n", namespace)
    ignoring = replaced(NEW, ("metadata", "annotations"), {"presync/ignore": "immutable-field: trust me"})
    replay.stage_sync(namespace, [ignoring])
    assert ask_with(namespace).json["gate"]["holds"]
    assert not ask_with(namespace, gate={"allowIgnoreAnnotation": True}).json["gate"]["holds"]


def test_an_exempt_app_passes_unchecked(replay):
    verdict = replay.ask("exempt-dns", "any").json()
    assert verdict["gate"] == {"holds": False, "link": "", "exempt": True}
    assert "exempts" in verdict["unchecked"][0]["reason"]


def test_no_secret_value_reaches_the_message(replay, namespace):
    replay.plane.apply([secret("the-old-password", immutable=True)], "-n", namespace)
    replay.stage_sync(namespace, manifests=[json.dumps(secret("the-new-password", immutable=True))])
    ended = replay.run_hook(namespace, namespace)
    assert (ended.status, "immutable-field" in ended.message) == (1, True)
    for value in ("the-old-password", "the-new-password", "dGhlLW9sZC1wYXNzd29y", "dGhlLW5ldy1wYXNzd29y"):
        assert value not in ended.message + replay.service.output


def test_with_the_service_down_the_hook_holds_the_sync_and_names_the_way_out(replay):
    down = {"PRESYNC_URL": f"http://127.0.0.1:{free_port()}", "PRESYNC_ARGOCD_HOOK_WAIT_SECONDS": "0"}
    ended = replay.run_hook("team_shop", "argocd", **down)
    assert ended.status == 2
    assert "Connection refused" in ended.message
    assert "argocd app sync team/shop --strategy apply" in ended.message


def test_the_hook_waits_out_a_restart(replay, namespace):
    replay.stage_sync(namespace, [config_map()])
    config = presync_config(replay.kubeconfig, url=replay.api.url)
    with ThreadPoolExecutor(1) as pool:
        with socket.create_server(("127.0.0.1", 0)) as dying:
            port = dying.getsockname()[1]
            ended = pool.submit(replay.run_hook, namespace, namespace, PRESYNC_URL=f"http://127.0.0.1:{port}")
            for _ in range(5):
                dying.accept()[0].close()
        environment = {"PRESYNC_ARGOCD_TOKEN": ARGOCD_TOKEN}
        with serve(config=config, kubeconfig=replay.kubeconfig, env=environment, port=port):
            assert ended.result().status == 0


def test_a_block_at_the_hook_leaves_an_event_with_its_link(replay, namespace):
    kubeconfig = replay.plane.account(f"events-{namespace}", [*RIGHTS, WRITES_EVENTS])
    replay.plane.apply([OLD], "-n", namespace)
    replay.stage_sync(namespace, [NEW])
    config, environment = (
        presync_config(kubeconfig, url=replay.api.url),
        {"PRESYNC_ARGOCD_TOKEN": ARGOCD_TOKEN},
    )
    with serve(config=config, kubeconfig=kubeconfig, env=environment) as service:
        verdict = service.post("/v1/argocd/hook", json={"app": namespace}).json()

    events = replay.plane.client.get("/api/v1/namespaces/argocd/events")["items"]
    (event,) = (each for each in events if each["involvedObject"]["name"] == namespace)
    assert (event["reason"], verdict["gate"]["link"] in event["message"]) == ("SyncHeld", True)


def test_a_null_that_argo_cd_loses_in_a_sync_with_hooks_is_named(replay, namespace):
    def source(**values):
        return {"repoURL": "file:///shop", "helm": {"valuesObject": {"probe": {"port": 80, **values}}}}

    replay.stage(syncing(application(namespace, namespace, source=source(httpGet=None)), source=source()))
    assert "sets probe.httpGet to null" in replay.ask(namespace, TOKEN).json()["error"]["message"]


def test_an_answer_that_is_not_presyncs_holds_the_sync(replay):
    assert replay.run_hook("shop", "argocd", PRESYNC_URL=replay.api.url).status == 2


def test_saved_state_holds_the_applications_too(tmp_path):
    app = syncing(
        application("saved", {"server": LOCAL_SERVER, "namespace": "prod"}), manifests=[json.dumps(NEW)]
    )
    app = replaced(app, ("metadata", "uid"), "1")
    live = replaced(OLD, ("metadata", "namespace"), "prod")
    (tmp_path / "state.yaml").write_text(f"{json.dumps(app)}\n{json.dumps(live)}")
    with serve(f"--against={tmp_path / 'state.yaml'}") as service:
        assert service.post("/v1/argocd/hook", json={"app": "saved"}).json()["decision"] == "block"
        assert service.post("/v1/argocd/hook", json={"app": "saved"}, token="other").status == 401
