"""The cluster of the upgrade trials: a real control plane and scheduler, three Nodes, and Helm."""

import contextlib
import json
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from presync.model.objects import Obj, dig, name_of
from scripts.upgrade_harm import Observation, absent_references, is_rolled_out
from tests.support.kubelet import Kubelet
from tests.support.plane import Plane, control_plane
from tests.support.programs import helm

_MERGE = "application/merge-patch+json"
_CAPACITY = {"cpu": "16", "memory": "64Gi", "ephemeral-storage": "200Gi", "pods": "110"}
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"
_ATTACHING = "volumes.kubernetes.io/controller-managed-attach-detach"
_WORKLOADS = ("deployments", "statefulsets", "daemonsets")
#: A rollout counts as stuck when no Pod has changed for this long. The scheduler backs off for up to 10 s.
_STUCK_SECONDS = 30


class Release:
    """One Helm release, in a namespace of the same name."""

    def __init__(self, plane: Plane, values: Obj) -> None:
        self.plane = plane
        self.name = f"t{secrets.token_hex(3)}"
        self.values = plane.directory / f"{self.name}.json"
        self.values.write_text(json.dumps(values))
        plane.client.request("POST", "/api/v1/namespaces", body={"metadata": {"name": self.name}})
        self._kubelet = _ScheduledKubelet(self)

    def items(self, plural: str, group: str = "api/v1") -> list[Obj]:
        return self.plane.client.get(f"/{group}/namespaces/{self.name}/{plural}")["items"]

    def apply(self, verb: str, chart: Path) -> str:
        """`helm install` or `helm upgrade`, and then the rollout. Returns Helm's error, if any."""
        refusal = self._helm(verb, self.name, chart, f"--values={self.values}", "--timeout=90s")
        if not refusal:
            self._await_rollout()
        return refusal

    def render(self, chart: Path) -> str:
        argv = [helm(4), "template", self.name, chart, "-n", self.name, f"--values={self.values}"]
        return subprocess.run(argv, capture_output=True, text=True).stdout

    def observe(self) -> Observation:
        return Observation(
            workloads=self._workloads(),
            pods=self.items("pods"),
            claims=self.items("persistentvolumeclaims"),
            secrets=self.secrets(),
            config_maps=self.items("configmaps"),
            services=self.items("services"),
            endpoint_slices=self.items("endpointslices", "apis/discovery.k8s.io/v1"),
            events=self.items("events"),
        )

    def secrets(self) -> list[Obj]:
        query = {"fieldSelector": "type!=helm.sh/release.v1"}
        return self.plane.client.request("GET", f"/api/v1/namespaces/{self.name}/secrets", query=query)[
            "items"
        ]

    def remove(self, *, with_crds: bool) -> None:
        self._helm("uninstall", self.name, "--no-hooks", "--ignore-not-found")
        client = self.plane.client
        client.request("DELETE", f"/api/v1/namespaces/{self.name}")
        if with_crds:
            client.request("DELETE", _CRDS)
        while self.items("pods") or (with_crds and client.get(_CRDS)["items"]):
            self._kubelet.tend()
            time.sleep(0.2)

    def _workloads(self) -> list[Obj]:
        return [
            workload | {"kind": plural}
            for plural in _WORKLOADS
            for workload in self.items(plural, "apis/apps/v1")
        ]

    def _helm(self, *arguments: str | Path) -> str:
        argv = [helm(4), *arguments, "-n", self.name, f"--kubeconfig={self.plane.kubeconfig}", "--qps=200"]
        with tempfile.TemporaryFile("w+") as errors:
            with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=errors) as process:
                while process.poll() is None:
                    self._kubelet.tend()
                    time.sleep(0.2)
            errors.seek(0)
            said = errors.read()
        return said[max(said.find("Error: "), 0) :] if process.returncode else ""

    def _await_rollout(self) -> None:
        last, deadline = None, 0.0
        while True:
            self._kubelet.tend()
            pods = self.items("pods")
            leaving = any("deletionTimestamp" in pod["metadata"] for pod in pods)
            if not leaving and all(map(is_rolled_out, self._workloads())):
                return
            if (versions := [pod["metadata"]["resourceVersion"] for pod in pods]) != last:
                last, deadline = versions, time.monotonic() + _STUCK_SECONDS
            elif time.monotonic() > deadline:
                return
            time.sleep(0.1)


class _ScheduledKubelet(Kubelet):
    """Leaves binding to the scheduler, starts no Pod that lacks a reference or disk, and ends Job Pods."""

    def __init__(self, release: Release) -> None:
        super().__init__(release.plane.client, [release.name])
        self._release = release

    def _advance(self, pod: Obj) -> None:
        release, phase = self._release, pod["status"]["phase"]
        if "deletionTimestamp" in pod["metadata"]:
            super()._advance(pod)
        elif "nodeName" not in pod["spec"] or phase != "Pending":
            return
        elif pod["spec"]["restartPolicy"] != "Always":
            path = f"/api/v1/namespaces/{release.name}/pods/{name_of(pod)}/status"
            self._set_status(path, {"phase": "Succeeded"})
        elif self._attach(pod) and not absent_references(pod, release.secrets(), release.items("configmaps")):
            super()._advance(pod)

    def _attach(self, pod: Obj) -> bool:
        """Grants what the attach/detach controller asks, and says whether the Pod's Node has its volumes."""
        claims = {dig(each, "persistentVolumeClaim", "claimName") for each in pod["spec"].get("volumes", ())}
        node = self._client.get(f"/api/v1/nodes/{pod['spec']['nodeName']}")
        if not dig(node, "metadata", "annotations", _ATTACHING):
            return True
        for attachment in self._client.get(_ATTACHMENTS)["items"]:
            self._set_status(f"{_ATTACHMENTS}/{name_of(attachment)}/status", {"attached": True})
        attached = {each["name"].rpartition("^")[2] for each in node["status"].get("volumesAttached", ())}
        needed = (
            claim for claim in self._release.items("persistentvolumeclaims") if name_of(claim) in claims
        )
        return all(claim["metadata"]["uid"] in attached for claim in needed)

    def _set_status(self, path: str, status: Obj) -> None:
        self._client.request("PATCH", path, body={"status": status}, content_type=_MERGE)


def _add_node(plane: Plane, name: str, attach: bool) -> None:
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    conditions = [{"type": "Ready", "status": "True"}]
    status = {"capacity": _CAPACITY, "allocatable": _CAPACITY, "conditions": conditions}
    annotations = {_ATTACHING: "true"} if attach else {}
    node = {"metadata": {"name": name, "labels": labels, "annotations": annotations}, "status": status}
    plane.client.request("POST", "/api/v1/nodes", body=node)
    # Admission taints a new Node as not ready.
    plane.client.request(
        "PATCH", f"/api/v1/nodes/{name}", body={"spec": {"taints": None}}, content_type=_MERGE
    )


@contextlib.contextmanager
def trial_cluster(*, attach: bool) -> Iterator[Plane]:
    """With `attach`, volumes are disks, which the attach/detach controller gives to one Node at a time."""
    with control_plane(scheduler=True, admission=["ServiceAccount"]) as plane:
        for letter in "abc":
            _add_node(plane, f"node-{letter}", attach)
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        storage = {"metadata": {"name": "standard", "annotations": default}, "provisioner": "storage.test"}
        plane.client.request("POST", "/apis/storage.k8s.io/v1/storageclasses", body=storage)
        yield plane
