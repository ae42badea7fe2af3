"""IP addresses and CIDRs. See ip.go in apimachinery's pkg/util/validation.

Up to 1.35 the server tolerates leading zeros, IPv4 written as IPv6, and host bits in a CIDR. From 1.36
`StrictIPCIDRValidation` refuses them, except in a value that the live object has already.
"""

import re
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from presync.apiserver.refusals import Refusals, invalid
from presync.model.paths import Path
from presync.model.version import KubeVersion

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

_FIRST_STRICT = (1, 36)
_LEADING_ZEROS = re.compile(r"(?<![0-9A-Fa-f])0+(?=[0-9A-Fa-f])")
_LINK_LOCAL_MULTICAST = IPv4Network("224.0.0.0/24")


def _exact(text: str) -> Address | None:
    try:
        return None if "%" in text else ip_address(text)
    except ValueError:
        return None


def _mapped(address: Address | None) -> IPv4Address | None:
    return address.ipv4_mapped if isinstance(address, IPv6Address) else None


def parse_address(text: str) -> Address | None:
    """`ParseIPSloppy`."""
    address = _exact(_LEADING_ZEROS.sub("", text))
    return _mapped(address) or address


def parse_network(text: str) -> Network | None:
    """`ParseCIDRSloppy`."""
    host, _, length = _LEADING_ZEROS.sub("", text).partition("/")
    address = _exact(host)
    if address is None or not re.fullmatch(r"[0-9]{1,3}", length) or int(length) > address.max_prefixlen:
        return None
    network = ip_network(f"{host}/{length}", strict=False)
    mapped = _mapped(network.network_address)
    return IPv4Network((mapped, network.prefixlen - 96)) if mapped else network


def address(text: str, path: Path, version: KubeVersion) -> Refusals:
    """`IsValidIPForLegacyField`."""
    parsed = parse_address(text)
    if parsed is None:
        yield invalid(path, "it must be an IP address", text)
    elif version >= _FIRST_STRICT and _exact(text) != parsed:
        yield invalid(path, f"it must be written as {parsed}", text)


def network(text: str, path: Path, version: KubeVersion) -> Refusals:
    """`IsValidCIDRForLegacyField`."""
    parsed = parse_network(text)
    host, _, length = text.partition("/")
    if parsed is None:
        yield invalid(path, "it must be a CIDR such as 10.1.2.0/24", text)
    elif version >= _FIRST_STRICT and (
        _exact(host) != parsed.network_address or length != str(parsed.prefixlen)
    ):
        yield invalid(path, f"it must have no leading zeros and no bits beyond its prefix, as {parsed}", text)


def endpoint(text: str, path: Path) -> Refusals:
    """`ValidateEndpointIP`, for an address whose syntax is checked elsewhere."""
    parsed = parse_address(text)
    if parsed is None:
        return
    if isinstance(parsed, IPv4Address):
        multicast = parsed in _LINK_LOCAL_MULTICAST
    else:
        multicast = parsed.is_multicast and parsed.packed[1] & 0x0F == 2
    if parsed.is_unspecified or parsed.is_loopback or parsed.is_link_local or multicast:
        yield invalid(path, "it may not be an unspecified, loopback or link-local address", text)
