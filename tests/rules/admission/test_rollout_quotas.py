"""Generated rollouts that fit a quota before and after, beside what the real controllers make of them."""

import random
import time

from presync.model.objects import dig, name_of
from tests.support.admission import cpu_workload, quota
from tests.support.kubelet import is_ready, kubelet
from tests.support.programs import eventually

CASES = 16
MERGE = "application/merge-patch+json"
STRATEGIES = [("25%", "25%"), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2), ("50%", "50%")]


class Case:
    def __init__(self, plane, chance):
        self.plane, self.namespace = plane, plane.new_namespace()
        if chance.random() < 0.75:
            surge, unavailable = chance.choice(STRATEGIES)
            fields = {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}
        else:
            fields = {
                "kind": "StatefulSet",
                "podManagementPolicy": chance.choice(["Parallel", "OrderedReady"]),
            }
        sizes = [(chance.choice([100, 200, 300, 500]), chance.randint(1, most)) for most in (4, 6)]
        self.old, self.new = (
            cpu_workload(f"{cpu}m", replicas, image=f"shop:{tag}", **fields)
            for tag, (cpu, replicas) in enumerate(sizes)
        )
        self.quota = quota({"requests.cpu": f"{max(a * b for a, b in sizes) + chance.choice([0, 50, 200])}m"})

    def apply(self, obj):
        self.plane.apply([obj], "-n", self.namespace)

    def list(self, plural):
        return self.plane.client.get(f"/api/v1/namespaces/{self.namespace}/{plural}")["items"]

    def runs(self, workload):
        image = dig(workload, "spec", "template", "spec", "containers", 0, "image")
        images = [is_ready(pod) and dig(pod, "spec", "containers", 0, "image") for pod in self.list("pods")]
        return images == [image] * workload["spec"]["replicas"]

    def has_finished(self):
        """A change to a ReplicaSet or a StatefulSet cuts short its back-off, which grows to minutes."""
        for plural in ("replicasets", "statefulsets"):
            path = f"/apis/apps/v1/namespaces/{self.namespace}/{plural}"
            for name in map(name_of, self.plane.client.get(path)["items"]):
                patch = {"metadata": {"annotations": {"tried": str(time.monotonic())}}}
                self.plane.client.request("PATCH", f"{path}/{name}", body=patch, content_type=MERGE)
        return self.runs(self.new)

    def is_refused(self):
        return any("exceeded quota" in each["message"] for each in self.list("events"))


def test_the_rollouts_that_are_said_to_stall_are_those_that_do(admitting_plane, judge):
    chance = random.Random(2)
    cases = [Case(admitting_plane, chance) for _ in range(CASES)]
    with kubelet(admitting_plane, *(case.namespace for case in cases)):
        for case in cases:
            case.apply(case.old)
        for case in cases:
            eventually(lambda case=case: case.runs(case.old), "the old Pods")
            case.apply(case.quota)
        stalling, finishing = [], []
        for case in cases:
            eventually(lambda case=case: dig(case.list("resourcequotas"), 0, "status", "used"), "the quota")
            notes = [note for each in judge([case.new], case.namespace).findings for note in each.notes]
            (stalling if any(" stall" in note for note in notes) else finishing).append(case)
            case.apply(case.new)

        for case in finishing:
            eventually(case.has_finished, f"the rollout of {case.new} under {case.quota}", interval=0.5)
        for case in stalling:
            eventually(case.is_refused, f"a refusal of {case.new} under {case.quota}")
        for _ in range(10):
            assert [case.new for case in stalling if case.has_finished()] == []
            time.sleep(0.5)
    assert min(len(stalling), len(finishing)) >= 3
