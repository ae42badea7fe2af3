"""`POST /v1/argocd/admit/{key}`: the route that the API server calls."""

import hmac
import re
from typing import Any, Literal

import flask
from pydantic import BaseModel, ConfigDict, Field

from presync.errors import ConfigError
from presync.gates.argocd.admission.registration import Registration
from presync.gates.argocd.admission.webhook import Webhook
from presync.gates.argocd.api import Api
from presync.model.objects import Obj
from presync.model.secrets import ADMISSION_PATH
from presync.runtime.environment import Environment
from presync.web.bodies import parse_json, read_body, validated
from presync.web.service import Service
from presync.web.tls import TlsServer

_VERSION = "admission.k8s.io/v1"
#: The API server says how long it waits, in whole seconds.
_TIMEOUT = re.compile(r"([1-9]\d?)s")


class _AdmissionRequest(BaseModel):
    uid: str = Field(max_length=128)


class AdmissionReview(BaseModel):
    """As the API server sends it."""

    model_config = ConfigDict(strict=True)

    kind: Literal["AdmissionReview"]
    request: dict[str, Any]


def key_of(environment: Environment) -> str:
    """The one that is given, or else one that follows from the service's token, so that replicas agree."""
    if given := environment.argocd_admission_key.get_secret_value().strip():
        if not re.fullmatch(r"[\w.~-]+", given, re.ASCII):
            raise ConfigError(
                "PRESYNC_ARGOCD_ADMISSION_KEY goes into a URL: use only letters, digits and dashes"
            )
        return given
    if not (token := environment.token.get_secret_value().strip()):
        raise ConfigError("argocd.admission needs PRESYNC_ARGOCD_ADMISSION_KEY or PRESYNC_TOKEN")
    return hmac.new(token.encode(errors="replace"), ADMISSION_PATH.encode(), "sha256").hexdigest()[:48]


def mount(app: flask.Flask, service: Service, api: Api) -> None:
    settings = service.config.argocd.admission
    webhook = Webhook(service, api) if settings.mode != "off" else None
    secret = key_of(service.environment) if webhook else ""

    @app.post(f"{ADMISSION_PATH}<key>")
    def argocd_admit(key: str) -> Obj:
        # Without the key it is as if there were no such route.
        if not (webhook and hmac.compare_digest(key.encode(errors="replace"), secret.encode())):
            flask.abort(404)
        request = validated(AdmissionReview, parse_json(read_body(service.config.service))).request
        uid = validated(_AdmissionRequest, request).uid
        timeout = _TIMEOUT.fullmatch(flask.request.args.get("timeout", ""))
        refusal = webhook.refusal(request, int(timeout[1])) if timeout else webhook.refusal(request)
        denial = {"status": {"code": 403, "reason": "Forbidden", "message": refusal}} if refusal else {}
        response = {"uid": uid, "allowed": not refusal, **denial}
        return {"apiVersion": _VERSION, "kind": "AdmissionReview", "response": response}

    if webhook:
        service.spawn("argocd-admission", webhook.run)
    if webhook and settings.bind:
        registration = Registration(service, secret)
        server = TlsServer(app, service, ADMISSION_PATH + secret, registration)
        service.spawn("argocd-registration", registration.run)
        service.spawn("argocd-admission-port", server.run)
