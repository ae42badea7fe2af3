"""What one object counts against a quota, as the evaluators in Kubernetes' pkg/quota/v1/evaluator/core."""

from collections.abc import Callable
from fractions import Fraction

from presync.apiserver.admission.resources import Amounts, added, amounts, pod_total
from presync.model import kinds
from presync.model.catalog import Resource
from presync.model.objects import GroupKind, Obj, annotations_of, dig, dig_maps
from presync.model.quantity import Quantity

_COMPUTE = ("cpu", "memory", "ephemeral-storage")
#: Core resources that a quota may also count without `count/`.
_LEGACY_COUNTS = ("configmaps", "replicationcontrollers", "resourcequotas", "secrets")
#: What a request for all devices counts as: the most that one claim can be given.
_ALL_DEVICES = 32


def usage(obj: Obj, resource: Resource) -> Amounts:
    kind = resource.group_kind
    if kind.kind == "Event" and kind in kinds.EPHEMERAL:
        return {}
    used = {f"count/{resource.plural}.{kind.group}".removesuffix("."): _count(1)}
    if not kind.group and resource.plural in _LEGACY_COUNTS:
        used[resource.plural] = _count(1)
    return used | _EVALUATORS[kind](obj) if kind in _EVALUATORS else used


def compute_usage(requests: Amounts, limits: Amounts) -> Amounts:
    """As `podComputeUsageHelper`."""
    used = {f"limits.{name}": limit for name, limit in limits.items() if name in _COMPUTE}
    for name, request in requests.items():
        if name in _COMPUTE or name.startswith("hugepages-"):
            used[name] = used[f"requests.{name}"] = request
        elif "/" in name and "kubernetes.io/" not in name:
            used[f"requests.{name}"] = request
    return used


def class_of(claim: Obj) -> str | None:
    """As `GetPersistentVolumeClaimClass`. None where the claim leaves the choice to the cluster."""
    name = annotations_of(claim).get("volume.beta.kubernetes.io/storage-class")
    name = dig(claim, "spec", "storageClassName") if name is None else name
    return None if name is None else str(name)


def _pod(pod: Obj) -> Amounts:
    if dig(pod, "status", "phase") in ("Succeeded", "Failed"):
        return {}
    overhead, limits = amounts(pod, "spec", "overhead"), pod_total(pod, "limits")
    limits = added(limits, {name: each for name, each in overhead.items() if name in limits})
    return {"pods": _count(1)} | compute_usage(added(pod_total(pod, "requests"), overhead), limits)


def _service(service: Obj) -> Amounts:
    ports, service_type = dig_maps(service, "spec", "ports"), dig(service, "spec", "type")
    if service_type == "LoadBalancer" and dig(service, "spec", "allocateLoadBalancerNodePorts") is False:
        ports = [port for port in ports if port.get("nodePort")]
    return {
        "services": _count(1),
        "services.loadbalancers": _count(service_type == "LoadBalancer"),
        "services.nodeports": _count(len(ports) if service_type in ("NodePort", "LoadBalancer") else 0),
    }


def _claim(claim: Obj) -> Amounts:
    used = {"persistentvolumeclaims": _count(1)}
    if size := amounts(claim, "spec", "resources", "requests").get("storage"):
        allocated = amounts(claim, "status", "allocatedResources").get("storage", size)
        used["requests.storage"] = max(size, allocated).rounded_up(0)
    if name := class_of(claim):
        used |= {f"{name}.storageclass.storage.k8s.io/{resource}": each for resource, each in used.items()}
    return used


def _resource_claim(claim: Obj) -> Amounts:
    used: Amounts = {}
    for request in dig_maps(claim, "spec", "devices", "requests"):
        most: Amounts = {}
        for choice in dig_maps(request, "firstAvailable") or [request.get("exactly") or request]:
            name = f"{choice.get('deviceClassName')}.deviceclass.resource.k8s.io/devices"
            count = _count(_ALL_DEVICES if choice.get("allocationMode") == "All" else choice.get("count", 1))
            most[name] = max(count, most.get(name, count))
        used = added(used, most)
    return used


def _count(number: int) -> Quantity:
    return Quantity(Fraction(number))


_EVALUATORS: dict[GroupKind, Callable[[Obj], Amounts]] = {
    kinds.POD: _pod,
    kinds.SERVICE: _service,
    kinds.CLAIM: _claim,
    GroupKind("resource.k8s.io", "ResourceClaim"): _resource_claim,
}
