"""What differs before Argo CD 3.5. The tests with the real 2.14 show the same outcomes."""

import json

import pytest

from presync.engines.argocd.versions import ArgocdVersion
from tests.argocd.support import recordings
from tests.argocd.support.applications import ARGOCD_TOKEN, Applications, create_namespace, presync_config
from tests.argocd.support.modes import CHANGED_MODES, SSA, assert_agrees
from tests.argocd.support.recordings import recorded_api
from tests.support.objects import config_map, with_meta
from tests.support.service import serve


@pytest.fixture(scope="module")
def old(replay):
    """A service whose Argo CD says that it is 2.14, and tracks by annotation as the recordings do."""
    with recorded_api() as api:
        api.is_version("v2.14.21+206a6ee")
        config = presync_config(replay.kubeconfig, url=api.url, namespace="old-argocd")
        settings = {"application.resourceTrackingMethod": "annotation"}
        create_namespace(replay.plane, "old-argocd")
        replay.plane.apply([config_map("argocd-cm", data=settings)], "-n", "old-argocd")
        with serve(
            config=config, kubeconfig=replay.kubeconfig, env={"PRESYNC_ARGOCD_TOKEN": ARGOCD_TOKEN}
        ) as service:
            yield api, service


@pytest.mark.parametrize("mode", CHANGED_MODES, ids=lambda mode: mode.name)
def test_the_verdict_follows_the_version_that_argo_cd_reports(replay, old, mode):
    api, service = old
    name = create_namespace(replay.plane, f"old-{mode.name}")
    text = json.dumps(recordings.load(mode.namespace)).replace(mode.namespace, name)
    recording = json.loads(text.replace("appNamespace=argocd", "appNamespace=old-argocd"))
    replay.install(recording["before"], name, *["--server-side"] * (SSA in mode.options))
    Applications(replay.plane, "old-argocd").put(with_meta(recording["application"], namespace="old-argocd"))
    api.add(recording["after"])

    assert_agrees(mode, service.post("/v1/argocd/hook", json={"app": name}).json(), mode.outcome)


@pytest.mark.parametrize(
    ("text", "tracking", "reconciles"),
    [
        ("v2.14.21+206a6ee", "label", True),
        ("3.0", "annotation", True),
        ("v3.3.12", "annotation", True),
        ("3.3", "annotation", False),
        ("v3.4.4-rc1", "annotation", True),
        ("v3.4.5", "annotation", False),
    ],
)
def test_a_release_has_its_own_defaults(text, tracking, reconciles):
    version = ArgocdVersion.parse(text)
    assert (version.default_tracking, version.reconciles_roles_server_side) == (tracking, reconciles)
