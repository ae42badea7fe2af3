"""A valid object of each built-in kind that is no workload, with most of its fields set."""

from tests.support.objects import manifest

RBAC = "rbac.authorization.k8s.io"
_SELECTOR = {
    "matchLabels": {"app": "shop"},
    "matchExpressions": [{"key": "tier", "operator": "In", "values": ["web"]}],
}
_PORT = {"name": "http", "port": 80, "protocol": "TCP", "appProtocol": "http"}
_TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
_SECRET = {"name": "login", "namespace": "shop"}
_BACKEND = {"service": {"name": "shop", "port": {"number": 80}}}
_PEERS = [
    {"ipBlock": {"cidr": "10.1.0.0/16", "except": ["10.1.2.0/24"]}},
    {"podSelector": _SELECTOR, "namespaceSelector": {}},
]
_RULE = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"], "resourceNames": ["shop"]}
_SUBJECTS = [
    {"kind": "ServiceAccount", "name": "shop", "namespace": "shop"},
    {"kind": "Group", "name": "staff", "apiGroup": RBAC},
]
_ROLE_REF = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
_WEBHOOK = {
    "name": "check.example.com",
    "admissionReviewVersions": ["v1"],
    "sideEffects": "None",
    "failurePolicy": "Ignore",
    "matchPolicy": "Exact",
    "timeoutSeconds": 5,
    "objectSelector": _SELECTOR,
    "matchConditions": [{"name": "always", "expression": "true"}],
    "rules": [
        {
            "operations": ["CREATE"],
            "apiGroups": ["example.com"],
            "apiVersions": ["v1"],
            "resources": ["widgets", "widgets/status"],
            "scope": "Namespaced",
        }
    ],
}
_METRIC = {"name": "requests", "selector": _SELECTOR}
_AVERAGE = {"type": "AverageValue", "averageValue": "10"}
_VOLUME = {
    "accessModes": ["ReadWriteOnce"],
    "capacity": {"storage": "1Gi"},
    "persistentVolumeReclaimPolicy": "Retain",
    "storageClassName": "fast",
    "volumeMode": "Filesystem",
}
_CSI = {"driver": "disk.example.com", "volumeHandle": "a", "nodePublishSecretRef": _SECRET}
_NODES = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}


def _of(api_version, kind, **fields):
    return manifest(api_version, kind, "shop", **fields)


def volume(**source):
    return _of("v1", "PersistentVolume", spec=_VOLUME | source)


