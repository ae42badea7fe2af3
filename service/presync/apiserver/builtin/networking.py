"""NetworkPolicies and IPAddresses. See `ValidateNetworkPolicySpec` in pkg/apis/networking/validation."""

from collections.abc import Iterator

from presync.apiserver.builtin import checks, fields, ips
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write, immutable_fields
from presync.model.objects import GroupKind, Obj
from presync.model.paths import Path

_GROUP = "networking.k8s.io"


def _cidrs(policy: Obj) -> Iterator[tuple[str, Path]]:
    for rule, path in fields.items(policy.get("spec", {}), ("spec",), "ingress", "egress"):
        for peer, where in fields.items(rule, path, "from", "to"):
            if block := peer.get("ipBlock"):
                yield block["cidr"], (*where, "ipBlock", "cidr")
                for index, text in enumerate(block.get("except", ())):
                    yield text, (*where, "ipBlock", "except", index)


def _validate_policy(write: Write) -> Refusals:
    live = {text for text, _ in _cidrs(write.old)}
    for text, path in _cidrs(write.new):
        if text not in live:
            yield from ips.network(text, path, write.version)


def _policy_spec(spec: Obj, path: Path) -> Refusals:
    yield from fields.at_most(spec, path, "policyTypes", 2)
    yield from fields.choices(spec, path, "policyTypes", ("Ingress", "Egress"))


def _peer(peer: Obj, path: Path) -> Refusals:
    if not peer:
        yield invalid(path, "it needs a podSelector, a namespaceSelector or an ipBlock")
    elif "podSelector" in peer or "namespaceSelector" in peer:
        yield from checks.forbidden(peer, path, "ipBlock", "together with a selector")


def _ip_block(block: Obj, path: Path) -> Refusals:
    whole = ips.parse_network(block["cidr"])
    for index, text in enumerate(block.get("except", ())):
        part = ips.parse_network(text)
        if whole and part and (part.network_address not in whole or part.prefixlen <= whole.prefixlen):
            yield invalid((*path, "except", index), "it must be a smaller range inside the cidr", text)


def _port(port: Obj, path: Path) -> Refusals:
    yield from fields.choice(port, path, "protocol", fields.PROTOCOLS)
    yield from fields.port(port, path, "port")
    if isinstance(first := port.get("port"), int):
        yield from fields.port(port, path, "endPort")
        if port.get("endPort", first) < first:
            yield invalid((*path, "endPort"), "it may not be below port", port["endPort"])
    else:
        yield from checks.forbidden(port, path, "endPort", "unless port is a number")


RULES = {
    GroupKind(_GROUP, "NetworkPolicy"): KindRules(validate=_validate_policy),
    GroupKind(_GROUP, "IPAddress"): immutable_fields("spec.parentRef"),
}

CHECKS: dict[str, checks.Check] = {
    "networking.v1.NetworkPolicySpec": _policy_spec,
    "networking.v1.NetworkPolicyPeer": _peer,
    "networking.v1.NetworkPolicyPort": _port,
    "networking.v1.IPBlock": _ip_block,
}
