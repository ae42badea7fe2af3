"""The functions that Kubernetes adds to CEL: quantities, lists, sets, URLs, addresses and versions.

CEL has no opaque types here, so such a value is a map whose one key names its type. Equal values give
equal maps, which makes `==` right.
"""

import ipaddress
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any
from urllib.parse import SplitResult, parse_qs, urlsplit

from cel_expr_python import cel

from presync.model.quantity import Quantity

BAD_ARGUMENT = "presync: bad argument"

Boxed = dict[str, str]
_STRING, _INT, _DOUBLE, _BOOL = cel.Type.STRING, cel.Type.INT, cel.Type.DOUBLE, cel.Type.BOOL
_LIST, _BOX, _ANY = cel.Type.LIST, cel.Type.MAP, cel.Type.DYN
_NUMBER = r"(0|[1-9][0-9]*)"
_SEMVER = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?")


def _quantity(text: str) -> Boxed:
    quantity = Quantity.parse(text)
    if quantity is None or text != text.strip():
        raise ValueError(text)
    return {"quantity": str(quantity.amount)}


def _amount(value: Boxed | int) -> Fraction:
    return Fraction(value if isinstance(value, int) else value["quantity"])


def _is_integer(box: Boxed) -> bool:
    return _amount(box).denominator == 1 and abs(_amount(box)) < 2**63


def _as_integer(box: Boxed) -> int:
    if not _is_integer(box):
        raise ValueError(box)
    return int(_amount(box))


def _semver(text: str) -> Boxed:
    if not _SEMVER.fullmatch(text):
        raise ValueError(text)
    return {"semver": text.partition("+")[0]}


def _rank(box: Boxed) -> Any:
    if "quantity" in box:
        return _amount(box)
    release, _, early = box["semver"].partition("-")
    tags = [(0, int(tag), "") if tag.isdigit() else (1, 0, tag) for tag in early.split(".")]
    return (*map(int, release.split(".")), not early, tags)


def _compare(first: Any, second: Any) -> int:
    return int(first > second) - int(first < second)


def _url(text: str) -> Boxed:
    if not (text.startswith("/") or urlsplit(text).scheme) or " " in urlsplit(text).netloc:
        raise ValueError(text)
    return {"url": text}


def _parts(box: Boxed) -> SplitResult:
    return urlsplit(box["url"])


def _ip(text: str) -> Boxed:
    address = ipaddress.ip_address(text)
    if "%" in text or getattr(address, "ipv4_mapped", None):
        raise ValueError(text)
    return {"ip": str(address)}


def _address(box: Boxed) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    return ipaddress.ip_address(box["ip"])


def _cidr(text: str) -> Boxed:
    address, _, length = text.partition("/")
    return {"cidr": str(ipaddress.ip_interface(f"{_ip(address)['ip']}/{int(length)}"))}


def _network(value: Boxed | str) -> Any:
    text = value if isinstance(value, str) else value.get("cidr") or value["ip"]
    return ipaddress.ip_network(text, strict=False)


def _contains(box: Boxed, other: Boxed | str) -> bool:
    outer, inner = _network(box), _network(other)
    return bool(outer.version == inner.version and inner.subnet_of(outer))


def _parses(parse: Callable[[str], Boxed]) -> Callable[[str], bool]:
    def test(text: str) -> bool:
        try:
            parse(text)
        except ValueError:
            return False
        return True

    return test


def _within(items: list[Any], others: list[Any]) -> bool:
    return all(item in others for item in items)


def _last_index(items: list[Any], wanted: Any) -> int:
    return max((index for index, item in enumerate(items) if item == wanted), default=-1)


def _found(text: str, pattern: str) -> list[str]:
    """Python's engine backtracks, so it gets only the patterns and texts on which that stays cheap."""
    repeats = len(re.findall(r"[*+?{|]", pattern))
    if re.search(r"\)[*+{]|\[:|\\[pP]", pattern) or repeats > 8 or (len(text) + 1) ** (repeats + 1) > 10**8:
        raise NotImplementedError(pattern)
    return [match[0] for match in re.finditer(pattern, text, re.ASCII)]


#: Name, parameter types, result type, implementation. A name with a leading dot is a method.
_Function = tuple[str, list[Any], Any, Callable[..., Any]]


