"""Workloads, and the objects that select their Pods, with the labels spelt out."""

from tests.support.objects import manifest

INSTANCE = "app.kubernetes.io/instance"
HTTP = {"name": "http", "containerPort": 8080}


def selector(selects):
    return selects if "matchExpressions" in selects else {"matchLabels": selects}


def pod_spec(image="shop:1", ports=(), **fields):
    container = {"name": "main", "image": image} | ({"ports": list(ports)} if ports else {})
    return {"containers": [container], **fields}


def workload(name, selects, labels=None, *, kind="Deployment", image="shop:1", ports=(), **spec):
    """`labels` are the Pods', and default to `selects`."""
    template = {"metadata": {"labels": labels or selects}, "spec": pod_spec(image, ports)}
    if kind == "StatefulSet":
        spec.setdefault("serviceName", name)
    api_version = "argoproj.io/v1alpha1" if kind == "Rollout" else "apps/v1"
    return manifest(
        api_version, kind, name, spec={"selector": selector(selects), "template": template, **spec}
    )


def pod(name, labels, **metadata):
    return manifest("v1", "Pod", name, metadata={"labels": labels, **metadata}, spec=pod_spec())


def job(name, labels, image="shop:1", **metadata):
    template = {"metadata": {"labels": labels}, "spec": pod_spec(image, restartPolicy="Never")}
    return manifest("batch/v1", "Job", name, metadata=metadata, spec={"template": template})


def cron_job(name, labels):
    spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job(name, labels)["spec"]}}
    return manifest("batch/v1", "CronJob", name, spec=spec)


def service(name, selects, target=8080, **spec):
    spec = {"selector": selects, "ports": [{"port": 80, "targetPort": target}]} | spec
    return manifest("v1", "Service", name, spec={key: value for key, value in spec.items() if value})


def budget(name, selects, **limit):
    spec = {"selector": selector(selects), **(limit or {"minAvailable": 1})}
    return manifest("policy/v1", "PodDisruptionBudget", name, spec=spec)


def autoscaler(target):
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": target},
        "maxReplicas": 5,
    }
    return manifest("autoscaling/v2", "HorizontalPodAutoscaler", target, spec=spec)


def claim(name="data", size="1Gi", labels=None, **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **spec}
    return manifest("v1", "PersistentVolumeClaim", name, metadata=labels and {"labels": labels}, spec=spec)


def with_meta(obj, **metadata):
    return obj | {"metadata": obj["metadata"] | metadata}


def from_cluster(obj):
    """As if saved from a cluster, and so not taken for an earlier render of the app."""
    return with_meta(obj, uid="1", resourceVersion="1", creationTimestamp="2026-01-01T00:00:00Z")


def of_release(release, *objects, namespace="prod"):
    marks = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace}
    return [with_meta(obj, annotations=marks) for obj in objects]


def owned_by(owner, obj):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {"name": owner["metadata"]["name"], "uid": "0", "controller": True}
    return with_meta(obj, ownerReferences=[reference])


def summary(verdict):
    """The findings as (severity, rule, object name)."""
    assert verdict.error is None, verdict.error
    return [(finding.severity.value, finding.rule, finding.object.name) for finding in verdict.findings]
