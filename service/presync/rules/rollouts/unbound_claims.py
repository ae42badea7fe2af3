"""New claims that nothing will bind."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from presync.apiserver.admission.default_storage_class import DefaultStorageClass
from presync.apiserver.admission.plugin import Attributes
from presync.apiserver.admission.quota.usage import class_of
from presync.apiserver.admission.resources import amounts
from presync.model import kinds
from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import (
    GroupKind,
    Obj,
    dig,
    dig_map,
    dig_maps,
    key_of,
    name_of,
    namespace_of,
    strings,
)
from presync.model.paths import Path, spell
from presync.model.workloads import ordinals, pod_spec
from presync.plan.plan import Action, Plan, Step
from presync.plan.pods import claims_of
from presync.remedy.wording import listing
from presync.rules.admission.findings import has_unknown_amounts
from presync.rules.admission.phases import ControllersByPhase
from presync.rules.admission.writes import is_invalid
from presync.rules.rollouts.reads import Reads
from presync.rules.rollouts.rollout import RULE_ID, Rollout
from presync.state.base import Query
from presync.state.reader import optional

_PURPOSE = optional("it cannot say whether new claims will be bound")
_NO_PROVISIONER = "kubernetes.io/no-provisioner"


class _NewClaim(NamedTuple):
    step: Step
    claim: Obj
    #: Of the claim or its template, in the step's object.
    path: Path


class _Cause(NamedTuple):
    reason: str
    field: str
    advice: str


def unbound(plan: Plan, rollouts: Sequence[Rollout]) -> Iterator[Finding]:
    if not plan.reader.state.complete:
        return
    for new in _new_claims(plan, rollouts):
        if not has_unknown_amounts(new.step) and (cause := _cause(plan, new.claim)):
            what = f"its new claim {name_of(new.claim)}" if new.path else "it"
            yield Finding(
                RULE_ID,
                Severity.WARN,
                new.step.ref,
                f"{what} will stay Pending, and so will any Pod that mounts it: {cause.reason}",
                spell((*new.path, "spec", cause.field)),
                Remedy(cause.advice),
                cause=f"new claims will stay Pending, and so will their Pods: {cause.reason}",
            )


def _new_claims(plan: Plan, rollouts: Sequence[Rollout]) -> Iterator[_NewClaim]:
    for step in plan.of_kind(kinds.CLAIM):
        if step.action is Action.CREATE and step.predicted and not (step.unread or is_invalid(step)):
            yield _NewClaim(step, step.predicted, ())
    for rollout in (each for each in rollouts if each.change.created):
        if rollout.kind == kinds.STATEFUL_SET:
            yield from _of_new_ordinals(rollout)
        earlier = dig_maps(pod_spec(rollout.live), "volumes") if rollout.live else []
        for index, volume in enumerate(dig_maps(pod_spec(rollout.workload), "volumes")):
            if (
                spec := dig_map(volume, "ephemeral", "volumeClaimTemplate", "spec")
            ) and volume not in earlier:
                metadata = {"name": str(volume.get("name")), "namespace": rollout.namespace}
                claim = {"apiVersion": "v1", "kind": kinds.CLAIM.kind, "metadata": metadata, "spec": spec}
                path = rollout.in_pod_spec(("volumes", index, "ephemeral", "volumeClaimTemplate"))
                yield _NewClaim(rollout.step, claim, path)


def _of_new_ordinals(rollout: Rollout) -> Iterator[_NewClaim]:
    """The last ordinal's claims stand for all. Those of an earlier scale-down may still be there."""
    last = ordinals(rollout.workload)[-1]
    if rollout.live and last in ordinals(rollout.live):
        return
    for index, claim in enumerate(claims_of(rollout.workload, last)):
        existing = _listed(rollout.plan, kinds.CLAIM, rollout.namespace)
        if existing is not None and name_of(claim) not in map(name_of, existing):
            yield _NewClaim(rollout.step, claim, ("spec", "volumeClaimTemplates", index))


