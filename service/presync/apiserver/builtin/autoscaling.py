"""HorizontalPodAutoscalers. See `validateHorizontalPodAutoscalerSpec` in pkg/apis/autoscaling/validation."""

from presync.apiserver.builtin import checks, fields
from presync.apiserver.builtin.core import resource_names
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write
from presync.model import kinds
from presync.model.kinds import AUTOSCALER
from presync.model.objects import Obj, annotations_of, dig, dig_map, namespace_of
from presync.model.paths import Path
from presync.state.base import Query

_SPEC = ("spec",)
_SOURCES = {
    "Resource": "resource",
    "ContainerResource": "containerResource",
    "Pods": "pods",
    "Object": "object",
    "External": "external",
}
#: Where autoscaling/v1 keeps what only v2 has fields for.
_V1_METRICS = "autoscaling.alpha.kubernetes.io/metrics"
_V1_BEHAVIOR = "autoscaling.alpha.kubernetes.io/behavior"
_TOLERANCES = [("spec", "behavior", direction, "tolerance") for direction in ("scaleUp", "scaleDown")]


def _prepare(write: Write) -> None:
    is_v1, target = write.new["apiVersion"] == "autoscaling/v1", "targetCPUUtilizationPercentage"
    if is_v1 and target not in write.new["spec"] and _V1_METRICS not in annotations_of(write.new):
        write.put(("spec", target), 80)
    if write.version < (1, 35) and all(dig(write.old, *path) is None for path in _TOLERANCES):
        for path in _TOLERANCES:
            if dig(write.new, *path) is not None:
                write.put(path, None)


def _validate(write: Write) -> Refusals:
    spec, old = write.new["spec"], write.old.get("spec", {})
    annotations, live_annotations = annotations_of(write.new), annotations_of(write.old)
    is_v1 = write.new["apiVersion"] == "autoscaling/v1"
    for name in (_V1_METRICS, _V1_BEHAVIOR):
        if is_v1 and name in annotations and annotations[name] != live_annotations.get(name):
            write.unchecked.append(f"presync does not validate the annotation {name}")
    if spec == old:
        return
    yield from _replicas(write, has_hidden_metrics=is_v1 and _V1_METRICS in annotations)
    yield from fields.within(spec, _SPEC, "targetCPUUtilizationPercentage", 1)
    for path in _TOLERANCES:
        yield from fields.nonnegative_quantity(dig_map(write.new, *path[:-1]), path[:-1], path[-1])
    if write.version >= (1, 34):
        yield from _target_version(spec["scaleTargetRef"], old.get("scaleTargetRef"))
        if not any(_described_versions(old)):
            yield from _described_versions(spec)


def _replicas(write: Write, *, has_hidden_metrics: bool) -> Refusals:
    spec = write.new["spec"]
    lowest = 0 if write.version >= (1, 37) or dig(write.old, "spec", "minReplicas") == 0 else 1
    if spec["minReplicas"] != 0 or not lowest:
        yield from fields.within(spec, _SPEC, "minReplicas", lowest)
    elif not _scales_to_zero(write):
        yield invalid(
            (*_SPEC, "minReplicas"), "it must be at least 1 without the feature gate HPAScaleToZero", 0
        )
    if spec["maxReplicas"] < max(1, spec["minReplicas"]):
        detail = "it must be at least 1, and at least minReplicas"
        yield invalid((*_SPEC, "maxReplicas"), detail, spec["maxReplicas"])
    needs_no_pods = any(metric["type"] in ("Object", "External") for metric in spec.get("metrics", ()))
    if spec["minReplicas"] == 0 and not (needs_no_pods or has_hidden_metrics):
        yield invalid((*_SPEC, "minReplicas"), "scaling to 0 needs an Object or External metric", 0)


