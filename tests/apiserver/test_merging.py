import json

import pytest

from presync.model.objects import LAST_APPLIED, clone, dig
from tests.support.predictions import (
    APP,
    CLIENT,
    HELM,
    REPLACE,
    SERVER,
    edit,
    faults,
    make,
    predict,
    server,
    shop_claim,
    shop_service,
    shop_workload,
    stored,
)

TWO_LABELS = edit(shop_workload(), {"spec.selector.matchLabels.tier": "web"})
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
    "manifest", [shop_workload(strategy={"type": "RollingUpdate"}), shop_service(), shop_claim("2048Mi")]
)
def test_an_unchanged_manifest_leaves_the_live_object_as_it_is(manifest, method):
    live = edit(stored(manifest, method), {"metadata.uid": "1", "status.conditions": [{"type": "Ready"}]})
    prediction = predict(manifest, live, method, baseline=manifest)
    assert prediction.object is live
    assert not prediction.refusals


@pytest.mark.parametrize("method", [CLIENT, SERVER, HELM, REPLACE])
def test_neither_the_manifest_nor_the_live_object_is_modified(method):
    manifest, live = edit(shop_workload(), TCP), stored(edit(shop_workload(), HTTP), method)
    copies = clone([manifest, live])
    predict(manifest, live, method)
    assert [manifest, live] == copies


@pytest.mark.parametrize("method", [CLIENT, SERVER, HELM])
def test_a_field_goes_only_if_the_same_hand_had_set_it(method):
    before, after = edit(shop_workload(), HTTP), edit(shop_workload(), TCP)
    ours = predict(after, stored(before, method), method, baseline=before)
    assert not ours.refusals
    assert "httpGet" not in container(ours.object)["livenessProbe"]
    theirs = predict(after, stored(before, REPLACE, "kubectl-create"), method)
    assert faults(theirs) == [("merge", "spec.template.spec.containers[0].livenessProbe.tcpSocket")]


def test_a_selector_merges_by_key_client_side_and_is_replaced_server_side():
    live = stored(TWO_LABELS, REPLACE, "kubectl-create")
    assert faults(predict(shop_workload(), live, CLIENT)) == []
    (refusal,) = predict(shop_workload(), live, SERVER).refusals
    assert (refusal.path, refusal.old, refusal.new) == (
        ("spec", "selector", "matchLabels", "tier"),
        "web",
        None,
    )


def test_only_a_client_side_patch_clears_the_defaulted_rolling_update():
    recreate = shop_workload(strategy={"type": "Recreate"})
    assert faults(predict(recreate, stored(shop_workload()), CLIENT)) == []
    assert faults(predict(recreate, stored(shop_workload(), SERVER), SERVER)) == [
        ("merge", "spec.strategy.rollingUpdate")
    ]


def test_a_field_that_another_manager_also_applies_stays():
    scaled = shop_workload(replicas=3)
    live = shared_with(stored(scaled, SERVER), stored(scaled, SERVER, "other"))
    assert predict(shop_workload(), live, SERVER).object["spec"]["replicas"] == 3
    assert predict(shop_workload(), live, SERVER, absorbs=("oth*",)).object["spec"]["replicas"] == 1


def test_another_managers_field_is_a_conflict_or_a_takeover():
    live = stored(shop_workload(replicas=3), SERVER, "autoscaler")
    refused = predict(shop_workload(replicas=2), live, SERVER, force_conflicts=False)
    assert faults(refused) == [("conflict", "spec.replicas")]
    forced = predict(shop_workload(replicas=2), live, SERVER)
    assert not forced.refusals
    assert [(each.old, each.new, "autoscaler" in each.detail) for each in forced.takeovers] == [(3, 2, True)]


def test_kubectl_moves_from_client_to_server_side_without_conflict_and_drops_what_it_had_applied():
    live = stored(shop_workload(replicas=3, paused=True), CLIENT, "kubectl-client-side-apply")
    prediction = predict(shop_workload(replicas=2), live, SERVER, "kubectl", force_conflicts=False)
    assert not prediction.refusals
    assert "paused" not in prediction.object["spec"]
    assert (
        json.loads(dig(prediction.object, "metadata", "annotations", LAST_APPLIED))["spec"]["replicas"] == 2
    )


def test_two_variables_of_one_name_fail_server_side_only():
    manifest = edit(
        shop_workload(), {f"{APP}.env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]}
    )
    assert faults(predict(manifest, None, CLIENT)) == []
    assert faults(predict(manifest, None, SERVER)) == [("invalid", "spec.template.spec.containers[0].env[1]")]


def test_an_unknown_field_is_refused_when_strict_or_server_side_and_otherwise_dropped():
    manifest = shop_workload(replica=3)
    assert "replica" not in predict(manifest).object["spec"]
    assert faults(predict(manifest)) == []
    assert (
        faults(predict(manifest, strict=True))
        == faults(predict(manifest, None, SERVER))
        == [("invalid", "spec.replica")]
    )


def test_a_field_that_a_newer_cluster_may_have_is_unchecked():
    prediction = predict(shop_workload(novelty=1), on=server(version="1.99"), strict=True)
    assert not prediction.refusals
    assert "spec.novelty" in prediction.unchecked[0]


def test_a_large_object_fits_only_without_the_last_applied_annotation():
    manifest = make("v1", "ConfigMap", data={"page": "<" * 50_000})
    assert faults(predict(manifest)) == [("invalid", f"metadata.annotations[{LAST_APPLIED}]")]
    assert faults(predict(manifest, None, SERVER)) == []


def test_a_trimmed_live_object_is_read_with_its_defaults():
    live = edit(shop_workload("StatefulSet"), {"metadata.uid": "1"})
    assert faults(predict(shop_workload("StatefulSet", podManagementPolicy="OrderedReady"), live)) == []
    assert faults(predict(shop_workload("StatefulSet", podManagementPolicy="Parallel"), live)) == [
        ("immutable", "spec.podManagementPolicy")
    ]


def test_missing_managed_fields_are_a_conflict_in_a_cluster_and_unchecked_in_a_file():
    live, scaled = (
        edit(stored(shop_workload(replicas=3), SERVER), {"metadata.managedFields": None}),
        shop_workload(replicas=2),
    )
    in_cluster = predict(scaled, live, SERVER, on=server(complete=True), force_conflicts=False)
    assert faults(in_cluster) == [("conflict", "spec.replicas")]
    in_file = predict(scaled, live, SERVER, force_conflicts=False)
    assert not in_file.refusals
    assert "managedFields" in in_file.unchecked[0]


def test_dropping_one_of_two_ports_with_the_same_number_drops_both_client_side():
    tcp, udp = {"name": "dns-tcp", "port": 53}, {"name": "dns", "port": 53, "protocol": "UDP"}
    both, one = shop_service(ports=[tcp, udp]), shop_service(ports=[udp | {"name": "only"}])
    assert faults(predict(one, stored(both))) == [("merge", "spec.ports")]
    assert faults(predict(one, stored(both, SERVER), SERVER)) == []
