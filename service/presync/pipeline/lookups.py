"""A Helm upgrade that insists on a Secret which the cluster does not have yet."""

from collections.abc import Iterator

from presync.model import kinds
from presync.model.findings import Unchecked
from presync.model.objects import dig_map
from presync.plan.plan import Plan
from presync.remedy.wording import listing


def unmet_lookups(plan: Plan) -> Iterator[Unchecked]:
    for step in plan.of_kind(kinds.SECRET):
        if step.unread or step.manifest is None or not step.manifest.looked_up:
            continue
        kept = {each.path[-1] for each in step.manifest.unknown if each.kept and len(each.path) == 2}
        lacking = sorted(kept & dig_map(step.predicted, "data").keys() - dig_map(step.live, "data").keys())
        if step.live is None or lacking:
            what = "this Secret" if step.live is None else f"its key {listing(lacking)}"
            reason = (
                f"Helm may refuse the upgrade: the chart insists on what `lookup` finds, and {what} is new"
            )
            yield Unchecked(step.ref, reason, warns=True)
