"""Rules about data that a workload leaves behind."""

from presync.rules.base import Rule

RULES: tuple[Rule, ...] = ()
