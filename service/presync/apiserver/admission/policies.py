"""The ValidatingAdmissionPolicy plugin. See admission/plugin/policy/validating in k8s.io/apiserver."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from presync.apiserver.admission.plugin import Attributes, Denial, Plugin
from presync.apiserver.admission.policy_bindings import BINDINGS, POLICIES, Bound, bound_policies, is_exempt
from presync.apiserver.admission.webhooks import Webhooks
from presync.apiserver.dry_run_guard import confined_user
from presync.lazy import cached_property
from presync.model.findings import Unchecked
from presync.model.objects import key_of, name_of, ref_of

if TYPE_CHECKING:
    from presync.apiserver.admission.policy_results import Failure


class ValidatingPolicies(Plugin):
    """Evaluates each policy that matches a request, once for each of its bindings and parameter objects."""

    def validate(self, request: Attributes) -> Iterator[Denial | Unchecked]:
        if not self._bound or is_exempt(request):
            return
        matched = [(each, match) for each in self._bound if (match := each.policy_criteria.match(request))]
        if not matched:
            return
        from presync.apiserver.admission.policy_inputs import Inputs
        from presync.apiserver.admission.policy_results import failures

        inputs = Inputs(request, self.state)
        for bound, match in matched:
            for failure in dict.fromkeys(failures(bound, match, request, inputs, self.state)):
                if failure.doubt is None:
                    yield self._denial(failure, bound, request)
                elif failure.denies and request.object is not request.old:
                    why = f"depends on {failure.doubt}" if failure.doubt else "presync cannot evaluate"
                    reason = f"{_subject(bound)} may refuse this change, by a rule that {why}"
                    yield Unchecked(ref_of(request.object or request.old or {}), reason)

    def _denial(self, failure: "Failure", bound: Bound, request: Attributes) -> Denial:
        binding, mutator = f"the binding {name_of(bound.binding)}", None
        if failure.is_misconfigured:
            advice = f"Give the policy its parameters, or have its owner mend it or {binding}."
        else:
            advice = f"Meet the policy, or have its owner exempt the object in {binding}."
            if request.object and (mutator := next(self._webhooks.mutating(request), None)):
                advice += f" The {mutator} comes first, and may change the object so that it passes."
        return Denial(
            _subject(bound),
            failure.detail,
            advice,
            source=key_of(bound.binding),
            certain=mutator is None,
            warns_only=not failure.denies,
        )

    @cached_property
    def _bound(self) -> list[Bound]:
        """A policy that only confines a dry-run account never meets an engine's request."""
        return [
            each for each in bound_policies(POLICIES, BINDINGS, self.state) if not confined_user(each.policy)
        ]

    @cached_property
    def _webhooks(self) -> Webhooks:
        return Webhooks(self.state)


def _subject(bound: Bound) -> str:
    return f"the admission policy {name_of(bound.policy)}"
