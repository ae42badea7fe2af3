"""The gate, as a real API server calls it over TLS."""

import json
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from presync.gates.argocd.admission.questions import BREAK_GLASS
from presync.model.applications import RESOURCES_FINALIZER
from presync.model.markers import ARGOCD_SYNC_OPTIONS
from presync.model.objects import dig, merged
from presync.model.paths import replaced
from presync.model.verdict import ALLOW_REVISION
from presync.state.client import Client
from tests.argocd.support.admission import CONFIGURATION, NAME, ask, refusal, verdict_id
from tests.argocd.support.applications import HOME, application
from tests.argocd.support.modes import BROAD, NARROW, OTHER
from tests.argocd.support.replay import REVISION
from tests.argocd.support.reviews import CONTROLLER, SOURCE, reviewing
from tests.support.checks import online, run_cli
from tests.support.objects import annotated, claim, config_map, crd, manifest, secret, with_meta, workload
from tests.support.pasting import printed_commands
from tests.support.programs import eventually
from tests.support.storage import bind

APPLICATIONS = f"/apis/argoproj.io/v1alpha1/namespaces/{HOME}/applications"
OLD = "4" * 40


@pytest.fixture(scope="module")
def reviews():
    with reviewing() as started:
        started.gate.install(exempt=["exempt-*", "team_[ab]"])
        yield started


def accept(reviews, message):
    reviews.plane.run([shlex.split(message.rpartition("all the same: ")[2])])


def shedding(replicas, when_scaled="Delete"):
    policy = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled}}
    return workload(
        "db", {"app": "db"}, kind="StatefulSet", replicas=replicas, volumeClaimTemplates=[claim()], **policy
    )


def finish(reviews, name, operation, revision, labels=None):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    state = {"phase": "Succeeded", "startedAt": now, "finishedAt": now, "retryCount": 1}
    state |= {"operation": operation, "syncResult": {"revision": revision}}
    reviews.applications.patch(
        name, {"metadata": {"labels": labels or {}}, "status": {"operationState": state}}
    )


def test_a_hold_carries_its_remedy_and_leads_to_its_page_and_an_event(reviews):
    reviews.app("held", [BROAD], [NARROW], syncPolicy={"automated": {"selfHeal": True}})

    message = reviews.sync("held", CONTROLLER)

    assert f"BLOCK held in held at {REVISION}" in message
    assert "operation" not in reviews.applications.get("held")
    page = reviews.gate.service.get(f"/verdicts/{verdict_id(message)}")
    assert page.status == 200
    assert "immutable-field" in page.data.decode()
    assert reviews.gate.service.metric("presync_app_held", app="held", rule="immutable-field") == 1
    (event,) = eventually(lambda: reviews.gate.events("held"), "an Event")
    assert (event["type"], event["reason"]) == ("Warning", "SyncHeld")
    assert verdict_id(event["message"]) == verdict_id(message)

    commands, after = printed_commands(message)
    assert [command[1:3] for command in commands + after] == [["delete", "deployment/subject"]]
    reviews.plane.kubectl("delete", "deployment/subject", "-n", "held")
    assert not reviews.sync("held", CONTROLLER), "a block may not outlive its cause by a moment"
    assert reviews.decisions("held") == ["allow", "block"]


def test_a_pass_is_not_reused_once_the_cluster_has_changed(reviews):
    reviews.app("changed", [], [NARROW])
    assert not reviews.sync("changed")
    reviews.plane.apply([BROAD], "-n", "changed")

    assert "block[immutable-field]" in reviews.sync("changed")


def test_a_hold_that_argo_cd_keeps_asking_about_is_recorded_once(reviews):
    reviews.app("asked", [BROAD], [NARROW])
    first = reviews.sync("asked", CONTROLLER)
    reviews.plane.kubectl("label", "deployment/subject", "touched=yes", "-n", "asked")

    assert reviews.sync("asked", CONTROLLER) == first
    assert reviews.decisions("asked") == ["block"]


