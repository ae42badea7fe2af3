"""Endpoints. See `ValidateEndpoints` in pkg/apis/core/validation."""

from presync.apiserver.builtin import checks, fields, ips
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write
from presync.model.objects import GroupKind, Obj
from presync.model.paths import Path


def _validate(write: Write) -> Refusals:
    if write.new.get("subsets") == write.old.get("subsets"):
        return
    for subset, path in fields.items(write.new, (), "subsets"):
        for address, where in fields.items(subset, path, "addresses", "notReadyAddresses"):
            yield from ips.address(address["ip"], (*where, "ip"), write.version)
            yield from ips.endpoint(address["ip"], (*where, "ip"))
            yield from fields.syntax(address, where, "hostname", checks.DNS_LABEL)
            yield from fields.syntax(address, where, "nodeName", checks.SUBDOMAIN)


def _subset(subset: Obj, path: Path) -> Refusals:
    if not (subset.get("addresses") or subset.get("notReadyAddresses")):
        yield invalid(path, "it needs addresses or notReadyAddresses")
    for port, where in fields.items(subset, path, "ports"):
        if len(subset["ports"]) > 1 and "name" not in port:
            yield invalid((*where, "name"), "each port needs a name when there are several")
        yield from fields.port(port, where, "port")
        yield from port_use(port, where)


def port_use(port: Obj, path: Path) -> Refusals:
    """The name and protocols of a port of a Service or its endpoints."""
    if port.get("name"):
        yield from fields.syntax(port, path, "name", checks.DNS_LABEL)
    yield from fields.choice(port, path, "protocol", fields.PROTOCOLS)
    yield from fields.syntax(port, path, "appProtocol", checks.QUALIFIED_NAME)


RULES = {GroupKind("", "Endpoints"): KindRules(validate=_validate)}

CHECKS: dict[str, checks.Check] = {"core.v1.EndpointSubset": _subset}
