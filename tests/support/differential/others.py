"""Subjects without a pod spec: Services, storage, configuration and the cluster's own kinds."""

from tests.support.differential.subject import ABSENT, kind, under
from tests.support.differential.workloads import named
from tests.support.objects import claim

RBAC, STORAGE, NETWORKING = "rbac.authorization.k8s.io/v1", "storage.k8s.io/v1", "networking.k8s.io/v1"

STORAGE_CLASSES = [
    {
        "apiVersion": STORAGE,
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": "example.com/a",
    }
    | {"allowVolumeExpansion": grows}
    for name, grows in (("growable", True), ("fixed", False))
]

WEB = {"name": "http", "port": 80}
SERVICE = {
    "type": ["ClusterIP", "NodePort", "LoadBalancer"],
    "type+externalName": [("ExternalName", "example.com"), (ABSENT, ABSENT)],
    "clusterIP": ["None", "", "$IP1", "$IP2"],
    "clusterIP+clusterIPs": [("$IP1", ["$IP1"]), ("$IP2", ["$IP2"]), ("None", ["None"]), (ABSENT, [])],
    "selector": [{"app": "b"}, {"app": "a", "tier": "web"}, {}],
    "ports": [
        [WEB | {"port": 81}],
        [{"port": 80}],
        [{"port": 81, "targetPort": "web"}],
        [WEB, {"name": "https", "port": 443}],
        [{"name": "https", "port": 443}, WEB],
        [WEB, {"name": "quic", "port": 80, "protocol": "UDP"}],
        [WEB | {"protocol": "UDP"}],
        [WEB | {"name": "web", "port": 82, "nodePort": "$PORT1"}],
    ],
    "ports.0.nodePort": [0, "$PORT1", "$PORT2"],
    "ipFamilies": [["IPv4"], ["IPv6"], ["IPv4", "IPv6"], []],
    "ipFamilyPolicy": ["SingleStack", "PreferDualStack"],
    "sessionAffinity": ["ClientIP", "None"],
    "externalIPs": [["192.0.2.1"]],
    "externalTrafficPolicy": ["Local", "Cluster"],
}
BALANCER = {
    **{name: SERVICE[name] for name in ("type", "type+externalName", "ports", "externalTrafficPolicy")},
    "ports.0.nodePort": [0, "$PORT1"],
    "healthCheckNodePort": ["$PORT2", "$PORT3", 0],
    "loadBalancerClass": ["example.com/a", "example.com/b"],
    "loadBalancerSourceRanges": [["192.0.2.0/24"]],
    "allocateLoadBalancerNodePorts": [False, True],
}

SEED, OTHER_SEED = ({"kind": "PersistentVolumeClaim", "name": name} for name in ("seed", "other"))
CLAIM = {
    "metadata.annotations.volume~beta~kubernetes~io/storage-class": ["growable", "fixed"],
    "spec.resources.requests.storage": ["2048Mi", "1Gi", "3Gi", "5Gi", "2G", 2147483648],
    "spec.resources.limits": [{}, {"storage": "9Gi"}],
    "spec.storageClassName": ["growable", "fixed", "missing", ""],
    "spec.accessModes": [["ReadWriteOnce", "ReadOnlyMany"], ["ReadOnlyMany", "ReadWriteOnce"]],
    "spec.volumeMode": ["Block", "Filesystem"],
    "spec.volumeName": ["a", "b", ""],
    "spec.selector": [{}, {"matchLabels": {"a": "1"}}],
    "spec.dataSource": [SEED, OTHER_SEED, {"apiGroup": "example.com", "kind": "Backup", "name": "b"}],
    "spec.dataSourceRef": [SEED, OTHER_SEED],
    "spec.volumeAttributesClassName": ["gold", "silver", ""],
}
BOUND = [
    {"phase": "Bound", "capacity": {"storage": "2Gi"}},
    {"phase": "Bound", "capacity": {"storage": "1Gi"}, "currentVolumeAttributesClassName": "gold"},
]
RESIZING = ("spec.resources.requests.storage", "spec.storageClassName", "spec.volumeAttributesClassName")


def zone(key, *values):
    return {
        "required": {
            "nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [*values]}]}]
        }
    }


