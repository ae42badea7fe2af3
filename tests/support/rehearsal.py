"""Runs a verdict's remedies against the real controllers, and watches what becomes of the Pods."""

import contextlib
from dataclasses import dataclass

from presync.model.objects import dig, labels_of, name_of
from presync.model.workloads import controller_of, replicas, selector_of, template_labels
from tests.support.checks import online
from tests.support.kubelet import NODES, is_ready, kubelet
from tests.support.programs import eventually

_ROLLING = ("Deployment", "StatefulSet", "DaemonSet")


@dataclass
class Outcome:
    findings: list
    #: Workloads that kept every one of their Pods, and those that kept none.
    kept: set
    replaced: set
    #: Services that had no Ready Pod at some moment.
    gaps: set

    @property
    def disruptions(self):
        return {each["object"]["name"]: each["remedy"]["disruption"] for each in self.findings}


class Rehearsal:
    def __init__(self, plane, namespace, stand_in):
        self.plane, self.namespace, self._kubelet = plane, namespace, stand_in

    def list(self, plural, group="apis/apps/v1"):
        page = self.plane.client.get(f"/{group}/namespaces/{self.namespace}/{plural}")
        identity = {"apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List")}
        return [item | identity for item in page["items"]]

    def pods(self):
        return self.list("pods", "api/v1")

    def claims(self):
        return {name_of(claim): claim for claim in self.list("persistentvolumeclaims", "api/v1")}

    def kubectl(self, *arguments):
        return self.plane.kubectl(*arguments, "-n", self.namespace)

    def sync(self, app, mode="client", *flags, check=True):
        server_side = ("--server-side", "--force-conflicts") if mode == "server" else ()
        return self.plane.apply(app, "-n", self.namespace, *server_side, *flags, check=check)

    def install(self, app, mode="client"):
        self.sync(app, mode)
        self.settle()

    def check(self, app, mode="client", *flags):
        verdict = online(self.plane, app, self.namespace, "--app=shop", f"--apply-mode={mode}", *flags)
        assert verdict["decision"] != "error", verdict["error"]
        return verdict

    def blocks(self, app, mode="client", *flags):
        return [each for each in self.check(app, mode, *flags)["findings"] if each["severity"] == "block"]

    def follow(self, app, mode="client", *, reverse=False):
        """Do as the verdict on `app` says, finding after finding, and sync. Nothing may be stranded."""
        findings = self.blocks(app, mode)[:: -1 if reverse else 1]
        assert self.sync(app, mode, "--dry-run=server", check=False).returncode != 0
        before, claims, services = self._uids(), self._claim_uids(), self.list("services", "api/v1")
        start = len(self._kubelet.seen)

        for finding in findings:
            self.plane.run(finding["remedy"]["commands"])
        assert self.blocks(app, mode) == []
        prepared = [pod for pod in self.pods() if is_ready(pod)]
        middle = len(self._kubelet.seen)
        self.sync(app, mode)
        for finding in findings:
            self.plane.run(finding["remedy"]["after"])
        self.settle()

        assert claims <= self._claim_uids()
        after, seen = self._uids(), self._kubelet.seen
        return Outcome(
            findings,
            kept={name for name, uids in before.items() if after.get(name) == uids},
            replaced={name for name, uids in before.items() if not uids & after.get(name, set())},
            gaps=_gaps(services, [*seen[start:middle], prepared])
            | _gaps(self.list("services", "api/v1"), [prepared, *seen[middle:]]),
        )

    def settle(self):
        """Until each workload has exactly its Pods, Ready and from its template, and nothing is ownerless."""
        eventually(self._is_settled, "the workloads to settle")

    def _is_settled(self):
        kept = [*self.pods(), *self.list("replicasets"), *self.list("controllerrevisions")]
        if not all(map(controller_of, kept)):
            return False
        pods = self._pods_by_workload()
        return all(
            _has_settled(kind, workload, pods.get(name_of(workload), []))
            for kind in _ROLLING
            for workload in self.list(f"{kind.lower()}s")
        )

    def _pods_by_workload(self):
        found = {}
        for pod in self.pods():
            owner = controller_of(pod) or {"kind": "", "name": ""}
            name = owner["name"].rpartition("-")[0] if owner["kind"] == "ReplicaSet" else owner["name"]
            found.setdefault(name, []).append(pod)
        return found

    def _uids(self):
        return {
            name: {pod["metadata"]["uid"] for pod in pods} for name, pods in self._pods_by_workload().items()
        }

    def _claim_uids(self):
        live = (claim["metadata"] for claim in self.claims().values())
        return {metadata["uid"] for metadata in live if "deletionTimestamp" not in metadata}


def _has_settled(kind, workload, pods):
    status, count = workload["status"], len(NODES) if kind == "DaemonSet" else replicas(workload)
    image = dig(workload, "spec", "template", "spec", "containers", 0, "image")
    return (
        status.get("observedGeneration") == workload["metadata"]["generation"]
        and status.get("updatedReplicas", status.get("updatedNumberScheduled", 0)) == len(pods) == count
        and all(is_ready(pod) and pod["spec"]["containers"][0]["image"] == image for pod in pods)
        and all(template_labels(workload).items() <= labels_of(pod).items() for pod in pods)
    )


def _gaps(services, moments):
    return {
        name_of(service)
        for service in services
        for ready in moments
        if not any(selector_of(service).matches(labels_of(pod)) for pod in ready)
    }


@contextlib.contextmanager
def rehearsal(plane, namespace):
    with kubelet(plane, namespace) as stand_in:
        yield Rehearsal(plane, namespace, stand_in)
