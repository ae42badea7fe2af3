"""The webhook for notification-controller. An event only wakes the poller: nothing in it is trusted."""

import hmac
import re

import flask
from prometheus_client import Counter
from pydantic import BaseModel, Field

from presync.config.clusters import LOCAL_NAME
from presync.engines.flux.api import MANAGER, SOURCE_GROUP, SOURCES, text
from presync.gates.flux import scratch
from presync.gates.flux.poller import SourcePoller
from presync.model.objects import Key
from presync.web import bodies
from presync.web.access import Caller
from presync.web.problems import Problem
from presync.web.service import Service

_MAX_EVENT_BYTES = 3 << 20
_SIGNATURE = re.compile(r"sha256=([0-9a-fA-F]{64})")


class _Involved(BaseModel):
    kind: str
    namespace: str = Field(max_length=63)
    name: str = Field(max_length=253)


class _Event(BaseModel):
    involved: _Involved = Field(alias="involvedObject")
    reporter: str = Field("", alias="reportingController")
    metadata: dict[str, str] | None = None


def mount(app: flask.Flask, service: Service) -> None:
    poller = SourcePoller(service)
    events = Counter("presync_flux_events", "Events from Flux.", ["outcome"], registry=service.registry)
    for outcome in ("accepted", "ignored", "unauthorized", "invalid"):
        events.labels(outcome)

    @app.post("/v1/flux/events")
    def receive_flux_event() -> tuple[dict[str, bool], int]:
        try:
            source, revision = _read_event(service)
        except Problem as problem:
            events.labels("unauthorized" if problem.status in (401, 403) else "invalid").inc()
            raise
        if source and not poller.wake(source, revision):
            raise Problem(429, "Too many sources are waiting for a check.", headers={"Retry-After": "5"})
        events.labels("accepted" if source else "ignored").inc()
        return {"accepted": source is not None}, 202

    poller.start()


def _read_event(service: Service) -> tuple[Key | None, str]:
    """The source that the event is about, if it is about one, and the revision that it tells of."""
    signature = flask.request.headers.get("X-Signature")
    caller = service.authorize("flux") if signature is None else Caller()
    body = bodies.read_body(service.config.service, _MAX_EVENT_BYTES)
    if signature is not None:
        _verify(signature, body, service.environment.flux_hmac_key.get_secret_value())
    event = bodies.validated(_Event, bodies.parse_json(body))
    source = Key(SOURCE_GROUP, event.involved.kind, event.involved.namespace, event.involved.name)
    caller.require(LOCAL_NAME, source.namespace)
    own = event.reporter == MANAGER or source.name.startswith(scratch.PREFIX)
    wanted = source.group_kind in SOURCES and source.namespace and source.name and not own
    return (source if wanted else None), text(event.metadata, "revision")[:1024]


def _verify(signature: str, body: bytes, key: str) -> None:
    if not key:
        raise Problem(401, "The event is signed, but PRESYNC_FLUX_HMAC_KEY is not set.")
    claimed = _SIGNATURE.fullmatch(signature)
    expected = hmac.digest(key.encode(errors="surrogateescape"), body, "sha256")
    if not (claimed and hmac.compare_digest(bytes.fromhex(claimed[1]), expected)):
        raise Problem(401, "X-Signature is not the HMAC-SHA256 of this body under PRESYNC_FLUX_HMAC_KEY.")
