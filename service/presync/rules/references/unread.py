"""The Secrets that a sync prunes although presync may not read them, and so has no step for."""

from presync.model import kinds
from presync.model.objects import Key, Obj
from presync.model.owners import FLUX_NAME, FLUX_NAMESPACE, Owner
from presync.plan.plan import Plan
from presync.state.base import Query


def unread_prunes(plan: Plan) -> set[Key]:
    """By the engine's own list of the app's objects. A marker on the live Secret may still keep it."""
    reader, owner = plan.reader, plan.applier.owner
    namespaces = {plan.namespace, *plan.namespaces(kinds.WORKLOADS)}
    if owner is None or not any(reader.was_forbidden(kinds.SECRET, each) for each in namespaces):
        return set()
    rendered = [step.manifest.object for step in plan.steps if step.manifest]
    return {
        key
        for key in plan.applier.tracked(reader.state, rendered)
        if key.group_kind == kinds.SECRET
        and key not in plan.by_key
        and not reader.may_read(Query.of(key))
        and plan.applier.prunes(_unmarked(key, owner))
    }


def _unmarked(key: Key, owner: Owner) -> Obj:
    """Flux prunes only what carries its Kustomization's labels."""
    namespace, _, name = owner.name.rpartition("/")
    labels = {FLUX_NAME: name, FLUX_NAMESPACE: namespace}
    metadata = {"namespace": key.namespace, "name": key.name, "labels": labels}
    return {"apiVersion": "v1", "kind": key.kind, "metadata": metadata}
