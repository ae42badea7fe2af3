"""HTTP to one API server, in plain dicts."""

import copy
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3

from presync import __version__, deadline
from presync.errors import ForbiddenError, StateError, TimedOutError
from presync.model.objects import Obj
from presync.state.connections import Retry, with_deadline
from presync.state.credentials import Credentials, load_credentials

#: Reads in flight at once for one verdict.
PARALLEL_READS = 12


class ApiError(StateError):
    """The API server answered with a failure. `body` is its Status object."""

    def __init__(self, message: str, status: int, body: Obj) -> None:
        super().__init__(message)
        self.status = status
        self.body = body


class ApiForbiddenError(ApiError, ForbiddenError):
    pass


class Client:
    """Safe to share between threads."""

    def __init__(self, credentials: Credentials, timeout: float = 20) -> None:
        self._credentials = credentials
        self.server = credentials.server
        self._timeout = urllib3.Timeout(connect=min(timeout, 5), read=timeout)
        self._retries = Retry(
            total=3,
            connect=1,
            read=1,
            status_forcelist=(429, 500, 502, 503, 504),
            allowed_methods=("GET",),
            backoff_factor=0.1,
            retry_after_max=max(1, int(timeout / 4)),
            raise_on_status=False,
            redirect=False,
        )
        self._pool = with_deadline(credentials.pool(maxsize=4 * PARALLEL_READS))
        self._impersonation: dict[str, str] = {}

    @classmethod
    def connect(
        cls, kubeconfig: Path | None = None, context: str | None = None, timeout: float = 20
    ) -> "Client":
        """A client for `kubeconfig`, else the usual kubeconfig, else the Pod's service account."""
        return cls(load_credentials(kubeconfig, context), timeout)

    @property
    def namespace(self) -> str:
        """The namespace of the kubeconfig's context or of the service account, if it has one."""
        return self._credentials.namespace

    def acting_as(self, user: str) -> "Client":
        """A client on the same connections, whose every request impersonates `user`."""
        other = copy.copy(self)
        other._impersonation = {"Impersonate-User": user}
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
    ) -> Obj:
        """The decoded answer. Raises `ApiError` for any status but 2xx, and `StateError` for no answer."""
        headers = {"Accept": accept, "User-Agent": f"presync/{__version__}", **self._credentials.headers()}
        headers |= self._impersonation
        if body is not None:
            headers["Content-Type"] = content_type
        try:
            response = self._pool.request(
                method,
                self.server + path + (f"?{urlencode(query)}" if query else ""),
                headers=headers,
                body=None if body is None else json.dumps(body).encode(),
                timeout=self._timeout,
                retries=self._retries,
                redirect=False,
            )
        except urllib3.exceptions.HTTPError as error:
            deadline.check()
            cause = _root_cause(error)
            unanswered = TimedOutError if isinstance(cause, TimeoutError) else StateError
            why = getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
            raise unanswered(f"cannot reach the cluster at {self.server}: {why}") from error
        try:
            answer = json.loads(response.data)
        except ValueError:
            answer = None
        if isinstance(answer, dict) and 200 <= response.status < 300:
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


def _root_cause(error: BaseException) -> BaseException:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error
