"""The outcome of a three-way strategic merge patch, which kubectl and Helm send for built-in kinds.

It follows apimachinery's pkg/util/strategicpatch, but goes straight to the result with no patch between.
Whatever stays the same is the live object's own subtree, which later stages then skip.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from presync.apiserver.merge.jsonmerge import without_nulls
from presync.apiserver.refusals import UnmergeableError, invalid
from presync.apiserver.schema import Schema
from presync.model.apply import Cause, Refusal
from presync.model.objects import Obj
from presync.model.paths import Path

Groups = dict[str, list[Obj]]


def three_way(original: Obj, modified: Obj, current: Obj, schema: Schema) -> Obj:
    """`current` with `modified` laid over it, less what `original` had and `modified` has not."""
    return _map(original, modified, current, schema, False, ())


def _map(original: Any, modified: Obj, current: Obj, schema: Schema, retain: bool, path: Path) -> Obj:
    if type(original) is not dict:
        original = {}
    updates = {}
    dropped = [key for key in original if key not in modified and key in current]
    for key, value in modified.items():
        now = current.get(key)
        if value is None:
            if now is not None:
                dropped.append(key)
        elif type(value) is not type(now):
            updates[key] = without_nulls(value)
        elif type(value) is dict or type(value) is list:
            merged = _nested(original.get(key), value, now, schema.field(key), (*path, key))
            if merged is not now:
                updates[key] = merged
        elif value != now:
            updates[key] = value
    if retain and any(value is not None for value in modified.values()):
        dropped += [key for key in current if key not in modified]
    if not updates and not dropped:
        return current
    result = current | updates
    for key in dropped:
        result.pop(key, None)
    return result


def _nested(original: Any, modified: Any, current: Any, schema: Schema, path: Path) -> Any:
    if type(modified) is dict:
        if modified == current:
            return current
        if schema.patch_replaces:
            return modified
        return _map(original, modified, current, schema, schema.patch_retains_keys, path)
    if not schema.patch_merges or not current:
        return current if modified == current else modified
    original = original if type(original) is list else []
    if schema.patch_key:
        merged = _keyed_list(original, modified, current, schema, path)
    else:
        merged = _scalar_list(original, modified, current)
    return current if merged == current else merged


def _scalar_list(original: list[Any], modified: list[Any], current: list[Any]) -> list[Any]:
    wanted = {str(item): item for item in modified}
    gone = set(map(str, original)) - wanted.keys()
    kept = [item for item in current if str(item) not in gone]
    return _interleaved(list(wanted.values()), [item for item in kept if str(item) not in wanted], kept, str)


def _keyed_list(
    original: list[Any], modified: list[Any], current: list[Any], schema: Schema, path: Path
) -> list[Any]:
    key = schema.patch_key
    wanted, now = _grouped(modified, key, path), _grouped(current, key, path)
    before = wanted if original == modified else _grouped(original, key, path)
    repeats = len(wanted) + len(now) + len(before) < len(modified) + len(current) + len(original)
    if repeats and not _check_repeats(before, wanted, now, modified, current, schema, path):
        return current
    merged = []
    for index, (name, items) in enumerate(wanted.items()):
        earlier, present = before.get(name, []), now.get(name, [])
        if len(items) > 1 or len(earlier) > 1 or len(present) > 1:
            merged += _repeated(earlier, items, present, schema, (*path, index))
        elif present:
            last = earlier[0] if earlier else None
            retain = schema.patch_retains_keys
            merged.append(_map(last, items[0], present[0], schema.items, retain, (*path, index)))
        else:
            merged.append(items[0])
    others = [
        item for name, items in now.items() if name not in wanted and name not in before for item in items
    ]
    if not others:
        return merged
    # The server deletes in place, so new items land in the freed slots of the list that it orders by.
    kept = [item for item in current if str(item[key]) in wanted or str(item[key]) not in before]
    added = [item for item in merged if str(item[key]) not in now]
    served = (kept + added)[: len(current)]
    return _interleaved(merged, others, served, lambda item: str(item[key]))


def _grouped(items: list[Any], key: str, path: Path) -> Groups:
    groups = defaultdict(list)
    for index, item in enumerate(items):
        if type(item) is not dict or key not in item:
            raise UnmergeableError(
                invalid((*path, index), f"the item has no {key}, by which its list merges")
            )
        groups[str(item[key])].append(item)
    return groups


def _interleaved(
    ours: list[Any], theirs: list[Any], served: list[Any], name: Callable[[Any], str]
) -> list[Any]:
    """The manifest's items in its own order, with the others wherever the live order puts them."""
    place = {name(item): index for index, item in reversed(list(enumerate(served)))}
    result, taken = [], 0
    for item in ours:
        while taken < len(theirs) and place[name(theirs[taken])] < place.get(name(item), -1):
            result.append(theirs[taken])
            taken += 1
        result.append(item)
    return result + theirs[taken:]


def _patches(earlier: list[Obj], items: list[Obj], present: list[Obj], schema: Schema) -> list[Obj]:
    """The patch's entries for items that share one merge key. kubectl pairs them from the last back."""
    removals = [
        dict.fromkeys(old.keys() - new.keys()) for old, new in zip(earlier[::-1], items[::-1], strict=False)
    ]
    edits = []
    for new, now in zip(items[::-1], present[::-1], strict=False):
        merged = _map(None, new, now, schema.items, False, ())
        edits.append(
            {field: value for field, value in new.items() if merged.get(field) is not now.get(field)}
        )
    entries = [entry for entry in edits if entry] + items[::-1][len(present) :]
    if removal := {field: None for each in removals for field in each}:
        for entry in entries:
            removal |= entry
        return [removal]
    # Dropping one of them deletes them all, and the edits vanish into that very directive.
    return [] if len(earlier) > len(items) else entries


def _repeated(
    earlier: list[Obj], items: list[Obj], present: list[Obj], schema: Schema, path: Path
) -> list[Obj]:
    """Items that share one merge key, such as port 53 for TCP and UDP. Every entry lands on the first."""
    result = [] if len(earlier) > len(items) else list(present)
    for entry in _patches(earlier, items, present, schema):
        if result:
            result[0] = _map(None, entry, result[0], schema.items, False, path)
        else:
            result.append(entry | {schema.patch_key: items[0][schema.patch_key]})
    return result


def _check_repeats(
    before: Groups,
    wanted: Groups,
    now: Groups,
    modified: list[Obj],
    current: list[Obj],
    schema: Schema,
    path: Path,
) -> bool:
    """Whether a list with repeated keys is patched at all. A patch that is out of order is refused."""
    key = schema.patch_key
    order = [str(item[key]) for item in modified]
    entries = [
        name
        for name, items in wanted.items()
        for _ in _patches(before.get(name, []), items, now.get(name, []), schema)
    ]
    remaining = iter(order)
    if not all(name in remaining for name in entries):
        detail = f"two items have the same {key}, and the patch cannot keep them in order"
        raise UnmergeableError(Refusal(Cause.MERGE, path, detail, status=500))
    deletes = any(len(items) > len(wanted.get(name, ())) for name, items in before.items())
    return bool(entries) or deletes or order != [str(item[key]) for item in current]
