"""A namespace on a control plane with the real scheduler, where only the kubelets are stood in for."""

from presync.model.objects import dig, dig_maps, name_of
from tests.rules.rollouts.builders import RULE
from tests.support.kubelet import Kubelet, is_ready
from tests.support.programs import eventually
from tests.support.rehearsal import Rehearsal

BROKEN_IMAGE = "shop:typo"
_MERGE = "application/merge-patch+json"
_MANAGED = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
_ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"


class BareKubelet(Kubelet):
    """Schedules and provisions nothing. It starts a Pod once its disks are attached, if its image is good."""

    def tend(self):
        for attachment in self._client.get(_ATTACHMENTS)["items"]:
            if not dig(attachment, "status", "attached"):
                self._patch(f"{_ATTACHMENTS}/{name_of(attachment)}/status", {"attached": True})
        super().tend()

    def _provision(self, claim):
        pass

    def _advance(self, pod):
        path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{name_of(pod)}/status"
        if "deletionTimestamp" in pod["metadata"]:
            super()._advance(pod)
        elif "nodeName" not in pod["spec"] or not self._has_disks(pod):
            return
        elif pod["spec"]["containers"][0]["image"] != BROKEN_IMAGE:
            super()._advance(pod)
        elif "containerStatuses" not in pod["status"]:
            state = {"waiting": {"reason": "ImagePullBackOff"}}
            status = {"name": "main", "image": BROKEN_IMAGE, "imageID": "", "ready": False, "restartCount": 0}
            self._patch(path, {"containerStatuses": [status | {"state": state}]})

    def _has_disks(self, pod):
        """Tests give a volume the name of its claim, after that of the namespace."""
        claims = {
            dig(each, "persistentVolumeClaim", "claimName") for each in dig_maps(pod, "spec", "volumes")
        }
        if "disk" not in claims:
            return True
        node = self._client.get(f"/api/v1/nodes/{pod['spec']['nodeName']}")
        wanted = f"^{pod['metadata']['namespace']}-disk"
        return any(each["name"].endswith(wanted) for each in dig_maps(node, "status", "volumesAttached"))

    def _patch(self, path, status):
        self._client.request("PATCH", path, body={"status": status}, content_type=_MERGE)


def add_node(plane, node):
    """Admission taints a new Node as not ready."""
    plane.client.request(
        "POST", "/api/v1/nodes", body=node | {"metadata": node["metadata"] | {"annotations": _MANAGED}}
    )
    patch = {"spec": {"taints": node["spec"].get("taints")}}
    plane.client.request("PATCH", f"/api/v1/nodes/{name_of(node)}", body=patch, content_type=_MERGE)


def clear(plane, namespace):
    """Frees the nodes for the next test."""
    for plural in ("deployments", "statefulsets", "daemonsets", "replicasets"):
        plane.client.request("DELETE", f"/apis/apps/v1/namespaces/{namespace}/{plural}")
    plane.client.request("DELETE", f"/api/v1/namespaces/{namespace}/pods", body={"gracePeriodSeconds": 0})
    plane.client.request("DELETE", "/api/v1/nodes")


def why_unschedulable(pod):
    conditions = dig_maps(pod, "status", "conditions")
    return next((each["message"] for each in conditions if each.get("reason") == "Unschedulable"), "")


class Cluster(Rehearsal):
    def add_nodes(self, *nodes):
        for node in nodes:
            add_node(self.plane, node)

    def patch_status(self, path, status):
        self.plane.client.request("PATCH", path, body={"status": status}, content_type=_MERGE)

    def stuck(self, app):
        verdict = self.check(app, "client", f"--rule={RULE}")
        assert verdict["unchecked"] == []
        return verdict["findings"]

    def images(self):
        """Of the Pods that are Ready."""
        return sorted(pod["spec"]["containers"][0]["image"] for pod in self.pods() if is_ready(pod))

    def await_images(self, *images):
        eventually(
            lambda: len(self.pods()) == len(images) and self.images() == sorted(images), str(images), 30
        )

    def await_unschedulable(self, words):
        eventually(lambda: any(words in why_unschedulable(pod) for pod in self.pods()), words, 30)

    def await_event(self, words):
        eventually(lambda: any(words in each["message"] for each in self.list("events", "api/v1")), words, 30)

    def await_observed(self, plural):
        def observed():
            workloads = self.list(plural)
            return all(
                dig(each, "status", "observedGeneration") == each["metadata"]["generation"]
                for each in workloads
            )

        eventually(observed, f"the controller of {plural}", 30)
