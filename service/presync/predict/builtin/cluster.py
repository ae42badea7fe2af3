"""The kinds with a rule or two each: access, networking, scheduling, quotas and CRDs."""

from presync.model import kinds
from presync.model.objects import GroupKind, Obj, dig, dig_maps, name_of
from presync.model.paths import Path
from presync.predict.builtin import checks
from presync.predict.refusals import Refusals, immutable, invalid
from presync.predict.write import KindRules, Write, frozen

_RBAC = "rbac.authorization.k8s.io"
_NETWORKING = "networking.k8s.io"
_HIGHEST_USER_PRIORITY = 1_000_000_000


def _prepare_namespace(write: Write) -> None:
    write.put(("spec",), write.old.get("spec", {"finalizers": ["kubernetes"]}))


def _validate_cluster_binding(write: Write) -> Refusals:
    if write.new["roleRef"]["kind"] == "Role":
        yield invalid(("roleRef", "kind"), "it must be ClusterRole", "Role")
    for index, subject in enumerate(write.new.get("subjects", ())):
        if subject["kind"] == "ServiceAccount":
            yield from checks.required(subject, ("subjects", index), "namespace")


def _policy_rule(rule: Obj, path: Path) -> Refusals:
    if "nonResourceURLs" in rule:
        yield from checks.forbidden(rule, path, "resources", "together with nonResourceURLs")
    else:
        yield from checks.required(rule, path, "apiGroups", "resources")


def _validate_priority(write: Write) -> Refusals:
    if write.new["value"] > _HIGHEST_USER_PRIORITY and not name_of(write.new).startswith("system-"):
        yield invalid(("value",), f"it may not be above {_HIGHEST_USER_PRIORITY:,}", write.new["value"])


def _quota_transition(write: Write) -> Refusals:
    old, new = dig(write.old, "spec", "scopes"), dig(write.new, "spec", "scopes")
    if set(old or ()) != set(new or ()):
        yield immutable(("spec", "scopes"), "spec.scopes is immutable", old, new)


def _node_transition(write: Write) -> Refusals:
    for name in ("providerID", "podCIDRs"):
        if name in write.old["spec"]:
            yield from write.frozen("spec", name, detail=f"spec.{name} is immutable once set")


def _budget(spec: Obj, path: Path) -> Refusals:
    yield from checks.at_most_one(spec, path, ("minAvailable", "maxUnavailable"))
    yield from checks.count_or_percentage(spec, path, "minAvailable")
    yield from checks.count_or_percentage(spec, path, "maxUnavailable")


def _autoscaler(spec: Obj, path: Path) -> Refusals:
    if spec["maxReplicas"] < max(1, spec["minReplicas"]):
        yield invalid(
            (*path, "maxReplicas"), "it must be at least 1, and at least minReplicas", spec["maxReplicas"]
        )


def _ingress(spec: Obj, path: Path) -> Refusals:
    if "defaultBackend" not in spec and "rules" not in spec:
        yield invalid(path, "it needs a defaultBackend or rules")


def _ingress_rule(rule: Obj, path: Path) -> Refusals:
    if host := rule.get("host"):
        yield from checks.SUBDOMAIN.check(host.removeprefix("*."), (*path, "host"))


def _ingress_path(route: Obj, path: Path) -> Refusals:
    if route.get("pathType") in ("Exact", "Prefix") and not route.get("path", "").startswith("/"):
        yield invalid((*path, "path"), "it must start with /", route.get("path"))


def _backend(backend: Obj, path: Path) -> Refusals:
    yield from checks.exactly_one(backend, path, ("service", "resource"))
    if "service" in backend and "resource" not in backend:
        yield from checks.exactly_one(
            backend["service"]["port"], (*path, "service", "port"), ("name", "number")
        )


def _webhook_client(config: Obj, path: Path) -> Refusals:
    return checks.exactly_one(config, path, ("url", "service"))


