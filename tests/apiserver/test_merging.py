import json

import pytest

from presync.model.objects import LAST_APPLIED, clone, dig
from tests.support.predictions import (
    APP,
    CLIENT,
    HELM,
    REPLACE,
    SERVER,
    claim,
    edit,
    faults,
    make,
    predict,
    server,
    service,
    stored,
    workload,
)

TWO_LABELS = edit(workload(), {"spec.selector.matchLabels.tier": "web"})
HTTP, TCP = ({f"{APP}.livenessProbe": {handler: {"port": 80}}} for handler in ("httpGet", "tcpSocket"))


def container(obj):
    return obj["spec"]["template"]["spec"]["containers"][0]


def shared_with(live, other):
    return edit(
        live,
        {"metadata.managedFields": live["metadata"]["managedFields"] + other["metadata"]["managedFields"]},
    )


@pytest.mark.parametrize("method", [CLIENT, SERVER, HELM, REPLACE])
@pytest.mark.parametrize(
    "manifest", [workload(strategy={"type": "RollingUpdate"}), service(), claim("2048Mi")]
)
def test_an_unchanged_manifest_leaves_the_live_object_as_it_is(manifest, method):
    live = edit(stored(manifest, method), {"metadata.uid": "1", "status.conditions": [{"type": "Ready"}]})
    prediction = predict(manifest, live, method, baseline=manifest)
    assert prediction.object is live
    assert not prediction.refusals


@pytest.mark.parametrize("method", [CLIENT, SERVER, HELM, REPLACE])
def test_neither_the_manifest_nor_the_live_object_is_modified(method):
    manifest, live = edit(workload(), TCP), stored(edit(workload(), HTTP), method)
    copies = clone([manifest, live])
    predict(manifest, live, method)
    assert [manifest, live] == copies


@pytest.mark.parametrize("method", [CLIENT, SERVER, HELM])
def test_a_field_goes_only_if_the_same_hand_had_set_it(method):
    before, after = edit(workload(), HTTP), edit(workload(), TCP)
    ours = predict(after, stored(before, method), method, baseline=before)
    assert not ours.refusals
    assert "httpGet" not in container(ours.object)["livenessProbe"]
    theirs = predict(after, stored(before, REPLACE, "kubectl-create"), method)
    assert faults(theirs) == [("merge", "spec.template.spec.containers[0].livenessProbe.tcpSocket")]


def test_a_selector_merges_by_key_client_side_and_is_replaced_server_side():
    live = stored(TWO_LABELS, REPLACE, "kubectl-create")
    assert faults(predict(workload(), live, CLIENT)) == []
    (refusal,) = predict(workload(), live, SERVER).refusals
    assert (refusal.path, refusal.old, refusal.new) == (
        ("spec", "selector", "matchLabels", "tier"),
        "web",
        None,
    )


def test_only_a_client_side_patch_clears_the_defaulted_rolling_update():
    recreate = workload(strategy={"type": "Recreate"})
    assert faults(predict(recreate, stored(workload()), CLIENT)) == []
    assert faults(predict(recreate, stored(workload(), SERVER), SERVER)) == [
        ("merge", "spec.strategy.rollingUpdate")
    ]


def test_a_field_that_another_manager_also_applies_stays():
    scaled = workload(replicas=3)
    live = shared_with(stored(scaled, SERVER), stored(scaled, SERVER, "other"))
    assert predict(workload(), live, SERVER).object["spec"]["replicas"] == 3
    assert predict(workload(), live, SERVER, absorbs=("oth*",)).object["spec"]["replicas"] == 1


def test_another_managers_field_is_a_conflict_or_a_takeover():
    live = stored(workload(replicas=3), SERVER, "autoscaler")
    refused = predict(workload(replicas=2), live, SERVER, force_conflicts=False)
    assert faults(refused) == [("conflict", "spec.replicas")]
    forced = predict(workload(replicas=2), live, SERVER)
    assert not forced.refusals
    assert [(each.old, each.new, "autoscaler" in each.detail) for each in forced.takeovers] == [(3, 2, True)]


def test_kubectl_moves_from_client_to_server_side_without_conflict_and_drops_what_it_had_applied():
    live = stored(workload(replicas=3, paused=True), CLIENT, "kubectl-client-side-apply")
    prediction = predict(workload(replicas=2), live, SERVER, "kubectl", force_conflicts=False)
    assert not prediction.refusals
    assert "paused" not in prediction.object["spec"]
    assert (
        json.loads(dig(prediction.object, "metadata", "annotations", LAST_APPLIED))["spec"]["replicas"] == 2
    )


def test_two_variables_of_one_name_fail_server_side_only():
    manifest = edit(workload(), {f"{APP}.env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]})
    assert faults(predict(manifest, None, CLIENT)) == []
    assert faults(predict(manifest, None, SERVER)) == [("invalid", "spec.template.spec.containers[0].env[1]")]


def test_an_unknown_field_is_refused_when_strict_or_server_side_and_otherwise_dropped():
    manifest = workload(replica=3)
    assert "replica" not in predict(manifest).object["spec"]
    assert faults(predict(manifest)) == []
    assert (
        faults(predict(manifest, strict=True))
        == faults(predict(manifest, None, SERVER))
        == [("invalid", "spec.replica")]
    )


def test_a_field_that_a_newer_cluster_may_have_is_unchecked():
    prediction = predict(workload(novelty=1), on=server(version="1.99"), strict=True)
    assert not prediction.refusals
    assert "spec.novelty" in prediction.unchecked[0]


def test_a_large_object_fits_only_without_the_last_applied_annotation():
    manifest = make("v1", "ConfigMap", data={"page": "<" * 50_000})
    assert faults(predict(manifest)) == [("invalid", f"metadata.annotations[{LAST_APPLIED}]")]
    assert faults(predict(manifest, None, SERVER)) == []


def test_a_trimmed_live_object_is_read_with_its_defaults():
    live = edit(workload("StatefulSet"), {"metadata.uid": "1"})
    assert faults(predict(workload("StatefulSet", podManagementPolicy="OrderedReady"), live)) == []
    assert faults(predict(workload("StatefulSet", podManagementPolicy="Parallel"), live)) == [
        ("immutable", "spec.podManagementPolicy")
    ]


def test_missing_managed_fields_are_a_conflict_in_a_cluster_and_unchecked_in_a_file():
    live, scaled = (
        edit(stored(workload(replicas=3), SERVER), {"metadata.managedFields": None}),
        workload(replicas=2),
    )
    in_cluster = predict(scaled, live, SERVER, on=server(complete=True), force_conflicts=False)
    assert faults(in_cluster) == [("conflict", "spec.replicas")]
    in_file = predict(scaled, live, SERVER, force_conflicts=False)
    assert not in_file.refusals
    assert "managedFields" in in_file.unchecked[0]


def test_dropping_one_of_two_ports_with_the_same_number_drops_both_client_side():
    tcp, udp = {"name": "dns-tcp", "port": 53}, {"name": "dns", "port": 53, "protocol": "UDP"}
    both, one = service(ports=[tcp, udp]), service(ports=[udp | {"name": "only"}])
    assert faults(predict(one, stored(both))) == [("merge", "spec.ports")]
    assert faults(predict(one, stored(both, SERVER), SERVER)) == []
