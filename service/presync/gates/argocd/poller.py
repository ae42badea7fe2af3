"""Counts the syncs that finished with no verdict, and retires the decisions that no longer apply."""

import logging
import time
from collections import deque
from datetime import UTC, datetime

from prometheus_client import Counter, Gauge

from presync.engines.argocd.application import APPLICATION, Application
from presync.errors import PresyncError
from presync.gates.argocd.gate import ENGINE
from presync.gates.argocd.ungated import REASONS, why_ungated
from presync.gates.events import timestamp
from presync.model.objects import Obj, dig, dig_map
from presync.runtime.service import Runtime
from presync.state.base import Query
from presync.state.reader import Reader
from presync.store.records import AppStatus

_MOST_UNCOUNTED = 10_000

log = logging.getLogger(__name__)


class ApplicationPoller:
    """Lists Applications on a timer. Each remembers one operation, so of two in one poll one is missed."""

    def __init__(self, service: Runtime) -> None:
        self._service = service
        self._settings = service.config.argocd
        self._started = timestamp()
        self._seen: dict[str, tuple[object, object]] = {}
        #: The apps whose last sync is yet to be counted, each with the time at which it was seen.
        self._finished: deque[tuple[Application, float]] = deque(maxlen=_MOST_UNCOUNTED)
        self._ungated = Counter(
            "presync_argocd_ungated_syncs",
            "Argo CD syncs that finished with no verdict.",
            ["reason"],
            registry=service.registry,
        )
        for reason in REASONS:
            self._ungated.labels(reason)
        self._polled = Gauge(
            "presync_argocd_last_poll_timestamp_seconds",
            "When Applications were last listed to count such syncs.",
            registry=service.registry,
        )

    def run(self) -> None:
        while not self._service.stopping.is_set():
            try:
                self.poll()
            except PresyncError as error:
                log.warning("cannot watch Applications", extra={"error": str(error)})
            self._service.stopping.wait(self._settings.poll_seconds)

    def poll(self) -> None:
        listed_at = datetime.now(UTC)
        objects, everywhere = self._list()
        found = (Application(obj, self._settings.namespace) for obj in objects)
        applications = {application.instance: application for application in found}
        seen = {}
        for instance, application in applications.items():
            state = application.operation_state
            seen[instance] = (state.get("startedAt"), state.get("finishedAt"))
            if (
                self._seen.get(instance) != seen[instance]
                and str(state.get("finishedAt") or "") >= self._started
            ):
                self._finished.append((application, time.monotonic()))
        self._seen = seen
        self._polled.set_to_current_time()
        self._count()

        for known in self._service.history.apps():
            latest = known.latest
            was_listed = (everywhere or "_" not in latest.app) and latest.created_at < listed_at
            if latest.engine == ENGINE and was_listed and _is_moot(known, applications.get(latest.app)):
                self._service.history.forget(ENGINE, latest.app)

    def _list(self) -> tuple[list[Obj], bool]:
        """The Applications, and whether those outside Argo CD's namespace are among them."""
        state = self._service.clusters.local.read()
        everywhere = Reader(state).may_read(Query(APPLICATION))
        return state.find(Query(APPLICATION, "" if everywhere else self._settings.namespace)), everywhere

    def _count(self) -> None:
        """In report mode a verdict may come after its sync has ended."""
        is_reporting = self._settings.admission.mode == "report"
        overdue = time.monotonic() - (self._service.config.check_seconds if is_reporting else 0)
        for entry in list(self._finished):
            application, seen_at = entry
            reason = why_ungated(self._service, application)
            if reason and seen_at <= overdue:
                self._ungated.labels(reason).inc()
                log.info("sync with no verdict", extra={"app": application.instance, "reason": reason})
            if not reason or seen_at <= overdue:
                self._finished.remove(entry)


def _is_moot(known: AppStatus, application: Application | None) -> bool:
    """Whether the app is gone, or was held and has come into sync with no verdict, as after a revert."""
    if application is None:
        return True
    status = dig_map(application.object, "status")
    is_newer = str(status.get("reconciledAt") or "") > timestamp(known.latest.created_at)
    is_settled = dig(status, "sync", "status") == "Synced" and not application.is_syncing
    return known.held_since is not None and is_newer and is_settled
