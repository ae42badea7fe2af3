"""Predictions beside the answers of a real API server."""

import json

import pytest

from presync.apiserver.schema import Types, builtin_types
from presync.apiserver.tables import builtin_catalog
from presync.config.clusters import ClusterSettings, StateSettings
from presync.model.objects import name_of
from presync.model.version import KubeVersion
from presync.state.client import ApiError
from presync.state.live import Cluster
from tests.support.differential.judge import Judge
from tests.support.differential.lives import ACTORS
from tests.support.differential.trial import Trial
from tests.support.objects import crd, cron_job
from tests.support.plane import control_plane
from tests.support.predictions import (
    POD,
    REPLACE,
    SERVER,
    edit,
    faults,
    in_prod,
    make,
    predict,
    shop_claim,
    shop_job,
    shop_service,
    shop_workload,
)
from tests.support.programs import BUILT_VERSIONS


@pytest.fixture(scope="module")
def still_plane():
    """Without controllers, nothing changes between a read and the apply that follows it."""
    with control_plane(controllers=False) as started:
        started.client.request("POST", "/api/v1/namespaces", body={"metadata": {"name": "prod"}})
        yield started


def test_generated_updates_get_the_servers_answer_and_the_object_that_it_stores(still_plane):
    assert_generated_updates_agree(still_plane)


@pytest.mark.engines
@pytest.mark.parametrize("version", BUILT_VERSIONS)
def test_generated_updates_agree_on_a_later_kubernetes(version):
    with control_plane(version, controllers=False) as plane:
        assert_generated_updates_agree(plane)


def assert_generated_updates_agree(plane):
    trial = Trial(plane)
    judge = Judge(trial.setting)
    for record in trial.play(200, seed=1):
        judge.hear(record)
    assert not judge.disagreements, json.dumps(judge.disagreements[:3], indent=1)
    assert all(judge.updates[actor, accepted] for actor in ACTORS for accepted in (True, False)), str(judge)


def with_pod(changes):
    return edit(shop_workload(), {f"{POD}.{path}": value for path, value in changes.items()})


def app(**fields):
    return with_pod({f"containers.0.{name}": value for name, value in fields.items()})


def named(manifest, name):
    return edit(manifest, {"metadata.name": name})


def shop_cron_job(schedule="@daily"):
    return in_prod(cron_job("shop", schedule=schedule, container={"name": "app", "image": "app:1"}))


def role(**rule):
    return make("rbac.authorization.k8s.io/v1", "Role", "a:B", rules=[rule])


def ingress(host="example.com", **route):
    route = {
        "path": "/",
        "pathType": "Prefix",
        "backend": {"service": {"name": "a", "port": {"number": 80}}},
        **route,
    }
    return make(
        "networking.k8s.io/v1", "Ingress", spec={"rules": [{"host": host, "http": {"paths": [route]}}]}
    )


