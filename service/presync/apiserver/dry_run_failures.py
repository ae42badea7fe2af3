"""What a failed dry run says: that admission refuses the object, or nothing about the sync at all."""

import re

from presync.apiserver.admission.plugin import Denial
from presync.state.client import ApiError

WEBHOOK = "the webhook"

_NO_RIGHT = re.compile(
    r"cannot (create|patch) resource|attempting to grant RBAC permissions|must have cluster-admin privileges"
    r"|cannot set (blockOwnerDeletion|an ownerRef)|must have \"get\" permission"
)
_REFUSING_STATUSES = (400, 403, 409, 413, 422, 500)
_FORBIDDEN = 403
_LONGEST_DETAIL = 5000
#: How each plugin words a refusal, and its subject in a sentence.
_PLUGINS = (
    (re.compile(r'admission webhook "([^"]+)" denied the request:?(.*)', re.DOTALL), WEBHOOK),
    (re.compile(r'failed calling webhook "([^"]+)":(.*)', re.DOTALL), WEBHOOK),
    (
        re.compile(r"AdmissionPolicy '([^']+)'(?: with binding '[^']+')? denied request:(.*)", re.DOTALL),
        "the admission policy",
    ),
    (re.compile(r"()(violates PodSecurity .*)", re.DOTALL), "Pod Security"),
)


def message_of(error: ApiError) -> str:
    return str(error.body.get("message") or "")


def why_inconclusive(error: ApiError, account: str) -> str:
    """Why the sync itself need not fail in the same way. Empty if it will."""
    said = message_of(error)
    if _NO_RIGHT.search(said):
        return "the account may not write it"
    if account and f"system:serviceaccount:{account.replace('/', ':')}" in said:
        return "the refusal is about the account that asked"
    if "does not support dry run" in said:
        return "a webhook that judges it does not support dry runs"
    if "not found" in said:
        return "it needs an object that is not there yet"
    refuses = error.status in _REFUSING_STATUSES or named_denial(error, quotes=False)
    if not refuses or error.body.get("reason") == "AlreadyExists":
        return f"the server answered {error.status}"
    return ""


def named_denial(error: ApiError, *, quotes: bool) -> Denial | None:
    """The refusal of a webhook, a policy or Pod Security. Only with `quotes` does it hold their words."""
    for wording, subject in _PLUGINS:
        if match := wording.search(message_of(error)):
            advice = "Meet its rule, or have its owner exempt the object."
            if match[0].startswith("failed"):
                advice = "Have its owner repair the webhook, which the API server could not call."
            return Denial(f"{subject} {match[1]}".strip(), _detail(match[2] if quotes else ""), advice)
    return None


def admission_denial(error: ApiError, *, quotes: bool) -> Denial | None:
    """The refusal of any admission plugin. None if the object is invalid, or in conflict."""
    if (denial := named_denial(error, quotes=quotes)) or error.status != _FORBIDDEN:
        return denial
    detail = _detail(message_of(error) if quotes else "")
    return Denial("the API server", detail, "Change the object, or have the limit changed first.")


def _detail(said: str) -> str:
    # A cut within a word could leave the start of a Secret's value, which masking would not know.
    said = said.strip() if len(said) <= _LONGEST_DETAIL else said[:_LONGEST_DETAIL].rpartition(" ")[0].strip()
    return f"its answer to a dry run was: {said}" if said else "it refused a dry run"
