"""`admission-denied`: a write of the sync that is valid, and that admission refuses."""

from collections.abc import Collection, Iterator

from presync.apiserver.admission.chain import Chain
from presync.apiserver.admission.plugin import Denial
from presync.model.findings import Finding, Severity, Unchecked
from presync.model.objects import Key
from presync.plan.admission_state import PlannedState
from presync.plan.plan import Action, Plan
from presync.remedy.wording import named
from presync.rules.admission.engine_writes import engine_writes
from presync.rules.admission.findings import Denied, findings, rests_on
from presync.rules.admission.phases import comes_first
from presync.rules.admission.rights import missing_rights
from presync.rules.admission.write_quota import no_room_for_release, over_quota
from presync.rules.admission.writes import Answered, answered
from presync.rules.apply.half_way import half_way_notes
from presync.rules.apply.refusals import objections
from presync.rules.base import Rule

_WHAT = {"CREATE": "this object", "UPDATE": "this update", "DELETE": "to delete this object"}


def check(plan: Plan) -> Iterator[Finding | Unchecked]:
    yield from objections(plan, RULE.id)
    yield from missing_rights(plan)
    synced = PlannedState(plan)
    last = first = answered(plan, Chain(synced))
    if not all(map(comes_first, synced.consulted.values())):
        first = answered(plan, Chain(PlannedState(plan, applied=comes_first)))
    denied: list[Denied] = []
    for early, late in zip(first, last, strict=True):
        if late.step.action is not Action.LEAVE:
            yield from (answer for answer in late.answers if isinstance(answer, Unchecked))
        if early.answers or late.answers:
            denied += _denied(early, late, synced.consulted)
    blocked = {each.step.key for each in denied if each.severity is Severity.BLOCK}
    denied += over_quota(plan, [write for write in last if write.step.key not in blocked])
    for result in engine_writes(plan):
        if isinstance(result, Unchecked):
            yield result
        else:
            denied.append(result)
    yield from no_room_for_release(plan, RULE.id)
    yield from findings(RULE.id, denied, lambda each: _consequences(plan, each))


def _denied(early: Answered, late: Answered, changed: Collection[Key]) -> Iterator[Denied]:
    """A write is sure to fail if it is refused both before the sync's other changes and after them."""
    step, what = late.step, _WHAT[late.request.operation]
    before, after = _denials(early), _denials(late)
    is_resent = step.action is Action.LEAVE
    for denial in after:
        if denial.warns_only:
            if not is_resent:
                subject = "the deletion of this object" if late.request.operation == "DELETE" else what
                yield Denied(step, denial, Severity.NOTE, subject)
        elif not denial.certain:
            yield Denied(step, denial, Severity.WARN, what)
        elif any(each.certain and not each.warns_only for each in before):
            note = "It does not change, but the engine sends it all the same." if is_resent else ""
            yield Denied(step, denial, Severity.BLOCK, what, note)
        else:
            note = f"That depends on whether {_change(denial, changed)} takes effect first."
            yield Denied(step, denial._replace(certain=False), Severity.WARN, what, note)
    if all(denial.warns_only for denial in after):
        for denial in (each for each in before if not each.warns_only):
            note = f"It passes once {_change(denial, changed)} has taken effect."
            advice = "Make that change in an earlier sync or wave, or have the engine try again."
            yield Denied(step, denial._replace(certain=False, advice=advice), Severity.WARN, what, note)


def _denials(write: Answered) -> list[Denial]:
    denials = (answer for answer in write.answers if isinstance(answer, Denial))
    return [denial for denial in denials if not rests_on(denial, write.request.unknown)]


def _change(denial: Denial, changed: Collection[Key]) -> str:
    source = denial.source
    return f"the change to the {named(source)}" if source and source in changed else "the rest of this sync"


def _consequences(plan: Plan, denied: Denied) -> list[str]:
    if denied.severity is not Severity.BLOCK:
        return []
    if denied.step.action is Action.RECREATE and denied.what == _WHAT["CREATE"]:
        return ["The engine deletes the live object first, so it will be gone."]
    return half_way_notes(plan, denied.step) if denied.step.action is Action.UPDATE else []


RULE = Rule(
    id="admission-denied",
    summary="A policy, Pod Security, a quota, a LimitRange or RBAC refuses a write of the sync.",
    default="block; warn where it depends on order or timing",
    explanation="""\
Each create, update and delete of the sync goes through the API server's admission plugins, as the engine's
user. So does an unchanged object that the engine sends all the same: server-side apply sends every object,
while client-side apply and Helm's patch send nothing when the patch is empty. So do Helm's record of the
release, and a destination namespace that Helm or Argo CD creates.

Where Flux or Argo CD impersonates a service account, its RBAC rights are checked too, and so is that no role
or binding grants more than the account holds. Other authorizers are not asked.

Quotas keep a running total over the sync. What the sync prunes frees its quota only after the creates.

Policies, quotas, limits and Namespace labels that the same sync brings count. A write that is refused only
before such a change takes effect, or only after it, warns. What the server merely warns about is a note.
Webhooks are asked only under `--confirm`. Plugins that are off by default are taken to be off.""",
    remedy="Change the object as the finding says, or have the policy, quota or limit changed first.",
    check=check,
)
