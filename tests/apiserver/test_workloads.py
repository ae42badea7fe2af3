"""Pods and the kinds that make them, with presync's answer beside the real server's."""

import itertools
import json

import pytest
import urllib3

from presync.apiserver.builtin import groups
from presync.apiserver.schema import builtin_types
from presync.model.paths import differences, spell
from presync.model.version import NEWEST_MEASURED
from tests.support.plane import control_plane
from tests.support.pod_specimens import broken_templates, broken_workloads, merged, workload
from tests.support.predictions import APP, POD, REPLACE, edit, faults, predict, server

APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/app"
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
DATABASE = workload(
    "StatefulSet", spec={"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": CLAIM}]}
)
SCHEDULES = (
    *(
        "0 0 * * 7",
        "0 0 * * 6",
        "0 0 * * SUN-sat",
        "0 0 * * sat-sun",
        "60 * * * *",
        "* 24 * * *",
        "* * 0 * *",
    ),
    *(
        "* * 31 feb *",
        "* * * 13 *",
        "*/0 * * * *",
        "*/90 * * * *",
        "5/2 * * * *",
        "1-2-3 * * * *",
        "? ? ? ? ?",
    ),
    *("*-x * * * *", "1,,2, * * * *", ", * * * *", "+1 * * * *", "-1 * * * *", "*/1/2 * * * *", "*/ * * * *"),
    *("* * L * *", "* * * * 1#2", "* * * * * *", " 0\t0 * * * ", "@reboot", "@Daily", "@daily ", " @daily"),
    *("@midnight", "@every 1h30m", "@every 1d", "@every .5s", "@every 0", "@every 1", "@every -1h", "@every"),
    *("@every 9999999h", "TZ=UTC 0 0 * * *", "CRON_TZ=Etc/UTC @daily"),
)
ZONES = (
    "Europe/Paris",
    "europe/paris",
    "UTC",
    "utc",
    "Local",
    "",
    "CET",
    "PST",
    "Etc/GMT+1",
    "UTC+1",
    "Europe",
)


class Pair:
    """A real API server, and presync's model of one of its version."""

    def __init__(self, plane):
        self._plane = plane
        self._pool = urllib3.PoolManager(
            ca_certs=str(plane.ca), headers={"Authorization": f"Bearer {plane.token}"}
        )
        self._model = server(version=plane.version, complete=True)
        self._names = (f"n{number}" for number in itertools.count())
        self.minor = int(plane.version.partition(".")[2])

    def _send(self, method, obj, suffix=""):
        group = "api/v1" if obj["apiVersion"] == "v1" else f"apis/{obj['apiVersion']}"
        url = f"{self._plane.server}/{group}/namespaces/default/{obj['kind'].lower()}s{suffix}"
        response = self._pool.request(method, url, json=obj)
        return response.status < 300, json.loads(response.data)

    def store(self, obj, status=None):
        accepted, live = self._send("POST", merged(obj, {"metadata": {"name": next(self._names)}}))
        if accepted and status:
            accepted, live = self._send(
                "PUT", live | {"status": status}, f"/{live['metadata']['name']}/status"
            )
        assert accepted, live["message"]
        return live

    def answer(self, obj, live=None):
        """Whether the server accepts a create or a replace, once presync has been seen to say the same."""
        name = {"name": live["metadata"]["name"]} if live else {}
        obj = merged(obj, {"metadata": {"namespace": "default", **name}})
        method, suffix = ("PUT", f"/{name['name']}") if live else ("POST", "")
        accepted, real = self._send(method, obj, f"{suffix}?dryRun=All")
        prediction = predict(obj, live, REPLACE, on=self._model)
        assert accepted != bool(prediction.refusals), (obj, real.get("message"), faults(prediction))
        assert not prediction.unchecked
        if accepted and obj["kind"] in ("Pod", "PodTemplate"):
            part = "spec" if obj["kind"] == "Pod" else "template"
            paths = [spell(path) for path, _, _ in differences(real[part], prediction.object[part])]
            assert [path for path in paths if not path.endswith("creationTimestamp")] == [], obj
        return accepted


@pytest.fixture(scope="module", params=["1.34", pytest.param("1.37", marks=pytest.mark.engines)])
def pair(request):
    with control_plane(request.param, controllers=False) as plane:
        yield Pair(plane)


def sample(pairs, stride):
    """Every valid object, and some of the broken ones."""
    return [(old, new) for index, (old, new) in enumerate(pairs) if old is new or index % stride == 0]


