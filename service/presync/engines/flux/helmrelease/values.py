"""A HelmRelease's values: `valuesFrom` in order, then `spec.values`.

Follows https://github.com/fluxcd/pkg/blob/main/chartutil/values.go.
"""

import re
from typing import Any

from presync.errors import RenderError
from presync.model.objects import Obj
from presync.model.objects import merged as merged
from presync.model.paths import Path

_MAX_INDEX = 65536
_MAX_DEPTH = 30

_STEP = re.compile(r"((?>\\.|[^\\=\[,.])*+)((?>\[[0-9]{1,9}\])*+)([.=])", re.DOTALL)
# Helm drops a last assignment that stops short like this, as in the value `Hello, world.`
_UNFINISHED = re.compile(r"[^=,]*[.\]]|\\")
_SCALAR = re.compile(r"((?>\\.|[^\\,])*+)\\?,?", re.DOTALL)
_ITEM = re.compile(r"((?>\\.|[^\\,}])*+)([,}])", re.DOTALL)
_INTEGER = re.compile(r"0|(?!0)[-+]?[0-9]{1,19}")
_WORDS = {"true": True, "false": False, "null": None}


def set_target(values: Obj, target: str, value: str, *, literal: bool = False) -> None:
    """Write into `values` as Helm's `--set target=value` does. A quoted value stays a string."""
    quoted = value[:1] in ("'", '"') and value[:1] == value[-1:]
    if literal:
        value = re.sub(r"[\\,\[\]{}]", r"\\\g<0>", value)
    elif quoted:
        value = value.strip("'\"")
    line, at = f"{target}={value}", 0
    while at < len(line) and not _UNFINISHED.fullmatch(line, at):
        path, at = _path(line, at, target)
        parsed, at = _value(line, at, target, typed=not (literal or quoted))
        if "" not in path:
            _assign(values, path, parsed, target)


def _unusable(target: str) -> RenderError:
    # The value may be a Secret's, so the message never quotes it.
    return RenderError(
        f"the value for targetPath {target!r} cannot be set there. "
        "It is read like Helm's --set: escape commas, or set `literal: true`"
    )


def _path(line: str, at: int, target: str) -> tuple[Path, int]:
    path: list[str | int] = []
    while (step := _STEP.match(line, at)) and len(path) <= _MAX_DEPTH:
        path += [_unescaped(step[1]), *map(int, re.findall("[0-9]+", step[2]))]
        at = step.end()
        if step[3] == "=":
            return tuple(path), at
    raise _unusable(target)


def _value(line: str, at: int, target: str, *, typed: bool) -> tuple[Any, int]:
    if not line.startswith("{", at):
        scalar = _SCALAR.match(line, at)
        assert scalar
        return _scalar(scalar[1], typed=typed), scalar.end()
    items, at = [], at + 1
    while item := _ITEM.match(line, at):
        items.append(_scalar(item[1], typed=typed))
        at = item.end()
        if item[2] == "}":
            return items, at + line.startswith(",", at)
    raise _unusable(target)


def _scalar(escaped: str, *, typed: bool) -> Any:
    value = _unescaped(escaped)
    if not typed:
        return value
    if _INTEGER.fullmatch(value) and -(2**63) <= int(value) < 2**63:
        return int(value)
    return _WORDS.get(value.lower(), value)


def _unescaped(value: str) -> str:
    return re.sub(r"\\(.)", r"\1", value, flags=re.DOTALL)


def _assign(parent: Any, path: Path, value: Any, target: str) -> None:
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        if step > _MAX_INDEX:
            raise _unusable(target)
        parent.extend([None] * (step + 1 - len(parent)))
    if not rest:
        parent[step] = value
        return
    shape = list if isinstance(rest[0], int) else dict
    if isinstance(step, int):
        vacant = parent[step] is None or (shape is dict and not isinstance(parent[step], dict))
    else:
        vacant = step not in parent
    if vacant:
        parent[step] = shape()
    if not isinstance(parent[step], shape):
        raise _unusable(target)
    _assign(parent[step], rest, value, target)
