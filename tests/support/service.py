"""A real `presync serve` on loopback, and the same service inside the test's own process."""

import contextlib
import io
import json
import os
import socket
import sys
import tarfile
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import urllib3
import yaml
from prometheus_client.parser import text_string_to_metric_families

from presync.config.root import Config
from presync.runtime.environment import Environment
from presync.state.clusters import Clusters
from presync.web.service import Service
from tests.support.checks import as_text
from tests.support.programs import eventually, running

TOKEN = "token-of-the-operator"


class Served:
    """Requests bear `TOKEN`, unless they are given another or None."""

    def __init__(self, directory, process):
        self.directory = directory
        self.process = process
        self.url = None
        self._pool = urllib3.PoolManager(maxsize=32, retries=False, timeout=180)

    def for_another_client(self):
        """The same service, over connections of its own."""
        other = Served(self.directory, self.process)
        other.url = self.url
        return other

    def request(self, method, path, *, token=TOKEN, headers=None, **options):
        """Takes urllib3's `json=`, `body=` and `fields=`. The answer has `status`, `json()` and `data`."""
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        return self._pool.request(method, self.url + path, headers=bearer | (headers or {}), **options)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, **options):
        return self.request("POST", path, **options)

    def submit(self, source, namespace="prod", *, app="shop", token=TOKEN, **fields):
        """The answer to a check of `source`: YAML text, a list of dicts, a directory or tar.gz bytes."""
        document = {"app": app, "namespace": namespace, **fields}
        if isinstance(source, str | list):
            return self.post("/v1/checks", token=token, json=document | {"manifests": as_text(source)})
        archive = source if isinstance(source, bytes) else pack(source)
        parts = {"request": json.dumps(document), "source": ("source.tar.gz", archive, "application/gzip")}
        return self.post("/v1/checks", token=token, fields=parts)

    def check(self, source, namespace="prod", **options):
        """The verdict on `source`."""
        response = self.submit(source, namespace, **options)
        assert response.status == 200, response.data
        return response.json()

    def samples(self, name, *, token=TOKEN, **labels):
        text = self.get("/metrics", token=token).data.decode()
        return [
            sample
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        return sum(sample.value for sample in self.samples(name, **labels))

    @property
    def output(self):
        return (self.directory / "service.log").read_text()

    def logs(self, message=None):
        entries = [json.loads(line) for line in self.output.split("\n")[:-1]]
        return [entry for entry in entries if message in (None, entry["message"])]

    @property
    def worker_pid(self):
        """The process that answers requests. `process` is its parent."""
        return self.logs("serving")[-1]["pid"]

    def _started(self):
        assert self.process.poll() is None, self.output
        lines = [line for line in self.output.split("\n")[:-1] if '"message": "serving"' in line]
        return lines and json.loads(lines[0])["url"]


@contextlib.contextmanager
def serve(*arguments, config=None, env=None, kubeconfig=None, token=TOKEN, port=0, state=None, wrapper=()):
    """`config` is presync.yaml as a dict. Give the same `state` directory again to restart a service."""
    with tempfile.TemporaryDirectory(prefix="served-") as name:
        directory = Path(name)
        (directory / "tmp").mkdir()
        argv = [*wrapper, sys.executable, "-m", "presync", "serve", f"--bind=127.0.0.1:{port}", *arguments]
        if config is not None:
            (directory / "presync.yaml").write_text(yaml.safe_dump(config))
            argv.append(f"--config={directory / 'presync.yaml'}")
        settings = {
            "PRESYNC_TOKEN": token or "",
            "PRESYNC_STATE_DIR": state or directory / "state",
            "KUBECONFIG": kubeconfig or os.devnull,
            "TMPDIR": directory / "tmp",
        } | (env or {})
        environment = os.environ | {key: str(value) for key, value in settings.items()}
        with running(argv, directory / "service.log", env=environment, cwd=directory) as process:
            served = Served(directory, process)
            served.url = eventually(served._started, "presync serve", timeout=180)
            yield served


@contextlib.contextmanager
def open_service(directory, config=None, *, saved=None, loopback=True, **environment):
    """A `Service` in this process, for `create_app(service).test_client()`. `config` is a dict."""
    parsed = Config.model_validate(config or {})
    settings = Environment(**{"token": TOKEN, "state_dir": directory} | environment)
    service = Service(parsed, Clusters(parsed, saved), settings, loopback=loopback)
    service.open()
    try:
        yield service
    finally:
        service.close()


def connect(service):
    address = urlsplit(service.url)
    return socket.create_connection((address.hostname, address.port), timeout=120)


@contextlib.contextmanager
def unfinished_upload(service, length=100):
    with connect(service) as connection:
        head = f"POST /v1/checks HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        connection.sendall(
            f"{head}Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{{".encode()
        )
        yield connection


def pack(source):
    """A tar.gz of a directory, or of a dict from file name to text."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        if isinstance(source, dict):
            for name, text in source.items():
                member = tarfile.TarInfo(name)
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
        else:
            archive.add(source, arcname=".")
    return packed.getvalue()
