"""What Flux deletes with a Kustomization, a HelmRelease or a ResourceSet."""

from collections.abc import Iterator
from functools import partial

from presync.model import consumers, kinds
from presync.model.consumers import HELM_RELEASE, applied_by, text
from presync.model.hooks import helm_hook
from presync.model.objects import Obj, dig, dig_map, group_kind_of, key_of
from presync.model.owners import Owner, owners_of
from presync.plan.applier import NoSync
from presync.plan.plan import Plan
from presync.rules.apply.cascade import members
from presync.rules.apply.cascade.members import Dependent, Link


def of_consumer(plan: Plan, consumer: Obj) -> Iterator[Link]:
    """As `finalize` in kustomize-controller, and the uninstall of helm-controller."""
    if not consumers.takes_objects_along(consumer):
        return
    key, keys = key_of(consumer), consumers.inventory(consumer)
    if keys and key in plan.applier.others.judged_apart:
        return
    is_release = key.group_kind == HELM_RELEASE
    found: list[Obj] = []
    if dig(consumer, "spec", "kubeConfig"):
        unfollowed = [members.remote(consumer, keys)]
    elif keys:
        found, unfollowed = members.listed(plan, consumer, keys)
    elif is_release:
        found, unfollowed = members.marked(plan, consumer, partial(_is_released_by, consumer))
    elif dig(consumer, "status", "conditions"):
        return
    else:
        found, unfollowed = members.marked(plan, consumer, lambda obj: applied_by(obj, key.group_kind) == key)
    orphans = text(consumer, "spec", "uninstall", "deletionPropagation") == "orphan"
    for live in found:
        if not consumers.is_prunable(live, key) or (is_release and not _is_uninstalled(live)):
            continue
        unless = members.taken_over(plan, live)
        # kustomize-controller applies before it prunes, and then spares what has another's labels.
        if is_release or not (unless and _is_part_of_a_review(plan)):
            yield Dependent(live, unless, orphans)
    yield from unfollowed


def is_reinstalled(plan: Plan, live: Obj, predicted: Obj) -> bool:
    """As `ReleaseTargetChanged` in helm-controller. A review of a Flux revision plans the new release."""
    if consumers.is_suspended(predicted) or _is_part_of_a_review(plan):
        return False
    return consumers.release_place(live) != consumers.release_place(predicted)


def _is_part_of_a_review(plan: Plan) -> bool:
    owner = plan.applier.owner
    return isinstance(plan.applier, NoSync) or (owner is not None and owner.kind == Owner.flux("", "").kind)


def _is_released_by(release: Obj, live: Obj) -> bool:
    """Controllers copy these marks to what they make, which no uninstall deletes by itself."""
    latest = dig_map(release, "status", "history", 0)
    name, namespace, _ = consumers.release_place(release)
    mark = Owner.helm(text(latest, "namespace") or namespace, text(latest, "name") or name)
    marks = [owner for owner in owners_of(live) if owner.kind == mark.kind]
    is_marked = mark in marks if marks else applied_by(live, HELM_RELEASE) == key_of(release)
    return is_marked and not dig(live, "metadata", "ownerReferences")


def _is_uninstalled(live: Obj) -> bool:
    """Helm leaves hooks, and the CRDs of a chart's `crds/`, which carry no release's name."""
    is_named = any(owner.kind == Owner.helm("", "").kind for owner in owners_of(live))
    return helm_hook(live) is None and (is_named or group_kind_of(live) != kinds.CRD)
