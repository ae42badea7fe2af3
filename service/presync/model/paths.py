"""Paths into an object, and the smallest places where two objects differ."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

Path = tuple[str | int, ...]

_FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_FREE_KEYED = frozenset(
    {"labels", "annotations", "matchLabels", "nodeSelector", "data", "binaryData", "stringData", "parameters"}
)


@lru_cache(maxsize=4096)
def spell(path: Path) -> str:
    """The path as the API server writes it: `spec.containers[0].image`, `metadata.labels[a.b/c]`."""
    text = ""
    for index, part in enumerate(path):
        if (
            isinstance(part, int)
            or not _FIELD_NAME.fullmatch(part)
            or (index and path[index - 1] in _FREE_KEYED)
        ):
            text += f"[{part}]"
        else:
            text += f".{part}" if text else part
    return text


def differences(old: Any, new: Any, path: Path = ()) -> Iterator[tuple[Path, Any, Any]]:
    """Each smallest path at which the two differ, with both values. None stands for absent."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            if (before := old.get(key)) is not (after := new.get(key)):
                yield from differences(before, after, (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, (*path, index))
    else:
        yield path, old, new


def replaced(root: Any, path: Path, value: Any) -> Any:
    """A copy of `root` with `value` at `path`. None removes a map's key. Untouched parts are shared."""
    if not path:
        return value
    head, rest = path[0], path[1:]
    if isinstance(head, int):
        if not isinstance(root, list) or head >= len(root):
            return root
        return [*root[:head], replaced(root[head], rest, value), *root[head + 1 :]]
    parent = root if isinstance(root, dict) else {}
    if value is None and head not in parent:
        return root
    if value is None and not rest:
        return {key: item for key, item in parent.items() if key != head}
    return parent | {head: replaced(parent.get(head), rest, value)}


def overlaps(first: Path, second: Path) -> bool:
    """Whether one path lies at or under the other."""
    return first[: len(second)] == second[: len(first)]


def json_pointer(path: Path) -> str:
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)
