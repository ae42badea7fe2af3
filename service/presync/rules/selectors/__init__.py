"""Rules about who selects whose Pods."""

from presync.rules.base import Rule

RULES: tuple[Rule, ...] = ()
