"""gunicorn around the application: one worker with threads, and a parent that restarts it."""

import gc
import logging
import os
import resource
import socket
import sys
from functools import partial
from typing import Any

from flask import Flask
from gunicorn import glogging
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from presync import __version__
from presync.errors import PresyncError
from presync.runtime.logs import log_as_json
from presync.runtime.memory import release_memory
from presync.web.app import create_app
from presync.web.listening import listen as listen
from presync.web.service import Service
from presync.web.worker import Worker

#: Threads beyond those that checks may occupy, for pages and refusals.
_SPARE_THREADS = 24
#: For the syncs that wait for their verdict at once.
_ADMISSION_THREADS = 64
#: A check builds some hundred thousand containers and keeps them to its end. At Python's default of
#: 700, the collector walks them again and again.
_YOUNG_OBJECTS = 200_000
#: So the cycles that checks leave are collected once the replica is idle, and by the clock.
_COLLECT_SECONDS = 10
#: gunicorn's thousand connections alone would use up the usual soft limit.
_OPEN_FILES = 8192

log = logging.getLogger(__name__)


class Server(BaseApplication):  # type: ignore[misc]
    """`service` is not open yet: each worker opens its own copy, since threads do not survive a fork."""

    def __init__(self, service: Service, listener: socket.socket) -> None:
        self.service = service
        host, port = listener.getsockname()[:2]
        self._url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self._descriptor = listener.detach()
        super().__init__()

    def run(self) -> None:
        log_as_json()
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < _OPEN_FILES:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (hard if 0 < hard < _OPEN_FILES else _OPEN_FILES, hard)
            )
        Arbiter(self).run()

    def load_config(self) -> None:
        settings = self.service.config.service
        waiting = _ADMISSION_THREADS if self.service.config.argocd.admission.mode == "gate" else 0
        options: dict[str, Any] = {
            "bind": f"fd://{self._descriptor}",
            "workers": 1,
            "worker_class": Worker,
            "threads": settings.max_checks + settings.max_gate_checks + waiting + _SPARE_THREADS,
            "timeout": 120,
            "graceful_timeout": settings.shutdown_seconds,
            # Longer than a load balancer keeps an idle connection, so that it is never the one surprised.
            "keepalive": 75,
            "logger_class": _Logger,
            "control_socket_disable": True,
            "worker_exit": self._stop_worker,
        }
        for name in options.keys() & self.cfg.settings.keys():
            self.cfg.set(name, options[name])

    def load(self) -> Flask:
        try:
            self.service.open()
            app = create_app(self.service)
        except PresyncError as error:
            log.error("cannot start: %s", error)
            sys.exit(Arbiter.APP_LOAD_ERROR)
        self.service.spawn("housekeeping", self._keep_house)
        self.service.spawn("memory", partial(self.service.memory.watch, self.service.stopping))
        gc.collect()
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS, 2, 2)
        fields = {"url": self._url, "version": __version__, "database": str(self.service.history)}
        log.info("serving", extra=fields | {"pid": os.getpid()})
        return app

    def _keep_house(self) -> None:
        while not self.service.stopping.wait(_COLLECT_SECONDS):
            release_memory()
        # Not logged by the signal's handler, which may have interrupted a write to the log.
        log.info("stopping")

    def _stop_worker(self, arbiter: Arbiter, worker: Worker) -> None:
        # gunicorn also calls this in the parent, for a worker that is already gone.
        if worker.pid == os.getpid():
            self.service.close()


class _Logger(glogging.Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        """Leave gunicorn's messages to the root logger, which writes JSON."""
        self.loglevel = logging.WARNING
        self.error_log.propagate = True
