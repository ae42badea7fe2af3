"""New Pods whose probe can never pass."""

from presync.model.findings import Finding, Remedy
from presync.model.probes import failing_probes
from presync.rules.rollouts.rollout import Rollout


def never_ready(rollout: Rollout) -> Finding | None:
    """A port that only the merge loses is `lossy-merge`'s, and nothing waits for a Job's probe."""
    manifest = rollout.step.manifest
    if manifest is None or rollout.runs_to_completion or rollout.step.key in rollout.plan.image_bumps:
        return None
    if probes := failing_probes(rollout.workload):
        probes = (probes & failing_probes(manifest.object)) - failing_probes(rollout.step.live or {})
    if not probes:
        return None
    return rollout.finding(
        f"its new Pods will never be Ready: the {min(probes)}, which that container does not have",
        rollout.in_pod_spec(("containers",)),
        Remedy("Give the probe the name or the number of one of its container's ports."),
    )
