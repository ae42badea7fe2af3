"""Which Pods a Service sends traffic to."""

from collections.abc import Iterator

from presync.model import workloads
from presync.model.objects import Obj, dig, dig_maps
from presync.model.selectors import Selector
from presync.rules.selectors.workload_index import Workload, WorkloadIndex

#: A Rollout's controller writes the current hash into its Services, and no template tells what it will be.
_HASHES = workloads.CONTROLLER_LABELS - {workloads.POD_NAME_LABEL, workloads.POD_INDEX_LABEL}


def pod_selector(service: Obj) -> Selector | None:
    """Kubernetes ignores the selector of an ExternalName Service."""
    return None if dig(service, "spec", "type") == "ExternalName" else workloads.selector_of(service)


def predictable_selector(service: Obj) -> Selector | None:
    selector = pod_selector(service)
    if selector is None or not any(each.key in _HASHES for each in selector.requirements):
        return selector
    known = frozenset(each for each in selector.requirements if each.key not in _HASHES)
    return Selector(known) if known else None


def has_pods(workload: Workload, index: WorkloadIndex) -> bool:
    return any(workloads.replicas(member.object) > 0 for member in index.families[workload.family])


def lasting(index: WorkloadIndex, selector: Selector | None) -> list[Workload]:
    """The selected workloads that have Pods and are no Jobs or hooks."""
    return [each for each in index.select(selector) if not each.is_transient and has_pods(each, index)]


def is_headless(service: Obj) -> bool:
    return bool(dig(service, "spec", "clusterIP") == "None")


def reaches(service: Obj, workload: Workload) -> bool:
    """A selected Pod that lacks every named target port is listed with no port, and gets no traffic."""
    targets = list(_target_ports(service))
    return not targets or any(not isinstance(port, str) for port in targets) or listens(service, workload)


def listens(service: Obj, workload: Workload) -> bool:
    """Whether its containers declare one of the Service's target ports."""
    return any(declares(workload.source, port) for port in dig_maps(service, "spec", "ports"))


def declares(workload: Obj, port: Obj) -> bool:
    """Whether a container has this Service port's target, as `FindPort` looks for a name."""
    target = target_of(port)
    return any(
        target in (each.get("name"), each.get("containerPort")) and _protocol(each) == _protocol(port)
        for each in (_container_ports(workload) if target else ())
    )


def port_numbers(workload: Obj) -> set[str]:
    return {str(port.get("containerPort")) for port in _container_ports(workload)}


def target_of(port: Obj) -> object:
    return port.get("targetPort") or port.get("port")


def port_pairs(live: Obj, service: Obj) -> Iterator[tuple[Obj, Obj]]:
    """Each port that a Service keeps, by number or else by name, as it is and as it will be."""
    earlier, ports = (dig_maps(each, "spec", "ports") for each in (live, service))
    kept = [(port.get("port"), _protocol(port)) for port in ports]
    for port in ports:
        alike = [each for each in earlier if _protocol(each) == _protocol(port)]
        alike += [each for each in earlier if (each.get("port"), _protocol(each)) not in kept]
        same = (each for field in ("port", "name") for each in alike if each.get(field) == port.get(field))
        if old := next(same, None):
            yield old, port


def _container_ports(workload: Obj) -> Iterator[Obj]:
    return (port for container in workloads.containers(workload) for port in dig_maps(container, "ports"))


def _protocol(port: Obj) -> object:
    return port.get("protocol") or "TCP"


def _target_ports(service: Obj) -> Iterator[object]:
    return map(target_of, dig_maps(service, "spec", "ports"))
