"""The validation of the built-in kinds that are no workloads, beside a real API server's."""

import pytest

from presync.apiserver.tables import builtin_catalog
from presync.model.paths import replaced, spell
from presync.model.version import KubeVersion
from presync.state.client import ApiError
from tests.support.full_objects import OBJECTS
from tests.support.objects import manifest, with_meta
from tests.support.plane import control_plane
from tests.support.predictions import CLIENT, REPLACE, edit, faults, predict, server, stored

BLOCK = "spec.ingress.0.from.0.ipBlock"
ROUTE = "spec.rules.0.http.paths.0"
SCALE_UP = "spec.behavior.scaleUp"
LIMIT = "spec.limits.0"
TERM = "spec.nodeAffinity.required.nodeSelectorTerms.0"
HOOK = "webhooks.0"
FLOW = "spec.rules.0"
QUEUING = "spec.limited.limitResponse.queuing"

#: An object, a field, a value that the server takes there, and one that it refuses.
CASES = [
    ("service", "spec.ports.0.appProtocol", "kubernetes.io/h2c", ""),
    ("service", "spec.externalIPs.0", "2001:db8::1", "127.0.0.1"),
    ("service", "spec.loadBalancerSourceRanges.0", " 10.0.0.0/8", "10.0.0.1"),
    ("service", "spec.loadBalancerClass", "internal", "a b"),
    ("service", "spec.sessionAffinityConfig.clientIP.timeoutSeconds", 86400, 86401),
    ("plain service", "spec.clusterIP", "None", "none"),
    ("alias", "spec.internalTrafficPolicy", "Local", ""),
    ("endpoints", "subsets.0.addresses.0.ip", "10.1.2.3", "169.254.0.1"),
    ("endpoints", "subsets.0.ports.0.port", 65535, 0),
    ("slice", "endpoints.0.addresses.0", "10.1.2.3", "2001:db8::1"),
    ("slice", "endpoints.0.hostname", None, ""),
    ("ingress", "spec.ingressClassName", None, ""),
    ("ingress", "spec.rules.0.host", "*.example.com", "192.0.2.1"),
    ("ingress", "spec.tls.0.hosts.0", "example.com", ""),
    ("ingress", "spec.tls.0.secretName", "", "Tls"),
    ("ingress", f"{ROUTE}.path", "/a/", "/a//b"),
    ("ingress", f"{ROUTE}.backend.service.port.number", 65535, 65536),
    ("ingress class", "spec.controller", "k8s.io/ingress-nginx", "nginx"),
    ("ingress class", "spec.parameters.namespace", "other", None),
    ("network policy", f"{BLOCK}.cidr", "0.0.0.0/0", "10.1.0.0"),
    ("network policy", f"{BLOCK}.except.0", "10.1.0.0/17", "10.1.0.0/16"),
    ("network policy", "spec.ingress.0.from.1", {"podSelector": {}}, {}),
    ("network policy", "spec.ingress.0.ports.0.endPort", 80, 79),
    ("network policy", "spec.egress.0.ports.0.port", 53, "53"),
    ("network policy", "spec.policyTypes.0", "Egress", "ingress"),
    ("autoscaler v1", "spec.minReplicas", 5, 0),
    ("autoscaler v1", "spec.targetCPUUtilizationPercentage", None, 0),
    ("autoscaler", "spec.metrics.0.resource.target.averageUtilization", 200, 0),
    ("autoscaler", "spec.metrics.1.containerResource.name", "memory", "gpu"),
    ("autoscaler", "spec.metrics.2.pods.metric.name", "a b", "a/b"),
    ("autoscaler", "spec.metrics.2.pods.metric.selector.matchLabels.app", "not a label", 1),
    ("autoscaler", "spec.metrics.3.external.target.averageValue", "1m", "0"),
    ("autoscaler", f"{SCALE_UP}.policies", None, []),
    ("autoscaler", f"{SCALE_UP}.policies.0.periodSeconds", 1800, 1801),
    ("autoscaler", f"{SCALE_UP}.stabilizationWindowSeconds", 0, 3601),
    ("budget", "spec.unhealthyPodEvictionPolicy", "AlwaysAllow", ""),
    ("budget", "metadata.name", "Any_Name", "a%b"),
    ("role", "rules.0.nonResourceURLs", [], ["/healthz"]),
    ("cluster role", "rules.0.apiGroups", [], [""]),
    ("cluster role", "aggregationRule.clusterRoleSelectors", [{}], []),
    ("binding", "subjects.0.apiGroup", "", "rbac.authorization.k8s.io"),
    ("binding", "subjects.0.name", "a.b", "system:shop"),
    ("binding", "roleRef.name", "a" * 5000, "a/b"),
    ("cluster binding", "subjects.0.namespace", "other", ""),
    ("ssh secret", "data.ssh-privatekey", "Yg==", ""),
    ("namespace", "spec.finalizers.0", "kubernetes", "cleanup"),
    ("quota", "spec.hard.pods", "0", "1500m"),
    ("quota", "spec.hard.gpu", None, "1"),
    ("quota", "spec.scopes.0", "BestEffort", "Everything"),
    ("quota", "spec.scopeSelector.matchExpressions.0.values", ["low"], []),
    ("limit range", f"{LIMIT}.defaultRequest.cpu", "500m", "501m"),
    ("limit range", f"{LIMIT}.maxLimitRequestRatio.cpu", "10", "11"),
    ("limit range", "spec.limits.1.type", "example.com/disk", "Container"),
    ("claim", "spec.dataSourceRef.name", "Any Name", ""),
    ("volume", "spec.csi.driver", "Disk.Example.com", "example.com/disk"),
    ("volume", "spec.csi.nodePublishSecretRef.namespace", "other", None),
    ("volume", "spec.flexVolume", None, {"driver": "a"}),
    ("local volume", "spec.local.path", "/a..b", "/a/../b"),
    ("iscsi volume", "spec.iscsi.iqn", "eui.0123456789abcdef", "iqn.example"),
    ("storage class", "reclaimPolicy", "", "Recycle"),
    ("storage class", "volumeBindingMode", None, ""),
    ("storage class", "provisioner", "Example.com/Disk", "a/b/c"),
    ("storage class", "allowedTopologies.0.matchLabelExpressions.0.values", ["a", "b"], []),
    ("driver", "spec.tokenRequests.0.expirationSeconds", None, 599),
    ("capacity", "capacity", "0", "-1"),
    ("attachment", "spec.source.persistentVolumeName", "b", ""),
    ("priority", "metadata.name", "systems", "system-shop"),
    ("runtime", "overhead.podFixed.cpu", "0", "-1"),
    ("runtime", "overhead.podFixed.hugepages-2Mi", "4Mi", "3Mi"),
    ("runtime", "scheduling.tolerations.0.operator", "", "Gt"),
    ("lease", "spec.renewTime", "2024-01-01T00:00:00.000000Z", "2024-01-01T00:00:00Z"),
    ("lease", "spec.leaseDurationSeconds", None, 0),
    ("flow schema", "spec.matchingPrecedence", 0, 1),
    ("flow schema", f"{FLOW}.subjects.0.serviceAccount.name", "*", "a*"),
    ("flow schema", f"{FLOW}.resourceRules.0.verbs", ["*"], ["*", "get"]),
    ("flow schema", f"{FLOW}.nonResourceRules.0.nonResourceURLs.0", "/*", "/a*"),
    ("priority level", f"{QUEUING}.handSize", 10, 11),
    ("validating webhooks", f"{HOOK}.name", "a.b.c", "example.com"),
    ("validating webhooks", f"{HOOK}.sideEffects", "NoneOnDryRun", "Some"),
    ("validating webhooks", f"{HOOK}.timeoutSeconds", 30, 31),
    ("validating webhooks", f"{HOOK}.admissionReviewVersions", ["v2", "v1beta1"], ["v2"]),
    ("validating webhooks", f"{HOOK}.clientConfig.service.path", "/a/", "check"),
    ("validating webhooks", f"{HOOK}.rules.0.resources", ["pods", "*"], ["*", "pods"]),
    ("mutating webhooks", f"{HOOK}.clientConfig.url", "https://127.0.0.1/a?", "http://127.0.0.1/a"),
    ("mutating webhooks", f"{HOOK}.rules.0.operations.0", "*", "PATCH"),
]
#: An object, a field, a value, and the minor versions that take it.
BY_VERSION = [
    ("network policy", f"{BLOCK}.cidr", "10.1.2.3/16", range(29, 36)),
    ("service", "spec.externalIPs.0", "010.1.2.3", range(29, 36)),
    ("endpoints", "subsets.0.addresses.0.ip", "::ffff:10.1.2.3", range(29, 36)),
    ("plain service", "spec.trafficDistribution", "PreferSameZone", (29, 30, *range(34, 38))),
    ("ingress", f"{ROUTE}.backend.service.name", "1shop", range(36, 38)),
    ("autoscaler", "spec.scaleTargetRef.apiVersion", None, range(29, 34)),
    ("autoscaler", "spec.minReplicas", 0, (37,)),
    ("local volume", f"{TERM}.matchExpressions.0.values.0", "a b", range(29, 33)),
    ("priority level", "spec.limited.nominalConcurrencyShares", 0, range(30, 38)),
]


