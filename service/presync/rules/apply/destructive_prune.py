"""`destructive-prune`: the sync deletes an object that holds data."""

from collections.abc import Iterator

from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import dig
from presync.plan.plan import Action, Plan
from presync.rules.apply.data import loss_from_deleting
from presync.rules.base import Rule

_REMEDY = (
    "Put it back in the source, or mark it as one that the engine keeps. If it is meant to go, back up "
    "the data and delete it by hand, or waive this finding."
)


def check(plan: Plan) -> Iterator[Finding]:
    for step in plan.steps:
        is_pruned = step.action is Action.PRUNE and not dig(step.live, "metadata", "deletionTimestamp")
        if is_pruned and (loss := loss_from_deleting(plan, step)):
            yield Finding(
                RULE.id,
                Severity.BLOCK if loss.certain else Severity.WARN,
                step.ref,
                f"it is no longer rendered, and pruning it {loss.effect}",
                remedy=Remedy(_REMEDY),
            )


RULE = Rule(
    id="destructive-prune",
    summary="The sync prunes a claim, a volume, a namespace or a CRD, and data goes with it.",
    default="block; warn where the data survives or none was seen",
    explanation="""\
A rename, a changed condition in a template or a moved file is enough to drop an object from the render, and
an engine that prunes then deletes it. This rule blocks where that destroys something:

- a bound claim whose volume is not retained, or a volume whose reclaim policy is `Delete`;
- a StatefulSet whose retention policy deletes its claims;
- a namespace with claims or workloads, or a CRD with objects, that the sync does not prune one by one.

It does not know what a custom resource stands for.""",
    remedy="""\
Restore the object, or tell the engine to keep it: `argocd.argoproj.io/sync-options: Prune=false`,
`kustomize.toolkit.fluxcd.io/prune: disabled` or `helm.sh/resource-policy: keep`. To delete it on purpose, do
that by hand or waive the finding.""",
    check=check,
)
