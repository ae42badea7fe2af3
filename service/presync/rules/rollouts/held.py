"""A new template that reaches no Pod, because of a live setting that the manifest does not show."""

from presync.model import kinds
from presync.model.findings import Disruption, Finding, Remedy
from presync.model.objects import dig
from presync.model.paths import Path, replaced
from presync.plan.replacement import wanted_pods
from presync.remedy import kubectl
from presync.rules.rollouts.rollout import Rollout

_PAUSED: Path = ("spec", "paused")
_TYPE: Path = ("spec", "updateStrategy", "type")
_PARTITION: Path = ("spec", "updateStrategy", "rollingUpdate", "partition")


def held(rollout: Rollout) -> Finding | None:
    """A manifest that itself pauses, partitions or asks for `OnDelete` means it."""
    workload, manifest = rollout.workload, rollout.step.manifest
    if not (rollout.live and manifest):
        return None
    release: object
    if rollout.kind == kinds.DEPLOYMENT and dig(workload, *_PAUSED):
        path, release, reason = _PAUSED, False, "reach no Pod, since the live Deployment is paused"
    elif dig(workload, *_TYPE) == "OnDelete":
        path, release, reason = _TYPE, "RollingUpdate", "reach no Pod, since its live strategy is OnDelete"
    elif partition := dig(workload, *_PARTITION):
        path, release, reason = _PARTITION, 0, f"not reach the Pods below its live partition of {partition}"
    else:
        return None
    if dig(manifest.object, *path) is not None or not (rollout.has_new_template and wanted_pods(workload)):
        return None
    return rollout.finding(
        f"its new template will {reason}",
        path,
        Remedy(
            "Let the rollout go on after the sync, or put the setting in the manifest if it is meant.",
            Disruption.ROLLING_RESTART,
            after=(kubectl.patch(rollout.step.key, "merge", replaced({}, path, release)),),
        ),
        "The manifest does not set this field, so the sync leaves it as it is.",
    )
