"""Nodes, workloads and running Pods for the tests of `rollout-stuck`."""

from presync.model.objects import name_of
from presync.model.paths import replaced
from tests.support.objects import manifest, workload

RULE = "rollout-stuck"
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
OLD_POD_FIRST = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def node(name, cpu="2", labels=None, has=None, **spec):
    size = {"cpu": cpu, "memory": "4Gi", "pods": "30"} | (has or {})
    status = {"allocatable": size, "capacity": size, "conditions": READY["conditions"]}
    metadata = {"labels": {HOSTNAME: name} | (labels or {})}
    return manifest("v1", "Node", name, metadata=metadata, spec=spec, status=status)


def app(version=1, *, name="web", cpu=None, pod=None, **fields):
    """`pod` is laid over the Pod's spec. Other arguments are those of `workload`."""
    if cpu:
        fields["container"] = {"resources": {"requests": {"cpu": cpu}}}
    made = workload(name, {"app": name}, image=f"shop:{version}", **fields)
    return replaced(made, ("spec", "template", "spec"), made["spec"]["template"]["spec"] | (pod or {}))


def pod_term(field, name="web", key=HOSTNAME, **term):
    term |= {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": key}
    return {"affinity": {field: {REQUIRED: [term]}}}


def apart(name="web", key=HOSTNAME, **term):
    return pod_term("podAntiAffinity", name, key, **term)


def spread(key=HOSTNAME, name="web", **constraint):
    selector = {"matchLabels": {"app": name}}
    hard = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
    return {"topologySpreadConstraints": [hard | constraint]}


def node_terms(key, operator, *values):
    expression = {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
    return {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}


def mounting(claim="data"):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}


def volume(name="disk", modes=("ReadWriteOnce",), source=None, **spec):
    source = source or {"csi": {"driver": "storage.test", "volumeHandle": name}}
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": list(modes), **source, **spec}
    return manifest("v1", "PersistentVolume", name, spec=spec)


def running(owner, *nodes, status=READY, namespace="prod", **spec):
    """A Pod of `owner` on each of these nodes, as an export shows them."""
    kind, name, template = owner["kind"], name_of(owner), owner["spec"]["template"]
    labels, reference = template["metadata"]["labels"], {"kind": kind, "name": name, "controller": True}
    if kind == "Deployment":
        labels = labels | {"pod-template-hash": "abc"}
        reference |= {"kind": "ReplicaSet", "name": f"{name}-abc"}
    metadata = {"namespace": namespace, "labels": labels, "ownerReferences": [reference]}
    return [
        manifest(
            "v1",
            "Pod",
            f"{name}-{index}",
            metadata=metadata,
            spec=template["spec"] | spec | ({"nodeName": where} if where else {}),
            status=status,
        )
        for index, where in enumerate(nodes)
    ]
