"""Which fields `ignoreDifferences` covers, and what `RespectIgnoreDifferences` sends in their place."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from presync.engines.argocd import globs, jq
from presync.model.findings import Unchecked
from presync.model.objects import Key, Obj, dig, dig_map, dig_maps, key_of, ref_of, strings
from presync.model.paths import Path, spell

#: The field by which a strategic merge pairs the items of the list at a path. None if it replaces the list.
MergeKey = Callable[[Path], str | None]
#: Ignored paths by their parts. None marks the end of one.
_Tree = dict[str | int, Any]


class IgnoreDifferences:
    def __init__(self, rules: Iterable[Obj]) -> None:
        self._rules = list(rules)
        self.unchecked: list[Unchecked] = []

    def respected(self, target: Obj, live: Obj, merge_key: MergeKey) -> Obj:
        """`target` with the live values in its ignored fields."""
        in_target, in_live = self._ignored(target, live)
        result: Obj = _merged(target, live, in_target, in_live, (), merge_key)
        return result

    def removed(self, target: Obj, live: Obj) -> tuple[Obj, Obj]:
        """Both objects as Argo CD's diff sees them."""
        in_target, in_live = self._ignored(target, live)
        return _without(target, in_target), _without(live, in_live)

    def _ignored(self, target: Obj, live: Obj) -> tuple[_Tree, _Tree]:
        key = key_of(target)
        in_target: set[Path] = set()
        in_live: set[Path] = set()
        for rule in (rule for rule in self._rules if _covers(rule, key)):
            in_target.update(self._named(rule, target))
            in_live.update(self._named(rule, live))
            for target_path, live_path in _contested(
                strings(rule.get("managedFieldsManagers")), target, live
            ):
                in_target.add(target_path)
                in_live.add(live_path)
        return _tree(in_target), _tree(in_live)

    def _named(self, rule: Obj, obj: Obj) -> Iterator[Path]:
        paths = [_pointed_at(pointer, obj) for pointer in strings(rule.get("jsonPointers"))]
        for expression in strings(rule.get("jqPathExpressions")):
            try:
                paths += jq.paths(expression, obj)
            except jq.UnsupportedJqError:
                paths.append(prefix := jq.leading_fields(expression))
                taken = f"all of {spell(prefix)}" if prefix else "nothing"
                reason = (
                    f"presync cannot evaluate the ignore rule `{expression}`, and took it to cover {taken}"
                )
                self.unchecked.append(Unchecked(ref_of(obj), reason, warns=True))
        return (path for path in paths if path and path[0] != "status" and dig(obj, *path) is not None)


def _covers(rule: Obj, key: Key) -> bool:
    return (
        globs.matches(str(rule.get("kind") or ""), key.kind)
        and globs.matches(str(rule.get("group") or ""), key.group)
        and (rule.get("name") or key.name) == key.name
        and (rule.get("namespace") or key.namespace) == key.namespace
    )


def _pointed_at(pointer: str, obj: Obj) -> Path:
    path: Path = ()
    for segment in pointer.split("/")[1:]:
        is_index = segment.isdecimal() and isinstance(dig(obj, *path), list)
        path += (int(segment) if is_index else segment.replace("~1", "/").replace("~0", "~"),)
    return path


def _contested(managers: tuple[str, ...], target: Obj, live: Obj) -> Iterator[tuple[Path, Path]]:
    """Fields that one of `managers` owns and `target` would change, by their path in each object."""

    def walk(fields: Obj, in_target: Path, in_live: Path) -> Iterator[tuple[Path, Path]]:
        wanted, actual = dig(target, *in_target), dig(live, *in_live)
        if wanted is None or wanted == actual:
            return
        if not fields and in_target:
            yield in_target, in_live
        for name in fields:
            if name.startswith("f:"):
                yield from walk(dig_map(fields, name), (*in_target, name[2:]), (*in_live, name[2:]))
            elif name.startswith("k:"):
                identity = json.loads(name[2:])
                here, there = _index_of(identity, wanted), _index_of(identity, actual)
                if here is not None and there is not None:
                    yield from walk(dig_map(fields, name), (*in_target, here), (*in_live, there))

    for entry in dig_maps(live, "metadata", "managedFields") if managers else ():
        if entry.get("manager") in managers:
            yield from walk(dig_map(entry, "fieldsV1"), (), ())


def _index_of(identity: Obj, items: Any) -> int | None:
    """A manifest may leave a part of an item's key to its default, as with a port's protocol."""
    for index, item in enumerate(items if isinstance(items, list) else ()):
        given = {field: value for field in identity if (value := dig(item, field)) is not None}
        if given and given.items() <= identity.items():
            return index
    return None


def _tree(paths: set[Path]) -> _Tree:
    root: _Tree = {}
    for path in sorted(paths, key=len, reverse=True):
        branch = root
        for part in path[:-1]:
            branch = branch.setdefault(part, {})
        branch[path[-1]] = None
    return root


def _without(value: Any, ignored: _Tree) -> Any:
    if not ignored:
        return value
    items = value.items() if isinstance(value, dict) else enumerate(value)
    kept = {key: _without(item, below) for key, item in items if (below := ignored.get(key, {})) is not None}
    return kept if isinstance(value, dict) else list(kept.values())


def _merged(target: Any, live: Any, in_target: _Tree, in_live: _Tree, path: Path, merge_key: MergeKey) -> Any:
    """Argo CD takes the ignored fields out of the target, then patches in those of the live object."""
    if isinstance(target, list):
        return _merged_list(target, live, in_target, in_live, path, merge_key) if in_target else target
    if not isinstance(target, dict):
        return target
    result = dict(target)
    for name in in_target | in_live:
        ours, theirs = in_target.get(name, {}), in_live.get(name, {})
        if theirs is None:
            result[name] = live[name]
        elif ours is None:
            del result[name]
        elif name in target:
            result[name] = _merged(target[name], dig(live, name), ours, theirs, (*path, name), merge_key)
    return result


def _merged_list(
    target: list[Any], live: Any, in_target: _Tree, in_live: _Tree, path: Path, merge_key: MergeKey
) -> Any:
    """A patch holds a list with no merge key whole, so one ignored field brings all of the live list."""
    key = merge_key(path)
    if key is None and in_live:
        return live
    twins = {str(dig(live, index, key)): index for index in in_live} if key else {}
    result = []
    for index, item in enumerate(target):
        ours = in_target.get(index, {})
        twin = twins.pop(str(dig(item, key)), None) if key else None
        if twin is not None and in_live[twin] is None:
            result.append(live[twin])
        elif ours is not None:
            actual, theirs = (None, {}) if twin is None else (live[twin], in_live[twin])
            result.append(_merged(item, actual, ours, theirs, (*path, index), merge_key))
    return result + [live[index] for index in twins.values() if in_live[index] is None]
