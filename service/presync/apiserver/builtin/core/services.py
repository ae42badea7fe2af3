"""Services: what the server keeps, clears and refuses as their type and ports change."""

from presync.apiserver.builtin import checks, fields, ips
from presync.apiserver.builtin.core import addresses
from presync.apiserver.builtin.core.endpoints import port_use
from presync.apiserver.builtin.defaults import is_external
from presync.apiserver.refusals import Refusals, immutable, invalid
from presync.apiserver.write import KindRules, Write
from presync.model import kinds
from presync.model.objects import Obj, annotations_of, dig
from presync.model.paths import Path, replaced

_SPEC = ("spec",)
_SOURCE_RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges"
_TOPOLOGY_MODE = "service.kubernetes.io/topology-mode"
_TOPOLOGY_HINTS = "service.kubernetes.io/topology-aware-hints"
_ANNOTATIONS = ("metadata", "annotations")
_BALANCER_ONLY = ("loadBalancerSourceRanges", "allocateLoadBalancerNodePorts", "loadBalancerClass")
_ADDRESS_FIELDS = ("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy")


def _has_node_ports(spec: Obj) -> bool:
    return spec["type"] in ("NodePort", "LoadBalancer")


def _allocates_node_ports(spec: Obj) -> bool:
    return _has_node_ports(spec) and (spec["type"] == "NodePort" or spec["allocateLoadBalancerNodePorts"])


def _has_health_check(spec: Obj) -> bool:
    return spec["type"] == "LoadBalancer" and spec.get("externalTrafficPolicy") == "Local"


def _node_ports(spec: Obj) -> set[int]:
    return {port["nodePort"] for port in spec.get("ports", ()) if "nodePort" in port}


def _prepare(write: Write) -> Refusals:
    old, spec = write.old.get("spec", {}), dict(write.new["spec"])
    addresses.keep_cluster_ips(old, spec)
    if spec["type"] != "ExternalName":
        yield from addresses.settle_families(write, old, spec)
    if old:
        _keep_allocated_ports(old, spec)
        _clear_leftovers(old, spec)
    write.put(_SPEC, spec)


def _keep_allocated_ports(old: Obj, spec: Obj) -> None:
    if _allocates_node_ports(old) and _allocates_node_ports(spec) and "ports" in spec:
        free = _node_ports(old) - _node_ports(spec)
        by_name = {
            port.get("name"): port["nodePort"]
            for port in old.get("ports", ())
            if port.get("nodePort") in free
        }
        spec["ports"] = [
            {"nodePort": by_name[port.get("name")]} | port if port.get("name") in by_name else port
            for port in spec["ports"]
        ]
    if _has_health_check(old) and _has_health_check(spec) and "healthCheckNodePort" in old:
        spec.setdefault("healthCheckNodePort", old["healthCheckNodePort"])


def _clear_leftovers(old: Obj, spec: Obj) -> None:
    """A field that only the old type needed is cleared, unless this very update changes it."""
    leftovers: list[str] = []
    if spec["type"] == "ExternalName":
        leftovers += _ADDRESS_FIELDS
    if _has_health_check(old) and not _has_health_check(spec):
        leftovers.append("healthCheckNodePort")
    if old["type"] == "LoadBalancer" != spec["type"]:
        leftovers += ("allocateLoadBalancerNodePorts", "loadBalancerClass")
    if is_external(old) and not is_external(spec):
        leftovers.append("externalTrafficPolicy")
    for name in leftovers:
        if spec.get(name) == old.get(name):
            spec.pop(name, None)
    loses_node_ports = _has_node_ports(old) and not _has_node_ports(spec)
    if loses_node_ports and "ports" in spec and _node_ports(spec) <= _node_ports(old):
        spec["ports"] = [replaced(port, ("nodePort",), None) for port in spec["ports"]]


def _validate(write: Write) -> Refusals:
    spec = write.new["spec"]
    kind = spec["type"]
    yield from checks.labels(spec.get("selector", {}), ("spec", "selector"))
    yield from _ports(spec)
    yield from _new_addresses(write)
    yield from _source_ranges(write)
    yield from _topology(write)
    if kind == "ExternalName":
        yield from _external_name(spec)
    else:
        yield from addresses.validate(spec)
    if addresses.is_headless(spec) and _has_node_ports(spec):
        yield invalid(("spec", "type"), "a Service of this type cannot be headless", kind)
    if kind != "LoadBalancer":
        for name in _BALANCER_ONLY:
            yield from checks.forbidden(spec, _SPEC, name, "unless the type is LoadBalancer")
        annotations = annotations_of(write.new)
        yield from checks.forbidden(annotations, _ANNOTATIONS, _SOURCE_RANGES, "but on a LoadBalancer")
    if not is_external(spec):
        yield from checks.forbidden(
            spec, _SPEC, "externalTrafficPolicy", "on a Service with no external access"
        )
    if not _has_health_check(spec):
        yield from checks.forbidden(
            spec, _SPEC, "healthCheckNodePort", "but on a LoadBalancer with Local traffic"
        )


