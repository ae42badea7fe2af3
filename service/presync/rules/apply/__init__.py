"""Rules about what the API server or the engine will do with one object."""

from presync.rules.base import Rule

RULES: tuple[Rule, ...] = ()
