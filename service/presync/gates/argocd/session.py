"""Says whether presync can use Argo CD's API, before a sync has to find that out."""

import logging

from prometheus_client import Gauge

from presync import deadline
from presync.errors import PresyncError
from presync.gates.argocd.api import Api
from presync.runtime.service import Runtime

_PATIENCE_SECONDS = 10

log = logging.getLogger(__name__)


class SessionWatch:
    def __init__(self, service: Runtime, api: Api) -> None:
        self._service = service
        self._api = api
        self._up = Gauge(
            "presync_argocd_api_up",
            "Whether Argo CD's API server answers, and accepts presync's token.",
            registry=service.registry,
        )

    def run(self) -> None:
        was_up = None
        while not self._service.stopping.is_set():
            try:
                with deadline.within(_PATIENCE_SECONDS, "the probe of argocd.url"):
                    self._api.require_session()
                    version = self._api.version()
            except PresyncError as error:
                log.error(
                    "Argo CD's API cannot be used, so no sync can be checked", extra={"error": str(error)}
                )
                was_up = False
            else:
                if not was_up:
                    log.info("Argo CD's API answers", extra={"argocd": str(version or "")})
                was_up = True
            self._up.set(was_up)
            self._service.stopping.wait(self._service.config.argocd.poll_seconds)
