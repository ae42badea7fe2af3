"""Each commit of the table goes through `presync plan --live` and the gate, and then to Flux."""

from functools import partial

import pytest

from presync.gates.flux.scratch import Scratch
from presync.model.objects import name_of
from tests.flux.commits import COMMITS, Repository, assert_verdict
from tests.flux.engine import until
from tests.flux.objects import Space
from tests.flux.recording import Recording
from tests.flux.stage import planned

pytestmark = pytest.mark.engines


@pytest.fixture(scope="module")
def histories(flux, request):
    """Starts every selected commit's repository at once, so that the controllers work on all of them."""
    tests = (each for each in request.session.items if each.module is request.module)
    found = {}
    for name in (each.callspec.params["name"] for each in tests):
        space, at = flux.space(name), Repository(name, flux.upstream)
        found[name] = COMMITS[name].files(at)
        flux.upstream.commit(name, found[name][0])
        flux.follow_git(space)
        space.apply(at.child("root"), *(each for each in COMMITS[name].patches.values() if "kind" in each))
    return found


@pytest.fixture
def answers(flux, monkeypatch):
    """Gives a recording, which gets each scratch source as source-controller left it."""
    recording, real = Recording(""), Scratch._await

    def recorded(self, created):
        try:
            return real(self, created)
        finally:
            recording.answer(
                Space(flux.plane, created["metadata"]["namespace"]).get(created["kind"], name_of(created))
            )

    monkeypatch.setattr(Scratch, "_await", recorded)
    return recording


@pytest.mark.parametrize("name", COMMITS)
def test_the_verdict_is_what_flux_then_does(flux, histories, answers, name, tmp_path):
    commit, space = COMMITS[name], Space(flux.plane, name)
    *earlier, last = histories[name]
    until(space.is_settled, "the first sync")
    for files in earlier[1:]:
        flux.push(space, files, "shop")
        until(partial(commit.then, space, {}) if commit.failing else space.is_settled, "the next sync")
    uids = flux.bind_claims(space)
    for (kind, own), patch in commit.patches.items():
        space.patch(kind, own, patch)
    kubeconfig = flux.plane.account(name, commit.rights) if commit.rights else flux.kubeconfig
    with flux.gate(space, tmp_path, kubeconfig) as gate:
        until(partial(commit.then, space, {}) if commit.failing else space.is_settled, "calm")
        first, revision = space.pin, flux.push(space, last)
        answers.name = f"commits/{name}"
        answers.moment("offered", space)
        assert_verdict(commit, planned(flux.upstream.directory / name, flux, kubeconfig, tmp_path))
        verdict = gate.judge()
        assert_verdict(commit, verdict.to_json())
        assert space.pin == (first if verdict.holds() else revision)
        if verdict.holds():
            space.annotate({"presync/allow-revision": revision})
            gate.judge()
    assert space.pin == revision

    def has_happened():
        # New values and new includes take effect only at an interval.
        for kind in ("HelmRelease", "GitRepository", "Kustomization"):
            space.wake(kind)
        return commit.then(space, uids)

    until(has_happened, "what the verdict foresaw")
    answers.save()
    flux.retire(space)
