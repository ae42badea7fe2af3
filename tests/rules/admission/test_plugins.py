"""Each built-in admission plugin's answer, beside that of a real API server."""

import pytest

from presync.model.objects import dig, group_kind_of
from presync.state.client import ApiError
from tests.support.admission import bare_pod, limit_range, quota, service_account, sized
from tests.support.objects import claim, config_map, deployment, manifest, secret, service, storage_class
from tests.support.programs import eventually

GPU = "example.com/gpu"
DEFAULT_CLASS = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
CLASSES = [
    manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=1000),
    manifest("scheduling.k8s.io/v1", "PriorityClass", "usual", value=10, globalDefault=True),
    manifest("node.k8s.io/v1", "RuntimeClass", "plain", handler="runc"),
    manifest(
        "node.k8s.io/v1",
        "RuntimeClass",
        "heavy",
        handler="kata",
        overhead={"podFixed": {"cpu": "250m"}},
        scheduling={"nodeSelector": {"pool": "kata"}},
    ),
    storage_class("usual", metadata=DEFAULT_CLASS),
]


def cpu(request=None, limit=None, **container):
    return sized(request and {"cpu": request}, limit and {"cpu": limit}, **container)


def init(request=None, limit=None, **fields):
    return [{"name": "init", "image": "init:1", **cpu(request, limit, **fields)}]


def of_class(operator, *values):
    scope = {"scopeName": "PriorityClass", "operator": operator, "values": list(values)}
    return quota({"pods": 0}, scopeSelector={"matchExpressions": [scope]})


