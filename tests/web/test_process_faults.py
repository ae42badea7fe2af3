"""Signals, a full disk and a lost database: no wrong `allow`, no lost verdict, nothing left behind."""

import contextlib
import os
import resource
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import urllib3

from tests.support.objects import config_map
from tests.support.postgres import postgres
from tests.support.programs import eventually
from tests.support.proxies import api_proxy
from tests.support.service import pack, serve
from tests.web.samples import ENDLESS_TEMPLATE, PATIENT, RELEASE_1, RELEASE_2, assert_problem, chart

AGAINST = f"--against={RELEASE_1}"


@pytest.fixture
def background():
    with ThreadPoolExecutor(1) as pool:
        yield pool


def processes_of(service):
    """By pid, the command lines that name the service's own directory: its janitors and renderers."""
    commands = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command = (entry / "cmdline").read_text(errors="replace")
            if str(service.directory / "tmp") in command + os.readlink(entry / "cwd"):
                commands[int(entry.name)] = command.split("\0")
    return commands


def renderers(service):
    return [pid for pid, command in processes_of(service).items() if command[0].endswith("/helm")]


def start_endless_render(service, background):
    answer = background.submit(service.submit, pack(chart(ENDLESS_TEMPLATE)))
    eventually(lambda: renderers(service), "the renderer to start")
    return answer


def assert_nothing_is_left(service):
    scratch = service.directory / "tmp"
    eventually(lambda: not processes_of(service) and not any(scratch.iterdir()), "the check's remains to go")


def test_a_killed_renderer_gives_error_and_a_killed_worker_is_replaced(background):
    with serve(AGAINST, config={"service": PATIENT}) as service:
        answer = start_endless_render(service, background)
        while not answer.done():
            for pid in renderers(service):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        killed = answer.result().json()
        assert killed["decision"] == "error"
        assert "signal" in killed["error"]["message"]
        assert_nothing_is_left(service)

        answer = start_endless_render(service, background)
        os.kill(service.worker_pid, signal.SIGKILL)
        with pytest.raises(urllib3.exceptions.HTTPError):
            answer.result()
        assert_nothing_is_left(service)
        assert service.get("/v1/verdicts").json()["items"] == [killed]


def test_the_worker_and_its_renderers_die_with_the_parent(background):
    with serve(AGAINST, config={"service": {"shutdownSeconds": 3600}}) as service:
        answer = start_endless_render(service, background)

        os.kill(service.process.pid, signal.SIGKILL)

        with pytest.raises(urllib3.exceptions.HTTPError):
            answer.result()
        assert_nothing_is_left(service)


def test_after_sigkill_every_verdict_that_was_answered_is_there(tmp_path, background):
    answered = []

    def check_until_it_dies(service):
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            while True:
                answered.append(service.check([config_map()]))

    with serve(AGAINST, state=tmp_path) as service, ThreadPoolExecutor(4) as clients:
        start_endless_render(service, background)
        running = [clients.submit(check_until_it_dies, service) for _ in range(4)]
        eventually(lambda: len(answered) >= 12, "some verdicts", interval=0.01)
        os.killpg(service.process.pid, signal.SIGKILL)
        for client in running:
            client.result()
        assert_nothing_is_left(service)

    with serve(AGAINST, state=tmp_path) as restarted:
        assert [restarted.get(f"/v1/verdicts/{verdict['id']}").json() for verdict in answered] == answered


def test_on_sigterm_a_running_check_is_answered_and_kept(plane, namespace, tmp_path, background):
    reading, released = threading.Event(), threading.Event()
    with api_proxy(plane, tmp_path) as proxy, serve(kubeconfig=proxy.kubeconfig, state=tmp_path) as service:
        proxy.fault = lambda exchange: (reading.set(), released.wait())
        answer = background.submit(service.submit, RELEASE_1, namespace)
        assert reading.wait(60)

        service.process.terminate()
        eventually(lambda: service.logs("stopping"), "the signal to arrive")
        released.set()

        assert answer.result().json()["decision"] == "block"
        assert service.process.wait(120) == 0
        assert_nothing_is_left(service)
    assert answer.result().json()["id"].encode() in (tmp_path / "history.db").read_bytes()


def test_on_sigterm_a_check_that_outlasts_the_grace_gets_no_answer(background):
    with serve(AGAINST, config={"service": {"shutdownSeconds": 1}}) as service:
        answer = start_endless_render(service, background)

        service.process.terminate()

        with pytest.raises(urllib3.exceptions.HTTPError):
            answer.result()
        assert service.process.wait(120) == 0
        assert_nothing_is_left(service)


@contextlib.contextmanager
def full_disk(service):
    """No file of the service can grow, its log included. Unlike a small mount, this needs no privilege."""
    worker = service.worker_pid
    limits = resource.prlimit(worker, resource.RLIMIT_FSIZE)
    resource.prlimit(worker, resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(worker, resource.RLIMIT_FSIZE, limits)


def test_on_a_full_disk_verdicts_are_right_and_say_that_they_are_unsaved(plane, namespace):
    refused = [config_map(data={"number": 1})]
    with serve(kubeconfig=plane.reader_kubeconfig) as service:
        earlier = service.check(refused, namespace)
        with full_disk(service):
            response = service.submit(refused, namespace)
            assert response.json()["findings"] == earlier["findings"] != []
            assert response.headers["Presync-History"] == "unsaved"
            assert "Content-Location" not in response.headers
            assert service.check(RELEASE_2, namespace)["decision"] == "error"
            assert service.metric("presync_history_writes_total", result="unsaved") == 2
            assert_nothing_is_left(service)

        later = service.check(RELEASE_2, namespace)
        assert later["decision"] == "allow"
        eventually(lambda: service.get("/v1/verdicts").json().get("items") == [later, earlier], "the history")


def test_a_database_outage_changes_no_verdict_and_a_kill_within_it_loses_none(tmp_path):
    with postgres() as database:
        options = {
            "env": {"PRESYNC_DATABASE_URL": database.url()},
            "state": tmp_path,
            "config": {"service": PATIENT},
        }
        with serve(AGAINST, **options) as service:
            before = service.check(RELEASE_2)
            database.stop()

            response = service.submit(RELEASE_2)
            during = response.json()

            assert (during["decision"], during["findings"]) == ("block", before["findings"])
            assert response.headers["Presync-History"] == "spooled"
            assert service.get(f"/verdicts/{during['id']}").status == 200
            assert_problem(service.get(f"/v1/verdicts/{before['id']}"), 503)
            assert service.get("/readyz").json() == {"status": "ok", "history": "down"}
            assert b"does not answer" in service.get("/").data
            assert (service.metric("presync_history_up"), service.metric("presync_history_spooled")) == (0, 1)

        with serve(AGAINST, **options) as restarted:
            database.start()
            eventually(lambda: restarted.metric("presync_history_up"), "the database to be found")
            assert restarted.get("/v1/verdicts").json()["items"] == [during, before]
