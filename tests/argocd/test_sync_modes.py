"""Each sync mode, replayed: the verdict must foretell what the real Argo CD did."""

import pytest

from tests.argocd.support import recordings
from tests.argocd.support.applications import create_namespace
from tests.argocd.support.modes import MODES, SSA, assert_agrees


@pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode.name)
def test_the_verdict_foretells_what_argo_cd_did(replay, mode):
    recording = recordings.load(mode.namespace)
    namespace = create_namespace(replay.plane, mode.namespace)
    replay.install(recording["before"], namespace, *["--server-side"] * (SSA in mode.options))
    if mode.drift:
        replay.plane.kubectl(*mode.drift, "-n", namespace)
    replay.applications.put(recording["application"])
    replay.api.add(recording["after"])

    verdict = replay.ask(namespace, replay.token(namespace)).json()

    assert_agrees(mode, verdict, recording["outcome"])
