"""When a Job counts as failed or as done. See validatePodFailurePolicy and validateSuccessPolicy."""

import re
from itertools import pairwise

from presync.apiserver.builtin import checks, fields
from presync.apiserver.builtin.core import pod_spec
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj, dig
from presync.model.paths import Path

_MOST_RULES = 20
_INTERVAL = re.compile(r"(\+?[0-9]{1,19})(?:-(\+?[0-9]{1,19}))?")


def failure_policy(spec: Obj, path: Path) -> Refusals:
    policy, path = spec["podFailurePolicy"], (*path, "podFailurePolicy")
    yield from fields.at_most(policy, path, "rules", _MOST_RULES)
    names = {container["name"] for container, _ in pod_spec.containers_of(spec["template"]["spec"], ())}
    for rule, where in fields.items(policy, path, "rules"):
        if rule["action"] == "FailIndex" and "backoffLimitPerIndex" not in spec:
            yield invalid((*where, "action"), "FailIndex needs a backoffLimitPerIndex", "FailIndex")
        if (name := dig(rule, "onExitCodes", "containerName")) not in (None, *names):
            yield invalid((*where, "onExitCodes", "containerName"), "no container has this name", name)


def _failure_rule(rule: Obj, path: Path) -> Refusals:
    yield from checks.exactly_one(rule, path, ("onExitCodes", "onPodConditions"))
    yield from fields.at_most(rule, path, "onPodConditions", 20)


def _exit_codes(codes: Obj, path: Path) -> Refusals:
    values = codes.get("values") or ()
    yield from fields.at_most(codes, path, "values", 255)
    if codes["operator"] == "In" and 0 in values:
        yield invalid((*path, "values"), "it may not hold 0 with the operator In", values)
    elif any(first >= second for first, second in pairwise(values)):
        yield invalid((*path, "values"), "it must be in rising order, with no value twice", values)


def success_policy(spec: Obj, path: Path) -> Refusals:
    """For an indexed Job that has `completions`."""
    policy, path, completions = spec["successPolicy"], (*path, "successPolicy"), spec["completions"]
    yield from checks.required(policy, path, "rules")
    yield from fields.at_most(policy, path, "rules", _MOST_RULES)
    for rule, where in fields.items(policy, path, "rules"):
        indexes = rule.get("succeededIndexes")
        available = completions if indexes is None else _count(indexes, completions)
        if not rule:
            yield invalid(where, "it needs succeededCount or succeededIndexes")
        elif available is None:
            detail = "it must list rising indexes and ranges below completions, such as 0,2-4"
            yield invalid((*where, "succeededIndexes"), detail, indexes)
        else:
            yield from fields.within(rule, where, "succeededCount", 0, available)


def _count(indexes: str, completions: int) -> int | None:
    """How many indexes a text names. None if it is not valid. See validateIndexesFormat."""
    count, previous = 0, -1
    for interval in indexes.split(",") if indexes else ():
        if not (match := _INTERVAL.fullmatch(interval)):
            return None
        first, last = int(match[1]), int(match[2] or match[1])
        if not previous < first <= last < completions or (match[2] and first == last):
            return None
        count, previous = count + last - first + 1, last
    return count if len(indexes) <= 64 * 1024 else None


REQUIRED = {
    "batch.v1.PodFailurePolicyOnExitCodesRequirement": ("values",),
    "batch.v1.PodFailurePolicyOnPodConditionsPattern": ("type",),
}
ENUMS = {
    "batch.v1.PodFailurePolicyRule": ("action",),
    "batch.v1.PodFailurePolicyOnExitCodesRequirement": ("operator",),
}
CHOICES = {"batch.v1.PodFailurePolicyOnPodConditionsPattern": {"status": ("True", "False", "Unknown")}}
SYNTAX = {"batch.v1.PodFailurePolicyOnPodConditionsPattern": {"type": checks.QUALIFIED_NAME}}
CHECKS: dict[str, checks.Check] = {
    "batch.v1.PodFailurePolicyRule": _failure_rule,
    "batch.v1.PodFailurePolicyOnExitCodesRequirement": _exit_codes,
}
