"""Probes are answered whatever other clients do."""

import contextlib
import resource
import socket

import pytest

from presync.config.service import ServiceSettings
from presync.web.server import listen
from tests.support.objects import config_map
from tests.support.programs import eventually
from tests.support.service import connect, serve
from tests.web.samples import RELEASE_1

PROBE = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture(scope="module")
def service():
    """No client's time runs out here, so a probe that had to wait for one would never be answered."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 4096), hard))
    with serve(f"--against={RELEASE_1}", config={"service": {"uploadTimeoutSeconds": 3600}}) as served:
        yield served
        assert len(served.logs("serving")) == 1


@pytest.mark.parametrize(
    ("sent", "holds_threads"),
    [
        (b"", False),
        (PROBE, False),
        (PROBE + b"\r\n" + PROBE, False),
        (PROBE + b"Content-Length: 9\r\n\r\n", True),
        (b"POST /v1/checks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{", True),
    ],
    ids=["silent", "half a head", "half a second head", "a probe's body", "half a body"],
)
def test_more_stalled_clients_than_the_server_has_connections(service, sent, holds_threads):
    with contextlib.ExitStack() as stack:
        for _ in range(1100):
            stack.enter_context(connect(service)).sendall(sent)

        for path in ("/healthz", "/readyz"):
            assert service.for_another_client().get(path, timeout=30).status == 200
        if not holds_threads:
            assert service.for_another_client().check([config_map()])["decision"] == "allow"


def test_a_head_may_arrive_byte_by_byte_and_requests_back_to_back(service):
    page = b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with connect(service) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # The clients of the test before may still be leaving.
        eventually(lambda: service.for_another_client().get("/").status == 200, "a free thread")
        for byte in page:
            connection.sendall(bytes([byte]))
        connection.sendall(page + PROBE + b"\r\n")

        assert connection.makefile("rb").read().count(b"HTTP/1.1 200 OK") == 3


@pytest.mark.parametrize(("has_ipv6", "address"), [(True, "::"), (False, "")])
def test_no_host_means_both_families_where_there_are_two(monkeypatch, has_ipv6, address):
    asked = []
    monkeypatch.setattr(socket, "has_dualstack_ipv6", lambda: has_ipv6)
    monkeypatch.setattr(
        socket, "create_server", lambda *given, **named: asked.append((given, named)) or socket.socket()
    )

    listen(":8080", ServiceSettings()).close()

    assert [(given, named["dualstack_ipv6"]) for given, named in asked] == [(((address, 8080),), has_ipv6)]
