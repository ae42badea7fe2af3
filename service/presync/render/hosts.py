"""Which hosts a source may send a renderer to."""

import re
from fnmatch import fnmatchcase

from presync.config.render import RenderSettings
from presync.errors import RenderError

# Deliberately narrower than any URL parser, so that none can find another host in what this accepts.
_URL = re.compile(
    r"(?:(?P<scheme>https?|oci)://)?(?:[\w.~%+:-]+@)?(?P<host>[a-z0-9.-]+)(?::(?P<port>\d+))?(?:/[^\s\\]*)?",
    re.IGNORECASE | re.ASCII,
)
_DEFAULT_PORTS = {"http": "80", "https": "443", "oci": "443"}


def require_allowed(url: str, settings: RenderSettings, *, file: str | None = None) -> None:
    """Refuse `url` unless its host is configured. A message names the host alone: a URL may hold a token."""
    match = _URL.fullmatch(url.removeprefix("git::"))
    if not match:
        raise RenderError("refers to a remote location that is not an http, https or oci URL", file=file)
    host, port = match["host"].lower(), match["port"]
    if port and port != _DEFAULT_PORTS[(match["scheme"] or "https").lower()]:
        host += f":{port}"
    if not any(fnmatchcase(host, allowed.lower()) for allowed in settings.allowed_hosts):
        raise RenderError(
            f"refers to {host}, which is not in render.allowedHosts: vendor the files, or allow the host",
            file=file,
        )
