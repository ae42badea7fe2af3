"""A count of replicas that the sync takes away from an autoscaler."""

from typing import NamedTuple

from presync.apiserver.merge.last_applied import as_text
from presync.model import kinds
from presync.model.apply import Method
from presync.model.findings import Command, Remedy
from presync.model.objects import LAST_APPLIED, GroupKind, Key, Obj, dig, dig_map, dig_maps, key_of
from presync.model.paths import replaced
from presync.plan.places import REPLICAS, owns
from presync.plan.plan import Plan
from presync.plan.view import ClusterView
from presync.remedy import kubectl
from presync.rules.merges.drift import drifts, updates
from presync.rules.merges.history import History
from presync.state.base import Query
from presync.state.reader import optional

_SCALED_OBJECT = GroupKind("keda.sh", "ScaledObject")
_PURPOSE = optional("an autoscaler of a workload whose replicas change may have been missed")
_PATH = ("spec", "replicas")
#: A longer record makes a command that nobody can review.
_LONGEST_RECORD = 8000


class Rescale(NamedTuple):
    """A change of `spec.replicas` beside the autoscaler that will be there after the sync."""

    autoscaler: Key
    live: int
    synced: int
    #: The manifest has no `replicas`, and the sync takes the field away.
    removed: bool


def rescales(plan: Plan) -> dict[Key, Rescale]:
    return {each.step.key: change for each in plan.derived(updates) if (change := _rescale(each))}


def _rescale(history: History) -> Rescale | None:
    live, synced = dig(history.live, *_PATH), dig(history.predicted, *_PATH)
    if type(live) is not int:
        return None
    # Where a custom resource has no default, its operator's is 1.
    synced = synced if type(synced) is int else 1
    plan, key = history.plan, history.step.key
    removed = dig(history.request.manifest, *_PATH) is None
    is_assumed = key in plan.reader.state.assumed
    if live == synced and (removed or not is_assumed):
        return None
    before, after = (_autoscaler(plan, key, synced=side) for side in (False, True))
    if after is None:
        return None
    if is_assumed and before:
        live = max(live, _minimum(before))
    # Whoever lowers the count together with the minimum, or starts an autoscaler there, means it.
    is_meant = not removed and _minimum(after) <= synced and (before is None or synced < _minimum(before))
    has_drifted = any(each.place == REPLICAS for each in plan.derived(drifts).get(key, ()))
    if has_drifted or (synced < live and not is_meant):
        return Rescale(key_of(after), live, synced, removed)
    return None


def _autoscaler(plan: Plan, target: Key, *, synced: bool) -> Obj | None:
    """KEDA makes a HorizontalPodAutoscaler for each ScaledObject, so those need not be readable."""
    view, scaled = ClusterView(plan, synced), Query(_SCALED_OBJECT, target.namespace)
    live = plan.reader.find(scaled, _PURPOSE) if plan.reader.may_read(scaled) else []
    candidates = view.over(_SCALED_OBJECT, live, target.namespace)
    candidates |= view.by_key((kinds.AUTOSCALER,), target.namespace, _PURPOSE)
    for candidate in candidates.values():
        reference = dig_map(candidate, "spec", "scaleTargetRef")
        if (reference.get("kind") or "Deployment", reference.get("name")) == (target.kind, target.name):
            return candidate
    return None


def _minimum(autoscaler: Obj) -> int:
    is_keda = autoscaler["kind"] == _SCALED_OBJECT.kind
    count = dig(autoscaler, "spec", "minReplicaCount" if is_keda else "minReplicas")
    return count if type(count) is int else 0 if is_keda else 1


def remedy(history: History, change: Rescale) -> Remedy:
    """To drop the field is not enough: an apply removes what it set before, and the default is 1."""
    if history.request.method is Method.REPLACE:
        return Remedy(
            "A replacement sets every field. Apply this object in place of replacing it, "
            "and leave `replicas` out of the manifest."
        )
    first = "" if change.removed else "Take `replicas` out of the manifest. "
    if history.request.method is Method.HELM:
        return Remedy(
            "Helm resets `replicas` while the chart has it, and once more, to 1, when the chart drops it. "
            "Have the chart render the live count with `lookup`, or drop the field when the load is low."
        )
    if history.request.method is Method.SERVER:
        commands = _disown(history)
        why = "First have the engine give up the field, or its removal resets the count to 1."
    else:
        commands = _forget(history)
        why = "First take it out of the last-applied annotation, or its removal resets the count to 1."
    is_shared = history.request.method is Method.SERVER and not commands
    return Remedy(f"{first}{'The live count then stays.' if is_shared else why}", commands=commands)


def _forget(history: History) -> tuple[Command, ...]:
    text, key = as_text(replaced(history.record or {}, _PATH, None)).strip(), history.step.key
    if not history.record or len(text) > _LONGEST_RECORD:
        return ()
    patch = kubectl.patch(key, "merge", {"metadata": {"annotations": {LAST_APPLIED: text}}})
    return ((*patch, f"--field-manager={history.request.manager}"),)


def _disown(history: History) -> tuple[Command, ...]:
    operations: list[Obj] = []
    names = {each.name for each in (*history.ours, *history.tools)}
    for index, entry in enumerate(dig_maps(history.live, "metadata", "managedFields")):
        is_applier = entry.get("manager") in names and not entry.get("subresource")
        if is_applier and owns(dig_map(entry, "fieldsV1"), REPLICAS, history.schema):
            at = f"/metadata/managedFields/{index}"
            operations += (
                {"op": "test", "path": f"{at}/manager", "value": entry["manager"]},
                {"op": "remove", "path": f"{at}/fieldsV1/f:spec/f:replicas"},
            )
    return (kubectl.patch(history.step.key, "json", operations),) if operations else ()