@pytest.mark.parametrize(("kind", "stride"), [("PodTemplate", 3), ("StatefulSet", 31)])
def test_a_pod_spec_with_one_field_changed_gets_the_servers_answer(pair, kind, stride):
    answers = {
        (old is new, pair.answer(workload(kind, new)))
        for old, new in sample(broken_templates(pair.minor), stride)
    }
    assert answers == {(True, True), (False, True), (False, False)}


def test_a_workload_with_one_field_changed_gets_the_servers_answer(pair):
    answers = {(old is new, pair.answer(new)) for old, new in sample(broken_workloads(), 3)}
    assert answers == {(True, True), (False, True), (False, False)}


def test_a_new_pod_is_completed_as_the_server_does_it(pair):
    assert all(pair.answer(workload("Pod", new)) for old, new in broken_templates(pair.minor) if old is new)
    confined = {"securityContext": {"appArmorProfile": {"type": "RuntimeDefault"}}}
    contrary = {"metadata": {"annotations": {APP_ARMOR: "unconfined"}}, "spec": confined}
    assert pair.answer(workload("Pod", contrary))
    assert not pair.answer(workload("Deployment", contrary))


def test_schedules_and_time_zones_get_the_servers_answer(pair):
    schedules = {each: pair.answer(workload("CronJob", spec={"schedule": each})) for each in SCHEDULES}
    zones = {each: pair.answer(workload("CronJob", spec={"timeZone": each})) for each in ZONES}
    assert (schedules["0 0 * * 7"], schedules["0 0 * * 6"]) == (False, True)
    assert (zones["europe/paris"], zones["Europe/Paris"]) == (False, True)


@pytest.mark.parametrize(
    ("change", "accepted"),
    [
        ({f"{POD}.volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": ""}}]}, True),
        ({f"{POD}.volumes": [{"name": "other", "persistentVolumeClaim": {"claimName": ""}}]}, False),
        ({f"{POD}.hostname": "No_Label", f"{POD}.subdomain": "a.b"}, True),
        ({f"{APP}.volumeDevices": [{"name": "data", "devicePath": "/a"}]}, True),
        ({f"{APP}.volumeMounts": [{"name": "other", "mountPath": "/a"}]}, False),
    ],
)
def test_a_stateful_sets_template_is_judged_as_its_controller_completes_it(pair, change, accepted):
    assert pair.answer(edit(DATABASE, change)) is accepted
    assert pair.answer(edit(DATABASE, change), pair.store(DATABASE)) is accepted


@pytest.mark.parametrize(
    ("status", "is_held"),
    [
        (None, (True, True)),
        ({"startTime": "2020-01-01T00:00:00Z"}, (False, False)),
        (
            {"startTime": "2020-01-01T00:00:00Z", "conditions": [{"type": "Suspended", "status": "True"}]},
            (False, True),
        ),
        ({"active": 1}, (True, False)),
    ],
)
def test_what_may_change_in_a_suspended_job_depends_on_its_status_and_the_version(pair, status, is_held):
    live = pair.store(workload("Job", spec={"suspend": True}), status)
    is_new = pair.minor >= 36
    assert pair.answer(edit(live, {f"{POD}.nodeSelector": {"a": "b"}}), live) is is_held[is_new]
    resized = edit(live, {f"{APP}.resources": {"limits": {"cpu": "1"}}})
    assert pair.answer(resized, live) is (is_new and is_held[is_new])
    assert not pair.answer(edit(live, {f"{APP}.image": "b"}), live)


@pytest.mark.parametrize(
    ("time", "accepted"), [("", False), ("2020-01-01", False), ("2020-01-01T00:00:00Z", True)]
)
def test_a_creation_timestamp_must_be_a_time(pair, time, accepted):
    stamped = {"metadata": {"creationTimestamp": time}}
    assert pair.answer(workload("Deployment", **stamped)) is accepted
    assert pair.answer(workload("Deployment", stamped)) is accepted


@pytest.mark.parametrize(("metadata", "accepted"), [({"labels": {}}, True), ({"finalizers": []}, False)])
def test_an_ephemeral_claim_takes_only_labels_and_annotations(pair, metadata, accepted):
    volume = {"name": "a", "ephemeral": {"volumeClaimTemplate": {"metadata": metadata, "spec": CLAIM}}}
    assert pair.answer(workload("Deployment", {"spec": {"volumes": [volume]}})) is accepted


