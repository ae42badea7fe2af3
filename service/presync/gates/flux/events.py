"""Puts a verdict where Flux's users look: in Events, and through notification-controller to their alerts."""

import logging
import socket

import urllib3

from presync.config.flux import FluxSettings
from presync.engines.flux.api import MANAGER
from presync.engines.flux.suspend import OPERATOR, kubectl
from presync.gates.events import Notice, reference_to, timestamp
from presync.model.kinds import SERVICE
from presync.model.objects import Key, group_kind_of
from presync.model.verdict import ALLOW_REASON, ALLOW_REVISION
from presync.report.shell import script
from presync.state.base import Query, State
from presync.state.reader import Reader

_DUPLICATE = 429

log = logging.getLogger(__name__)


def override_hint(source: Key, revision: str) -> str:
    annotations = (f"{ALLOW_REVISION}={revision}", f"{ALLOW_REASON}=REASON")
    command = kubectl("annotate", source, "--overwrite", f"--field-manager={OPERATOR}", *annotations)
    return f"To let it through all the same: {script([command])}"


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
        "involvedObject": reference_to(notice.about),
        "severity": "error" if notice.warning else "info",
        "timestamp": timestamp(),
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
