"""Rules about how a chart renders."""

from presync.rules.base import Rule

RULES: tuple[Rule, ...] = ()
