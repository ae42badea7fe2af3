"""FlowSchemas and PriorityLevelConfigurations. See pkg/apis/flowcontrol/validation."""

import math

from presync.apiserver.builtin import checks, fields
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write
from presync.model.objects import GroupKind, Obj, annotations_of, dig, name_of
from presync.model.paths import Path

_GROUP = "flowcontrol.apiserver.k8s.io"
_SPEC = ("spec",)
_MANDATORY = ("exempt", "catch-all")
_RESERVED_ANNOTATION = "flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares"
_VERBS = ("*", "get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "proxy")
_SUBJECTS = {"User": "user", "Group": "group", "ServiceAccount": "serviceAccount"}
_URL = checks.Syntax(
    r"\*|(?=/)(?![^ ]*//)[^ *]*(?:/\*)?",
    2**20,
    "* or a path that starts with /, has no space or //, and has * only as its last segment",
)
_MOST_HASH_BITS = 60


def _mandatory(write: Write, *free: str) -> Refusals:
    """The server's own objects keep the spec that it gave them."""
    if name_of(write.new) not in _MANDATORY:
        return
    if not write.old:
        write.unchecked.append("presync does not know the spec that the server fixes for this name")
        return
    for name in sorted((write.old["spec"].keys() | write.new["spec"].keys()) - set(free)):
        yield from write.frozen("spec", name, detail="the server fixes the spec of this object")


def _validate_schema(write: Write) -> Refusals:
    yield from _mandatory(write)
    lowest = 1 if name_of(write.new) == "exempt" else 2
    if write.new["spec"].get("matchingPrecedence"):
        yield from fields.within(write.new["spec"], _SPEC, "matchingPrecedence", lowest, 10_000)


def _rule(rule: Obj, path: Path) -> Refusals:
    yield from checks.required(rule, path, "subjects")
    if not (rule.get("resourceRules") or rule.get("nonResourceRules")):
        yield invalid(path, "it needs resourceRules or nonResourceRules")


def _subject(subject: Obj, path: Path) -> Refusals:
    return fields.only_member(subject, path, "kind", _SUBJECTS)


def _service_account(account: Obj, path: Path) -> Refusals:
    yield from checks.required(account, path, "name", "namespace")
    yield from fields.syntax(account, path, "namespace", checks.DNS_LABEL)
    if account["name"] != "*":
        yield from fields.syntax(account, path, "name", checks.SUBDOMAIN)


def _resource_rule(rule: Obj, path: Path) -> Refusals:
    yield from checks.required(rule, path, "verbs", "apiGroups", "resources")
    yield from fields.lone_wildcard(rule, path, "verbs", "apiGroups", "resources", "namespaces")
    yield from fields.choices(rule, path, "verbs", _VERBS)
    if not (rule.get("clusterScope") or rule.get("namespaces")):
        yield invalid((*path, "namespaces"), "it is required unless clusterScope is true")
    for index, namespace in enumerate(rule.get("namespaces") or ()):
        if namespace != "*":
            yield from checks.DNS_LABEL.check(namespace, (*path, "namespaces", index))


def _url_rule(rule: Obj, path: Path) -> Refusals:
    yield from checks.required(rule, path, "verbs", "nonResourceURLs")
    yield from fields.lone_wildcard(rule, path, "verbs", "nonResourceURLs")
    yield from fields.choices(rule, path, "verbs", _VERBS)
    for index, url in enumerate(rule.get("nonResourceURLs") or ()):
        yield from _URL.check(url, (*path, "nonResourceURLs", index))


def _validate_level(write: Write) -> Refusals:
    spec, is_exempt = write.new["spec"], name_of(write.new) == "exempt"
    yield from _mandatory(write, *(["exempt"] if is_exempt else []))
    if not is_exempt:
        if spec.get("type") == "Exempt":
            yield invalid((*_SPEC, "type"), "only the level named exempt may be Exempt", "Exempt")
        else:
            yield from fields.only_member(spec, _SPEC, "type", {"Limited": "limited", "Exempt": "exempt"})
    if write.new["apiVersion"] != f"{_GROUP}/v1":
        return
    where = ("metadata", "annotations")
    yield from checks.forbidden(annotations_of(write.new), where, _RESERVED_ANNOTATION, "in v1")
    if write.version < (1, 30) and dig(write.old, "spec", "limited", "nominalConcurrencyShares") != 0:
        yield from fields.within(spec.get("limited", {}), (*_SPEC, "limited"), "nominalConcurrencyShares", 1)


def _shares(level: Obj, path: Path) -> Refusals:
    yield from fields.within(level, path, "nominalConcurrencyShares", 0)
    yield from fields.within(level, path, "lendablePercent", 0, 100)
    yield from fields.within(level, path, "borrowingLimitPercent", 0)


def _limit_response(response: Obj, path: Path) -> Refusals:
    yield from fields.choice(response, path, "type", ("Queue", "Reject"))
    if response["type"] == "Queue":
        yield from checks.required(response, path, "queuing")
    elif response["type"] == "Reject":
        yield from checks.forbidden(response, path, "queuing", "when the type is Reject")


def _queuing(queuing: Obj, path: Path) -> Refusals:
    queues, hand = queuing["queues"], queuing["handSize"]
    yield from fields.within(queuing, path, "queueLengthLimit", 1)
    yield from fields.within(queuing, path, "queues", 1, 10_000_000)
    yield from fields.within(queuing, path, "handSize", 1)
    if hand > queues > 0:
        yield invalid((*path, "handSize"), "it may not be above queues", hand)
    elif queues > 0 and math.log2(queues) * hand > _MOST_HASH_BITS:
        yield invalid((*path, "handSize"), "it is too large for this many queues", hand)


def _default_precedence(spec: Obj) -> None:
    spec["matchingPrecedence"] = spec.get("matchingPrecedence") or 1000


def _default_queuing(queuing: Obj) -> None:
    for name, usual in (("queues", 64), ("handSize", 8), ("queueLengthLimit", 50)):
        queuing[name] = queuing.get(name) or usual


RULES = {
    GroupKind(_GROUP, "FlowSchema"): KindRules(validate=_validate_schema),
    GroupKind(_GROUP, "PriorityLevelConfiguration"): KindRules(validate=_validate_level),
}

CHECKS: dict[str, checks.Check] = {
    "flowcontrol.v1.PolicyRulesWithSubjects": _rule,
    "flowcontrol.v1.Subject": _subject,
    "flowcontrol.v1.ServiceAccountSubject": _service_account,
    "flowcontrol.v1.ResourcePolicyRule": _resource_rule,
    "flowcontrol.v1.NonResourcePolicyRule": _url_rule,
    "flowcontrol.v1.LimitedPriorityLevelConfiguration": _shares,
    "flowcontrol.v1.ExemptPriorityLevelConfiguration": _shares,
    "flowcontrol.v1.LimitResponse": _limit_response,
    "flowcontrol.v1.QueuingConfiguration": _queuing,
}
REQUIRED = {
    "flowcontrol.v1.PriorityLevelConfigurationReference": ("name",),
    "flowcontrol.v1.UserSubject": ("name",),
    "flowcontrol.v1.GroupSubject": ("name",),
}
CHOICES = {"flowcontrol.v1.FlowDistinguisherMethod": {"type": ("ByUser", "ByNamespace")}}
SYNTAX = {"flowcontrol.v1.PriorityLevelConfigurationReference": {"name": checks.SUBDOMAIN}}
CONSTANTS = {
    "flowcontrol.v1.LimitedPriorityLevelConfiguration": {
        "nominalConcurrencyShares": 30,
        "lendablePercent": 0,
    },
    "flowcontrol.v1.ExemptPriorityLevelConfiguration": {"nominalConcurrencyShares": 0, "lendablePercent": 0},
}
COMPUTED = {
    "flowcontrol.v1.FlowSchemaSpec": _default_precedence,
    "flowcontrol.v1.QueuingConfiguration": _default_queuing,
}
