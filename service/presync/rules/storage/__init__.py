"""Rules about data that a workload leaves behind."""

from presync.rules.base import Rule
from presync.rules.storage import volume_abandoned

RULES: tuple[Rule, ...] = (volume_abandoned.RULE,)
