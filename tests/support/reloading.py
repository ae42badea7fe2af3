"""Small objects for the tests of the Reloader and registry rules."""

from tests.support.checks import offline

R = "reloader.stakater.com"
AUTO = {f"{R}/auto": "true"}
SEARCH = {f"{R}/search": "true"}
MATCH = {f"{R}/match": "true"}
ENV_FROM = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
SECRET_ENV = {"envFrom": [{"secretRef": {"name": "login"}}]}

_VERSIONS = {"Job": "batch/v1", "CronJob": "batch/v1", "Rollout": "argoproj.io/v1alpha1"}


def workload(
    annotations=None, container=ENV_FROM, *, kind="Deployment", name="web", on_pods=None, pod=None, **spec
):
    template = {
        "metadata": {"labels": {"app": name}, "annotations": on_pods or {}},
        "spec": {"containers": [{"name": "main", "image": "web:1", **container}], **(pod or {})},
    }
    if kind in ("Job", "CronJob"):
        template["spec"]["restartPolicy"] = "Never"
        job = {"template": template}
        base = job if kind == "Job" else {"schedule": "0 3 * * *", "jobTemplate": {"spec": job}}
    else:
        base = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {
        "apiVersion": _VERSIONS.get(kind, "apps/v1"),
        "kind": kind,
        "metadata": {"name": name, "annotations": annotations or {}},
        "spec": base | spec,
    }


def config_map(annotations=None, name="settings", labels=None, **data):
    metadata = {"name": name, "annotations": annotations or {}, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data or {"mode": "old"}}


def secret(annotations=None, name="login", **data):
    metadata = {"name": name, "annotations": annotations or {}}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}


def external_secret(annotations=None, key="db", **target):
    return {
        "apiVersion": "external-secrets.io/v1",
        "kind": "ExternalSecret",
        "metadata": {"name": "login", "annotations": annotations or {}},
        "spec": {"target": target, "data": [{"secretKey": "password", "remoteRef": {"key": key}}]},
    }


def moved(obj, namespace):
    return obj | {"metadata": obj["metadata"] | {"namespace": namespace}}


def reloader(*args, image="stakater/reloader:v1.4.21", env=(), namespace="tools", name="reloader", **spec):
    container = {"image": image, "args": list(args), "env": list(env)}
    return moved(workload(container=container, name=name, **spec), namespace)


def found(rule, desired, live=(), **options):
    """One rule's findings, from a check that must not fail."""
    verdict = offline(desired, live, rules=[rule], **options)
    assert verdict.error is None
    return list(verdict.findings)


def severities(rule, desired, live=(), **options):
    return [finding.severity.value for finding in found(rule, desired, live, **options)]
