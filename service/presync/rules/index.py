"""Every rule, in the order of the reference."""

from presync.rules import admission, apply, charts, registry, reloads, selectors
from presync.rules.base import Rule

RULES: dict[str, Rule] = {
    rule.id: rule
    for group in (apply, admission, selectors, charts, reloads, registry)
    for rule in group.RULES
}
