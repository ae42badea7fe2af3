"""A validating webhook on loopback, which refuses whatever has the word `forbidden` in it."""

import contextlib
import json
import ssl
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.objects import config_map, manifest
from tests.support.programs import eventually

NAME = "words.presync.test"


class _Review(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        self.server.requests.append(request)
        response = {"uid": request["uid"], "allowed": True}
        if message := self.server.objection(request):
            response |= {"allowed": False, "status": {"message": message}}
        body = json.dumps(review | {"response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def _forbidden_word(request):
    return "that word is not allowed" if "forbidden" in json.dumps(request["object"]) else ""


@contextlib.contextmanager
def webhook(plane, namespace):
    """It judges ConfigMaps and Pods in `namespace` by `objection`. `requests` lists what it saw."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(plane.ca, plane.directory / "tls.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Review) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.requests, server.objection = [], _forbidden_word
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"]}
        hook = {
            "name": NAME,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}/",
                "caBundle": b64encode(plane.ca.read_bytes()).decode(),
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [rule | {"resources": ["configmaps", "pods"]}],
        }
        kind = "ValidatingWebhookConfiguration"
        plane.apply([manifest("admissionregistration.k8s.io/v1", kind, namespace, webhooks=[hook])])
        path = f"/api/v1/namespaces/{namespace}/configmaps"

        def is_called():
            plane.client.request("POST", path, query={"dryRun": "All"}, body=config_map("first"))
            return server.requests

        try:
            eventually(is_called, "the webhook")
            server.requests.clear()
            yield server
        finally:
            server.shutdown()
