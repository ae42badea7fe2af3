"""What one policy with one binding makes of a request, as `dispatcher.Dispatch` and `validator.Validate`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from presync.apiserver.admission.matching import Match
from presync.apiserver.admission.plugin import AdmissionState, Attributes
from presync.apiserver.admission.policy_bindings import Bound
from presync.apiserver.admission.policy_inputs import Inputs, conditions_hold, holds, with_variables
from presync.apiserver.admission.policy_objects import as_stored, with_stand_ins
from presync.apiserver.admission.policy_params import param_resource, params_of
from presync.apiserver.admission.policy_versions import converted
from presync.apiserver.cel.interpreter import evaluate
from presync.apiserver.cel.values import FailedError, UnsupportedCelError
from presync.model.kinds import SECRET
from presync.model.objects import Obj, dig, dig_map, dig_maps, key_of
from presync.model.paths import replaced

_LONGEST_MESSAGE = 5 * 1024


class Failure(NamedTuple):
    """One way in which a request fails a policy, or may."""

    #: As a `Denial`'s.
    detail: str
    #: False where the server only warns.
    denies: bool
    #: The fault is the policy's own, or its binding's, so that no change to the object gets past it.
    is_misconfigured: bool = False
    #: What presync would have to know to be sure, which may be empty. None where it is sure.
    doubt: str | None = None


def failures(
    bound: Bound, match: Match, request: Attributes, inputs: Inputs, state: AdmissionState
) -> Iterator[Failure]:
    spec, doubt = dig_map(bound.policy, "spec"), match.doubt or None
    fails_closed = spec.get("failurePolicy") != "Ignore"
    try:
        resource = param_resource(bound.policy, state)
        if not (binding_match := bound.binding_criteria.match(request)):
            return
        doubt = doubt or binding_match.doubt or None
        found = params_of(bound.binding, resource, request.key.namespace, state)
    except FailedError as error:
        # The server refuses for these whatever the binding's actions are.
        if fails_closed:
            yield Failure(f"the policy cannot be applied: {error}", True, True, doubt)
        return
    except UnsupportedCelError as error:
        if bound.binding_criteria.match(request):
            yield Failure("", fails_closed or _has_action(bound, "Deny"), doubt=str(error))
        return
    for params in found:
        stored = params and with_stand_ins(as_stored(params, state.version), state.stand_ins(key_of(params)))
        seen = converted(stored, resource, state) if stored and resource else None
        scope = inputs.scope(match.resource) | {"params": seen}
        # A message that is made of a Secret's value could show it in a form that masking does not know.
        is_secret = SECRET in (request.key.group_kind, resource and resource.group_kind)
        for failure in _Validator(bound, fails_closed, is_secret).run(scope, inputs):
            yield failure if failure.doubt is not None else failure._replace(doubt=doubt)


def _has_action(bound: Bound, action: str) -> bool:
    actions = dig(bound.binding, "spec", "validationActions")
    return isinstance(actions, list) and action in actions


class _Validator:
    def __init__(self, bound: Bound, fails_closed: bool, is_secret: bool) -> None:
        self._spec = dig_map(bound.policy, "spec")
        self._fails_closed, self._is_secret = fails_closed, is_secret
        self._denies = _has_action(bound, "Deny")
        self._is_heard = self._denies or _has_action(bound, "Warn")

    def run(self, scope: Obj, inputs: Inputs) -> Iterator[Failure]:
        doubt = None
        try:
            if not conditions_hold(self._spec, scope):
                return
        except FailedError as error:
            if self._fails_closed and self._is_heard:
                yield Failure(
                    f"one of the policy's match conditions ends in an error ({error})", self._denies
                )
            return
        except UnsupportedCelError as error:
            doubt = str(error)
        if _reads_namespace(self._spec):
            scope = scope | {"namespaceObject": inputs.namespace_object()}
        scope = with_variables(scope, self._spec)
        for failure in (*self._validations(scope), *self._audit_annotations(scope)):
            yield failure if doubt is None else failure._replace(doubt=doubt)

    def _validations(self, scope: Obj) -> Iterator[Failure]:
        for validation in dig_maps(self._spec, "validations") if self._is_heard else ():
            source = str(validation.get("expression"))
            try:
                if not holds(source, scope):
                    yield Failure(self._detail(validation, scope), self._denies)
            except FailedError as error:
                if self._fails_closed:
                    detail = f"the policy's expression ends in an error ({error}): {_one_line(source)}"
                    yield Failure(detail, self._denies)
            except UnsupportedCelError as error:
                yield Failure("", self._denies, doubt=str(error))

    def _audit_annotations(self, scope: Obj) -> Iterator[Failure]:
        """An error in one refuses the request, whatever the binding's actions are."""
        for annotation in dig_maps(self._spec, "auditAnnotations") if self._fails_closed else ():
            try:
                with suppress(UnsupportedCelError):
                    evaluate(str(annotation.get("valueExpression")), scope)
            except FailedError as error:
                key = annotation.get("key")
                yield Failure(f"the policy's audit annotation {key} ends in an error ({error})", True)

    def _detail(self, validation: Obj, scope: Obj) -> str:
        worked_out: Any = ""
        if (source := validation.get("messageExpression")) and not self._is_secret:
            with suppress(FailedError, UnsupportedCelError):
                worked_out = evaluate(str(source), self._with_a_name(scope))
        message = worked_out.strip() if type(worked_out) is str else ""
        if "\n" in message or len(message) > _LONGEST_MESSAGE:
            message = ""
        if message := message or str(validation.get("message") or "").strip():
            return f'the policy says "{message}"'
        return f"the policy's expression is false: {_one_line(str(validation.get('expression')))}"

    def _with_a_name(self, scope: Obj) -> Obj:
        """Messages often name the object. `*` stands for the end of a generated name."""
        metadata = dig_map(scope, "object", "metadata")
        if type(metadata.get("name")) is str or type(prefix := metadata.get("generateName")) is not str:
            return scope
        return with_variables(replaced(scope, ("object", "metadata", "name"), f"{prefix}*"), self._spec)


def _reads_namespace(spec: Obj) -> bool:
    parts = (
        each for name in ("variables", "validations", "auditAnnotations") for each in dig_maps(spec, name)
    )
    return any("namespaceObject" in str(text) for each in parts for text in each.values())


def _one_line(source: str) -> str:
    return " ".join(source.split())
