"""Rules about what new Pods need in order to start."""

from presync.rules.base import Rule

RULES: tuple[Rule, ...] = ()
