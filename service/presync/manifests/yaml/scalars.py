"""What an unquoted or tagged scalar means to Kubernetes.

Mirrors https://github.com/go-yaml/yaml/blob/v2.4.0/resolve.go and the trip through JSON in
https://github.com/kubernetes-sigs/yaml/blob/v1.6.0/yaml.go. Messages never quote the scalar, which may
be a Secret's.
"""

import base64
import math
import re
import struct
from decimal import Decimal

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"([-+]?)(?:(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|[1-9][0-9]{0,19})|(0[0-7]*))")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_NUMBER_STARTS = frozenset("+-.0123456789")
_INT64 = range(-(2**63), 2**63)
_CORE_TAG = "tag:yaml.org,2002:"
_TAG_TYPES: dict[str, tuple[type, ...]] = {
    "bool": (bool,),
    "int": (int,),
    "float": (float, int),
    "null": (type(None),),
}


class ScalarError(ValueError):
    """A scalar that Kubernetes cannot turn into JSON."""


def resolve(text: str, tag: str | None = None) -> Scalar:
    """The value that go-yaml gives an unquoted scalar, or one with a tag."""
    if tag is not None:
        return _tagged(text, tag.removeprefix(_CORE_TAG) if tag.startswith(_CORE_TAG) else "")
    if text in _WORDS:
        return _WORDS[text]
    return _number(text) if text[0] in _NUMBER_STARTS else text


def as_value(scalar: Scalar) -> Scalar:
    """JSON has one kind of number: whole floats come back as integers, and huge integers as floats."""
    if type(scalar) is int and scalar not in _INT64:
        return float(Decimal(scalar))
    if type(scalar) is float:
        if not math.isfinite(scalar):
            raise ScalarError("infinity and NaN have no JSON form; quote the value")
        if scalar.is_integer() and (whole := int(Decimal(repr(scalar)))) in _INT64:
            return whole
    return scalar


def as_key(scalar: Scalar) -> str:
    if isinstance(scalar, str):
        return scalar
    if isinstance(scalar, bool):
        return "true" if scalar else "false"
    if isinstance(scalar, float):
        return _float_key(scalar)
    if scalar is None or scalar not in _INT64:
        raise ScalarError("a key is null or too large a number; quote it")
    return str(scalar)


def _number(text: str) -> Scalar:
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    if text[0] == "." and not _FRACTION.fullmatch(text):
        return text
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        sign, prefixed, octal = match.groups()
        integer = int(sign + prefixed, 0) if prefixed else int(sign + octal, 8)
        if integer in _INT64 or (not sign and integer < 2**64):
            return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def _tagged(text: str, tag: str) -> Scalar:
    if tag == "binary":
        try:
            return base64.b64decode(re.sub(r"[\r\n]", "", text), validate=True).decode(errors="replace")
        except ValueError:
            raise ScalarError("a !!binary value is not base64") from None
    if tag not in _TAG_TYPES:
        return text
    value = resolve(text)
    if type(value) not in _TAG_TYPES[tag]:
        raise ScalarError(f"a value does not fit its tag !!{tag}")
    return value


def _float_key(number: float) -> str:
    """Go's `strconv.FormatFloat(number, 'g', -1, 32)`."""
    single = _single(number)
    if not math.isfinite(single):
        return str(single).replace("inf", ".inf").replace("nan", ".nan")
    spellings = (f"{single:.{digits}e}" for digits in range(9))
    shortest = next(text for text in spellings if _single(float(text)) == single)
    return format(Decimal(shortest), "f") if -4 <= int(shortest.partition("e")[2]) < 6 else shortest


def _single(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)
