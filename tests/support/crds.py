"""Small CRDs, and presync's answer about them and their objects beside a real server's."""

import secrets

from presync.state.client import ApiError
from tests.support.objects import crd
from tests.support.predictions import REPLACE, edit, predict, server
from tests.support.programs import eventually

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
VERSION = "spec.versions.0"
ROOT = f"{VERSION}.schema.openAPIV3Schema"
RULES = "x-kubernetes-validations"
TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def struct(**properties):
    return {"type": "object", "properties": properties}


def array(items, **keywords):
    return {"type": "array", "items": items, **keywords}


def mapping(values, **keywords):
    return {"type": "object", "additionalProperties": values, **keywords}


def x(**extensions):
    """Keywords that start with `x-kubernetes-`."""
    return {f"x-kubernetes-{name.replace('_', '-')}": value for name, value in extensions.items()}


def ruled(schema, rule, **fields):
    return schema | {RULES: [{"rule": rule, **fields}]}


def definition(spec=TEXT, changes=None, group="crds.test"):
    """A CRD whose `spec` has this schema, with a value at each dotted path of `changes`."""
    return edit(crd(group, root=struct(spec=spec)), changes or {})


def install(client, spec=TEXT, changes=None):
    """The live CRD, in a group of its own, once it is established or is known not to become so."""
    made = client.request("POST", CRDS, body=definition(spec, changes, f"g{secrets.token_hex(4)}.test"))

    def established():
        live = client.get(f"{CRDS}/{made['metadata']['name']}")
        states = [(each["type"], each["reason"]) for each in live["status"]["conditions"] or ()]
        return any(name == "Established" and reason != "Installing" for name, reason in states) and live

    return eventually(established, "the CRD")


def refusal(client, path, obj, live=None):
    """The server's complaint about a dry run of a create or a replace. Empty if it has none."""
    if live:
        path = f"{path}/{live['metadata']['name']}"
        obj = edit(obj, {"metadata.resourceVersion": client.get(path)["metadata"]["resourceVersion"]})
    try:
        client.request("PUT" if live else "POST", path, query={"dryRun": "All"}, body=obj)
    except ApiError as error:
        if error.status not in (400, 422):
            raise
        return str(error)
    return ""


def answers(client, version, obj, live=None, of=None):
    """The server's complaint and presync's prediction. `of` is the CRD of a custom resource."""
    path = f"/apis/{obj['apiVersion']}/namespaces/default/widgets" if of else CRDS
    on = server(version=version, live=[of] if of else [])
    return refusal(client, path, obj, live), predict(obj, live, REPLACE, on=on)
