"""APIServices. See `ValidateAPIService` in kube-aggregator's pkg/apis/apiregistration/validation."""

from presync.apiserver.builtin import checks, fields
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write
from presync.model.objects import GroupKind, name_of

_SPEC = ("spec",)


def _validate(write: Write) -> Refusals:
    spec = write.new["spec"]
    group, version = spec.get("group", ""), spec.get("version", "")
    if name_of(write.new) != f"{version}.{group}":
        detail = "it must be spec.version, a dot and spec.group"
        yield invalid(("metadata", "name"), detail, name_of(write.new))
    if version != "v1":
        yield from checks.required(spec, _SPEC, "group", "version")
    yield from fields.syntax(spec, _SPEC, "group", checks.SUBDOMAIN)
    yield from fields.syntax(spec, _SPEC, "version", checks.SERVICE_NAME)
    yield from fields.within(spec, _SPEC, "groupPriorityMinimum", 1, 20_000)
    yield from fields.within(spec, _SPEC, "versionPriority", 1, 1000)
    if "service" in spec:
        yield from checks.required(spec["service"], (*_SPEC, "service"), "namespace", "name")
        yield from fields.port(spec["service"], (*_SPEC, "service"), "port")
        if spec.get("caBundle"):
            yield from checks.forbidden(spec, _SPEC, "insecureSkipTLSVerify", "together with a caBundle")
    else:
        for name in ("caBundle", "insecureSkipTLSVerify"):
            if spec.get(name):
                yield invalid((*_SPEC, name), "it may not be set without a service")


RULES = {GroupKind("apiregistration.k8s.io", "APIService"): KindRules(validate=_validate)}
