"""The requests that the engine sends in a sync, and admission's answer to each."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from presync.apiserver.admission.chain import Chain
from presync.apiserver.admission.plugin import Attributes, Denial
from presync.model import kinds
from presync.model.findings import Unchecked
from presync.model.objects import Obj, dig, name_of
from presync.model.paths import replaced
from presync.plan.plan import Action, Plan, Step
from presync.rules.admission.findings import unknown_paths

_DELETES = (Action.PRUNE, Action.RECREATE)
_CREATES = (Action.CREATE, Action.RECREATE)


class Answered(NamedTuple):
    step: Step
    #: As the mutating plugins leave it.
    request: Attributes
    answers: list[Denial | Unchecked]


def answered(plan: Plan, chain: Chain, steps: Iterable[Step] | None = None) -> list[Answered]:
    steps = plan.steps if steps is None else steps
    mutated = ((step, chain.mutate(request)) for step in steps for request in _requests(plan, step))
    return [Answered(step, request, chain.validate(request)) for step, request in mutated]


def is_invalid(step: Step) -> bool:
    """Whether the object is refused before admission validates it."""
    return bool(step.create_refusals if step.action is Action.RECREATE else step.refusals)


def _requests(plan: Plan, step: Step) -> Iterator[Attributes]:
    obj = step.predicted or step.live
    if obj is None or step.unread or is_invalid(step) or (step.action is Action.LEAVE and not step.resent):
        return
    resource = plan.catalog.exact(obj["apiVersion"], obj["kind"])
    if resource is None:
        return
    key = step.key if step.live or name_of(obj) else step.key._replace(name="")
    action, user = step.action, plan.applier.user
    if action in _DELETES:
        yield Attributes("DELETE", resource, key, None, step.live, user)
    if action in _CREATES:
        yield Attributes("CREATE", resource, key, _as_sent(step, obj), None, user, unknown_paths(step))
    elif action not in _DELETES:
        yield Attributes("UPDATE", resource, key, obj, step.live, user, unknown_paths(step))


def _as_sent(step: Step, obj: Obj) -> Obj:
    """The prediction gives a Pod the priority that it would have with no default PriorityClass."""
    if step.key.group_kind == kinds.POD and step.manifest:
        for field in ("priority", "preemptionPolicy"):
            obj = replaced(obj, ("spec", field), dig(step.manifest.object, "spec", field))
    return obj