VOLUME = {
    "capacity.storage": ["2Gi"],
    "csi+nfs": [
        (ABSENT, {"server": "a", "path": "/"}),
        (ABSENT, {"server": "a", "path": "/", "readOnly": False}),
    ],
    "csi.fsType": ["ext4", "xfs", ""],
    "csi.controllerExpandSecretRef": named("a", "b", namespace="x"),
    "volumeMode": ["Block", "Filesystem"],
    "persistentVolumeReclaimPolicy": ["Delete"],
    "claimRef": named("a", "b", namespace="x"),
    "volumeAttributesClassName": ["gold", "silver"],
    "nodeAffinity": [
        zone("failure-domain.beta.kubernetes.io/zone", "a", "b"),
        zone("topology.kubernetes.io/zone", "a", "b"),
        zone("topology.kubernetes.io/zone", "b", "a"),
    ],
}
SEAL = {"immutable": [True, True, False]}
BINDING = {
    "roleRef.name": ["other"],
    "roleRef.kind": ["Role"],
    "roleRef.apiGroup": ["", "rbac.authorization.k8s.io"],
    "subjects": [named("a", kind="Group"), named("a", kind="ServiceAccount"), []],
}
BACKENDS = [
    {"service": {"name": "a", "port": {"name": "http"}}},
    {"service": {"name": "a", "port": {"number": 81}}},
    {"resource": {"kind": "Bucket", "name": "a"}},
]
BACKEND = {"service": {"name": "a", "port": {"number": 80}}}
DEVICES = {"devices": {"requests": named("a", exactly={"deviceClassName": "a.example.com"})}}
DEVICE = {
    "devices.requests.0.exactly.count": [1, 2],
    "devices.requests.0.exactly.allocationMode": ["ExactCount"],
}


def versions(*names, storage):
    schema = {"openAPIV3Schema": {"type": "object"}}
    return [{"name": name, "served": True, "storage": name == storage, "schema": schema} for name in names]


