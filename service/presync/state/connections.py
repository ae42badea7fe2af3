"""urllib3's connections and retries, made to end at the deadline and to outlive a load balancer."""

import http.client
import io
import socket
import time
from typing import Any, TypeVar

import urllib3
from urllib3.connection import HTTPConnection

from presync import deadline

Manager = TypeVar("Manager", bound=urllib3.PoolManager)

#: A balancer may forget an idle connection without a word. client-go pings its own after 30 s.
_LONGEST_IDLE_SECONDS = 25


def with_deadline(manager: Manager) -> Manager:
    """`manager`, whose requests now raise `DeadlineError` at the deadline, however slowly a server answers.

    Give it a `Retry` of this module too, so that no pause between attempts outlasts the deadline.
    """

    def bounded(pool: Any) -> Any:
        connection = type(pool.ConnectionCls.__name__, (_Connection, pool.ConnectionCls), {})
        return type(pool.__name__, (pool,), {"ConnectionCls": connection})

    classes = manager.pool_classes_by_scheme
    manager.pool_classes_by_scheme = {scheme: bounded(pool) for scheme, pool in classes.items()}
    return manager


class Retry(urllib3.Retry):
    def sleep(self, response: urllib3.BaseHTTPResponse | None = None) -> None:
        asked = self.get_retry_after(response) if response and self.respect_retry_after_header else None
        deadline.sleep(self.get_backoff_time() if asked is None else asked)


class _Stream(io.RawIOBase):
    """A socket's timeout starts again with each byte, so it is cut to the time left before each read."""

    def __init__(self, stream: io.RawIOBase, sock: socket.socket) -> None:
        self._stream = stream
        self._socket = sock
        self._timeout = sock.gettimeout()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if (seconds := deadline.remaining(self._timeout)) != self._timeout:
            self._socket.settimeout(min(seconds, 86400))
        try:
            return self._stream.readinto(buffer)
        except TimeoutError:
            deadline.check()
            raise

    def close(self) -> None:
        self._stream.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        self.fp = io.BufferedReader(_Stream(self.fp.detach(), sock))


class _Connection(HTTPConnection):
    response_class = _Response
    #: When a connection of this manager last broke. Those that were idle then are likely dead too.
    _broken_at = 0.0
    _used_at = 0.0

    @property
    def is_connected(self) -> bool:
        is_fresh = self._used_at > max(self._broken_at, time.monotonic() - _LONGEST_IDLE_SECONDS)
        return is_fresh and super().is_connected

    def connect(self) -> None:
        self._cut_timeout()
        super().connect()

    def request(self, *arguments: Any, **options: Any) -> None:
        self._cut_timeout()
        super().request(*arguments, **options)

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        try:
            return super().getresponse()
        except OSError:
            type(self)._broken_at = time.monotonic()
            raise
        finally:
            self._used_at = time.monotonic()

    def _cut_timeout(self) -> None:
        self.timeout = deadline.remaining(self.timeout or 86400)