#: A manifest, and the field for which it is refused as a create. None if it is accepted.
CREATES = [
    (edit(shop_workload(), {"spec.selector.matchLabels.app": "other"}), "selector"),
    (edit(shop_workload(), {"spec.selector": {}}), "selector"),
    (edit(shop_workload(), {"spec.selector": None}), "selector"),
    (edit(shop_workload(), {"metadata.labels": {"version": 1.2}}), "version"),
    (edit(shop_workload(), {"metadata.labels": {"version": "1.2+build"}}), "version"),
    (edit(shop_workload(), {"metadata.labels": {"version": "v" * 64}}), "version"),
    (edit(shop_workload(), {"metadata.labels": {"Example.com/a": ""}}), "Example.com/a"),
    (edit(shop_workload(), {"metadata.annotations": {"Example.com/a": ""}}), None),
    (edit(shop_workload(), {"spec.template.metadata.annotations": {"scrape": True}}), "scrape"),
    (edit(shop_workload(), {"spec.replicas": 2**31}), "replicas"),
    (shop_workload(strategy={"rollingUpdate": {"maxSurge": "200%"}}), None),
    (shop_workload(strategy={"rollingUpdate": {"maxUnavailable": "1"}}), "maxUnavailable"),
    (named(shop_workload(), "Shop"), "name"),
    (named(shop_workload(), "a.b"), None),
    (named(shop_workload("StatefulSet"), "a.b"), "name"),
    (named(shop_service(), "1st"), "name"),
    (named(shop_job(), "j" * 64), "name"),
    (named(shop_cron_job(), "c" * 53), "name"),
    (edit(shop_job(), {"metadata.name": None, "metadata.generateName": "j" * 70}), None),
    (edit(shop_job(), {f"{POD}.restartPolicy": None}), "restartPolicy"),
    (shop_job(selector={"matchLabels": {"app": "a"}}), "selector"),
    (shop_cron_job(schedule="0 0 * * * *"), "schedule"),
    (shop_cron_job(schedule="@every 1h30m"), None),
    (shop_cron_job(schedule="TZ=UTC 0 0 * * *"), "schedule"),
    (edit(shop_cron_job(), {"spec.jobTemplate.metadata": {"labels": {"a": "not valid"}}}), None),
    (with_pod({"containers": []}), "containers"),
    (with_pod({"restartPolicy": "Never"}), "restartPolicy"),
    (with_pod({"dnsPolicy": "None"}), "nameservers"),
    (with_pod({"imagePullSecrets": [{}]}), None),
    (with_pod({"tolerations": [{"effect": "NoSchedule"}]}), "operator"),
    (with_pod({"volumes": [{"name": "a", "configMap": {"name": "a", "defaultMode": 644}}]}), "defaultMode"),
    (with_pod({"volumes": [{"name": "a", "secret": {"optional": True}}]}), "secretName"),
    (with_pod({"volumes": [{"name": "a", "projected": {"sources": [{"secret": {"name": "a"}}]}}]}), None),
    (with_pod({"initContainers": [{"name": "app", "image": "a"}]}), "name"),
    (
        with_pod(
            {"initContainers": [{"name": "a", "image": "a", "restartPolicy": "Always", "lifecycle": {}}]}
        ),
        None,
    ),
    (
        with_pod({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {}}}}),
        "nodeSelectorTerms",
    ),
    (app(image=""), "image"),
    (app(image=" app:1"), None),
    (app(args="--verbose"), "args"),
    (app(args=["--port", 80]), 1),
    (app(args=[None]), None),
    (app(env=[{"name": "PORT", "value": 80}]), "value"),
    (app(env=[{"name": "A", "valueFrom": {}}]), "valueFrom"),
    (app(env=[{"name": "A", "valueFrom": {"secretKeyRef": {"key": "a"}}}]), "name"),
    (app(ports=[{"containerPort": 80, "name": "a-very-long-port-name"}]), "name"),
    (app(ports=[{"containerPort": "80"}]), "containerPort"),
    (app(readinessProbe={"periodSeconds": 5}), "readinessProbe"),
    (app(readinessProbe={"httpGet": {"port": "80"}}), "port"),
    (app(readinessProbe={"tcpSocket": {"port": 80}, "successThreshold": 2}), None),
    (app(livenessProbe={"tcpSocket": {"port": 80}, "successThreshold": 2}), "successThreshold"),
    (app(lifecycle={"preStop": {"sleep": {"seconds": 5}}}), None),
    (app(resources={"limits": {"memory": "1GB"}}), "memory"),
    (app(resources={"limits": {"gpu": 1}}), "gpu"),
    (app(resources={"limits": {"cpu": None}}), None),
    (app(resources={"limits": {"cpu": None}, "requests": {"cpu": 1}}), "cpu"),
    (app(resources={"requests": {"example.com/gpu": 1}}), "example.com/gpu"),
    (app(volumeMounts=[{"name": "missing", "mountPath": "/a"}]), "name"),
    (app(securityContext={"allowPrivilegeEscalation": False, "capabilities": {"add": ["SYS_ADMIN"]}}), None),
    (shop_service(ports=[]), "ports"),
    (shop_service(ports=[], clusterIP="None"), None),
    (shop_service(ports=[{"port": 80}, {"port": 81}]), "name"),
    (shop_service(ports=[{"port": 80, "targetPort": "80"}]), "targetPort"),
    (shop_service(ports=[{"port": 80, "nodePort": 30080}]), "nodePort"),
    (shop_service(clusterIP="none"), "clusterIP"),
    (shop_service(externalTrafficPolicy="Local"), "externalTrafficPolicy"),
    (shop_service(type="ExternalName", externalName="example.com."), None),
    (shop_service(loadBalancerIP="192.0.2.1"), None),
    (shop_claim(accessModes=[]), "accessModes"),
    (shop_claim("0"), "storage"),
    (make("v1", "ConfigMap", data={"debug": True}), "debug"),
    (make("v1", "ConfigMap", data={"a b": ""}), "a b"),
    (make("v1", "ConfigMap", data={".hidden": None}), None),
    (make("v1", "ConfigMap", data={"a": "x" * 2**20}), None),
    (make("v1", "ConfigMap", data={"a": "x" * 2**20, "b": "x"}), "data"),
    (make("v1", "Secret", data={"a": "not base64"}), "a"),
    (make("v1", "Secret", type="kubernetes.io/tls", data={"tls.crt": ""}), "tls.key"),
    (role(verbs=["get"], resources=["pods"]), "apiGroups"),
    (role(verbs=["get"], resources=["pods"], apiGroups=[""]), None),
    (ingress(pathType=None), "pathType"),
    (ingress(path="api"), "path"),
    (ingress(host="Example.com"), "host"),
    (ingress(host=""), None),
    (make("policy/v1", "PodDisruptionBudget", spec={"minAvailable": "1"}), "minAvailable"),
]


