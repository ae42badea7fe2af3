"""Rules about what an apply makes of the live object."""

from presync.rules.base import Rule
from presync.rules.merges import live_value_overwritten, lossy_merge

RULES: tuple[Rule, ...] = (lossy_merge.RULE, live_value_overwritten.RULE)
