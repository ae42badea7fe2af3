"""scheduling.k8s.io. See `ValidatePriorityClass` in pkg/apis/scheduling/validation."""

from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write, frozen
from presync.model.objects import GroupKind, name_of

_HIGHEST_USER_PRIORITY = 1_000_000_000


def _validate_priority(write: Write) -> Refusals:
    if write.new["value"] > _HIGHEST_USER_PRIORITY and not name_of(write.new).startswith("system-"):
        yield invalid(("value",), f"it may not be above {_HIGHEST_USER_PRIORITY:,}", write.new["value"])


RULES = {
    GroupKind("scheduling.k8s.io", "PriorityClass"): KindRules(
        validate=_validate_priority, transition=frozen("value", "preemptionPolicy")
    ),
}
