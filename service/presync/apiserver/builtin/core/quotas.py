"""ResourceQuotas. See `ValidateResourceQuotaSpec` in pkg/apis/core/validation."""

from collections.abc import Sequence

from presync.apiserver.builtin import checks, fields
from presync.apiserver.builtin.core import resource_names
from presync.apiserver.refusals import Refusals, immutable, invalid
from presync.apiserver.write import KindRules, Write
from presync.model.objects import GroupKind, Obj, dig
from presync.model.paths import Path

_SPEC = ("spec",)
_OF_PODS = ("pods", "cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
#: For each scope, the standard resources that it can limit.
_SCOPES = {
    "Terminating": _OF_PODS,
    "NotTerminating": _OF_PODS,
    "BestEffort": ("pods",),
    "NotBestEffort": _OF_PODS,
    "PriorityClass": _OF_PODS,
    "CrossNamespacePodAffinity": _OF_PODS,
    "VolumeAttributesClass": ("persistentvolumeclaims", "requests.storage"),
}
_WITH_VALUES = ("PriorityClass", "VolumeAttributesClass")


def amounts(resources: Obj, path: Path) -> Refusals:
    """`ValidateResourceQuantityValue`."""
    for name, value in resources.items():
        yield from fields.nonnegative_quantity(resources, path, name)
        if resource_names.is_counted(name) and (fields.amount(resources, name) or 0) % 1:
            yield invalid((*path, name), "it must be a whole number", value)


def _validate(write: Write) -> Refusals:
    spec = write.new["spec"]
    if spec == write.old.get("spec"):
        return
    hard = spec.get("hard", {})
    for name in hard:
        yield from resource_names.of_quota(name, (*_SPEC, "hard", name))
    yield from amounts(hard, (*_SPEC, "hard"))
    named = [(scope, (*_SPEC, "scopes", index)) for index, scope in enumerate(spec.get("scopes", ()))]
    yield from _scopes(write, named, hard)
    expressions = fields.items(spec.get("scopeSelector", {}), (*_SPEC, "scopeSelector"), "matchExpressions")
    yield from _scopes(write, [(each["scopeName"], (*path, "scopeName")) for each, path in expressions], hard)


def _scopes(write: Write, scopes: Sequence[tuple[str, Path]], hard: Obj) -> Refusals:
    known = [scope for scope in _SCOPES if scope != "VolumeAttributesClass" or write.version >= (1, 33)]
    for scope, path in scopes:
        if scope not in known:
            yield invalid(path, f"it must be one of {', '.join(known)}", scope)
            continue
        for name in hard:
            if resource_names.is_standard_in_quota(name) and name not in _SCOPES[scope]:
                yield invalid(path, f"this scope cannot limit {name}", scope)
        if any(scope == f"Not{other}" for other, _ in scopes):
            yield invalid(path, f"it contradicts the scope {scope.removeprefix('Not')}", scope)


def _scope_requirement(requirement: Obj, path: Path) -> Refusals:
    scope, operator = requirement["scopeName"], requirement["operator"]
    yield from fields.choice(requirement, path, "operator", ("In", "NotIn", "Exists", "DoesNotExist"))
    if scope in _SCOPES and scope not in _WITH_VALUES and operator != "Exists":
        yield invalid((*path, "operator"), f"it must be Exists for the scope {scope}", operator)
    elif operator in ("In", "NotIn"):
        yield from checks.required(requirement, path, "values")
    elif operator in ("Exists", "DoesNotExist"):
        yield from checks.forbidden(requirement, path, "values", f"with the operator {operator}")


def _transition(write: Write) -> Refusals:
    old, new = dig(write.old, "spec", "scopes"), dig(write.new, "spec", "scopes")
    if set(old or ()) != set(new or ()):
        yield immutable(("spec", "scopes"), "spec.scopes is immutable", old, new)


RULES = {GroupKind("", "ResourceQuota"): KindRules(validate=_validate, transition=_transition)}

CHECKS: dict[str, checks.Check] = {"core.v1.ScopedResourceSelectorRequirement": _scope_requirement}
