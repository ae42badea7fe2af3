"""Whether something in sight adds nodes for Pods that fit on none."""

from presync.lazy import cached_property
from presync.model import kinds
from presync.model.objects import GroupKind, annotations_of, dig_maps
from presync.model.workloads import containers, replicas
from presync.plan.plan import Plan
from presync.plan.view import ClusterView
from presync.rules.rollouts.nodes import Node
from presync.rules.rollouts.reads import Reads
from presync.state.reader import optional

_PURPOSE = optional("it cannot say whether an autoscaler will add nodes")
#: Karpenter's, which EKS Auto Mode and node auto-provisioning on AKS serve too.
_NODE_POOLS = (GroupKind("karpenter.sh", "NodePool"), GroupKind("karpenter.sh", "Provisioner"))
#: How the keys of the labels, annotations and taints that autoscalers leave on nodes begin.
_KEYS = (
    "cluster-autoscaler.kubernetes.io/",
    "DeletionCandidateOfClusterAutoscaler",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/",
    "karpenter.azure.com/",
    "cloud.google.com/gke-autopilot",
    "virtual-kubelet.io/",
    "provisioner.cast.ai/",
    "spotinst.io/",
)
_LABELS = {
    ("eks.amazonaws.com/compute-type", "auto"),
    ("eks.amazonaws.com/compute-type", "fargate"),
    ("type", "virtual-kubelet"),
}
_AUTOPILOT_NODES = "gk3-"
_PROGRAMS = ("cluster-autoscaler", "karpenter")


class Autoscalers:
    """The signs of an autoscaler of nodes, from the cheapest to read to the dearest."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._reads = plan.derived(Reads)

    @cached_property
    def is_served(self) -> bool:
        """By the cluster's APIs, which takes no read."""
        return any(map(self._plan.catalog.preferred, _NODE_POOLS))

    @cached_property
    def has_left_marks(self) -> bool:
        """The cluster-autoscaler of GKE or AKS runs out of sight, but reports to a ConfigMap as any does."""
        return any(map(_is_marked, self._reads.nodes)) or bool(
            self._reads.get(kinds.CONFIG_MAP, "kube-system", "cluster-autoscaler-status")
        )

    @cached_property
    def is_deployed(self) -> bool:
        """In any namespace."""
        return any(
            program in str(container.get("image"))
            for deployment in ClusterView.after(self._plan).by_key((kinds.DEPLOYMENT,), "", _PURPOSE).values()
            if replicas(deployment)
            for container in containers(deployment)
            for program in _PROGRAMS
        )


def _is_marked(node: Node) -> bool:
    taints = (str(each.get("key")) for each in dig_maps(node.object, "spec", "taints"))
    return (
        node.name.startswith(_AUTOPILOT_NODES)
        or not _LABELS.isdisjoint(node.labels.items())
        or any(key.startswith(_KEYS) for key in (*node.labels, *annotations_of(node.object), *taints))
    )
