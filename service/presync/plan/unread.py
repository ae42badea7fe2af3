"""The objects that a sync prunes although presync may not read them, and so has no step for."""

from presync.model.objects import Key, Obj
from presync.model.owners import FLUX_NAME, FLUX_NAMESPACE, Owner
from presync.plan.plan import Action, Plan, Step
from presync.state.base import Query


def unread_prunes(plan: Plan) -> dict[Key, Step]:
    """By the engine's own list of the app's objects. A marker on the live object may still keep it.

    Each step's `live` is a stand-in, with nothing but the name.
    """
    reader, owner = plan.reader, plan.applier.owner
    if owner is None or not reader.has_gaps:
        return {}
    rendered = [step.manifest.object for step in plan.steps if step.manifest]
    stand_ins = {
        key: _unmarked(key, resource.api_version, owner)
        for key in plan.applier.tracked(reader.state, rendered)
        if key not in plan.by_key and reader.was_forbidden(key.group_kind, key.namespace)
        if (resource := plan.catalog.preferred(key.group_kind)) and not reader.may_read(Query.of(key))
    }
    return {
        key: Step(key, Action.PRUNE, None, None, live, None, unread=True)
        for key, live in stand_ins.items()
        if plan.applier.prunes(live)
    }


def _unmarked(key: Key, api_version: str, owner: Owner) -> Obj:
    """Flux prunes only what carries its Kustomization's labels."""
    namespace, _, name = owner.name.rpartition("/")
    labels = {FLUX_NAME: name, FLUX_NAMESPACE: namespace}
    metadata = {"namespace": key.namespace, "name": key.name, "labels": labels}
    return {"apiVersion": api_version, "kind": key.kind, "metadata": metadata}
