"""gunicorn's threaded worker, made safe to expose without a buffering proxy before it.

A connection gets a thread only once the head of its request is here, and probes have threads of their own.
So no number of slow or silent clients keeps a probe waiting.
"""

import contextlib
import os
import re
import selectors
import signal
import socket
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from gunicorn.http.errors import LimitRequestHeaders, LimitRequestLine, ParseException
from gunicorn.workers.gthread import STOP_KEEPALIVE_LINGER, TConn, ThreadWorker

from presync.web.problems import Problem, unexpected

_PROBE = re.compile(rb"(GET|HEAD) /(healthz|readyz)[ ?]")
_ANNOUNCES_BODY = re.compile(rb"\n(content-length|transfer-encoding)", re.IGNORECASE)
_PROBE_THREADS = 4
#: A longer head is left to a thread, whose parser knows the limits.
_LONGEST_HEAD = 32 * 1024
#: Requests that may wait for a thread. The next gets 429.
_MOST_QUEUED = 256
#: Connections that are kept free for newcomers, by closing the idle ones that are oldest.
_SPARE_CONNECTIONS = 16


class _Arrival(NamedTuple):
    """A request whose head is not all here yet."""

    since: float
    received: bytearray


class Worker(ThreadWorker):  # type: ignore[misc]
    nr_conns: int

    def init_process(self) -> None:
        #: For each connection that has a thread, when its request must have arrived.
        self._deadlines: dict[TConn, float] = {}
        #: Oldest first.
        self._arriving: dict[TConn, _Arrival] = {}
        #: The connections that have a thread or wait for one, apart from probes.
        self._served: set[TConn] = set()
        self._probe_threads = ThreadPoolExecutor(_PROBE_THREADS, thread_name_prefix="probe")
        self._patience = self.app.service.config.service.upload_timeout_seconds
        super().init_process()

    def enqueue_req(self, connection: TConn) -> None:
        """gunicorn calls this for a new connection, and for an idle one that has something to say."""
        connection.init()
        connection.sock.setblocking(False)
        self._arriving[connection] = _Arrival(
            time.monotonic(), bytearray(connection.parser.unreader.take_buffered())
        )
        self.poller.register(connection.sock, selectors.EVENT_READ, partial(self._receive, connection))
        self._receive(connection, connection.sock)

    def _receive(self, connection: TConn, client: socket.socket) -> None:
        received, has_ended = self._arriving[connection].received, False
        try:
            received += (data := client.recv(_LONGEST_HEAD))
            has_ended = not data
        except OSError as error:
            has_ended = not isinstance(error, BlockingIOError)
        head, is_whole, _ = bytes(received).partition(b"\r\n\r\n")
        if is_whole or len(head) >= _LONGEST_HEAD:
            self._forget(connection)
            connection.parser.unreader.unread(bytes(received))
            is_probe = is_whole and _PROBE.match(head) and not _ANNOUNCES_BODY.search(head)
            self.dispatch(connection, is_probe=bool(is_probe))
        elif has_ended:
            self._forget(connection)
            self._close(connection)

    def dispatch(self, connection: TConn, *, is_probe: bool = False) -> None:
        """Give the connection a thread, which reads what is left of its request."""
        if is_probe:
            self._probe_threads.submit(self.handle, connection).add_done_callback(
                partial(self.method_queue.defer, self.finish_request, connection)
            )
        elif len(self._served) < self.cfg.threads + _MOST_QUEUED:
            self._served.add(connection)
            super().enqueue_req(connection)
        else:
            _answer(
                connection.sock, Problem(429, "presync has too many requests.", headers={"Retry-After": "1"})
            )
            self._close(connection)

    def handle(self, connection: TConn) -> object:
        self._deadlines[connection] = time.monotonic() + self._patience
        try:
            stays_open = super().handle(connection)
        finally:
            self._deadlines.pop(connection, None)
        if not stays_open:
            # Otherwise the loop that accepts all connections waits two seconds for this client to hang up.
            _stop_reading(connection)
        return stays_open

    def handle_request(self, request: Any, connection: TConn) -> object:
        if connection not in self._served:
            # One short answer fits the socket's buffer, so a client that does not read holds no probe thread.
            request.force_close()
        return super().handle_request(request, connection)

    def finish_request(self, connection: TConn, outcome: Future[object]) -> None:
        self._served.discard(connection)
        super().finish_request(connection, outcome)

    def notify(self) -> None:
        """The heartbeat, at least once a second. A request that has arrived in full loses nothing by this."""
        if os.getppid() != self.ppid:
            # Only SIGKILL ends the parent first. The sandboxes' janitors then end the renderers.
            os.kill(os.getpid(), signal.SIGKILL)
        super().notify()
        for connection, deadline in self._deadlines.copy().items():
            if deadline < time.monotonic():
                self._deadlines.pop(connection, None)
                _stop_reading(connection)
        self._close_idle()

    def _close_idle(self) -> None:
        def is_crowded() -> bool:
            return bool(self.nr_conns > self.worker_connections - _SPARE_CONNECTIONS)

        while is_crowded() and len(self.keepalived_conns) > len(self._arriving):
            self.keepalived_conns[0].timeout = 0
            self.murder_keepalived()
        overdue = time.monotonic() - (self._patience if self.alive else STOP_KEEPALIVE_LINGER)
        while self._arriving:
            connection, arrival = next(iter(self._arriving.items()))
            if arrival.since > overdue and not is_crowded():
                break
            self._forget(connection)
            self._close(connection)

    def _forget(self, connection: TConn) -> None:
        del self._arriving[connection]
        self.poller.unregister(connection.sock)

    def _close(self, connection: TConn) -> None:
        self.nr_conns -= 1
        connection.close()

    def handle_exit(self, number: int, frame: Any) -> None:
        self.app.service.stopping.set()
        super().handle_exit(number, frame)

    def handle_error(self, request: Any, client: socket.socket, address: Any, error: Exception) -> None:
        """For what never reaches Flask. gunicorn would answer in HTML, and log the header at fault."""
        if isinstance(error, ParseException):
            status = {LimitRequestLine: 414, LimitRequestHeaders: 431}.get(type(error), 400)
            problem = Problem(
                status, f"The request is not HTTP that presync accepts: {type(error).__name__}."
            )
        else:
            problem = unexpected(error)
        _answer(client, problem)


def _answer(client: socket.socket, problem: Problem) -> None:
    response = problem.response()
    headers = "".join(f"{name}: {value}\r\n" for name, value in response.headers)
    head = f"HTTP/1.1 {response.status}\r\nConnection: close\r\n{headers}\r\n"
    with contextlib.suppress(OSError):
        client.sendall(head.encode() + response.get_data())


def _stop_reading(connection: TConn) -> None:
    """A read that would wait now ends, and the answer says that the connection closes."""
    if connection.parser and connection.parser.mesg:
        connection.parser.mesg.force_close()
    with contextlib.suppress(OSError):
        connection.sock.shutdown(socket.SHUT_RD)
