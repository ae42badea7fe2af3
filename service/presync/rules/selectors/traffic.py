"""Which Pods a Service sends traffic to."""

from collections.abc import Iterator

from presync.model import workloads
from presync.model.objects import Obj, dig, dig_maps
from presync.model.selectors import Selector
from presync.rules.selectors.workload_index import Workload


def pod_selector(service: Obj) -> Selector | None:
    """Kubernetes ignores the selector of an ExternalName Service."""
    return None if dig(service, "spec", "type") == "ExternalName" else workloads.selector_of(service)


def is_headless(service: Obj) -> bool:
    return bool(dig(service, "spec", "clusterIP") == "None")


def reaches(service: Obj, workload: Workload) -> bool:
    """A selected Pod that lacks every named target port is listed with no port, and gets no traffic."""
    targets = list(_target_ports(service))
    return not targets or any(not isinstance(port, str) for port in targets) or listens(service, workload)


def listens(service: Obj, workload: Workload) -> bool:
    """Whether its containers declare one of the Service's target ports."""
    declared = [
        port.get(field)
        for container in workloads.containers(workload.source)
        for port in dig_maps(container, "ports")
        for field in ("name", "containerPort")
    ]
    return any(port in declared for port in _target_ports(service) if port)


def _target_ports(service: Obj) -> Iterator[object]:
    return (port.get("targetPort") or port.get("port") for port in dig_maps(service, "spec", "ports"))
