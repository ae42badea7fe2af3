"""Which webhooks and MutatingAdmissionPolicies a request goes through. presync cannot run them."""

from collections.abc import Iterator
from typing import NamedTuple

from presync.apiserver.admission.matching import Criteria
from presync.apiserver.admission.plugin import AdmissionState, Attributes
from presync.apiserver.admission.policy_bindings import (
    MUTATING_BINDINGS,
    MUTATING_POLICIES,
    POLICY_KINDS,
    PURPOSE,
    Bound,
    bound_policies,
    is_exempt,
)
from presync.apiserver.cel.values import FailedError, Unknown, UnsupportedCelError
from presync.lazy import cached_property
from presync.model.catalog import Resource
from presync.model.kinds import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
from presync.model.objects import GroupKind, Obj, dig_map, dig_maps, name_of

_EXEMPT = (*POLICY_KINDS, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
#: presync's own webhook on deletions, which applies to no engine's user.
_OWN = "deletion.argocd.presync"


class _Webhook(NamedTuple):
    name: str
    fields: Obj
    criteria: Criteria


class Webhooks:
    """Names those that match a request, or may, each as a noun that follows "the"."""

    def __init__(self, state: AdmissionState) -> None:
        self._state = state

    @property
    def exist(self) -> bool:
        return bool(self._validating or self._mutating or self._policies)

    def validating(self, request: Attributes) -> Iterator[str]:
        return self._called(self._validating, request)

    def mutating(self, request: Attributes) -> Iterator[str]:
        yield from self._called(self._mutating, request)
        for bound in self._policies if request.object and not is_exempt(request) else ():
            match = bound.policy_criteria.match(request)
            spec = dig_map(bound.policy, "spec")
            if (
                match
                and bound.binding_criteria.match(request)
                and self._applies(spec, match.resource, request)
            ):
                yield f"mutating admission policy {name_of(bound.policy)}"

    def _called(self, webhooks: list[_Webhook], request: Attributes) -> Iterator[str]:
        """As `Webhook.ShouldCallHook` in k8s.io/apiserver."""
        for name, fields, criteria in webhooks if request.key.group_kind not in _EXEMPT else ():
            if (match := criteria.match(request)) and self._applies(fields, match.resource, request):
                yield name

    def _applies(self, fields: Obj, resource: Resource, request: Attributes) -> bool:
        """False where its match conditions surely leave the request alone."""
        if not fields.get("matchConditions"):
            return True
        from presync.apiserver.admission.policy_inputs import Inputs, conditions_hold

        scope = Inputs(request, self._state).scope(resource) | {"params": Unknown("the policy's parameters")}
        try:
            return conditions_hold(fields, scope)
        except FailedError:
            return fields.get("failurePolicy") != "Ignore"
        except UnsupportedCelError:
            return True

    def _listed(self, kind: GroupKind, adjective: str) -> list[_Webhook]:
        return [
            _Webhook(
                f"{adjective} webhook {fields.get('name')} (in {name_of(configuration)})",
                fields,
                Criteria(fields, self._state),
            )
            for configuration in self._state.find(kind, "", PURPOSE)
            for fields in dig_maps(configuration, "webhooks")
            if dig_maps(fields, "rules") and fields.get("name") != _OWN
        ]

    @cached_property
    def _validating(self) -> list[_Webhook]:
        return self._listed(VALIDATING_WEBHOOKS, "validating")

    @cached_property
    def _mutating(self) -> list[_Webhook]:
        return self._listed(MUTATING_WEBHOOKS, "mutating")

    @cached_property
    def _policies(self) -> list[Bound]:
        return bound_policies(MUTATING_POLICIES, MUTATING_BINDINGS, self._state)
