"""Puts a verdict where Flux's users look: in Events, and through notification-controller to their alerts."""

import hashlib
import logging
import socket
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import urllib3

from presync.config.flux import FluxSettings
from presync.engines.flux.api import MANAGER
from presync.engines.flux.suspend import OPERATOR, kubectl
from presync.errors import StateError
from presync.model.findings import Severity
from presync.model.kinds import SERVICE
from presync.model.objects import Key, Obj, dig, group_kind_of, name_of, namespace_of
from presync.model.verdict import ALLOW_REASON, ALLOW_REVISION, Verdict
from presync.report.shell import script
from presync.report.text import plain_text
from presync.state.base import Query, State
from presync.state.client import ApiError, Client
from presync.state.reader import Reader

_LONGEST_MESSAGE = 12_000
_NO_WRAPPING = 10_000
_CONFLICT = 409
_DUPLICATE = 429

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Notice:
    about: Obj
    reason: str
    message: str
    revision: str
    warning: bool


def describe(verdict: Verdict, headline: str, link: str) -> str:
    """The verdict's text with as many whole findings as fit, since half a remedy is worse than none."""
    findings = [each for each in verdict.findings if each.severity is not Severity.NOTE][:20]
    while True:
        shown = replace(verdict, findings=tuple(findings), unchecked=())
        body = plain_text(shown, _NO_WRAPPING).partition("\n")[2].strip("\n")
        if len(body) <= _LONGEST_MESSAGE or not findings:
            break
        findings.pop()
    rest = len(verdict.findings) - len(findings)
    counts = [f"{rest} more findings"] * bool(rest) + [f"{len(verdict.unchecked)} unchecked"] * bool(
        verdict.unchecked
    )
    footer = f"Full verdict{' with ' + ' and '.join(counts) if counts else ''}: {link}"
    return "\n".join(filter(None, (headline, body[:_LONGEST_MESSAGE], footer)))


def override_hint(source: Key, revision: str) -> str:
    annotations = (f"{ALLOW_REVISION}={revision}", f"{ALLOW_REASON}=REASON")
    command = kubectl("annotate", source, "--overwrite", f"--field-manager={OPERATOR}", *annotations)
    return f"To let it through all the same: {script([command])}"


def record_event(client: Client, notice: Notice) -> None:
    """Create the Event, or renew it, so that it does not expire while a revision is held."""
    about = notice.about
    digest = hashlib.sha256(f"{about['kind']} {notice.reason} {notice.message}".encode()).hexdigest()
    name, now = f"{name_of(about)[:200].rstrip('.-')}.presync-{digest[:16]}", _now()
    events = f"/api/v1/namespaces/{namespace_of(about)}/events"
    event = {
        "metadata": {"name": name},
        "involvedObject": _reference(about),
        "type": "Warning" if notice.warning else "Normal",
        "reason": notice.reason,
        "message": notice.message,
        "source": {"component": MANAGER},
        "reportingComponent": MANAGER,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        try:
            client.request("POST", events, body=event)
        except ApiError as error:
            if error.status != _CONFLICT:
                raise
            renewal = {"lastTimestamp": now}
            client.request(
                "PATCH", f"{events}/{name}", body=renewal, content_type="application/merge-patch+json"
            )
    except StateError as error:
        log.warning("cannot record an Event", extra={"error": str(error)})


def notification_url(state: State, settings: FluxSettings) -> str:
    if settings.notification_url is not None or state.client is None:
        return settings.notification_url or ""
    service, gap = Reader(state).read(
        Query(SERVICE, settings.controller_namespace, "notification-controller")
    )
    if gap:
        log.warning("cannot find notification-controller", extra={"error": str(gap.error)})
    return f"http://notification-controller.{settings.controller_namespace}.svc/" if service else ""


def notify(url: str, notice: Notice) -> None:
    event = {
        "involvedObject": _reference(notice.about),
        "severity": "error" if notice.warning else "info",
        "timestamp": _now(),
        "message": notice.message,
        "reason": notice.reason,
        "metadata": {f"{group_kind_of(notice.about).group}/revision": notice.revision},
        "reportingController": MANAGER,
        "reportingInstance": socket.gethostname(),
    }
    try:
        status = urllib3.request("POST", url, json=event, timeout=5, retries=1, redirect=False).status
    except urllib3.exceptions.HTTPError as error:
        log.warning("cannot reach notification-controller", extra={"error": str(error)})
        return
    if status >= 300 and status != _DUPLICATE:
        log.warning("notification-controller refused an event", extra={"status": status})


def _reference(obj: Obj) -> Obj:
    return {
        "apiVersion": obj["apiVersion"],
        "kind": obj["kind"],
        "namespace": namespace_of(obj),
        "name": name_of(obj),
        "uid": dig(obj, "metadata", "uid"),
    }


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
