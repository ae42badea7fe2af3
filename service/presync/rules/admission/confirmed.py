"""Adds to `admission-denied` and `pods-refused` what only a dry run shows, and takes out what it settles."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from presync.apiserver.admission.chain import Chain
from presync.apiserver.admission.plugin import Denial
from presync.apiserver.dry_run_failures import WEBHOOK
from presync.model import kinds
from presync.model.findings import Finding, Severity, Unchecked
from presync.model.objects import Key
from presync.plan.admission_state import PlannedState
from presync.plan.plan import Action, Plan, Step
from presync.remedy.wording import named
from presync.rules.admission.findings import Denied, findings
from presync.rules.admission.phases import ControllersByPhase
from presync.rules.admission.running_pods import RunningPods
from presync.rules.admission.writes import answered, is_invalid
from presync.rules.apply.half_way import half_way_notes
from presync.rules.base import Rule

_ADMISSION = kinds.VALIDATING_WEBHOOKS.group
_POLICY = "the admission policy "
#: The API groups in which policy engines keep their rules and exemptions.
_POLICY_GROUPS = ("kyverno.io", "gatekeeper.sh", "kubewarden.io", "jspolicy.com", "sigstore.dev")
_PODS = "its new Pods"
_LIMITS = ("ResourceQuota", "LimitRange")


def with_dry_runs(rule: Rule) -> Rule:
    """`rule`, which also reports the refusals of dry runs if they fall under it."""
    if rule.id == "admission-denied":
        return replace(rule, check=partial(_check, rule, _objects, lambda plan: plan.dry_runs.objects))
    if rule.id == "pods-refused":
        return replace(rule, check=partial(_check, rule, _pods, lambda plan: plan.dry_runs.pods))
    return rule


def _check(
    rule: Rule,
    unpredicted: Callable[[Plan], Iterable[Denied]],
    answers: Callable[[Plan], Mapping[Key, Denial | None]],
    plan: Plan,
) -> Iterator[Finding | Unchecked]:
    asked = answers(plan)
    denied = [_in_order(plan, each) for each in unpredicted(plan)] if any(asked.values()) else []
    settled = {(each.step.ref, each.denial.by) for each in denied}
    for result in rule.check(plan):
        if isinstance(result, Unchecked):
            if not _is_settled(result, asked):
                yield result
        elif not any(result.object == ref and result.message.startswith(f"{by} may ") for ref, by in settled):
            yield result
    yield from findings(rule.id, denied, lambda each: _consequences(plan, each))


def _objects(plan: Plan) -> Iterator[Denied]:
    foreseen = {
        write.step.key
        for write in answered(plan, Chain(PlannedState(plan, synced=False)))
        if any(map(_is_certain, write.answers))
    }
    for key, denial in plan.dry_runs.objects.items():
        step = plan.by_key[key]
        if denial and not is_invalid(step) and (denial.by.startswith(WEBHOOK) or key not in foreseen):
            what = "this update" if step.action is Action.UPDATE else "this object"
            yield Denied(step, denial, Severity.BLOCK, what)


def _pods(plan: Plan) -> Iterator[Denied]:
    for key, denial in plan.dry_runs.pods.items():
        step = plan.by_key[key]
        if not denial or (not denial.by.startswith(WEBHOOK) and _is_foreseen(plan, step)):
            continue
        change = plan.derived(RunningPods).replacement(step)
        if key in plan.dry_runs.refused_already and not (
            change.stops_all and plan.derived(RunningPods).of(key)
        ):
            yield Denied(step, denial, Severity.WARN, _PODS, "Pods of its live template are refused too.")
        elif change.created:
            yield Denied(step, denial, Severity.BLOCK, _PODS)
        else:
            yield Denied(step, denial, Severity.WARN, _PODS, "This sync creates none of them yet.")


def _is_foreseen(plan: Plan, step: Step) -> bool:
    pod = plan.derived(ControllersByPhase).present.pod(step.predicted or {})
    return pod is not None and any(map(_is_certain, pod.refusals))


def _is_certain(answer: Denial | Unchecked) -> bool:
    """The rule itself reports such a denial, and knows what the rest of the sync does to it."""
    return isinstance(answer, Denial) and answer.certain and not answer.warns_only


def _in_order(plan: Plan, denied: Denied) -> Denied:
    """A dry run meets admission as it is now, which the same sync may change first."""
    changes = plan.derived(_changes_to_admission)
    change = next((each for each in changes if _bears_on(each, denied)), None)
    if change is None:
        return denied
    note = f"That was before this sync's change to the {named(change.key)}."
    return denied._replace(denial=denied.denial._replace(certain=False), severity=Severity.WARN, note=note)


def _changes_to_admission(plan: Plan) -> list[Step]:
    return [
        step
        for step in plan.steps
        if step.action is not Action.LEAVE
        and (
            step.key.group.endswith(_POLICY_GROUPS)
            or (step.live and (step.key.group == _ADMISSION or step.key.kind in ("Namespace", *_LIMITS)))
        )
    ]


def _bears_on(change: Step, denied: Denied) -> bool:
    key = denied.step.key
    if change.key.group_kind == kinds.NAMESPACE:
        return change.key.name == key.namespace
    if change.key.kind in _LIMITS:
        return change.key.namespace == key.namespace and denied.denial.by == "the API server"
    return change.key != key


def _consequences(plan: Plan, denied: Denied) -> list[str]:
    is_update = denied.what == "this update" and denied.severity is Severity.BLOCK
    return half_way_notes(plan, denied.step) if is_update else []


def _is_settled(doubt: Unchecked, asked: Mapping[Key, Denial | None]) -> bool:
    """Whether a dry run has put the object to this policy."""
    if not doubt.reason.startswith(_POLICY):
        return False
    if doubt.object is None or doubt.object.key not in asked:
        return False
    # That a dry run passed says nothing of a rule that depends on the user, who is not the engine's.
    return asked[doubt.object.key] is not None or "depends on" not in doubt.reason
