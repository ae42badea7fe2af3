"""Where a cluster is and how to prove who we are. The `kubernetes` package loads what it can."""

import contextlib
import math
import os
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import urllib3

from presync import deadline
from presync.errors import PresyncError, StateError
from presync.model.objects import Obj, dig_map
from presync.state.exec_plugin import run_plugin
from presync.state.kubeconfig import KubeContext, find_context, kubeconfig_files
from presync.state.proxies import pool_through, proxy_from_environment

_ACCOUNT_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
#: client-go reads a `tokenFile` again after this long.
_TOKEN_FILE_SECONDS = 60
#: With any of these, client-go does not run the user's plugin.
_OWN_CREDENTIALS = frozenset({"token", "username", "client-certificate", "client-certificate-data"})


@dataclass
class Credentials:
    #: A `kubernetes.client.Configuration`, which refreshes a service account's and an OIDC token itself.
    configuration: Any
    namespace: str
    _lock: threading.Lock = field(default_factory=threading.Lock)
    #: The headers for the kubeconfig's `as`. A name may come several times.
    impersonation: Sequence[tuple[str, str]] = ()
    #: When to call `renew`, in seconds since the epoch.
    expires: float = math.inf
    #: Loads these credentials afresh.
    renew: "Callable[[], Credentials] | None" = None

    @property
    def server(self) -> str:
        return str(self.configuration.host).rstrip("/")

    def headers(self) -> dict[str, str]:
        with deadline.holding(self._lock):
            settings = self.configuration.auth_settings().values()
        headers = {setting["key"]: setting["value"] for setting in settings if setting["value"]}
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise StateError(
                f"the token for {self.server} is not one line of ASCII text. Does it end in a newline?"
            )
        return headers

    def pool(self, maxsize: int) -> urllib3.PoolManager:
        from kubernetes.utils.keepalive import tcp_keepalive_socket_options

        source = self.configuration
        options: dict[str, Any] = {"maxsize": maxsize, "socket_options": tcp_keepalive_socket_options()}
        if not source.verify_ssl:
            # The kubeconfig asks for that, and urllib3 would warn of it at each request.
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        if self.server.startswith("https:"):
            options |= {
                # One context for all connections: loading certificates is slower than the handshake.
                "ssl_context": self._tls_context(),
                "cert_reqs": "CERT_REQUIRED" if source.verify_ssl else "CERT_NONE",
                "server_hostname": source.tls_server_name,
            }
        return pool_through(source.proxy, **options) if source.proxy else urllib3.PoolManager(**options)

    def _tls_context(self) -> ssl.SSLContext:
        source = self.configuration
        # As in Go, any certificate that is given is trusted, and an authority needs no extension that
        # older clusters left out. Python's own flags differ from version to version.
        context = urllib3.util.create_urllib3_context(
            cert_reqs=None if source.verify_ssl else 0, verify_flags=ssl.VERIFY_X509_PARTIAL_CHAIN
        )
        if source.ssl_ca_cert:
            with self._loading("certificate authority"):
                context.load_verify_locations(source.ssl_ca_cert)
        elif source.verify_ssl:
            context.load_default_certs()
        if source.cert_file:
            with self._loading("client certificate and key"):
                context.load_cert_chain(source.cert_file, source.key_file, password="")
        return context

    @contextlib.contextmanager
    def _loading(self, what: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            why = (
                "it is not in PEM form, or is damaged" if isinstance(error, ssl.SSLError) else error.strerror
            )
            raise StateError(f"unusable {what} for {self.server}: {why}") from None


def load_credentials(kubeconfig: Path | None, context: str | None) -> Credentials:
    files = kubeconfig_files(kubeconfig)
    if found := find_context(files, context):
        return _of_context(found, files)
    if kubeconfig is None and "KUBERNETES_SERVICE_HOST" in os.environ:
        return _of_service_account()
    raise StateError(
        f"no cluster to read: there is no kubeconfig at {os.pathsep.join(map(str, files))}. "
        "Give --kubeconfig, or --against for saved state"
    )


def _of_service_account() -> Credentials:
    from kubernetes.client import Configuration
    from kubernetes.config import incluster_config

    configuration = Configuration()
    with _loader_errors("the Pod's service account"):
        incluster_config.load_incluster_config(configuration)
        configuration.proxy = proxy_from_environment(configuration.host)
        return Credentials(configuration, _ACCOUNT_NAMESPACE.read_text().strip(), renew=_of_service_account)


def _of_context(context: KubeContext, files: Sequence[Path]) -> Credentials:
    from kubernetes.client import Configuration
    from kubernetes.config.kube_config import KubeConfigLoader

    configuration, server = Configuration(), str(context.cluster["server"])
    cluster = context.cluster | {"server": server if "://" in server else f"http://{server}"}
    with _loader_errors(os.pathsep.join(map(str, files))):
        # kubectl sends no credential in the clear.
        user, expires = _static_user(context) if server.startswith("https:") else ({}, math.inf)
        document = {
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
            "clusters": [{"name": "only", "cluster": cluster}],
            "users": [{"name": "only", "user": user}],
        }
        KubeConfigLoader(document, active_context="only").load_and_set(configuration)
        configuration.proxy = cluster.get("proxy-url") or proxy_from_environment(cluster["server"])
        credentials = Credentials(
            configuration, context.namespace, impersonation=_impersonation(context.user)
        )
    return replace(credentials, expires=expires, renew=partial(_renewed, context, files))


def _renewed(context: KubeContext, files: Sequence[Path]) -> Credentials:
    """The same context, as its files are now. A pipe cannot be read again."""
    fresh = find_context([file for file in files if file.is_file()], context.name)
    return _of_context(fresh or context, files)


def _static_user(context: KubeContext) -> tuple[Obj, float]:
    """The user with what its `tokenFile` or plugin gives in their place, and when that expires."""
    user = {key: value for key, value in context.user.items() if key not in ("tokenFile", "exec")}
    if file := context.user.get("tokenFile"):
        with contextlib.suppress(*([OSError] if "token" in user else [])):
            user["token"] = Path(file).read_text().strip()
        return user, time.time() + _TOKEN_FILE_SECONDS
    if "exec" in context.user and _OWN_CREDENTIALS.isdisjoint(user):
        return run_plugin(context.user["exec"], context.cluster)
    return user, math.inf


def _impersonation(user: Obj) -> list[tuple[str, str]]:
    """As client-go's `impersonatingRoundTripper`."""
    if "as" not in user:
        if user.keys() & {"as-groups", "as-uid", "as-user-extra"}:
            raise ValueError("as-groups, as-uid and as-user-extra need `as` beside them")
        return []
    values = {"User": [user["as"]], "Uid": [user.get("as-uid")], "Group": user.get("as-groups", ())}
    values |= {f"Extra-{quote(key, safe='')}": each for key, each in dig_map(user, "as-user-extra").items()}
    # http.client writes a header in Latin-1, and the server reads it as UTF-8.
    return [
        (f"Impersonate-{name}", str(value).encode().decode("latin-1"))
        for name, each in values.items()
        for value in each
        if value
    ]


@contextlib.contextmanager
def _loader_errors(where: str) -> Iterator[None]:
    try:
        yield
    except PresyncError:
        raise
    except Exception as error:  # The loaders raise whatever a malformed file happens to cause.
        cause = str(error).partition("\n")[0]
        raise StateError(f"unusable cluster credentials in {where}: {cause}") from None
