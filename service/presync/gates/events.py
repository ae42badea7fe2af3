"""Leaves a verdict on an object as a Kubernetes Event, and tells news from a repeat."""

import hashlib
import logging
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from presync.errors import StateError
from presync.model.findings import Severity
from presync.model.objects import Obj, dig, name_of, namespace_of
from presync.model.verdict import Verdict
from presync.report.text import plain_text
from presync.state.client import ApiError, Client

_COMPONENT = "presync"
_LONGEST_MESSAGE = 12_000
_NO_WRAPPING = 10_000
_CONFLICT = 409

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


def record_event(client: Client, notice: Notice) -> None:
    """Create the Event, or renew it, so that it does not expire while a revision is held."""
    about = notice.about
    digest = hashlib.sha256(f"{about['kind']} {notice.reason} {notice.message}".encode()).hexdigest()
    name, now = f"{name_of(about)[:200].rstrip('.-')}.presync-{digest[:16]}", timestamp()
    events = f"/api/v1/namespaces/{namespace_of(about)}/events"
    event = {
        "metadata": {"name": name},
        "involvedObject": reference_to(about),
        "type": "Warning" if notice.warning else "Normal",
        "reason": notice.reason,
        "message": notice.message,
        "source": {"component": _COMPONENT},
        "reportingComponent": _COMPONENT,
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


def reference_to(obj: Obj) -> Obj:
    return {
        "apiVersion": obj["apiVersion"],
        "kind": obj["kind"],
        "namespace": namespace_of(obj),
        "name": name_of(obj),
        "uid": dig(obj, "metadata", "uid"),
    }


def timestamp(moment: datetime | None = None) -> str:
    """As Kubernetes writes a time. The default is now."""
    return (moment or datetime.now(UTC)).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def serious(verdict: Verdict) -> set[tuple[object, ...]]:
    return {
        (each.rule, each.severity, each.object, each.field, tuple(one.object for one in each.objects))
        for each in verdict.findings
        if each.severity is not Severity.NOTE
    }


def gist(verdict: Verdict) -> tuple[object, ...]:
    """Equal for two verdicts of which the second is no news."""
    # A network error names another port each time.
    error = re.sub(r"\d+", "", str(verdict.error or ""))
    return verdict.revision, verdict.decision, verdict.override, error, serious(verdict)
