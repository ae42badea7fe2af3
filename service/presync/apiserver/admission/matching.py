"""Which requests a webhook's or a policy's rules and selectors match."""

from presync.model.catalog import Resource
from presync.model.objects import Obj
from presync.model.selectors import Selector


def covers(rule: Obj, resource: Resource, operations: set[str]) -> bool:
    """Whether one rule matches any of these operations, as `rules.Matcher.Matches` in k8s.io/apiserver."""

    def names(field: str, *wanted: str) -> bool:
        listed = rule.get(field)
        return isinstance(listed, list) and any(name in listed for name in ("*", *wanted))

    return (
        names("apiGroups", resource.group_kind.group)
        and names("resources", resource.plural, "*/*")
        and names("operations", *operations)
        and rule.get("scope") != ("Cluster" if resource.namespaced else "Namespaced")
    )


def selects(filters: Obj, field: str, label_sets: list[Obj]) -> bool:
    """Whether the selector under `field` matches any of these label sets. An absent one matches all."""
    selector = Selector.parse(filters.get(field) or {})
    return selector is None or any(selector.matches(labels) for labels in label_sets)
