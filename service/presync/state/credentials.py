"""Where a cluster is and how to prove who we are, by the `kubernetes` package's own loaders."""

import contextlib
import os
import ssl
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import urllib3

from presync.errors import StateError

_ACCOUNT_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass
class Credentials:
    #: A `kubernetes.client.Configuration`, which also refreshes expiring tokens.
    configuration: Any
    namespace: str
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def server(self) -> str:
        return str(self.configuration.host).rstrip("/")

    def headers(self) -> dict[str, str]:
        with self._lock:
            settings = self.configuration.auth_settings().values()
        headers = {setting["key"]: setting["value"] for setting in settings if setting["value"]}
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise StateError(
                f"the token for {self.server} is not one line of ASCII text. Does it end in a newline?"
            )
        return headers

    def pool(self, maxsize: int) -> urllib3.PoolManager:
        source = self.configuration
        options: dict[str, Any] = {"maxsize": maxsize}
        if self.server.startswith("https:"):
            # One context for all connections: loading certificates is slower than the handshake.
            context = urllib3.util.create_urllib3_context(cert_reqs=None if source.verify_ssl else 0)
            if source.ssl_ca_cert:
                with self._loading("certificate authority"):
                    context.load_verify_locations(source.ssl_ca_cert)
            elif source.verify_ssl:
                context.load_default_certs()
            if source.cert_file:
                with self._loading("client certificate and key"):
                    context.load_cert_chain(source.cert_file, source.key_file, password="")
            options |= {
                "ssl_context": context,
                "cert_reqs": "CERT_REQUIRED" if source.verify_ssl else "CERT_NONE",
                "server_hostname": source.tls_server_name,
            }
        return (
            urllib3.ProxyManager(source.proxy, **options) if source.proxy else urllib3.PoolManager(**options)
        )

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
    from kubernetes.client import Configuration
    from kubernetes.config import incluster_config, kube_config

    configuration = Configuration()
    paths = str(kubeconfig or os.environ.get("KUBECONFIG") or Path.home() / ".kube" / "config")
    exists = any(Path(path).is_file() for path in paths.split(os.pathsep))
    try:
        if exists:
            loader = kube_config.KubeConfigLoader(
                kube_config.KubeConfigMerger(paths).config, active_context=context, config_base_path=None
            )
            loader.load_and_set(configuration)
            return Credentials(configuration, str(loader.current_context["context"].get("namespace") or ""))
        if kubeconfig is None and "KUBERNETES_SERVICE_HOST" in os.environ:
            incluster_config.load_incluster_config(configuration)
            return Credentials(configuration, _ACCOUNT_NAMESPACE.read_text().strip())
    except Exception as error:  # The loaders raise whatever a malformed file happens to cause.
        # A YAML error quotes the file, which holds credentials, after its first line.
        cause = str(error).partition("\n")[0]
        where = paths if exists else "the Pod's service account"
        raise StateError(f"unusable cluster credentials in {where}: {cause}") from None
    raise StateError(
        f"no cluster to read: there is no kubeconfig at {paths}. "
        "Give --kubeconfig, or --against for saved state"
    )