def test_the_printed_override_lets_that_revision_alone_through(reviews):
    reviews.app("waved", [BROAD], [NARROW])
    reviews.renders("waved", [NARROW], OLD)
    accept(reviews, reviews.sync("waved"))

    assert not reviews.sync("waved")
    assert reviews.gate.verdicts("waved")[0]["override"] == {"revision": REVISION, "reason": "REASON"}
    assert reviews.sync("waved", revision=OLD)


def test_the_printed_override_covers_no_other_block_of_that_revision(reviews):
    reviews.app("narrow", [BROAD, claim()], [NARROW])
    bind(reviews.plane, "narrow")
    accept(reviews, reviews.sync("narrow"))
    assert not reviews.sync("narrow")

    assert "block[destructive-prune]" in reviews.sync("narrow", prune=True)
    reviews.applications.annotate("narrow", {ALLOW_REVISION: REVISION})
    assert not reviews.sync("narrow", prune=True)


def test_the_printed_override_covers_no_further_loss_from_the_same_object(reviews):
    reviews.app("shrinking", [shedding(3)], [shedding(2)])
    for name in ("data-db-1", "data-db-2"):
        reviews.plane.apply([claim(name)], "-n", "shrinking")
        bind(reviews.plane, "shrinking", name)
    accept(reviews, reviews.sync("shrinking"))
    assert not reviews.sync("shrinking")

    reviews.renders("shrinking", [shedding(1)])
    assert "data-db-1" in reviews.sync("shrinking")


def test_a_block_of_several_objects_is_printed_with_an_override_that_works(reviews):
    reviews.app("homeless", [], [with_meta(config_map(name), namespace="absent") for name in "ab"])
    message = reviews.sync("homeless")
    assert "BLOCK homeless in homeless" in message
    assert "1 block" in message
    accept(reviews, message)
    assert not reviews.sync("homeless")


def test_an_accepted_error_covers_no_later_commit_of_the_branch_and_a_bare_branch_nothing(reviews):
    reviews.app("moving", [BROAD], status={"sync": {"revision": REVISION}})
    accept(reviews, reviews.sync("moving", revision=""))
    assert not reviews.sync("moving", revision="")

    reviews.applications.patch("moving", {"status": {"sync": {"revision": OLD}}})
    assert "ERROR moving" in reviews.sync("moving", revision="")
    reviews.applications.annotate("moving", {ALLOW_REVISION: "main"})
    assert "ERROR moving" in reviews.sync("moving", revision="")


def test_a_sync_that_may_prune_data_keeps_its_destination_until_it_ends(reviews):
    def redirect(name):
        change = {"spec": {"destination": {"namespace": "elsewhere"}}}
        return refusal(lambda: reviews.applications.patch(name, change))

    for name, obj in {"redirected": claim(), "portable": OTHER}.items():
        reviews.app(name, [obj], [obj])
        assert not ask(reviews.plane, name, revision=REVISION, prune=True)

    assert not redirect("portable")
    assert "or the source of a sync that is under way" in redirect("redirected")
    reviews.applications.patch("redirected", {"operation": None})
    assert not redirect("redirected")


def test_a_sync_that_may_prune_data_keeps_its_path_unless_it_names_its_own_source(reviews):
    def edit(name, **source):
        return refusal(lambda: reviews.applications.patch(name, {"spec": {"source": source}}))

    for name, own in {"sourceless": {}, "sourced": {"source": SOURCE}}.items():
        reviews.app(name, [claim()], [claim()])
        assert not ask(reviews.plane, name, revision=REVISION, prune=True, **own)

    assert "or the source of a sync that is under way" in edit("sourceless", path="other")
    assert not edit("sourceless", targetRevision="next")
    assert not edit("sourced", path="other")


def test_a_custom_resource_that_presync_may_not_read_is_not_pruned_with_its_claim(reviews):
    plane = reviews.plane
    plane.apply([crd("databases.test", "Database")])
    plane.kubectl("wait", "crd/databases.databases.test", "--for=condition=Established")
    owner = {"apiVersion": "databases.test/v1", "kind": "Database", "name": "orders", "uid": "1"}
    reviews.app("operated", [manifest(owner["apiVersion"], "Database", "orders")], [OTHER])
    plane.apply([with_meta(claim(), ownerReferences=[owner])], "-n", "operated")
    bind(plane, "operated")

    assert not reviews.sync("operated")
    message = " ".join(reviews.sync("operated", prune=True).split())
    assert "block[destructive-prune] Database operated/orders" in message
    assert "would not see a marker" in message
    assert "Prune=false" in message


