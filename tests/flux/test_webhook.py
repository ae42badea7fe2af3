"""The route and the watcher, in a real `presync serve`."""

import hmac
import json
import time

import pytest
import yaml

from tests.flux.engine import verdict_on
from tests.flux.objects import HMAC_KEY, kustomization, make, scaled_deployment
from tests.flux.recording import load
from tests.flux.upstream import digest, tarball
from tests.support.objects import config_map
from tests.support.programs import eventually
from tests.support.service import TOKEN, serve

ROUTE = "/v1/flux/events"
WEB = scaled_deployment("web", {"app": "web"}, replicas=0)
BROKEN = scaled_deployment("web", {"app": "other"}, replicas=0)


def event(namespace, name="shop", kind="GitRepository", revision="", **fields):
    involved = {"kind": kind, "namespace": namespace, "name": name}
    return json.dumps({"involvedObject": involved, "metadata": {"revision": revision}} | fields).encode()


def signed(served, body, key=HMAC_KEY):
    signature = f"sha256={hmac.new(key.encode(), body, 'sha256').hexdigest()}"
    return served.post(ROUTE, body=body, token=None, headers={"X-Signature": signature})


@pytest.fixture(scope="module")
def served(flux_kubeconfig):
    config = {"flux": {"pollSeconds": 0, "recheckSeconds": 0.3, "settleSeconds": 0}}
    with serve(config=config, env={"PRESYNC_FLUX_HMAC_KEY": HMAC_KEY}, kubeconfig=flux_kubeconfig) as started:
        yield started


def test_what_notification_controller_signed_is_accepted_and_nothing_else(served):
    recorded = load("helm-bump")["events"][0]
    body, signature = recorded["body"].encode(), {"X-Signature": recorded["signature"]}
    answer = served.post(ROUTE, body=body, token=None, headers=signature)
    assert (answer.status, answer.json()) == (202, {"accepted": True})
    refused = [
        served.post(ROUTE, body=body + b" ", token=None, headers=signature),
        served.post(ROUTE, body=body, token=None),
        served.post(ROUTE, body=body, token="wrong"),
        served.post(ROUTE, body=body, token=None, headers={"X-Signature": "sha256=zz"}),
        signed(served, body, HMAC_KEY.strip()),
        signed(served, body, ""),
    ]
    assert {(each.status, each.headers["Content-Type"]) for each in refused} == {
        (401, "application/problem+json")
    }
    assert served.metric("presync_flux_events_total", outcome="unauthorized") == len(refused)
    assert served.post(ROUTE, body=body, token=TOKEN).status == 202


@pytest.mark.parametrize(
    ("body", "status"), [(b"not json", 400), (b"[]", 422), (b'{"involvedObject": {"kind": 1}}', 422)]
)
def test_a_malformed_event_is_a_problem(served, body, status):
    assert signed(served, body).status == status


@pytest.mark.parametrize(
    "body",
    [
        event("prod", kind="Kustomization"),
        event("prod", reportingController="presync"),
        event("prod", "presync-scratch-abcde", "HelmChart"),
    ],
    ids=["not-a-source", "echo", "scratch"],
)
def test_an_event_that_calls_for_no_check_is_ignored(served, body):
    answer = signed(served, body)
    assert (answer.status, answer.json()) == (202, {"accepted": False})


def test_an_event_that_outruns_its_status_gets_one_report_and_no_pin(served, stage):
    stage.synced(kustomization("apps", targetNamespace=stage.name), WEB)
    stage.apply(make("GitRepository", "shop", spec={"ref": {"branch": "main"}}))
    commit = stage.artifact({"apps/web.yaml": [BROKEN]})
    body = event(stage.name, revision=f"main@sha1:{commit}")
    assert signed(served, body).status == 202
    stage.serve(commit, "shop")
    verdict = verdict_on(served, commit)
    assert (verdict["decision"], verdict["engine"]) == ("block", "flux")
    assert served.metric("presync_app_decision", app=f"{stage.name}/shop", decision="block") == 1
    (message,) = eventually(lambda: stage.events("Kustomization", "RevisionReported"), "the Event")
    assert "report only" in message
    assert stage.pin is None


def test_an_event_about_the_candidate_wakes_the_gate_and_the_timer_finds_the_fix(served, stage):
    stage.synced(kustomization("apps", targetNamespace=stage.name), WEB)
    stage.gate({"apps/web.yaml": [WEB]})
    commit = stage.offer({"apps/web.yaml": [BROKEN]})
    signed(served, event(stage.name, "shop-candidate", revision="main@sha1:an-old-one"))
    assert verdict_on(served, commit)["decision"] == "block"
    stage.delete("Deployment", "web")
    eventually(lambda: stage.pin == commit, "the pin")


def test_the_poll_finds_a_revision_with_no_event_and_forgets_a_deleted_source(stage, flux_kubeconfig):
    stage.apply(kustomization("apps", targetNamespace=stage.name))
    stage.gate({"apps/README": ""})
    config = {"flux": {"pollSeconds": 0.2, "namespaces": [stage.name]}}
    with serve(config=config, kubeconfig=flux_kubeconfig) as served:
        eventually(lambda: served.metric("presync_flux_last_poll_timestamp_seconds"), "a poll")
        commit = stage.offer({"apps/all.yaml": [config_map()]})
        eventually(lambda: served.metric("presync_flux_pins_total") == 1, "the pin")
        assert stage.pin == commit
        assert served.samples("presync_app_decision")
        stage.delete("GitRepository", "shop")
        eventually(lambda: not served.samples("presync_app_decision"), "the app to go")


def test_a_poll_that_never_works_shows_when_it_was_first_tried(plane, flux_kubeconfig):
    started = time.time()
    with serve(config={"flux": {"pollSeconds": 0.1}}, kubeconfig=plane.account("no-sources", [])) as served:
        tried = eventually(lambda: served.metric("presync_flux_last_poll_timestamp_seconds"), "a poll")
        assert started < tried < time.time()
        assert served.logs("not polling Flux's sources")


def test_with_saved_state_and_only_a_key_an_event_gets_a_report(upstream, tmp_path):
    archive = tarball({"apps/web.yaml": [BROKEN]})
    upstream.served["/saved.tar.gz"] = archive, "application/gzip"
    artifact = {"url": f"{upstream.url}/saved.tar.gz", "revision": "main@sha1:abc", "digest": digest(archive)}
    objects = [
        make("GitRepository", "shop", "prod", spec={}, status={"artifact": artifact}),
        kustomization("apps", "prod", targetNamespace="prod"),
        scaled_deployment("web", {"app": "web"}, "prod"),
    ]
    for number, obj in enumerate(objects):
        obj["metadata"]["uid"] = str(number)
    (tmp_path / "state.yaml").write_text(yaml.safe_dump_all(objects))
    with serve(
        f"--against={tmp_path / 'state.yaml'}", token=None, env={"PRESYNC_FLUX_HMAC_KEY": HMAC_KEY}
    ) as served:
        assert served.post(ROUTE, body=event("prod"), token=None).status == 401
        assert signed(served, event("prod", revision="main@sha1:abc")).status == 202
        assert [each["rule"] for each in verdict_on(served, "abc")["findings"]] == ["immutable-field"]
        assert served.metric("presync_verdicts_total", engine="flux", decision="block") == 1
        assert [
            entry for entry in served.logs() if entry["level"] != "info" and "flux" in entry["logger"]
        ] == []
