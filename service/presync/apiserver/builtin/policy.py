"""PodDisruptionBudgets. See `ValidatePodDisruptionBudgetSpec` in pkg/apis/policy/validation."""

from presync.apiserver.builtin import checks
from presync.apiserver.refusals import Refusals
from presync.model.objects import Obj
from presync.model.paths import Path


def _budget(spec: Obj, path: Path) -> Refusals:
    yield from checks.at_most_one(spec, path, ("minAvailable", "maxUnavailable"))
    yield from checks.count_or_percentage(spec, path, "minAvailable")
    yield from checks.count_or_percentage(spec, path, "maxUnavailable")


CHECKS: dict[str, checks.Check] = {"policy.v1.PodDisruptionBudgetSpec": _budget}
ENUMS = {"policy.v1.PodDisruptionBudgetSpec": ("unhealthyPodEvictionPolicy",)}
