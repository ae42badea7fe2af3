"""Rules about what new Pods need in order to start."""

from presync.rules.base import Rule
from presync.rules.references import missing_reference

RULES: tuple[Rule, ...] = (missing_reference.RULE,)
