"""One loopback server for all that Flux fetches from or posts to: Git, Helm, OCI and a webhook sink."""

import contextlib
import gzip
import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_OF_FLUX = ("application/vnd.cncf.flux.config.v1+json", "application/vnd.cncf.flux.content.v1.tar+gzip")
_OF_HELM = ("application/vnd.cncf.helm.config.v1+json", "application/vnd.cncf.helm.chart.content.v1.tar+gzip")
_GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull} | {
    f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")
}


def files_of(directory, prefix=""):
    found = (path for path in sorted(directory.rglob("*")) if path.is_file())
    return {f"{prefix}{path.relative_to(directory)}": path.read_text() for path in found}


def as_file(content):
    """Text or bytes as they are, or a list of objects as YAML."""
    content = yaml.safe_dump_all(content) if isinstance(content, list) else content
    return content.encode() if isinstance(content, str) else content


def tarball(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(as_file(content))
            archive.addfile(member, io.BytesIO(as_file(content)))
    return gzip.compress(packed.getvalue(), mtime=0)


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _git(*arguments, stdin=None):
    argv = ["git", *map(str, arguments)]
    return subprocess.run(argv, input=stdin, env=_GIT_ENV, capture_output=True, check=True).stdout


class Upstream:
    def __init__(self, directory):
        self.directory = directory
        self.host = None
        #: Body and content type, by path.
        self.served = {}
        #: Headers and body of each POST to /sink/<name>, by name.
        self.received = {}
        #: The path of each GET.
        self.asked = []
        #: If set, the `Authorization` that each GET must have.
        self.login = None
        self._charts = {}

    @property
    def url(self):
        return f"http://{self.host}"

    def commit(self, repository, files, tag=None):
        """Make `files` the whole content of the branch main. Gives the commit's hash."""
        work = self.directory / repository
        if not work.exists():
            _git("init", "--initial-branch=main", work)
            _git("-C", work, "config", "remote.origin.url", f"{self.url}/git/{repository}")
        for path in work.iterdir():
            if path.name != ".git":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        for name, content in files.items():
            self.write(work / name, content)
        _git("-C", work, "add", "--all")
        _git("-C", work, "commit", "--allow-empty", "--message=Change")
        if tag:
            _git("-C", work, "tag", tag)
        return _git("-C", work, "rev-parse", "HEAD").decode().strip()

    def write(self, path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(as_file(content))

    def publish_chart(self, directory):
        metadata = yaml.safe_load((directory / "Chart.yaml").read_text())
        name = f"{metadata['name']}-{metadata['version']}.tgz"
        self.served[f"/charts/{name}"] = (
            tarball(files_of(directory, f"{metadata['name']}/")),
            "application/gzip",
        )
        self._charts.setdefault(metadata["name"], {})[name] = metadata | {"urls": [name]}
        entries = {chart: list(versions.values()) for chart, versions in self._charts.items()}
        self.served["/charts/index.yaml"] = as_file([{"apiVersion": "v1", "entries": entries}]), "text/yaml"

    def push_chart(self, repository, tag, directory):
        """As `helm push`."""
        config = json.dumps(yaml.safe_load((directory / "Chart.yaml").read_text())).encode()
        self.push(repository, tag, files_of(directory, f"{directory.name}/"), config, _OF_HELM)

    def push(self, repository, tag, files, config=b"{}", media_types=_OF_FLUX):
        """Push an OCI artifact of one layer. Gives its manifest's digest."""

        def blob(data, media_type):
            self.served[f"/v2/{repository}/blobs/{digest(data)}"] = data, "application/octet-stream"
            return {"mediaType": media_type, "digest": digest(data), "size": len(data)}

        manifest = {
            "schemaVersion": 2,
            "mediaType": _MANIFEST,
            "config": blob(config, media_types[0]),
            "layers": [blob(tarball(files), media_types[1])],
        }
        data = json.dumps(manifest).encode()
        for reference in (digest(data), tag):
            self.served[f"/v2/{repository}/manifests/{reference}"] = data, _MANIFEST
        return digest(data)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.upstream.asked.append(path)
        if self.server.upstream.login not in (None, self.headers["Authorization"]):
            self._answer(401)
        elif path.startswith("/git/"):
            advertised = _git("upload-pack", "--stateless-rpc", "--advertise-refs", self._repository())
            body = b"001e# service=git-upload-pack\n0000" + advertised
            self._answer(200, body, "application/x-git-upload-pack-advertisement")
        elif path in self.server.upstream.served:
            self._answer(200, *self.server.upstream.served[path])
        else:
            self._answer(200 if path == "/v2/" else 404)

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.startswith("/git/"):
            body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
            pack = _git("upload-pack", "--stateless-rpc", self._repository(), stdin=body)
            self._answer(200, pack, "application/x-git-upload-pack-result")
        else:
            self.server.upstream.received.setdefault(Path(self.path).name, []).append(
                (dict(self.headers), body)
            )
            self._answer(202)

    def _repository(self):
        return self.server.upstream.directory / self.path.split("/")[2]

    def _answer(self, status, body=b"", content_type="text/plain"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        if status == 401:
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Docker-Content-Digest", digest(body))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(directory):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.upstream = Upstream(directory)
        server.upstream.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.upstream
        finally:
            server.shutdown()
