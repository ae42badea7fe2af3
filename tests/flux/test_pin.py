"""When the pin moves, when it stays, and when presync will not touch it."""

import random
import threading

import pytest
from prometheus_client import CollectorRegistry

from presync.gates.flux import pins
from presync.gates.flux.reconciler import Reconciler
from presync.model.objects import merged
from tests.flux.objects import RIGHTS, kustomization, make, scaled_deployment, shipped
from tests.flux.stage import reasons, rules
from tests.support.objects import config_map, manifest
from tests.support.programs import eventually

WEB = scaled_deployment("web", {"app": "web"}, replicas=0)
BROKEN = scaled_deployment("web", {"app": "other"}, replicas=0)


def good(number=0):
    return {"apps/all.yaml": [WEB, config_map(data={"number": str(number)})]}


def bad(number=0):
    return {"apps/all.yaml": [BROKEN, config_map(data={"number": str(number)})]}


@pytest.fixture
def first(stage):
    stage.synced(kustomization("apps", targetNamespace=stage.name), WEB, config_map(data={"number": "0"}))
    return stage.gate(good())


def test_the_pin_moves_on_a_pass_and_only_then(stage, first):
    stage.look()
    assert stage.verdicts == []
    assert rules(stage.judge(bad())) == ["immutable-field"]
    assert stage.pin == first
    verdict = stage.judge(good(1))
    assert (verdict.app, verdict.engine, verdict.decision) == (f"{stage.name}/shop", "flux", "allow")
    assert verdict.revision == f"main@sha1:{stage.pin}"
    assert stage.get("GitRepository", "shop", "spec", "ref", "branch") == "main"


def test_a_source_that_presync_may_not_pin_gets_an_event_and_reports(stage):
    stage.synced(kustomization("apps", targetNamespace=stage.name), WEB)
    stage.apply(*shipped("git-sources.yaml", stage.name))
    stage.serve(stage.offer(bad()), "shop")
    kubeconfig = stage.plane.account(stage.name, RIGHTS[:-1])
    stage.restart(clusters=[{"name": "in-cluster", "kubeconfig": kubeconfig}])

    assert stage.look().again

    (message,) = stage.events("GitRepository", "PinFailed")
    assert "only reports on this source" in message
    assert (stage.pin, rules(stage.verdicts[0])) == (None, ["immutable-field"])


def test_a_slow_old_verdict_does_not_move_the_pin_back(stage, first):
    read_long_ago = stage.get("GitRepository", "shop")
    old = stage.offer(good(1))
    stage.judge(good(2))
    new = stage.pin
    assert not pins.move(stage.service.clusters.local.client, read_long_ago, old)
    assert stage.pin == new


def test_replicas_that_race_and_restart_pin_only_good_commits_in_order(stage, first):
    chance, commits, pinned, done = random.Random(5), {first: True}, [], threading.Event()

    def replica(service):
        while not done.is_set():
            service.registry = CollectorRegistry()
            presync = Reconciler(service)
            for _ in range(3):
                presync.look(stage.source)

    services = [stage.service]
    stage.restart()
    services.append(stage.service)
    replicas = [threading.Thread(target=replica, args=[service]) for service in services]
    for thread in replicas:
        thread.start()
    try:
        for number in range(1, 51):
            is_good = number == 50 or chance.random() < 0.5
            commits[stage.offer(good(number) if is_good else bad(number))] = is_good
            done.wait(chance.uniform(0, 0.1))
            pinned.append(stage.pin)
            stage.fetch_pin()
        eventually(lambda: stage.pin == list(commits)[-1], "the last good commit")
    finally:
        done.set()
        for thread in replicas:
            thread.join()
    assert all(commits[pin] for pin in pinned)
    assert pinned == sorted(pinned, key=list(commits).index)