def test_a_sync_of_some_objects_is_judged_on_those(reviews):
    reviews.app("chosen", [BROAD, claim()], [NARROW, OTHER])
    bind(reviews.plane, "chosen")

    def rules(*resources):
        reviews.sync("chosen", prune=True, resources=list(resources))
        return [finding["rule"] for finding in reviews.gate.verdicts("chosen")[0]["findings"]]

    assert rules({"kind": "ConfigMap", "name": "other"}) == []
    assert rules({"group": "apps", "kind": "Deployment", "name": "subject"}) == ["immutable-field"]
    assert rules({"kind": "PersistentVolumeClaim", "name": "data"}) == ["destructive-prune"]


def test_local_manifests_are_judged_in_place_of_the_commit_and_their_secrets_stay_hidden(reviews):
    path = reviews.app("local", [BROAD], [BROAD])
    leaking = annotated(NARROW, {"login": "user:hunter2hunter2"})

    message = reviews.sync("local", manifests=[json.dumps(leaking), json.dumps(secret("hunter2hunter2"))])

    assert "block[immutable-field]" in message
    assert " at local-" in message
    assert path not in reviews.api.asked
    assert "hunter2" not in message + json.dumps(reviews.gate.verdicts("local"))


def test_a_dry_run_sets_no_decision_and_one_by_the_api_server_leaves_no_trace(reviews):
    reviews.app("dry", [BROAD], [NARROW])
    assert "block[immutable-field]" in reviews.sync("dry", dryRun=True)
    rehearsal = json.dumps({"operation": {"sync": {"revision": REVISION}}})
    flags = ("-n", HOME, "--type=merge", "--dry-run=server", "-p", rehearsal)

    assert "immutable-field" in reviews.plane.kubectl("patch", "application/dry", *flags, check=False).stderr
    assert reviews.decisions("dry") == ["block"]
    assert not reviews.gate.service.samples("presync_app_decision", app="dry")


def test_a_sync_with_no_revision_is_judged_at_the_newest_commit(reviews):
    reviews.app("loose", [BROAD], [BROAD], status={"sync": {"revision": REVISION}})
    reviews.renders("loose", [NARROW], "main&noCache=true")
    assert "BLOCK loose in loose at main" in reviews.sync("loose", revision="")

    reviews.renders("loose", [BROAD], "main&noCache=true")
    assert not reviews.sync("loose", revision="")
    assert reviews.gate.verdicts("loose")[0]["revision"] == REVISION


def test_only_a_rollback_passes_unrendered(reviews):
    former = SOURCE | {"path": "former"}
    reviews.app("back", [BROAD], status={"history": [{"id": 0, "revision": OLD, "source": former}]})
    sync = {"revision": OLD, "source": former, "syncStrategy": {"apply": {}}}

    assert "ERROR back" in reviews.sync("back", **sync | {"revision": "3" * 40})
    assert not reviews.sync("back", **sync)
    verdict = reviews.gate.verdicts("back")[0]
    assert (verdict["decision"], "rollback" in verdict["override"]["reason"]) == ("error", True)


def test_an_unrendered_rollback_may_not_prune_an_app_with_data_and_is_counted_once_it_passes(reviews):
    former = SOURCE | {"path": "former"}
    history = [{"id": 0, "revision": REVISION, "source": former}]
    reviews.app("far-back", [claim()], [claim()], status={"history": history})
    sync = {"source": former, "syncStrategy": {"apply": {}}}
    assert not reviews.sync("far-back")

    assert "roll back without pruning" in reviews.sync("far-back", prune=True, **sync)
    assert not reviews.sync("far-back", **sync)
    finish(reviews, "far-back", {"sync": sync}, REVISION)
    eventually(
        lambda: reviews.gate.service.metric("presync_argocd_ungated_syncs_total", reason="error"), "a count"
    )


