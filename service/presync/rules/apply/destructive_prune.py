"""`destructive-prune`: the sync deletes an object that holds data."""

from collections.abc import Iterator

from presync.model import kinds, workloads
from presync.model.apply import Recreate, Role
from presync.model.findings import Change, Finding, Remedy, Severity
from presync.model.hooks import argocd_hook
from presync.model.objects import Obj, dig, dig_maps, name_of
from presync.plan.plan import Action, Plan, Step
from presync.remedy.stateful import loses_claims
from presync.remedy.wording import listing
from presync.rules.apply.data import loss_from_deleting
from presync.rules.base import Rule

_REMEDY = (
    "Put it back in the source, or mark it as one that the engine keeps. If it is meant to go, back up "
    "the data and delete it by hand, or waive this finding."
)
_FOR_A_HOOK = (
    "Make it an ordinary object, in an earlier sync wave if a hook needs it. If its data is meant to go with "
    "each sync, waive this finding."
)
_FOR_SCALING = (
    "Set persistentVolumeClaimRetentionPolicy.whenScaled to Retain, and delete the claims by hand once their "
    "data is elsewhere. If it is meant to go, waive this finding."
)


def check(plan: Plan) -> Iterator[Finding]:
    for step in plan.steps:
        if step.live is None or step.key.group_kind not in kinds.WITH_DATA:
            continue
        if dig(step.live, "metadata", "deletionTimestamp"):
            continue
        if step.action is Action.PRUNE:
            yield from _deleted(plan, step, "it is no longer rendered, and pruning it", _REMEDY)
        elif _is_deleted_as_a_hook(step):
            yield from _deleted(
                plan, step, "it is a hook, which the engine deletes in this sync. That", _FOR_A_HOOK
            )
        elif step.action is Action.UPDATE and step.key.group_kind == kinds.STATEFUL_SET and not step.refusals:
            yield from _scaled_down(step, step.live, step.predicted or {})


def _deleted(plan: Plan, step: Step, cause: str, remedy: str) -> Iterator[Finding]:
    if loss := loss_from_deleting(plan, step):
        severity = Severity.BLOCK if loss.certain else Severity.WARN
        yield Finding(RULE.id, severity, step.ref, f"{cause} {loss.effect}", remedy=Remedy(remedy))


def _is_deleted_as_a_hook(step: Step) -> bool:
    """Before it is created again, or once it has succeeded. Helm never deletes a CRD for that."""
    request = step.treatment
    if request is None or request.skip or request.role is not Role.HOOK:
        return False
    hook = argocd_hook(request.manifest)
    is_deleted_after = hook is not None and not hook.stays and step.key.group_kind != kinds.CRD
    return request.recreate is Recreate.ROUTINE or is_deleted_after


def _scaled_down(step: Step, live: Obj, predicted: Obj) -> Iterator[Finding]:
    kept = workloads.ordinals(predicted)
    gone = [ordinal for ordinal in workloads.ordinals(live) if ordinal not in kept]
    if gone and loses_claims(predicted, "whenScaled"):
        templates = dig_maps(predicted, "spec", "volumeClaimTemplates")
        claims = listing(
            f"{name_of(each)}-{step.key.name}-{ordinal}" for ordinal in gone for each in templates
        )
        yield Finding(
            RULE.id,
            Severity.BLOCK,
            step.ref,
            f"it is scaled down, and its retention policy then deletes the claims {claims} with their data",
            "spec.replicas",
            Remedy(_FOR_SCALING),
            (Change("spec.replicas", workloads.replicas(live), workloads.replicas(predicted)),),
        )


RULE = Rule(
    id="destructive-prune",
    summary="The sync prunes a claim, a volume, a namespace or a CRD, and data goes with it.",
    default="block; warn where the data survives or none was seen",
    explanation="""\
A rename, a changed condition in a template or a moved file is enough to drop an object from the render, and
an engine that prunes then deletes it. This rule blocks where that destroys something:

- a bound claim whose volume is not retained, or a volume whose reclaim policy is `Delete`;
- a StatefulSet whose retention policy deletes its claims, when it is pruned or scaled down;
- a namespace with claims or workloads, or a CRD with objects, that the sync does not prune one by one.

A hook is judged alike, where the engine deletes it before or after it runs. The rule does not know what
a custom resource stands for.""",
    remedy="""\
Restore the object, or tell the engine to keep it: `argocd.argoproj.io/sync-options: Prune=false`,
`kustomize.toolkit.fluxcd.io/prune: disabled` or `helm.sh/resource-policy: keep`. To delete it on purpose, do
that by hand or waive the finding.""",
    check=check,
)
