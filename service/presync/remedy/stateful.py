"""What a re-created StatefulSet leaves undone: its claims and its Pods' DNS names stay as they were."""

import re
from collections.abc import Iterator

from presync.model import kinds, workloads
from presync.model.findings import Command, Disruption, Remedy
from presync.model.objects import Key, Obj, annotations_of, dig, dig_map, dig_maps, key_of, name_of
from presync.model.quantity import Quantity
from presync.plan.plan import Plan
from presync.remedy import kubectl
from presync.remedy.refused import NoSafeWayError, Refused, differ, waits_for_deletion
from presync.remedy.wording import listing

_SIZE = ("spec", "resources", "requests", "storage")
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


def loses_claims(stateful_set: Obj, when: str = "whenDeleted") -> bool:
    policy = dig(stateful_set, "spec", "persistentVolumeClaimRetentionPolicy", when)
    return policy == "Delete" and bool(_templates(stateful_set))


def is_unbound(plan: Plan, claim: Obj) -> bool:
    """Only a claim from a real cluster can say so. One that is assumed to be applied has no status."""
    is_pending = dig(claim, "status", "phase") == "Pending" and not dig(claim, "spec", "volumeName")
    return is_pending and key_of(claim) not in plan.reader.state.assumed


def extra_steps(refused: Refused) -> Iterator[Remedy]:
    old, new = _templates(refused.live), _templates(refused.fresh)
    added, dropped = [name for name in new if name not in old], [name for name in old if name not in new]
    if added and not all(_has_no_claims(refused, name) for name in dropped):
        raise NoSafeWayError(
            f"No safe way renames a claim template: replaced Pods would get new, empty volumes for "
            f"{listing(added)}. Keep the name {listing(dropped)}, or migrate the data first.",
            Disruption.DATA_LOSS,
        )
    for name in old:
        if name in new and not _has_no_claims(refused, name):
            yield from _changed_claims(refused, name, old[name], new[name])
    if dropped:
        yield Remedy(f"The claims made from {listing(dropped)} stay, with their data, until you delete them.")
    if added:
        summary = f"A running Pod cannot get the claim {listing(added)}, so then replace each Pod in turn."
        yield Remedy(summary, Disruption.ROLLING_RESTART, after=tuple(_one_by_one(refused)))
    elif refused.changes("spec", "serviceName"):
        yield from _new_subdomain(refused)


def _templates(stateful_set: Obj) -> dict[str, Obj]:
    return {name_of(claim): claim for claim in dig_maps(stateful_set, "spec", "volumeClaimTemplates")}


def _changed_claims(refused: Refused, name: str, old: Obj, new: Obj) -> Iterator[Remedy]:
    was, size = Quantity.parse(dig(old, *_SIZE)), Quantity.parse(dig(new, *_SIZE))
    if was and size and size < was:
        raise NoSafeWayError(
            f"No safe way shrinks a volume. Keep {name} at {was}, or migrate the data to a new StatefulSet.",
            Disruption.DOWNTIME,
        )
    if was and size and size > was and (commands := tuple(_grow(refused, name, old, size))):
        yield Remedy(
            f"The existing {name} claims would keep their size, so grow them first.", commands=commands
        )
    fields = dig_map(old, "spec") | dig_map(new, "spec")
    if kept := [field for field in fields if field != "resources" and differ(old, new, "spec", field)]:
        yield Remedy(f"Only new ordinals get the new {listing(kept)}. Migrate the others' data.")


def _grow(refused: Refused, name: str, template: Obj, size: Quantity) -> Iterator[Command]:
    for claim in _claims(refused, name, template):
        requested = Quantity.parse(dig(claim, *_SIZE))
        if requested and requested >= size:
            continue
        if obstacle := _obstacle_to_growth(refused, claim):
            raise NoSafeWayError(
                f"No safe way grows the claim {name_of(claim)}: {obstacle}. Change that if the storage "
                "can grow, keep the size, or migrate the data to a new StatefulSet.",
                Disruption.DOWNTIME,
            )
        yield kubectl.patch(
            key_of(claim), "merge", {"spec": {"resources": {"requests": {"storage": str(size)}}}}
        )


def _claims_in_sight(refused: Refused, name: str) -> list[Obj]:
    pattern = re.compile(re.escape(f"{name}-{refused.key.name}-") + r"\d+")
    claims = refused.plan.before(kinds.CLAIM, refused.key.namespace)
    return [claim for claim in claims if pattern.fullmatch(name_of(claim))]


def _has_no_claims(refused: Refused, name: str) -> bool:
    """Whether it is a fact that the template has made none, as when admission has refused them."""
    reader, found = refused.plan.reader, _claims_in_sight(refused, name)
    return (
        not found and reader.state.complete and not reader.was_forbidden(kinds.CLAIM, refused.key.namespace)
    )


def _claims(refused: Refused, name: str, template: Obj) -> list[Obj]:
    """Also those of ordinals that are scaled away. Where claims cannot be seen, those that must exist."""
    namespace, prefix = refused.key.namespace, f"{name}-{refused.key.name}-"
    if found := _claims_in_sight(refused, name):
        return found
    unseen = {"apiVersion": "v1", "kind": kinds.CLAIM.kind, "spec": template.get("spec")}
    return [
        unseen | {"metadata": {"namespace": namespace, "name": f"{prefix}{ordinal}"}}
        for ordinal in workloads.ordinals(refused.live)
    ]


def _obstacle_to_growth(refused: Refused, claim: Obj) -> str:
    """Empty also where it is unknown: the patch comes first, so its refusal stops the remedy in time."""
    plan, phase = refused.plan, dig(claim, "status", "phase")
    if is_unbound(plan, claim):
        return "it is not bound"
    classes = {name_of(each): each for each in plan.before(kinds.STORAGE_CLASS, "")}
    name = dig(claim, "spec", "storageClassName")
    if name is None and phase is None:
        defaults = (
            name for name, each in classes.items() if annotations_of(each).get(_DEFAULT_CLASS) == "true"
        )
        name = next(defaults, None)
    if name in classes:
        return (
            ""
            if classes[name].get("allowVolumeExpansion")
            else f"its class {name} lacks allowVolumeExpansion"
        )
    is_known = plan.reader.state.complete and not plan.reader.was_forbidden(kinds.STORAGE_CLASS, "")
    return "it has no storage class that allows expansion" if is_known else ""


def _new_subdomain(refused: Refused) -> Iterator[Remedy]:
    summary = "Pods keep the old DNS subdomain until they are replaced, so then restart them."
    if waits_for_deletion(refused.fresh):
        yield Remedy(summary, Disruption.ROLLING_RESTART, after=tuple(_one_by_one(refused)))
    elif not refused.changes("spec", "template"):
        restart = kubectl.kubectl(refused.key.namespace, "rollout", "restart", kubectl.target(refused.key))
        yield Remedy(summary, Disruption.ROLLING_RESTART, after=(restart,))


def _one_by_one(refused: Refused) -> Iterator[Command]:
    """From the lowest ordinal, which is where the controller is stuck."""
    for ordinal in workloads.ordinals(refused.live):
        if ordinal in workloads.ordinals(refused.fresh):
            pod = Key(*kinds.POD, refused.key.namespace, f"{refused.key.name}-{ordinal}")
            yield from (
                kubectl.delete(pod),
                kubectl.wait(pod, "create"),
                kubectl.wait(pod, "condition=Ready"),
            )
