"""The string formats of a CRD's schema, as kube-openapi's `strfmt` checks them."""

import calendar
import ipaddress
import re
from collections.abc import Callable
from typing import NamedTuple

from presync.apiserver import regexp
from presync.apiserver.builtin import checks

_HEX = "[0-9a-fA-F]"
_BASE64 = "[A-Za-z0-9+/]"
_CHANNEL = r"[\t\n\f\r ]*(?:1?[1-9]?\d|10\d|2[0-4]\d|25[0-5])[\t\n\f\r ]*"
_ATOMS = r"[-\w!#$%&'*+/=?^`{|}~]+(?:\.[-\w!#$%&'*+/=?^`{|}~]+)*"
_GO_DURATION = r"[-+]?(?:0|(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[nuµμm]?s|m|h))+)"
_UNIT = r"[nuµm]?s|[mhdw]|hr|wk|(?:nano|micro|milli|sec|min|hour|day|week).*"
_CARD = r"4\d{12}(?:\d{3})?|(?:5[1-5]|6011|65|3[47]|30[0-5]|3[68]|2131|1800|35)\d+"
_CARD_LENGTHS = {"34": 15, "37": 15, "30": 14, "36": 14, "38": 14, "21": 15, "18": 15}
_HOST_PART = r"[0-9\pS\pL]"
_HOSTNAME = rf"^(?:{_HOST_PART}-?{_HOST_PART}*|(?:{_HOST_PART}(?:[-0-9\pS\pL]*{_HOST_PART})?\.)+\pL\pL+)$"
_BAD_ESCAPE = re.compile(rf"%(?!{_HEX}{{2}})")


class Format(NamedTuple):
    allows: Callable[[str], object]
    wanted: str
    #: The first minor version that checks it in a custom resource.
    since: int = 0
    #: False if `allows` also lets through some of what the server refuses.
    exact: bool = True


def _like(pattern: str) -> Callable[[str], object]:
    return lambda text: re.fullmatch(pattern, text, re.ASCII)


def _uuid(version: str, variant: str = _HEX) -> Callable[[str], object]:
    return _like(rf"{_HEX}{{8}}-?{_HEX}{{4}}-?{version}{_HEX}{{3}}-?{variant}{_HEX}{{3}}-?{_HEX}{{12}}")


def _is_date(text: str) -> bool:
    if not (found := re.fullmatch(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)", text, re.ASCII)):
        return False
    year, month, day = map(int, found.groups())
    return 1 <= day <= calendar.monthrange(2000 + year % 400, month)[1]


def _is_date_time(text: str) -> bool:
    """`IsDateTime` ignores what follows a second T, and takes any character for the decimal point."""
    date, clock, *_ = *text.lower().split("t"), ""
    pattern = r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:.\d+)?(?:z|[-+]\d\d:\d\d)"
    return _is_date(date) and bool(re.fullmatch(pattern, clock, re.ASCII))


def _is_duration(text: str) -> bool:
    """`ParseDuration` takes Go's syntax, or any text that has a number with a known unit in it."""
    if re.fullmatch(_GO_DURATION, text, re.ASCII):
        return True
    units = re.findall(r"\d[\t\n\f\r ]*([A-Za-zµ]+)", text, re.ASCII)
    return any(re.fullmatch(_UNIT, unit.lower()) for unit in units)


def _address_bits(text: str, *, padded: bool) -> int:
    """32 or 128, or 0 for no address. `padded` allows leading zeros, as `ParseIPSloppy` does."""
    # Older servers also let an IPv6 group be padded beyond four digits.
    plain = re.sub(rf"\b0+(?={_HEX}{{{1 if padded else 4}}})", "", text)
    try:
        return 0 if "%" in text else ipaddress.ip_address(plain).max_prefixlen
    except ValueError:
        return 0


def _is_cidr(text: str) -> bool:
    address, _, length = text.partition("/")
    bits, found = _address_bits(address, padded=True), re.fullmatch(r"0*([0-9]{1,3})", length)
    return bool(bits and found and int(found[1]) <= bits)


def _is_mac(text: str) -> bool:
    """Servers that are built with Go 1.26 or later also take one without separators."""
    groups = (
        rf"{_HEX}{{2}}(?:([:-]){_HEX}{{2}})(?:\1{_HEX}{{2}})*",
        rf"{_HEX}{{4}}(?:\.{_HEX}{{4}})*",
        f"{_HEX}+",
    )
    return len(re.sub("[-:.]", "", text)) in (12, 16, 40) and any(re.fullmatch(each, text) for each in groups)


def _is_hostname(text: str) -> bool:
    encoded = text.encode(errors="replace")
    fits = len(encoded) <= 255 and all(len(label) <= 63 for label in encoded.split(b"."))
    return fits and not regexp.mismatches(text, _HOSTNAME)