def test_an_unrendered_rollback_may_not_prune_a_custom_resource_or_scale_claims_away(reviews):
    former = SOURCE | {"path": "former"}
    status = {"history": [{"id": 0, "revision": REVISION, "source": former}]}
    sync = {"source": former, "syncStrategy": {"apply": {}}}
    database = {"group": "databases.test", "version": "v1", "kind": "Database", "name": "orders"}
    reviews.app("back-operated", status=status | {"resources": [database | {"namespace": "back-operated"}]})
    reviews.app("back-shedding", [shedding(3)], status=status)
    reviews.app("back-keeping", [shedding(3, "Retain")], status=status)

    assert "It could delete data" in reviews.sync("back-operated", prune=True, **sync)
    assert not reviews.sync("back-operated", **sync)
    message = reviews.sync("back-shedding", **sync)
    assert ("It could delete data" in message, "without pruning" in message) == (True, False)
    assert not reviews.sync("back-keeping", **sync)


def test_a_write_that_brings_its_own_settings_passes_on_the_record_unless_only_the_revision_is_new(reviews):
    reviews.app("promoted", [BROAD], [NARROW])

    def promote(**source):
        change = {"spec": {"source": source}, "operation": {"sync": {}}}
        return refusal(lambda: reviews.applications.patch("promoted", change))

    assert "block[immutable-field]" in promote(targetRevision=REVISION)
    assert not promote(path="next")
    assert "renders only what is stored" in reviews.gate.verdicts("promoted")[0]["error"]["message"]
    assert eventually(lambda: "SyncWarning" in str(reviews.gate.events("promoted")), "an Event")


def test_a_prune_that_argo_cd_asks_about_warns_with_an_event(reviews):
    reviews.app("asks", [annotated(claim(), {ARGOCD_SYNC_OPTIONS: "Prune=confirm"})], [OTHER])
    bind(reviews.plane, "asks")

    assert not reviews.sync("asks", prune=True)

    (verdict,) = reviews.gate.verdicts("asks")
    assert (verdict["decision"], verdict["findings"][0]["rule"]) == ("warn", "destructive-prune")
    assert verdict["id"] in eventually(lambda: reviews.gate.events("asks"), "an Event")[0]["message"]


def test_a_project_that_forbids_a_kind_holds_the_sync(reviews):
    spec = {"namespaceResourceBlacklist": [{"group": "", "kind": "ConfigMap"}]}
    reviews.plane.apply([manifest("argoproj.io/v1alpha1", "AppProject", "strict", spec=spec)], "-n", HOME)
    reviews.app("fenced", [BROAD], [BROAD, OTHER], project="strict")

    assert "block[admission-denied] ConfigMap fenced/other" in reviews.sync("fenced")


def test_a_slow_check_goes_on_and_the_next_ask_gets_it_with_fresh_reads(reviews):
    path = reviews.app("slow", [], [NARROW])
    reviews.api.waits[path] = rendered = threading.Event()
    key = dig(reviews.plane.client.get(CONFIGURATION), "webhooks", 0, "clientConfig", "service", "path")
    stored = reviews.applications.get("slow")
    asking = stored | {"operation": {"sync": {"revision": REVISION}, "initiatedBy": CONTROLLER}}
    request = {"uid": "1", "operation": "UPDATE", "object": asking, "oldObject": stored}

    def answer():
        review = {"kind": "AdmissionReview", "request": request}
        return reviews.gate.service.post(f"{key}?timeout=1s", json=review, token=None).json()["response"]

    for _ in range(2):
        assert "still checking" in answer()["status"]["message"]
    rendered.set()
    eventually(lambda: any("slow?" in each and "refresh=" in each for each in reviews.api.asked), "a refresh")
    assert reviews.decisions("slow") == ["allow"]
    reviews.plane.apply([BROAD], "-n", "slow")

    assert "block[immutable-field]" in reviews.sync("slow", CONTROLLER)
    assert reviews.api.asked.count(path) == 1


