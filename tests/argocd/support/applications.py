"""Applications, and presync's account and config, as both the real runs and their replays have them."""

import json

from presync.config.clusters import ClusterSettings, StateSettings
from presync.state.live import Cluster
from tests.argocd.support.hooks import MERGE
from tests.support.programs import eventually

HOME = "argocd"
CLUSTER = "primary"
ARGOCD_TOKEN = "token-for-argo-cd"
RIGHTS = [
    {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
    {"apiGroups": ["authentication.k8s.io"], "resources": ["tokenreviews"], "verbs": ["create"]},
]


def application(name, destination, *, home=HOME, **spec):
    """`destination` is a namespace of `CLUSTER`, or the whole field."""
    if isinstance(destination, str):
        destination = {"name": CLUSTER, "namespace": destination}
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": name, "namespace": home},
        "spec": {"project": "default", "destination": destination, **spec},
    }


class Applications:
    def __init__(self, plane, home=HOME):
        self._client = plane.client
        self._path = f"/apis/argoproj.io/v1alpha1/namespaces/{home}/applications"

    def create(self, obj):
        return self._client.request("POST", self._path, body=obj)

    def get(self, name):
        return self._client.get(f"{self._path}/{name}")

    def patch(self, name, change):
        return self._client.request("PATCH", f"{self._path}/{name}", body=change, content_type=MERGE)

    def annotate(self, name, annotations):
        self.patch(name, {"metadata": {"annotations": annotations}})

    def put(self, obj):
        """Make the stored Application exactly this one, status included."""
        name = obj["metadata"]["name"]
        if present := self.get(name):
            metadata = obj["metadata"] | {"resourceVersion": present["metadata"]["resourceVersion"]}
            return self._client.request("PUT", f"{self._path}/{name}", body=obj | {"metadata": metadata})
        return self.create(obj)


def await_served(plane, *kinds):
    cluster = Cluster(ClusterSettings(name="test", kubeconfig=plane.kubeconfig), StateSettings())

    def served():
        catalog = cluster.read().catalog
        return all(catalog.exact("argoproj.io/v1alpha1", kind) for kind in kinds)

    eventually(served, "Argo CD's kinds to be served")


def presync_config(kubeconfig, **argocd):
    return {"clusters": [{"name": CLUSTER, "kubeconfig": str(kubeconfig)}], "argocd": argocd}


def create_namespace(plane, name):
    """It has its default service account at once, which the controller would make only a moment later."""
    plane.apply(
        [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}},
            {
                "apiVersion": "v1",
                "kind": "ServiceAccount",
                "metadata": {"name": "default", "namespace": name},
            },
        ],
        "--server-side",
    )
    return name


def objects_of(render):
    return [json.loads(text) for text in render["manifests"]]
