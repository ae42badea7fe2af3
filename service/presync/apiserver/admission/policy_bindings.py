"""The admission policies that are in force, each with a binding."""

from typing import NamedTuple

from presync.apiserver.admission.matching import Criteria
from presync.apiserver.admission.plugin import AdmissionState, Attributes
from presync.model.kinds import VALIDATING_WEBHOOKS
from presync.model.objects import GroupKind, Obj, dig, dig_map, dig_maps, name_of
from presync.state.reader import optional

POLICIES = GroupKind(VALIDATING_WEBHOOKS.group, "ValidatingAdmissionPolicy")
BINDINGS = GroupKind(VALIDATING_WEBHOOKS.group, "ValidatingAdmissionPolicyBinding")
MUTATING_POLICIES = GroupKind(VALIDATING_WEBHOOKS.group, "MutatingAdmissionPolicy")
MUTATING_BINDINGS = GroupKind(VALIDATING_WEBHOOKS.group, "MutatingAdmissionPolicyBinding")
#: No policy judges these, so that none can keep itself from being mended.
POLICY_KINDS = (POLICIES, BINDINGS, MUTATING_POLICIES, MUTATING_BINDINGS)
PURPOSE = optional("it cannot say which objects admission will judge")

# These groups hold only reviews, which are never stored.
_REVIEW_GROUPS = ("authentication.k8s.io", "authorization.k8s.io")


class Bound(NamedTuple):
    """A policy with one of its bindings."""

    policy: Obj
    binding: Obj
    policy_criteria: Criteria
    binding_criteria: Criteria


def bound_policies(policy_kind: GroupKind, binding_kind: GroupKind, state: AdmissionState) -> list[Bound]:
    bindings = state.find(binding_kind, "", PURPOSE)
    policies = {
        name_of(policy): (policy, Criteria(dig_map(policy, "spec", "matchConstraints"), state))
        for policy in (state.find(policy_kind, "", PURPOSE) if bindings else ())
        if dig_maps(policy, "spec", "matchConstraints", "resourceRules")
    }
    return [
        Bound(named[0], binding, named[1], Criteria(dig_map(binding, "spec", "matchResources"), state))
        for binding in bindings
        if (named := policies.get(str(dig(binding, "spec", "policyName"))))
    ]


def is_exempt(request: Attributes) -> bool:
    """Whether policies pass over the request, as `shouldIgnoreResource` has it."""
    return request.key.group_kind in POLICY_KINDS or request.key.group in _REVIEW_GROUPS
