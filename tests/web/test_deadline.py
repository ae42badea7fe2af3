"""`checkSeconds` ends a verdict whatever holds it up, and one that is held up delays no other."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import presync
from presync import deadline, pipeline
from presync.config.clusters import ClusterSettings, StateSettings
from presync.config.root import Config
from presync.errors import DeadlineError
from presync.model.kinds import CONFIG_MAP
from presync.model.verdict import Verdict
from presync.state.base import Query
from presync.state.live import Cluster
from tests.support.objects import config_map, deployment
from tests.support.programs import eventually
from tests.support.proxies import api_proxy
from tests.support.service import pack, serve
from tests.web.samples import ENDLESS_TEMPLATE, chart, narrowed_deployment

#: Every other limit is far off, so only the deadline can end these checks.
HASTY = {"checkSeconds": 2, "state": {"timeoutSeconds": 3600}, "render": {"timeoutSeconds": 3600}}
LATE = "the check took more than 2 s (checkSeconds)"

STALLS = {
    "silence": lambda exchange: (exchange.hang_up(), exchange.rfile.read()),
    "slow headers": lambda exchange: exchange.trickle(b"HTTP/1.1 200 OK\r\nWarning: "),
    "slow body": lambda exchange: exchange.trickle(),
    "a long pause": lambda exchange: exchange.refuse(429, "TooManyRequests", **{"Retry-After": "600"}),
}


@pytest.fixture
def proxy(plane, tmp_path):
    with api_proxy(plane, tmp_path) as started:
        yield started


def stall(proxy, part, how="slow body"):
    """Returns the requests that are being stalled. One leaves once its client has hung up."""
    open_now = []

    def fault(exchange):
        if part in exchange.path:
            open_now.append(exchange)
            STALLS[how](exchange)
            open_now.remove(exchange)

    proxy.fault = fault
    return open_now


def check(proxy, objects, namespace):
    config = Config.model_validate(HASTY)
    return presync.check(objects, namespace=namespace, kubeconfig=proxy.kubeconfig, config=config)


@pytest.mark.parametrize(("part", "how"), [("/", "slow body"), *(("/configmaps", how) for how in STALLS)])
def test_a_stalled_read_is_cancelled_and_the_verdict_is_error(proxy, namespace, part, how):
    open_now = stall(proxy, part, how)

    verdict = check(proxy, [config_map()], namespace)

    assert (verdict.decision, verdict.error.message) == ("error", LATE)
    eventually(lambda: not open_now, "presync to hang up")


def test_a_block_that_is_known_by_the_deadline_stands(plane, proxy, namespace):
    plane.apply([deployment("web")], "-n", namespace)
    narrowed = [narrowed_deployment("web", tier="front")]
    # A first check loads the tables, which on a busy machine would use up the deadline.
    assert presync.check(narrowed, namespace=namespace, kubeconfig=proxy.kubeconfig).decision == "block"
    stall(proxy, "/services")

    verdict = check(proxy, narrowed, namespace)

    assert verdict.decision == "block"
    assert any(LATE in entry.reason for entry in verdict.unchecked)


def test_a_render_is_stopped_at_the_deadline(plane):
    with serve(config=HASTY, kubeconfig=plane.reader_kubeconfig) as service:
        verdict = service.check(pack(chart(ENDLESS_TEMPLATE)))

        assert verdict["error"]["message"] == LATE
        eventually(lambda: not any((service.directory / "tmp").iterdir()), "the sandbox to go")


def test_the_stalled_reads_of_one_verdict_hold_up_no_other(proxy, namespace):
    cluster = Cluster(ClusterSettings(name="test", kubeconfig=proxy.kubeconfig), StateSettings())
    released, waiting = threading.Event(), []
    proxy.fault = lambda exchange: "/stalled/" in exchange.path and (waiting.append(1), released.wait())
    try:
        cluster.read().prefetch(Query(CONFIG_MAP, "stalled", f"c{index}") for index in range(50))
        eventually(lambda: len(waiting) >= 12, "every reader of the first verdict to wait")
        with deadline.within(15):
            assert cluster.read().find(Query(CONFIG_MAP, namespace)) == []
    finally:
        released.set()


def test_a_silent_cluster_keeps_only_one_check_waiting(plane, proxy, namespace):
    silent = {"name": "silent", "kubeconfig": str(proxy.kubeconfig)}
    config = {"service": {"maxChecks": 3}, "state": {"timeoutSeconds": 4}, "clusters": [silent]}
    stall(proxy, "/")
    with ThreadPoolExecutor(3) as pool, serve(config=config, kubeconfig=plane.reader_kubeconfig) as service:
        checks = [pool.submit(service.check, [config_map()], cluster="silent") for _ in range(3)]

        eventually(lambda: sum(each.done() for each in checks) == 2, "two checks to give up")

        assert all("answered no check" in each.result()["error"]["message"] for each in checks if each.done())
        assert service.check([config_map()], namespace)["decision"] == "allow"
        assert not all(each.done() for each in checks)
        service.process.kill()


def test_a_read_that_one_verdict_gave_up_is_made_again_for_the_next(proxy, namespace):
    state = Cluster(ClusterSettings(name="test", kubeconfig=proxy.kubeconfig), StateSettings()).read()
    assert state.catalog
    stall(proxy, "/configmaps")
    with deadline.within(0.3), pytest.raises(DeadlineError):
        state.find(Query(CONFIG_MAP, namespace))

    proxy.fault = lambda exchange: None

    assert state.find(Query(CONFIG_MAP, namespace)) == []


def test_a_gates_earlier_deadline_wins_and_a_swallowed_miss_still_counts():
    with deadline.within(0.01, "gateSeconds"), ThreadPoolExecutor() as threads:
        assert pipeline.unless_late(Verdict("shop")).decision == "allow"
        with deadline.within(3600):
            assert deadline.Executor(threads, 1).submit(deadline.sleep, 3600).exception()

        assert "gateSeconds" in pipeline.unless_late(Verdict("shop")).error.message
