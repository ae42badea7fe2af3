"""What data goes when an object is deleted, with all that its deletion sets off."""

from collections.abc import Iterable
from typing import NamedTuple

from presync.model import kinds, workloads
from presync.model.catalog import defined_kind
from presync.model.consumers import HELM_RELEASE, KUSTOMIZATION, inventory
from presync.model.mounts import volumes_of
from presync.model.objects import GroupKind, Key, Obj, dig, key_of
from presync.plan.plan import Action, Plan, Step
from presync.plan.view import ClusterView
from presync.remedy.stateful import is_unbound, loses_claims
from presync.remedy.wording import listing, named
from presync.rules.apply.cascade.members import DEPLOYERS, SERVING, Dependent, Link, served
from presync.rules.apply.cascade.walk import Cascade, Deleted, follow, may_cascade
from presync.state.base import Query
from presync.state.reader import Answer, optional

_MOST_NOTES = 8
_INVENTORIES = optional("it cannot tell whether Flux has applied objects of a CRD that goes")


class Loss(NamedTuple):
    #: A clause that completes "deleting it …".
    effect: str
    #: False where the data survives somewhere, or presync saw none.
    certain: bool
    #: The claims whose data surely goes.
    claims: tuple[Key, ...] = ()
    #: The way of the cascade to each object that holds data, a sentence each.
    notes: tuple[str, ...] = ()


def loss_from_deleting(plan: Plan, step: Step) -> Loss | None:
    if step.live is None or not may_cascade(step.key):
        return None
    own = _own_loss(plan, step.live)
    cascade = follow(plan, [Dependent(step.live)])
    del cascade.deleted[step.key]
    further = _loss_from(plan, cascade)
    if not (own and further):
        return own or further
    worst = further if further.certain and not own.certain else own
    return worst._replace(claims=own.claims + further.claims, notes=further.notes)


def loss_from_dropping(plan: Plan, links: Iterable[Link]) -> Loss | None:
    """The same for objects that a controller deletes, since the sync changes what it makes."""
    return _loss_from(plan, follow(plan, links))


def loss_by_retention_policy(plan: Plan, stateful_set: Key, claims: list[Key]) -> Loss | None:
    """What goes with these claims of a StatefulSet. One that presync cannot see is taken as bound."""
    live = {key_of(each): each for each in plan.before(kinds.CLAIM, stateful_set.namespace)}
    lost = tuple(key for key in claims if key not in live or _claim(plan, live[key]).certain)
    names = listing(key.name for key in lost or claims)
    deletes = f"deletes its claims {names}, because its retention policy says Delete"
    if lost:
        return Loss(f"{deletes}, and their data with them", True, lost)
    return Loss(f"{deletes}, though they are unbound or their volumes retained", False) if claims else None


def _loss_from(plan: Plan, cascade: Cascade) -> Loss | None:
    deleted = cascade.deleted
    losses = {key: loss for key, each in deleted.items() if (loss := _cascaded_loss(plan, each))}
    # A StatefulSet's own loss names its claims already.
    named_above = {claim for key, loss in losses.items() for claim in loss.claims if claim != key}
    losses = {key: loss for key, loss in losses.items() if key not in named_above}
    certain = [key for key, loss in losses.items() if loss.certain]
    notes = [_note(deleted[key], losses[key]) for key in dict.fromkeys((*certain, *losses))][:_MOST_NOTES]
    serving = [key for key, each in deleted.items() if key.group_kind in SERVING and _was_deployed(each)]
    if serving and losses:
        notes.append(f"The Pods of {listing(serving)} stop too.")
    notes += (
        f"presync cannot tell what else goes, since {each}." for each in dict.fromkeys(cascade.unfollowed)
    )
    if certain:
        claims = tuple(claim for key in certain for claim in losses[key].claims)
        return Loss(f"also deletes {listing(certain)}, and data goes with that", True, claims, tuple(notes))
    if reached := list(losses) or serving:
        doubts = [deleted[key].unless for key in reached]
        unless = f", unless {doubts[0]}" if all(doubts) else ""
        return Loss(f"also deletes {listing(reached)}{unless}", False, notes=tuple(notes))
    if cascade.unfollowed:
        effect = f"deletes more than presync can follow, since {cascade.unfollowed[0]}"
        return Loss(effect, False, notes=tuple(notes[1:]))
    return None


def _cascaded_loss(plan: Plan, deleted: Deleted) -> Loss | None:
    if deleted.orphans and key_of(deleted.object).group_kind == kinds.STATEFUL_SET:
        return None
    loss = _own_loss(plan, deleted.object)
    return loss._replace(certain=False, claims=()) if loss and deleted.unless else loss