def _scales_to_zero(write: Write) -> bool:
    """Another autoscaler at 0 shows that the feature gate is on."""
    reader = write.around.reader
    queries = (Query(AUTOSCALER, namespace) for namespace in (namespace_of(write.new), ""))
    others = (each for query in queries if reader.may_read(query) for each in reader.find(query))
    return any(dig(each, "spec", "minReplicas") == 0 for each in others)


def _target_version(target: Obj, old: Obj | None) -> Refusals:
    if old is not None and all(target.get(name) == old.get(name) for name in ("apiVersion", "kind")):
        return
    text = target.get("apiVersion", "")
    has_group = text.find("/") > 0 or target["kind"] == "ReplicationController"
    if text.count("/") > 1 or not has_group:
        detail = "it must be a group and a version, such as apps/v1"
        yield invalid((*_SPEC, "scaleTargetRef", "apiVersion"), detail, target.get("apiVersion"))


def _described_versions(spec: Obj) -> Refusals:
    field = ("object", "describedObject", "apiVersion")
    for metric, path in fields.items(spec, _SPEC, "metrics"):
        if (text := dig(metric, *field) or "").count("/") > 1:
            yield invalid((*path, *field), "it must be a version, after an optional group and /", text)


def _metric(metric: Obj, path: Path) -> Refusals:
    yield from fields.only_member(metric, path, "type", _SOURCES)
    for name in filter(metric.get, _SOURCES.values()):
        source, where = metric[name], (*path, name)
        target, at = source["target"], (*where, "target")
        if name == "pods":
            yield from checks.required(target, at, "averageValue")
        elif name == "external":
            yield from checks.exactly_one(target, at, ("value", "averageValue"))
        elif name != "object":
            yield from checks.exactly_one(target, at, ("averageUtilization", "averageValue"))
        elif "value" not in target and "averageValue" not in target:
            yield invalid(at, "it needs one of value, averageValue")
        if name == "containerResource" and source["name"]:
            yield from resource_names.of_container(source["name"], (*where, "name"))


def _metric_target(target: Obj, path: Path) -> Refusals:
    yield from fields.choice(target, path, "type", ("Utilization", "Value", "AverageValue"))
    yield from fields.within(target, path, "averageUtilization", 1)
    for name in ("value", "averageValue"):
        yield from fields.positive_quantity(target, path, name)


def _scaling_rules(rules: Obj, path: Path) -> Refusals:
    yield from fields.within(rules, path, "stabilizationWindowSeconds", 0, 3600)
    yield from fields.choice(rules, path, "selectPolicy", ("Max", "Min", "Disabled"))


def _scaling_policy(policy: Obj, path: Path) -> Refusals:
    yield from fields.choice(policy, path, "type", ("Pods", "Percent"))
    yield from fields.within(policy, path, "value", 1)
    yield from fields.within(policy, path, "periodSeconds", 1, 1800)


RULES = {kinds.AUTOSCALER: KindRules(_prepare, _validate)}

CHECKS: dict[str, checks.Check] = {
    "autoscaling.v2.MetricSpec": _metric,
    "autoscaling.v2.MetricTarget": _metric_target,
    "autoscaling.v2.HPAScalingRules": _scaling_rules,
    "autoscaling.v2.HPAScalingPolicy": _scaling_policy,
}
_REFERENCES = ("autoscaling.v1.CrossVersionObjectReference", "autoscaling.v2.CrossVersionObjectReference")
REQUIRED = {
    **dict.fromkeys(_REFERENCES, ("kind", "name")),
    "autoscaling.v2.MetricIdentifier": ("name",),
    "autoscaling.v2.ResourceMetricSource": ("name",),
    "autoscaling.v2.ContainerResourceMetricSource": ("name", "container"),
}
SYNTAX = {
    **{name: {"kind": fields.REFERENCE, "name": fields.REFERENCE} for name in _REFERENCES},
    "autoscaling.v2.MetricIdentifier": {"name": fields.REFERENCE},
    "autoscaling.v2.ContainerResourceMetricSource": {"container": checks.DNS_LABEL},
}
