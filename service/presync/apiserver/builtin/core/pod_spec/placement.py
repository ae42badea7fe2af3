"""Where and when a Pod may run: affinity, tolerations, topology spread, gates and classes."""

from collections import Counter
from collections.abc import Iterator

from presync.apiserver.builtin import checks, fields, metadata
from presync.apiserver.builtin.core.pod_spec.context import PodWrite
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj, dig, dig_map
from presync.model.paths import Path

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_SPREAD = "topologySpreadConstraints"


def validate(pod: PodWrite) -> Refusals:
    spec, path = pod.spec, pod.path
    yield from checks.labels(spec.get("nodeSelector", {}), (*path, "nodeSelector"))
    yield from checks.unique(spec.get("schedulingGates", []), (*path, "schedulingGates"), "name")
    yield from fields.within(spec, path, "activeDeadlineSeconds", 1, checks.LARGEST_INT32)
    if "runtimeClassName" in spec:
        yield from checks.SUBDOMAIN.check(spec["runtimeClassName"], (*path, "runtimeClassName"))
    if "tolerations" in spec:
        yield from pod.unless_tolerated(_comparisons)
    if "affinity" in spec:
        if pod.minor >= 33:
            yield from pod.unless_tolerated(_node_label_values)
        for term, where in affinity_terms(spec, path):
            yield from _label_keys(term, where, merged=True)
    if _SPREAD in spec:
        yield from _spread_constraints(pod)


def affinity_terms(spec: Obj, path: Path) -> Iterator[tuple[Obj, Path]]:
    for name in ("podAffinity", "podAntiAffinity"):
        affinity, base = dig_map(spec, "affinity", name), (*path, "affinity", name)
        yield from fields.items(affinity, base, _REQUIRED)
        for weighted, where in fields.items(affinity, base, _PREFERRED):
            yield weighted["podAffinityTerm"], (*where, "podAffinityTerm")


def _comparisons(pod: PodWrite) -> Refusals:
    """What needs the gate TaintTolerationComparisonOperators."""
    for each, path in fields.items(pod.spec, pod.path, "tolerations"):
        if each.get("operator") in ("Lt", "Gt"):
            yield from fields.choice(each, path, "operator", ("Equal", "Exists"))


def _node_label_values(pod: PodWrite) -> Refusals:
    required = ("affinity", "nodeAffinity", _REQUIRED)
    for term, path in fields.items(dig_map(pod.spec, *required), (*pod.path, *required), "nodeSelectorTerms"):
        for expression, where in fields.items(term, path, "matchExpressions"):
            yield from checks.each(expression, where, "values", checks.LABEL_VALUE)


def _label_keys(term: Obj, path: Path, *, merged: bool) -> Refusals:
    """See ValidateMatchLabelKeysAndMismatchLabelKeys.

    Where the keys are `merged` into a Pod's selector, one mention there may be the server's own.
    """
    for name in ("matchLabelKeys", "mismatchLabelKeys"):
        yield from checks.each(term, path, name, checks.QUALIFIED_NAME)
        if "labelSelector" not in term:
            yield from checks.forbidden(term, path, name, "without a labelSelector")
    for index, key in enumerate(term.get("matchLabelKeys", ())):
        selector = term.get("labelSelector", {})
        mentions = Counter(selector.get("matchLabels", {}).keys())
        mentions.update(each["key"] for each in selector.get("matchExpressions", ()))
        if mentions[key] > merged:
            yield invalid((*path, "matchLabelKeys", index), "the labelSelector has this key too", key)
        elif key in term.get("mismatchLabelKeys", ()):
            yield invalid((*path, "matchLabelKeys", index), "mismatchLabelKeys has this key too", key)


def _spread_constraints(pod: PodWrite) -> Refusals:
    seen = set()
    for constraint, path in fields.items(pod.spec, pod.path, _SPREAD):
        if (pair := (constraint["topologyKey"], constraint["whenUnsatisfiable"])) in seen:
            detail = "an earlier constraint has the same topologyKey and whenUnsatisfiable"
            yield invalid((*path, "topologyKey"), detail, constraint["topologyKey"])
        seen.add(pair)
        yield from _label_keys(constraint, path, merged=pod.minor >= 34)


