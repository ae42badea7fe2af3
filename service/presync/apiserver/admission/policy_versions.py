"""An object in another version of its API, for a policy or a webhook that names only that version."""

from typing import Any

from presync.apiserver.admission.plugin import AdmissionState
from presync.apiserver.cel.values import PartialMap, Unknown
from presync.model import kinds
from presync.model.catalog import Resource
from presync.model.objects import Key, Obj, dig, dig_map, dig_maps

_SHARED = ("scaleTargetRef", "minReplicas", "maxReplicas")
_CPU_TARGET = "targetCPUUtilizationPercentage"


def converted(obj: Any, resource: Resource, state: AdmissionState) -> Any:
    """`obj` as `resource` serves it, with an `Unknown` for what presync cannot convert."""
    if type(obj) is not dict or obj["apiVersion"] == resource.api_version:
        return obj
    unknown = Unknown(f"the object as {resource.api_version} has it")
    head = {"apiVersion": resource.api_version, "kind": resource.kind}
    if resource.group_kind == kinds.AUTOSCALER and type(obj.get("spec")) is dict:
        # Version 1 keeps in annotations what it has no field for.
        own = dig_map(obj, "metadata", "annotations").items()
        kept = {key: value for key, value in own if not key.startswith("autoscaling.alpha.kubernetes.io/")}
        annotations = PartialMap(kept, unknown) if kept else Unknown(unknown.what, present=False)
        spec = {name: obj["spec"][name] for name in _SHARED if name in obj["spec"]}
        if resource.api_version == "autoscaling/v1":
            spec |= _cpu_target(obj["spec"], unknown)
        else:
            spec |= {"metrics": unknown, "behavior": Unknown(unknown.what, present=False)}
        metadata = obj["metadata"] | {"annotations": annotations}
        return head | {"metadata": metadata, "spec": spec, "status": unknown}
    if _differs_only_in_name(obj["apiVersion"], resource, state):
        return obj | head
    # A conversion webhook may change labels and annotations too.
    unsure = dict.fromkeys(("labels", "annotations"), Unknown(unknown.what, present=False))
    return PartialMap(head | {"metadata": obj["metadata"] | unsure}, unknown)


def _cpu_target(spec: Obj, unknown: Unknown) -> Obj:
    """As `Convert_autoscaling_HorizontalPodAutoscalerSpec_To_v1_HorizontalPodAutoscalerSpec`."""
    if _holds_unknown(spec.get("metrics")):
        return {_CPU_TARGET: Unknown(unknown.what, present=False)}
    for metric in dig_maps(spec, "metrics"):
        target = dig(metric, "resource", "target", "averageUtilization")
        if metric.get("type") == "Resource" and dig(metric, "resource", "name") == "cpu" and target:
            return {_CPU_TARGET: target}
    return {}


def _holds_unknown(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_unknown, value.values() if isinstance(value, dict) else value))
    return type(value) is Unknown


def _differs_only_in_name(api_version: str, resource: Resource, state: AdmissionState) -> bool:
    """Whether both are versions of a CRD that have the same schema, and no webhook between them."""
    crd = state.get(Key(*kinds.CRD, "", f"{resource.plural}.{resource.group_kind.group}"))
    names = [each.rpartition("/")[2] for each in (api_version, resource.api_version)]
    schemas = [each.get("schema") for each in dig_maps(crd, "spec", "versions") if each.get("name") in names]
    is_plain = dig(crd, "spec", "conversion", "strategy") != "Webhook"
    return is_plain and len(schemas) == 2 and schemas[0] == schemas[1]
