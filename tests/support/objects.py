"""Small valid manifests to vary in tests. A test that needs a special shape builds it from these."""

ANY_SHAPE = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def manifest(api_version, kind, name, *, metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def config_map(name="settings", **fields):
    return manifest("v1", "ConfigMap", name, **{"data": {"mode": "fast"}} | fields)


def secret(value, name="login", *, key="password", **fields):
    return manifest("v1", "Secret", name, stringData={key: value}, **fields)


def selector(selects):
    return selects if "matchExpressions" in selects else {"matchLabels": selects}


def pod_spec(image="shop:1", ports=(), container=None, **fields):
    """`container` is laid over the only container."""
    main = {"name": "main", "image": image} | ({"ports": list(ports)} if ports else {})
    return {"containers": [main | (container or {})], **fields}


def pod(name, labels, **metadata):
    return manifest("v1", "Pod", name, metadata={"labels": labels, **metadata}, spec=pod_spec())


def workload(
    name,
    selects,
    labels=None,
    *,
    kind="Deployment",
    image="shop:1",
    ports=(),
    container=None,
    metadata=None,
    **spec,
):
    """`labels` are the Pods', and default to `selects`."""
    template = {"metadata": {"labels": labels or selects}, "spec": pod_spec(image, ports, container)}
    if kind == "StatefulSet":
        spec.setdefault("serviceName", name)
    api_version = "argoproj.io/v1alpha1" if kind == "Rollout" else "apps/v1"
    spec = {"selector": selector(selects), "template": template, **spec}
    return manifest(api_version, kind, name, metadata=metadata, spec=spec)


def deployment(name="web", *, selects=None, image="web:1", metadata=None, **fields):
    return workload(name, selects or {"app": name}, image=image, metadata=metadata) | fields


def job(name="migrate", *, image="migrate:1", labels=None, container=None, **fields):
    """`labels` are the Pods'."""
    template = {"metadata": {"labels": labels}} if labels else {}
    template["spec"] = pod_spec(image, container=container, restartPolicy="Never")
    return manifest("batch/v1", "Job", name, spec={"template": template}, **fields)


def cron_job(name="tidy", *, schedule="0 0 1 1 *", metadata=None, **of_job):
    spec = {"schedule": schedule, "jobTemplate": {"spec": job(name, **of_job)["spec"]}}
    return manifest("batch/v1", "CronJob", name, metadata=metadata, spec=spec)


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


def storage_class(name, provisioner="storage.test", **fields):
    return manifest("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, **fields)


def crd(
    group,
    kind="Widget",
    *,
    plural=None,
    scope="Namespaced",
    version="v1",
    root=None,
    status=False,
    **spec_schema,
):
    """`root` replaces the whole schema, and `status` adds that subresource."""
    plural = plural or f"{kind.lower()}s"
    root = root or {"type": "object", "properties": {"spec": ANY_SHAPE | spec_schema}}
    served = {"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": root}}
    spec = {
        "group": group,
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": [served | ({"subresources": {"status": {}}} if status else {})],
    }
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)


def with_meta(obj, **metadata):
    return obj | {"metadata": obj["metadata"] | metadata}


def with_spec(obj, **spec):
    return obj | {"spec": obj["spec"] | spec}


def annotated(obj, annotations):
    return with_meta(obj, annotations=annotations)
