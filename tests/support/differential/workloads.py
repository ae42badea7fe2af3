"""Subjects that hold a pod spec."""

from tests.support.differential.subject import ABSENT, kind, under
from tests.support.objects import claim


def named(*names, **fields):
    return [{"name": name, **fields} for name in names]


def node_affinity(*keys):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": ["a"]} for key in keys]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


def volume_claim_template(name="data", size="1Gi", **spec):
    return {"metadata": {"name": name}, "spec": claim(name, size, **spec)["spec"]}


APP, SIDE = {"name": "app", "image": "app:1"}, {"name": "side", "image": "side"}
HTTP, TCP, EXEC = {"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}}, {"exec": {"command": ["true"]}}
GPU = {"key": "gpu", "operator": "Exists", "effect": "NoExecute"}
NEAR = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}}

CONTAINER = {
    "image": ["app:2", "app:latest", "app", "host:5000/app", f"app@sha256:{'a' * 64}"],
    "imagePullPolicy": ["Always", "IfNotPresent", ""],
    "args": [["a", "b"], ["b", "a"], ["a"], []],
    "env": [
        named("A", value="1"),
        named("A", "B", value="1"),
        named("B", "A", value="2"),
        named("C", "B", value="1"),
        named("A", value=""),
        named("A", value=None),
        named("A", value=1),
        named("A", valueFrom={"fieldRef": {"fieldPath": "metadata.name"}}),
        named("A", valueFrom={"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}),
        named("A", valueFrom={"secretKeyRef": {"name": "s", "key": "k"}}),
        named("A", valueFrom={"resourceFieldRef": {"resource": "limits.cpu"}}),
        [*named("A", "B", value="1"), *named("A", value="2")],
        [],
    ],
    "envFrom": [[{"configMapRef": {"name": "c"}}], [{"secretRef": {"name": "s", "optional": False}}]],
    "ports": [
        named("http", containerPort=80),
        named("http", containerPort=8080),
        named("http", containerPort=80, protocol="TCP"),
        named("http", containerPort=80, protocol="UDP"),
        named("http", containerPort=80, hostPort=80),
        [*named("http", containerPort=80), *named("dns", containerPort=80, protocol="UDP")],
        [{"containerPort": 81}, {"containerPort": 80}],
    ],
    "resources": [
        {},
        {"limits": {}},
        {"requests": {"cpu": "500m"}},
        {"requests": {"cpu": 0.5}},
        {"requests": {"cpu": 2, "memory": "1Gi"}},
        {"requests": {"cpu": "2000m", "memory": 1073741824}},
        {"requests": {"cpu": "0.0001"}},
        {"requests": {"cpu": "1m"}},
        {"limits": {"cpu": 1}},
        {"limits": {"cpu": 1}, "requests": {"cpu": "1"}},
        {"limits": {"example.com/gpu": 1}, "requests": {"example.com/gpu": 1}},
        {"limits": {"example.com/gpu": 2}},
    ],
    "livenessProbe": [
        HTTP,
        TCP,
        EXEC,
        {"grpc": {"port": 80}},
        {"grpc": {"port": 80, "service": ""}},
        {"httpGet": {"port": 80, "path": "/", "scheme": "HTTP"}, "periodSeconds": 10},
        {"httpGet": {"port": "http", "path": "/up"}, "periodSeconds": 5},
        TCP | {"httpGet": None},
    ],
    "lifecycle": [{"preStop": EXEC}, {"preStop": HTTP}, {}],
    "securityContext": [
        {},
        {"privileged": True},
        {"privileged": False},
        {"allowPrivilegeEscalation": False},
        {"runAsUser": 0},
        {"capabilities": {"drop": ["ALL"]}},
    ],
    "terminationMessagePath": ["/dev/termination-log", "/end"],
    "tty": [False, True],
    "unheardOf": [True],
}

POD = {
    "containers": [[APP, SIDE], [SIDE, APP], [APP | {"name": "renamed"}], [APP, SIDE | {"name": "more"}]],
    **under("containers.0", CONTAINER),
    "initContainers": [named("init", image="init:1"), named("init", image="init:2"), [SIDE], []],
    "volumes": [
        named("v"),
        named("v", emptyDir={}),
        named("v", emptyDir={"sizeLimit": "1Gi"}),
        named("v", configMap={"name": "c"}),
        named("v", configMap={"name": "c", "defaultMode": 420}),
        named("v", secret={"secretName": "s"}),
        named("v", hostPath={"path": "/x"}),
        named("w", "v", persistentVolumeClaim={"claimName": "c", "readOnly": False}),
        named("v", projected={"sources": [{"serviceAccountToken": {"path": "t"}}]}),
        named("v", ephemeral={"volumeClaimTemplate": {"spec": claim()["spec"]}}),
        named("v", downwardAPI={"items": [{"path": "n", "fieldRef": {"fieldPath": "metadata.name"}}]}),
    ],
    "volumes+containers.0.volumeMounts": [
        (named("v"), named("v", mountPath="/v")),
        (named("v"), named("v", mountPath="/v", readOnly=False, subPath="a")),
        (named("v"), named("v", mountPath="/v", subPathExpr="$(A)")),
        (named("w"), named("w", mountPath="/w")),
        (ABSENT, ABSENT),
    ],
    "nodeSelector": [{"disk": "ssd"}, {"disk": "ssd", "zone": "a"}, {"disk": "hdd"}, {}],
    "affinity": [
        {},
        {"nodeAffinity": {}},
        node_affinity("a"),
        node_affinity("a", "b"),
        NEAR,
        NEAR | node_affinity("a"),
    ],
    "tolerations": [
        [GPU],
        [GPU | {"tolerationSeconds": 5}],
        [{"key": "a", "value": "b"}, GPU],
        [{"key": "a", "value": "b", "operator": "Equal"}],
        [{"operator": "Exists"}],
    ],
    "schedulingGates": [named("a"), named("a", "b")],
    "securityContext": [
        {},
        {"seccompProfile": {"type": "Localhost", "localhostProfile": "p"}},
        {"seccompProfile": {"type": "RuntimeDefault"}},
    ],
    "topologySpreadConstraints": [
        [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}]
    ],
    "imagePullSecrets": [named("a"), named("b", "a")],
    "serviceAccountName": ["runner", "other", ""],
    "activeDeadlineSeconds": [60, 30],
    "terminationGracePeriodSeconds": [30, 0],
    "dnsPolicy": ["ClusterFirst", "Default", ""],
    "hostNetwork": [False, True],
    "enableServiceLinks": [True, False],
    "automountServiceAccountToken": [False],
}

LABELS = {"app": "a", "tier": "web"}
IN_A, IN_AB = ({"key": "app", "operator": "In", "values": values} for values in (["a"], ["a", "b"]))
HAS_TIER = {"key": "tier", "operator": "Exists"}
TEMPLATE = {
    "spec.template.metadata.labels": [{"app": "a"}, LABELS | {"chart": "1"}, LABELS | {"chart": "2"}],
    "spec.template.metadata.annotations": [{"sum": "1"}, {"sum": "2"}, {}],
    "spec.template.metadata.creationTimestamp": [],
    **under("spec.template.spec", POD),
}
SELECTOR = {
    "spec.selector": [
        {"matchLabels": LABELS},
        {"matchLabels": {"tier": "web"}},
        {"matchLabels": {"app": "a"}, "matchExpressions": []},
        {"matchLabels": {"app": "b"}},
        {"matchExpressions": [IN_A]},
        {"matchExpressions": [IN_AB, HAS_TIER]},
        {"matchExpressions": [HAS_TIER, IN_AB]},
    ],
    "spec.minReadySeconds": [0, 5],
}
REPLICAS = {"spec.replicas": [0, 1, 3, "3", -1]}
RUNNING = {
    "selector": {"matchLabels": {"app": "a"}},
    "template": {"metadata": {"labels": LABELS}, "spec": {"containers": [APP]}},
}
FINISHING = {"template": {"spec": {"containers": [APP], "restartPolicy": "Never"}}}


def with_template(api_version, name, spec, slots, weight, **more):
    """Twice: once with its own fields alone, so that the many fields of a pod do not crowd them out."""
    return [
        kind(api_version, name, {"spec": spec}, slots, weight=weight, **more),
        kind(api_version, name, {"spec": spec}, TEMPLATE, weight=weight, **more),
    ]


def rolling(**limits):
    return {"type": "RollingUpdate", "rollingUpdate": limits}


FAIL_ON = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [1]}}
IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
JOB = {
    "spec.parallelism": [1, 2, 3],
    "spec.completions": [1, 3, 4],
    "spec.parallelism+spec.completions": [(2, 2), (5, 5)],
    "spec.completionMode": ["Indexed", "NonIndexed"],
    "spec.suspend": [True, False],
    "spec.backoffLimit": [0, 6],
    "spec.activeDeadlineSeconds": [60],
    "spec.ttlSecondsAfterFinished": [0, 100],
    "spec.podFailurePolicy": [{"rules": [FAIL_ON]}, {"rules": [IGNORE]}],
    "spec.podReplacementPolicy": ["Failed", "TerminatingOrFailed"],
    "spec.manualSelector": [True, False],
    "spec.selector": [{}],
    "spec.manualSelector+spec.selector+spec.template.metadata": [
        (True, {"matchLabels": {"app": "a"}}, {"labels": LABELS}),
        (True, {"matchLabels": LABELS}, {"labels": LABELS}),
        (ABSENT, ABSENT, ABSENT),
    ],
    "spec.template.metadata.labels": [{"job-name": "$NAME"}, {"chart": "1"}],
    "spec.template.spec.restartPolicy": ["OnFailure"],
    "spec.managedBy": ["example.com/a", "example.com/b"],
}
INDEXED = {
    "spec.parallelism+spec.completions": [(2, 2), (5, 5), (2, 4)],
    "spec.backoffLimitPerIndex": [1, 2],
    "spec.maxFailedIndexes": [1, 3],
    "spec.successPolicy": [{"rules": [{"succeededCount": 1}]}, {"rules": [{"succeededIndexes": "0"}]}],
}
PLACEMENT = {name: POD[name] for name in ("nodeSelector", "affinity", "tolerations", "schedulingGates")}
STARTED = [{"startTime": "2024-01-01T00:00:00Z"}]

