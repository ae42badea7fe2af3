"""Finding the pairs that this app has a part in, with as few reads as that takes."""

from collections.abc import Iterable
from typing import NamedTuple

from presync.model import kinds
from presync.model.apply import Role
from presync.model.objects import GroupKind, Key, Obj
from presync.plan.plan import Action, Plan
from presync.plan.view import ClusterView
from presync.rules.registry.hazards import SharedStore, pair, target_namespace
from presync.rules.registry.processes import JOBS, SERVERS, Collector, Process, collectors_in, servers_in


class SharedStores(NamedTuple):
    before: list[SharedStore]
    after: list[SharedStore]


def shared_stores(plan: Plan) -> SharedStores:
    after = ClusterView.after(plan)
    own = [
        obj
        for step in plan.of_kind(*SERVERS, *JOBS, kinds.POD)
        if step.manifest and (obj := step.predicted) and step.role is not Role.TEST
    ]
    servers = list(servers_in(own, after))
    collectors = list(collectors_in(own, after, lambda key: key in plan.by_key))
    namespaces = _namespaces(plan, servers, collectors)
    pairs = _pairs(after, namespaces)
    if _reaches_further(servers, collectors, pairs):
        namespaces = {""}
        pairs = _pairs(after, namespaces)
    ours = [each for each in pairs if any(is_rendered(plan, key) for key in each.objects)]
    return SharedStores(_pairs(ClusterView.before(plan), namespaces) if ours else [], ours)


def is_rendered(plan: Plan, key: Key) -> bool:
    return key in plan.by_key and plan.by_key[key].manifest is not None


def _namespaces(plan: Plan, servers: list[Process], collectors: list[Collector]) -> set[str]:
    # Changed config may be that of another app's server.
    configured = (
        step.key.namespace
        for step in plan.of_kind(kinds.CONFIG_MAP, kinds.SECRET)
        if step.action in (Action.UPDATE, Action.RECREATE)
    )
    entered = (target_namespace(each) for each in collectors if each.execs)
    return {*(each.key.namespace for each in (*servers, *collectors)), *entered, *configured}


def _reaches_further(servers: list[Process], collectors: list[Collector], pairs: list[SharedStore]) -> bool:
    """Whether a store that any namespace can use has only one half of a hazard beside it."""
    paired = {each.key for found in pairs for each in (found.collector, found.server)}
    halves = (
        *(each for each in servers if each.settings.cache),
        *(each for each in collectors if not each.execs),
    )
    return any(each.key not in paired and each.store and not each.store.scope for each in halves)


def _pairs(view: ClusterView, namespaces: set[str]) -> list[SharedStore]:
    serving = _workloads(view, SERVERS, namespaces)
    servers = list(servers_in(serving, view))
    if not servers:
        return []
    pods = (view.get(step.key) for step in view.plan.of_kind(kinds.POD))
    running = [*serving, *_workloads(view, JOBS, namespaces), *filter(None, pods)]
    tests = {step.key for step in view.plan.steps if step.role is Role.TEST}
    near = {each.key.namespace for each in servers}
    collectors = collectors_in(running, view, lambda key: key.namespace in near or key in view.plan.by_key)
    found = (pair(each, server) for each in collectors if each.key not in tests for server in servers)
    return [each for each in found if each]


def _workloads(view: ClusterView, wanted: tuple[GroupKind, ...], namespaces: Iterable[str]) -> list[Obj]:
    return [
        obj
        for namespace in sorted(namespaces)
        for obj in (view.all(wanted, namespace) if namespace else view.visible(wanted, namespace))
    ]
