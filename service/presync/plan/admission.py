"""Says which changed objects a webhook or a MutatingAdmissionPolicy, which presync cannot run, will see."""

from collections import defaultdict
from collections.abc import Iterator

from presync.apiserver.admission.plugin import Attributes, Operation
from presync.apiserver.admission.policy_bindings import POLICY_KINDS
from presync.apiserver.admission.webhooks import Webhooks
from presync.model.findings import Unchecked
from presync.model.kinds import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
from presync.model.objects import Ref
from presync.plan.admission_state import PlannedState
from presync.plan.plan import Action, Plan, Step
from presync.state.base import Query

QUERIES = tuple(Query(kind) for kind in (VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS, *POLICY_KINDS))

_OPERATIONS: dict[Action, tuple[Operation, ...]] = {
    Action.CREATE: ("CREATE",),
    Action.UPDATE: ("UPDATE",),
    Action.RECREATE: ("DELETE", "CREATE"),
    Action.PRUNE: ("DELETE",),
}
# More objects of one kind than this under one webhook are listed as the kind.
_MOST_NAMED = 3


def guarded(plan: Plan) -> Iterator[Unchecked]:
    changed = [step for step in plan.steps if step.action in _OPERATIONS]
    # A dry run has asked the webhooks that are there now, and none that this sync brings or changes.
    if not any(step.key.group == VALIDATING_WEBHOOKS.group for step in changed):
        asked = plan.dry_runs.objects
        changed = [step for step in changed if step.key not in asked or step.action is Action.RECREATE]
    webhooks = Webhooks(PlannedState(plan))
    if not (changed and webhooks.exist):
        return
    matched: dict[tuple[str, Ref], list[Ref]] = defaultdict(list)
    for step in changed:
        for reason in dict.fromkeys(_reasons(step, plan, webhooks)):
            matched[reason, step.ref._replace(name="")].append(step.ref)
    for (reason, kind), refs in matched.items():
        for ref in refs if len(refs) <= _MOST_NAMED else [kind]:
            yield Unchecked(ref, reason)


def _reasons(step: Step, plan: Plan, webhooks: Webhooks) -> Iterator[str]:
    for request in _requests(step, plan):
        for name in webhooks.mutating(request):
            yield f"the {name} may alter or refuse this change, by rules that presync cannot run"
        for name in webhooks.validating(request):
            yield f"the {name} may refuse this change, by rules that presync cannot run"


def _requests(step: Step, plan: Plan) -> Iterator[Attributes]:
    catalog = plan.catalog
    resource = catalog.exact(step.ref.api_version, step.key.kind) or catalog.preferred(step.key.group_kind)
    if resource is None:
        return
    unknown = tuple(each.path for each in step.manifest.unknown) if step.manifest else ()
    for operation in _OPERATIONS[step.action]:
        new = None if operation == "DELETE" else step.predicted
        old = None if operation == "CREATE" else step.live
        yield Attributes(operation, resource, step.key, new, old, plan.applier.user, unknown)