def near(**term):
    terms = [{"topologyKey": "zone", **term}]
    return {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


def mounting(name):
    return bare_pod(serviceAccountName="app", volumes=[{"name": "keys", "secret": {"secretName": name}}])


def ports(count, **spec):
    listed = [{"name": f"p{number}", "port": 80 + number} for number in range(count)]
    return service("web", {"app": "web"}, ports=listed, **spec)


STRICT = {"annotations": {"kubernetes.io/enforce-mountable-secrets": "true"}}
NO_NODE_PORTS = ports(2, type="LoadBalancer")
NO_NODE_PORTS["spec"]["allocateLoadBalancerNodePorts"] = False

#: What the namespace holds, what the server then accepts, and what it refuses.
CASES = {
    "a container's bounds": (
        [limit_range(min={"cpu": "100m"}, max={"cpu": 1})],
        [bare_pod(), bare_pod(cpu("100m", "1000m"))],
        [bare_pod(cpu("99m")), bare_pod(cpu(limit="1001m")), bare_pod(initContainers=init(limit=2))],
    ),
    "a default limit": (
        [limit_range(default={"cpu": "500m", GPU: 1})],
        [bare_pod(cpu("500m")), bare_pod(sized({GPU: 1})), bare_pod(cpu(limit=2))],
        [bare_pod(cpu("501m")), bare_pod(sized({GPU: 2}))],
    ),
    "a ratio": (
        [limit_range(maxLimitRequestRatio={"cpu": "1.5"})],
        [bare_pod(cpu("200m", "300m")), bare_pod(cpu(limit=1))],
        [bare_pod(cpu("200m", "301m")), bare_pod(cpu("200m")), bare_pod()],
    ),
    "a Pod's bounds": (
        [limit_range("Pod", max={"cpu": 1})],
        [bare_pod(cpu(limit=1), initContainers=init(limit=1)), bare_pod(resources={"limits": {"cpu": 1}})],
        [bare_pod(cpu(limit=1), initContainers=init(limit="1m", restartPolicy="Always")), bare_pod()],
    ),
    "a claim's bounds": (
        [limit_range("PersistentVolumeClaim", min={"storage": "1Gi"}, max={"storage": "2Gi"})],
        [claim(size="2048Mi")],
        [claim(size="1G"), claim(size="2049Mi")],
    ),
    "accounts": (
        [service_account(metadata=STRICT, secrets=[{"name": "listed"}])],
        [bare_pod(serviceAccountName="default"), mounting("listed")],
        [bare_pod(serviceAccountName="absent"), bare_pod(serviceAccount="absent"), mounting("other")],
    ),
    "priorities": (
        [],
        [
            bare_pod(priority=10),
            bare_pod(priorityClassName="high", priority=1000),
            bare_pod(priorityClassName="system-node-critical"),
        ],
        [
            bare_pod(priority=0),
            bare_pod(priorityClassName="absent"),
            bare_pod(priorityClassName="high", preemptionPolicy="Never"),
        ],
    ),
    "runtime classes": (
        [],
        [bare_pod(runtimeClassName="heavy", overhead={"cpu": "0.25"}, nodeSelector={"pool": "kata"})],
        [
            bare_pod(runtimeClassName="absent"),
            bare_pod(runtimeClassName="plain", overhead={"cpu": 1}),
            bare_pod(runtimeClassName="heavy", nodeSelector={"pool": "other"}),
        ],
    ),
    "requests": (
        [quota({"cpu": 1, f"requests.{GPU}": 1}), bare_pod(cpu("500m"), name="running")],
        [
            bare_pod(cpu(limit="500m"), initContainers=init("500m")),
            bare_pod(cpu("250m"), runtimeClassName="heavy"),
            bare_pod(resources={"requests": {"cpu": "500m"}}),
        ],
        [
            bare_pod(cpu("501m")),
            bare_pod(cpu("251m"), runtimeClassName="heavy"),
            bare_pod(cpu("1m"), initContainers=init()),
            bare_pod(sized({"cpu": "1m"}, {GPU: 2})),
        ],
    ),
    "requests from a LimitRange": (
        [quota({"limits.cpu": 1}), limit_range(default={"cpu": "600m"})],
        [bare_pod()],
        [bare_pod(initContainers=init(restartPolicy="Always"))],
    ),
    "best effort": (
        [quota({"pods": 0}, scopes=["BestEffort", "NotTerminating"])],
        [bare_pod(cpu("1m"))],
        [bare_pod(), bare_pod(sized({"ephemeral-storage": "1Gi"}))],
    ),
    "deadlines": (
        [quota({"pods": 0}, scopes=["Terminating"])],
        [bare_pod()],
        [bare_pod(activeDeadlineSeconds=9)],
    ),
    "the default priority": ([of_class("In", "usual")], [bare_pod(priorityClassName="high")], [bare_pod()]),
    "other priorities": ([of_class("NotIn", "usual")], [bare_pod()], [bare_pod(priorityClassName="high")]),
    "affinity across namespaces": (
        [quota({"pods": 0}, scopes=["CrossNamespacePodAffinity"])],
        [bare_pod(affinity=near())],
        [bare_pod(affinity=near(namespaceSelector={})), bare_pod(affinity=near(namespaces=["other"]))],
    ),
    "counts": (
        [quota({"secrets": 0, "count/deployments.apps": 0, "configmaps": 1}), config_map()],
        [config_map(data={"mode": "slow"}), service_account()],
        [config_map("more"), secret("value"), deployment()],
    ),
    "node ports": (
        [quota({"services.nodeports": 1})],
        [ports(2), ports(1, type="NodePort"), NO_NODE_PORTS],
        [ports(2, type="NodePort"), ports(2, type="LoadBalancer")],
    ),
    "storage": (
        [quota({"requests.storage": "5Gi", "usual.storageclass.storage.k8s.io/requests.storage": "1Gi"})],
        [claim(), claim(size="5Gi", storageClassName="")],
        [claim(size="2Gi"), claim(size="6Gi", storageClassName="other")],
    ),
}


@pytest.fixture(scope="module")
def namespaces(admitting_plane):
    """A namespace for each case, once its account is there and its quota is counted."""
    client = admitting_plane.client
    made = {name: admitting_plane.new_namespace() for name in CASES}
    admitting_plane.apply(CLASSES)
    for name, (held, _, _) in CASES.items():
        root = f"/api/v1/namespaces/{made[name]}"
        eventually(lambda root=root: client.get(f"{root}/serviceaccounts/default"), "the default account")
        for obj in held:
            client.request("POST", f"{root}/{obj['kind'].lower()}s", body=obj)
            if obj["kind"] == "ResourceQuota":
                path = f"{root}/resourcequotas/budget"
                eventually(lambda path=path: dig(client.get(path), "status", "used"), "the quota's status")
    yield made
    admitting_plane.kubectl("delete", "priorityclass/usual", "storageclass/usual")


def server_accepts(plane, namespace, obj):
    plural = f"{obj['kind'].lower()}s"
    root = "/apis/apps/v1" if group_kind_of(obj).group else "/api/v1"
    path = f"{root}/namespaces/{namespace}/{plural}/{obj['metadata']['name']}"
    query = {"dryRun": "All", "fieldManager": "test", "force": "true"}
    try:
        plane.client.request(
            "PATCH", path, query=query, body=obj, content_type="application/apply-patch+yaml"
        )
    except ApiError as error:
        if error.status not in (403, 422):
            raise
        return False
    return True


@pytest.mark.parametrize("name", CASES)
def test_presync_refuses_what_the_server_refuses(admitting_plane, judge, namespaces, name):
    namespace, (_, accepted, refused) = namespaces[name], CASES[name]
    for obj in (*accepted, *refused):
        assert server_accepts(admitting_plane, namespace, obj) == (obj in accepted), obj
        expected = [] if obj in accepted else ["block"]
        assert [each.severity for each in judge([obj], namespace).findings] == expected, obj
        if obj["kind"] == "Pod":
            workload = deployment()
            workload["spec"]["template"]["spec"] = obj["spec"]
            findings = judge([workload], namespace).findings
            # A template is validated without the defaults that its Pod would get.
            if not server_accepts(admitting_plane, namespace, workload):
                expected = ["block"]
            assert [each.severity for each in findings] == expected, workload
            assert all(each.remedy and each.remedy.summary for each in findings)
