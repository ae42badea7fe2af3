"""A real Argo CD on a loopback control plane, with presync's plugin or its admission gate beside it."""

import base64
import contextlib
import json
import os
import re
import secrets
import shlex
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlencode

import urllib3
import yaml

from presync.model.objects import dig
from tests.argocd.support.admission import WEBHOOKS, admission_gate
from tests.argocd.support.applications import (
    CLUSTER,
    HOME,
    RIGHTS,
    Applications,
    await_served,
    presync_config,
)
from tests.argocd.support.hooks import BIN, hook_runner
from tests.argocd.support.isolation import loopback_only
from tests.support.plane import control_plane
from tests.support.programs import ROOT, TOOLS, eventually, free_port, running
from tests.support.service import TOKEN, serve

PATIENCE = 240


def required(variable):
    assert os.environ.get(variable), f"set {variable}, as docs/argocd.md describes"
    return os.environ[variable]


class Repository:
    def __init__(self, directory):
        self.directory = directory
        self.url = f"file://{directory}"
        directory.mkdir(parents=True)
        self._git("init", "--initial-branch=main")

    def commit(self, content):
        """Make the tree exactly `content`: for each path, a directory to copy or a list of objects."""
        self._git("rm", "-r", "--quiet", "--ignore-unmatch", ".")
        for name, each in content.items():
            if isinstance(each, Path):
                shutil.copytree(each, self.directory / name, symlinks=True, dirs_exist_ok=True)
            else:
                (self.directory / name).mkdir(exist_ok=True)
                (self.directory / name / "objects.yaml").write_text(yaml.safe_dump_all(each))
        self._git("add", "--all")
        self._git(
            "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m."
        )
        return self._git("rev-parse", "HEAD")

    def source(self, path, **settings):
        return {"repoURL": self.url, "path": path, "targetRevision": "main", **settings}

    def _git(self, *arguments):
        done = subprocess.run(
            ["git", *arguments], cwd=self.directory, check=True, capture_output=True, text=True
        )
        return done.stdout.strip()