def toleration(toleration: Obj, path: Path) -> Refusals:
    """See ValidateTolerations."""
    operator = toleration.get("operator")
    if operator == "Exists":
        yield from checks.forbidden(toleration, path, "value", "with the operator Exists")
    elif "key" not in toleration:
        yield invalid((*path, "operator"), "it must be Exists when there is no key", operator)
    elif operator not in ("Lt", "Gt"):
        yield from fields.choice(toleration, path, "operator", ("Equal", "Exists"))
        yield from checks.LABEL_VALUE.check(toleration.get("value", ""), (*path, "value"))
    if "key" in toleration:
        yield from checks.QUALIFIED_NAME.check(toleration["key"], (*path, "key"))
    if toleration.get("effect") != "NoExecute":
        yield from checks.forbidden(toleration, path, "tolerationSeconds", "unless the effect is NoExecute")


def _node_requirement(expression: Obj, path: Path) -> Refusals:
    """See ValidateNodeSelectorRequirement and ValidateNodeFieldSelectorRequirement."""
    operator, values = expression["operator"], expression.get("values", ())
    is_field = path[-2] == "matchFields"
    if is_field:
        yield from fields.choice(expression, path, "key", ("metadata.name",))
        yield from fields.choice(expression, path, "operator", ("In", "NotIn"))
        yield from checks.each(expression, path, "values", checks.SUBDOMAIN)
    else:
        yield from checks.QUALIFIED_NAME.check(expression["key"], (*path, "key"))
    if not is_field and operator not in ("Gt", "Lt"):
        yield from metadata.requirement(expression, path)
    elif len(values) != 1:
        yield invalid((*path, "values"), "it must have exactly one value", values or None)


def _affinity_term(term: Obj, path: Path) -> Refusals:
    return checks.each(term, path, "namespaces", checks.DNS_LABEL)


def _spread(constraint: Obj, path: Path) -> Refusals:
    for name in ("maxSkew", "minDomains"):
        yield from fields.within(constraint, path, name, 1)
    if constraint["whenUnsatisfiable"] != "DoNotSchedule":
        yield from checks.forbidden(
            constraint, path, "minDomains", "unless whenUnsatisfiable is DoNotSchedule"
        )


def _weighted(term: Obj, path: Path) -> Refusals:
    return fields.within(term, path, "weight", 1, 100)


def with_label_keys_merged(term: Obj, labels: Obj) -> Obj:
    """The selector that a new Pod's term or constraint ends with. See applyLabelKeysToLabelSelector."""
    selector: Obj = term["labelSelector"]
    added = [
        {"key": key, "operator": operator, "values": [labels[key]]}
        for name, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in term.get(name, ())
        if key in labels
    ]
    expressions = dig(selector, "matchExpressions") or []
    return selector | {"matchExpressions": expressions + added} if added else selector


REQUIRED = {
    "core.v1.NodeSelector": ("nodeSelectorTerms",),
    "core.v1.PodAffinityTerm": ("topologyKey",),
    "core.v1.TopologySpreadConstraint": ("topologyKey",),
    "core.v1.PodSchedulingGate": ("name",),
    "core.v1.PodReadinessGate": ("conditionType",),
}
ENUMS = {
    "core.v1.NodeSelectorRequirement": ("operator",),
    "core.v1.Toleration": ("effect",),
    "core.v1.TopologySpreadConstraint": ("whenUnsatisfiable", "nodeAffinityPolicy", "nodeTaintsPolicy"),
}
SYNTAX = {
    "core.v1.PodSpec": {
        "serviceAccountName": checks.SUBDOMAIN,
        "priorityClassName": checks.SUBDOMAIN,
        "nodeName": checks.SUBDOMAIN,
        "hostname": checks.DNS_LABEL,
        "subdomain": checks.DNS_LABEL,
    },
    "core.v1.PodAffinityTerm": {"topologyKey": checks.QUALIFIED_NAME},
    "core.v1.PodSchedulingGate": {"name": checks.QUALIFIED_NAME},
    "core.v1.PodReadinessGate": {"conditionType": checks.QUALIFIED_NAME},
}
CHECKS: dict[str, checks.Check] = {
    "core.v1.NodeSelectorRequirement": _node_requirement,
    "core.v1.PodAffinityTerm": _affinity_term,
    "core.v1.Toleration": toleration,
    "core.v1.TopologySpreadConstraint": _spread,
    "core.v1.PreferredSchedulingTerm": _weighted,
    "core.v1.WeightedPodAffinityTerm": _weighted,
}
