"""The requests that the engine sends in a sync, and admission's answer to each."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from presync.apiserver.admission.chain import Chain
from presync.apiserver.admission.plugin import Attributes, Denial, Operation
from presync.model import kinds
from presync.model.findings import Unchecked
from presync.model.objects import Obj, dig, name_of
from presync.model.paths import replaced
from presync.plan.plan import Action, Plan, Step
from presync.rules.admission.findings import unknown_paths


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
    key = step.key if name_of(obj) else step.key._replace(name="")
    unknown = unknown_paths(step)

    def request(operation: Operation, new: Obj | None, old: Obj | None) -> Attributes:
        return Attributes(operation, resource, key, new, old, plan.applier.user, unknown if new else ())

    if step.action in (Action.PRUNE, Action.RECREATE):
        yield request("DELETE", None, step.live)
    if step.action in (Action.CREATE, Action.RECREATE):
        yield request("CREATE", _as_sent(step, obj), None)
    elif step.action is not Action.PRUNE:
        yield request("UPDATE", obj, step.live)


def _as_sent(step: Step, obj: Obj) -> Obj:
    """The prediction gives a Pod the priority that it would have with no default PriorityClass."""
    if step.key.group_kind == kinds.POD and step.manifest:
        for field in ("priority", "preemptionPolicy"):
            obj = replaced(obj, ("spec", field), dig(step.manifest.object, "spec", field))
    return obj
