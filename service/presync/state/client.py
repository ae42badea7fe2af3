"""HTTP to one API server, in plain dicts."""

import contextlib
import copy
import json
import math
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import urllib3

from presync import __version__, deadline, footprint
from presync.errors import ForbiddenError, StateError, TimedOutError
from presync.model.objects import Obj
from presync.state.connections import Retry, with_deadline
from presync.state.credentials import Credentials, load_credentials

#: Reads in flight at once for one verdict.
PARALLEL_READS = 12
_TIMEOUTS_IN_ALL = 15
#: The memory that a byte of Kubernetes' JSON takes once it is parsed.
_PARSED_BYTES = 8


class ApiError(StateError):
    """The API server answered with a failure. `body` is its Status object."""

    def __init__(self, message: str, status: int, body: Obj) -> None:
        super().__init__(message)
        self.status = status
        self.body = body


class ApiForbiddenError(ApiError, ForbiddenError):
    pass


class _Retry(Retry):
    """client-go obeys `Retry-After` ten times, for any method. A read's other failures get three tries."""

    def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
        if has_retry_after and (status_code == 429 or status_code >= 500):
            return True
        return len(self.history) < 3 and super().is_retry(method, status_code)


class _Session(NamedTuple):
    """Credentials, and the connections that were made with their certificate."""

    credentials: Credentials
    pool: urllib3.PoolManager


class _Login:
    """The session in force, which a client shares with its copies."""

    def __init__(self, credentials: Credentials) -> None:
        self._lock = threading.Lock()
        self._open(credentials)

    def fresh(self) -> _Session:
        session = self.session
        return self.renewed(session) if session.credentials.expires < time.time() else session

    def renewed(self, stale: _Session) -> _Session:
        """Of the requests that found one session stale, only the first renews it."""
        with deadline.holding(self._lock):
            if self.session is stale and stale.credentials.renew:
                self._open(stale.credentials.renew())
            return self.session

    def _open(self, credentials: Credentials) -> None:
        self.session = _Session(credentials, with_deadline(credentials.pool(maxsize=4 * PARALLEL_READS)))


class Client:
    """Safe to share between threads."""

    def __init__(self, credentials: Credentials, timeout: float = 20) -> None:
        self._login = _Login(credentials)
        self._seconds = timeout
        self._timeout = urllib3.Timeout(connect=min(timeout, 5), read=timeout)
        self._retries = _Retry(
            total=10,
            connect=1,
            read=1,
            other=1,
            status_forcelist=(429, 500, 502, 503, 504),
            allowed_methods=("GET",),
            backoff_factor=0.1,
            retry_after_max=max(1, int(timeout / 4)),
            raise_on_status=False,
            redirect=False,
        )
        self._impersonation: Sequence[tuple[str, str]] = ()
        self._tagged: dict[tuple[str, str], tuple[str, Obj]] = {}

    @classmethod
    def connect(
        cls, kubeconfig: Path | None = None, context: str | None = None, timeout: float = 20
    ) -> "Client":
        """A client for `kubeconfig`, else the usual kubeconfig, else the Pod's service account."""
        return cls(load_credentials(kubeconfig, context), timeout)

    @property
    def server(self) -> str:
        return self._login.session.credentials.server

    @property
    def namespace(self) -> str:
        """The namespace of the kubeconfig's context or of the service account, if it has one."""
        return self._login.session.credentials.namespace

    def acting_as(self, user: str) -> "Client":
        """A client on the same connections, whose every request impersonates `user`."""
        other = copy.copy(self)
        other._impersonation = [("Impersonate-User", user)]
        return other

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Any = None,
        content_type: str = "application/json",
        accept: str = "application/json",
        revalidate: bool = False,
    ) -> Obj:
        """The decoded answer. Raises `ApiError` for any status but 2xx, and `StateError` for no answer.

        With `revalidate` the answer is kept, and given again for as long as the server confirms its ETag.
        """
        headers = {"Accept": accept, "User-Agent": f"presync/{__version__}"}
        if body is not None:
            headers["Content-Type"] = content_type
        target = path + (f"?{urlencode(query)}" if query else "")
        if kept := revalidate and self._tagged.get((target, accept)):
            headers["If-None-Match"] = kept[0]
        data = None if body is None else json.dumps(body).encode()
        with self._bounded():
            session = self._login.fresh()
            response = self._send(session, method, target, headers, data)
            # The credentials may have been rotated, or revoked before their time.
            if response.status == 401 and (renewed := self._login.renewed(session)) is not session:
                response = self._send(renewed, method, target, headers, data)
        if kept and response.status == 304:
            return kept[1]
        footprint.current().estimate += _PARSED_BYTES * len(response.data)
        try:
            answer = json.loads(response.data)
        except ValueError:
            answer = None
        if isinstance(answer, dict) and 200 <= response.status < 300:
            if revalidate and "ETag" in response.headers:
                self._tagged[target, accept] = response.headers["ETag"], answer
            return answer
        status = answer if isinstance(answer, dict) else {}
        said = status.get("message") or "no Kubernetes answer"
        failure = ApiForbiddenError if response.status == 403 else ApiError
        raise failure(
            f"{self.server} answered {method} {path} with {response.status}: {said}", response.status, status
        )

    def get(self, path: str) -> Obj | None:
        """The object at `path`, or None if there is none."""
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status == 404 and error.body.get("reason") == "NotFound":
                return None
            raise

    def _bounded(self) -> contextlib.AbstractContextManager[object]:
        """Outside a verdict, as in a poller, a server that trickles must not hold a request for ever."""
        if deadline.current().end < math.inf:
            return contextlib.nullcontext()
        return deadline.within(
            _TIMEOUTS_IN_ALL * self._seconds, f"{_TIMEOUTS_IN_ALL} times state.timeoutSeconds"
        )

    def _send(
        self, session: _Session, method: str, target: str, given: Mapping[str, str], data: bytes | None
    ) -> urllib3.BaseHTTPResponse:
        credentials = session.credentials
        headers = urllib3.HTTPHeaderDict({**given, **credentials.headers()})
        headers.extend(self._impersonation or credentials.impersonation)
        try:
            return session.pool.urlopen(
                method,
                credentials.server + target,
                headers=headers,
                body=data,
                timeout=self._timeout,
                retries=self._retries,
                redirect=False,
            )
        except urllib3.exceptions.HTTPError as error:
            deadline.check()
            cause = _root_cause(error)
            unanswered = TimedOutError if isinstance(cause, TimeoutError) else StateError
            why = getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
            way = " through its proxy" if credentials.configuration.proxy else ""
            raise unanswered(f"cannot reach the cluster at {credentials.server}{way}: {why}") from error


def _root_cause(error: BaseException) -> BaseException:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error
