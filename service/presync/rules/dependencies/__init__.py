"""Rules about what Flux's own objects need before they sync."""

from presync.rules.base import Rule
from presync.rules.dependencies import broken_dependency

RULES: tuple[Rule, ...] = (broken_dependency.RULE,)
