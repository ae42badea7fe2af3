"""Kubernetes' `format` library. See cel/library/format.go in k8s.io/apiserver."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial

from presync.apiserver.builtin import checks
from presync.apiserver.cel.kubernetes import parses, url
from presync.apiserver.cel.values import NONE, Opaque, Optional, Overload, Unknown, UnsupportedCelError

_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_TIME = re.compile(r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)", re.ASCII)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_BASE64 = re.compile(r"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{4})")
_COMPLAINTS = Optional(True, Unknown("the wording of a format's errors"))


def _prefix(syntax: checks.Syntax) -> Callable[[str], bool]:
    """As apimachinery's `maskTrailingDash`, which puts one letter in place of the last two characters."""
    return lambda text: syntax.allows(f"{text[:-2]}a" if len(text) > 1 and text[-1] == "-" else text)


def _is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text)) and parses(date.fromisoformat, text.replace("0000-", "2000-"))


def _is_date_time(text: str) -> bool:
    day, time, *_ = *text.lower().split("t"), ""
    return _is_date(day) and bool(_TIME.fullmatch(time))


def _is_base64(text: str) -> bool:
    if not text:
        raise UnsupportedCelError
    return bool(_BASE64.fullmatch(text))


_NAMES = {
    "dns1123Label": checks.DNS_LABEL,
    "dns1123Subdomain": checks.SUBDOMAIN,
    "dns1035Label": checks.SERVICE_NAME,
}
_FORMATS: dict[str, Callable[[str], object]] = {
    **{name: syntax.allows for name, syntax in _NAMES.items()},
    **{f"{name}Prefix": _prefix(syntax) for name, syntax in _NAMES.items()},
    "qualifiedName": checks.QUALIFIED_NAME.allows,
    "labelValue": checks.LABEL_VALUE.allows,
    "uri": partial(parses, url),
    "uuid": _UUID.fullmatch,
    "byte": _is_base64,
    "date": _is_date,
    "datetime": _is_date_time,
}


def _named(name: str) -> Optional:
    return Optional(True, Opaque("format", name)) if name in _FORMATS else NONE


def _validate(named: Opaque, text: str) -> Optional:
    return NONE if _FORMATS[named.text](text) else _COMPLAINTS


def functions() -> Iterator[Overload]:
    yield "format.named", ("string",), "optional", _named
    yield ".validate", ("format", "string"), "optional", _validate
    for name in _FORMATS:
        yield f"format.{name}", (), "format", partial(Opaque, "format", name)