def test_the_next_revision_waits_until_flux_has_applied_the_pinned_one(stage, first):
    stage.restart({"settleSeconds": 3600})
    stage.set_status("Kustomization", "apps", lastAttemptedRevision=f"main@sha1:{first}")
    api = scaled_deployment("api", {"app": "api"}, replicas=0)
    stage.judge({"apps/all.yaml": [WEB, api]})
    second = stage.pin
    stage.offer({"apps/all.yaml": [WEB, scaled_deployment("api", {"app": "renamed"}, replicas=0)]})
    # Judged at any of these points, it would pass as a creation.
    for step in (
        lambda: None,
        stage.fetch_pin,
        lambda: stage.set_status(
            "Kustomization", "apps", "Unknown", lastAttemptedRevision=f"main@sha1:{second}"
        ),
    ):
        step()
        assert stage.look().again
        assert len(stage.verdicts) == 1
    stage.synced(kustomization("apps"), WEB, api)
    stage.look()
    assert rules(stage.verdicts[0]) == ["immutable-field"]


def test_an_override_lets_one_revision_through_and_no_other(stage, first):
    held = stage.offer(bad(1))
    stage.annotate({"presync/allow-revision": held, "presync/allow-reason": "planned downtime"})
    stage.look()
    assert (stage.pin, stage.verdicts[0].override.reason) == (held, "planned downtime")
    assert "planned downtime" in stage.events("GitRepository", "RevisionOverridden")[0]
    stage.fetch_pin()
    assert stage.judge(bad(2)).holds()
    assert stage.pin == held


def test_a_branch_that_is_reset_to_the_pin_ends_the_hold(stage, first):
    stage.judge(bad())
    stage.serve(first)
    stage.look()
    stage.look()
    assert [verdict.decision for verdict in stage.verdicts] == ["allow", "block"]


def test_an_artifact_with_the_wrong_digest_is_an_error(stage, first):
    stage.serve(stage.artifact(good(1)), digest="sha256:" + "0" * 64)
    stage.look()
    assert "does not have the digest" in stage.verdicts[0].error.message
    assert stage.pin == first


def test_on_error_allow_lets_an_error_through_but_no_block_beside_it(stage, first):
    stage.restart(gate={"onError": "allow"})
    stage.apply(kustomization("remote"))
    remote = {"remote/kustomization.yaml": "resources: [https://git.example.com/base.yaml]"}
    assert stage.judge(bad() | remote).decision == "block"
    assert stage.pin == first
    assert stage.judge(good(1) | remote).decision == "error"
    assert stage.pin != first


def test_a_source_that_is_newly_gated_is_first_held_where_it_is(stage):
    stage.synced(kustomization("apps", targetNamespace=stage.name), WEB)
    stage.apply(*shipped("git-sources.yaml", stage.name, ref={"branch": "main"}))
    stage.offer(good(1))
    current = stage.offer(good(2), "shop")
    stage.look()
    assert stage.pin is None, "the candidate lags, and would pull the pin back"
    stage.offer(bad())
    stage.look()
    stage.look()
    assert (stage.pin, stage.verdicts[0].decision) == (current, "block")


def test_a_candidate_that_sees_other_files_cannot_vouch_for_the_source(stage, first):
    stage.patch("GitRepository", "shop-candidate", {"spec": {"ignore": "/apps"}})
    assert "spec.ignore differs" in stage.judge(good(1)).error.message
    stage.delete("GitRepository", "shop-candidate")
    stage.look()
    assert "shop-candidate does not exist" in stage.verdicts[0].error.message
    assert stage.pin == first


def test_a_commit_that_sets_the_pin_itself_is_held(stage, first):
    live, _ = shipped("git-sources.yaml", stage.name, ref={"commit": first})
    verdict = stage.judge({"apps/all.yaml": [WEB, live]})
    assert (rules(verdict), "sets the pin" in verdict.findings[0].message) == (["broken-dependency"], True)


def test_leaving_gate_mode_takes_away_presyncs_pin_but_not_an_operators(stage, first):
    stage.annotate({"presync/mode": "report"})
    stage.patch("GitRepository", "shop", {"spec": {"ref": {"tag": None}}})
    stage.look()
    assert stage.pin is None
    stage.patch("GitRepository", "shop", {"spec": {"ref": {"commit": first}}}, manager="presync-operator")
    stage.look()
    assert stage.pin == first
    assert "it is not gated" in reasons(stage.verdicts[0])


