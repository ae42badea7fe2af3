"""Small valid manifests to vary in tests."""


def manifest(api_version, kind, name, *, metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def config_map(name="settings", **fields):
    return manifest("v1", "ConfigMap", name, **{"data": {"mode": "fast"}} | fields)


def secret(value, name="login", **fields):
    return manifest("v1", "Secret", name, stringData={"password": value}, **fields)


def deployment(name="web", *, selects=None, image="web:1", **fields):
    labels = selects or {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return manifest("apps/v1", "Deployment", name, spec=spec, **fields)


def job(name="migrate", *, image="migrate:1", **fields):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]}
    return manifest("batch/v1", "Job", name, spec={"template": {"spec": pod}}, **fields)


def crd(group, kind="Widget", **spec_schema):
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True, **spec_schema}
    root = {"type": "object", "properties": {"spec": schema}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": root}}],
    }
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)


def annotated(obj, annotations):
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations}}
