import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from presync.model.paths import replaced
from tests.support.differential import custom
from tests.support.differential.lives import SUBJECTS
from tests.support.objects import storage_class
from tests.support.predictions import (
    APP,
    CLIENT,
    HELM,
    POD,
    REPLACE,
    SERVER,
    edit,
    faults,
    make,
    predict,
    server,
    shop_claim,
    shop_job,
    shop_service,
    shop_workload,
    stored,
)

DATABASE = shop_workload(
    "StatefulSet", volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": shop_claim()["spec"]}]
)
TEMPLATE_SIZE = "spec.volumeClaimTemplates.0.spec.resources.requests.storage"
SIZE = "spec.resources.requests.storage"
SEALED = make("v1", "Secret", immutable=True, stringData={"password": "hunter2"})


def fast_class(grows):
    return storage_class("fast", "a", allowVolumeExpansion=grows)


def bound(manifest, capacity="2Gi"):
    return stored(manifest) | {"status": {"phase": "Bound", "capacity": {"storage": capacity}}}


@pytest.mark.parametrize("method", [CLIENT, SERVER])
@pytest.mark.parametrize(
    ("manifest", "change", "path", "old", "new"),
    [
        (
            DATABASE,
            {TEMPLATE_SIZE: "3Gi"},
            "spec.volumeClaimTemplates[0].spec.resources.requests.storage",
            "2Gi",
            "3Gi",
        ),
        (shop_job(), {f"{APP}.image": "app:2"}, "spec.template.spec.containers[0].image", "app:1", "app:2"),
        (shop_job(), {"spec.parallelism": 2}, None, None, None),
        (shop_job(parallelism=2), {"spec.parallelism": None}, "spec.completions", None, 1),
        (DATABASE, {TEMPLATE_SIZE: 2147483648}, None, None, None),
        (shop_job(), {f"{APP}.imagePullPolicy": "IfNotPresent"}, None, None, None),
        (shop_job(suspend=True), {f"{POD}.nodeSelector": {"disk": "ssd"}}, None, None, None),
        (shop_service(), {"spec.clusterIP": "None"}, "spec.clusterIP", None, "None"),
        (shop_service(clusterIP="None"), {"spec.clusterIP": None}, None, None, None),
        (
            shop_service(clusterIP="None"),
            {"spec.clusterIP": None, "spec.type": "NodePort"},
            "spec.type",
            "ClusterIP",
            "NodePort",
        ),
        (SEALED, {"stringData.password": "hunter3"}, "data[password]", None, None),
        (SEALED, {"stringData": None, "data": {"password": "aHVudGVyMg=="}}, None, None, None),
    ],
)
def test_a_change_is_refused_once_at_its_smallest_path_or_accepted(manifest, change, path, old, new, method):
    prediction = predict(edit(manifest, change), stored(manifest, method), method)
    assert faults(prediction) == ([("immutable", path)] if path else [])
    assert [(each.old, each.new) for each in prediction.refusals] == ([(old, new)] if path else [])


@pytest.mark.parametrize(
    "change", [{"stringData.password": 12345678}, {"data": {"key": "hunter2!"}}, {"stringData": "hunter2"}]
)
def test_no_refusal_holds_a_secrets_value(change):
    refusals = predict(edit(SEALED, change)).refusals
    assert refusals
    assert "hunter2" not in repr(refusals)
    assert "12345678" not in repr(refusals)


def test_an_address_that_the_server_allocated_is_unchecked_where_it_is_not_known():
    prediction = predict(shop_service(clusterIP="10.96.0.9"), stored(shop_service()))
    assert not prediction.refusals
    assert "cluster IP" in prediction.unchecked[0]


def test_a_claim_grows_only_where_its_class_allows_and_the_sync_may_allow_it():
    live, grown = bound(shop_claim(storageClassName="fast")), shop_claim("3Gi", storageClassName="fast")
    assert faults(predict(grown, live, on=server(live=[fast_class(True)]))) == []
    (refusal,) = predict(grown, live, on=server(live=[fast_class(False)])).refusals
    assert refusal.status == 403
    assert (
        faults(predict(grown, live, on=server(live=[fast_class(False)], rendered=[fast_class(True)]))) == []
    )


def test_a_claim_from_a_plain_manifest_may_grow_unchecked_but_not_shrink():
    grown = predict(shop_claim("3Gi"), stored(shop_claim()))
    assert (faults(grown), len(grown.unchecked)) == ([], 1)
    assert faults(predict(shop_claim("1Gi"), stored(shop_claim()))) == [("immutable", SIZE)]


@pytest.mark.parametrize(("version", "refused"), [("1.29", True), ("1.34", False)])
def test_rules_follow_the_clusters_version(version, refused):
    on = server(version=version)
    assert (
        bool(predict(edit(DATABASE, {"spec.revisionHistoryLimit": 3}), stored(DATABASE), on=on).refusals)
        == refused
    )
    assert bool(predict(shop_claim("3Gi"), bound(shop_claim("5Gi")), on=on).refusals) == refused


def paths_of(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, item in children:
        if (*path, key) not in (("apiVersion",), ("kind",)):
            yield (*path, key)
            yield from paths_of(item, (*path, key))


JUNK = st.sampled_from(
    ["x", "", 0, -1, 1.5, 2**70, True, [], {}, [None], [[]], ["x"], [{}], {"x": None}, {"x": {}}]
)


@settings(max_examples=500, deadline=None, derandomize=True, database=None)
@given(st.randoms(use_true_random=True), st.sampled_from([CLIENT, SERVER, HELM, REPLACE]), JUNK)
def test_an_object_of_any_shape_gets_an_answer(random, method, junk):
    subject = random.choice(SUBJECTS)

    def manifest():
        slots = random.sample(list(subject.slots), 2)
        return edit(
            subject.manifest({slot: random.choice(subject.options(slot)) for slot in slots}),
            {"metadata.name": "a"},
        )

    def spoiled(obj):
        return replaced(obj, random.choice(list(paths_of(obj))), junk)

    definitions = list(custom.definitions((1, 34)))
    on = server(rendered=[spoiled(each) for each in definitions] if subject in custom.SUBJECTS else ())
    live = stored(manifest(), method, on=on)
    for new, old in [
        (spoiled(manifest()), None),
        (spoiled(manifest()), live),
        (manifest(), spoiled(live)),
        (manifest(), stored(spoiled(manifest()), method, on=on)),
    ]:
        assert predict(new, old, method, on=on, baseline=spoiled(manifest())).object["kind"] == subject.kind
