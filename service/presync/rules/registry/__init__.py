"""Rules about an image registry's garbage collection."""

from presync.rules.base import Rule
from presync.rules.registry.collection import WHILE_WRITABLE, WITH_CACHE

RULES: tuple[Rule, ...] = (WITH_CACHE, WHILE_WRITABLE)
