"""What a real Argo CD said and did, kept so that the default tests can replay it."""

import contextlib
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from presync.model.objects import dig
from tests.argocd.support.applications import ARGOCD_TOKEN

DIRECTORY = Path(__file__).parents[1] / "recordings"

_OF_THE_RUN = (
    (re.compile(r"file://[\w/.-]*/repositories/"), "file:///repositories/"),
    (re.compile(r"/[\w/.-]*/(?:argo-\w+/tmp|shm)/\d+"), "manifest"),
    (re.compile(r"127\.0\.0\.1:\d+"), "127.0.0.1:1"),
)


def keep(name, recording):
    """Write a recording, if `PRESYNC_TEST_ARGOCD_RECORD` asks for that."""
    if not os.environ.get("PRESYNC_TEST_ARGOCD_RECORD"):
        return
    lines = (f"{json.dumps(key)}: {json.dumps(value, sort_keys=True)}" for key, value in recording.items())
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    for pattern, replacement in _OF_THE_RUN:
        text = pattern.sub(replacement, text)
    (DIRECTORY / f"{name}.json").write_text(text)


def load(name):
    return json.loads((DIRECTORY / f"{name}.json").read_text())


def portable(application):
    """An Application less what belongs to one API server, and its bulkiest parts."""
    metadata = {
        field: value
        for field in ("name", "namespace", "annotations")
        if (value := dig(application, "metadata", field))
    }
    status = {
        field: value
        for field in ("resources", "operationState", "sourceType", "sourceTypes")
        if (value := dig(application, "status", field))
    }
    return application | {"metadata": metadata, "status": status}


class RecordedApi(ThreadingHTTPServer):
    """Answers exactly the requests that were recorded, as Argo CD answered them."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers = {"/api/v1/session/userinfo": (200, {"loggedIn": True})}
        self.is_version("v3.5.1+unknown")
        #: Every request so far, and for some an event that must be set before they are answered.
        self.asked, self.waits = [], {}

    def is_version(self, text):
        self.answers["/api/version"] = (200, {"Version": text})

    def add(self, render):
        self.answers[render["request"]] = (200, {"manifests": render["manifests"]})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if event := self.server.waits.get(self.path):
            event.wait(120)
        status, answer = self.server.answers.get(
            self.path, (403, {"code": 7, "message": "permission denied"})
        )
        if self.headers["Authorization"] != f"Bearer {ARGOCD_TOKEN}":
            status, answer = 401, {"code": 16, "message": "no session information"}
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def recorded_api(tls=None):
    with RecordedApi() as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace("http:", "https:")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