def test_a_create_is_refused_just_where_the_server_refuses_it(still_plane):
    catalog, wrong = builtin_catalog(KubeVersion(1, 34)), []
    for manifest, field in CREATES:
        url = catalog.exact(manifest["apiVersion"], manifest["kind"]).url("prod")
        try:
            answer = still_plane.client.request("POST", url, query={"dryRun": "All"}, body=manifest) and None
        except ApiError as error:
            answer = error.message
        refusals = predict(manifest, None, REPLACE).refusals
        if bool(answer) != (field is not None) or [(each.cause, each.path[-1]) for each in refusals] != (
            [("invalid", field)] if answer else []
        ):
            wrong.append((field, answer, refusals))
    assert not wrong


@pytest.mark.parametrize(
    ("manifest", "refused"),
    [
        (make("v1", "ServiceAccount", secrets=[{}]), True),
        (with_pod({"imagePullSecrets": [None]}), True),
        (with_pod({"imagePullSecrets": [{}]}), False),
        (with_pod({"tolerations": [{"operator": "Exists"}], "hostAliases": [{"ip": "192.0.2.1"}]}), False),
        (edit(shop_workload(), {"metadata.finalizers": [None]}), True),
    ],
)
def test_server_side_apply_needs_a_key_for_each_item_that_it_merges(still_plane, manifest, refused):
    done = still_plane.apply([manifest], "--server-side", "--dry-run=server", "--validate=false", check=False)
    assert ("associative list" in done.stderr) == bool(done.returncode) == refused, done.stderr
    assert [each.status for each in predict(manifest, None, SERVER).refusals] == [500] * refused


def test_server_side_apply_finds_repeats_inside_what_it_replaces_whole(still_plane):
    rules = {"x-kubernetes-validations": [{"rule": "true"}] * 2}
    code = {"action": "Restart", "exitCodes": {"operator": "In", "values": [1, 1]}}
    nested = {"properties": {"all": {"type": "array", "items": {"type": "string"} | rules}}}
    for manifest, refused in [
        (app(restartPolicy="Never", restartPolicyRules=[code]), True),
        (crd("example.com", **rules), True),
        (crd("example.com", **nested), False),
    ]:
        done = still_plane.apply([manifest], "--server-side", "--dry-run=server", check=False)
        assert ("duplicate entries" in done.stderr) == bool(done.returncode) == refused, done.stderr
        assert [each.status for each in predict(manifest, None, SERVER).refusals] == [500] * refused


@pytest.fixture(scope="module")
def state(still_plane):
    return Cluster(
        ClusterSettings(name="test", kubeconfig=still_plane.reader_kubeconfig), StateSettings()
    ).read()


def test_the_servers_own_objects_are_valid_and_already_in_normal_form(still_plane):
    kinds = "apiservices,clusterroles,clusterrolebindings,flowschemas,prioritylevelconfigurations,namespaces"
    objects = json.loads(still_plane.kubectl("get", kinds, "-o", "json").stdout)["items"]
    assert len(objects) > 100
    for obj in objects:
        prediction = predict(obj, None, REPLACE, strict=True)
        assert not prediction.refusals, name_of(obj)
        assert all(
            prediction.object[name] == obj[name] for name in obj.keys() - {"metadata", "status"} if obj[name]
        ), name_of(obj)


def test_the_table_describes_a_type_as_the_servers_openapi_does(state):
    table = builtin_types(34)
    served = Types.served(state.openapi("apps/v1"), table)

    def outline(schema):
        parts = schema.fields | ({"[]": schema.items} if schema.type == "array" else {})
        traits = schema.type, schema.zero, schema.list_type, schema.patch_key, schema.atomic_map
        return traits, {name: outline(part) for name, part in parts.items()}

    assert outline(served.of_kind("apps/v1", "StatefulSet")) == outline(
        table.of_kind("apps/v1", "StatefulSet")
    )


def test_kubectl_by_default_refuses_an_unknown_field(still_plane):
    manifest = shop_workload(replica=3)
    assert 'unknown field "replica"' in still_plane.apply([manifest], "--dry-run=server", check=False).stderr
    assert faults(predict(manifest, strict=True)) == [("invalid", "spec.replica")]
