"""Rules about garbage collection in a container registry."""

from presync.rules.base import Rule

RULES: tuple[Rule, ...] = ()
