"""`destructive-replace`: force deletes the object and creates it again, in place of a refusal."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from presync.model import kinds, workloads
from presync.model.apply import ApplyRequest, Cause, Recreate, Role
from presync.model.findings import Finding, Remedy, Severity
from presync.plan.plan import Action, Plan, Step
from presync.remedy.abandoned import data_left_by, rated_for_data
from presync.remedy.immutable import immutable_remedy
from presync.remedy.kubectl import is_custom
from presync.remedy.merge import merge_remedy
from presync.remedy.refused import Refused
from presync.rules.apply.data import Loss, loss_from_deleting
from presync.rules.apply.refusals import changes_of, field_of, reasons
from presync.rules.base import Rule

_RUN_TO_COMPLETION = (kinds.JOB, kinds.CRON_JOB)
_SIDE_EFFECTS = {
    kinds.JOB: "the Job runs again",
    kinds.SERVICE: "its clients are cut off for a moment, and its addresses may change",
}


def check(plan: Plan) -> Iterator[Finding]:
    for step in plan.steps:
        if (
            step.action is Action.RECREATE
            and step.treatment
            and step.treatment.recreate is not Recreate.ROUTINE
        ):
            loss = loss_from_deleting(plan, step)
            severity, effect = _effect(plan, step, loss)
            refusals = step.refusals or step.create_refusals
            yield Finding(
                RULE.id,
                severity,
                step.ref,
                f"{_deleter(step.treatment)} will delete it and create it again: {effect}",
                field=field_of(refusals),
                remedy=plan.attempt("a remedy", partial(_remedy, plan, step, severity), None),
                changes=changes_of(step.refusals),
                notes=(
                    *(f"An update is refused because {reason}." for reason in reasons(step.refusals)),
                    *(loss.notes if loss else ()),
                ),
            )


def _deleter(request: ApplyRequest) -> str:
    return f"its release's {request.reinstalled_for} changes, so Flux" if request.reinstalled_for else "force"


def _effect(plan: Plan, step: Step, loss: Loss | None) -> tuple[Severity, str]:
    if step.create_refusals:
        return (
            Severity.BLOCK,
            f"the delete succeeds and the create fails, because {step.create_refusals[0].detail}",
        )
    if loss and loss.certain:
        return Severity.BLOCK, f"that {loss.effect}"
    left = data_left_by(Refused(plan, step))
    if _serves(step):
        return Severity.BLOCK, "all its Pods stop at once" + (
            f", and the new ones {left.effect}" if left else ""
        )
    if left:
        return left.severity, f"its Pods will {left.effect}"
    if loss:
        return Severity.WARN, f"that {loss.effect}"
    if is_custom(step.key):
        return Severity.WARN, "its operator may destroy what it stands for"
    return Severity.WARN, _SIDE_EFFECTS.get(step.key.group_kind, "whatever others added to it is lost")


def _serves(step: Step) -> bool:
    kind, live = step.key.group_kind, step.live or {}
    if kind not in kinds.WORKLOADS or kind in _RUN_TO_COMPLETION or step.role is not Role.RESOURCE:
        return False
    is_one_off = kind == kinds.POD and workloads.pod_spec(live).get("restartPolicy") in ("Never", "OnFailure")
    return workloads.replicas(live) > 0 and not workloads.is_over(live) and not is_one_off


def _remedy(plan: Plan, step: Step, severity: Severity) -> Remedy:
    causes = {refusal.cause for refusal in step.refusals}
    if step.create_refusals:
        return Remedy(
            f"Correct {field_of(step.create_refusals) or 'it'} in the source, so that it can be created."
        )
    if step.treatment and step.treatment.reinstalled_for:
        keep = "first release the object with helm.sh/resource-policy: keep, so that the uninstall spares it"
        return Remedy(f"Keep the release's {step.treatment.reinstalled_for}, or {keep}.")
    if not causes:
        return Remedy(
            "Turn off replacing for this object: the engine does it whether or not an update would pass."
        )
    refused = Refused(plan, step)
    if severity is Severity.WARN:
        advice = "If that is intended, sync. Otherwise turn off force for this object, and check again."
        return rated_for_data(refused, Remedy(advice))
    remedy = immutable_remedy(refused) if Cause.IMMUTABLE in causes else merge_remedy(refused)
    return replace(remedy, summary=f"Do not leave this to force. {remedy.summary}")


RULE = Rule(
    id="destructive-replace",
    summary="Force will delete and recreate the object, in place of a refusal.",
    default="block if data goes, serving Pods all stop, or the create would fail; otherwise warn",
    explanation="""\
With force on, an engine answers a refused update by deleting the object and creating it again. The sync then
succeeds, and the damage is done. The rule blocks when

- data goes: a bound claim, a volume, a namespace, a CRD with objects, a StatefulSet that deletes its claims,
  or any of these at the end of a cascade, which it follows as `destructive-prune` does;
- a Deployment, StatefulSet, DaemonSet or other lasting workload loses all its Pods at once;
- the manifest is invalid, so that the object is deleted and never comes back.

Any other replacement, such as a Job's, is a warning. A hook that is deleted before each run is
left to `destructive-prune`.""",
    remedy="Follow the finding's remedy before the sync, so that force has nothing to do.",
    check=check,
)
