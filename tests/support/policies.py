"""Admission policies on a real API server, each confined to the objects that are labelled for it."""

import contextlib
import secrets

from presync.state.client import ApiError
from tests.support.objects import config_map, manifest, with_meta
from tests.support.programs import eventually

API = "admissionregistration.k8s.io/v1"
LABEL = "presync.test/policy"


def rule(group="", resource="configmaps", version="v1", operations=("CREATE", "UPDATE"), **fields):
    names = {"apiGroups": [group], "apiVersions": [version], "resources": [resource]}
    return names | {"operations": list(operations)} | fields


def policy(name, *expressions, rules=None, constraints=None, **spec):
    """It matches the objects that `judged_by` labels for it, which are ConfigMaps unless `rules` say."""
    matching = {"resourceRules": rules or [rule()], "objectSelector": {"matchLabels": {LABEL: name}}}
    own = {"matchConstraints": matching | (constraints or {})}
    own["validations"] = [{"expression": each} for each in expressions]
    return manifest(API, "ValidatingAdmissionPolicy", name, spec=own | spec)


def binding(name, **spec):
    spec = {"policyName": name, "validationActions": ["Deny"]} | spec
    return manifest(API, "ValidatingAdmissionPolicyBinding", name, spec=spec)


def judged_by(name, obj):
    return with_meta(obj, name=name, labels=obj["metadata"].get("labels", {}) | {LABEL: name})


def refusal(plane, url, obj):
    """The server's reason for refusing a dry run of the create. Empty if it accepts it."""
    try:
        plane.client.request("POST", url, query={"dryRun": "All"}, body=obj)
    except ApiError as error:
        return error.body["message"]
    return ""


@contextlib.contextmanager
def in_force(plane, objects):
    """Policies and bindings, once the server applies them. They are deleted afterwards."""
    last = f"last-{secrets.token_hex(4)}"
    urls = {
        "ValidatingAdmissionPolicy": f"/apis/{API}/validatingadmissionpolicies",
        "ValidatingAdmissionPolicyBinding": f"/apis/{API}/validatingadmissionpolicybindings",
    }
    try:
        for obj in (*objects, policy(last, "false"), binding(last)):
            plane.client.request("POST", urls[obj["kind"]], body=with_meta(obj, labels={LABEL: last}))
        probe = judged_by(last, config_map())
        eventually(lambda: refusal(plane, "/api/v1/namespaces/default/configmaps", probe), "the policies")
        yield
    finally:
        for url in reversed(urls.values()):
            plane.client.request("DELETE", url, query={"labelSelector": f"{LABEL}={last}"})
