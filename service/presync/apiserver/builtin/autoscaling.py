"""HorizontalPodAutoscalers. See pkg/apis/autoscaling/validation."""

from presync.apiserver.builtin import checks
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj
from presync.model.paths import Path


def _autoscaler(spec: Obj, path: Path) -> Refusals:
    if spec["maxReplicas"] < max(1, spec["minReplicas"]):
        yield invalid(
            (*path, "maxReplicas"), "it must be at least 1, and at least minReplicas", spec["maxReplicas"]
        )


CHECKS: dict[str, checks.Check] = {
    "autoscaling.v1.HorizontalPodAutoscalerSpec": _autoscaler,
    "autoscaling.v2.HorizontalPodAutoscalerSpec": _autoscaler,
}
