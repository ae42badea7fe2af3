"""Loopback proxies that stand before a real server and make it fail on demand."""

import contextlib
import json
import socket
import socketserver
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3
import yaml


@contextlib.contextmanager
def _serving(server):
    server.daemon_threads = True
    server.handle_error = lambda request, address: None  # Clients hang up on a faulty server.
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


@contextlib.contextmanager
def tcp_proxy(port):
    """While `flowing` is cleared, connections stay open and nothing passes, as with a frozen server."""
    flowing = threading.Event()
    flowing.set()

    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                flowing.wait()
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as upstream:
                threading.Thread(target=pump, args=(upstream, self.request), daemon=True).start()
                pump(self.request, upstream)

    with _serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay)) as server:
        server.flowing, server.port = flowing, server.server_address[1]
        try:
            yield server
        finally:
            flowing.set()


class ApiExchange(BaseHTTPRequestHandler):
    """One request to the API server. The proxy's `fault` gets it, and calls one of these or none."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.paths.append(self.path)
        self.answered = False
        self.server.fault(self)
        if not self.answered:
            self.reply(*self.upstream())

    def upstream(self):
        headers = {"Authorization": f"Bearer {self.server.token}", "Accept": self.headers["Accept"]}
        response = self.server.pool.request("GET", self.server.upstream + self.path, headers=headers)
        return response.status, response.data, {"Content-Type": response.headers["Content-Type"]}

    def reply(self, status, body, headers, *, cut_after=None):
        self.answered = True
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut_after])
        self.close_connection = cut_after is not None

    def refuse(self, status, reason, **headers):
        body = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": status}
        body |= {"reason": reason, "message": reason}
        self.reply(status, json.dumps(body).encode(), {"Content-Type": "application/json"} | headers)

    def trickle(self, start=b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n"):
        """After `start`, a byte now and then, until the client hangs up."""
        self.hang_up()
        with contextlib.suppress(OSError):
            self.wfile.write(start)
            while True:
                time.sleep(0.1)
                self.wfile.write(b"x")

    def hang_up(self):
        self.answered = self.close_connection = True

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def api_proxy(plane, directory):
    """The read-only account's view of `plane`, by `kubeconfig`. `paths` lists what was asked for."""
    with _serving(ThreadingHTTPServer(("127.0.0.1", 0), ApiExchange)) as server:
        config = yaml.safe_load(plane.reader_kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{server.server_address[1]}"}
        server.socket.listen(128)
        server.token = config["users"][0]["user"]["token"]
        server.upstream = plane.server
        server.pool = urllib3.PoolManager(ca_certs=str(plane.ca), maxsize=32)
        server.paths = []
        server.fault = lambda exchange: None
        server.kubeconfig = directory / "proxied.kubeconfig"
        server.kubeconfig.write_text(yaml.safe_dump(config))
        yield server
