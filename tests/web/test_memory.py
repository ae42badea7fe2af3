"""A replica admits work by its size, and cancels what outgrows its memory."""

import contextlib
import io
import os
import re
import tarfile
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from presync import deadline, footprint
from presync.config.root import Config
from presync.engines.offline import OfflineApply, assumed_destination
from presync.errors import DeadlineError
from presync.runtime import memory
from presync.web.app import create_app
from presync.web.problems import Problem
from tests.support.checks import as_text
from tests.support.objects import config_map
from tests.support.programs import eventually
from tests.support.service import TOKEN, open_service, pack, serve, unfinished_upload
from tests.web.samples import RELEASE_1, assert_problem, chart

MIB = 1024 * 1024
LIMIT = 512 * MIB


@pytest.fixture(scope="module")
def service():
    with serve(f"--against={RELEASE_1}", env={"PRESYNC_MEMORY_LIMIT": LIMIT}) as served:
        yield served
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{served.worker_pid}/status").read_text())
        assert int(peak[1]) * 1024 < LIMIT


def padded(size):
    return pack({"settings.yaml": as_text([config_map()]), "padding.bin": " " * size})


def test_a_large_upload_waits_for_another_while_a_small_one_does_not(service):
    large, dense = padded(32 * MIB), as_text([config_map(lists=[[]] * 200_000)])
    with unfinished_upload(service, length=30 * MIB) as other:
        other.sendall(b" " * 29 * MIB)

        refused = eventually(lambda: (answer := service.submit(large)).status != 200 and answer, "a refusal")

        assert_problem(refused, 429)
        # These are small in bytes.
        for source in (
            dense,
            pack({"dense.json": dense}),
            pack(chart('{{ repeat 500000 "#\\n" }}' + as_text([config_map()]))),
        ):
            assert_problem(service.submit(source), 429)
        assert service.check([config_map()])["decision"] == "allow"
    eventually(lambda: service.submit(large).status == 200, "room for the large one")


def test_a_render_within_its_own_cap_that_outgrows_the_replica_is_an_error(service):
    hoard = '{{ $all := list }}{{ range until 900 }}{{ $all = append $all (repeat 1000000 "x") }}{{ end }}'

    verdict = service.check(pack(chart(hoard)))

    assert "service.maxMemoryBytes" in verdict["error"]["message"]
    assert service.check([config_map()])["decision"] == "allow"


def test_a_gates_check_is_not_refused_on_an_estimate(tmp_path):
    def claim(pool):
        with service.slot(pool):
            footprint.claim(LIMIT // 3)

    with (
        open_service(tmp_path, memory_limit=LIMIT) as service,
        ThreadPoolExecutor(1) as other,
        service.slot("api"),
    ):
        footprint.claim(LIMIT // 3)

        assert other.submit(claim, "api").exception().status == 429
        assert other.submit(claim, "gate").exception() is None


def test_an_upload_is_never_in_memory_as_a_whole(tmp_path):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=0) as archive:
        member = tarfile.TarInfo("noise.bin")
        member.size = 24 * MIB
        archive.addfile(member, io.BytesIO(os.urandom(member.size)))
    form = {"request": '{"app": "a", "namespace": "a"}', "source": (io.BytesIO(packed.getvalue()), "a.tgz")}
    saved = assumed_destination([], Config(), OfflineApply("a"))
    with open_service(tmp_path, saved=saved) as service:
        client = create_app(service).test_client()
        tracemalloc.start()
        try:
            verdict = client.post("/v1/checks", data=form, headers={"Authorization": f"Bearer {TOKEN}"}).json
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert "no Kubernetes objects" in verdict["error"]["message"]
    assert peak < member.size / 2


@pytest.mark.parametrize(("wait", "refusal"), [(False, Problem), (True, DeadlineError)])
def test_of_the_checks_that_fill_the_memory_only_the_largest_makes_way(tmp_path, monkeypatch, wait, refusal):
    started, ended = threading.Barrier(4), threading.Event()

    def check(service, size):
        with service.slot(wait=wait), deadline.within(3600):
            footprint.current().estimate = size
            started.wait()
            while not ended.wait(0.01):
                deadline.tick()

    used = [LIMIT * 0.8]
    monkeypatch.setattr(memory, "_resident", lambda process: used[0])
    monkeypatch.setattr(memory, "release_memory", lambda: used.insert(0, 0))
    with contextlib.ExitStack() as stack:
        service = stack.enter_context(open_service(tmp_path, memory_limit=LIMIT))
        pool = stack.enter_context(ThreadPoolExecutor(3))
        stack.callback(ended.set)
        small, largest, large = (pool.submit(check, service, size * MIB) for size in (1, 200, 100))
        started.wait()
        service.spawn("memory", lambda: service.memory.watch(service.stopping))

        assert isinstance(largest.exception(60), refusal)

    assert (small.exception(), large.exception()) == (None, None)
