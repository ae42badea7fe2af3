"""`destructive-prune`: the sync deletes an object that holds data, or one that takes such objects along."""

from collections.abc import Iterator

from presync.model import kinds, workloads
from presync.model.applications import APPLICATION, APPLICATION_SET
from presync.model.apply import Role
from presync.model.consumers import HELM_RELEASE, KUSTOMIZATION, RESOURCE_SET
from presync.model.findings import Change, Finding, Remedy, Severity
from presync.model.hooks import ON_UPGRADE, argocd_hook, helm_hook
from presync.model.markers import ARGOCD_NO_PRUNE, ARGOCD_SYNC_OPTIONS
from presync.model.mounts import volumes_of
from presync.model.objects import Key
from presync.model.owners import Owner
from presync.plan.plan import Action, Plan
from presync.remedy.abandoned import LASTING
from presync.remedy.wording import listing, named
from presync.rules.apply.cascade.members import SERVING
from presync.rules.apply.deletions import Deletion, Trigger, deletions
from presync.rules.base import Rule

_CAUSES = {
    Trigger.PRUNE: "it is no longer rendered, and pruning it",
    Trigger.HOOK: "it is a hook, which the engine deletes in this sync. That",
    Trigger.NEW_HOOK: "it becomes a hook and so leaves the release, and Helm then deletes it. That",
    Trigger.SCALE_DOWN: "it is scaled down, which",
    Trigger.DROPPED_ENTRY: "its controller deletes each Application that it no longer generates, and that",
    Trigger.REINSTALL: "its release gets another name or namespace, so Flux uninstalls the old one. That",
    Trigger.OLD_SPEC: "Flux may sync the new files under the old spec or values first, which drop it. That",
    Trigger.RECLAIM: "its claim is gone already, and its reclaim policy is no longer Retain. That",
}
_OR_WAIVE = "If the data is meant to go, back it up and waive this finding."
_KEEP_APPLICATIONS = (
    "first release syncPolicy.preserveResourcesOnDeletion: true on its own, with no resources finalizer in "
    "the template"
)
_REMEDIES = {
    Trigger.PRUNE: "Put it back in the source, or mark it as one that the engine keeps. If it is meant to "
    "go, back up the data and delete it by hand, or waive this finding.",
    Trigger.HOOK: "Make it an ordinary object, in an earlier sync wave if a hook needs it. If its data is "
    "meant to go with each sync, waive this finding.",
    Trigger.NEW_HOOK: "Leave it an ordinary object, or first release it with helm.sh/resource-policy: keep.",
    Trigger.SCALE_DOWN: "Set persistentVolumeClaimRetentionPolicy.whenScaled to Retain, and delete the "
    "claims by hand once their data is elsewhere. If it is meant to go, waive this finding.",
    Trigger.REINSTALL: f"Keep its releaseName, targetNamespace and storageNamespace. {_OR_WAIVE}",
    Trigger.OLD_SPEC: "Use two commits. Change the spec or values in the first, with files that render it "
    "under the old ones too. Remove what only the old ones need in the second.",
    Trigger.RECLAIM: f"Keep persistentVolumeReclaimPolicy at Retain. {_OR_WAIVE}",
    Trigger.DROPPED_ENTRY: f"Put the entry back or, to keep its objects, {_KEEP_APPLICATIONS}. {_OR_WAIVE}",
}
_KEEPING = {
    Owner.argocd("").kind: f"The mark is the annotation {ARGOCD_SYNC_OPTIONS}: {ARGOCD_NO_PRUNE} on the live "
    "object. If it moves to another app, sync that one first.",
    Owner.flux("", "").kind: "The mark is kustomize.toolkit.fluxcd.io/prune: disabled on the live object.",
    Owner.helm("", "").kind: "The mark is the annotation helm.sh/resource-policy: keep on the live object.",
}
#: How to drop an object and keep what it deployed. Its controller goes by the live object.
_SPARING = {
    APPLICATION: "first remove the resources finalizer from the live Application and from its manifest",
    APPLICATION_SET: _KEEP_APPLICATIONS,
    KUSTOMIZATION: "first release it with spec.deletionPolicy: Orphan, or before Flux 2.5 with prune: false",
    HELM_RELEASE: "first release it with spec.suspend: true, which skips the uninstall",
    RESOURCE_SET: f"first release it with the annotation {RESOURCE_SET.group}/reconcile: disabled",
}


def check(plan: Plan) -> Iterator[Finding]:
    losses = list(deletions(plan))
    yield from (_finding(plan, deletion) for deletion in losses)
    yield from _moved_workloads(plan, {deletion.step.key for deletion in losses})
    yield from _new_hook_claims(plan)


