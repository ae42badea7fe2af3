"""The overlaps that are in a cluster already, whichever apps they belong to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from presync.model.findings import Finding, Unchecked
from presync.model.kinds import NAMESPACE
from presync.model.objects import Key, Obj, key_of, name_of, namespace_of
from presync.plan.plan import Plan
from presync.rules.selectors import budget_overlap, selector_overlap, service_overlap
from presync.rules.selectors.namespace_change import NamespaceChange
from presync.rules.selectors.workload_index import KINDS
from presync.state.base import Query


def overlaps(plan: Plan, namespaces: Sequence[str]) -> Iterator[Finding | Unchecked]:
    """`plan` has no steps. No `namespaces` means all of them."""
    queries = [Query(kind, namespace) for namespace in namespaces or _scopes(plan) for kind in KINDS]
    plan.reader.state.prefetch(queries)
    live: dict[str, dict[Key, Obj]] = defaultdict(dict)
    for query in queries:
        for obj in plan.reader.find(query):
            live[namespace_of(obj)][key_of(obj)] = obj
    for namespace in sorted(live):
        change = _AsItStands(plan, namespace, live[namespace])
        for rule in (selector_overlap, service_overlap, budget_overlap):
            yield from change.examine(rule.find)


def _scopes(plan: Plan) -> list[str]:
    """The whole cluster at once or, as for a snapshot of a part of it, each namespace by itself."""
    if plan.reader.may_read(Query(KINDS[0])):
        return [""]
    return [name_of(namespace) for namespace in plan.before(NAMESPACE, "")] or [""]


class _AsItStands(NamespaceChange):
    def __init__(self, plan: Plan, namespace: str, live: dict[Key, Obj]) -> None:
        super().__init__(plan, namespace)
        self.live = live
        self.is_reselected = True
        self.after = self.before

    def concerns(self, key: Key) -> bool:
        return True
