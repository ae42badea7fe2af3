"""Server-side apply, after sigs.k8s.io/structured-merge-diff: merge, then prune what only we owned."""

from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from presync.apiserver.merge.fields import (
    ABSENT,
    Fields,
    Manager,
    changed_within,
    is_granular,
    is_member,
    items_by_identity,
    live_items,
    union,
)
from presync.apiserver.refusals import Refusals, UnmergeableError, invalid
from presync.apiserver.schema import ANY, Schema
from presync.model.apply import Cause, Refusal
from presync.model.objects import Obj
from presync.model.paths import Path

_SCALARS = frozenset({str, int, bool})
_RULES = Schema({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["rule"]})


class Ownership(NamedTuple):
    """A live object's fields, as one applier sees them."""

    ours: Fields
    others: list[Manager]

    @classmethod
    def of(cls, managers: Iterable[Manager], name: str, absorbs: tuple[str, ...] = ()) -> "Ownership":
        ours: Fields = {}
        others = []
        for manager in managers:
            is_ours = (manager.name, manager.operation) == (name, "Apply") or _is_among(manager.name, absorbs)
            if is_ours and not manager.subresource:
                ours = union(ours, manager.fields) if ours else manager.fields
            else:
                others.append(manager)
        return cls(ours, others)


def _is_among(name: str, patterns: tuple[str, ...]) -> bool:
    return any(name.startswith(each[:-1]) if each.endswith("*") else name == each for each in patterns)


def apply(manifest: Obj, live: Obj, schema: Schema, ownership: Ownership) -> Obj:
    merged: Obj = _merged(live, manifest, schema, ())
    if _sends_again(ownership.ours, manifest, schema):
        return merged
    others = [manager.fields for manager in ownership.others]
    # The name, the uid and the like have no owner, yet they keep `metadata` itself in place.
    return _pruned_map(merged, manifest, ownership.ours, [*others, {"f:metadata": {}}], schema)


def conflicts(live: Obj, merged: Obj, schema: Schema, others: Iterable[Manager]) -> Refusals:
    seen = set()
    for manager in others:
        for path, old, new in changed_within(manager.fields, live, merged, schema):
            if path not in seen:
                seen.add(path)
                yield Refusal(Cause.CONFLICT, path, owned_by(manager.name), old, new, 409)


def owned_by(manager: str) -> str:
    return f'the field manager "{manager}" owns it'


def check_lists(value: Any, schema: Schema, path: Path = ()) -> None:
    """Refuse a set or map-type list in which an item has no identity, or shares it, however deep."""
    if schema is ANY:
        return
    if schema.type == "opaque":
        if schema.name.endswith("JSONSchemaProps"):
            _check_rules(value, path)
    elif type(value) is dict:
        for name, item in value.items():
            if type(item) is dict or type(item) is list:
                check_lists(item, schema.field(name), (*path, name))
    elif type(value) is list:
        if is_granular(value, schema):
            _indexed(value, schema, path)
        for index, item in enumerate(value):
            if type(item) is dict or type(item) is list:
                check_lists(item, schema.items, (*path, index))


def _check_rules(node: Any, path: Path) -> None:
    """A CRD's CEL rules are keyed by their text. Below `items` the server has no type, and does not look."""
    if type(node) is not dict:
        return
    if type(rules := node.get("x-kubernetes-validations")) is list:
        _indexed(rules, _RULES, (*path, "x-kubernetes-validations"))
    if type(fields := node.get("properties")) is dict:
        for name, child in fields.items():
            _check_rules(child, (*path, "properties", name))


def _indexed(items: list[Any], schema: Schema, path: Path) -> dict[Any, Any]:
    indexed = {}
    for index, item in enumerate(items):
        identity = schema.identity(item)
        if item is None or (type(item) is dict and _lacks_keys(item, schema)):
            detail = "server-side apply cannot tell an item from the others if it is null or has no key"
            raise UnmergeableError(invalid((*path, index), detail, status=500))
        if identity in indexed:
            keys = (
                " and ".join(name for name, _ in schema.list_keys) if schema.list_type == "map" else "value"
            )
            detail = f"server-side apply allows no two items with the same {keys}"
            raise UnmergeableError(invalid((*path, index), detail, status=500))
        indexed[identity] = item
    return indexed


def _lacks_keys(item: Obj, schema: Schema) -> bool:
    """See keyedAssociativeListItemToPathElement."""
    return schema.list_type == "map" and all(
        name not in item and default is None for name, default in schema.list_keys
    )