SUBJECTS = [
    kind(
        "v1",
        "Service",
        {"spec": {"selector": {"app": "a"}, "ports": [WEB]}},
        under("spec", SERVICE),
        weight=6,
    ),
    kind("v1", "Service", {"spec": {"clusterIP": "None", "ports": [WEB]}}, under("spec", SERVICE), weight=2),
    kind(
        "v1",
        "Service",
        {"spec": {"type": "LoadBalancer", "externalTrafficPolicy": "Local", "ports": [WEB]}},
        under("spec", BALANCER),
        weight=4,
    ),
    kind("v1", "PersistentVolumeClaim", {"spec": claim(size="2Gi")["spec"]}, CLAIM, statuses=BOUND, weight=4),
    kind(
        "v1",
        "PersistentVolumeClaim",
        {"spec": claim(size="2Gi", storageClassName="growable")["spec"]},
        {name: CLAIM[name] for name in RESIZING},
        statuses=BOUND,
        weight=3,
    ),
    kind(
        "v1",
        "PersistentVolume",
        {
            "spec": {
                "capacity": {"storage": "1Gi"},
                "accessModes": ["ReadWriteOnce"],
                "csi": {"driver": "example.com", "volumeHandle": "a"},
            }
        },
        under("spec", VOLUME),
        weight=2,
    ),
    kind(
        STORAGE,
        "StorageClass",
        {"provisioner": "example.com/a"},
        {
            "provisioner": ["example.com/b"],
            "parameters": [{}, {"type": "a"}, {"type": "a", "iops": "1"}],
            "reclaimPolicy": ["Delete", "Retain"],
            "volumeBindingMode": ["Immediate", "WaitForFirstConsumer"],
            "allowVolumeExpansion": [True, False],
            "mountOptions": [["noatime"]],
        },
        weight=2,
    ),
    kind(
        STORAGE,
        "CSIDriver",
        {"spec": {}},
        {
            "spec.attachRequired": [True, False],
            "spec.podInfoOnMount": [True, False],
            "spec.storageCapacity": [True],
            "spec.fsGroupPolicy": ["File"],
            "spec.volumeLifecycleModes": [
                ["Persistent"],
                ["Persistent", "Ephemeral"],
                ["Ephemeral", "Persistent"],
                [],
            ],
        },
    ),
    kind(
        STORAGE,
        "VolumeAttributesClass",
        {"driverName": "example.com", "parameters": {"iops": "1"}},
        {"driverName": ["b.example.com"], "parameters": [{"iops": "2"}, {"iops": "1", "tier": "a"}]},
    ),
    kind(
        STORAGE,
        "VolumeAttachment",
        {"spec": {"attacher": "example.com", "nodeName": "a", "source": {"persistentVolumeName": "a"}}},
        {"spec.nodeName": ["b"]},
    ),
    kind(
        STORAGE,
        "CSIStorageCapacity",
        {"storageClassName": "a"},
        {"storageClassName": ["b"], "capacity": ["1Gi"], "nodeTopology": [{}, {"matchLabels": {"a": "1"}}]},
    ),
    kind(
        "v1",
        "ConfigMap",
        {},
        SEAL
        | {
            "data": [
                {"a": "1"},
                {"a": "2"},
                {"a": "1", "b": ""},
                {"a": "1", "b": None},
                {"a": 1},
                {"a/b": ""},
                {},
            ],
            "binaryData": [{"b": "MQ=="}, {"c": "MQ=="}, {"c": "?"}, {}],
            "metadata.finalizers": [["example.com/a"], ["example.com/b", "example.com/a"]],
        },
        weight=3,
    ),
    kind(
        "v1",
        "Secret",
        {},
        SEAL
        | {
            "data": [{"a": "MQ=="}, {"a": "Mg=="}, {"a": "MQ==", "username": ""}, {"a": "MQ==\n"}, {}],
            "stringData": [{"a": "1"}, {"a": "2", "username": "x"}, {}],
            "type": ["Opaque", "", "example.com/token", "kubernetes.io/basic-auth"],
        },
        weight=3,
    ),
    kind(RBAC, "RoleBinding", {"roleRef": {"kind": "ClusterRole", "name": "none"}}, BINDING),
    kind(RBAC, "ClusterRoleBinding", {"roleRef": {"kind": "ClusterRole", "name": "none"}}, BINDING),
    kind(
        "scheduling.k8s.io/v1",
        "PriorityClass",
        {},
        {"value": [0, 100, 200], "preemptionPolicy": ["Never", "PreemptLowerPriority"], "description": ["a"]},
    ),
    kind(
        "node.k8s.io/v1",
        "RuntimeClass",
        {"handler": "a"},
        {"handler": ["b"], "overhead": [{"podFixed": {"cpu": "100m"}}]},
    ),
    kind(
        NETWORKING,
        "IngressClass",
        {"spec": {"controller": "example.com/a"}},
        {"spec.controller": ["example.com/b"], "spec.parameters": named("a", "b", kind="Config")},
    ),
    kind(
        NETWORKING,
        "Ingress",
        {"spec": {"defaultBackend": BACKEND}},
        {
            "spec.defaultBackend": BACKENDS,
            "spec.ingressClassName": ["a", "b"],
            "spec.rules": [
                [
                    {
                        "host": "*.example.com",
                        "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": BACKEND}]},
                    }
                ]
            ],
        },
        weight=2,
    ),
    kind(
        NETWORKING,
        "NetworkPolicy",
        {"spec": {"podSelector": {}}},
        {
            "spec.podSelector": [{"matchLabels": {"a": "1"}}],
            "spec.egress": [[{"ports": [{"port": 53}]}], [{}]],
        },
    ),
    kind(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        {"addressType": "IPv4"},
        {"addressType": ["IPv6", "FQDN"], "ports": [[{"port": 80}], [{"port": 81}]]},
    ),
    kind(
        "v1",
        "ResourceQuota",
        {"spec": {"hard": {"count/pods": "9k"}, "scopes": ["Terminating"]}},
        {
            "spec.hard": [{"count/pods": 9001}],
            "spec.scopes": [["BestEffort", "Terminating"], ["Terminating", "BestEffort"], []],
        },
    ),
    kind(
        "apps/v1",
        "ControllerRevision",
        {"data": {"a": 1}, "revision": 1},
        {"data": [{"a": 2}, {"a": 1, "b": 1}], "revision": [2]},
    ),
    kind(
        "v1",
        "Node",
        {},
        under(
            "spec",
            {
                "providerID": ["a://1", "a://2"],
                "podCIDR": ["10.1.0.0/24", "10.2.0.0/24"],
                "unschedulable": [True],
            },
        ),
    ),
    kind(
        "policy/v1",
        "PodDisruptionBudget",
        {"spec": {"selector": {"matchLabels": {"app": "a"}}}},
        {
            "spec.selector": [{"matchLabels": {"tier": "web"}}, {}],
            "spec.minAvailable": [1, "50%"],
            "spec.minAvailable+spec.maxUnavailable": [(ABSENT, 1), (None, 0), (2, ABSENT)],
        },
        weight=2,
    ),
    kind(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        {
            "spec": {
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"},
                "maxReplicas": 5,
            }
        },
        {
            "spec.scaleTargetRef.name": ["b"],
            "spec.minReplicas": [1, 4],
            "spec.maxReplicas": [3],
            "spec.behavior": [{"scaleDown": {"stabilizationWindowSeconds": 60}}],
        },
    ),
    kind("resource.k8s.io/v1", "ResourceClaim", {"spec": DEVICES}, under("spec", DEVICE)),
    kind(
        "resource.k8s.io/v1", "ResourceClaimTemplate", {"spec": {"spec": DEVICES}}, under("spec.spec", DEVICE)
    ),
    kind(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        {
            "spec": {
                "group": "made.example.com",
                "scope": "Namespaced",
                "names": {"plural": "$PLURAL", "kind": "A$PLURAL"},
                "versions": versions("v1", storage="v1"),
            }
        },
        {
            "spec.scope": ["Cluster"],
            "spec.names.kind": ["B$PLURAL"],
            "spec.names.shortNames": [["s$PLURAL"]],
            "spec.versions": [
                versions("v1", "v2", storage="v1"),
                versions("v1", "v2", storage="v2"),
                versions("v2", storage="v2"),
            ],
        },
    ),
]
