"""The steps by which a sync deletes objects that may hold data, and what each of them costs."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from presync.model import kinds, workloads
from presync.model.applications import APPLICATION_SET
from presync.model.apply import Recreate, Role
from presync.model.consumers import HELM_RELEASE
from presync.model.hooks import argocd_hook
from presync.model.objects import Key, Obj, dig, dig_maps, name_of
from presync.plan.plan import Action, Plan, Step
from presync.plan.unread import unread_prunes
from presync.remedy.kubectl import is_custom
from presync.remedy.stateful import loses_claims
from presync.rules.apply.cascade.entries import dropped_applications
from presync.rules.apply.cascade.flux import is_reinstalled
from presync.rules.apply.cascade.walk import may_cascade
from presync.rules.apply.data import (
    Loss,
    is_retained,
    loss_by_retention_policy,
    loss_from_deleting,
    loss_from_dropping,
)
from presync.state.base import Query

_ASKS_FIRST = "Argo CD waits until someone confirms the deletion."
_UNREAD = (
    "presync may not read this kind, so it would not see a marker that keeps the object. With one in place, "
    "waive this finding, or give presync that right."
)


class Trigger(Enum):
    """Why a step deletes something."""

    PRUNE = auto()
    HOOK = auto()
    #: Helm keeps hooks apart from the release, so an upgrade deletes an object that becomes one.
    NEW_HOOK = auto()
    SCALE_DOWN = auto()
    DROPPED_ENTRY = auto()
    REINSTALL = auto()
    #: A volume that has outlived its claim is no longer retained.
    RECLAIM = auto()
    #: Flux syncs the new files under the old spec first, which does not render the object.
    OLD_SPEC = auto()


class Deletion(NamedTuple):
    """A step that deletes data, or may."""

    step: Step
    trigger: Trigger
    loss: Loss


def deletions(plan: Plan) -> Iterator[Deletion]:
    # What a custom resource owns shows on the owned objects, so it need not be readable itself.
    unread = (step for key, step in plan.derived(unread_prunes).items() if is_custom(key))
    for step in (*plan.steps, *unread):
        if step.live is None or not may_cascade(step.key) or dig(step.live, "metadata", "deletionTimestamp"):
            continue
        if trigger := _trigger(plan, step, step.live):
            loss = loss_from_deleting(plan, step)
        elif step.action is not Action.UPDATE or step.refusals or step.predicted is None:
            continue
        elif step.key.group_kind == kinds.STATEFUL_SET:
            trigger, loss = Trigger.SCALE_DOWN, _scaled_down(plan, step.key, step.live, step.predicted)
        elif step.key.group_kind == APPLICATION_SET:
            dropped = dropped_applications(plan, step.live, step.predicted)
            trigger, loss = Trigger.DROPPED_ENTRY, loss_from_dropping(plan, dropped)
        elif step.key.group_kind == HELM_RELEASE and is_reinstalled(plan, step.live, step.predicted):
            trigger, loss = Trigger.REINSTALL, loss_from_deleting(plan, step)
        elif step.key.group_kind == kinds.VOLUME and _is_reclaimed(step.live, step.predicted):
            trigger, loss = Trigger.RECLAIM, Loss("deletes the data that was kept on it", True)
        else:
            continue
        if loss and trigger is Trigger.PRUNE and plan.applier.asks_before_pruning(step.live):
            loss = loss._replace(certain=False, notes=(*loss.notes, _ASKS_FIRST))
        if loss and step.unread:
            loss = loss._replace(notes=(*loss.notes, _UNREAD))
        if loss:
            yield Deletion(step, trigger, loss)


def deleted_claims(plan: Plan) -> set[Key]:
    """The claims whose data the sync surely destroys."""
    return {claim for each in deletions(plan) if each.loss.certain for claim in each.loss.claims}


def _trigger(plan: Plan, step: Step, live: Obj) -> Trigger | None:
    if step.action is Action.PRUNE:
        return Trigger.PRUNE
    if _is_deleted_as_a_hook(step):
        return Trigger.HOOK
    applier = plan.applier
    if step.key in applier.others.dropped_early and applier.prunes(live):
        return Trigger.OLD_SPEC
    if step.role is not Role.RESOURCE and applier.stores_release and applier.prunes(live):
        return Trigger.NEW_HOOK if step.key in applier.tracked(plan.reader.state, ()) else None
    return None


def _is_deleted_as_a_hook(step: Step) -> bool:
    """Before it is created again, or once it has succeeded. Helm never deletes a CRD for that."""
    request = step.treatment
    if request is None or request.skip or request.role is not Role.HOOK:
        return False
    hook = argocd_hook(request.manifest)
    is_deleted_after = hook is not None and not hook.stays and step.key.group_kind != kinds.CRD
    return request.recreate is Recreate.ROUTINE or is_deleted_after


def _is_reclaimed(live: Obj, predicted: Obj) -> bool:
    """As `reclaimVolume`, which the controller calls again whenever a released volume changes."""
    return (
        dig(live, "status", "phase") in ("Released", "Failed")
        and is_retained(live)
        and not is_retained(predicted)
    )


def _scaled_down(plan: Plan, key: Key, live: Obj, predicted: Obj) -> Loss | None:
    kept = workloads.ordinals(predicted)
    gone = [ordinal for ordinal in workloads.ordinals(live) if ordinal not in kept]
    if not (gone and loses_claims(predicted, "whenScaled")):
        return None
    templates = dig_maps(predicted, "spec", "volumeClaimTemplates")
    names = [f"{name_of(each)}-{key.name}-{ordinal}" for ordinal in gone for each in templates]
    claims = [Key(*kinds.CLAIM, key.namespace, name) for name in names]
    if key not in plan.reader.state.assumed:
        # Behind a Pod that is not Ready, the later ordinals have no claims yet.
        claims = [claim for claim in claims if not plan.reader.lacks(Query.of(claim))]
    return loss_by_retention_policy(plan, key, claims)