SUBJECTS = [
    *with_template(
        "apps/v1",
        "Deployment",
        RUNNING,
        {
            **SELECTOR,
            **REPLICAS,
            "spec.strategy": [
                {},
                {"type": "Recreate"},
                {"type": "Recreate", "rollingUpdate": None},
                {"type": "RollingUpdate"},
                {"rollingUpdate": {"maxSurge": 0}},
                rolling(maxUnavailable=0),
                rolling(maxSurge="50%", maxUnavailable=1),
            ],
            "spec.progressDeadlineSeconds": [5, 600],
        },
        weight=4,
    ),
    *with_template(
        "apps/v1",
        "StatefulSet",
        RUNNING | {"serviceName": "db", "volumeClaimTemplates": [volume_claim_template()]},
        {
            **SELECTOR,
            **REPLICAS,
            "spec.serviceName": ["other", ""],
            "spec.podManagementPolicy": ["Parallel", "OrderedReady"],
            "spec.revisionHistoryLimit": [3, 10],
            "spec.ordinals": [{"start": 1}, {}],
            "spec.persistentVolumeClaimRetentionPolicy": [{"whenDeleted": "Delete"}],
            "spec.updateStrategy": [{"type": "OnDelete"}, {"type": "RollingUpdate"}, rolling(partition=1)],
            "spec.volumeClaimTemplates": [
                [volume_claim_template(size="1024Mi")],
                [volume_claim_template(size="2Gi")],
                [volume_claim_template(), volume_claim_template("logs")],
                [volume_claim_template("logs"), volume_claim_template()],
                [
                    volume_claim_template(volumeMode="Filesystem")
                    | {"kind": "PersistentVolumeClaim", "status": {"phase": "Pending"}}
                ],
                [],
            ],
            **under(
                "spec.volumeClaimTemplates.0",
                {
                    "metadata.labels": [{"chart": "1"}, {}],
                    "metadata.creationTimestamp": [],
                    "apiVersion": ["v1"],
                    "spec.storageClassName": ["", "fast"],
                    "spec.selector": [{}],
                    "spec.accessModes": [["ReadWriteMany"]],
                    "spec.dataSource": [{"kind": "PersistentVolumeClaim", "name": "seed"}],
                },
            ),
        },
        weight=4,
    ),
    *with_template(
        "apps/v1",
        "DaemonSet",
        RUNNING,
        SELECTOR
        | {
            "spec.updateStrategy": [
                {"type": "OnDelete"},
                rolling(maxSurge=1),
                rolling(maxSurge=1, maxUnavailable=0),
            ]
        },
        weight=1,
    ),
    kind("apps/v1", "ReplicaSet", {"spec": RUNNING}, SELECTOR | REPLICAS),
    kind(
        "v1",
        "ReplicationController",
        {"spec": {"template": RUNNING["template"]}},
        REPLICAS | {"spec.selector": [{"app": "a"}, LABELS], "spec.template.metadata.labels": [{"app": "a"}]},
    ),
    *with_template("batch/v1", "Job", FINISHING, JOB, weight=5, statuses=STARTED),
    kind("batch/v1", "Job", {"spec": FINISHING | {"completionMode": "Indexed", "completions": 3}}, INDEXED),
    kind(
        "batch/v1",
        "Job",
        {"spec": FINISHING | {"suspend": True}},
        {
            "spec.suspend": [False],
            "spec.template.metadata": [{"labels": {"queue": "a"}}, {"annotations": {"queue": "a"}}],
            **under("spec.template.spec", PLACEMENT | {"containers.0.image": ["app:2"]}),
        },
        statuses=STARTED,
        weight=2,
    ),
    kind(
        "batch/v1",
        "CronJob",
        {"spec": {"schedule": "0 * * * *", "jobTemplate": {"spec": FINISHING}}},
        {
            "spec.schedule": ["@daily", "* * *"],
            "spec.timeZone": ["Etc/UTC"],
            **under("spec.jobTemplate", JOB | TEMPLATE),
        },
        weight=2,
    ),
    kind("v1", "Pod", {"spec": {"containers": [APP]}}, under("spec", POD | {"priority": [0]}), weight=5),
    kind(
        "v1",
        "Pod",
        {"spec": {"containers": [APP], "schedulingGates": named("a", "b")}},
        under("spec", PLACEMENT),
        weight=2,
    ),
]
