"""Workloads with storage, and the objects that deploy them."""

from presync.engines.kubectl import KubectlApplier
from presync.model.objects import key_of, with_metadata
from presync.model.paths import replaced
from tests.support.apps import from_cluster
from tests.support.checks import offline
from tests.support.objects import claim, manifest, with_meta, workload

DATA = "/var/lib/db"
EMPTY = {"emptyDir": {}}
FINALIZER = "resources-finalizer.argocd.argoproj.io"
HERE = {"server": "https://kubernetes.default.svc", "namespace": "prod"}


def on(name):
    return {"persistentVolumeClaim": {"claimName": name}}


def with_pod(obj, **fields):
    return replaced(obj, ("spec", "template", "spec"), obj["spec"]["template"]["spec"] | fields)


def server(source, name="db", *, volume="data", mount=None, container=None, image="db:1", **fields):
    """A workload with one volume from `source`, or with none."""
    mounts = {"volumeMounts": [{"name": volume, "mountPath": DATA} | (mount or {})]} if source else {}
    made = workload(name, {"app": name}, image=image, container=mounts | (container or {}), **fields)
    return with_pod(made, volumes=[{"name": volume} | source]) if source else made


def database(name="db", *, template="data", image="db:1", **fields):
    mounts = {"volumeMounts": [{"name": template, "mountPath": DATA}]}
    fields = {"volumeClaimTemplates": [claim(template)]} | fields
    return workload(name, {"app": name}, kind="StatefulSet", image=image, container=mounts, **fields)


def bound(name="data", **spec):
    return from_cluster(claim(name, volumeName=f"pv-{name}", **spec)) | {"status": {"phase": "Bound"}}


def pending(name="data"):
    return from_cluster(claim(name)) | {"status": {"phase": "Pending"}}


def tracked(app, obj):
    """As Argo CD app `app` leaves it in the cluster."""
    obj = with_meta(obj, namespace=obj["metadata"].get("namespace", "prod"))
    key = key_of(obj)
    mark = f"{app}:{key.group}/{key.kind}:{key.namespace}/{key.name}"
    return with_metadata(obj, annotations={"argocd.argoproj.io/tracking-id": mark})


def application(name, *objects, finalizers=(FINALIZER,), destination=HERE, **spec):
    """A live Application that lists `objects`."""
    listed = [key_of(tracked(name, each))._asdict() for each in objects]
    made = manifest("argoproj.io/v1alpha1", "Application", name, spec={"destination": destination, **spec})
    made = with_meta(made, namespace="prod", finalizers=list(finalizers))
    return from_cluster(made) | {"status": {"resources": listed}}


def pruning(desired, live, **options):
    return offline(desired, live, applier=KubectlApplier(app="shop", prune=True), **options)
