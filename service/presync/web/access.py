"""Who is asking, and what they may ask."""

import hashlib
import ipaddress
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args
from urllib.parse import urlsplit

from flask import Request

from presync.config.service import Route, ServiceSettings, TokenSettings
from presync.errors import ConfigError
from presync.runtime.environment import Environment
from presync.store.records import wildcards
from presync.web.problems import Problem

_ALL_ROUTES = frozenset(get_args(Route))
_NAMESPACE = re.compile(r"[a-z0-9-]+")
_NO_TOKEN = "This needs a valid token, as `Authorization: Bearer TOKEN`."
_WRONG_TOKEN = "The token is wrong: presync does not know it."


@dataclass(frozen=True, slots=True)
class Caller:
    #: The token's name in the config. Empty for `PRESYNC_TOKEN`, and where no token is needed.
    name: str = ""
    routes: frozenset[str] = _ALL_ROUTES
    clusters: tuple[str, ...] = ("*",)
    namespaces: tuple[str, ...] = ("*",)

    @property
    def confined(self) -> bool:
        """Whether some of a cluster is out of its reach."""
        return "*" not in self.namespaces

    def reaches_namespace(self, namespace: str) -> bool:
        """An empty `namespace` is cluster scope."""
        return not self.confined or bool(_NAMESPACE.fullmatch(namespace) and _any(self.namespaces, namespace))

    def reaches(self, cluster: str, namespace: str) -> bool:
        return _any(self.clusters, cluster) and self.reaches_namespace(namespace)

    def require(self, cluster: str, namespace: str) -> None:
        """Ask this before looking the cluster up, so that the answer does not tell which ones exist."""
        if not self.reaches(cluster, namespace):
            raise Problem(403, f"This token does not cover namespace {namespace!r} of cluster {cluster!r}.")


class Access:
    """With `loopback` and no token at all, everyone on this machine may do everything."""

    def __init__(self, settings: ServiceSettings, environment: Environment, *, loopback: bool) -> None:
        self._callers: dict[str, Caller] = {}
        if token := environment.token.get_secret_value().strip():
            self._callers[_digest(token)] = Caller()
        for entry in settings.tokens:
            self._add(entry)
        signs_events = bool(environment.flux_hmac_key.get_secret_value())
        if not (loopback or self._callers or signs_events):
            raise ConfigError("with no credential, presync serves only on loopback: set PRESYNC_TOKEN")
        self._anyone: frozenset[str] = frozenset()
        if loopback and not self._callers:
            self._anyone = _ALL_ROUTES - {"flux"} if signs_events else _ALL_ROUTES

    def authorize(self, request: Request, route: Route) -> Caller:
        if route in self._anyone:
            _refuse_other_sites(request)
            return Caller()
        caller = self.identify(request)
        if caller is None:
            detail = _WRONG_TOKEN if _presented(request) else _NO_TOKEN
            raise Problem(401, detail, headers={"WWW-Authenticate": 'Bearer realm="presync"'})
        if route not in caller.routes:
            raise Problem(403, f"This token does not cover the route {route!r}.")
        return caller

    def identify(self, request: Request) -> Caller | None:
        """The caller, if the request bears one of the service's own tokens."""
        # The lookup is by digest, so its timing says nothing about a token.
        return self._callers.get(_digest(_presented(request)))

    def _add(self, entry: TokenSettings) -> None:
        token = os.environ.get(entry.env, "").strip() if entry.env else ""
        if entry.env and not token:
            raise ConfigError(f"the token {entry.name!r} needs the environment variable {entry.env}")
        digest = entry.sha256.lower() if entry.sha256 else _digest(token)
        if digest == _digest(""):
            raise ConfigError(f"the token {entry.name!r} is the digest of an empty string")
        if digest in self._callers or any(caller.name == entry.name for caller in self._callers.values()):
            raise ConfigError(f"the token {entry.name!r} has the name or the value of another")
        self._callers[digest] = Caller(entry.name, frozenset(entry.routes), entry.clusters, entry.namespaces)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _presented(request: Request) -> str:
    """A browser resends Basic credentials whichever site sent it here, so they serve only to read."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    if request.method in ("GET", "HEAD") and request.authorization:
        return request.authorization.password or ""
    return ""


def _refuse_other_sites(request: Request) -> None:
    """Any web page can make a browser call loopback, by a form or by a name of its own that points there."""
    origin = request.headers.get("Origin")
    if not is_loopback(urlsplit(f"//{request.host}").hostname or "") or origin not in (
        None,
        request.host_url[:-1],
    ):
        raise Problem(403, "With no token set, presync answers only at localhost, and to no other site.")


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _any(patterns: Iterable[str], name: str) -> bool:
    return any(re.fullmatch(wildcards(pattern), name, re.DOTALL) for pattern in patterns)
