"""The marks that say whose an object is, and a short form of a verdict."""

from tests.support.objects import with_meta

INSTANCE = "app.kubernetes.io/instance"
HTTP = {"name": "http", "containerPort": 8080}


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
