"""Rules about which Pods a selector matches."""

from presync.rules.base import Rule
from presync.rules.selectors import (
    budget_overlap,
    monitor_loses_services,
    selector_overlap,
    service_loses_pods,
    service_overlap,
    stranded_pods,
    volatile_immutable,
)

RULES: tuple[Rule, ...] = (
    selector_overlap.RULE,
    service_overlap.RULE,
    service_loses_pods.RULE,
    budget_overlap.RULE,
    volatile_immutable.RULE,
    stranded_pods.RULE,
    monitor_loses_services.RULE,
)
