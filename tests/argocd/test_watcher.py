"""The count of syncs that finished with no verdict, on Applications that a real Argo CD wrote."""

import pytest

from presync.gates.argocd.poller import ApplicationPoller
from presync.model.paths import replaced
from tests.argocd.support import recordings
from tests.argocd.support.applications import Applications, application
from tests.support.service import open_service
from tests.support.verdicts import verdict

STATE = ("status", "operationState")
LATER = "2999-01-01T00:00:00Z"
HEALED = recordings.load("self-heal")["application"]
BARE = replaced(HEALED, (*STATE, "operation", "sync", "resources"), None)


@pytest.mark.parametrize(
    ("app", "name", "finished", "reason"),
    [
        (HEALED, "shop", LATER, "selective"),
        (recordings.load("apply-strategy")["application"], "shop", LATER, "apply-strategy"),
        (BARE, "shop", LATER, "no-hook"),
        (BARE, "dns", LATER, "exempt"),
        (BARE, "shop", "2020-01-01T00:00:00Z", None),
        (replaced(BARE, (*STATE, "operation", "sync", "dryRun"), True), "shop", LATER, None),
        (replaced(BARE, (*STATE, "phase"), "Running"), "shop", LATER, None),
        (recordings.load("sources")["ended"], "shop", LATER, None),
    ],
)
def test_a_sync_is_counted_once_by_its_reason(
    replay, namespace, tmp_path, monkeypatch, app, name, finished, reason
):
    monkeypatch.setenv("KUBECONFIG", str(replay.kubeconfig))
    with open_service(tmp_path, {"argocd": {"namespace": namespace, "exempt": ["dns"]}}) as service:
        watcher = ApplicationPoller(service)

        def counts():
            watcher.poll()
            samples = (sample for family in service.registry.collect() for sample in family.samples)
            total = "presync_argocd_ungated_syncs_total"
            return {sample.labels["reason"]: sample.value for sample in samples if sample.name == total}

        before = counts()
        stored = app | {"metadata": {"name": name, "namespace": namespace}}
        Applications(replay.plane, namespace).create(replaced(stored, (*STATE, "finishedAt"), finished))

        assert counts() == counts() == before | ({reason: before[reason] + 1} if reason else {})


def test_a_decision_is_retired_when_the_app_is_gone_or_in_sync_again(
    replay, namespace, tmp_path, monkeypatch
):
    monkeypatch.setenv("KUBECONFIG", str(replay.kubeconfig))
    statuses = {
        "reverted": {"sync": {"status": "Synced"}, "reconciledAt": LATER},
        "not-yet-compared": {"sync": {"status": "Synced"}, "reconciledAt": "2020-01-01T00:00:00Z"},
        "held": {"sync": {"status": "OutOfSync"}, "reconciledAt": LATER},
    }
    for name, status in statuses.items():
        Applications(replay.plane, namespace).create(
            application(name, "prod", home=namespace) | {"status": status}
        )
    with open_service(tmp_path, {"argocd": {"namespace": namespace}}) as service:
        for name in (*statuses, "deleted"):
            service.record(verdict("block", name), latest=True)
        service.record(verdict("block", "of-flux", engine="flux"), latest=True)

        ApplicationPoller(service).poll()

        assert {app.latest.app for app in service.history.apps()} == {"not-yet-compared", "held", "of-flux"}