def test_a_pods_app_armor_annotation_is_immutable(pair):
    live = pair.store(workload("Pod"))
    assert pair.answer(merged(live, {"metadata": {"annotations": {"a": "b"}}}), live)
    assert not pair.answer(merged(live, {"metadata": {"annotations": {APP_ARMOR: "unconfined"}}}), live)


def in_cluster(obj):
    """As a server with other gates, or an older one, would have stored it."""
    obj = merged(obj, {"metadata": {"namespace": "default"}})
    return predict(obj, on=server(version="1.37")).object


TERM = {
    "topologyKey": "a",
    "labelSelector": {"matchExpressions": [{"key": "a", "operator": "In", "values": ["a b"]}]},
}


@pytest.mark.parametrize(
    ("kind", "version", "flaw", "other"),
    [
        (
            "Deployment",
            "1.31",
            {f"{APP}.env": [{"name": "1"}]},
            {f"{APP}.env": [{"name": "2"}, {"name": "1"}]},
        ),
        (
            "Deployment",
            "1.32",
            {f"{POD}.dnsConfig": {"searches": ["_a"]}},
            {f"{POD}.dnsConfig.searches": ["."]},
        ),
        (
            "Deployment",
            "1.34",
            {f"{APP}.resources": {"limits": {"cpu": "1", "hugepages-2Mi": "3Mi"}}},
            {f"{APP}.resources.limits.hugepages-2Mi": "5Mi"},
        ),
        (
            "Deployment",
            "1.34",
            {f"{POD}.affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [TERM]}}},
            {f"{POD}.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution": [TERM, TERM]},
        ),
        (
            "StatefulSet",
            "1.34",
            {f"{APP}.ports": [{"containerPort": 0}]},
            {f"{APP}.imagePullPolicy": "Often"},
        ),
    ],
)
def test_what_the_server_tolerates_in_a_live_object_is_refused_only_in_a_new_one(kind, version, flaw, other):
    on, flawed = server(version=version), edit(in_cluster(workload(kind)), flaw)
    assert faults(predict(flawed, on=on))
    assert faults(predict(edit(flawed, other), in_cluster(flawed), REPLACE, on=on)) == []


def test_a_gated_field_is_neither_kept_nor_validated_unless_the_live_object_uses_it():
    on, plain = server(version="1.32"), in_cluster(workload("Deployment"))
    policy = {"resourceName": "cpu", "restartPolicy": "NotRequired"}
    wrong = edit(plain, {f"{APP}.resizePolicy": [policy | {"resourceName": "gpu"}]})
    dropped = predict(wrong, plain, REPLACE, on=on)
    assert (faults(dropped), dropped.object) == ([], plain)
    using = in_cluster(
        edit(plain, {f"{POD}.initContainers": [{"name": "b", "image": "a", "resizePolicy": [policy]}]})
    )
    refused = [path for _, path in faults(predict(wrong, using, REPLACE, on=on))]
    assert refused == ["spec.template.spec.containers[0].resizePolicy[0].resourceName"]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_change_to_an_alpha_field_that_the_live_object_has_is_unchecked(kind):
    live = edit(in_cluster(workload(kind)), {f"{APP}.lifecycle": {"stopSignal": "SIGTERM"}})
    changed = predict(edit(live, {f"{APP}.lifecycle.stopSignal": "SIGINT"}), live, REPLACE)
    assert changed.unchecked == ("presync does not validate the alpha field lifecycle.stopSignal",)
    assert predict(edit(live, {f"{APP}.args": ["a"]}), live, REPLACE).unchecked == ()


def test_a_time_zone_that_only_some_servers_have_is_unchecked():
    prediction = predict(
        merged(in_cluster(workload("CronJob")), {"spec": {"timeZone": "posix/Europe/Paris"}})
    )
    assert (faults(prediction), prediction.unchecked) == ([], ("only some API servers know its time zone",))


@pytest.mark.parametrize("table", ["REQUIRED", "ENUMS", "CHOICES", "NOT_NEGATIVE", "SYNTAX", "CHECKS"])
def test_no_module_hides_the_row_of_another(table):
    names = [name for module in groups._MODULES for name in getattr(module, table, {})]
    assert sorted(names) == sorted(groups.gathered(table))


def test_each_enforced_enum_is_in_the_tables():
    types = builtin_types(NEWEST_MEASURED.minor)
    for type_name, names in groups.gathered("ENUMS").items():
        assert all(types.named(f"io.k8s.api.{type_name}").fields[name].raw["enum"] for name in names)
