"""Who a hook is, by the word of the cluster that it runs on."""

from presync.gates.argocd.hook.pod import AUDIENCE
from presync.model.objects import dig, dig_map, strings
from presync.state.client import Client


def namespace_of_token(client: Client, token: str) -> str | None:
    """The namespace of the service account for which this cluster issued `token` to presync, if it did."""
    review = {"spec": {"token": token, "audiences": [AUDIENCE]}}
    status = dig_map(
        client.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", body=review), "status"
    )
    # An authenticator that knows nothing of audiences accepts the token and names none.
    if not status.get("authenticated") or AUDIENCE not in strings(status.get("audiences")):
        return None
    match str(dig(status, "user", "username")).split(":"):
        case ["system", "serviceaccount", namespace, _]:
            return namespace
    return None