def _finding(plan: Plan, deletion: Deletion) -> Finding:
    step, trigger, loss = deletion
    cause, remedy = _CAUSES[trigger], _REMEDIES[trigger]
    if trigger is Trigger.PRUNE and (move := plan.applier.others.moves.get(step.key)):
        cause, remedy = (
            f"it moves to {move.taker}, and Flux may delete it before that has it. That",
            move.steps,
        )
    elif trigger is Trigger.PRUNE and (sparing := _SPARING.get(step.key.group_kind)):
        remedy = f"Put it back in the source or, to keep what it deployed, {sparing}. {_OR_WAIVE}"
    elif trigger is Trigger.PRUNE and plan.applier.owner:
        remedy = f"{remedy} {_KEEPING[plan.applier.owner.kind]}"
    changes = _scaling(deletion) if trigger is Trigger.SCALE_DOWN else ()
    field = "spec.generators" if trigger is Trigger.DROPPED_ENTRY else ""
    return Finding(
        RULE.id,
        Severity.BLOCK if loss.certain else Severity.WARN,
        step.ref,
        f"{cause} {loss.effect}",
        changes[0].field if changes else field,
        Remedy(remedy),
        changes,
        loss.notes,
    )


def _moved_workloads(plan: Plan, reported: set[Key]) -> Iterator[Finding]:
    for step in plan.of_kind(*SERVING):
        move = plan.applier.others.moves.get(step.key)
        is_running = step.key not in reported and workloads.replicas(step.live or {}) > 0
        if move and step.action is Action.PRUNE and is_running:
            yield Finding(
                RULE.id,
                Severity.WARN,
                step.ref,
                f"it moves to {move.taker}, and Flux may delete and recreate it, which stops all its Pods",
                remedy=Remedy(move.steps),
                cause=f"they move to {move.taker}, and Flux may delete and recreate them, with their Pods",
            )


def _scaling(deletion: Deletion) -> tuple[Change, ...]:
    old, new = deletion.step.live or {}, deletion.step.predicted or {}
    changes = (
        Change("spec.replicas", workloads.replicas(old), workloads.replicas(new)),
        Change("spec.ordinals.start", workloads.ordinals(old).start, workloads.ordinals(new).start),
    )
    return tuple(change for change in changes if change.old != change.new)


def _new_hook_claims(plan: Plan) -> Iterator[Finding]:
    """A claim that holds nothing yet, and that the next sync deletes from under a workload."""
    for step in plan.of_kind(kinds.CLAIM):
        if step.action is not Action.CREATE or step.role is not Role.HOOK or not step.predicted:
            continue
        by_helm = plan.applier.stores_release
        hook = helm_hook(step.predicted) if by_helm else argocd_hook(step.predicted)
        if not hook or (
            hook.stays and not (hook.deleted_first and (hook.events & ON_UPGRADE or not by_helm))
        ):
            continue
        users = [
            each.key
            for each in plan.of_kind(*LASTING)
            if each.role is Role.RESOURCE and each.predicted
            if any(step.key in volume.claims for volume in volumes_of(each.predicted).values())
        ]
        if users:
            yield Finding(
                RULE.id,
                Severity.WARN,
                step.ref,
                f"it is a hook, so each sync will delete it with the data of {listing(map(named, users))}",
                remedy=Remedy(_REMEDIES[Trigger.HOOK]),
            )


RULE = Rule(
    id="destructive-prune",
    summary="The sync prunes a claim, a volume, a namespace, a CRD or the owner of one, and data goes.",
    default="block; warn where the data survives, none was seen, or a step cannot be followed",
    explanation="""\
A rename, a changed condition in a template or a moved file is enough to drop an object from the render, and
an engine that prunes then deletes it. This rule blocks where that destroys something:

- a bound claim whose volume is not retained, or a volume whose reclaim policy is `Delete`;
- a released volume that the sync no longer retains;
- a StatefulSet whose retention policy deletes its claims, when it is pruned or scaled down;
- a namespace with claims or workloads, or a CRD with objects, that the sync does not prune one by one.

It follows a deletion through every step, and names what goes:

- an Argo CD Application with the resources finalizer deletes its objects, but for CRDs and those with
  `Delete=false` or `helm.sh/resource-policy: keep`. `Prune=false` on such an object does not keep it;
- an ApplicationSet deletes its Applications when it is pruned, and those that it no longer generates unless
  its `applicationsSync` policy forbids that. Each live Application's finalizer decides the rest;
- a Flux Kustomization deletes its inventory by `prune` and `deletionPolicy`, and a HelmRelease is
  uninstalled, unless they are suspended. So is one whose release gets another name or namespace;
- a custom resource, even one that presync may not read, or a StatefulSet takes along what it alone owns by
  `ownerReferences`.

With Flux, an object that moves to another Kustomization or release is pruned by the old one, which does not
know of the move. So is all that a renamed one applied. The finding gives the commits of a safe move.
And a consumer may get a commit's files before its new spec, and prune what the old spec then lacks.

It warns where such a step stops workloads but destroys no data, and where it cannot be followed: into another
cluster, past a read that is forbidden, or through a changed generator other than a list or a matrix.

A hook is judged alike, where the engine deletes it before or after it runs, and so is an object that becomes
a Helm hook. A new claim that is such a hook warns if a workload mounts it. The rule does not know what an
operator's finalizer deletes, nor that a Git generator's directory is gone.""",
    remedy="""\
Restore the object, or tell the engine to keep it: `argocd.argoproj.io/sync-options: Prune=false`,
`kustomize.toolkit.fluxcd.io/prune: disabled` or `helm.sh/resource-policy: keep`. To delete it on purpose, do
that by hand or waive the finding.""",
    check=check,
)
