"""Requests, limits and claims, of containers and of the Pod as a whole. See validateResourceRequirements."""

import math
from collections.abc import Iterator

from presync.apiserver.builtin import checks, fields
from presync.apiserver.builtin.core.pod_spec.context import PodWrite, is_sidecar
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj, dig, dig_map
from presync.model.paths import Path
from presync.model.quantity import Quantity

_HUGE_PAGES = "hugepages-"
_COMPUTE = ("cpu", "memory")


def validate(pod: PodWrite) -> Refusals:
    spec = pod.spec
    yield from checks.unique(spec.get("resourceClaims", []), (*pod.path, "resourceClaims"), "name")
    for container, path in pod.containers():
        if "claims" in container["resources"]:
            yield from _claims(container["resources"], (*path, "resources"), spec)
    if "overhead" in spec:
        yield from _amounts(spec["overhead"], (*pod.path, "overhead"))
        yield from _huge_pages_need_compute([*spec["overhead"]], (*pod.path, "overhead"))
    if "resources" in spec and pod.minor >= 34:
        yield from _pod_level(pod)
    yield from pod.unless_tolerated(_whole_pages)


def total(spec: Obj, group: str) -> dict[str, Quantity]:
    """The containers' `requests` or `limits` at their highest. See AggregateContainerRequests."""
    running: dict[str, Quantity] = {}
    peaks = []
    for container in spec.get("initContainers") or ():
        peaks.append(_plus(running, container, group))
        if is_sidecar(container):
            running = peaks[-1]
    for container in spec.get("containers") or ():
        running = _plus(running, container, group)
    for peak in peaks:
        running = running | {name: max(running.get(name, each), each) for name, each in peak.items()}
    return running


def _plus(sums: dict[str, Quantity], container: Obj, group: str) -> dict[str, Quantity]:
    result = dict(sums)
    for name, more in _quantities(dig_map(container, "resources", group)).items():
        so_far = sums.get(name)
        result[name] = Quantity(so_far.amount + more.amount, so_far.notation) if so_far else more
    return result


def _quantities(amounts: Obj) -> dict[str, Quantity]:
    return {name: parsed for name, value in amounts.items() if (parsed := Quantity.parse(value))}


def with_pod_requests(spec: Obj) -> Obj:
    """The Pod-level resources with what they leave out. See defaultPodRequests."""
    own = spec["resources"]
    requests = own.get("requests", {})
    pages = {
        name: str(amount)
        for name, amount in total(spec, "limits").items()
        if name.startswith(_HUGE_PAGES) and name not in requests
    }
    limits = pages | own.get("limits", {})
    needed = {name: str(amount) for name, amount in total(spec, "requests").items() if name in _COMPUTE}
    filled = {"limits": limits, "requests": limits | needed | requests}
    return {**own, **{group: amounts for group, amounts in filled.items() if amounts}}


def with_pod_limits(spec: Obj) -> Obj:
    """The Pod-level resources with each limit that all the containers have. See defaultPodLevelLimits."""
    own, sums = spec["resources"], total(spec, "limits")
    containers = [*(spec.get("containers") or ()), *spec.get("initContainers", ())]
    limits = {
        name: str(max(sums[name], request))
        for name, request in _quantities(own.get("requests", {})).items()
        if name in sums and all(dig(each, "resources", "limits", name) for each in containers)
    } | own.get("limits", {})
    return {**own, "limits": limits} if limits else dict(own)


def _pod_level(pod: PodWrite) -> Refusals:
    """See validatePodResources."""
    own, path = pod.spec["resources"], (*pod.path, "resources")
    if dig(pod.spec, "os", "name") == "windows":
        yield invalid(path, "it may not be set for a Windows Pod", own)
    yield from checks.forbidden(own, path, "claims", "for the Pod as a whole")
    yield from _requirements(own, path)
    for group in ("limits", "requests"):
        sums = total(pod.spec, group)
        for name, amount in _quantities(own.get(group, {})).items():
            is_pages = name.startswith(_HUGE_PAGES)
            if name not in _COMPUTE and not is_pages:
                yield invalid((*path, group, name), "a Pod as a whole has no such resource", str(amount))
            elif (is_pages or group == "requests") and sums.get(name, amount) > amount:
                detail = f"it is below the containers' total of {sums[name]}"
                yield invalid((*path, group, name), detail, str(amount))
    limits = _quantities(own.get("limits", {}))
    for container, where in fields.items(pod.spec, pod.path, "containers"):
        for name, amount in _quantities(container["resources"].get("limits", {})).items():
            if amount > limits.get(name, amount):
                detail = f"it is above the Pod's limit of {limits[name]}"
                yield invalid((*where, "resources", "limits", name), detail, str(amount))


