"""What data goes when an object is deleted."""

from typing import NamedTuple

from presync.model import kinds
from presync.model.catalog import defined_kind
from presync.model.objects import GroupKind, Key, Obj, dig, key_of
from presync.plan.plan import Action, Plan, Step
from presync.remedy.stateful import is_unbound, loses_claims
from presync.remedy.wording import listing, named
from presync.state.base import Query
from presync.state.reader import Answer


class Loss(NamedTuple):
    #: A clause that completes "deleting it …".
    effect: str
    #: False where the data survives somewhere, or presync saw none.
    certain: bool


def loss_from_deleting(plan: Plan, step: Step) -> Loss | None:
    live = step.live or {}
    match step.key.group_kind:
        case kinds.CLAIM:
            return _claim(plan, live)
        case kinds.VOLUME:
            return _volume(live)
        case kinds.STATEFUL_SET if loses_claims(live):
            return Loss("deletes its claims and their data, because its retention policy says Delete", True)
        case kinds.NAMESPACE:
            return _namespace(plan, step.key.name)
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
    if dig(volume.first, "spec", "persistentVolumeReclaimPolicy") != "Retain":
        return Loss("deletes its volume and the data on it", True)
    is_replaced = plan.by_key[key_of(claim)].action is Action.RECREATE
    return Loss(f"parts it from its data, which stays on the released volume {volume_name}", is_replaced)


def _volume(volume: Obj) -> Loss:
    if dig(volume, "spec", "persistentVolumeReclaimPolicy") == "Delete":
        return Loss("deletes the storage behind it, because its reclaim policy says Delete", True)
    if claim := dig(volume, "spec", "claimRef", "name"):
        return Loss(f"takes the storage away from the claim {claim}, though the data stays", False)
    return Loss("leaves the storage behind it in place", False)


def _namespace(plan: Plan, name: str) -> Loss:
    stateful = (kinds.CLAIM, kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)
    if inside := [key for kind in stateful for key in _unintended(plan, kind, name)]:
        return Loss(f"deletes everything in it, among that {listing(map(named, inside))}", True)
    return Loss("deletes everything in it, whoever put it there", False)


def _definition(plan: Plan, crd: Obj) -> Loss | None:
    kind = defined_kind(crd)
    if objects := _unintended(plan, kind, ""):
        return Loss(f"deletes every {kind.kind} in the cluster: {listing(key.name for key in objects)}", True)
    if plan.reader.state.complete and not plan.reader.read(Query(kind)).gap:
        return None
    return Loss(f"deletes every {kind.kind} in the cluster, if there are any", False)


def _unintended(plan: Plan, kind: GroupKind, namespace: str) -> list[Key]:
    """Live objects that the sync does not prune in their own right."""
    keys = map(key_of, plan.before(kind, namespace))
    return [key for key in keys if key not in plan.by_key or plan.by_key[key].action is not Action.PRUNE]