def _collection(obj, namespace, version):
    """The object in `namespace` if its kind has one, and the URL that creates it."""
    api_version = obj["apiVersion"]
    resource = builtin_catalog(KubeVersion.parse(version)).exact(api_version, obj["kind"])
    root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
    if resource.namespaced:
        return with_meta(obj, namespace=namespace), f"{root}/namespaces/{namespace}/{resource.plural}"
    return obj, f"{root}/{resource.plural}"


def _is_accepted(plane, method, url, obj):
    try:
        plane.client.request(method, url, query={"dryRun": "All"}, body=obj)
    except ApiError as error:
        if error.status not in (400, 422):
            raise
        return False
    return True


def _create(plane, namespace, obj):
    """Whether the server takes the object, and the paths at which presync refuses it."""
    obj, url = _collection(obj, namespace, plane.version)
    prediction = predict(obj, on=server(version=plane.version))
    assert not prediction.unchecked
    return _is_accepted(plane, "POST", url, obj), [path for _, path in faults(prediction)]


def _spelled(field):
    return spell(tuple(int(part) if part.isdigit() else part for part in field.split(".")))


@pytest.fixture(scope="module")
def shared_namespace(plane):
    return plane.new_namespace()


@pytest.mark.parametrize("name", OBJECTS)
def test_a_full_object_is_accepted(plane, shared_namespace, name):
    assert _create(plane, shared_namespace, OBJECTS[name]) == (True, [])