def _functions() -> Iterator[_Function]:
    parsers = {"Quantity": _quantity, "Semver": _semver, "URL": _url, "IP": _ip, "CIDR": _cidr}
    for name, parse in parsers.items():
        yield name.lower(), [_STRING], _BOX, parse
        yield f"is{name}", [_STRING], _BOOL, _parses(parse)

    yield ".compareTo", [_BOX, _BOX], _INT, lambda a, b: _compare(_rank(a), _rank(b))
    yield ".isGreaterThan", [_BOX, _BOX], _BOOL, lambda a, b: _rank(a) > _rank(b)
    yield ".isLessThan", [_BOX, _BOX], _BOOL, lambda a, b: _rank(a) < _rank(b)
    yield ".sign", [_BOX], _INT, lambda box: _compare(_amount(box), 0)
    yield ".isInteger", [_BOX], _BOOL, _is_integer
    yield ".asInteger", [_BOX], _INT, _as_integer
    yield ".asApproximateFloat", [_BOX], _DOUBLE, lambda box: float(_amount(box))
    for operand in (_BOX, _INT):
        yield ".add", [_BOX, operand], _BOX, lambda a, b: {"quantity": str(_amount(a) + _amount(b))}
        yield ".sub", [_BOX, operand], _BOX, lambda a, b: {"quantity": str(_amount(a) - _amount(b))}
    yield ".major", [_BOX], _INT, lambda box: _rank(box)[0]
    yield ".minor", [_BOX], _INT, lambda box: _rank(box)[1]
    yield ".patch", [_BOX], _INT, lambda box: _rank(box)[2]

    yield ".getScheme", [_BOX], _STRING, lambda box: _parts(box).scheme
    yield ".getHost", [_BOX], _STRING, lambda box: _parts(box).netloc.rpartition("@")[2]
    yield ".getHostname", [_BOX], _STRING, lambda box: _parts(box).hostname or ""
    yield ".getPort", [_BOX], _STRING, lambda box: str(_parts(box).port or "")
    yield ".getEscapedPath", [_BOX], _STRING, lambda box: _parts(box).path.replace(" ", "%20")
    yield ".getQuery", [_BOX], _BOX, lambda box: parse_qs(_parts(box).query, keep_blank_values=True)

    yield "ip.isCanonical", [_STRING], _BOOL, lambda text: _ip(text)["ip"] == text
    yield ".family", [_BOX], _INT, lambda box: _address(box).version
    yield ".isLoopback", [_BOX], _BOOL, lambda box: _address(box).is_loopback
    yield ".isUnspecified", [_BOX], _BOOL, lambda box: _address(box).is_unspecified
    yield ".ip", [_BOX], _BOX, lambda box: _ip(box["cidr"].partition("/")[0])
    yield ".prefixLength", [_BOX], _INT, lambda box: _network(box).prefixlen
    yield ".masked", [_BOX], _BOX, lambda box: {"cidr": str(_network(box))}
    for operand in (_BOX, _STRING):
        yield ".containsIP", [_BOX, operand], _BOOL, _contains
        yield ".containsCIDR", [_BOX, operand], _BOOL, _contains

    yield ".pairs", [_LIST], _LIST, lambda items: [list(pair) for pair in enumerate(items)]
    yield ".pairs", [_BOX], _LIST, lambda entries: [list(pair) for pair in entries.items()]
    yield ".isSorted", [_LIST], _BOOL, lambda items: items == sorted(items)
    yield ".sum", [_LIST], _ANY, sum
    yield ".min", [_LIST], _ANY, min
    yield ".max", [_LIST], _ANY, max
    for item in (_STRING, _INT, _DOUBLE, _BOOL):
        yield ".firstPlaceOf", [_LIST, item], _INT, lambda items, it: items.index(it) if it in items else -1
        yield ".lastPlaceOf", [_LIST, item], _INT, _last_index
    yield ".firstPlaceOf", [_STRING, _STRING], _INT, str.find
    yield ".firstPlaceOf", [_STRING, _STRING, _INT], _INT, str.find
    yield ".lastPlaceOf", [_STRING, _STRING], _INT, str.rfind
    yield ".find", [_STRING, _STRING], _STRING, lambda text, pattern: [*_found(text, pattern), ""][0]
    yield ".findAll", [_STRING, _STRING], _LIST, _found
    yield "sets.contains", [_LIST, _LIST], _BOOL, lambda a, b: _within(b, a)
    yield "sets.equivalent", [_LIST, _LIST], _BOOL, lambda a, b: _within(a, b) and _within(b, a)
    yield "sets.intersects", [_LIST, _LIST], _BOOL, lambda a, b: any(item in b for item in a)


def _guarded(implementation: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        try:
            return implementation(*arguments)
        except ValueError as error:
            raise ValueError(BAD_ARGUMENT) from error

    return call


def declarations() -> list[Any]:
    overloads: dict[str, list[Any]] = {}
    for index, (name, parameters, result, implementation) in enumerate(_functions()):
        overload = cel.Overload(
            f"kubernetes_{index}", result, parameters, is_member=name[0] == ".", impl=_guarded(implementation)
        )
        overloads.setdefault(name.lstrip("."), []).append(overload)
    return [cel.FunctionDecl(name, each) for name, each in overloads.items()]