def test_a_source_that_leaves_gate_mode_with_its_placeholder_follows_its_candidate(stage, first):
    stage.annotate({"presync/mode": None})
    commit = stage.offer(bad())
    stage.look()
    assert stage.pin == commit
    assert "Remove the tag presync-has-not-pinned-this" in stage.events("GitRepository", "GateRefused")[0]


@pytest.mark.parametrize(
    ("source", "change", "words"),
    [
        (0, {"metadata": {"annotations": None}}, "has the placeholder tag"),
        (0, {"metadata": {"annotations": {"presync/mode": "gated"}}}, "presync/mode is 'gated'"),
        (0, {"spec": {"suspend": True}}, "shop is suspended"),
        (0, {"spec": {"ignore": "/docs"}}, "spec.ignore differs"),
        (0, {"spec": {"ref": {"branch": "other"}}}, "in the branch other"),
        (1, {"spec": {"suspend": True}}, "shop-candidate is suspended"),
        (1, None, "its candidate shop-candidate is not there"),
    ],
)
def test_a_commit_that_would_leave_the_source_fetching_nothing_is_held(stage, source, change, words):
    sources = shipped("git-sources.yaml", stage.name)
    stage.synced(kustomization("apps", targetNamespace=stage.name), *sources)
    first = stage.gate({"apps/all.yaml": sources}, apply=False)
    changed = [
        merged(each, change) if at == source else each
        for at, each in enumerate(sources)
        if change or at != source
    ]
    verdict = stage.judge({"apps/all.yaml": changed})
    assert (rules(verdict), stage.pin) == (["broken-dependency"], first)
    assert words in verdict.findings[0].message


def test_a_commit_that_takes_away_presyncs_right_to_pin_is_held(stage):
    def installed(*sources):
        rule = {
            "apiGroups": ["source.toolkit.fluxcd.io"],
            "resources": ["gitrepositories"],
            "verbs": ["patch"],
        }
        own = make("Deployment", "presync", labels={"app.kubernetes.io/name": "presync"})
        rbac = "rbac.authorization.k8s.io"
        return [
            scaled_deployment("presync", {"app": "presync"}) | own,
            manifest(f"{rbac}/v1", "Role", "presync", rules=[rule | {"resourceNames": list(sources)}]),
            manifest(
                f"{rbac}/v1",
                "RoleBinding",
                "presync",
                roleRef={"apiGroup": rbac, "kind": "Role", "name": "presync"},
                subjects=[{"kind": "ServiceAccount", "name": "default", "namespace": stage.name}],
            ),
        ]

    stage.synced(kustomization("apps", targetNamespace=stage.name))
    stage.plane.apply(
        installed("shop", "other"), "-n", stage.name, "--server-side", "--field-manager=kustomize-controller"
    )
    first = stage.gate({"apps/all.yaml": installed("shop", "other")})

    verdict = stage.judge({"apps/all.yaml": installed("other")})
    assert (rules(verdict), stage.pin) == (["broken-dependency"], first)
    assert "right to move the pin" in verdict.findings[0].message
    assert not stage.judge({"apps/all.yaml": installed("shop")}).holds()


def test_a_commit_cannot_switch_the_gate_off_by_looking_like_presync(stage, first):
    lookalike = scaled_deployment("presync", {"app": "x"}) | make(
        "Deployment", "presync", labels={"app.kubernetes.io/name": "presync"}
    )
    assert stage.judge({"apps/all.yaml": [BROKEN, lookalike]}).holds()
    assert stage.pin == first


def test_a_misspelt_mode_is_announced(stage, first):
    stage.annotate({"presync/mode": "gated"})
    stage.look()
    assert "must be gate or report" in stage.events("GitRepository", "GateRefused")[0]
    assert stage.pin == first
