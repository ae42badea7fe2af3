"""Evaluating a CRD's rule as the API server does. Importing this module takes a while, so do it late."""

import base64
import re
from typing import Any

from presync.apiserver.cel import strings, times
from presync.apiserver.cel.interpreter import evaluate
from presync.apiserver.cel.syntax import RESERVED
from presync.apiserver.cel.values import (
    NONE,
    FailedError,
    Optional,
    Unknown,
    UnsupportedCelError,
    WrongTypeError,
)
from presync.apiserver.schema import Schema

__all__ = ["FailedError", "UnsupportedCelError", "holds", "mismatches"]

_ESCAPES = (("__", "__underscores__"), (".", "__dot__"), ("-", "__dash__"), ("/", "__slash__"))
_DAYS = re.compile(r"([0-9]{1,5}) ?(d|days?|w|weeks?)")


def holds(source: str, value: Any, old: Any, schema: Schema, *, optional_old: bool) -> bool:
    before = _typed(old, schema)
    if optional_old:
        before = NONE if old is None else Optional(True, before)
    try:
        result = evaluate(source, {"self": _typed(value, schema), "oldSelf": before})
    except WrongTypeError as error:
        # The server checks a rule's types against the schema, so it more likely refuses the CRD.
        raise UnsupportedCelError from error
    if type(result) is not bool:
        raise UnsupportedCelError
    return result


def mismatches(text: str, pattern: str) -> bool:
    """By RE2, as on the server, whose time is linear whatever the pattern. A bad pattern matches."""
    return strings.regex(pattern) is not None and not strings.matches(text, pattern)


def _typed(value: Any, schema: Schema) -> Any:
    """The value as rules see it: fields under their escaped names, null fields absent, formats parsed."""
    if type(value) is dict:
        if not schema.fields:
            return {key: _typed(item, schema.field(key)) for key, item in value.items()}
        present = ((name, item) for name, item in value.items() if item is not None)
        return {alias: _typed(item, schema.field(name)) for name, item in present for alias in _aliases(name)}
    if type(value) is list:
        return [_typed(item, schema.items) for item in value]
    if type(value) is str and schema.type == "string":
        try:
            return _formatted(value, schema.raw.get("format"))
        except (ValueError, FailedError, UnsupportedCelError):
            return Unknown("a value in a format that presync cannot read")
    if type(value) in (int, float) and schema.type in ("number", "integer"):
        return float(value) if schema.type == "number" else int(value)
    return value


def _aliases(name: str) -> tuple[str, ...]:
    if name in RESERVED:
        return name, f"__{name}__"
    if re.search(r"__|[-./]", name):
        for text, escape in _ESCAPES:
            name = name.replace(text, escape)
    return (name,)


def _formatted(text: str, format_name: object) -> Any:
    """As `UnstructuredToVal` in k8s.io/apiserver, whose durations may also count days and weeks."""
    if format_name == "byte":
        return base64.b64decode(text)
    if format_name in ("date", "date-time"):
        return times.timestamp(f"{text}T00:00:00Z" if format_name == "date" else text)
    if format_name == "duration":
        days = _DAYS.fullmatch(text)
        return times.duration(f"{int(days[1]) * (24 if days[2][0] == 'd' else 168)}h" if days else text)
    return text
