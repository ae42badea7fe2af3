"""Ingresses and IngressClasses. See `ValidateIngressSpec` in pkg/apis/networking/validation."""

from collections.abc import Iterator

from presync.apiserver.builtin import checks, fields, ips
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write, frozen
from presync.model.objects import GroupKind, Obj, annotations_of, dig
from presync.model.paths import Path

_GROUP = "networking.k8s.io"
_SPEC = ("spec",)
_CLASS_ANNOTATION = "kubernetes.io/ingress.class"
_HOST = checks.Syntax(
    rf"(?:\*\.)?{checks.SUBDOMAIN.pattern}", 253, f"{checks.SUBDOMAIN.wanted}, after an optional *."
)
_CONTROLLER = checks.Syntax(
    rf"{checks.SUBDOMAIN.pattern}/[-A-Za-z0-9/._~%!$&'()*+,;=:]+",
    250,
    "a domain and a path, such as example.com/ingress, of at most 250 characters",
)


def _validate_ingress(write: Write) -> Refusals:
    spec, old = write.new["spec"], write.old.get("spec", {})
    annotated = annotations_of(write.new).get(_CLASS_ANNOTATION)
    if not write.old and annotated is not None and spec.get("ingressClassName", annotated) != annotated:
        where = ("metadata", "annotations", _CLASS_ANNOTATION)
        yield invalid(where, "it must be the same as spec.ingressClassName", annotated)
    if write.old and spec == old:
        return
    if "defaultBackend" not in spec and "rules" not in spec:
        yield invalid(_SPEC, "it needs a defaultBackend or rules")
    yield from fields.syntax(spec, _SPEC, "ingressClassName", checks.SUBDOMAIN)
    relaxed = write.version >= (1, 36) or any(name[:1].isdigit() for name in _service_names(old))
    service_name = checks.DNS_LABEL if relaxed else checks.SERVICE_NAME
    if "defaultBackend" in spec:
        yield from _backend(spec["defaultBackend"], (*_SPEC, "defaultBackend"), service_name)
    # A live Ingress with a fault in a wildcard rule or a Secret's name may have any such fault.
    skips_wildcards = any(
        _is_wildcard(rule) and any(_http(rule, (), checks.SERVICE_NAME)) for rule in old.get("rules", ())
    )
    for rule, path in fields.items(spec, _SPEC, "rules"):
        yield from _host(rule, path)
        if not (skips_wildcards and _is_wildcard(rule)):
            yield from _http(rule, path, service_name)
    if not any(_secret_names(old)):
        yield from _secret_names(spec)


def _service_names(spec: Obj) -> Iterator[str]:
    yield dig(spec, "defaultBackend", "service", "name") or ""
    for rule in spec.get("rules", ()):
        for route in dig(rule, "http", "paths") or ():
            yield dig(route, "backend", "service", "name") or ""


def _is_wildcard(rule: Obj) -> bool:
    return "*" in rule.get("host", "")


def _host(rule: Obj, path: Path) -> Refusals:
    yield from fields.syntax(rule, path, "host", _HOST)
    if rule.get("host", "")[:1].isdigit() and ips.parse_address(rule["host"]):
        yield invalid((*path, "host"), "it must be a DNS name, not an IP address", rule["host"])


def _http(rule: Obj, path: Path, service_name: checks.Syntax) -> Refusals:
    if "http" not in rule:
        return
    yield from checks.required(rule["http"], (*path, "http"), "paths")
    for route, where in fields.items(rule["http"], (*path, "http"), "paths"):
        yield from _route(route, where)
        yield from _backend(route["backend"], (*where, "backend"), service_name)


def _route(route: Obj, path: Path) -> Refusals:
    yield from checks.required(route, path, "pathType")
    yield from fields.choice(route, path, "pathType", ("Exact", "Prefix", "ImplementationSpecific"))
    text, is_literal = route.get("path", ""), route.get("pathType") in ("Exact", "Prefix")
    if (text or is_literal) and not text.startswith("/"):
        yield invalid((*path, "path"), "it must start with /", route.get("path"))
    elif is_literal and (
        any(part in text for part in ("//", "/./", "/../", "%2f", "%2F")) or text.endswith(("/..", "/."))
    ):
        yield invalid((*path, "path"), "it may not hold //, %2F, or . or .. as a segment", text)


def _backend(backend: Obj, path: Path, service_name: checks.Syntax) -> Refusals:
    yield from checks.exactly_one(backend, path, ("service", "resource"))
    if "resource" in backend:
        yield from _reference(backend["resource"], (*path, "resource"))
    elif "service" in backend:
        service, path = backend["service"], (*path, "service")
        yield from checks.required(service, path, "name")
        yield from fields.syntax(service, path, "name", service_name)
        yield from checks.exactly_one(service["port"], (*path, "port"), ("name", "number"))
        for name in ("name", "number"):
            yield from fields.port(service["port"], (*path, "port"), name)


def _reference(reference: Obj, path: Path) -> Refusals:
    yield from checks.required(reference, path, "kind", "name")
    yield from fields.syntax(reference, path, "apiGroup", checks.SUBDOMAIN)
    for name in ("kind", "name"):
        yield from fields.syntax(reference, path, name, fields.REFERENCE)


def _secret_names(spec: Obj) -> Refusals:
    for tls, path in fields.items(spec, _SPEC, "tls"):
        yield from fields.syntax(tls, path, "secretName", checks.SUBDOMAIN)


def _tls(tls: Obj, path: Path) -> Refusals:
    for index, host in enumerate(tls.get("hosts", ())):
        yield from _HOST.check(host, (*path, "hosts", index))


def _class_parameters(reference: Obj, path: Path) -> Refusals:
    yield from _reference(reference, path)
    yield from fields.choice(reference, path, "scope", ("Cluster", "Namespace"))
    if reference["scope"] == "Namespace":
        yield from checks.required(reference, path, "namespace")
        yield from fields.syntax(reference, path, "namespace", checks.DNS_LABEL)
    elif reference["scope"] == "Cluster":
        yield from checks.forbidden(reference, path, "namespace", "when the scope is Cluster")


RULES = {
    GroupKind(_GROUP, "Ingress"): KindRules(validate=_validate_ingress),
    GroupKind(_GROUP, "IngressClass"): KindRules(transition=frozen("spec.controller")),
}

CHECKS: dict[str, checks.Check] = {
    "networking.v1.IngressTLS": _tls,
    "networking.v1.IngressClassParametersReference": _class_parameters,
}
REQUIRED = {"networking.v1.IngressClassSpec": ("controller",)}
SYNTAX = {"networking.v1.IngressClassSpec": {"controller": _CONTROLLER}}