def test_fifty_apps_that_sync_at_once_all_get_through(reviews):
    names = [f"crowd-{index}" for index in range(50)]
    together = threading.Event()
    for name in names:
        reviews.applications.create(application(name, "default", source=SOURCE))
        reviews.api.waits[reviews.renders(name, [OTHER])] = together

    with ThreadPoolExecutor(len(names)) as pool:
        refusals = pool.map(reviews.sync, names)
        eventually(lambda: sum("/crowd-" in each for each in reviews.api.asked) == len(names), "all to ask")
        together.set()
        assert list(refusals) == [""] * len(names)


def test_only_an_application_sets_deletion_that_destroys_data_is_held(reviews):
    plane = reviews.plane
    rights = [{"apiGroups": ["argoproj.io"], "resources": ["*"], "verbs": ["*"]}]
    controller = Client.connect(plane.account("applicationset-controller", rights))
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "name": "teams", "uid": "1"}
    generated = {"finalizers": [RESOURCES_FINALIZER], "ownerReferences": [owner]}
    apps = {
        "stateful": (claim(), generated),
        "stateless": (OTHER, generated),
        "kept": (annotated(claim(), {ARGOCD_SYNC_OPTIONS: "Delete=false"}), generated),
        "orphaning": (claim(), generated | {"finalizers": []}),
    }
    for name, (obj, metadata) in apps.items():
        reviews.app(name, [obj], metadata=metadata)
        if obj is not OTHER:
            bind(plane, name)

    def delete(client, name):
        return refusal(lambda: client.request("DELETE", f"{APPLICATIONS}/{name}"))

    refusals = {name: delete(controller, name) for name in apps}
    assert [name for name, message in refusals.items() if message] == ["stateful"]
    assert "block[destructive-prune] PersistentVolumeClaim stateful/data" in refusals["stateful"]
    assert not delete(plane.client, "stateful")


def test_a_caller_without_the_key_learns_nothing(reviews):
    service = reviews.gate.service
    key = dig(reviews.plane.client.get(CONFIGURATION), "webhooks", 0, "clientConfig", "service", "path")
    answers = [service.post(path, json={}) for path in (key[:-1], key + "0", "/v1/argocd/nothing")]

    assert {(each.status, each.json()["detail"]) for each in answers} == {(404, answers[-1].json()["detail"])}
    assert service.post(key, json={}, token=None).status == 422
    assert key.rpartition("/")[2] not in service.output + service.get("/metrics").data.decode()


def test_the_key_is_in_no_snapshot_and_no_verdict(reviews, tmp_path):
    plane, live = reviews.plane, reviews.plane.client.get(CONFIGURATION)
    key = dig(live, "webhooks", 0, "clientConfig", "service", "path").rpartition("/")[2]
    moved = replaced(live, ("webhooks", 0, "clientConfig", "service", "path"), "/other")

    verdict = json.dumps(online(plane, [moved | {"metadata": {"name": NAME}}], "default"))
    snapshot = run_cli("snapshot", f"--kubeconfig={plane.kubeconfig}", "-n", "presync").stdout

    assert "/v1/argocd/admit/" in verdict
    assert "/v1/argocd/admit/" in snapshot
    assert key not in verdict + snapshot


@pytest.mark.parametrize("junk", [None, 7, "text", [], [None], {}, {"sync": 1}])
def test_junk_in_a_review_gets_an_answer(reviews, junk):
    key = dig(reviews.plane.client.get(CONFIGURATION), "webhooks", 0, "clientConfig", "service", "path")
    whole = application("junk", "default", source=SOURCE) | {"operation": {"sync": {}}}
    sync = dict.fromkeys(("revision", "revisions", "source", "sources", "resources", "manifests"), junk)
    parts = [{field: junk} for field in ("metadata", "spec", "status", "operation")]
    for obj in (junk, *(whole | part for part in parts), merged(whole, {"operation": {"sync": sync}})):
        old = obj | {"operation": None} if isinstance(obj, dict) else obj
        request = {"uid": "1", "operation": "UPDATE", "object": obj, "oldObject": old, "dryRun": True}
        answer = reviews.gate.service.post(key, json={"kind": "AdmissionReview", "request": request})
        assert (answer.status, answer.json()["response"]["uid"]) == (200, "1")
    assert "Traceback" not in reviews.gate.service.output


