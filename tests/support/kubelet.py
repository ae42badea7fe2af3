"""A stand-in for the scheduler, the kubelets and a volume provisioner. No container ever runs."""

import contextlib
import itertools
import threading

from presync.model.objects import dig, name_of
from presync.state.client import ApiError

NODES = ("test-node-a", "test-node-b")
_MERGE = "application/merge-patch+json"
_addresses = (f"10.244.{number // 250}.{number % 250 + 1}" for number in itertools.count())


def is_ready(pod):
    conditions = dig(pod, "status", "conditions") or ()
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]


class Kubelet:
    """`seen` holds the Ready Pods of each pass that found a change.

    Only a pass makes Pods Ready, and it looks first, so no dip in availability escapes `seen`.
    """

    def __init__(self, client, namespaces):
        self.seen = []
        self._client = client
        self._namespaces = namespaces

    def tend(self):
        pods = self._list("pods")
        ready = [pod for pod in pods if is_ready(pod)]
        if not self.seen or self.seen[-1] != ready:
            self.seen.append(ready)
        claims = self._list("persistentvolumeclaims")
        work = [(self._provision, claim) for claim in claims] + [(self._advance, pod) for pod in pods]
        for act, obj in work:
            with _losing_races():
                act(obj)

    def _list(self, plural):
        paths = (f"/api/v1/namespaces/{namespace}/{plural}" for namespace in self._namespaces)
        return [item for path in paths for item in self._client.get(path)["items"]]

    def _advance(self, pod):
        metadata = pod["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        identity = {"uid": metadata["uid"]}
        if "deletionTimestamp" in metadata:
            self._client.request("DELETE", path, body={"gracePeriodSeconds": 0, "preconditions": identity})
        elif "nodeName" not in pod["spec"]:
            binding = {"metadata": {"name": name_of(pod), **identity}, "target": {"name": _node_for(pod)}}
            self._client.request("POST", f"{path}/binding", body=binding)
        elif pod["status"]["phase"] == "Pending":
            address = next(_addresses)
            status = {
                "phase": "Running",
                "podIP": address,
                "podIPs": [{"ip": address}],
                "conditions": [
                    {"type": "Ready", "status": "True", "lastTransitionTime": metadata["creationTimestamp"]}
                ],
            }
            patch = {"metadata": identity, "status": status}
            self._client.request("PATCH", f"{path}/status", body=patch, content_type=_MERGE)

    def _provision(self, claim):
        metadata, spec = claim["metadata"], claim["spec"]
        if spec.get("volumeName"):
            return
        volume = {
            "metadata": {"name": f"pvc-{metadata['uid']}"},
            "spec": {
                "capacity": spec["resources"]["requests"],
                "accessModes": spec["accessModes"],
                "storageClassName": spec.get("storageClassName", ""),
                "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
                "csi": {"driver": "storage.test", "volumeHandle": metadata["uid"]},
                "persistentVolumeReclaimPolicy": "Delete",
            },
        }
        self._client.request("POST", "/api/v1/persistentvolumes", body=volume)


def _node_for(pod):
    """The node to which a DaemonSet has tied the Pod, else the first."""
    required = dig(pod, "spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    return dig(required, "nodeSelectorTerms", 0, "matchFields", 0, "values", 0) or NODES[0]


@contextlib.contextmanager
def _losing_races():
    """The object may be gone, or replaced by one of the same name, since it was listed."""
    try:
        yield
    except ApiError as error:
        if error.status not in (404, 409) and "uid" not in error.message.lower():
            raise


def _add_nodes(client):
    for name in NODES:
        with _losing_races():
            client.request("POST", "/api/v1/nodes", body={"metadata": {"name": name}})
        # Admission taints a new Node as not ready.
        client.request("PATCH", f"/api/v1/nodes/{name}", body={"spec": {"taints": None}}, content_type=_MERGE)


@contextlib.contextmanager
def kubelet(plane, *namespaces):
    """For the length of the block, Pods of these namespaces become Ready or go, and claims are bound."""
    _add_nodes(plane.client)
    with tending(Kubelet(plane.client, namespaces)) as stand_in:
        yield stand_in


@contextlib.contextmanager
def tending(stand_in):
    """Keeps a `Kubelet` at work for the length of the block."""
    stop, failures = threading.Event(), []

    def loop():
        try:
            while not stop.wait(0.1):
                stand_in.tend()
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield stand_in
    finally:
        stop.set()
        thread.join()
        if failures:
            raise failures[0]
