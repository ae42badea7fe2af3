"""Argo CD's API server: its own render of an app, and its version."""

import hashlib
import os
import ssl
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from presync import __version__, deadline
from presync.config.argocd import ArgocdSettings
from presync.engines.argocd.application import Application
from presync.engines.argocd.versions import ArgocdVersion
from presync.errors import ConfigError, RenderError
from presync.lazy import cached_property
from presync.model.objects import dig
from presync.state.connections import Retry, with_deadline

_LONGEST_EXCUSE = 1500
_VERSION_SECONDS = 60
#: What to set, by a word in the reason for which a connection failed.
_HINTS = {
    "expired": "Argo CD never renews its own certificate: set argocd.pinnedCertificateFile",
    "mismatch": "Give the name that its certificate bears as argocd.serverName",
    "CERTIFICATE_VERIFY_FAILED": "Set argocd.caFile, or argocd.pinnedCertificateFile for Argo CD's own",
    "Fingerprints did not match": "It has another certificate than argocd.pinnedCertificateFile",
    "[SSL": "If it runs with server.insecure, argocd.url must start with http://",
}


class Api:
    """Safe to share between threads."""

    def __init__(self, settings: ArgocdSettings) -> None:
        self._settings = settings
        self._version: tuple[float, ArgocdVersion | None] | None = None

    def manifests(
        self,
        application: Application,
        revisions: Sequence[str],
        *,
        afresh: bool = False,
        with_hook: bool = True,
    ) -> list[str]:
        """Each object as JSON text, with Secret values masked. `afresh` passes by Argo CD's caches."""
        query = [("appNamespace", application.namespace)]
        if application.has_several_sources:
            query += [("sourcePositions", str(position)) for position in range(1, len(revisions) + 1)]
            query += [("revisions", revision) for revision in revisions]
        else:
            query.append(("revision", revisions[0]))
        if afresh:
            query.append(("noCache", "true"))
        answer = self._get(f"{_path_of(application)}/manifests?{urlencode(query)}", "its render")
        # A hook that asks is itself part of any true render. Without one, an app may be empty.
        if answer == {} and not with_hook and self.version():
            return []
        manifests = dig(answer, "manifests")
        if not (
            manifests and isinstance(manifests, list) and all(isinstance(each, str) for each in manifests)
        ):
            raise RenderError(f"{self._settings.url} answered with no manifests. Is it Argo CD's API server?")
        return manifests

    def version(self) -> ArgocdVersion | None:
        """As it reported within the last minute. While it does not answer, as it last did."""
        asked_at, known = self._version or (None, None)
        if self._settings.url and (asked_at is None or time.monotonic() - asked_at > _VERSION_SECONDS):
            try:
                known = ArgocdVersion.parse(str(dig(self._get("/api/version", "its version"), "Version")))
            except (ConfigError, RenderError):
                return known
            self._version = time.monotonic(), known
        return known

    def require_session(self) -> None:
        """Raises unless Argo CD answers, and takes presync's token."""
        if not self._token():
            raise ConfigError("there is no token for Argo CD: set PRESYNC_ARGOCD_TOKEN or argocd.tokenFile")
        if not dig(self._get("/api/v1/session/userinfo", "presync's account"), "loggedIn"):
            raise ConfigError("Argo CD does not accept presync's token")

    def refresh(self, application: Application) -> None:
        """Have the controller compare the app again, and so ask again to sync it."""
        query = urlencode({"appNamespace": application.namespace, "refresh": "normal"})
        self._get(f"{_path_of(application)}?{query}", "a refresh")

    def _get(self, path: str, what: str) -> Any:
        response = self._request(path)
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if response.status == 200:
            return answer
        excuse = str(dig(answer, "message") or "no reason given")[:_LONGEST_EXCUSE]
        if response.get_redirect_location():
            excuse = "it redirects, so argocd.url may need https:// or Argo CD's root path"
        elif not self._token():
            excuse = f"{excuse}. presync has no token for Argo CD"
        raise RenderError(f"Argo CD answered the request for {what} with {response.status}: {excuse}")

    def _request(self, path: str) -> urllib3.BaseHTTPResponse:
        url = self._settings.url
        if not url:
            raise ConfigError(
                "presync's config has no argocd.url, so it cannot fetch the render of this sync"
            )
        try:
            return self._pool.request(
                "GET",
                url.rstrip("/") + path,
                headers={"Authorization": f"Bearer {self._token()}", "User-Agent": f"presync/{__version__}"},
                redirect=False,
            )
        except urllib3.exceptions.MaxRetryError as error:
            deadline.check()
            hint = next((f". {hint}" for word, hint in _HINTS.items() if word in str(error.reason)), "")
            raise RenderError(f"cannot reach Argo CD at {url}: {error.reason}{hint}") from error
        except urllib3.exceptions.HTTPError as error:
            deadline.check()
            raise RenderError(f"Argo CD at {url} did not answer: {error}") from error

    def _token(self) -> str:
        file = self._settings.token_file
        try:
            token = file.read_text("utf-8-sig") if file else os.environ.get("PRESYNC_ARGOCD_TOKEN", "")
        except (OSError, UnicodeError) as error:
            raise ConfigError("argocd.tokenFile cannot be read as UTF-8 text", file=str(file)) from error
        if not token.strip().isprintable():
            raise ConfigError("the Argo CD token is more than one line")
        return token.strip()

    @cached_property
    def _pool(self) -> urllib3.PoolManager:
        settings = self._settings
        manager = urllib3.PoolManager(
            maxsize=32,
            timeout=urllib3.Timeout(connect=5, read=settings.timeout_seconds),
            retries=Retry(
                total=2, read=1, status_forcelist=(502, 503, 504), backoff_factor=0.2, raise_on_status=False
            ),
            **_trust(settings),
        )
        return with_deadline(manager)


def _path_of(application: Application) -> str:
    return f"/api/v1/applications/{quote(application.name, safe='')}"


def _trust(settings: ArgocdSettings) -> dict[str, Any]:
    named = {"server_hostname": settings.server_name} if settings.server_name else {}
    if not (file := settings.pinned_certificate_file):
        return named | {"ca_certs": str(settings.ca_file) if settings.ca_file else None}
    try:
        first, end, _ = file.read_text("utf-8-sig").partition(ssl.PEM_FOOTER)
        certificate = ssl.PEM_cert_to_DER_cert(first[first.index(ssl.PEM_HEADER) :] + end)
    except (OSError, ValueError) as error:
        raise ConfigError(
            "argocd.pinnedCertificateFile must hold a PEM certificate", file=str(file)
        ) from error
    return named | {"cert_reqs": "CERT_NONE", "assert_fingerprint": hashlib.sha256(certificate).hexdigest()}
