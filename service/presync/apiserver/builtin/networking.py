"""networking.k8s.io. See pkg/apis/networking/validation."""

from presync.apiserver.builtin import checks
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import immutable_fields
from presync.model.objects import GroupKind, Obj
from presync.model.paths import Path

_GROUP = "networking.k8s.io"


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


RULES = {
    GroupKind(_GROUP, "IngressClass"): immutable_fields("spec.controller"),
    GroupKind(_GROUP, "IPAddress"): immutable_fields("spec.parentRef"),
}

CHECKS: dict[str, checks.Check] = {
    "networking.v1.IngressSpec": _ingress,
    "networking.v1.IngressRule": _ingress_rule,
    "networking.v1.HTTPIngressPath": _ingress_path,
    "networking.v1.IngressBackend": _backend,
}
