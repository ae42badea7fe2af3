"""A bootstrapped source's way into the gate and out, reports that come after Flux, and tags that move."""

import subprocess

import pytest

from presync.model.objects import with_metadata
from tests.flux.commits import (
    COMMITS,
    DATA,
    LOSES_THE_CLAIM,
    MOVED_SELECTOR,
    NO_WAIT,
    REPORTED_LATE,
    WEB,
    Repository,
    assert_verdict,
    chart,
    fails,
    release,
)
from tests.flux.engine import until, verdict_on
from tests.flux.objects import REQUESTED, make, scaled_deployment
from tests.flux.recording import Recording
from tests.flux.stage import planned, rules
from tests.support.objects import config_map, with_spec

pytestmark = pytest.mark.engines


def test_a_bootstrapped_source_goes_in_takes_presync_itself_and_comes_out(flux, tmp_path):
    space, at = flux.space("bootstrap"), Repository("bootstrap")
    spec = {"interval": "1h", "url": f"{flux.upstream.url}/git/bootstrap", "ref": {"branch": "main"}}
    plain, candidate = (make("GitRepository", name, spec=spec) for name in ("shop", "shop-candidate"))
    gated = with_metadata(plain, annotations={"presync/mode": "gate"})
    labels = {"app.kubernetes.io/name": "presync"}
    itself = with_metadata(scaled_deployment("presync", labels), labels=labels)

    def files(*objects):
        return chart(itself) | at.tree(*objects)

    def lands(*objects):
        commit = flux.push(space, files(*objects))
        until(lambda: space.pin == commit and space.is_settled(), "the commit")

    def held(*objects):
        pin, commit = space.pin, flux.push(space, files(*objects))
        messages = until(
            lambda: [each for each in space.events("GitRepository", "RevisionHeld") if commit in each],
            "the hold",
        )
        assert space.pin == pin
        return messages[0]

    flux.upstream.commit(space.name, files(plain, WEB))
    space.apply(plain, at.child("root"), manager="kustomize-controller")
    until(space.is_settled, "the bootstrap")
    with flux.presync(space):
        way_in = flux.push(space, files(gated, candidate, WEB), "shop")
        until(lambda: space.pin == way_in and space.is_settled(), "the first pin")
        everything = (gated, candidate, release("presync"))
        lands(*everything, WEB)
        assert space.get("Deployment", "presync")
        assert "immutable-field" in held(*everything, MOVED_SELECTOR)
        assert "the sync stops presync" in held(plain, WEB)
        lost = with_spec(candidate, ref={"branch": "typo"})
        assert "no later commit" in held(
            with_spec(gated, ref={"branch": "typo"}), lost, release("presync"), WEB
        )
        lands(*everything, WEB, config_map())

    # With presync down, the documented command moves the pin.
    repair = flux.push(space, files(*everything, WEB))
    space.patch("GitRepository", "shop", {"spec": {"ref": {"commit": repair}}}, manager="presync-operator")
    until(lambda: space.is_settled() and not space.get("ConfigMap", "settings"), "the repair")

    with flux.presync(space):
        flux.push(space, files(plain, release("presync"), WEB))
        until(lambda: not space.pin and not space.get("GitRepository", "shop-candidate"), "the way out")
    flux.push(space, files(plain, WEB), "shop")
    until(lambda: space.is_settled() and not space.get("Deployment", "presync"), "presync to go")
    flux.retire(space)


def test_a_commit_is_judged_by_the_filters_that_it_gives_its_own_source(flux, tmp_path):
    space, at = flux.space("filters"), Repository("filters")
    spec = {"interval": "1h", "url": f"{flux.upstream.url}/git/filters", "ref": {"branch": "main"}}

    def files(*more, sparse=("root", "apps"), **filters):
        own = spec | filters | {"sparseCheckout": list(sparse)}
        gated = make("GitRepository", "shop", spec=own, annotations={"presync/mode": "gate"})
        sources = gated, make("GitRepository", "shop-candidate", spec=own)
        tree = at.tree(*sources, at.child("apps"), *more, apps=[config_map()], more=[WEB])
        return tree | {"apps/data.yaml": [DATA]}

    def judged(files):
        """The gate's verdict, and the decision of a plan against the commit before."""
        revision = flux.push(space, files)
        plan = planned(flux.upstream.directory / space.name, flux, flux.kubeconfig, tmp_path)
        return verdict_on(served, revision), plan["decision"], revision

    first = flux.upstream.commit(space.name, files())
    space.apply(*files()["root/all.yaml"][:2], at.child("root"), manager="kustomize-controller")
    until(space.is_settled, "the bootstrap")
    uids = flux.bind_claims(space)
    with flux.presync(space) as served:
        until(lambda: space.pin == first, "the first pin")
        wider = {"sparse": ("root", "apps", "more")}
        verdict, plan, revision = judged(files(at.child("more"), **wider))
        assert (verdict["decision"], plan) == ("allow", "allow")
        until(lambda: space.pin == revision and space.is_settled() and space.get("Deployment", "web"), "more")

        for hiding, decision in (({}, "block"), (wider | {"ignore": "/root"}, "warn")):
            verdict, plan, _ = judged(files(at.child("more"), **hiding))
            assert (verdict["decision"], plan) == ("block", decision)
            assert "path not found" in verdict["findings"][0]["message"]
            revert = flux.push(space, files(at.child("more"), **wider))
            until(lambda revert=revert: space.pin == revert and space.is_settled(), "the revert")

        verdict, plan, revision = judged(files(at.child("more"), **wider, ignore="data.yaml"))
        assert (verdict["findings"][0]["rule"], verdict["decision"], plan) == (
            "destructive-prune",
            "block",
            "block",
        )
        space.annotate({"presync/allow-revision": revision})
        until(lambda: space.wake("Kustomization") or LOSES_THE_CLAIM(space, uids), "the prune")
    flux.retire(space)


