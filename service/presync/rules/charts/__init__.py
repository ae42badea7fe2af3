"""Rules about how a chart renders."""

from presync.rules.base import Rule
from presync.rules.charts import unstable_render, unused_value, values_mutation, values_mutation_leak

RULES: tuple[Rule, ...] = (
    values_mutation.RULE,
    values_mutation_leak.RULE,
    unstable_render.RULE,
    unused_value.RULE,
)
