"""The example's releases, and how to see what a sync did to them."""

from presync.model.objects import dig
from tests.support.kubelet import is_ready
from tests.support.programs import EXAMPLES, eventually

RELEASES = [EXAMPLES / "selector-change" / f"release-{number}" for number in (1, 2)]
SELF_HEALING = {"automated": {"prune": True, "selfHeal": True}}

_PATHS = ("apis/apps/v1/{}/deployments", "apis/apps/v1/{}/daemonsets", "api/v1/{}/services")
# Two servers, the operator, and an agent on each of two nodes.
_PODS = 5


def live_objects(plane, namespace):
    """The identity and spec of each of the release's objects."""
    paths = ("/" + path.format(f"namespaces/{namespace}") for path in _PATHS)
    return {
        item["metadata"]["uid"]: item["spec"] for path in paths for item in plane.client.get(path)["items"]
    }


def ready_pods(plane, namespace):
    pods = plane.client.get(f"/api/v1/namespaces/{namespace}/pods")["items"]
    return {
        pod["metadata"]["uid"] for pod in pods if is_ready(pod) and dig(pod, "metadata", "ownerReferences")
    }


def settled(plane, namespace):
    def rolled_out():
        deployments = plane.client.get(f"/apis/apps/v1/namespaces/{namespace}/deployments")["items"]
        updated = sum(dig(each, "status", "updatedReplicas") or 0 for each in deployments)
        return updated == 3 and len(ready_pods(plane, namespace)) == _PODS

    eventually(rolled_out, "the release's Pods", timeout=300)
    return live_objects(plane, namespace)
