"""The types that Kubernetes adds to CEL: quantities, versions, URLs and addresses.

See cel/library in k8s.io/apiserver.
"""

import ipaddress
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any
from urllib.parse import SplitResult, parse_qs, urlsplit

from presync.apiserver.cel.values import Opaque, Overload, UnsupportedCelError
from presync.model.quantity import Quantity

_NUMBER = r"(?:0|[1-9][0-9]*)"
_TAG = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(rf"{_NUMBER}(\.{_NUMBER}){{2}}(-{_TAG}(\.{_TAG})*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")
_AUTHORITY = re.compile(r"([\w.~!$&'()*+,;=:@%-]*@)?(\[[0-9A-Fa-f:.]+\]|[\w.~!$&'()*+,;=<>\"-]*)(:[0-9]*)?")
_LOCAL_MULTICAST = ipaddress.ip_network("224.0.0.0/24")


def parses(parse: Callable[..., object], *arguments: Any) -> bool:
    try:
        parse(*arguments)
    except ValueError:
        return False
    return True


def _quantity(text: str) -> Opaque:
    quantity = Quantity.parse(text)
    if quantity is None or text != text.strip():
        raise ValueError
    return Opaque("quantity", str(quantity.amount))


def _amount(value: Opaque | int) -> Fraction:
    return Fraction(value if isinstance(value, int) else value.text)


def _is_integer(quantity: Opaque) -> bool:
    return _amount(quantity).denominator == 1 and abs(_amount(quantity)) < 2**63


def _as_integer(quantity: Opaque) -> int:
    if not _is_integer(quantity):
        raise ValueError
    return int(_amount(quantity))


def _semver(text: str, normalize: bool = False) -> Opaque:
    if normalize:
        parts = [re.sub(r"^0+(?=[0-9])", "", part) for part in text.removeprefix("v").split(".", 2)]
        text = ".".join([*parts, "0", "0"][:3])
    if not _SEMVER.fullmatch(text):
        raise ValueError
    return Opaque("semver", text.partition("+")[0])


def _rank(value: Opaque) -> Any:
    if value.type == "quantity":
        return _amount(value)
    release, _, early = value.text.partition("-")
    tags = [(0, int(tag), "") if tag.isdigit() else (1, 0, tag) for tag in early.split(".")]
    return (*map(int, release.split(".")), not early, tags)


def _compare(first: Any, second: Any) -> int:
    return int(first > second) - int(first < second)


def url(text: str) -> Opaque:
    """As Go's `url.ParseRequestURI`."""
    if re.search(r"[\x00-\x1f\x7f]", text) or not (text[:1] == "/" or text == "*" or _SCHEME.match(text)):
        raise ValueError
    host = urlsplit(text).netloc if text[0] != "/" else ""
    if " " in host or re.search(r":[^\]@]*[^0-9\]@:][^\]@:]*$", host):
        raise ValueError
    if not _AUTHORITY.fullmatch(host) or re.search(r"%(?![0-9A-Fa-f]{2})", text):
        raise UnsupportedCelError("a URL that presync cannot read")
    return Opaque("url", text)


def _parts(value: Opaque) -> SplitResult:
    return urlsplit(value.text)


def _host(value: Opaque) -> str:
    return _parts(value).netloc.rpartition("@")[2]


def _port(value: Opaque) -> str:
    return "".join(re.findall(r":([0-9]*)$", _host(value)))


def _escaped_path(value: Opaque) -> str:
    path = _parts(value).path
    if not re.fullmatch(r"(/[\w/.~ -]*|/[\w/.~%-]*)?", path, re.ASCII):
        raise UnsupportedCelError("a URL that presync cannot read")
    return path.replace(" ", "%20")


def _ip(text: str) -> Opaque:
    address = ipaddress.ip_address(text)
    if "%" in text or getattr(address, "ipv4_mapped", None):
        raise ValueError
    return Opaque("ip", str(address))


def _address(value: Opaque) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    return ipaddress.ip_address(value.text)


def _is_local_multicast(value: Opaque) -> bool:
    address = _address(value)
    return address in _LOCAL_MULTICAST if address.version == 4 else int(address) >> 112 & 0xFF0F == 0xFF02


def _is_global_unicast(value: Opaque) -> bool:
    address = _address(value)
    special = address.is_unspecified or address.is_loopback or address.is_multicast or address.is_link_local
    return not special and value.text != "255.255.255.255"


