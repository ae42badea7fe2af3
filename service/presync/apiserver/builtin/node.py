"""RuntimeClasses. See `ValidateRuntimeClass` in pkg/apis/node/validation."""

from presync.apiserver.builtin import checks, fields
from presync.apiserver.builtin.core import quotas, resource_names
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import immutable_fields
from presync.model.objects import GroupKind, Obj
from presync.model.paths import Path
from presync.model.quantity import Quantity


def _overhead(overhead: Obj, path: Path) -> Refusals:
    resources, path = overhead.get("podFixed", {}), (*path, "podFixed")
    yield from quotas.amounts(resources, path)
    for name in resources:
        yield from resource_names.of_container(name, (*path, name))
        if not name.startswith("hugepages-"):
            continue
        if not resources.keys() & {"cpu", "memory"}:
            yield invalid((*path, name), "huge pages need cpu or memory beside them", resources[name])
        page = Quantity.parse(name.removeprefix("hugepages-"))
        if page is None or page.amount <= 0 or (fields.amount(resources, name) or 0) % page.amount:
            yield invalid((*path, name), "it must be a whole number of pages", resources[name])


def _scheduling(scheduling: Obj, path: Path) -> Refusals:
    yield from checks.labels(scheduling.get("nodeSelector", {}), (*path, "nodeSelector"))
    seen = set()
    for toleration, where in fields.items(scheduling, path, "tolerations"):
        if toleration.get("operator") in ("Lt", "Gt"):
            yield from fields.choice(toleration, where, "operator", ("Equal", "Exists"))
        identity = tuple(toleration.get(name) for name in ("key", "operator", "value", "effect"))
        if identity in seen:
            yield invalid(where, "an earlier toleration is the same", toleration)
        seen.add(identity)


RULES = {GroupKind("node.k8s.io", "RuntimeClass"): immutable_fields("handler")}

CHECKS: dict[str, checks.Check] = {"node.v1.Overhead": _overhead, "node.v1.Scheduling": _scheduling}
REQUIRED = {"node.v1.RuntimeClass": ("handler",)}
SYNTAX = {"node.v1.RuntimeClass": {"handler": checks.DNS_LABEL}}
