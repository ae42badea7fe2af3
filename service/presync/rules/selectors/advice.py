"""How to narrow a selector, from the labels that the Pods already have."""

from collections.abc import Sequence

from presync.model.owners import INSTANCE
from presync.model.workloads import template_labels
from presync.rules.selectors.workload_index import Workload

COMPONENT = "app.kubernetes.io/component"
VOLATILE_LABELS = ("app.kubernetes.io/version", "helm.sh/chart", "chart", "version", "appVersion")
_PREFERRED = (COMPONENT, INSTANCE)


def narrowing(wanted: Workload, unwanted: Sequence[Workload]) -> str:
    """A clause that says what to add to a selector, so that it keeps `wanted` and drops the others."""
    taken = {label for other in unwanted for label in template_labels(other.source).items()}
    own = template_labels(wanted.source)
    free = [key for key, value in own.items() if (key, value) not in taken and key not in VOLATILE_LABELS]
    if not free:
        return f"give the Pods of {wanted.name.name} a label of their own, such as {COMPONENT}, and select it"
    key = min(free, key=lambda key: key not in _PREFERRED)
    return f"add {key}={own[key]} to the selector"