def _cidr(text: str) -> Opaque:
    address, _, length = text.partition("/")
    if not re.fullmatch(_NUMBER, length):
        raise ValueError
    return Opaque("cidr", str(ipaddress.ip_interface(f"{_ip(address).text}/{length}")))


def _network(value: Opaque) -> Any:
    return ipaddress.ip_network(value.text, strict=False)


def _contains(cidr: Opaque, other: Opaque) -> bool:
    outer, inner = _network(cidr), _network(other)
    return bool(outer.version == inner.version and inner.subnet_of(outer))


_PARSERS: dict[str, Callable[[str], Opaque]] = {
    "Quantity": _quantity,
    "Semver": _semver,
    "URL": url,
    "IP": _ip,
    "CIDR": _cidr,
}


def _ordered() -> Iterator[Overload]:
    for pair in (("quantity", "quantity"), ("semver", "semver")):
        yield ".compareTo", pair, "int", lambda a, b: _compare(_rank(a), _rank(b))
        yield ".isGreaterThan", pair, "bool", lambda a, b: _rank(a) > _rank(b)
        yield ".isLessThan", pair, "bool", lambda a, b: _rank(a) < _rank(b)
    for name in ("sign", ".sign"):
        yield name, ("quantity",), "int", lambda value: _compare(_amount(value), 0)
    yield ".isInteger", ("quantity",), "bool", _is_integer
    yield ".asInteger", ("quantity",), "int", _as_integer
    yield ".asApproximateFloat", ("quantity",), "double", lambda value: float(_amount(value))
    for pair in (("quantity", "quantity"), ("quantity", "int")):
        yield ".add", pair, "quantity", lambda a, b: Opaque("quantity", str(_amount(a) + _amount(b)))
        yield ".sub", pair, "quantity", lambda a, b: Opaque("quantity", str(_amount(a) - _amount(b)))
    yield "semver", ("string", "bool"), "semver", _semver
    yield "isSemver", ("string", "bool"), "bool", partial(parses, _semver)
    yield ".major", ("semver",), "int", lambda value: _rank(value)[0]
    yield ".minor", ("semver",), "int", lambda value: _rank(value)[1]
    yield ".patch", ("semver",), "int", lambda value: _rank(value)[2]


def _urls() -> Iterator[Overload]:
    one = ("url",)
    yield ".getScheme", one, "string", lambda value: _parts(value).scheme
    yield ".getHost", one, "string", _host
    yield ".getHostname", one, "string", lambda value: re.sub(r":[0-9]*$", "", _host(value)).strip("[]")
    yield ".getPort", one, "string", _port
    yield ".getEscapedPath", one, "string", _escaped_path
    yield ".getQuery", one, "map", lambda value: parse_qs(_parts(value).query, keep_blank_values=True)


def _addresses() -> Iterator[Overload]:
    ip, cidr = ("ip",), ("cidr",)
    yield "ip.isCanonical", ("string",), "bool", lambda text: _ip(text).text == text
    yield ".family", ip, "int", lambda value: _address(value).version
    yield ".isLoopback", ip, "bool", lambda value: _address(value).is_loopback
    yield ".isUnspecified", ip, "bool", lambda value: _address(value).is_unspecified
    yield ".isLinkLocalUnicast", ip, "bool", lambda value: _address(value).is_link_local
    yield ".isLinkLocalMulticast", ip, "bool", _is_local_multicast
    yield ".isGlobalUnicast", ip, "bool", _is_global_unicast
    yield ".ip", cidr, "ip", lambda value: _ip(value.text.partition("/")[0])
    yield ".prefixLength", cidr, "int", lambda value: _network(value).prefixlen
    yield ".masked", cidr, "cidr", lambda value: Opaque("cidr", str(_network(value)))
    yield ".containsIP", ("cidr", "ip"), "bool", _contains
    yield ".containsIP", ("cidr", "string"), "bool", lambda value, text: _contains(value, _ip(text))
    yield ".containsCIDR", ("cidr", "cidr"), "bool", _contains
    yield ".containsCIDR", ("cidr", "string"), "bool", lambda value, text: _contains(value, _cidr(text))
    for one in (ip, cidr):
        yield "string", one, "string", lambda value: value.text


def functions() -> Iterator[Overload]:
    for name in _PARSERS:
        yield name.lower(), ("string",), name.lower(), _PARSERS[name]
        yield f"is{name}", ("string",), "bool", partial(parses, _PARSERS[name])
    yield from _ordered()
    yield from _urls()
    yield from _addresses()
