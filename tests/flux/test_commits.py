"""The table of commits, against the cluster as the real controllers had left it."""

import pytest

from presync.store.records import Search
from tests.flux.commits import COMMITS, REPORTED_LATE, Repository, assert_verdict
from tests.flux.recording import load, restore
from tests.flux.stage import planned


@pytest.mark.parametrize("name", COMMITS)
def test_the_gate_and_a_plan_give_the_verdict(stage, flux_kubeconfig, name, tmp_path):
    commit, recording = COMMITS[name], f"commits/{name}"
    stage.move_to(name)
    restore(stage.plane, stage.upstream, recording, "offered")
    kubeconfig = stage.plane.account(name, commit.rights) if commit.rights else flux_kubeconfig
    stage.restart(clusters=[{"name": "in-cluster", "kubeconfig": kubeconfig}])
    first = stage.pin
    with stage.source_controller(answers=load(recording).get("answers", ())):
        stage.look()

    assert_verdict(commit, stage.verdicts[0].to_json())
    assert (stage.pin == first) == (commit.decision in ("block", "error"))
    if not commit.fetches:
        for files in commit.files(Repository(name)):
            stage.upstream.commit(name, files)
        assert_verdict(commit, planned(stage.upstream.directory / name, stage, kubeconfig, tmp_path))


@pytest.mark.parametrize("name", REPORTED_LATE)
def test_a_report_that_comes_after_flux_gives_the_gates_verdict(stage, name):
    stage.move_to(f"late-{name}")
    restore(stage.plane, stage.upstream, f"reports/{name}", "before", only="GitRepository")
    stage.look()
    restore(stage.plane, stage.upstream, f"reports/{name}", "after")
    stage.look()

    assert_verdict(COMMITS[name], stage.verdicts[0].to_json())
    assert not any(record.held for record in stage.service.history.records(Search()))
