"""The rules of every API group, gathered by kind and by Go type."""

from typing import Any

from presync.apiserver.builtin import (
    admission_policies,
    admissionregistration,
    apiextensions,
    apiregistration,
    apps,
    autoscaling,
    batch,
    checks,
    coordination,
    discovery,
    flowcontrol,
    ingresses,
    job_policies,
    metadata,
    networking,
    node,
    policy,
    rbac,
    resource,
    scheduling,
    stateful_sets,
    storage,
)
from presync.apiserver.builtin.core import (
    claims,
    config,
    endpoints,
    limit_ranges,
    namespaces,
    nodes,
    persistent_sources,
    pod_spec,
    pods,
    quotas,
    services,
    volumes,
)
from presync.apiserver.write import KindRules
from presync.model.objects import GroupKind

_CORE = (claims, config, namespaces, nodes, *pod_spec.PARTS, pods, quotas, services)
_MODULES = (
    *_CORE,
    *(endpoints, limit_ranges, persistent_sources, volumes),
    admissionregistration,
    admission_policies,  # It extends the rules of the module before it.
    apiextensions,
    apiregistration,
    apps,
    autoscaling,
    batch,
    coordination,
    discovery,
    flowcontrol,
    ingresses,
    job_policies,
    metadata,
    networking,
    node,
    policy,
    rbac,
    resource,
    scheduling,
    stateful_sets,
    storage,
)


def gathered(table: str) -> dict[str, Any]:
    """The rows of every module that has a table of this name. Each Go type has its row in one module."""
    return {name: row for module in _MODULES for name, row in getattr(module, table, {}).items()}


#: What the server does with a whole object of a kind. Each module may list some as its own `RULES`.
RULES: dict[GroupKind, KindRules] = {
    kind: rules for module in _MODULES for kind, rules in getattr(module, "RULES", {}).items()
}
#: What must hold of a Go type, wherever it occurs. Each module may list some as its own `CHECKS`.
CHECKS: dict[str, checks.Check] = {
    name: check for module in _MODULES for name, check in getattr(module, "CHECKS", {}).items()
}