OBJECTS = {
    "service": _of(
        "v1",
        "Service",
        spec={
            "type": "LoadBalancer",
            "selector": {"app": "shop"},
            "ports": [_PORT | {"targetPort": "web"}, {"name": "dns", "port": 53, "protocol": "UDP"}],
            "externalIPs": ["192.0.2.1"],
            "loadBalancerSourceRanges": ["192.0.2.0/24"],
            "loadBalancerClass": "example.com/balancer",
            "externalTrafficPolicy": "Local",
            "sessionAffinity": "ClientIP",
            "sessionAffinityConfig": {"clientIP": {"timeoutSeconds": 60}},
        },
    ),
    "plain service": _of("v1", "Service", spec={"ports": [_PORT]}),
    "alias": _of("v1", "Service", spec={"type": "ExternalName", "externalName": "example.com"}),
    "endpoints": _of(
        "v1",
        "Endpoints",
        subsets=[{"addresses": [{"ip": "192.0.2.1", "hostname": "a", "nodeName": "a"}], "ports": [_PORT]}],
    ),
    "slice": _of(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        addressType="IPv4",
        endpoints=[{"addresses": ["192.0.2.1"], "hostname": "a", "hints": {"forZones": [{"name": "a"}]}}],
        ports=[_PORT],
    ),
    "ingress": _of(
        "networking.k8s.io/v1",
        "Ingress",
        spec={
            "ingressClassName": "public",
            "defaultBackend": {"resource": {"apiGroup": "example.com", "kind": "Bucket", "name": "a"}},
            "tls": [{"hosts": ["*.example.com"], "secretName": "tls"}],
            "rules": [
                {
                    "host": "shop.example.com",
                    "http": {"paths": [{"path": "/a", "pathType": "Prefix", "backend": _BACKEND}]},
                }
            ],
        },
    ),
    "ingress class": _of(
        "networking.k8s.io/v1",
        "IngressClass",
        spec={
            "controller": "example.com/ingress",
            "parameters": {"kind": "Settings", "scope": "Namespace", **_SECRET},
        },
    ),
    "network policy": _of(
        "networking.k8s.io/v1",
        "NetworkPolicy",
        spec={
            "podSelector": {},
            "policyTypes": ["Ingress", "Egress"],
            "ingress": [{"from": _PEERS, "ports": [{"port": 80, "endPort": 90, "protocol": "TCP"}]}],
            "egress": [{"to": _PEERS[:1], "ports": [{"port": "dns"}]}],
        },
    ),
    "autoscaler v1": _of(
        "autoscaling/v1",
        "HorizontalPodAutoscaler",
        spec={"scaleTargetRef": _TARGET, "maxReplicas": 5, "targetCPUUtilizationPercentage": 50},
    ),
    "autoscaler": _of(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        spec={
            "scaleTargetRef": _TARGET,
            "minReplicas": 2,
            "maxReplicas": 5,
            "metrics": [
                {
                    "type": "Resource",
                    "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}},
                },
                {
                    "type": "ContainerResource",
                    "containerResource": {"name": "cpu", "container": "main", "target": _AVERAGE},
                },
                {"type": "Pods", "pods": {"metric": _METRIC, "target": _AVERAGE}},
                {"type": "External", "external": {"metric": {"name": "queue"}, "target": _AVERAGE}},
                {
                    "type": "Object",
                    "object": {"describedObject": _TARGET, "metric": {"name": "hits"}, "target": _AVERAGE},
                },
            ],
            "behavior": {
                "scaleUp": {
                    "stabilizationWindowSeconds": 60,
                    "selectPolicy": "Min",
                    "policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}],
                }
            },
        },
    ),
    "budget": _of("policy/v1", "PodDisruptionBudget", spec={"selector": _SELECTOR, "minAvailable": "50%"}),
    "role": _of(f"{RBAC}/v1", "Role", rules=[_RULE]),
    "cluster role": _of(
        f"{RBAC}/v1",
        "ClusterRole",
        rules=[{"nonResourceURLs": ["/healthz"], "verbs": ["get"]}],
        aggregationRule={"clusterRoleSelectors": [_SELECTOR]},
    ),
    "binding": _of(f"{RBAC}/v1", "RoleBinding", subjects=_SUBJECTS, roleRef=_ROLE_REF),
    "cluster binding": _of(f"{RBAC}/v1", "ClusterRoleBinding", subjects=_SUBJECTS, roleRef=_ROLE_REF),
    "config map": _of("v1", "ConfigMap", data={"a": "b"}, binaryData={"c": "YQ=="}),
    "pull secret": _of(
        "v1", "Secret", type="kubernetes.io/dockerconfigjson", stringData={".dockerconfigjson": "{}"}
    ),
    "ssh secret": _of("v1", "Secret", type="kubernetes.io/ssh-auth", data={"ssh-privatekey": "YQ=="}),
    "account": _of("v1", "ServiceAccount", secrets=[{"name": "a"}], imagePullSecrets=[{"name": "a"}]),
    "namespace": _of("v1", "Namespace", spec={"finalizers": ["example.com/cleanup"]}),
    "quota": _of(
        "v1",
        "ResourceQuota",
        spec={
            "hard": {"pods": "1000", "count/jobs.batch": "1000"},
            "scopes": ["Terminating"],
            "scopeSelector": {
                "matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]
            },
        },
    ),
    "limit range": _of(
        "v1",
        "LimitRange",
        spec={
            "limits": [
                {
                    "type": "Container",
                    "min": {"cpu": "100m"},
                    "defaultRequest": {"cpu": "200m"},
                    "default": {"cpu": "500m"},
                    "max": {"cpu": "1"},
                    "maxLimitRequestRatio": {"cpu": "4"},
                },
                {"type": "PersistentVolumeClaim", "min": {"storage": "1"}},
            ]
        },
    ),
    "claim": _of(
        "v1",
        "PersistentVolumeClaim",
        spec={
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
            "selector": _SELECTOR,
            "dataSourceRef": {"apiGroup": "example.com", "kind": "Backup", "name": "a"},
        },
    ),
    "volume": volume(csi=_CSI),
    "local volume": volume(local={"path": "/a"}, nodeAffinity={"required": {"nodeSelectorTerms": [_NODES]}}),
    "iscsi volume": volume(iscsi={"targetPortal": "a", "iqn": "iqn.2020-01.com.example:a", "lun": 0}),
    "storage class": _of(
        "storage.k8s.io/v1",
        "StorageClass",
        provisioner="example.com/disk",
        parameters={"type": "ssd"},
        allowedTopologies=[{"matchLabelExpressions": [{"key": "zone", "values": ["a"]}]}],
    ),
    "driver": _of(
        "storage.k8s.io/v1",
        "CSIDriver",
        spec={
            "volumeLifecycleModes": ["Ephemeral"],
            "tokenRequests": [{"audience": "a", "expirationSeconds": 600}],
        },
    ),
    "capacity": _of("storage.k8s.io/v1", "CSIStorageCapacity", storageClassName="fast", capacity="1Gi"),
    "attachment": _of(
        "storage.k8s.io/v1",
        "VolumeAttachment",
        spec={"attacher": "disk.example.com", "nodeName": "a", "source": {"persistentVolumeName": "a"}},
    ),
    "attributes": _of("storage.k8s.io/v1", "VolumeAttributesClass", driverName="a", parameters={"a": "b"}),
    "priority": _of("scheduling.k8s.io/v1", "PriorityClass", value=10),
    "runtime": _of(
        "node.k8s.io/v1",
        "RuntimeClass",
        handler="runsc",
        overhead={"podFixed": {"cpu": "100m"}},
        scheduling={
            "nodeSelector": {"sandbox": "yes"},
            "tolerations": [{"key": "sandbox", "operator": "Equal", "value": "yes", "effect": "NoSchedule"}],
        },
    ),
    "lease": _of("coordination.k8s.io/v1", "Lease", spec={"leaseDurationSeconds": 15, "leaseTransitions": 1}),
    "flow schema": _of(
        "flowcontrol.apiserver.k8s.io/v1",
        "FlowSchema",
        spec={
            "priorityLevelConfiguration": {"name": "shop"},
            "distinguisherMethod": {"type": "ByUser"},
            "rules": [
                {
                    "subjects": [
                        {"kind": "ServiceAccount", "serviceAccount": _SECRET},
                        {"kind": "User", "user": {"name": "shop"}},
                    ],
                    "resourceRules": [
                        {"verbs": ["get"], "apiGroups": [""], "resources": ["pods"], "namespaces": ["shop"]}
                    ],
                    "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["/healthz/*"]}],
                }
            ],
        },
    ),
    "priority level": _of(
        "flowcontrol.apiserver.k8s.io/v1",
        "PriorityLevelConfiguration",
        spec={
            "type": "Limited",
            "limited": {"nominalConcurrencyShares": 1, "limitResponse": {"type": "Queue", "queuing": {}}},
        },
    ),
    "validating webhooks": _of(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        webhooks=[_WEBHOOK | {"clientConfig": {"service": _SECRET | {"path": "/check", "port": 443}}}],
    ),
    "mutating webhooks": _of(
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
        webhooks=[_WEBHOOK | {"clientConfig": {"url": "https://127.0.0.1:1/check"}}],
    ),
}
