"""Which proxy leads to an API server, by the rules of Go's `httpproxy`, which kubectl follows."""

import ipaddress
import os
from typing import Any
from urllib.parse import unquote

import urllib3

from presync.errors import StateError


def proxy_from_environment(server: str) -> str:
    """Empty for none. Unlike Python, Go prefers the capitals, ignores ALL_PROXY and exempts loopback."""
    from kubernetes.client.rest import should_bypass_proxies

    url = urllib3.util.parse_url(server)
    proxy, host = _variable(f"{url.scheme}_proxy"), url.host or ""
    if not proxy or _is_loopback(host):
        return ""
    # `*.example.com` is `.example.com`, and both stand for the subdomains alone.
    entries = (each.strip().lower().replace("*.", ".", 1) for each in _variable("no_proxy").split(","))
    exempt = ",".join(each for each in entries if each != f".{host}")
    port = url.port or (443 if url.scheme == "https" else 80)
    return "" if should_bypass_proxies(f"//{host}:{port}", exempt) else proxy


def pool_through(proxy: str, **options: Any) -> urllib3.PoolManager:
    try:
        url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        user, _, password = map(unquote, (url.auth or "").partition(":"))
        bare = url._replace(auth=None)
        if url.scheme in ("socks5", "socks5h"):
            from urllib3.contrib.socks import SOCKSProxyManager

            # Go leaves the server's name to the proxy under either scheme.
            return SOCKSProxyManager(
                bare._replace(scheme="socks5h").url, user or None, password or None, **options
            )
        login = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}" if url.auth else None)
        return urllib3.ProxyManager(bare.url, proxy_headers=login, **options)
    except ValueError:
        # The address may hold a password.
        raise StateError("the cluster's proxy is not an http, https or socks5 address") from None


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