class Engine:
    def __init__(self, plane, directory, stack, *, old=False):
        self._old = old
        self._variable = "PRESYNC_TEST_ARGOCD_OLD" if old else "PRESYNC_TEST_ARGOCD"
        self.plane = plane
        self.directory = directory
        self.applications = Applications(plane)
        self.url = f"https://127.0.0.1:{free_port()}"
        self.token = None
        self._stack = stack
        self._redis = f"127.0.0.1:{free_port()}"
        self._repo_server = f"127.0.0.1:{free_port()}"
        #: A loopback address where nothing listens, for the servers that these tests do without.
        self.nowhere = f"127.0.0.1:{free_port()}"
        self._pool = urllib3.PoolManager(ca_certs=str(plane.ca), maxsize=16, retries=False, timeout=PATIENCE)

    def repository(self, name):
        return Repository(self.directory / "repositories" / name)

    def api(self, method, path, body=None, token=None):
        headers = {"Authorization": f"Bearer {token or self.token}"}
        return self._pool.request(method, f"{self.url}/api/v1{path}", json=body, headers=headers)

    def render(self, name, *revisions):
        """Argo CD's answer about its render, and the request that got it."""
        query = [("appNamespace", HOME)]
        if "sources" in self.applications.get(name)["spec"]:
            query += [("sourcePositions", index + 1) for index in range(len(revisions))]
            query += [("revisions", revision) for revision in revisions]
        else:
            query += [("revision", revision) for revision in revisions]
        path = f"/applications/{name}/manifests?{urlencode(query)}"
        response = self.api("GET", path)
        assert response.status == 200, response.data
        return {"request": f"/api/v1{path}", "manifests": response.json()["manifests"]}

    def refresh(self, name, kind="normal"):
        self.applications.annotate(name, {"argocd.argoproj.io/refresh": kind})
        return self.wait(
            name, lambda app: not dig(app, "metadata", "annotations", "argocd.argoproj.io/refresh")
        )

    def sync(self, name, **operation):
        """Sync by hand, and give the operation's final state."""
        self.applications.patch(name, {"operation": {"sync": operation}, "status": {"operationState": None}})
        return self.wait(name, lambda app: "operation" not in app)["status"]["operationState"]

    def wait(self, name, condition):
        def satisfied():
            app = self.applications.get(name)
            return app if app and condition(app) else None

        try:
            return eventually(satisfied, f"Application {name}", timeout=PATIENCE, interval=0.3)
        except TimeoutError as error:
            error.add_note(yaml.safe_dump(dig(self.applications.get(name), "status")))
            raise

    def plugin_runs(self, app):
        """Argo CD's environment for each run of the plugin for this app, oldest first."""
        files = sorted((self.directory / "runs").iterdir())
        runs = [dict(each.split("=", 1) for each in file.read_text().split("\0")[:-1]) for file in files]
        return [
            {name: value for name, value in run.items() if re.match("ARGOCD_APP_(?!CONF_PATH)|KUBE_", name)}
            for run in runs
            if run.get("ARGOCD_APP_NAME") == app
        ]

    def start_sidecar(self, name, **settings):
        """The shipped plugin under this name. It has no kubeconfig."""
        plugin = yaml.safe_load((ROOT / "config/argocd/plugin.yaml").read_text())
        home = self.directory / name
        home.mkdir()
        (home / "plugin.yaml").write_text(yaml.safe_dump(plugin | {"metadata": {"name": name}}))
        environment = {"PRESYNC_URL": self.service.url, "PRESYNC_TOKEN": TOKEN, "ARGOCD_CMP_WORKDIR": home}
        self._start("cmp-server", f"--config-dir-path={home}", log=name, **environment | settings)
        eventually((self.directory / "sockets" / f"{name}.sock").exists, f"the sidecar {name}", PATIENCE)

    def start_application_sets(self):
        everything = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
        self._start(
            "applicationset-controller",
            *(f"--{name}-addr=127.0.0.1:{free_port()}" for name in ("metrics", "probe", "webhook")),
            f"--argocd-repo-server={self._repo_server}",
            "--repo-server-plaintext",
            "--enable-scm-providers=false",
            "--enable-progressive-syncs",
            f"--namespace={HOME}",
            KUBECONFIG=self.plane.account(f"{secrets.token_hex(2)}-applicationset-controller", everything),
        )

    def start(self):
        self._install()
        redis = [required("PRESYNC_TEST_ARGOCD_REDIS"), "--bind", "127.0.0.1", "--save", ""]
        redis += ["--port", _port(self._redis), "--dir", self.directory]
        self._stack.enter_context(running(redis, self.directory / "redis.log"))
        self._start_servers()
        self._log_in()

    def start_gate(self):
        settings = {"url": self.url, "caFile": str(self.plane.ca), "pollSeconds": 1}
        self.gate = self._stack.enter_context(admission_gate(self.plane, settings, self.token))
        self.gate.install()

    def request(self, name, action="sync", **body):
        """Ask Argo CD's API, as its command line does. Gives the refusal, or else nothing."""
        response = self.api("POST", f"/applications/{name}/{action}", body, self.admin_token)
        return "" if response.status == 200 else response.json()["message"]

    def start_hooks(self):
        kubeconfig = self.plane.account("presync", RIGHTS)
        config = presync_config(kubeconfig, url=self.url, caFile=str(self.plane.ca), pollSeconds=1)
        self.service = self._stack.enter_context(
            serve(config=config, kubeconfig=kubeconfig, env={"PRESYNC_ARGOCD_TOKEN": self.token})
        )
        self.hooks = self._stack.enter_context(hook_runner(self.plane))
        self.start_sidecar("presync")

    def _install(self):
        for name in ("sockets", "runs", "bin", "tmp"):
            (self.directory / name).mkdir()
        witness = self.directory / "bin" / "presync"
        runs, real = shlex.quote(str(self.directory / "runs")), shlex.quote(str(BIN / "presync"))
        witness.write_text(f'#!/bin/sh\nenv -0 > {runs}/$(date +%s%N)\nexec {real} "$@"\n')
        witness.chmod(0o755)
        source = Path(required(f"{self._variable}_SOURCE"))
        # The repo server runs this for every commit, even with GnuPG turned off.
        Path(shutil.copy(source / "hack" / "git-verify-wrapper.sh", self.directory / "bin")).chmod(0o755)
        for crd in (source / "manifests" / "crds").glob("*-crd.yaml"):
            self.plane.kubectl("create", "-f", crd)
        await_served(self.plane, "Application", "ApplicationSet", "AppProject")
        self.plane.kubectl("create", "namespace", HOME)
        self.plane.apply(_settings(self.plane), f"--namespace={HOME}")

    def _start_servers(self):
        redis, metrics = f"--redis={self._redis}", lambda: f"--metrics-port={free_port()}"
        listen = ["--address=127.0.0.1", "--metrics-address=127.0.0.1"]
        port = f"--port={_port(self._repo_server)}"
        plain = ["--disable-tls", *([] if self._old else ["--client-ca-path="])]
        self._start("repo-server", redis, *listen, port, metrics(), *plain)
        eventually(lambda: _listens(self._repo_server), "the repo server", PATIENCE)
        shared = [
            redis,
            f"--repo-server={self._repo_server}",
            "--repo-server-plaintext",
            f"--namespace={HOME}",
        ]
        server = [*listen, f"--port={_port(self.url)}", f"--dex-server={self.nowhere}"]
        self._start("server", *shared, *server, metrics(), KUBECONFIG=self.plane.kubeconfig)
        eventually(lambda: _listens(self.url), "Argo CD's API server", PATIENCE)
        self._start(
            "application-controller",
            *shared,
            metrics(),
            f"--commit-server={self.nowhere}",
            "--repo-server-timeout-seconds=300",
            KUBECONFIG=self.plane.kubeconfig,
        )

    def _log_in(self):
        """presync's token belongs to an account that may only get applications."""
        path = f"/api/v1/namespaces/{HOME}/secrets/argocd-initial-admin-secret"
        secret = eventually(lambda: self.plane.client.get(path), "Argo CD's first password", PATIENCE)
        login = {"username": "admin", "password": base64.b64decode(secret["data"]["password"]).decode()}

        def session():
            with contextlib.suppress(urllib3.exceptions.HTTPError):
                return (
                    self._pool.request("POST", f"{self.url}/api/v1/session", json=login).json().get("token")
                )

        self.admin_token = eventually(session, "a session", PATIENCE, interval=1)
        self.token = self.api("POST", "/account/presync/token", {}, self.admin_token).json()["token"]

    def _start(self, role, *flags, log="", **settings):
        tools = [TOOLS / name / "bin" for name in (("helm3", "render") if self._old else ("render",))]
        environment = {
            "PATH": os.pathsep.join(map(str, (self.directory / "bin", *tools, os.defpath))),
            "HOME": self.directory,
            "TMPDIR": self.directory / "tmp",
            "ARGOCD_BINARY_NAME": f"argocd-{role}",
            "ARGOCD_PLUGINSOCKFILEPATH": self.directory / "sockets",
            "ARGOCD_ASK_PASS_SOCK": self.directory / "ask.sock",
            "ARGOCD_APP_CONF_PATH": self.directory,
            "ARGOCD_GPG_ENABLED": "false",
        } | settings
        environment = {name: str(value) for name, value in environment.items()}
        argv = [required(self._variable), *flags]
        self._stack.enter_context(running(argv, self.directory / f"{log or role}.log", env=environment))


