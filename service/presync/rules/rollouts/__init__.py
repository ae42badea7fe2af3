"""Rules about rollouts that cannot finish."""

from presync.rules.base import Rule

RULES: tuple[Rule, ...] = ()
