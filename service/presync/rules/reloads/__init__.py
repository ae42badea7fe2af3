"""Rules about config changes reaching the Pods that use them."""

from presync.rules.base import Rule

RULES: tuple[Rule, ...] = ()
