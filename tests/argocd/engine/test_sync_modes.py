"""In each sync mode, the hook gives its verdict, and then the sync goes ahead to show if that was right."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from presync.gates.argocd.hook.pod import hook_pod
from tests.argocd.support import recordings
from tests.argocd.support.applications import application, create_namespace
from tests.argocd.support.modes import MODES, assert_agrees, outcome, selected_modes, subject_uid

pytestmark = pytest.mark.engines


@pytest.fixture(scope="module")
def trials(engine, request):
    """The selected modes, several at a time, since most of a sync is waiting."""
    with ThreadPoolExecutor(8) as pool:
        yield {mode.name: pool.submit(try_out, engine, mode) for mode in selected_modes(request)}
        pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode.name)
def test_the_verdict_foretells_what_argo_cd_does(trials, mode):
    verdict, recording = trials[mode.name].result()
    recordings.keep(mode.namespace, recording)
    assert_agrees(mode, verdict, recording["outcome"])


def try_out(engine, mode):
    name = namespace = create_namespace(engine.plane, mode.namespace)
    repository = engine.repository(name)
    first = repository.commit({"app": mode.before})
    spec = {"source": repository.source("app"), "ignoreDifferences": list(mode.ignore)}
    engine.applications.create(application(name, namespace, **spec))
    installed = engine.sync(
        name, revision=first, syncOptions=[each for each in mode.options if "Side" in each]
    )
    assert installed["phase"] == "Succeeded", installed["message"]
    recording = {"before": engine.render(name, first)}
    if mode.drift:
        engine.plane.kubectl(*mode.drift, "-n", namespace)
    uid = subject_uid(engine, mode)

    second = repository.commit(
        {"app": [*mode.after, hook_pod(name, url=engine.service.url, image="presync")]}
    )
    engine.hooks.lenient.add(namespace)
    engine.hooks.observers[namespace] = lambda: recording.update(
        application=recordings.portable(engine.applications.get(name))
    )
    ended = engine.sync(name, revision=second, syncOptions=list(mode.options), **mode.operation)
    recording |= {
        "after": engine.render(name, second),
        "outcome": outcome(ended, uid, subject_uid(engine, mode)),
    }
    recording["message"] = ended["message"][:300]
    if namespace in engine.hooks.runs:
        return engine.service.get(
            f"/v1/verdicts/{engine.hooks.runs[namespace][-1].verdict_id}"
        ).json(), recording
    # Argo CD's own dry run comes before any hook. Ask as the hook would have.
    assert "(dry run)" in ended["message"], f"the hook never ran: {ended['message']}"
    reopened = engine.applications.patch(name, {"status": {"operationState": {"phase": "Running"}}})
    recording["application"] = recordings.portable(reopened)
    return engine.service.post("/v1/argocd/hook", json={"app": name}).json(), recording
