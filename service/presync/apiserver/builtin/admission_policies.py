"""Admission policies and their bindings. See pkg/apis/admissionregistration/validation."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from presync.apiserver.builtin import admission_expressions, admissionregistration, checks, fields
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Validator, Write
from presync.model.kinds import VALIDATING_WEBHOOKS
from presync.model.objects import GroupKind, Obj, dig, dig_map, name_of
from presync.model.paths import Path

_SPEC = ("spec",)
_IDENTIFIER = re.compile(r"[_a-zA-Z][_a-zA-Z0-9]*")
_PATCH_TYPES = {"ApplyConfiguration": "applyConfiguration", "JSONPatch": "jsonPatch"}
_LONGEST_AUDIT_EXPRESSION = 5 * 1024


def _validating_policy(spec: Obj, write: Write) -> Refusals:
    """`validateValidatingAdmissionPolicySpec`."""
    yield from _policy(spec, write)
    if not (spec.get("validations") or spec.get("auditAnnotations")):
        yield invalid((*_SPEC, "validations"), "it is required where there are no auditAnnotations")
    for validation, path in fields.items(spec, _SPEC, "validations"):
        yield from _not_blank(validation, path, "expression")
        for name in ("message", "messageExpression"):
            if validation.get(name, "").isspace():
                yield invalid((*path, name), "it may not be only spaces", validation[name])
        if re.search(r"[\r\n]", validation.get("message", "").strip()):
            yield invalid((*path, "message"), "it must be one line", validation["message"])
        yield from fields.choice(
            validation, path, "reason", ("Forbidden", "Invalid", "RequestEntityTooLarge")
        )
    yield from fields.at_most(spec, _SPEC, "auditAnnotations", 20)
    yield from fields.distinct(spec, _SPEC, "auditAnnotations", "key")
    for annotation, path in fields.items(spec, _SPEC, "auditAnnotations"):
        key = annotation.get("key", "")
        if not checks.QUALIFIED_NAME.allows(f"{name_of(write.new) or 'generated'}/{key}"):
            yield invalid((*path, "key"), "it must be at most 63 letters, digits and inner - _ .", key)
        yield from _not_blank(annotation, path, "valueExpression")
        if (
            len(annotation.get("valueExpression", "").strip().encode(errors="replace"))
            > _LONGEST_AUDIT_EXPRESSION
        ):
            yield invalid(
                (*path, "valueExpression"), f"it may have at most {_LONGEST_AUDIT_EXPRESSION:,} bytes"
            )


def _mutating_policy(spec: Obj, write: Write) -> Refusals:
    """`validateMutatingAdmissionPolicySpec`."""
    yield from _policy(spec, write)
    yield from _no_deletes(spec, "matchConstraints")
    yield from checks.required(spec, _SPEC, "mutations", "reinvocationPolicy")
    yield from fields.choice(spec, _SPEC, "reinvocationPolicy", ("Never", "IfNeeded"))
    for mutation, path in fields.items(spec, _SPEC, "mutations"):
        yield from fields.only_member(mutation, path, "patchType", _PATCH_TYPES)
        for name in mutation.keys() & _PATCH_TYPES.values():
            yield from _not_blank(mutation[name], (*path, name), "expression")


def _policy(spec: Obj, write: Write) -> Refusals:
    from presync.apiserver.cel.syntax import RESERVED

    yield from fields.choice(spec, _SPEC, "failurePolicy", ("Fail", "Ignore"))
    if "paramKind" in spec:
        yield from _param_kind(spec["paramKind"], (*_SPEC, "paramKind"))
    if constraints := spec.get("matchConstraints"):
        yield from checks.required(constraints, (*_SPEC, "matchConstraints"), "resourceRules")
    yield from checks.required(spec, _SPEC, "matchConstraints")
    yield from _match_resources(spec, "matchConstraints")
    if any(spec.get(name) != dig(write.old, "spec", name) for name in ("matchConditions", "paramKind")):
        yield from fields.at_most(spec, _SPEC, "matchConditions", 64)
        yield from checks.unique(spec.get("matchConditions", []), (*_SPEC, "matchConditions"), "name")
        for condition, path in fields.items(spec, _SPEC, "matchConditions"):
            yield from _not_blank(condition, path, "expression")
            yield from checks.QUALIFIED_NAME.check(condition.get("name", ""), (*path, "name"))
    for variable, path in fields.items(spec, _SPEC, "variables"):
        if not _IDENTIFIER.fullmatch(name := variable.get("name", "")) or name in RESERVED:
            detail = "it must be letters, digits and _, start with no digit, and be no reserved word of CEL"
            yield invalid((*path, "name"), detail, name)
        yield from _not_blank(variable, path, "expression")
    yield from admission_expressions.of_policy(write)


def _param_kind(named: Obj, path: Path) -> Refusals:
    group, _, version = (api_version := named.get("apiVersion", "")).rpartition("/")
    if (group and not checks.SUBDOMAIN.allows(group)) or not checks.SERVICE_NAME.allows(version):
        yield invalid((*path, "apiVersion"), "it must be an API version such as v1 or apps/v1", api_version)
    if not checks.SERVICE_NAME.allows((kind := named.get("kind", "")).lower()):
        yield invalid((*path, "kind"), "it must be a kind such as ConfigMap", kind)


def _validating_binding(spec: Obj, write: Write) -> Refusals:
    """`validateValidatingAdmissionPolicyBindingSpec`."""
    yield from _binding(spec, write)
    yield from checks.required(spec, _SPEC, "validationActions")
    yield from fields.choices(spec, _SPEC, "validationActions", ("Deny", "Warn", "Audit"))
    yield from fields.distinct(spec, _SPEC, "validationActions")
    if {"Deny", "Warn"} <= set(actions := spec.get("validationActions", ())):
        yield invalid((*_SPEC, "validationActions"), "it may not hold both Deny and Warn", actions)


def _mutating_binding(spec: Obj, write: Write) -> Refusals:
    """`validateMutatingAdmissionPolicyBindingSpec`."""
    yield from _binding(spec, write)
    yield from _no_deletes(spec, "matchResources")


def _binding(spec: Obj, write: Write) -> Refusals:
    yield from checks.required(spec, _SPEC, "policyName")
    yield from fields.syntax(spec, _SPEC, "policyName", checks.SUBDOMAIN)
    yield from _match_resources(spec, "matchResources")
    if (reference := spec.get("paramRef")) is None:
        return
    path = (*_SPEC, "paramRef")
    yield from checks.exactly_one(reference, path, ("name", "selector"))
    yield from fields.syntax(reference, path, "name", checks.PATH_SEGMENT)
    yield from fields.choice(reference, path, "parameterNotFoundAction", ("Allow", "Deny"))
    # The alpha API has a default for it.
    if "alpha" not in write.new["apiVersion"]:
        yield from checks.required(reference, path, "parameterNotFoundAction")


def _match_resources(spec: Obj, name: str) -> Refusals:
    matching, path = dig_map(spec, name), (*_SPEC, name)
    yield from fields.choice(matching, path, "matchPolicy", ("Exact", "Equivalent"))
    for rule, where in fields.items(matching, path, "resourceRules", "excludeResourceRules"):
        yield from admissionregistration.rule_with_operations(rule, where)
        yield from fields.distinct(rule, where, "resourceNames")
        for index, text in enumerate(rule.get("resourceNames", ())):
            if text:
                yield from checks.PATH_SEGMENT.check(text, (*where, "resourceNames", index))


def _no_deletes(spec: Obj, name: str) -> Refusals:
    for rule, path in fields.items(dig_map(spec, name), (*_SPEC, name), "resourceRules"):
        yield from fields.choices(rule, path, "operations", ("*", "CREATE", "UPDATE", "CONNECT"))


def _not_blank(owner: Obj, path: Path, name: str) -> Refusals:
    if not owner.get(name, "").strip():
        yield invalid((*path, name), "it is required")


def _changed_spec(validate: Callable[[Obj, Write], Refusals], write: Write) -> Refusals:
    if not write.old or write.new.get("spec") != write.old.get("spec"):
        yield from validate(dig_map(write.new, "spec"), write)


def _webhooks(validate: Validator, write: Write) -> Refusals:
    yield from validate(write)
    for webhook, path in fields.items(write.new, (), "webhooks"):
        for condition, where in fields.items(webhook, path, "matchConditions"):
            yield from _not_blank(condition, where, "expression")
    yield from admission_expressions.of_webhooks(write)


_VALIDATORS = {
    "ValidatingAdmissionPolicy": _validating_policy,
    "ValidatingAdmissionPolicyBinding": _validating_binding,
    "MutatingAdmissionPolicy": _mutating_policy,
    "MutatingAdmissionPolicyBinding": _mutating_binding,
}
RULES = {
    GroupKind(VALIDATING_WEBHOOKS.group, kind): KindRules(validate=partial(_changed_spec, validate))
    for kind, validate in _VALIDATORS.items()
} | {
    kind: replace(rules, validate=partial(_webhooks, rules.validate))
    for kind, rules in admissionregistration.RULES.items()
}

CONSTANTS = {"admissionregistration.v1.MutatingAdmissionPolicySpec": {"failurePolicy": "Fail"}}
