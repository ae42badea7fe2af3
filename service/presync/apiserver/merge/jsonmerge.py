"""JSON merge patches (RFC 7386), which kubectl and Helm send for custom resources."""

from typing import Any

from presync.model.objects import Obj


def two_way(original: Obj, modified: Obj) -> Obj:
    """The patch that turns `original` into `modified`."""
    patch: Obj = {key: None for key in original if key not in modified}
    for key, value in modified.items():
        before = original.get(key)
        if isinstance(value, dict) and isinstance(before, dict):
            if inner := two_way(before, value):
                patch[key] = inner
        elif key not in original or value != before or isinstance(value, bool) != isinstance(before, bool):
            patch[key] = value
    return patch


def three_way(original: Obj, modified: Obj, current: Obj) -> Obj:
    """kubectl's patch: deletions go by what was last applied, and all else by the live object.

    See apimachinery's pkg/util/jsonmergepatch.
    """
    return _combined(_deletions(two_way(original, modified)), _additions(two_way(current, modified)))


def patched(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = patched(result.get(key), value)
    return result


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return value


def _deletions(patch: Obj) -> Obj:
    kept: Obj = {}
    for key, value in patch.items():
        if value is None:
            kept[key] = None
        elif isinstance(value, dict) and (inner := _deletions(value)):
            kept[key] = inner
    return kept


def _additions(patch: Obj) -> Obj:
    kept = {}
    for key, value in patch.items():
        if isinstance(value, dict) and value:
            if inner := _additions(value):
                kept[key] = inner
        elif value is not None:
            kept[key] = value
    return kept


def _combined(first: Obj, second: Obj) -> Obj:
    both = first | second
    for key in first.keys() & second.keys():
        if isinstance(first[key], dict) and isinstance(second[key], dict):
            both[key] = _combined(first[key], second[key])
    return both
