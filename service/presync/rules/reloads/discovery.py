"""Which Reloaders run before and after the sync."""

from dataclasses import dataclass
from enum import Enum

from presync.model import kinds
from presync.model.objects import Key, Obj, key_of
from presync.plan.plan import Plan
from presync.plan.view import ClusterView
from presync.rules.reloads.instance import JOBS, SERVERS, Reloader, reloaders_in
from presync.rules.reloads.names import WATCHED
from presync.state.base import Query
from presync.state.reader import optional

_PURPOSE = optional("it may have missed a Reloader (see reloader.namespaces)")
_CHART_LABEL = "app.kubernetes.io/name=reloader"


class Doubt(Enum):
    """Why there may be a Reloader that was not found."""

    FORBIDDEN = "presync may not list Deployments wherever Reloader could run"
    SAVED = "the saved state holds no Reloader"


@dataclass(frozen=True)
class Installed:
    before: tuple[Reloader, ...]
    after: tuple[Reloader, ...]
    doubt: Doubt | None = None

    def addressed(self, namespace: str, moment: ClusterView) -> tuple[Reloader, ...]:
        """Those that annotations in this namespace are meant for. Never empty."""
        running = self.after if moment.synced else self.before
        watching = tuple(each for each in running if not each.skips_namespace(namespace, moment))
        return watching or running or (Reloader(),)


def installed(plan: Plan) -> Installed:
    """Ask only when the sync gives a reason: it reads outside the app's namespaces."""
    return plan.derived(_search)


def _search(plan: Plan) -> Installed:
    own = sorted({step.key.namespace for step in plan.steps} - {""})
    configured = plan.config.reloader.namespaces
    found: dict[Key, Obj] = {}
    _collect(plan, [Query(kinds.DEPLOYMENT, namespace) for namespace in own], found)
    likely = [Query(kinds.DEPLOYMENT, namespace) for namespace in configured]
    allowed = _collect(plan, likely or [Query(kinds.DEPLOYMENT, labels=_CHART_LABEL)], found)
    # Every Deployment of the cluster is read only if those with the chart's label do not serve the app.
    if allowed and not configured and not _serves(_among(plan, found), plan):
        allowed = _collect(plan, [Query(kinds.DEPLOYMENT)], found)
    result = _among(plan, found)
    if not allowed:
        return Installed(result.before, result.after, Doubt.FORBIDDEN)
    if not plan.reader.state.complete and not result.before and not result.after:
        return Installed((), (), Doubt.SAVED)
    return result


def _collect(plan: Plan, queries: list[Query], found: dict[Key, Obj]) -> bool:
    """Add the live Deployments to `found`, and say whether every read was answered."""
    plan.reader.state.prefetch(queries)
    answers = [plan.reader.read(query, _PURPOSE) for query in queries]
    found.update((key_of(obj), obj) for answer in answers for obj in answer.objects)
    return not any(answer.gap for answer in answers)


def _among(plan: Plan, live: dict[Key, Obj]) -> Installed:
    before, after = (
        tuple(
            reloader
            for deployment in view.over(kinds.DEPLOYMENT, live.values()).values()
            for reloader in reloaders_in(deployment, view)
        )
        for view in (ClusterView.before(plan), ClusterView.after(plan))
    )
    return Installed(before, after)


def _serves(found: Installed, plan: Plan) -> bool:
    after = ClusterView.after(plan)
    return all(
        any(not each.skips_namespace(namespace, after) for each in found.after)
        for namespace in plan.namespaces(SERVERS + JOBS + WATCHED)
    ) and bool(found.after)
