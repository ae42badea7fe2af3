"""Rules about what admission will do with the sync's writes, and with the Pods that follow from them."""

from presync.rules.admission import admission_denied, pods_refused
from presync.rules.base import Rule

RULES: tuple[Rule, ...] = (
    admission_denied.RULE,
    pods_refused.RULE,
)
