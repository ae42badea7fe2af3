"""Input past a limit gets a refusal, from a service that has far less memory than the input would take."""

import gzip
import http.client
import json
import os
import resource
import select
import tarfile
import urllib.request

import pytest

from tests.support.checks import as_text
from tests.support.objects import config_map
from tests.support.programs import eventually
from tests.support.service import TOKEN, connect, pack, serve, unfinished_upload
from tests.web.samples import ENDLESS_TEMPLATE, RELEASE_1, assert_problem, chart

MIB = 1024 * 1024
#: Address space that the worker may write to, thread stacks included.
MEMORY_CAP = 640 * MIB
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def service():
    smaller = {"maxMemoryBytes": 400 * MIB, "maxFiles": 1000, "maxValues": 300_000}
    config = {"service": {"maxChecks": 2}, "render": smaller}
    with serve(f"--against={RELEASE_1}", config=config) as served:
        worker = served.worker_pid
        resource.prlimit(worker, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        yield served
        assert served.check([config_map()])["decision"] == "allow"
        assert served.worker_pid == worker
        assert not list((served.directory / "tmp").iterdir())


@pytest.fixture(scope="module")
def impatient():
    config = {"service": {"uploadTimeoutSeconds": 1}, "render": {"timeoutSeconds": 1}}
    with serve(f"--against={RELEASE_1}", config=config) as served:
        yield served


def answer(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    assert response.headers["Content-Type"] == "application/problem+json"
    return json.loads(response.read())["status"]


def zeros(size):
    """A tar.gz of one file of `size` bytes, made without holding them."""
    member = tarfile.TarInfo("zeros.yaml")
    member.size = size
    return gzip.compress(member.tobuf()) + gzip.compress(bytes(MIB)) * (size // MIB + 1)


def alias_bomb():
    levels = (f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 10)}]" for n in range(12))
    return "\n".join(["apiVersion: v1", "kind: ConfigMap", "metadata: {name: bomb}", "l0: &l0 x", *levels])


def test_a_body_declared_too_large_is_refused_before_it_is_sent(service):
    with unfinished_upload(service, length=10**12) as connection:
        assert answer(connection) == 413


@pytest.mark.parametrize("chunked", [False, True], ids=["declared", "chunked"])
def test_a_client_that_sends_too_much_anyway_still_hears_the_refusal(service, chunked):
    body = (b" " * MIB for _ in range(64)) if chunked else b" " * 64 * MIB

    # Unlike urllib3, this client gives up when it cannot finish sending.
    request = urllib.request.Request(
        f"{service.url}/v1/checks", body, JSON | {"Authorization": f"Bearer {TOKEN}"}
    )

    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)

    assert refusal.value.code == 413
    assert "service.maxBodyBytes" in json.load(refusal.value)["detail"]


@pytest.mark.parametrize(
    ("source", "setting"),
    [
        (lambda: zeros(4096 * MIB), "maxUnpackedBytes"),
        (lambda: pack({f"{number}": "" for number in range(1001)}), "maxFiles"),
        (
            lambda: as_text([config_map()])[:-1] + ', "deep": ' + "[" * 200_000 + "]" * 200_000 + "}",
            "maxDepth",
        ),
        (alias_bomb, "maxAliasValues"),
        (lambda: "kind: List\nitems: [" + "[]," * 10_000_000 + "]", "maxValues"),
        (
            lambda: pack(chart('{{ $x := "x" }}{{ range until 40 }}{{ $x = cat $x $x }}{{ end }}')),
            "maxMemoryBytes",
        ),
    ],
    ids=["unpacked size", "file count", "nesting", "aliases", "values", "render memory"],
)
def test_a_source_past_a_limit_is_refused_and_the_limit_named(service, source, setting):
    assert f"render.{setting}" in assert_problem(service.submit(source()), 422)["detail"]


def test_json_that_would_unfold_to_gigabytes_is_refused_unparsed(service):
    response = service.post("/v1/checks", body=b'{"rules": [' + b"[]," * 10_000_000 + b"[]]}", headers=JSON)

    assert "JSON values" in assert_problem(response, 422)["detail"]


def test_a_part_with_endless_headers_is_refused_unparsed(service):
    body = b"--x\r\n" + b"a:b\r\n" * 6_000_000 + b"\r\n\r\n--x--\r\n"

    response = service.post(
        "/v1/checks", body=body, headers={"Content-Type": "multipart/form-data; boundary=x"}
    )

    assert_problem(response, 400)


def test_an_archive_of_many_chunks_is_taken(service):
    files = {"settings.yaml": as_text([config_map()]), "noise.bin": os.urandom(MIB).hex()}

    assert service.check(pack(files))["decision"] == "allow"


def test_punctuation_within_the_manifests_does_not_count_as_json_values(service):
    assert (
        service.check([config_map(data={"text": '\\",[{' * 40_000})], applyMode="server")["decision"]
        == "allow"
    )


def test_past_the_limit_on_checks_comes_429_while_all_else_is_served(service):
    def running():
        return service.metric("presync_checks_in_flight", pool="api")

    with unfinished_upload(service), unfinished_upload(service):
        eventually(lambda: running() == 2, "both slots to be taken")

        refused = service.submit([config_map(data={"text": "x" * 4 * MIB})])

        assert_problem(refused, 429)
        assert int(refused.headers["Retry-After"]) > 0
        assert service.get("/healthz").status == service.get("/").status == 200
        assert service.metric("presync_http_requests_total", route="/v1/checks", status="429") == 1
    eventually(lambda: running() == 0, "the slots of clients that left to be freed")


def test_a_render_that_never_ends_is_stopped(impatient):
    problem = assert_problem(impatient.submit(pack(chart(ENDLESS_TEMPLATE))), 422)

    assert "render.timeoutSeconds" in problem["detail"]


def test_a_client_that_falls_silent_loses_its_slot_and_its_thread(impatient):
    with unfinished_upload(impatient) as in_the_body, connect(impatient) as in_the_headers:
        in_the_headers.sendall(b"GET /healthz HTTP/1.1\r\nHost: loc")

        assert answer(in_the_body) == 408
        assert in_the_headers.recv(1) == b""


def test_a_client_that_trickles_is_cut_off_too(impatient):
    with unfinished_upload(impatient, length=10**6) as connection:
        while not select.select([connection], [], [], 0.1)[0]:
            connection.sendall(b" ")

        assert answer(connection) == 408


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (b"nonsense\r\n\r\n", 400),
        (b"GET /" + b"x" * 9000 + b" HTTP/1.1\r\n\r\n", 414),
        (b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 200 + b"\r\n", 431),
    ],
    ids=["request line", "path", "headers"],
)
def test_what_is_not_http_gets_a_problem_too(service, request_, status):
    with connect(service) as connection:
        connection.sendall(request_)

        assert answer(connection) == status