@pytest.mark.parametrize(("name", "field", "good", "bad"), CASES, ids=lambda value: str(value)[:60])
def test_a_field_is_refused_where_the_server_refuses_it(plane, shared_namespace, name, field, good, bad):
    assert _create(plane, shared_namespace, edit(OBJECTS[name], {field: good})) == (True, [])
    accepted, paths = _create(plane, shared_namespace, edit(OBJECTS[name], {field: bad}))
    assert not accepted
    assert _spelled(field) in paths


def _assert_version_rules(plane, namespace):
    minor = KubeVersion.parse(plane.version).minor
    for name, field, value, minors in BY_VERSION:
        accepted, paths = _create(plane, namespace, edit(OBJECTS[name], {field: value}))
        assert (accepted, not paths) == (minor in minors, minor in minors), field
    bare = with_meta(edit(OBJECTS["storage class"], {"parameters": None}), name=namespace)
    _, url = _collection(bare, namespace, plane.version)
    live = plane.client.request("POST", url, body=bare)
    emptied = live | {"parameters": {}}
    refusals = predict(emptied, live, REPLACE, on=server(version=plane.version)).refusals
    assert _is_accepted(plane, "PUT", f"{url}/{namespace}", emptied) == (not refusals) == (minor >= 36)
    plane.client.request("DELETE", f"{url}/{namespace}")


def test_the_rules_that_depend_on_the_version(plane, namespace):
    _assert_version_rules(plane, namespace)


@pytest.mark.engines
@pytest.mark.parametrize("version", ["1.29", "1.35", "1.36", "1.37"])
def test_the_rules_of_other_versions(version):
    with control_plane(version, controllers=False) as plane:
        _assert_version_rules(plane, plane.new_namespace())