def _validate_crd(write: Write) -> Refusals:
    spec, versions = write.new["spec"], dig_maps(write.new, "spec", "versions")
    yield from checks.required(spec["names"], ("spec", "names"), "plural", "kind")
    if not write.old and name_of(write.new) != (wanted := f"{spec['names']['plural']}.{spec['group']}"):
        yield invalid(("metadata", "name"), f"it must be {wanted}", name_of(write.new))
    yield from checks.unique(versions, ("spec", "versions"), "name")
    if sum(version["storage"] for version in versions) != 1:
        yield invalid(("spec", "versions"), "exactly one version must have storage: true")
    for index, version in enumerate(versions):
        if dig(version, "schema", "openAPIV3Schema") is None:
            yield invalid(("spec", "versions", index, "schema", "openAPIV3Schema"), "it is required")
    if spec["conversion"]["strategy"] != "Webhook":
        path = ("spec", "conversion")
        yield from checks.forbidden(spec["conversion"], path, "webhook", "unless the strategy is Webhook")


def _crd_transition(write: Write) -> Refusals:
    yield from frozen("spec.group", "spec.names.plural")(write)
    conditions = {
        each.get("type"): each.get("status") for each in dig_maps(write.old, "status", "conditions")
    }
    if conditions.get("Established", "True") == "True":
        yield from frozen("spec.scope", "spec.names.kind")(write)
    old, new = (
        [each["name"] for each in dig_maps(obj, "spec", "versions")] for obj in (write.old, write.new)
    )
    storage = [each["name"] for each in dig_maps(write.old, "spec", "versions") if each["storage"]]
    stored = dig(write.old, "status", "storedVersions") or storage
    if dropped := [name for name in stored if name not in new]:
        detail = f"objects may still be stored as {', '.join(dropped)}, which status.storedVersions lists"
        yield immutable(("spec", "versions"), detail, old, new)


def _only(*fields: str) -> KindRules:
    return KindRules(transition=frozen(*fields))


RULES = {
    kinds.NAMESPACE: KindRules(prepare=_prepare_namespace),
    kinds.CRD: KindRules(validate=_validate_crd, transition=_crd_transition),
    GroupKind("", "Node"): KindRules(transition=_node_transition),
    GroupKind("", "ResourceQuota"): KindRules(transition=_quota_transition),
    GroupKind(_RBAC, "RoleBinding"): _only("roleRef"),
    GroupKind(_RBAC, "ClusterRoleBinding"): KindRules(
        validate=_validate_cluster_binding, transition=frozen("roleRef")
    ),
    GroupKind("scheduling.k8s.io", "PriorityClass"): KindRules(
        validate=_validate_priority, transition=frozen("value", "preemptionPolicy")
    ),
    GroupKind("node.k8s.io", "RuntimeClass"): _only("handler"),
    GroupKind(_NETWORKING, "IngressClass"): _only("spec.controller"),
    GroupKind(_NETWORKING, "IPAddress"): _only("spec.parentRef"),
    GroupKind("discovery.k8s.io", "EndpointSlice"): _only("addressType"),
    GroupKind("resource.k8s.io", "ResourceClaim"): _only("spec"),
    GroupKind("resource.k8s.io", "ResourceClaimTemplate"): _only("spec"),
    GroupKind("resource.k8s.io", "ResourceSlice"): _only("spec.driver", "spec.nodeName", "spec.pool.name"),
}

CHECKS: dict[str, checks.Check] = {
    "rbac.v1.PolicyRule": _policy_rule,
    "policy.v1.PodDisruptionBudgetSpec": _budget,
    "autoscaling.v1.HorizontalPodAutoscalerSpec": _autoscaler,
    "autoscaling.v2.HorizontalPodAutoscalerSpec": _autoscaler,
    "networking.v1.IngressSpec": _ingress,
    "networking.v1.IngressRule": _ingress_rule,
    "networking.v1.HTTPIngressPath": _ingress_path,
    "networking.v1.IngressBackend": _backend,
    "admissionregistration.v1.WebhookClientConfig": _webhook_client,
    "apiextensions.v1.WebhookClientConfig": _webhook_client,
}
