"""Rules about what an apply makes of the live object."""

from presync.rules.base import Rule

RULES: tuple[Rule, ...] = ()
