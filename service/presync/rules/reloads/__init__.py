"""Rules about config changes reaching the Pods that use them."""

from presync.rules.base import Rule
from presync.rules.reloads import coverage, placement, restarts, spelling, triggers

RULES: tuple[Rule, ...] = (
    restarts.RULE,
    coverage.COVERAGE_LOST,
    spelling.UNKNOWN,
    spelling.BAD_VALUE,
    placement.MISPLACED,
    placement.SHADOWED,
    placement.DROPPED,
    triggers.SEARCH_UNMATCHED,
    triggers.TARGET_MISSING,
    triggers.INACTIVE,
    coverage.RERUNS_JOB,
)
