"""Webhook configurations. See `validateValidatingWebhook` in pkg/apis/admissionregistration/validation."""

import re

from presync.apiserver.builtin import checks, fields
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write
from presync.model.objects import GroupKind, Obj
from presync.model.paths import Path

_GROUP = "admissionregistration.k8s.io"
_OPERATIONS = ("*", "CREATE", "UPDATE", "DELETE", "CONNECT")
_URL = re.compile(
    r"(?i:https)://(?P<host>[^\x00-\x20\x7f/?#@\\^`{|}]+)(?:/(?:[^\x00-\x1f\x7f%?#]|%[0-9A-Fa-f]{2})*)?\??#?"
)


def _validate(write: Write) -> Refusals:
    if write.new.get("webhooks") == write.old.get("webhooks"):
        return
    # What an old API version let into the live configuration stays allowed in all its webhooks.
    for check in (_unique_names, _side_effects, _known_review_versions):
        if not any(check(write.old)):
            yield from check(write.new)


def _unique_names(configuration: Obj) -> Refusals:
    return checks.unique(configuration.get("webhooks") or [], ("webhooks",), "name")


def _side_effects(configuration: Obj) -> Refusals:
    for webhook, path in fields.items(configuration, (), "webhooks"):
        yield from fields.choice(webhook, path, "sideEffects", ("None", "NoneOnDryRun"))


def _known_review_versions(configuration: Obj) -> Refusals:
    for webhook, path in fields.items(configuration, (), "webhooks"):
        versions = webhook.get("admissionReviewVersions")
        if versions and not {"v1", "v1beta1"} & set(versions):
            yield invalid((*path, "admissionReviewVersions"), "it must include v1 or v1beta1", versions)


def _webhook(webhook: Obj, path: Path) -> Refusals:
    yield from checks.required(webhook, path, "name", "sideEffects", "admissionReviewVersions")
    if not checks.SUBDOMAIN.allows(name := webhook["name"]) or name.count(".") < 2:
        detail = "it must be a domain name with at least three parts, such as check.example.com"
        yield invalid((*path, "name"), detail, name)
    yield from fields.choice(webhook, path, "failurePolicy", ("Fail", "Ignore"))
    yield from fields.choice(webhook, path, "matchPolicy", ("Exact", "Equivalent"))
    yield from fields.choice(webhook, path, "reinvocationPolicy", ("Never", "IfNeeded"))
    yield from fields.within(webhook, path, "timeoutSeconds", 1, 30)
    yield from fields.distinct(webhook, path, "admissionReviewVersions")
    for index, version in enumerate(webhook.get("admissionReviewVersions") or ()):
        yield from checks.SERVICE_NAME.check(version, (*path, "admissionReviewVersions", index))
    yield from fields.at_most(webhook, path, "matchConditions", 64)
    yield from checks.unique(webhook.get("matchConditions", []), (*path, "matchConditions"), "name")
    for condition, where in fields.items(webhook, path, "matchConditions"):
        yield from checks.required(condition, where, "name", "expression")
        yield from fields.syntax(condition, where, "name", checks.QUALIFIED_NAME)


def rule_with_operations(rule: Obj, path: Path) -> Refusals:
    """`validateRuleWithOperations`."""
    yield from checks.required(rule, path, "operations", "apiGroups", "apiVersions", "resources")
    yield from fields.lone_wildcard(rule, path, "operations", "apiGroups", "apiVersions")
    yield from fields.choices(rule, path, "operations", _OPERATIONS)
    yield from fields.choice(rule, path, "scope", ("Cluster", "Namespaced", "*"))
    for name in ("apiVersions", "resources"):
        if "" in rule.get(name, ()):
            yield invalid((*path, name, rule[name].index("")), "it may not be empty")
    yield from _resources(rule.get("resources", []), (*path, "resources"))


def _resources(resources: list[str], path: Path) -> Refusals:
    for index, text in enumerate(resources):
        resource, slash, subresource = text.partition("/")
        for wildcard in (f"{resource}/*", f"*/{subresource}") if slash else ():
            if wildcard in resources[:index]:
                yield invalid((*path, index), f"{wildcard} covers it already", text)
    # Of the resources without a subresource, the server compares only the last with the wildcard.
    plain = [text for text in resources if text and "/" not in text]
    if "*/*" in resources and len(resources) > 1:
        yield invalid(path, "it may hold nothing else beside */*", resources)
    elif "*" in plain and plain[-1] != "*":
        yield invalid(path, "it may hold only subresources beside *", resources)


def webhook_client(config: Obj, path: Path) -> Refusals:
    """`ValidateWebhookURL` and `ValidateWebhookService`."""
    yield from checks.exactly_one(config, path, ("url", "service"))
    if "url" in config and not _is_webhook_url(config["url"]):
        # The URL is not shown, since it may hold a password.
        yield invalid((*path, "url"), "it must be https://host/path, with no user, query or fragment")
    if "service" in config:
        service, path = config["service"], (*path, "service")
        yield from checks.required(service, path, "namespace", "name")
        yield from fields.port(service, path, "port")
        text = service.get("path", "")
        first, *segments = text.removesuffix("/").split("/")
        if first or not all(map(checks.SUBDOMAIN.allows, segments)):
            detail = f"it must start with /, and each segment must be {checks.SUBDOMAIN.wanted}"
            yield invalid((*path, "path"), detail, text)


def _is_webhook_url(text: str) -> bool:
    match = _URL.fullmatch(text)
    if not match:
        return False
    _, colon, port = match["host"].rpartition("]")[2].rpartition(":")
    return not (colon and port.strip("0123456789"))


RULES = {
    GroupKind(_GROUP, "ValidatingWebhookConfiguration"): KindRules(validate=_validate),
    GroupKind(_GROUP, "MutatingWebhookConfiguration"): KindRules(validate=_validate),
}

CHECKS: dict[str, checks.Check] = {
    "admissionregistration.v1.ValidatingWebhook": _webhook,
    "admissionregistration.v1.MutatingWebhook": _webhook,
    "admissionregistration.v1.RuleWithOperations": rule_with_operations,
    "admissionregistration.v1.WebhookClientConfig": webhook_client,
}
