"""Runs a kubeconfig's credential plugin, as client-go's `exec.Authenticator` does.

The `kubernetes` package would log a plugin's failure and go on with no credentials. It also sets no time
limit, and never renews a certificate.
"""

import base64
import json
import math
import os
import subprocess
import sys
import threading
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from presync import deadline
from presync.config.render import RenderSettings
from presync.errors import RenderError, StateError
from presync.manifests.documents import load_values
from presync.model.objects import Obj, dig, dig_maps

_EXTENSION = "client.authentication.k8s.io/exec"
_CLUSTER_INFO = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
)
_USER_KEYS = {"clientCertificateData": "client-certificate-data", "clientKeyData": "client-key-data"}
#: Enough for a person to log in through a browser.
_MOST_SECONDS = 300


class Issued(NamedTuple):
    """A token or a certificate, as a kubeconfig's user would hold it."""

    user: Obj
    #: In seconds since the epoch.
    expires: float


def run_plugin(plugin: Obj, cluster: Obj) -> Issued:
    name = f"the credential plugin {plugin.get('command')}"
    # What it prints on standard output is a credential, so no message quotes that.
    try:
        (answer,) = load_values(_output(plugin, cluster, name), "", RenderSettings())
        status = dict(answer["status"])
        expiry = status.get("expirationTimestamp")
        expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
    except (KeyError, RenderError, TypeError, ValueError):
        raise StateError(f"{name} printed no ExecCredential") from None
    if dig(answer, "apiVersion") != plugin.get("apiVersion"):
        raise StateError(f"{name} did not answer in {plugin.get('apiVersion')}, as the kubeconfig asks")
    user = {to: _base64(str(status[key]).encode()) for key, to in _USER_KEYS.items() if status.get(key)}
    if len(user) == 1 or not (user or status.get("token")):
        raise StateError(f"{name} gave neither a token nor a certificate with its key")
    return Issued(user | ({"token": status["token"]} if status.get("token") else {}), expires)


def _output(plugin: Obj, cluster: Obj, name: str) -> bytes:
    has_terminal = threading.current_thread() is threading.main_thread() and sys.stdin and sys.stdin.isatty()
    interactive = bool(has_terminal) and plugin.get("interactiveMode") != "Never"
    if plugin.get("interactiveMode") == "Always" and not interactive:
        raise StateError(f"{name} needs a terminal (interactiveMode: Always)")
    spec: Obj = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(cluster)
    request = {"kind": "ExecCredential", "apiVersion": plugin.get("apiVersion"), "spec": spec}
    variables = {str(each.get("name")): str(each.get("value", "")) for each in dig_maps(plugin, "env")}
    try:
        done = subprocess.run(
            [str(plugin.get("command")), *map(str, plugin.get("args") or ())],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request, default=str)},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            # A person must see a prompt at once. In a service's log it would be a line that is not JSON.
            stderr=None if sys.stderr and sys.stderr.isatty() else subprocess.PIPE,
            timeout=deadline.remaining(_MOST_SECONDS),
        )
    except subprocess.TimeoutExpired:
        deadline.check()
        raise StateError(f"{name} did not end within {_MOST_SECONDS} s") from None
    except OSError as error:
        hint = " ".join(str(plugin.get("installHint") or "").split())
        raise StateError(f"{name} cannot be run: {error.strerror}. {hint}".removesuffix(". ")) from None
    if done.returncode:
        said = (done.stderr or b"").decode(errors="replace").strip().rpartition("\n")[2][:300]
        raise StateError(f"{name} failed with status {done.returncode}: {said}".removesuffix(": "))
    return done.stdout


def _cluster_info(cluster: Obj) -> Obj:
    info = {key: cluster[key] for key in _CLUSTER_INFO if key in cluster}
    if "certificate-authority" in cluster:
        info["certificate-authority-data"] = _base64(Path(cluster["certificate-authority"]).read_bytes())
    for each in dig_maps(cluster, "extensions"):
        if each.get("name") == _EXTENSION:
            info["config"] = each.get("extension")
    return info


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
