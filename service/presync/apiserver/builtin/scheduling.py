"""scheduling.k8s.io. See `ValidatePriorityClass` in pkg/apis/scheduling/validation."""

from presync.apiserver.builtin import fields
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write, frozen
from presync.model.objects import GroupKind, name_of

_HIGHEST_USER_PRIORITY = 1_000_000_000
_SYSTEM_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def _validate_priority(write: Write) -> Refusals:
    if write.old:
        return
    name, value = name_of(write.new), write.new["value"]
    yield from fields.choice(write.new, (), "preemptionPolicy", ("PreemptLowerPriority", "Never"))
    if not name.startswith("system-"):
        if value > _HIGHEST_USER_PRIORITY:
            yield invalid(("value",), f"it may not be above {_HIGHEST_USER_PRIORITY:,}", value)
    elif _SYSTEM_CLASSES.get(name) != value or write.new.get("globalDefault"):
        yield invalid(("metadata", "name"), "names that start with system- are kept for Kubernetes", name)


RULES = {
    GroupKind("scheduling.k8s.io", "PriorityClass"): KindRules(
        validate=_validate_priority, transition=frozen("value", "preemptionPolicy")
    ),
}
