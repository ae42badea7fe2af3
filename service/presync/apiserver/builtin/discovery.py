"""EndpointSlices. See `ValidateEndpointSlice` in pkg/apis/discovery/validation."""

from presync.apiserver.builtin import checks, fields, ips
from presync.apiserver.builtin.core.endpoints import port_use
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write, frozen
from presync.model.objects import GroupKind, Obj
from presync.model.paths import Path
from presync.model.version import KubeVersion

_MOST_HINTS = 8


def _prepare(write: Write) -> None:
    """`dropTopologyOnV1`, and the node hints while their gate is off."""
    if write.new.get("endpoints") == write.old.get("endpoints"):
        return
    had_node_hints = any("forNodes" in each.get("hints", ()) for each in write.old.get("endpoints") or ())
    for endpoint, path in fields.items(write.new, (), "endpoints"):
        if "deprecatedTopology" in endpoint:
            write.put((*path, "deprecatedTopology"), None)
        if "forNodes" in endpoint.get("hints", ()) and write.version < (1, 34) and not had_node_hints:
            write.put((*path, "hints", "forNodes"), None)


def _validate(write: Write) -> Refusals:
    new = write.new
    yield from fields.choice(new, (), "addressType", ("IPv4", "IPv6", "FQDN"))
    yield from fields.at_most(new, (), "ports", 20_000)
    yield from fields.distinct(new, (), "ports", "name")
    if new.get("endpoints") == write.old.get("endpoints"):
        return
    yield from fields.at_most(new, (), "endpoints", 1000)
    for endpoint, path in fields.items(new, (), "endpoints"):
        yield from _endpoint(endpoint, path)
        for index, text in enumerate(endpoint.get("addresses") or ()):
            yield from _address(text, (*path, "addresses", index), new["addressType"], write.version)


def _endpoint(endpoint: Obj, path: Path) -> Refusals:
    yield from checks.required(endpoint, path, "addresses")
    yield from fields.at_most(endpoint, path, "addresses", 100)
    yield from fields.syntax(endpoint, path, "nodeName", checks.SUBDOMAIN)
    yield from fields.syntax(endpoint, path, "hostname", checks.DNS_LABEL)
    hints, path = endpoint.get("hints", {}), (*path, "hints")
    for name, syntax in (("forZones", checks.LABEL_VALUE), ("forNodes", checks.SUBDOMAIN)):
        yield from fields.at_most(hints, path, name, _MOST_HINTS)
        yield from fields.distinct(hints, path, name, "name")
        for hint, where in fields.items(hints, path, name):
            yield from fields.syntax(hint, where, "name", syntax)


def _address(text: str, path: Path, address_type: str, version: KubeVersion) -> Refusals:
    if address_type == "FQDN":
        labels = text.removesuffix(".").split(".")
        if len(labels) < 2 or len(".".join(labels)) > 253 or not all(map(checks.DNS_LABEL.allows, labels)):
            yield invalid(path, "it must be a domain name with at least two parts", text)
    elif address_type in ("IPv4", "IPv6"):
        parsed = ips.parse_address(text)
        if parsed is None or f"IPv{parsed.version}" != address_type:
            yield invalid(path, f"it must be an {address_type} address", text)
        elif address_type == "IPv6" and version >= (1, 33) and text != str(parsed):
            yield invalid(path, f"it must be written as {parsed}", text)
        yield from ips.address(text, path, version)
        yield from ips.endpoint(text, path)


RULES = {
    GroupKind("discovery.k8s.io", "EndpointSlice"): KindRules(_prepare, _validate, frozen("addressType")),
}

CHECKS: dict[str, checks.Check] = {"discovery.v1.EndpointPort": port_use}
