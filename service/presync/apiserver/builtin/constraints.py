"""What single fields of the built-in types must satisfy, by Go type.

Each module of `groups` may declare rows, in tables of these names:

- `REQUIRED`: the fields that may be neither absent nor empty.
- `ENUMS`: the fields for which the server enforces the enum of its OpenAPI. An enum alone enforces nothing.
- `CHOICES`: by field, the values allowed where it is set and OpenAPI does not list them.
- `NOT_NEGATIVE`: the numbers that start at 0.
- `SYNTAX`: by field, the `checks.Syntax` that it has where it is not empty.
"""

from functools import cache

from presync.apiserver.builtin import checks
from presync.apiserver.builtin.groups import CHECKS, gathered
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.schema import builtin_types
from presync.model.objects import Obj
from presync.model.paths import Path
from presync.model.version import NEWEST_MEASURED

_REQUIRED: dict[str, tuple[str, ...]] = gathered("REQUIRED")
_ENUMS: dict[str, tuple[str, ...]] = gathered("ENUMS")
_CHOICES: dict[str, dict[str, tuple[str, ...]]] = gathered("CHOICES")
_NOT_NEGATIVE: dict[str, tuple[str, ...]] = gathered("NOT_NEGATIVE")
_SYNTAX: dict[str, dict[str, checks.Syntax]] = gathered("SYNTAX")


def violations(type_name: str, obj: Obj, path: Path) -> Refusals:
    yield from checks.required(obj, path, *_REQUIRED.get(type_name, ()))
    for name, allowed in _choices(type_name).items():
        if (value := obj.get(name)) is not None and value not in allowed:
            yield invalid((*path, name), f"it must be one of {', '.join(filter(None, allowed))}", value)
    for name in _NOT_NEGATIVE.get(type_name, ()):
        if (obj.get(name) or 0) < 0:
            yield invalid((*path, name), "it may not be negative", obj[name])
    for name, syntax in _SYNTAX.get(type_name, {}).items():
        if (value := obj.get(name)) and not syntax.allows(value):
            yield from syntax.check(value, (*path, name))


def all_violations(type_name: str, obj: Obj, path: Path) -> Refusals:
    """Those of the single fields, and those of the type's own check."""
    if constrains(type_name):
        yield from violations(type_name, obj, path)
    if check := CHECKS.get(type_name):
        yield from check(obj, path)


@cache
def constrains(type_name: str) -> bool:
    return any(type_name in table for table in (_REQUIRED, _ENUMS, _CHOICES, _NOT_NEGATIVE, _SYNTAX))


@cache
def _choices(type_name: str) -> dict[str, tuple[str, ...]]:
    """The newest enums serve every version. A field whose values depend on it has a check of its own."""
    choices = _CHOICES.get(type_name, {})
    if type_name not in _ENUMS:
        return choices
    fields = builtin_types(NEWEST_MEASURED.minor).named(f"io.k8s.api.{type_name}").fields
    return choices | {name: tuple(fields[name].raw["enum"]) for name in _ENUMS[type_name]}
