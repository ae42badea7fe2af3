"""Argo CD's own render, from its API server."""

import os
from collections.abc import Sequence
from urllib.parse import quote, urlencode

import urllib3

from presync import __version__
from presync.config.argocd import ArgocdSettings
from presync.engines.argocd.application import Application
from presync.errors import ConfigError, RenderError
from presync.lazy import cached_property
from presync.model.objects import dig

_LONGEST_EXCUSE = 1500


class Api:
    """Safe to share between threads."""

    def __init__(self, settings: ArgocdSettings) -> None:
        self._settings = settings

    def manifests(self, application: Application, revisions: Sequence[str]) -> list[str]:
        """Each object as JSON text, with Secret values masked."""
        if not self._settings.url:
            raise ConfigError(
                "presync's config has no argocd.url, so it cannot fetch the render of this sync"
            )
        query = [("appNamespace", application.namespace)]
        if application.has_several_sources:
            query += [("sourcePositions", str(position)) for position in range(1, len(revisions) + 1)]
            query += [("revisions", revision) for revision in revisions]
        else:
            query.append(("revision", revisions[0]))
        response = self._get(f"/api/v1/applications/{quote(application.name)}/manifests?{urlencode(query)}")
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if response.status != 200:
            excuse = str(dig(answer, "message") or "no reason given")[:_LONGEST_EXCUSE]
            raise RenderError(f"Argo CD answered the request for its render with {response.status}: {excuse}")
        manifests = dig(answer, "manifests")
        # The hook that is asking is itself part of any true render.
        if not (
            manifests and isinstance(manifests, list) and all(isinstance(each, str) for each in manifests)
        ):
            raise RenderError(f"{self._settings.url} answered with no manifests. Is it Argo CD's API server?")
        return manifests

    def _get(self, path: str) -> urllib3.BaseHTTPResponse:
        try:
            return self._pool.request(
                "GET",
                self._settings.url.rstrip("/") + path,
                headers={"Authorization": f"Bearer {self._token()}", "User-Agent": f"presync/{__version__}"},
                redirect=False,
            )
        except urllib3.exceptions.MaxRetryError as error:
            raise RenderError(f"cannot reach Argo CD at {self._settings.url}: {error.reason}") from error
        except urllib3.exceptions.HTTPError as error:
            raise RenderError(f"Argo CD at {self._settings.url} did not answer: {error}") from error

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
        return urllib3.PoolManager(
            maxsize=8,
            ca_certs=str(settings.ca_file) if settings.ca_file else None,
            timeout=urllib3.Timeout(connect=5, read=settings.timeout_seconds),
            retries=urllib3.Retry(
                total=2, read=1, status_forcelist=(502, 503, 504), backoff_factor=0.2, raise_on_status=False
            ),
        )
