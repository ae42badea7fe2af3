"""The webhook's own port. It speaks TLS and serves one path, so it can be open to any address.

It has threads of its own, so that no burst of uploads on the main port keeps a sync waiting.
"""

import contextlib
import hmac
import socket
import threading
import time
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask
from werkzeug.exceptions import NotFound
from werkzeug.serving import ThreadedWSGIServer, WSGIRequestHandler

from presync.gates.argocd.admission.registration import Registration
from presync.web.listening import listen
from presync.web.service import Service

#: How long a connection may take to show the key, and how many may be about to at once.
_UNPROVEN_SECONDS = 10
_MOST_UNPROVEN = 256


class _Handler(WSGIRequestHandler):
    error_message_format = ""

    def log(self, type: str, message: str, *args: Any) -> None:
        """Nothing, since the request's line holds the key."""

    def version_string(self) -> str:
        return "presync"


class TlsServer(ThreadedWSGIServer):
    def __init__(self, app: Flask, service: Service, path: str, registration: Registration) -> None:
        with listen(service.config.argocd.admission.bind, service.config.service) as listener:
            super().__init__(listener.getsockname()[0], 0, self._guarded, _Handler, fd=listener.fileno())
        self._app = app
        self._service = service
        self._path = path.encode()
        self._registration = registration
        #: Oldest first, each with the time at which it came.
        self._unproven: dict[socket.socket, float] = {}
        self._open = 0
        self._changed = threading.Condition()
        self.timeout = 0.5

    def run(self) -> None:
        while not self._service.stopping.is_set():
            self.handle_request()
            self._drop_strangers()
        self.server_close()
        with self._changed:
            self._changed.wait_for(lambda: not self._open, self._service.config.service.shutdown_seconds)

    def finish_request(self, request: Any, client_address: Any) -> None:
        if (context := self._registration.context) is None:
            return
        request.settimeout(self._service.config.service.upload_timeout_seconds)
        with (
            contextlib.suppress(OSError),
            context.wrap_socket(request, server_side=True, do_handshake_on_connect=False) as connection,
        ):
            with self._changed:
                self._unproven[connection] = time.monotonic()
                self._open += 1
            try:
                connection.do_handshake()
                super().finish_request(connection, client_address)
            finally:
                with self._changed:
                    self._unproven.pop(connection, None)
                    self._open -= 1
                    self._changed.notify_all()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A stranger's malformed request is no news, and Flask logs the route's own failures."""

    def _guarded(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not hmac.compare_digest(environ["PATH_INFO"].encode(errors="replace"), self._path):
            return NotFound()(environ, start_response)
        with self._changed:
            self._unproven.pop(environ["werkzeug.socket"], None)
        return self._app(environ, start_response)

    def _drop_strangers(self) -> None:
        overdue = time.monotonic() - _UNPROVEN_SECONDS
        with self._changed:
            for connection, since in list(self._unproven.items()):
                if since > overdue and len(self._unproven) <= _MOST_UNPROVEN:
                    break
                del self._unproven[connection]
                with contextlib.suppress(OSError):
                    # As a plain socket: the TLS one would forget its session under the thread that reads it.
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)
