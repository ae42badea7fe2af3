"""Rules about rollouts that cannot finish."""

from presync.rules.base import Rule
from presync.rules.rollouts import rollout_stuck

RULES: tuple[Rule, ...] = (rollout_stuck.RULE,)