def _settings(plane):
    def part(kind, name, labels=None, **fields):
        labels = {"app.kubernetes.io/part-of": "argocd"} | (labels or {})
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": labels}, **fields}

    certificate = plane.ca.read_text()
    tls = {"caData": base64.b64encode(certificate.encode()).decode()}
    access = json.dumps({"bearerToken": plane.token, "tlsClientConfig": tls})
    anything = {
        "sourceRepos": ["*"],
        "destinations": [{"name": "*", "server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }
    return [
        part(
            "ConfigMap", "argocd-cm", data={"cluster.inClusterEnabled": "false", "accounts.presync": "apiKey"}
        ),
        part("ConfigMap", "argocd-rbac-cm", data={"policy.csv": "p, presync, applications, get, */*, allow"}),
        part("Secret", "argocd-secret"),
        part(
            "Secret",
            "argocd-server-tls",
            stringData={"tls.crt": certificate, "tls.key": (plane.directory / "tls.key").read_text()},
        ),
        part(
            "Secret",
            CLUSTER,
            {"argocd.argoproj.io/secret-type": "cluster"},
            stringData={"name": CLUSTER, "server": plane.server, "config": access},
        ),
        part("AppProject", "default", spec=anything) | {"apiVersion": "argoproj.io/v1alpha1"},
    ]


def _port(address):
    return address.rpartition(":")[2]


def _listens(address):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(_port(address)))) == 0


@contextlib.contextmanager
def argo_cd(*, admission=False, old=False):
    """With the hook and the plugin, or else behind the admission gate. `old` is a release before 3.0."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(loopback_only())
        plane = stack.enter_context(control_plane(admission=WEBHOOKS if admission else ()))
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="argo-")))
        engine = Engine(plane, directory, stack, old=old)
        try:
            engine.start()
            engine.start_gate() if admission else engine.start_hooks()
        except Exception as error:
            for log in engine.directory.glob("*.log"):
                error.add_note(f"{log.name}: {log.read_text()[-1500:]}")
            raise
        yield engine
