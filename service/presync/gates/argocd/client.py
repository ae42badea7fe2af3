"""How the hook and the plugin ask the service. It imports little, since both start for every call."""

import os
import ssl
from dataclasses import dataclass

import urllib3

from presync import __version__
from presync.errors import ConfigError, PresyncError
from presync.model.objects import Obj, dig
from presync.model.verdict import Verdict


class NoVerdictError(PresyncError):
    """The service could not be reached, or refused the request."""


class UnreachableError(NoVerdictError):
    """Nothing answered, or only a proxy before the service did."""


@dataclass(frozen=True, slots=True)
class GateAnswer:
    verdict: Verdict
    holds: bool
    link: str
    exempt: bool


def service_url() -> str:
    url = os.environ.get("PRESYNC_URL", "").strip().rstrip("/")
    if not url.startswith(("http://", "https://")):
        raise ConfigError("PRESYNC_URL must be the http:// or https:// address of the presync service")
    return url


def ask(path: str, body: Obj, *, token: str, timeout: float, retries: urllib3.Retry) -> GateAnswer | None:
    """None when the service has nothing to judge."""
    url = service_url()
    if not (token.isascii() and token.isprintable()):
        raise ConfigError("the token must be one line of ASCII text")
    headers = {"User-Agent": f"presync/{__version__}"} | (
        {"Authorization": f"Bearer {token}"} if token else {}
    )
    try:
        response = _pool(url).request(
            "POST",
            url + path,
            json=body,
            headers=headers,
            timeout=urllib3.Timeout(connect=min(timeout, 3), read=timeout),
            retries=retries,
            redirect=False,
        )
    except urllib3.exceptions.HTTPError as error:
        # A certificate does not get better by waiting.
        is_lasting = isinstance(getattr(error, "reason", error), urllib3.exceptions.SSLError)
        failure = NoVerdictError if is_lasting else UnreachableError
        raise failure(f"presync at {url} did not answer: {_cause(error)}") from error
    if response.status == 204:
        return None
    try:
        document = response.json()
    except ValueError:
        document = None
    if response.status != 200:
        detail = dig(document, "detail") or "no reason given"
        failure = UnreachableError if response.status in (502, 503, 504) else NoVerdictError
        raise failure(f"presync at {url} answered {response.status}: {detail}")
    try:
        gate = document["gate"]
        link = url + gate["link"] if gate["link"].startswith("/") else gate["link"]
        return GateAnswer(
            Verdict.from_json(document), gate["holds"] is not False, link, gate["exempt"] is True
        )
    except (LookupError, TypeError, ValueError, AttributeError):
        raise NoVerdictError(f"the answer from {url} is not a verdict") from None


def retry(*, unreachable: int, busy: int) -> urllib3.Retry:
    """A check changes nothing but the history, so it is safe to ask again."""
    return urllib3.Retry(
        total=unreachable + busy,
        connect=unreachable,
        read=min(unreachable, 1),
        other=0,
        status=busy,
        status_forcelist=(429,),
        allowed_methods=None,
        backoff_factor=0.5,
        backoff_max=4,
        backoff_jitter=0.5,
        raise_on_status=False,
    )


def _pool(url: str) -> urllib3.PoolManager:
    if not (url.startswith("https:") and (ca := os.environ.get("PRESYNC_CA"))):
        return urllib3.PoolManager()
    try:
        return urllib3.PoolManager(ssl_context=ssl.create_default_context(cadata=ca))
    except (ssl.SSLError, TypeError):
        raise ConfigError("PRESYNC_CA must hold certificates in PEM form") from None


def _cause(error: BaseException) -> str:
    while inner := error.__cause__:
        error = inner
    return getattr(error, "strerror", None) or str(error)
