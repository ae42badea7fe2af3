import tempfile
from pathlib import Path

import pytest

from presync.engines.kubectl import KubectlApplier
from tests.support.apps import INSTANCE, from_cluster, summary
from tests.support.checks import offline, online
from tests.support.objects import claim, config_map, crd, job, manifest, service, with_meta, workload
from tests.support.programs import eventually

SHOP = {"app": "shop"}
SERVER = SHOP | {"component": "server"}
WIDGETS, WIDGET = crd("example.com"), manifest("example.com/v1", "Widget", "one", spec={})
NAMESPACE = manifest("v1", "Namespace", "archive")


def volume(policy):
    source = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
    return manifest("v1", "PersistentVolume", "disk", spec=source | {"persistentVolumeReclaimPolicy": policy})


def database(selects=SHOP, **fields):
    return workload("db", selects, SERVER, kind="StatefulSet", volumeClaimTemplates=[claim()], **fields)


DELETES = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}


@pytest.mark.parametrize(
    ("old", "new", "severity", "effect"),
    [
        (workload("web", SHOP, SERVER), workload("web", SERVER), "block", "all its Pods stop"),
        (workload("web", SHOP, SERVER, replicas=0), workload("web", SERVER), "warn", "is lost"),
        (database(**DELETES), database(SERVER, **DELETES), "block", "deletes its claims"),
        (claim(), claim(volumeMode="Block"), "block", "the data on it"),
        (job(image="a"), job(image="b"), "warn", "runs again"),
        (
            service("web", SHOP, clusterIP="10.0.0.1"),
            service("web", SHOP, clusterIP="None"),
            "warn",
            "cut off",
        ),
    ],
    ids=["serving", "scaled down", "stateful", "claim", "job", "service"],
)
def test_force_gives_one_finding_in_place_of_the_refusal(old, new, severity, effect):
    (finding,) = offline([new], [old], applier=KubectlApplier(force=True)).findings
    assert (finding.rule, finding.severity) == ("destructive-replace", severity)
    assert effect in finding.message


def test_a_forced_selector_change_gets_the_remedy_that_keeps_the_pods():
    verdict = offline(
        [workload("web", SERVER)], [workload("web", SHOP, SERVER)], applier=KubectlApplier(force=True)
    )
    assert "--cascade=orphan" in verdict.findings[0].remedy.commands[0]


@pytest.mark.parametrize(
    ("pruned", "others", "severity"),
    [
        (claim(), [], "block"),
        (claim(volumeName="disk"), [volume("Retain")], "warn"),
        (volume("Delete"), [], "block"),
        (volume("Retain"), [], "warn"),
        (database(**DELETES), [], "block"),
        (database(), [], None),
        (NAMESPACE, [with_meta(claim(), namespace="archive")], "block"),
        (NAMESPACE, [], "warn"),
        (WIDGETS, [WIDGET], "block"),
        (WIDGETS, [], "warn"),
        (config_map("old"), [], None),
    ],
)
def test_pruning_blocks_where_data_goes(pruned, others, severity):
    live = [with_meta(pruned, labels={INSTANCE: "shop"}), *map(from_cluster, others)]
    findings = summary(offline([config_map()], live, applier=KubectlApplier(app="shop", prune=True)))
    assert findings == ([(severity, "destructive-prune", pruned["metadata"]["name"])] if severity else [])
    assert summary(offline([config_map()], live, applier=KubectlApplier(app="shop"))) == []


def test_a_claim_is_not_safe_on_a_volume_that_the_same_sync_stops_retaining():
    live = [
        with_meta(each, labels={INSTANCE: "shop"}) for each in (claim(volumeName="disk"), volume("Retain"))
    ]
    verdict = offline([volume("Delete")], live, applier=KubectlApplier(app="shop", prune=True))
    assert summary(verdict) == [("block", "destructive-prune", "data")]


def test_a_released_volume_loses_its_data_with_its_retention(plane, namespace):
    def kept(policy):
        # The controller itself deletes a host path, if that is under /tmp.
        spec = volume(policy)["spec"] | {"hostPath": {"path": str(data)}, "claimRef": former}
        return manifest("v1", "PersistentVolume", namespace, spec=spec)

    former = {"namespace": namespace, "name": "gone", "uid": "00000000-0000-4000-8000-000000000000"}
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        (data := Path(directory, "data")).mkdir()
        plane.apply([kept("Retain")])
        path = f"/api/v1/persistentvolumes/{namespace}"
        eventually(lambda: plane.client.get(path)["status"]["phase"] == "Released", "the release")

        assert online(plane, [kept("Retain")], namespace)["findings"] == []
        (finding,) = online(plane, [kept("Delete")], namespace)["findings"]
        assert (finding["severity"], finding["rule"]) == ("block", "destructive-prune")
        plane.apply([kept("Delete")])
        eventually(lambda: not data.exists(), "the deletion of the data")
