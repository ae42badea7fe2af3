"""A real control plane on loopback: etcd, kube-apiserver and, if wanted, the controllers and scheduler."""

import contextlib
import json
import secrets
import subprocess
import tempfile
from functools import cached_property, partial
from pathlib import Path

import urllib3
import yaml

from presync.state.client import Client
from tests.support.programs import eventually, free_port, kubernetes_program, running

# Both kinds of webhook are off, so that no object under test can make the server dial out.
_ADMISSION_OFF = ("MutatingAdmissionWebhook", "ValidatingAdmissionWebhook", "ServiceAccount")
_READER_ROLE = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]


class Plane:
    """`kubeconfig` and `client` are the administrator's. `reader_kubeconfig` may only get and list."""

    def __init__(self, directory, version, port):
        self.directory = directory
        self.version = version
        self.server = f"https://127.0.0.1:{port}"
        self.ca = directory / "tls.crt"
        self.token = secrets.token_hex(16)
        self.kubectl_path = kubernetes_program(version, "kubectl")
        self.kubeconfig = self.write_kubeconfig("admin", self.token)

    @cached_property
    def client(self):
        return Client.connect(self.kubeconfig, timeout=60)

    @cached_property
    def reader_kubeconfig(self):
        return self.account("reader", _READER_ROLE)

    def write_kubeconfig(self, name, token):
        path = self.directory / f"{name}.kubeconfig"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [
                {"name": "test", "cluster": {"server": self.server, "certificate-authority": str(self.ca)}}
            ],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
        }
        path.write_text(yaml.safe_dump(config))
        return path

    def service_account_token(self, namespace, name, audiences=()):
        request = {"spec": {"expirationSeconds": 86400, "audiences": list(audiences)}}
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        return self.client.request("POST", path, body=request)["status"]["token"]

    def account(self, name, rules):
        """The kubeconfig of a new service account with these cluster-wide RBAC rules."""
        rbac = "rbac.authorization.k8s.io"
        metadata = {"name": f"test-{name}"}
        subject = {"kind": "ServiceAccount", "namespace": "kube-system", **metadata}
        self.client.request(
            "POST", "/api/v1/namespaces/kube-system/serviceaccounts", body={"metadata": metadata}
        )
        self.client.request(
            "POST", f"/apis/{rbac}/v1/clusterroles", body={"metadata": metadata, "rules": rules}
        )
        binding = {
            "metadata": metadata,
            "subjects": [subject],
            "roleRef": {"kind": "ClusterRole", **metadata},
        }
        self.client.request("POST", f"/apis/{rbac}/v1/clusterrolebindings", body=binding)
        return self.write_kubeconfig(name, self.service_account_token("kube-system", metadata["name"]))

    def new_namespace(self):
        name = f"test-{secrets.token_hex(4)}"
        self.client.request("POST", "/api/v1/namespaces", body={"metadata": {"name": name}})
        return name

    def kubectl(self, *arguments, stdin=None, check=True):
        argv = [self.kubectl_path, f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory}/cache"]
        done = subprocess.run(
            [*argv, *map(str, arguments)], input=stdin, capture_output=True, text=True, timeout=300
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def apply(self, objects, *arguments, check=True):
        """`kubectl apply` of YAML text or a list of dicts."""
        if not isinstance(objects, str):
            objects = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return self.kubectl("apply", "-f", "-", *arguments, stdin=objects, check=check)

    def run(self, commands):
        """Run a remedy's commands as they were printed."""
        for command in commands:
            assert command[0] == "kubectl", command
            self.kubectl(*command[1:])

    def _ready(self):
        """The controller manager gives up on a server that is not healthy within ten seconds."""
        try:
            with urllib3.PoolManager(ca_certs=str(self.ca), retries=False, timeout=10) as pool:
                healthy = pool.request("GET", f"{self.server}/readyz").status == 200
        except urllib3.exceptions.HTTPError:
            return False
        return healthy and self.client.get("/api/v1/namespaces/kube-system")


@contextlib.contextmanager
def control_plane(version="1.34", *, controllers=True, scheduler=False, apiserver_flags=(), admission=()):
    """`admission` switches on plugins of `_ADMISSION_OFF`. A test's webhook must be its own, on loopback."""
    assert set(admission) <= set(_ADMISSION_OFF), admission
    program = partial(kubernetes_program, version)
    disabled = ",".join(name for name in _ADMISSION_OFF if name not in admission)
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="plane-")))
        port, etcd, peer = free_port(), f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        plane = Plane(directory, version, port)
        key = directory / "tls.key"
        (directory / "tokens.csv").write_text(f"{plane.token},admin,admin,system:masters\n")
        openssl = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "30"]
        names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*openssl, *names, "-keyout", key, "-out", plane.ca], check=True, capture_output=True)

        def start(name, *flags):
            return stack.enter_context(running([program(name), *flags], directory / f"{name}.log"))

        start(
            "etcd",
            f"--data-dir={directory}/etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )
        plane.apiserver = start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            f"--tls-cert-file={plane.ca}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={directory}/tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged=true",
            f"--disable-admission-plugins={disabled}",
            *apiserver_flags,
        )

        def ready():
            assert plane.apiserver.poll() is None, (directory / "kube-apiserver.log").read_text()[-3000:]
            return plane._ready()

        eventually(ready, "the API server", timeout=240, interval=0.3)
        if controllers:
            start(
                "kube-controller-manager",
                f"--kubeconfig={plane.kubeconfig}",
                "--secure-port=0",
                "--leader-elect=false",
                "--controllers=*,-nodelifecycle,-root-ca-cert-publisher,-serviceaccount-token",
                "--kube-api-qps=500",
                "--kube-api-burst=1000",
                # A Pod that the scheduler holds for its claim would else wait up to 15 s.
                *(["--pvclaimbinder-sync-period=1s"] if scheduler else []),
            )
        if scheduler:
            start(
                "kube-scheduler",
                f"--kubeconfig={plane.kubeconfig}",
                "--secure-port=0",
                "--leader-elect=false",
                "--kube-api-qps=500",
                "--kube-api-burst=1000",
            )
        yield plane