def _cause(plan: Plan, claim: Obj) -> _Cause | None:
    """As `syncUnboundClaim`: a claim gets the volume that it names, else a free one, else a new one."""
    if wanted := dig(claim, "spec", "volumeName"):
        volumes = _listed(plan, kinds.VOLUME)
        return None if volumes is None else _named_volume(claim, str(wanted), volumes)
    if (classes := _listed(plan, kinds.STORAGE_CLASS)) is None:
        return None
    name = _class_after_admission(plan, claim)
    provisioner = next((each.get("provisioner") for each in classes if name_of(each) == name), None)
    if provisioner not in (None, _NO_PROVISIONER):
        return None
    # Without nodes, a cluster is not set up yet, and its default class may still come.
    if not (name or plan.derived(Reads).nodes):
        return None
    volumes = _listed(plan, kinds.VOLUME)
    if volumes is None or any(_could_bind(claim, name or "", each) for each in volumes):
        return None
    advice = "Name a StorageClass that provisions volumes, or create a PersistentVolume for the claim."
    if provisioner:
        reason = f"the StorageClass {name} provisions nothing, and has no free volume that fits"
    elif name:
        reason = f"there is no StorageClass {name}"
        known = f" The cluster has {listing(map(name_of, classes))}." if classes else ""
        advice = f"Name a StorageClass that exists, or create this one.{known}"
    elif name is None:
        reason = "no StorageClass is named, and the cluster has no default one"
    else:
        reason = "an empty storageClassName asks for a volume without a class, and no free one fits"
    return _Cause(reason, "storageClassName", advice)


def _named_volume(claim: Obj, name: str, volumes: Sequence[Obj]) -> _Cause | None:
    volume = next((each for each in volumes if name_of(each) == name), None)
    if volume is None:
        advice = "Name a PersistentVolume that exists, or leave volumeName out."
        return _Cause(f"there is no PersistentVolume {name}", "volumeName", advice)
    if dig(volume, "spec", "claimRef") and not _is_reserved_for(claim, volume):
        advice = "If the volume's data is meant for this claim, remove the volume's spec.claimRef."
        return _Cause(f"the PersistentVolume {name} still refers to another claim", "volumeName", advice)
    return None


def _class_after_admission(plan: Plan, claim: Obj) -> str | None:
    if resource := plan.catalog.preferred(kinds.CLAIM):
        request = Attributes("CREATE", resource, key_of(claim), claim, None, plan.applier.user, ())
        claim = DefaultStorageClass(plan.derived(ControllersByPhase).synced.state).mutate(request) or claim
    return class_of(claim)


def _could_bind(claim: Obj, storage_class: str, volume: Obj) -> bool:
    """As `FindMatchingVolume`, but for a selector and the volume mode."""
    size, asked = amounts(volume, "spec", "capacity"), amounts(claim, "spec", "resources", "requests")
    if any(each > size.get(name, each) for name, each in asked.items()):
        return False
    if dig(volume, "spec", "claimRef"):
        return _is_reserved_for(claim, volume)
    modes, offered = (set(strings(dig(each, "spec", "accessModes"))) for each in (claim, volume))
    return (class_of(volume) or "") == storage_class and modes <= offered


def _is_reserved_for(claim: Obj, volume: Obj) -> bool:
    """A reference with a uid is to an earlier claim, even if that had the same name."""
    reference = dig_map(volume, "spec", "claimRef")
    is_named = (reference.get("namespace"), reference.get("name")) == (namespace_of(claim), name_of(claim))
    return is_named and not reference.get("uid")


def _listed(plan: Plan, kind: GroupKind, namespace: str = "") -> list[Obj] | None:
    """All of them after the sync. None if they could not be read."""
    if plan.reader.read(Query(kind, namespace), _PURPOSE).gap:
        return None
    return plan.derived(ControllersByPhase).synced.state.find(kind, namespace, _PURPOSE)