@pytest.mark.parametrize(
    ("name", "field", "value", "change"),
    [
        ("network policy", f"{BLOCK}.cidr", "10.1.2.3/16", {"spec.ingress.0.ports": None}),
        ("service", "spec.externalIPs.0", "010.1.2.3", {"spec.selector.app": "other"}),
        ("endpoints", "subsets.0.addresses.0.ip", "010.1.2.3", {"metadata.labels": {"a": "b"}}),
        ("autoscaler", "spec.scaleTargetRef.apiVersion", None, {"spec.scaleTargetRef.name": "other"}),
        ("ingress", "spec.tls.0.secretName", "Tls", {"spec.tls.0.secretName": "Other"}),
        ("validating webhooks", f"{HOOK}.sideEffects", "Unknown", {f"{HOOK}.sideEffects": "Some"}),
    ],
)
def test_what_an_older_server_let_in_may_stay(name, field, value, change):
    old, newest = edit(OBJECTS[name], {field: value}), server(version="1.37")
    assert faults(predict(edit(old, change), on=newest))
    assert not faults(predict(edit(old, change), stored(old, on=newest), on=newest))


@pytest.mark.parametrize(("text", "refused"), [("{}", False), ("null", False), ("", True), ("[]", True)])
def test_a_pull_secret_must_hold_a_json_object(plane, shared_namespace, text, refused):
    secret = replaced(OBJECTS["pull secret"], ("stringData", ".dockerconfigjson"), text)
    expected = ["data[.dockerconfigjson]"] if refused else []
    assert _create(plane, shared_namespace, secret) == (not refused, expected)


@pytest.mark.parametrize(
    ("change", "paths"),
    [
        ({}, []),
        ({"spec.version": "v2"}, ["metadata.name"]),
        ({"spec.versionPriority": None}, ["spec.versionPriority"]),
        ({"spec.caBundle": "YQ=="}, ["spec.insecureSkipTLSVerify"]),
        ({"spec.service.namespace": ""}, ["spec.service.namespace"]),
    ],
)
def test_an_api_service_is_validated(change, paths):
    """No test server is given an APIService, which could make it dial out."""
    spec = {
        "group": "example.com",
        "version": "v1",
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
        "insecureSkipTLSVerify": True,
        "service": {"namespace": "shop", "name": "api"},
    }
    obj = manifest("apiregistration.k8s.io/v1", "APIService", "v1.example.com", spec=spec)
    assert [path for _, path in faults(predict(edit(obj, change)))] == paths


@pytest.mark.parametrize(
    ("name", "prefix", "refused"),
    [("config map", "Shop_", True), ("lease", "Shop_", False), ("role", "a/b", True), ("role", ".", True)],
)
def test_only_some_kinds_judge_a_generate_name_in_full_on_update(plane, namespace, name, prefix, refused):
    obj, url = _collection(OBJECTS[name], namespace, plane.version)
    live = plane.client.request("POST", url, body=obj)
    changed = with_meta(live, generateName=prefix)
    assert _is_accepted(plane, "PUT", f"{url}/shop", changed) is not refused
    assert bool(predict(changed, live, REPLACE).refusals) is refused


def test_the_scope_selector_of_a_quota_may_change():
    changed = edit(OBJECTS["quota"], {"spec.scopeSelector.matchExpressions.0.values": ["low"]})
    assert faults(predict(changed, stored(OBJECTS["quota"]))) == []


def test_a_kind_without_rules_is_unchecked_only_when_it_changes():
    device_class = manifest("resource.k8s.io/v1", "DeviceClass", "gpu", spec={})
    changed = edit(device_class, {"spec.selectors": [{"cel": {"expression": "true"}}]})
    live = stored(device_class)
    (reason,) = predict(device_class).unchecked
    assert "DeviceClass" in reason
    assert predict(changed, live).unchecked == (reason,)
    assert predict(device_class, live, CLIENT).unchecked == ()
    assert predict(device_class, stored(device_class, REPLACE), REPLACE).unchecked == ()