def _is_email(text: str) -> bool:
    """Of the addresses that `mail.ParseAddress` reads, only the bare ones are looked into."""
    is_bare = text.isascii() and not re.search(r'["<(:\[]', text)
    return bool(re.fullmatch(rf"[ \t]*{_ATOMS}@[ \t]*{_ATOMS}[ \t]*", text)) if is_bare else "@" in text


def request_host(text: str) -> str | None:
    """The host of a URI as Go's `url.ParseRequestURI` reads it, which may be empty. None if that fails."""
    if re.search(r"[\x00-\x1f\x7f]", text):
        return None
    scheme = re.match(r"[A-Za-z][-+.A-Za-z0-9]*:", text)
    path, host = text[scheme.end() if scheme else 0 :].partition("?")[0], ""
    if not path.startswith("/"):
        return "" if scheme or text == "*" else None
    if scheme and path.startswith("//"):
        user, _, host = path[2:].partition("/")[0].rpartition("@")
        port = host.rpartition("]")[2] if host.startswith("[") else "".join(host.rpartition(":")[1:])
        if (":" in host or host.startswith("[")) and not re.fullmatch(r"(?::[0-9]*)?", port):
            return None
        if re.search(r"[ #\\^`{|}]", host) or not re.fullmatch(r"[-\w.:~!$&'()*+,;=%@]*", user, re.ASCII):
            return None
    return None if _BAD_ESCAPE.search(path) else host


def _is_isbn(text: str, *lengths: int) -> bool:
    code = re.sub(r"[-\t\n\f\r ]", "", text)
    if len(code) not in lengths or not re.fullmatch(r"[0-9]{9}X|[0-9]+", code):
        return False
    digits = [10 if each == "X" else int(each) for each in code]
    if len(code) == 10:
        return sum(place * digit for place, digit in enumerate(digits, 1)) % 11 == 0
    return (sum(digits) + 2 * sum(digits[1::2])) % 10 == 0


def _is_card(text: str) -> bool:
    number = re.sub(r"[^0-9]", "", text)
    fits = number.startswith("4") or len(number) == _CARD_LENGTHS.get(number[:2], 16)
    doubled = (sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(number)))
    return fits and bool(re.fullmatch(_CARD, number)) and sum(doubled) % 10 == 0


_FORMATS = {
    "bsonobjectid": Format(_like(rf"{_HEX}{{24}}"), "24 hexadecimal digits"),
    "byte": Format(
        _like(rf"(?=.)(?:{_BASE64}{{4}})*(?:{_BASE64}{{2}}==|{_BASE64}{{3}}=)?"), "base64 on one line"
    ),
    "cidr": Format(_is_cidr, "a CIDR such as 10.0.0.0/8"),
    "creditcard": Format(_is_card, "a credit card number"),
    "date": Format(_is_date, "a date such as 2030-01-31"),
    "datetime": Format(_is_date_time, "a time such as 2030-01-31T12:00:00Z"),
    "duration": Format(_is_duration, "a duration such as 1h30m"),
    "email": Format(_is_email, "an email address", exact=False),
    "hexcolor": Format(_like(rf"#?(?:{_HEX}{{3}}){{1,2}}"), "a colour such as #ff8800"),
    "hostname": Format(_is_hostname, "a host name"),
    "ipv4": Format(lambda text: "." in text and _address_bits(text, padded=True), "an IPv4 address"),
    "ipv6": Format(lambda text: _address_bits(text, padded=False) == 128, "an IPv6 address"),
    "isbn": Format(lambda text: _is_isbn(text, 10, 13), "an ISBN"),
    "isbn10": Format(lambda text: _is_isbn(text, 10), "an ISBN of 10 digits"),
    "isbn13": Format(lambda text: _is_isbn(text, 13), "an ISBN of 13 digits"),
    "k8slongname": Format(checks.SUBDOMAIN.allows, checks.SUBDOMAIN.wanted, since=35),
    "k8sshortname": Format(checks.DNS_LABEL.allows, checks.DNS_LABEL.wanted, since=35),
    "mac": Format(_is_mac, "a MAC address", exact=False),
    "password": Format(lambda text: True, "a string"),
    "rgbcolor": Format(_like(rf"rgb\({_CHANNEL},{_CHANNEL},{_CHANNEL}\)"), "a colour such as rgb(255,136,0)"),
    "ssn": Format(_like(r"\d{3}[- ]\d\d[- ]\d{4}"), "a social security number"),
    "uri": Format(lambda text: request_host(text) is not None, "an absolute URI or path", exact=False),
    "uuid": Format(_uuid(_HEX), "a UUID"),
    "uuid3": Format(_uuid("3"), "a UUID of version 3"),
    "uuid4": Format(_uuid("4", "[89abAB]"), "a UUID of version 4"),
    "uuid5": Format(_uuid("5", "[89abAB]"), "a UUID of version 5"),
}


def named(name: object, minor: int) -> Format | None:
    """None for a format that the server strips. Mirrors `StripUnsupportedFormatsPostProcessorForVersion`."""
    found = _FORMATS.get(name.replace("-", "")) if isinstance(name, str) else None
    return found if found and minor >= found.since else None
