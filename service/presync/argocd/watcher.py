"""Counts the syncs that finished with no verdict."""

import logging
from datetime import UTC, datetime

from prometheus_client import Counter, Gauge

from presync.argocd.application import APPLICATION, Application, Sync
from presync.argocd.pod import NAME_PREFIX
from presync.errors import ForbiddenError, PresyncError
from presync.model.objects import Obj
from presync.state.base import Query
from presync.web.service import Service

_REASONS = ("exempt", "selective", "apply-strategy", "no-hook")

log = logging.getLogger(__name__)


class Watcher:
    """An Application remembers only its last operation, so of two within one poll the first is missed."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._settings = service.config.argocd
        self._started = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self._seen: dict[str, tuple[object, object]] = {}
        self._ungated = Counter(
            "presync_argocd_ungated_syncs",
            "Argo CD syncs that finished with no verdict.",
            ["reason"],
            registry=service.registry,
        )
        for reason in _REASONS:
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
                log.warning("cannot list Applications", extra={"error": str(error)})
            self._service.stopping.wait(self._settings.poll_seconds)

    def poll(self) -> None:
        seen = {}
        for obj in self._applications():
            application = Application(obj, self._settings.namespace)
            state = application.operation_state
            seen[application.instance] = operation = (state.get("startedAt"), state.get("finishedAt"))
            is_new = self._seen.get(application.instance) != operation
            if is_new and str(state.get("finishedAt") or "") >= self._started:
                self._count(application)
        self._seen = seen
        self._polled.set_to_current_time()

    def _applications(self) -> list[Obj]:
        state = self._service.clusters.local.read()
        try:
            return state.find(Query(APPLICATION))
        except ForbiddenError:
            return state.find(Query(APPLICATION, self._settings.namespace))

    def _count(self, application: Application) -> None:
        if not _finished_ungated(application):
            return
        sync = Sync.of(application.operation)
        applies = (self._settings.exempts(application.instance), sync.resources, sync.apply_strategy, True)
        reason = next(reason for reason, holds in zip(_REASONS, applies, strict=True) if holds)
        self._ungated.labels(reason).inc()
        log.info("sync with no verdict", extra={"app": application.instance, "reason": reason})


def _finished_ungated(application: Application) -> bool:
    """A sync that failed before it sent anything, or was a dry run, needed no verdict."""
    phase, results = application.operation_state.get("phase"), application.results
    if phase not in ("Succeeded", "Failed", "Error") or application.operation.get("dryRun"):
        return False
    if any(map(_is_hook_result, results)):
        return False
    return phase == "Succeeded" or any(result.get("status") in ("Synced", "Pruned") for result in results)


def _is_hook_result(result: Obj) -> bool:
    """A kustomization may have put a prefix before the hook's name."""
    is_pod = (result.get("kind"), result.get("hookType")) == ("Pod", "PreSync")
    return is_pod and NAME_PREFIX in str(result.get("name"))
