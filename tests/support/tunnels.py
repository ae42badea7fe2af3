"""Forward proxies and a load balancer on loopback. Whatever a client asks for, each leads to one port."""

import contextlib
import select
import socket
import socketserver
import time

from tests.support.proxies import _serving


def _relay(client, port, *, forgotten=lambda: False, silently=False):
    with socket.create_connection(("127.0.0.1", port)) as upstream, contextlib.suppress(OSError):
        while True:
            for source in select.select([client, upstream], [], [])[0]:
                if not (data := source.recv(65536)) or (forgotten() and not silently):
                    return
                if not forgotten():
                    (upstream if source is client else client).sendall(data)


@contextlib.contextmanager
def _listening(handle):
    class Handler(socketserver.StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            handle(self)

    with _serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)) as server:
        server.socket.listen(128)
        server.asked, server.address = set(), f"127.0.0.1:{server.server_address[1]}"
        yield server


def forward_proxy(port):
    """Speaks CONNECT and SOCKS 5. `asked` holds each host that it was asked for, with the login."""

    def socks(read, write):
        login = ""
        if 2 in read(read(2)[1]):
            write(b"\5\2")
            login = f"{read(read(2)[1]).decode()}:{read(read(1)[0]).decode()}"
            write(b"\1\0")
        else:
            write(b"\5\0")
        host = read(read(1)[0]).decode() if read(4)[3] == 3 else socket.inet_ntoa(read(4))
        read(2)
        write(b"\5\0\0\1" + bytes(6))
        return host, login

    def connect(stream, write):
        lines = [line.decode().split() for line in iter(stream.readline, b"\r\n")]
        write(b"HTTP/1.1 200 OK\r\n\r\n")
        logins = [line[-1] for line in lines if line[0].lower() == "proxy-authorization:"]
        return lines[0][1].rpartition(":")[0], "".join(logins)

    def handle(handler):
        client = handler.request
        if client.recv(1, socket.MSG_PEEK) == b"\5":
            handler.server.asked.add(
                socks(lambda size: client.recv(size, socket.MSG_WAITALL), client.sendall)
            )
        else:
            handler.server.asked.add(connect(handler.rfile, client.sendall))
        _relay(client, port)

    return _listening(handle)


def balancer(port, *, silently):
    """Forgets the connections made before `forgot_at`, and says so only when one is used, or never."""

    def handle(handler):
        opened = time.monotonic()

        def forgotten():
            return opened < getattr(handler.server, "forgot_at", 0)

        _relay(handler.request, port, forgotten=forgotten, silently=silently)

    return _listening(handle)
