"""The admission policy that confines an account to dry runs, and the proof that it holds."""

import re
from urllib.parse import quote

from presync.errors import StateError
from presync.model.objects import Obj, dig, dig_map, dig_maps
from presync.state.client import ApiError, Client

_ADMISSION = "admissionregistration.k8s.io"
_DENIED = re.compile(r"ValidatingAdmissionPolicy '([\w.-]+)' with binding '([\w.-]+)' denied request")
_CONDITION = re.compile(r"has\(request\.userInfo\.username\) && request\.userInfo\.username == '([\w:.-]+)'")
_EVERYTHING = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]}
_READS = {"get", "list", "watch"}
_FORBIDDEN = 403


class GuardError(StateError):
    """The account could really write, or presync cannot show that it could not."""


def confined_user(policy: Obj) -> str:
    """The user whom this policy refuses everything but dry runs, if that is all that it does."""
    spec = dig_map(policy, "spec")
    conditions = [str(each.get("expression")) for each in dig_maps(spec, "matchConditions")]
    constraints = dig_map(spec, "matchConstraints")
    is_guard = (
        len(conditions) == 1
        and [each.get("expression") for each in dig_maps(spec, "validations")] == ["request.dryRun == true"]
        and spec.get("failurePolicy", "Fail") == "Fail"
        and not spec.get("paramKind")
        and [{"scope": "*"} | rule for rule in dig_maps(constraints, "resourceRules")]
        == [{"scope": "*"} | _EVERYTHING]
        and not _narrows(constraints | {"resourceRules": []})
    )
    return match[1] if is_guard and (match := _CONDITION.fullmatch(conditions[0])) else ""


def confined_client(client: Client, account: str) -> Client:
    """A client that acts as the service account `NAMESPACE/NAME`, once its guard is seen to hold.

    Raises `GuardError` if it does not, and `StateError` if the account cannot be used at all.
    """
    namespace, _, name = account.partition("/")
    user = f"system:serviceaccount:{namespace}:{name}"
    confined = client.acting_as(user)
    _require_no_right_to_admission(confined, namespace)
    policy_name, binding_name = _denial(client, confined, namespace, name)
    # One refusal shows that the server enforces the policy. Only its text shows that it covers all else.
    policy = client.get(f"/apis/{_ADMISSION}/v1/validatingadmissionpolicies/{policy_name}")
    if confined_user(policy or {}) != user:
        raise GuardError(f"the policy {policy_name} does not refuse its every write")
    binding = client.get(f"/apis/{_ADMISSION}/v1/validatingadmissionpolicybindings/{binding_name}")
    spec = dig_map(binding, "spec")
    denies = spec.get("policyName") == policy_name and "Deny" in spec.get("validationActions", ())
    if not denies or _narrows(dig_map(spec, "matchResources")):
        raise GuardError(f"the binding {binding_name} does not apply its policy to every write")
    return confined


def _require_no_right_to_admission(confined: Client, namespace: str) -> None:
    """No policy judges a write to a policy or a binding, so with that right the account can free itself."""
    path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
    review = confined.request("POST", path, body={"spec": {"namespace": namespace}})
    for rule in dig_maps(review, "status", "resourceRules"):
        if {"*", _ADMISSION} & set(rule.get("apiGroups") or ()) and set(rule.get("verbs") or ()) - _READS:
            raise GuardError(f"it may write in {_ADMISSION}, where no policy can stop it")


def _denial(client: Client, confined: Client, namespace: str, name: str) -> tuple[str, str]:
    """The policy and the binding that refuse a real create, of the account's own ServiceAccount.

    With no guard it is not stored either: storage, which comes after admission, takes no new object that
    has a resourceVersion, and none whose name is taken.
    """
    path = f"/api/v1/namespaces/{quote(namespace)}/serviceaccounts"
    existing = client.get(f"{path}/{quote(name)}")
    if not dig(existing, "metadata", "resourceVersion"):
        raise GuardError("its ServiceAccount does not exist")
    try:
        confined.request("POST", path, body=existing)
    except ApiError as error:
        if denied := _DENIED.search(str(error.body.get("message"))):
            return denied[1], denied[2]
        if error.status == _FORBIDDEN:
            raise GuardError("the write that tries the guard was refused before it got there") from None
    raise GuardError("no admission policy refused a write that was no dry run")


def _narrows(match: Obj) -> bool:
    return any(value for field, value in match.items() if field != "matchPolicy")
