"""Every rule, in the order of the reference."""

from presync.rules import (
    admission,
    apply,
    charts,
    dependencies,
    merges,
    references,
    registry,
    reloads,
    rollouts,
    selectors,
    storage,
)
from presync.rules.admission.confirmed import with_dry_runs
from presync.rules.base import Rule

RULES: dict[str, Rule] = {
    rule.id: with_dry_runs(rule)
    for group in (
        apply,
        admission,
        storage,
        references,
        dependencies,
        rollouts,
        merges,
        selectors,
        charts,
        reloads,
        registry,
    )
    for rule in group.RULES
}
