"""The way through a change to an immutable field, for each kind."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from presync.model import kinds
from presync.model.findings import Disruption, Remedy
from presync.model.objects import GroupKind, dig, dig_map, dig_maps
from presync.model.quantity import Quantity
from presync.remedy import kubectl
from presync.remedy.abandoned import rated_for_data
from presync.remedy.orphan import ORPHANABLE, orphan_and_sync
from presync.remedy.refused import NoSafeWayError, Refused
from presync.remedy.stateful import is_unbound
from presync.remedy.wording import listing

_RBAC, _STORAGE = "rbac.authorization.k8s.io", "storage.k8s.io"

_PODS_WAIT = "Running Pods go on, and new Pods that name the class are refused meanwhile."

#: Kinds that hold no state, with what happens between their deletion and the sync.
_REPLACED_QUIETLY = {
    kinds.STORAGE_CLASS: "Existing volumes stay as they are, and new claims wait meanwhile.",
    GroupKind(_STORAGE, "CSIStorageCapacity"): "Existing volumes stay as they are.",
    GroupKind(_STORAGE, "CSIDriver"): "Running Pods keep their volumes. New mounts may fail meanwhile.",
    GroupKind("scheduling.k8s.io", "PriorityClass"): _PODS_WAIT,
    GroupKind("node.k8s.io", "RuntimeClass"): _PODS_WAIT,
    GroupKind("", "ResourceQuota"): "The namespace lacks this quota meanwhile.",
    GroupKind("resource.k8s.io", "ResourceClaimTemplate"): "Existing claims stay as they are.",
}
_REPLACED_WITH_DOWNTIME = {
    GroupKind("networking.k8s.io", "IngressClass"): "Its Ingresses are not served meanwhile.",
    GroupKind("discovery.k8s.io", "EndpointSlice"): "Its endpoints get no traffic meanwhile.",
    kinds.POD: "Nothing takes its place meanwhile, and its emptyDir volumes are lost.",
}
_REPLACEABLE = _REPLACED_QUIETLY | _REPLACED_WITH_DOWNTIME


def immutable_remedy(refused: Refused) -> Remedy:
    if all(refusal.path[:1] == ("metadata",) for refusal in refused.immutable):
        return _metadata(refused)
    try:
        remedy = _BY_KIND.get(refused.key.group_kind, _keep)(refused)
    except NoSafeWayError as error:
        remedy = Remedy(error.advice, error.cost)
    return rated_for_data(refused, remedy)


def _metadata(refused: Refused) -> Remedy:
    if dig(refused.live, "metadata", "deletionTimestamp"):
        return Remedy("The live object is being deleted. Sync again once it is gone.")
    return Remedy(f"Leave {refused.fields} as it is in the live object.")


def _recreate(refused: Refused, summary: str, disruption: Disruption) -> Remedy:
    if refused.creation.refusals:
        return Remedy("Make the manifest valid first: it could not be created again.")
    if advice := refused.plan.applier.recreate_advice():
        summary += f" In place of the command, {advice}."
    return Remedy(summary, disruption, (kubectl.delete(refused.key),))


def _replaceable(refused: Refused) -> Remedy:
    kind = refused.key.group_kind
    summary = f"Give it a new name, or delete it and sync at once. {_REPLACEABLE[kind]}"
    return _recreate(refused, summary, Disruption.NONE if kind in _REPLACED_QUIETLY else Disruption.DOWNTIME)


def _job(refused: Refused) -> Remedy:
    summary = (
        "Give the Job a new name for each version, make it a hook that is deleted before it is created, or "
        "delete this Job alone and sync. Each way, it runs again."
    )
    if dig(refused.live, "status", "active"):
        return _recreate(
            refused, f"{summary} It is running now, and deleting it stops it.", Disruption.DOWNTIME
        )
    return _recreate(refused, summary, Disruption.NONE)


def _service(refused: Refused) -> Remedy:
    return Remedy(
        f"Keep {refused.fields} as it is, and add a second Service under a new name. Remove the old one "
        "when its clients have moved. Deleting it now would cut them off."
    )


def _configuration(refused: Refused) -> Remedy:
    kind = refused.key.kind
    rename = f"Give the {kind} a new name, and refer to that, so that Pods roll to it."
    kept = dig_map(refused.step.predicted, "data").keys() - dig_map(refused.fresh, "data").keys()
    if kept:
        return Remedy(
            f"{rename} Do not delete it: the manifest lacks {listing(sorted(kept))}, which would be lost."
        )
    return _recreate(
        refused,
        f"{rename} Or delete it and sync at once: running Pods keep the old values until they restart, "
        "and no Pod that needs it can start meanwhile.",
        Disruption.NONE,
    )


def _binding(refused: Refused) -> Remedy:
    """A stand-in binding carries the old rights across the gap."""
    key, role = refused.key, dig_map(refused.live, "roleRef")
    remedy = _recreate(refused, "Give the binding a new name, or delete it and sync.", Disruption.NONE)
    subjects = list(_subject_flags(refused))
    if not (remedy.commands and subjects):
        return remedy
    bridge = key._replace(name=f"{key.name}-until-synced")
    role_flag = f"--{str(role.get('kind')).lower()}={role.get('name')}"
    create = kubectl.kubectl(key.namespace, "create", key.kind.lower(), role_flag, *subjects, bridge.name)
    return replace(
        remedy,
        summary=f"{remedy.summary} A temporary copy keeps its subjects' present rights meanwhile.",
        commands=(create, *remedy.commands),
        after=(kubectl.wait(key, "create"), kubectl.delete(bridge)),
    )


def _subject_flags(refused: Refused) -> Iterator[str]:
    for subject in dig_maps(refused.live, "subjects"):
        kind, name = str(subject.get("kind")).lower(), subject.get("name")
        if kind == "serviceaccount":
            name = f"{subject.get('namespace') or refused.key.namespace}:{name}"
        yield f"--{kind}={name}"


def _claim(refused: Refused) -> Remedy:
    path = ("spec", "resources", "requests", "storage")
    size, wanted = (Quantity.parse(dig(obj, *path)) for obj in (refused.live, refused.step.predicted))
    if is_unbound(refused.plan, refused.live):
        return _recreate(refused, "It has no volume yet, so delete it and sync.", Disruption.NONE)
    advice = f"Keep {refused.fields} as it is in the live claim"
    if size and wanted and size != wanted:
        advice = f"Request the live size, {size}"
        if wanted > size:
            advice += ", or set allowVolumeExpansion on its storage class if the driver can expand volumes"
    raise NoSafeWayError(
        f"{advice}. No safe way makes this change in place: it takes a new claim and a migration of the "
        "data. Do not delete or force it.",
        Disruption.DATA_LOSS,
    )


def _definition(refused: Refused) -> Remedy:
    if all("versions" in refusal.path or "storedVersions" in refusal.path for refusal in refused.immutable):
        return Remedy(
            "Keep the old version in spec.versions until every object is stored in the new one. Then remove "
            "it from status.storedVersions, and only then from the manifest. Do not delete the CRD."
        )
    raise NoSafeWayError(
        f"No safe way changes {refused.fields}: deleting a CRD deletes every object of its kind. Keep it as "
        "it is, or move the objects to a new CRD.",
        Disruption.DATA_LOSS,
    )


def _keep(refused: Refused) -> Remedy:
    return Remedy(
        f"Keep {refused.fields} as it is, or move over to a second {refused.key.kind} under a new name. "
        "No safe way is known to replace this one: deleting it may destroy what it stands for."
    )


_BY_KIND: dict[GroupKind, Callable[[Refused], Remedy]] = {
    **dict.fromkeys(ORPHANABLE, orphan_and_sync),
    **dict.fromkeys(_REPLACEABLE, _replaceable),
    kinds.JOB: _job,
    kinds.SERVICE: _service,
    kinds.CONFIG_MAP: _configuration,
    kinds.SECRET: _configuration,
    kinds.CLAIM: _claim,
    kinds.CRD: _definition,
    GroupKind(_RBAC, "RoleBinding"): _binding,
    GroupKind(_RBAC, "ClusterRoleBinding"): _binding,
}