def test_a_preview_judges_any_revision_and_sets_no_decision(reviews):
    reviews.app("previewed", [BROAD], [BROAD], syncPolicy={"automated": {"selfHeal": True}})
    reviews.renders("previewed", [NARROW], "feature&noCache=true")

    def preview(**body):
        return reviews.gate.service.post("/v1/argocd/preview", json={"app": "previewed"} | body)

    verdict = preview(revision="feature").json()
    assert (verdict["decision"], verdict["revision"], verdict["gate"]["holds"]) == ("block", "feature", True)
    assert "selfHeal" in str(verdict["findings"][0]["remedy"]["commands"]), "nothing holds the app yet"
    assert preview(revision=REVISION).json()["decision"] == "allow"
    assert preview(revision="gone").json()["decision"] == "error"
    assert preview(app="absent").status == 404
    assert not reviews.gate.service.samples("presync_app_decision", app="previewed")


@pytest.mark.parametrize(
    ("reason", "revision", "operation", "labels"),
    [
        ("not-asked", OLD, {"sync": {"revision": OLD}}, {}),
        ("no-revision", OLD, {"sync": {}}, {}),
        ("retry-refresh", OLD, {"sync": {}, "retry": {"refresh": True}}, {}),
        ("break-glass", OLD, {"sync": {}}, {BREAK_GLASS: "true"}),
    ],
)
def test_a_sync_that_had_no_verdict_is_counted(reviews, reason, revision, operation, labels):
    for name, at in ((f"judged-{reason}", REVISION), (reason, revision)):
        reviews.app(name, [], [OTHER])
        assert not reviews.sync(name)
        finish(reviews, name, operation, at, labels)

    service = reviews.gate.service
    eventually(lambda: any(each["app"] == reason for each in service.logs("sync with no verdict")), "a count")
    assert service.metric("presync_argocd_ungated_syncs_total", reason=reason) == 1


def test_presync_can_change_nothing_else_of_its_webhooks(reviews):
    own = Client.connect(reviews.gate.kubeconfig)

    def change(path, value):
        patch = [{"op": "replace", "path": f"/webhooks/0/{path}", "value": value}]
        options = {"query": {"dryRun": "All"}, "content_type": "application/json-patch+json"}
        return refusal(lambda: own.request("PATCH", CONFIGURATION, body=patch, **options))

    assert not change("clientConfig/service/path", "/elsewhere")
    for path, value in {
        "rules/0/resources": ["secrets"],
        "matchConditions": [],
        "clientConfig": {"url": "https://127.0.0.1:1/"},
        "clientConfig/service/name": "other",
    }.items():
        assert "presync may change only" in change(path, value), path


def test_with_the_service_down_the_ways_out_are_open(reviews):
    own = {"group": "admissionregistration.k8s.io", "kind": "ValidatingWebhookConfiguration", "name": NAME}
    reviews.app("ordinary")
    reviews.app("exempt-dns")
    reviews.app("platform", status={"resources": [own]})
    reviews.app("glass", metadata={"labels": {BREAK_GLASS: "true"}})
    reviews.plane.kubectl("create", "namespace", "team")
    reviews.gate.kill()

    assert "failed calling webhook" in reviews.sync("ordinary")
    assert [reviews.sync(name) for name in ("exempt-dns", "platform", "glass")] == [""] * 3
    elsewhere = APPLICATIONS.replace(f"/{HOME}/", "/team/")
    for name, is_exempt in (("a", True), ("c", False), ("exempt-dns", False)):
        app = application(name, "default", home="team") | {"operation": {"sync": {}}}
        assert (
            bool(refusal(lambda app=app: reviews.plane.client.request("POST", elsewhere, body=app)))
            != is_exempt
        )
    reviews.applications.annotate("ordinary", {"argocd.argoproj.io/refresh": "normal"})
    reviews.plane.client.request("DELETE", f"{APPLICATIONS}/ordinary")
