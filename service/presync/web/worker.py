"""gunicorn's threaded worker, made safe to expose without a buffering proxy before it."""

import contextlib
import socket
import time
from typing import Any

from gunicorn.http.errors import LimitRequestHeaders, LimitRequestLine, ParseException
from gunicorn.workers.gthread import TConn, ThreadWorker

from presync.web.problems import Problem, unexpected


class Worker(ThreadWorker):  # type: ignore[misc]
    def init_process(self) -> None:
        #: For each connection that has a thread, when its request must have arrived.
        self._deadlines: dict[TConn, float] = {}
        super().init_process()

    def handle(self, connection: TConn) -> object:
        patience = self.app.service.config.service.upload_timeout_seconds
        self._deadlines[connection] = time.monotonic() + patience
        try:
            stays_open = super().handle(connection)
        finally:
            self._deadlines.pop(connection, None)
        if not stays_open:
            # Otherwise the loop that accepts all connections waits two seconds for this client to hang up.
            _stop_reading(connection)
        return stays_open

    def notify(self) -> None:
        """The heartbeat, at least once a second. A request that has arrived in full loses nothing by this."""
        super().notify()
        for connection, deadline in self._deadlines.copy().items():
            if deadline < time.monotonic():
                self._deadlines.pop(connection, None)
                _stop_reading(connection)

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
