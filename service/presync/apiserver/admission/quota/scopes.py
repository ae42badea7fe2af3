"""Which objects a quota's scopes take in, as `podMatchesScopeFunc` and `pvcMatchesScopeFunc`."""

from collections.abc import Iterator

from presync.apiserver.admission.resources import amounts, containers_of
from presync.model import kinds
from presync.model.objects import Obj, dig, dig_maps, group_kind_of
from presync.model.selectors import Requirement


def scopes_of(quota: Obj) -> list[Requirement]:
    scopes = [Requirement(str(name), "Exists") for name in dig(quota, "spec", "scopes") or ()]
    return scopes + [
        Requirement(str(each.get("scopeName")), str(each.get("operator")), tuple(each.get("values") or ()))
        for each in dig_maps(quota, "spec", "scopeSelector", "matchExpressions")
    ]


def in_scopes(obj: Obj, scopes: list[Requirement]) -> bool:
    if not scopes:
        return True
    matches = {kinds.POD: _pod_matches, kinds.CLAIM: _claim_matches}.get(group_kind_of(obj))
    return matches is not None and all(matches(obj, scope) for scope in scopes)


def _pod_matches(pod: Obj, scope: Requirement) -> bool:
    match scope.key:
        case "Terminating" | "NotTerminating":
            return (dig(pod, "spec", "activeDeadlineSeconds") is None) == scope.key.startswith("Not")
        case "BestEffort" | "NotBestEffort":
            return _is_best_effort(pod) != scope.key.startswith("Not")
        case "PriorityClass":
            if name := dig(pod, "spec", "priorityClassName"):
                return scope.met_by({scope.key: name})
            # With no priority yet, the Pod may still get a default class that presync cannot see.
            return dig(pod, "spec", "priority") is not None and scope.met_by({})
        case "CrossNamespacePodAffinity":
            return any(term.get("namespaces") or "namespaceSelector" in term for term in _terms(pod))
    return False


def _claim_matches(claim: Obj, scope: Requirement) -> bool:
    names = (
        dig(claim, "spec", "volumeAttributesClassName"),
        dig(claim, "status", "currentVolumeAttributesClassName"),
        dig(claim, "status", "modifyVolumeStatus", "targetVolumeAttributesClassName"),
    )
    choices = [{scope.key: name} for name in names if name] or [{}]
    return scope.key == "VolumeAttributesClass" and any(map(scope.met_by, choices))


def _is_best_effort(pod: Obj) -> bool:
    return not any(
        quantity.amount > 0
        for holder in (dig(pod, "spec"), *(container for container, _ in containers_of(pod)))
        for side in ("requests", "limits")
        for name, quantity in amounts(holder, "resources", side).items()
        if name in ("cpu", "memory")
    )


def _terms(pod: Obj) -> Iterator[Obj]:
    for sort in ("podAffinity", "podAntiAffinity"):
        affinity = dig(pod, "spec", "affinity", sort)
        yield from dig_maps(affinity, "requiredDuringSchedulingIgnoredDuringExecution")
        for weighted in dig_maps(affinity, "preferredDuringSchedulingIgnoredDuringExecution"):
            yield weighted.get("podAffinityTerm") or {}
