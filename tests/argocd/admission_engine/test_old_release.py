"""Argo CD 2.14, whose version presync learns from its API."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from presync.model.objects import dig
from tests.argocd.support.applications import HOME
from tests.argocd.support.engine import argo_cd
from tests.argocd.support.gated import GOOD, HARMS, App
from tests.argocd.support.modes import OLD_MODES, assert_agrees, outcome, selected_modes, subject_uid
from tests.argocd.support.story import RELEASES, SELF_HEALING, ready_pods, settled
from tests.support.kubelet import kubelet
from tests.support.pasting import printed_commands

pytestmark = pytest.mark.engines


@pytest.fixture(scope="module")
def engine():
    with argo_cd(admission=True, old=True) as started:
        yield started


@pytest.fixture(scope="module")
def trials(engine, request):
    with ThreadPoolExecutor(6) as pool:
        yield {mode.name: pool.submit(try_out, engine, mode) for mode in selected_modes(request)}
        pool.shutdown(cancel_futures=True)


def try_out(engine, mode):
    app = App(engine, mode.namespace, mode.before, ignoreDifferences=list(mode.ignore))
    engine.refresh(app.name)
    _, installed = app.try_sync(
        revision=app.first, syncOptions=[each for each in mode.options if "Side" in each]
    )
    assert installed["phase"] == "Succeeded", installed["message"]
    if mode.drift:
        engine.plane.kubectl(*mode.drift, "-n", app.name)
    uid, second = subject_uid(engine, mode), app.commit(mode.after)
    engine.refresh(app.name)
    verdict, ended = app.try_sync(revision=second, syncOptions=list(mode.options), **mode.operation)
    return verdict, outcome(ended, uid, subject_uid(engine, mode))


@pytest.mark.parametrize("mode", OLD_MODES, ids=lambda mode: mode.name)
def test_the_verdict_foretells_what_it_does(trials, mode):
    assert_agrees(mode, *trials[mode.name].result())


@pytest.mark.parametrize("harm", HARMS)
def test_an_automated_sync_is_held_under_label_tracking(engine, harm):
    bad, rule = HARMS[harm]
    app = App(engine, f"automated-{harm}", GOOD, SELF_HEALING).installed().with_data()
    before = app.objects()

    assert f"block[{rule}]" in app.held(app.commit(bad))
    assert app.objects() == before
    claim = engine.plane.client.get(f"/api/v1/namespaces/{app.name}/persistentvolumeclaims/data")
    assert dig(claim, "metadata", "labels", "app.kubernetes.io/instance") == app.name


def test_the_printed_remedy_keeps_the_pods(engine):
    plane = engine.plane
    with kubelet(plane, "shop"):
        app = App(engine, "shop", RELEASES[0], SELF_HEALING)
        plane.kubectl("annotate", "application", "shop", "-n", HOME, f"presync/allow-revision={app.first}")
        engine.refresh("shop")
        app.installed()
        settled(plane, "shop")
        pods, second = ready_pods(plane, "shop"), app.commit(RELEASES[1])

        commands, after = printed_commands(app.held(second))
        plane.run(commands)

        assert app.ended(second)["phase"] == "Succeeded"
        plane.run(after)
        settled(plane, "shop")
        assert ready_pods(plane, "shop") == pods
