"""Rules about what the API server or the engine will do with one object."""

from presync.rules.apply import (
    allocation_conflict,
    destructive_prune,
    destructive_replace,
    immutable_field,
    invalid_merge,
    invalid_object,
    ownership_conflict,
)
from presync.rules.base import Rule

RULES: tuple[Rule, ...] = (
    immutable_field.RULE,
    invalid_merge.RULE,
    invalid_object.RULE,
    allocation_conflict.RULE,
    destructive_replace.RULE,
    destructive_prune.RULE,
    ownership_conflict.RULE,
)