def _was_deployed(deleted: Deleted) -> bool:
    """Whether it is a running workload of another app, and no mere part of an operator's resource."""
    is_deployed = bool(deleted.through) and deleted.through[-1].group_kind in DEPLOYERS
    return is_deployed and workloads.replicas(deleted.object) > 0


def _note(deleted: Deleted, loss: Loss) -> str:
    way = ", which goes with ".join(map(named, reversed(deleted.through)))
    unless = f", unless {deleted.unless}" if deleted.unless else ""
    return f"{key_of(deleted.object)} goes with {way}{unless}. That {loss.effect}."


def _own_loss(plan: Plan, live: Obj) -> Loss | None:
    key = key_of(live)
    match key.group_kind:
        case kinds.CLAIM:
            loss = _claim(plan, live)
            return loss._replace(claims=(key,)) if loss.certain else loss
        case kinds.VOLUME:
            return _volume(live)
        case kinds.STATEFUL_SET if loses_claims(live):
            claims = [claim for each in volumes_of(live).values() if each.template for claim in each.claims]
            return loss_by_retention_policy(plan, key, claims)
        case kinds.NAMESPACE:
            return _namespace(plan, key.name)
        case kinds.CRD:
            return _definition(plan, live)
    return None


def _claim(plan: Plan, claim: Obj) -> Loss:
    volume_name = dig(claim, "spec", "volumeName")
    if is_unbound(plan, claim):
        return Loss("loses nothing yet, since no volume is bound to it", False)
    volume = plan.reader.read(Query(kinds.VOLUME, name=str(volume_name))) if volume_name else Answer([])
    if volume.gap:
        return Loss("deletes the data on its volume, unless that is retained, which presync cannot see", True)
    own = plan.by_key.get(Key(*kinds.VOLUME, "", str(volume_name)))
    if not is_retained(volume.first) or (own and own.predicted and not is_retained(own.predicted)):
        return Loss("deletes its volume and the data on it", True)
    step = plan.by_key.get(key_of(claim))
    is_replaced = step is not None and step.action is Action.RECREATE
    return Loss(f"parts it from its data, which stays on the released volume {volume_name}", is_replaced)


def is_retained(volume: Obj | None) -> bool:
    return bool(dig(volume, "spec", "persistentVolumeReclaimPolicy") == "Retain")


def _volume(volume: Obj) -> Loss:
    if dig(volume, "spec", "persistentVolumeReclaimPolicy") == "Delete":
        return Loss("deletes the storage behind it, because its reclaim policy says Delete", True)
    if claim := dig(volume, "spec", "claimRef", "name"):
        return Loss(f"takes the storage away from the claim {claim}, though the data stays", False)
    return Loss("leaves the storage behind it in place", False)


def _namespace(plan: Plan, name: str) -> Loss:
    stateful = (kinds.CLAIM, kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)
    if inside := [key for kind in stateful for key in _unintended(plan, kind, name)]:
        claims = tuple(key for key in inside if key.group_kind == kinds.CLAIM)
        return Loss(f"deletes everything in it, among that {listing(map(named, inside))}", True, claims)
    return Loss("deletes everything in it, whoever put it there", False)


def _definition(plan: Plan, crd: Obj) -> Loss | None:
    kind = defined_kind(crd)
    if objects := _unintended(plan, kind, "") or _in_inventories(plan, kind):
        return Loss(f"deletes every {kind.kind} in the cluster: {listing(key.name for key in objects)}", True)
    if plan.reader.state.complete and not plan.reader.read(Query(kind)).gap:
        return None
    return Loss(f"deletes every {kind.kind} in the cluster, if there are any", False)


def _unintended(plan: Plan, kind: GroupKind, namespace: str) -> list[Key]:
    """Live objects that the sync does not prune in their own right."""
    keys = map(key_of, plan.before(kind, namespace))
    return [key for key in keys if key not in plan.by_key or plan.by_key[key].action is not Action.PRUNE]


def _in_inventories(plan: Plan, kind: GroupKind) -> list[Key]:
    """Of a kind that presync may not read, the objects that Flux has applied and goes on rendering."""
    if not plan.reader.read(Query(kind)).gap:
        return []
    consumers = ClusterView.after(plan).by_key(served(plan, (KUSTOMIZATION, HELM_RELEASE)), "", _INVENTORIES)
    return [
        key
        for each in consumers.values()
        for key in (() if dig(each, "spec", "kubeConfig") else inventory(each))
        if key.group_kind == kind and key not in plan.applier.others.dropped
    ]