def _merged(live: Any, sent: Any, schema: Schema, path: Path) -> Any:
    if sent is None:
        return live if live and is_granular(live, schema) else None
    if type(live) is not type(sent) or not is_granular(sent, schema):
        check_lists(sent, schema, path)
        return live if type(live) is type(sent) and live == sent else sent
    if type(sent) is list:
        merged = _merged_list(live, sent, schema, path)
        return live if merged == live else merged
    updates = {}
    for name, value in sent.items():
        now, kind = live.get(name, ABSENT), type(value)
        if kind is type(now) and kind in _SCALARS and value == now:
            continue
        child = schema.field(name)
        if kind is dict and child.holds_strings and value == now:
            continue
        if (value := _merged(now, value, child, (*path, name))) is not now:
            updates[name] = value
    return live | updates if updates else live


def _merged_list(live: list[Any], sent: list[Any], schema: Schema, path: Path) -> list[Any]:
    """The manifest's items in its own order. Each of the others stays ahead of what followed it."""
    wanted = _indexed(sent, schema, path)
    if list(wanted) == list(map(schema.identity, live)):
        pairs = enumerate(zip(live, sent, strict=True))
        return [_merged(now, item, schema.items, (*path, index)) for index, (now, item) in pairs]
    remaining = deque((schema.identity(item), item) for item in live)
    present = live_items(live, schema)
    shared = deque(identity for identity in wanted if identity in present)
    result = []
    for index, (identity, item) in enumerate(wanted.items()):
        while remaining and not (shared and remaining[0][0] == shared[0]):
            other, theirs = remaining.popleft()
            if other not in wanted:
                result.append(theirs)
        if shared and shared[0] == identity:
            shared.popleft()
            if remaining:
                remaining.popleft()
        result.append(_merged(present.get(identity, ABSENT), item, schema.items, (*path, index)))
    return result + [item for identity, item in remaining if identity not in wanted]


def _sends_again(ours: Any, sent: Any, schema: Schema) -> bool:
    """Whether the manifest still has every field that we own. It mostly does, and then none is pruned."""
    if type(ours) is not dict:
        return False
    if type(sent) is list:
        wanted = {schema.identity(item): item for item in sent}
        return all(
            identity in wanted and _sends_again(inner, wanted[identity], schema.items)
            for identity, inner in items_by_identity(ours, schema).items()
        )
    fields = sent if type(sent) is dict else {}
    for step, inner in ours.items():
        value = fields.get(step[2:])
        if inner:
            if not (value and _sends_again(inner, value, schema.field(step[2:]))):
                return False
        elif not value and step != "." and (value is None or value == []):
            return False
    return True


def _pruned(value: Any, sent: Any, ours: Fields, others: list[Fields], schema: Schema) -> Any:
    """`value` less the fields that we owned, no longer send, and share with nobody. Emptied, it is null."""
    if not value or not is_granular(value, schema):
        return value
    prune = _pruned_map if type(value) is dict else _pruned_list
    return prune(value, sent if type(sent) is type(value) else type(value)(), ours, others, schema) or None


def _pruned_map(value: Obj, sent: Obj, ours: Fields, others: list[Fields], schema: Schema) -> Obj:
    result = value
    for step, inner in ours.items():
        name = step[2:]
        resent = sent.get(name, ABSENT)
        if not inner and resent is not ABSENT and resent != []:
            continue
        if name not in value or type(inner) is not dict:
            continue
        child = schema.field(name)
        theirs = [fields[step] for fields in others if type(fields.get(step)) is dict]
        # Owning any part of a struct's field counts as owning the field. That is not so for a map's key.
        named = name in schema.fields
        is_sent = resent is not ABSENT and (not named or _is_claimed(resent, child))
        if is_sent or any(named or is_member(each) for each in theirs) or not (named or is_member(inner)):
            kept = _pruned(value[name], resent, inner, theirs, child)
            if kept is not value[name]:
                result = result | {name: kept}
        elif not named or _is_claimed(value[name], child):
            result = dict(value) if result is value else result
            del result[name]
    return result


def _is_claimed(sent: Any, schema: Schema) -> bool:
    """An empty set or map-type list claims nothing, and nor does a struct that holds only such lists."""
    if not is_granular(sent, schema):
        return True
    if type(sent) is list:
        return bool(sent)
    fields = schema.fields
    return not sent or any(
        name not in fields or _is_claimed(item, fields[name]) for name, item in sent.items()
    )


def _pruned_list(
    value: list[Any], sent: list[Any], ours: Fields, others: list[Fields], schema: Schema
) -> list[Any]:
    owned = items_by_identity(ours, schema)
    shared = [items_by_identity(fields, schema) for fields in others]
    wanted = {schema.identity(item): item for item in sent}
    result = []
    for item in value:
        identity = schema.identity(item)
        if type(inner := owned.get(identity)) is not dict:
            result.append(item)
            continue
        theirs = [each[identity] for each in shared if type(each.get(identity)) is dict]
        if identity in wanted or any(map(is_member, theirs)) or not is_member(inner):
            result.append(_pruned(item, wanted.get(identity), inner, theirs, schema.items))
    return value if result == value else result
