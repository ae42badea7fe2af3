"""Says which objects an admission webhook or policy will judge, since presync cannot judge for it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from presync.apiserver.admission.matching import covers, selects
from presync.apiserver.prerequisites import namespace_key
from presync.model.findings import Unchecked
from presync.model.kinds import VALIDATING_WEBHOOKS
from presync.model.objects import GroupKind, Obj, Ref, dig, dig_map, dig_maps, labels_of, name_of
from presync.plan.plan import Action, Plan, Step
from presync.plan.view import ClusterView
from presync.state.base import Query
from presync.state.reader import optional

_POLICIES = GroupKind(VALIDATING_WEBHOOKS.group, "ValidatingAdmissionPolicy")
_BINDINGS = GroupKind(VALIDATING_WEBHOOKS.group, "ValidatingAdmissionPolicyBinding")
QUERIES = (Query(VALIDATING_WEBHOOKS), Query(_POLICIES), Query(_BINDINGS))

_PURPOSE = optional("it cannot say which objects admission will judge")
_OPERATIONS = {
    Action.CREATE: {"CREATE"},
    Action.UPDATE: {"UPDATE"},
    Action.RECREATE: {"DELETE", "CREATE"},
    Action.PRUNE: {"DELETE"},
}
# More objects of one kind than this under one guard are listed as the kind.
_MOST_NAMED = 3


class _Guard(NamedTuple):
    name: str
    rules: list[Obj]
    #: Each has a `namespaceSelector` and an `objectSelector` that must both match.
    filters: list[Obj]


def guarded(plan: Plan) -> Iterator[Unchecked]:
    changed = [step for step in plan.steps if step.action in _OPERATIONS]
    if not changed:
        return
    for guard in (*_webhooks(plan), *_policies(plan)):
        by_kind: dict[Ref, list[Ref]] = defaultdict(list)
        for step in changed:
            if _judges(guard, step, plan):
                by_kind[step.ref._replace(name="")].append(step.ref)
        for kind_ref, refs in by_kind.items():
            for ref in refs if len(refs) <= _MOST_NAMED else [kind_ref]:
                yield Unchecked(
                    ref, f"the {guard.name} may refuse this change, by rules that presync cannot run"
                )


def _after(plan: Plan, kind: GroupKind) -> Iterable[Obj]:
    return ClusterView.after(plan).by_key((kind,), "", _PURPOSE).values()


def _webhooks(plan: Plan) -> Iterator[_Guard]:
    for configuration in _after(plan, VALIDATING_WEBHOOKS):
        for webhook in dig_maps(configuration, "webhooks"):
            name = f"validating webhook {webhook.get('name')} (in {name_of(configuration)})"
            yield _Guard(name, dig_maps(webhook, "rules"), [webhook])


def _policies(plan: Plan) -> Iterator[_Guard]:
    policies = {
        name_of(policy): dig_map(policy, "spec", "matchConstraints") for policy in _after(plan, _POLICIES)
    }
    for binding in _after(plan, _BINDINGS):
        name = str(dig(binding, "spec", "policyName"))
        if name in policies and "Deny" in str(dig(binding, "spec", "validationActions")):
            filters = [policies[name], dig_map(binding, "spec", "matchResources")]
            yield _Guard(f"admission policy {name}", dig_maps(policies[name], "resourceRules"), filters)


def _judges(guard: _Guard, step: Step, plan: Plan) -> bool:
    resource = plan.catalog.preferred(step.key.group_kind)
    if resource is None or not any(covers(rule, resource, _OPERATIONS[step.action]) for rule in guard.rules):
        return False
    own = [labels_of(obj) for obj in (step.predicted, step.live) if obj]
    return all(
        selects(each, "objectSelector", own) and _selects_namespace(each, step.key.namespace, plan)
        for each in guard.filters
    )


def _selects_namespace(filters: Obj, name: str, plan: Plan) -> bool:
    if not name or not filters.get("namespaceSelector"):
        return True
    namespace = plan.object_after(namespace_key(name))
    return namespace is None or selects(filters, "namespaceSelector", [labels_of(namespace)])
