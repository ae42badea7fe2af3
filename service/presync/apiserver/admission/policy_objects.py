"""An object as a policy's expressions see it, with an `Unknown` for each value that only the server knows."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from presync.apiserver.cel.values import Unknown
from presync.apiserver.schema import Schema, builtin_types
from presync.apiserver.tables import nearest_minor
from presync.model import kinds, secrets
from presync.model.objects import LAST_APPLIED, Obj, annotations_of, dig, dig_map, dig_maps, group_kind_of
from presync.model.paths import Path, replaced
from presync.model.version import KubeVersion

_SET = Unknown("a value that the server sets")
_MAY_BE_SET = Unknown(_SET.what, present=False)
_STAND_IN = Unknown("a value that presync cannot know")
_MASKED = Unknown("a Secret's value that the snapshot does not hold")
_EMPTY = Unknown("whether a field without items is null or empty")
_TEMPLATE_GENERATION = ("metadata", "annotations", "deprecated.daemonset.template.generation")
_JOB_LABELS = (
    ("metadata", "labels"),
    ("spec", "selector", "matchLabels"),
    ("spec", "template", "metadata", "labels"),
)


def as_stored(obj: Obj, version: KubeVersion) -> Obj:
    """An object that exists. One from a file, or one that the sync brings, lacks what the server adds."""
    schema = builtin_types(nearest_minor(version)).of_kind(obj["apiVersion"], obj["kind"])
    result: Obj = _with_empty_fields(obj, schema) if schema else obj
    for path, unknown in _added_by_server(obj, schema):
        if dig(result, *path) is None:
            result = replaced(result, path, unknown)
    if LAST_APPLIED in annotations_of(obj):
        result = replaced(result, ("metadata", "annotations", LAST_APPLIED), _STAND_IN)
    if secrets.is_masked(obj):
        result = replaced(result, ("metadata", "annotations", secrets.MASKED), None)
        if result["metadata"]["annotations"] == {}:
            result = replaced(result, ("metadata", "annotations"), None)
        if data := dig_map(obj, "data"):
            result |= {"data": dict.fromkeys(data, _MASKED)}
    return result


def as_admitted(obj: Obj, old: Obj | None, stand_ins: tuple[Path, ...], version: KubeVersion) -> Any:
    """The object of a create or an update, as validating admission gets it."""
    result: Any = as_stored(obj, version)
    metadata = result["metadata"] | {"managedFields": _MAY_BE_SET}
    if old is None:
        del metadata["resourceVersion"]
        result = _as_created(result | {"metadata": metadata})
    else:
        result = result | {
            "metadata": metadata | {"generation": _MAY_BE_SET if obj is not old else metadata["generation"]}
        }
    return with_stand_ins(result, stand_ins)


def with_stand_ins(obj: Any, stand_ins: tuple[Path, ...]) -> Any:
    """`obj` with an unknown value at each of these paths of its manifest."""
    for path in stand_ins:
        obj = _with_stand_in(obj, ("data", *path[1:]) if path[:1] == ("stringData",) else path)
    return obj


def _as_created(obj: Obj) -> Obj:
    kind = group_kind_of(obj)
    if "generateName" in obj["metadata"] and not obj["metadata"].get("name"):
        obj = replaced(obj, ("metadata", "name"), _SET)
    if kind in (kinds.CLAIM, kinds.VOLUME):
        obj = replaced(obj, ("metadata", "finalizers"), _MAY_BE_SET)
    if kind == kinds.JOB and not dig(obj, "spec", "manualSelector"):
        for path in _JOB_LABELS:
            for label in dig_map(obj, *path):
                if label.rpartition("/")[2] == "controller-uid":
                    obj = replaced(obj, (*path, label), _SET)
    if obj.get("status") is _MAY_BE_SET:
        return {name: value for name, value in obj.items() if name != "status"}
    return obj


def _added_by_server(obj: Obj, schema: Schema | None) -> Iterator[tuple[Path, Unknown]]:
    for name in ("uid", "creationTimestamp", "resourceVersion"):
        yield ("metadata", name), _SET
    for name in ("generation", "managedFields"):
        yield ("metadata", name), _MAY_BE_SET
    if schema and "status" in schema.fields:
        yield ("status",), _SET
    elif not (schema or dig(obj, "metadata", "uid")):
        yield ("status",), _MAY_BE_SET
    kind, spec = group_kind_of(obj), dig_map(obj, "spec")
    if kind == kinds.DAEMON_SET:
        yield _TEMPLATE_GENERATION, _SET
    elif kind == kinds.NAMESPACE:
        yield ("spec", "finalizers"), _SET
    elif kind == kinds.SERVICE and spec.get("type") != "ExternalName":
        for name in ("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"):
            yield ("spec", name), _SET
        is_balanced = spec.get("type") == "LoadBalancer"
        if spec.get("type") == "NodePort" or (is_balanced and spec.get("allocateLoadBalancerNodePorts")):
            for index, _ in enumerate(dig_maps(spec, "ports")):
                yield ("spec", "ports", index, "nodePort"), _SET
        if is_balanced and spec.get("externalTrafficPolicy") == "Local":
            yield ("spec", "healthCheckNodePort"), _SET


def _with_empty_fields(value: Any, schema: Schema) -> Any:
    """Go writes a list or a map without `omitempty` as null or as empty, and a prediction keeps neither."""
    if type(value) is list:
        return [_with_empty_fields(item, schema.items) for item in value]
    if type(value) is not dict or not (fields := schema.fields):
        return value
    return _always_written(schema) | {
        name: _with_empty_fields(item, fields[name])
        if type(item) in (dict, list) and name in fields
        else item
        for name, item in value.items()
    }


@lru_cache(maxsize=1024)
def _always_written(schema: Schema) -> dict[str, Any]:
    written = ((name, child) for name, child in schema.fields.items() if child.zero == "written")
    return {name: _EMPTY for name, child in written if child.type == "array" or child.values}


def _with_stand_in(value: Any, path: Path) -> Any:
    if not path:
        return _STAND_IN
    step = path[0]
    if type(value) is dict:
        absent = Unknown(_STAND_IN.what, present=False)
        return value | {step: _with_stand_in(value[step], path[1:]) if step in value else absent}
    if type(value) is list and isinstance(step, int) and step < len(value):
        return [*value[:step], _with_stand_in(value[step], path[1:]), *value[step + 1 :]]
    return value if type(value) is Unknown else _STAND_IN