def test_a_switch_to_a_branch_that_lacks_the_switch_warns(flux):
    space, at = flux.space("branches"), Repository("branches")

    def sources(branch):
        spec = {"interval": "1h", "url": f"{flux.upstream.url}/git/branches", "ref": {"branch": branch}}
        gated = make("GitRepository", "shop", spec=spec, annotations={"presync/mode": "gate"})
        return gated, make("GitRepository", "shop-candidate", spec=spec)

    first = flux.upstream.commit(space.name, at.tree(*sources("main")))
    subprocess.run(["git", "-C", flux.upstream.directory / space.name, "branch", "release"], check=True)
    space.apply(*sources("main"), at.child("root"), manager="kustomize-controller")
    with flux.presync(space) as served:
        until(lambda: space.pin == first and space.is_settled(), "the first pin")
        switch = flux.upstream.commit(space.name, at.tree(*sources("release")))
        space.annotate({REQUESTED: switch}, name="shop-candidate")
        verdict = verdict_on(served, switch)
    assert verdict["decision"] == "warn"
    assert f"it will follow release@sha1:{first}" in str(verdict["unchecked"])
    flux.retire(space)


@pytest.mark.parametrize("name", REPORTED_LATE)
def test_a_report_that_comes_after_flux_gives_the_gates_verdict(flux, name, tmp_path):
    commit, space = COMMITS[name], flux.space(f"late-{name}")
    at, recording = Repository(space.name, flux.upstream), Recording(f"reports/{name}")
    first, last = commit.files(at)
    flux.upstream.commit(space.name, first)
    flux.follow_git(space)
    space.apply(at.child("root"))
    until(space.is_settled, "the first sync")
    uids = flux.bind_claims(space)
    with flux.gate(space, tmp_path, mode="report") as gate:
        recording.moment("before", space)
        flux.push(space, last, "shop")
        until(lambda: commit.then(space, uids), "Flux to be first")
        recording.moment("after", space)
        assert_verdict(commit, gate.judge().to_json())
    recording.save()
    flux.retire(space)


def test_after_a_restart_a_report_fetches_the_revision_that_the_history_names(flux, tmp_path):
    space, at = flux.space("restarted"), Repository("restarted")
    first, last = COMMITS["claim-pruned"].files(at)
    flux.upstream.commit(space.name, first)
    flux.follow_git(space)
    space.apply(at.child("root"))
    until(space.is_settled, "the first sync")
    uids = flux.bind_claims(space)
    with flux.gate(space, tmp_path, mode="report") as gate:
        flux.push(space, last, "shop")
        until(lambda: LOSES_THE_CLAIM(space, uids), "Flux to be first")
        assert rules(gate.restarted().judge()) == ["destructive-prune"]
    flux.retire(space)


def test_a_tag_that_moves_is_fetched_again(flux, tmp_path):
    space, at = flux.space("moved-tag"), Repository("moved-tag", flux.upstream)
    spec = {"interval": "1h", "chartRef": {"kind": "OCIRepository", "name": "chart"}, **NO_WAIT}
    app = make("HelmRelease", "shop", spec=spec)
    flux.upstream.commit(space.name, at.tree(at.pushed("1.0.0", chart(WEB)), app))
    flux.follow_git(space)
    space.apply(at.child("root"))
    until(space.is_settled, "the first sync")
    with flux.gate(space, tmp_path) as gate:
        latest = at.pushed("latest", chart(with_spec(WEB, replicas=-1), version="2.0.0"))
        revision = flux.push(space, at.tree(latest, app))
        assert rules(gate.judge()) == ["invalid-object"]
        at.pushed("latest", chart(MOVED_SELECTOR, version="2.0.0"))
        assert rules(gate.judge()) == ["immutable-field"]
        space.annotate({"presync/allow-revision": revision})
        gate.look()
    until(lambda: fails("immutable")(space, {}), "the failure")
    flux.retire(space)
