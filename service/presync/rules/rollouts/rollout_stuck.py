"""`rollout-stuck`: a workload that the server accepts, and whose new Pods will never all run."""

from collections.abc import Iterator

from presync.model.findings import Finding
from presync.plan.plan import Plan
from presync.rules.base import Rule
from presync.rules.rollouts.exclusive_claims import contended
from presync.rules.rollouts.fit import unschedulable
from presync.rules.rollouts.held import held
from presync.rules.rollouts.probes import never_ready
from presync.rules.rollouts.rollout import RULE_ID, rollouts_of
from presync.rules.rollouts.unbound_claims import unbound
from presync.rules.rollouts.unready_pods import behind_unready_pod


def check(plan: Plan) -> Iterator[Finding]:
    rollouts = list(rollouts_of(plan))
    for rollout in rollouts:
        found = [held(rollout)]
        if rollout.change.created > 0:
            found.append(behind_unready_pod(rollout))
            if not rollout.has_unknowns:
                claim, fit = contended(rollout), unschedulable(rollout)
                # The strategy that frees a claim frees a place on the node too.
                found += (claim, None if claim and fit and claim.field == fit.field else fit)
                found.append(never_ready(rollout))
        yield from filter(None, found)
    yield from unbound(plan, rollouts)


RULE = Rule(
    id=RULE_ID,
    summary="A workload is accepted, and its rollout cannot finish.",
    default="warn",
    explanation="""\
The sync succeeds, and the new Pods stay Pending or unready, or are never made. The old version goes on
running unnoticed, or under `Recreate` is gone. Only a workload for which this sync creates Pods is judged.
It warns in these cases.

- **No node can run the Pod**, as admission leaves it: its requests with init containers, sidecars,
  overhead and LimitRange defaults, its node selector and required node affinity, taints, cordons, or
  where a bound volume is.
- **Not all replicas find a place**, for lack of free resources or host ports, or because of a required
  affinity, anti-affinity or topology spread. Pods that the new ones may preempt are not in the way. Nor
  are those of Jobs, or those that this sync removes or moves. A Job or a hook may wait for room.
- **The rollout waits for itself.** A new Pod fits only once an old one has stopped, and the strategy
  stops none first. With the default of 25%, that is so for up to three replicas.
- **A claim is needed in two places**: by an old and a new Pod, by two replicas, or by two workloads. A
  `ReadWriteOncePod` claim always counts. A `ReadWriteOnce` claim does unless its volume needs no
  attaching, or the Pods can only be on one node.
- **A new claim cannot be bound.** Its StorageClass or its volume does not exist, or nothing provisions
  for it and no free volume fits. That takes a cluster or a snapshot, since plain manifests prove no
  absence.
- **A StatefulSet under `OrderedReady` has a broken Pod**: one that crashes, cannot pull its image or be
  scheduled, or has not been Ready for five minutes. The controller does not replace even that Pod.
  Saved state has no clock, so there any Pod that runs and is not Ready counts.
- **A startup or readiness probe newly names a port** that its container does not have.
- **The live workload is paused**, partitioned or set to `OnDelete`, and the manifest does not say so.

The first three are not judged where no Node is in sight, for a Pod with another scheduler or a scheduling
gate, or where an autoscaler of nodes is in sight: cluster-autoscaler, Karpenter, GKE Autopilot, EKS Auto
Mode, Fargate or a virtual kubelet.

The Pods of other namespaces count only in a cluster of up to 100 nodes, and only if the workload asks for
more than before, or its own namespace leaves room for fewer than four more of its Pods. So an image bump
may miss a cluster that others have filled. Workloads are judged one by one, so two that fit only apart
are missed. So are containers that a webhook adds, resource claims, and a node's limit on volumes.""",
    remedy="""\
Change what the finding names, or add a node. Where the rollout waits for itself, let an old Pod stop first,
which is downtime for a single replica. Delete a StatefulSet's broken Pod after the sync.""",
    check=check,
    may_block=False,
)