def _claims(resources: Obj, path: Path, spec: Obj) -> Refusals:
    """See validateResourceClaimNames."""
    known = {claim["name"] for claim in spec.get("resourceClaims", ())}
    earlier: list[Obj] = []
    for claim, where in fields.items(resources, path, "claims"):
        name, request = claim["name"], claim.get("request")
        if name not in known:
            yield invalid((*where, "name"), "none of the Pod's resourceClaims has this name", name)
        elif any(
            each["name"] == name and (not request or each.get("request") in (None, request))
            for each in earlier
        ):
            yield invalid((*where, "name"), "an earlier item covers the same claim", name)
        earlier.append(claim)


def _resource_lists(pod: PodWrite) -> Iterator[tuple[Obj, Path]]:
    yield pod.spec.get("overhead", {}), (*pod.path, "overhead")
    for holder, path in ((pod.spec, pod.path), *pod.containers()):
        for group, amounts in holder.get("resources", {}).items():
            if group in ("limits", "requests"):
                yield amounts, (*path, "resources", group)


def _whole_pages(pod: PodWrite) -> Refusals:
    """See IsHugePageResourceValueDivisible."""
    for amounts, path in _resource_lists(pod):
        for name, value in amounts.items():
            if name.startswith(_HUGE_PAGES) and (wanted := Quantity.parse(value)):
                size = Quantity.parse(name.removeprefix(_HUGE_PAGES))
                if not size or size.amount <= 0 or size.amount % 1 or math.ceil(wanted.amount) % size.amount:
                    yield invalid((*path, name), "it must be a whole number of pages", value)


def _is_extended(name: str) -> bool:
    return "/" in name and "kubernetes.io/" not in name


def _is_container_resource(name: str) -> bool:
    """See validateContainerResourceName."""
    if _is_extended(name):
        return not name.startswith("requests.") and all(
            map(checks.QUALIFIED_NAME.allows, (name, f"requests.{name}"))
        )
    is_standard = name in (*_COMPUTE, "ephemeral-storage")
    return is_standard or (
        ("/" in name or name.startswith(_HUGE_PAGES)) and checks.QUALIFIED_NAME.allows(name)
    )


def _amounts(amounts: Obj, path: Path) -> Refusals:
    for name, value in amounts.items():
        if not _is_container_resource(name):
            yield invalid((*path, name), "containers have no such resource", value)
        elif str(value).startswith("-"):
            yield invalid((*path, name), "it may not be negative", value)
        elif _is_extended(name) and (parsed := Quantity.parse(value)) and parsed.amount % 1:
            yield invalid((*path, name), "it must be a whole number", value)


def _huge_pages_need_compute(names: list[str], path: Path) -> Refusals:
    if not any(name in _COMPUTE for name in names) and any(name.startswith(_HUGE_PAGES) for name in names):
        yield invalid(path, "huge pages need a request or a limit of cpu or memory beside them")


def _requirements(resources: Obj, path: Path) -> Refusals:
    limits, requests = resources.get("limits", {}), resources.get("requests", {})
    yield from _amounts(limits, (*path, "limits"))
    yield from _amounts(requests, (*path, "requests"))
    for name, value in requests.items():
        yield from _request(name, value, limits.get(name), (*path, "requests", name))
    yield from _huge_pages_need_compute([*limits, *requests], path)


def _request(name: str, value: str, limit: str | None, path: Path) -> Refusals:
    wanted, allowed = Quantity.parse(value), Quantity.parse(limit)
    if (name.startswith(_HUGE_PAGES) or _is_extended(name)) and wanted != allowed:
        yield invalid(
            path, "this resource cannot be overcommitted, so its limit must equal its request", value
        )
    elif wanted and allowed and wanted > allowed:
        yield invalid(path, f"it is above the limit of {limit}", value)


def _container_resources(resources: Obj, path: Path) -> Refusals:
    """A Pod's own resources wait for `validate`, since they get defaults after they are decoded."""
    if resources and path[-2] != "spec":
        yield from _requirements(resources, path)


def _pod_claim(claim: Obj, path: Path) -> Refusals:
    names = ("resourceClaimName", "resourceClaimTemplateName")
    # Before Kubernetes 1.31 the two names were inside `source`.
    if "source" not in claim:
        yield from checks.exactly_one(claim, path, names)
        for name in claim.keys() & names:
            yield from checks.SUBDOMAIN.check(claim[name], (*path, name))


REQUIRED = {"core.v1.PodResourceClaim": ("name",), "core.v1.ResourceClaim": ("name",)}
SYNTAX = {
    "core.v1.PodResourceClaim": {"name": checks.DNS_LABEL},
    "core.v1.ResourceClaim": {"request": checks.DNS_LABEL},
}
CHECKS: dict[str, checks.Check] = {
    "core.v1.ResourceRequirements": _container_resources,
    "core.v1.PodResourceClaim": _pod_claim,
}