def _new_addresses(write: Write) -> Refusals:
    spec, old = write.new["spec"], write.old.get("spec", {})
    for index, text in enumerate(spec.get("clusterIPs", ())):
        if text not in old.get("clusterIPs", ()) and (index, text) != (0, "None"):
            is_first = text == spec.get("clusterIP")
            path = ("spec", "clusterIP") if is_first else ("spec", "clusterIPs", index)
            yield from ips.address(text, path, write.version)
    for index, text in enumerate(spec.get("externalIPs", ())):
        if text not in old.get("externalIPs", ()):
            yield from ips.address(text, ("spec", "externalIPs", index), write.version)
            yield from ips.endpoint(text, ("spec", "externalIPs", index))


def _source_ranges(write: Write) -> Refusals:
    """The annotation counts only where the field is not set."""
    name = "loadBalancerSourceRanges"
    if ranges := write.new["spec"].get(name):
        live = {text.strip() for text in dig(write.old, "spec", name) or ()}
        for index, text in enumerate(ranges):
            if text.strip() not in live:
                yield from ips.network(text.strip(), ("spec", name, index), write.version)
        return
    listed = annotations_of(write.new).get(_SOURCE_RANGES, "")
    if listed.strip() and listed != annotations_of(write.old).get(_SOURCE_RANGES):
        for text in listed.split(","):
            yield from ips.network(text.strip(), (*_ANNOTATIONS, _SOURCE_RANGES), write.version)


def _topology(write: Write) -> Refusals:
    spec, annotations = write.new["spec"], annotations_of(write.new)
    mode = annotations.get(_TOPOLOGY_MODE)
    if mode is not None and annotations.get(_TOPOLOGY_HINTS, mode) != mode:
        yield invalid((*_ANNOTATIONS, _TOPOLOGY_MODE), f"it must be the same as {_TOPOLOGY_HINTS}", mode)
    if spec.get("trafficDistribution") != dig(write.old, "spec", "trafficDistribution"):
        newer = ("PreferSameZone", "PreferSameNode") if write.version >= (1, 34) else ()
        yield from fields.choice(spec, _SPEC, "trafficDistribution", ("PreferClose", *newer))


def _external_name(spec: Obj) -> Refusals:
    yield from checks.required(spec, _SPEC, "externalName")
    if name := spec.get("externalName"):
        yield from checks.SUBDOMAIN.check(name.removesuffix("."), ("spec", "externalName"))
    if present := [name for name in _ADDRESS_FIELDS if name in spec]:
        yield from checks.forbidden(spec, _SPEC, present[0], "on an ExternalName Service")


def _ports(spec: Obj) -> Refusals:
    ports, path = spec.get("ports", []), ("spec", "ports")
    if not ports and not addresses.is_headless(spec) and spec["type"] != "ExternalName":
        yield invalid(path, "a Service that is not headless needs a port")
    yield from checks.unique(ports, path, "name")
    if len(ports) > 1 and (unnamed := [index for index, port in enumerate(ports) if "name" not in port]):
        yield invalid((*path, unnamed[0], "name"), "each port needs a name when there are several")
    seen = set()
    for index, port in enumerate(ports):
        if spec["type"] == "ClusterIP":
            yield from checks.forbidden(port, (*path, index), "nodePort", "when the type is ClusterIP")
        for name in ("port", "nodePort"):
            if name in port and (use := (name, port[name], port["protocol"])) in seen:
                # An update trips over the allocator before it reaches validation.
                status = 500 if name == "nodePort" else 422
                detail = f"an earlier port has the same {name} and protocol"
                yield invalid((*path, index, name), detail, port[name], status)
            elif name in port:
                seen.add(use)


def _port(port: Obj, path: Path) -> Refusals:
    yield from port_use(port, path)
    yield from checks.port(port["port"], (*path, "port"))
    for name in ("targetPort", "nodePort"):
        if port.get(name, port["port"]) != port["port"]:
            yield from checks.port(port[name], (*path, name))


def _spec(spec: Obj, path: Path) -> Refusals:
    yield from fields.syntax(spec, path, "loadBalancerClass", checks.QUALIFIED_NAME)
    yield from fields.port(spec, path, "healthCheckNodePort")
    if spec["sessionAffinity"] == "ClientIP":
        where = ("sessionAffinityConfig", "clientIP")
        yield from fields.within(dig(spec, *where), (*path, *where), "timeoutSeconds", 1, 86_400)


def _transition(write: Write) -> Refusals:
    old, new = write.old["spec"], write.new["spec"]
    if "ExternalName" not in (old["type"], new["type"]):
        yield from addresses.transition(write)
    if old["type"] == new["type"] == "LoadBalancer":
        yield from write.frozen("spec", "loadBalancerClass")
    before, after = old.get("healthCheckNodePort"), new.get("healthCheckNodePort")
    if _has_health_check(old) and _has_health_check(new) and before != after:
        if before is None:
            write.unchecked.append("its live healthCheckNodePort is not known, so a change would not be seen")
        else:
            yield immutable(
                ("spec", "healthCheckNodePort"), "spec.healthCheckNodePort is immutable", before, after
            )


RULES = {kinds.SERVICE: KindRules(_prepare, _validate, _transition)}

CHECKS: dict[str, checks.Check] = {"core.v1.ServiceSpec": _spec, "core.v1.ServicePort": _port}
ENUMS = {
    "core.v1.ServiceSpec": (
        "type",
        "sessionAffinity",
        "externalTrafficPolicy",
        "internalTrafficPolicy",
        "ipFamilyPolicy",
    ),
}
