"""Evaluating CEL as the API server does. Importing this module takes a while, so do it late."""

import base64
import re
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings

from presync.apiserver.cel import dialect, library
from presync.apiserver.schema import Schema

_RESERVED = frozenset(
    "true false null in as break const continue else for function if import let loop package namespace "  # noqa: SIM905
    "return var void while".split()
)
_ESCAPES = (("__", "__underscores__"), (".", "__dot__"), ("-", "__dash__"), ("/", "__slash__"))
#: Errors that the data causes, so that the server meets them too. Any other may be presync's own lack.
_DATA_ERRORS = {
    "Key not found in map": "no such key",
    "Index error": "index out of bounds",
    "<string>.substring": "index out of bounds",
    "integer overflow": "integer overflow",
    "String to Timestamp conversion failed": "not a time",
    "by zero": "division by zero",
    "cannot convert string": "a string that does not convert",
    "String to Duration conversion failed": "not a duration",
    "optional.none() dereference": "an optional with no value",
    library.BAD_ARGUMENT: "an argument that does not parse",
}


class UnsupportedCelError(Exception):
    """presync cannot tell what the server would make of the rule."""


class FailedError(Exception):
    """The rule ends in an error, which the server takes as a refusal."""


def holds(source: str, value: Any, old: Any, schema: Schema, *, optional_old: bool) -> bool:
    if optional_old:
        wrapped = "optional.of(oldSelf)" if old is not None else "dyn(optional.none())"
        source = f"cel.bind(oldSelf, {wrapped}, (\n{source}\n))"
    program = _compiled(source)
    if program is None:
        raise UnsupportedCelError
    try:
        result = program.eval(data={"self": _typed(value, schema), "oldSelf": _typed(old, schema)})
    except (RuntimeError, ValueError) as error:
        raise UnsupportedCelError from error
    if result.type() == cel.Type.BOOL:
        return bool(result.value())
    said = str(result.plain_value()) if result.type() == cel.Type.ERROR else ""
    for sign, meaning in _DATA_ERRORS.items():
        if sign in said:
            raise FailedError(meaning)
    raise UnsupportedCelError


def mismatches(text: str, pattern: str) -> bool:
    """By RE2, as on the server, whose time is linear whatever the pattern. A bad pattern matches."""
    return (
        _compiled("self.matches(oldSelf)").eval(data={"self": text, "oldSelf": pattern}).plain_value()
        is False
    )


@cache
def _environment() -> Any:
    extensions = [
        ext_bindings.ExtBindings(),
        ext_lists.ExtLists(),
        ext_optional.ExtOptional(),
        ext_strings.ExtStrings(),
    ]
    variables = {"self": cel.Type.DYN, "oldSelf": cel.Type.DYN}
    return cel.NewEnv(variables=variables, extensions=extensions, functions=library.declarations())


@lru_cache(maxsize=2048)
def _compiled(source: str) -> Any:
    try:
        return _environment().compile(dialect.translated(source))
    except (RuntimeError, TypeError):
        return None


def _typed(value: Any, schema: Schema) -> Any:
    """The value as rules see it: fields under their escaped names, null fields absent, formats parsed."""
    if type(value) is dict:
        if not schema.fields:
            return {key: _typed(item, schema.field(key)) for key, item in value.items()}
        present = ((name, item) for name, item in value.items() if item is not None)
        return {alias: _typed(item, schema.field(name)) for name, item in present for alias in _aliases(name)}
    if type(value) is list:
        return [_typed(item, schema.items) for item in value]
    if type(value) is str:
        return _formatted(value, schema.raw.get("format")) if schema.type == "string" else value
    if type(value) in (int, float) and schema.type in ("number", "integer"):
        return float(value) if schema.type == "number" else int(value)
    return value


def _aliases(name: str) -> tuple[str, ...]:
    if name in _RESERVED:
        return name, f"__{name}__"
    if re.search(r"__|[-./]", name):
        for text, escape in _ESCAPES:
            name = name.replace(text, escape)
    return (name,)


def _formatted(text: str, format_name: object) -> Any:
    if format_name == "byte":
        return base64.b64decode(text)
    if format_name in ("date", "date-time"):
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    if format_name == "duration":
        parsed = _compiled("duration(self)").eval(data={"self": text})
        if parsed.type() == cel.Type.ERROR:
            raise ValueError(text)
        return parsed.plain_value()
    return text
