"""Small objects for the tests of the Reloader and registry rules."""

from presync.model.objects import dig
from tests.support.checks import offline
from tests.support.objects import (
    annotated,
    config_map,
    cron_job,
    job,
    manifest,
    with_meta,
    with_spec,
    workload,
)

R = "reloader.stakater.com"
AUTO = {f"{R}/auto": "true"}
SEARCH = {f"{R}/search": "true"}
MATCH = {f"{R}/match": "true"}
ENV_FROM = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
SECRET_ENV = {"envFrom": [{"secretRef": {"name": "login"}}]}


def config_user(
    annotations=None, container=ENV_FROM, *, kind="Deployment", name="web", on_pods=None, pod=None, **spec
):
    """A workload of any kind that reads the ConfigMap `settings`, unless `container` says otherwise."""
    labels = {"app": name}
    shared = {"image": "web:1", "container": container, "metadata": {"annotations": annotations or {}}}
    path = ("spec", "template")
    if kind == "CronJob":
        made, path = (
            cron_job(name, schedule="0 3 * * *", labels=labels, **shared),
            ("spec", "jobTemplate", *path),
        )
    elif kind == "Job":
        made = job(name, labels=labels, **shared)
    else:
        made = workload(name, labels, kind=kind, **shared)
    template = dig(made, *path)
    template["metadata"]["annotations"] = on_pods or {}
    template["spec"] |= pod or {}
    return with_spec(made, **spec)


def settings_map(annotations=None, name="settings", labels=None, **data):
    """The ConfigMap that `config_user` reads."""
    metadata = {"annotations": annotations or {}, "labels": labels or {}}
    return config_map(name, metadata=metadata, data=data or {"mode": "old"})


def external_secret(annotations=None, key="db", **target):
    spec = {"target": target, "data": [{"secretKey": "password", "remoteRef": {"key": key}}]}
    return annotated(
        manifest("external-secrets.io/v1", "ExternalSecret", "login", spec=spec), annotations or {}
    )


def moved(obj, namespace):
    return with_meta(obj, namespace=namespace)


def reloader(*args, image="stakater/reloader:v1.4.21", env=(), namespace="tools", name="reloader", **spec):
    container = {"image": image, "args": list(args), "env": list(env)}
    return moved(config_user(container=container, name=name, **spec), namespace)


def found(rule, desired, live=(), **options):
    """One rule's findings, from a check that must not fail."""
    verdict = offline(desired, live, rules=[rule], **options)
    assert verdict.error is None
    return list(verdict.findings)


def severities(rule, desired, live=(), **options):
    return [finding.severity.value for finding in found(rule, desired, live, **options)]
