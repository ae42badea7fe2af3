"""With a faulty API server the verdict is the right one or `error`, and never `allow`.

The right verdict here is `block`, and only the last page of one list shows why.
"""

import json
import threading

import pytest

from tests.support.objects import config_map, deployment
from tests.support.programs import free_port
from tests.support.proxies import api_proxy
from tests.support.service import serve
from tests.web.samples import narrowed_deployment, severities

REFUSED = [narrowed_deployment("z-last", tier="front")]


@pytest.fixture(scope="module")
def crowded(plane):
    namespace = plane.new_namespace()
    plane.apply([deployment(name) for name in ("a", "b", "c", "d", "z-last")], "-n", namespace)
    return namespace


@pytest.fixture(scope="module")
def shared_proxy(plane, tmp_path_factory):
    with api_proxy(plane, tmp_path_factory.mktemp("proxy")) as started:
        yield started


@pytest.fixture(scope="module")
def service(shared_proxy):
    kubeconfig = shared_proxy.kubeconfig
    closed = kubeconfig.with_name("closed.kubeconfig")
    closed.write_text(kubeconfig.read_text().replace(f":{shared_proxy.server_address[1]}", f":{free_port()}"))
    hasty = {"state": {"pageSize": 2}, "clusters": [{"name": "down", "kubeconfig": str(closed)}]}
    with serve(config=hasty, kubeconfig=kubeconfig) as served:
        yield served


@pytest.fixture
def proxy(shared_proxy, service, crowded):
    yield shared_proxy
    shared_proxy.fault = lambda exchange: None
    assert severities(service.check(REFUSED, crowded)) == [("immutable-field", "block")]


def on(part, action, times=None):
    """A fault that hits the requests whose path holds `part`: all, or only the first `times`."""
    hits = []

    def fault(exchange):
        if part in exchange.path and (times is None or len(hits) < times):
            hits.append(exchange.path)
            action(exchange)

    fault.hits = hits
    return fault


def cut_short(exchange):
    status, body, headers = exchange.upstream()
    exchange.reply(status, body, headers, cut_after=len(body) // 2)


FAULTS = {
    "hangs up": lambda exchange: exchange.hang_up(),
    "cuts the answer short": cut_short,
    "fails": lambda exchange: exchange.refuse(500, "InternalError"),
    "throttles": lambda exchange: exchange.refuse(429, "TooManyRequests", **{"Retry-After": "0"}),
    "rejects the token": lambda exchange: exchange.refuse(401, "Unauthorized"),
    "is a gateway's page": lambda exchange: exchange.reply(
        200, b"<h1>Hello</h1>", {"Content-Type": "text/html"}
    ),
    "is a gateway's 404": lambda exchange: exchange.reply(404, b"no route", {"Content-Type": "text/plain"}),
    "is empty": lambda exchange: exchange.reply(200, b"{}", {"Content-Type": "application/json"}),
}


def test_a_cluster_that_is_down_gives_error_and_leaves_the_service_ready(service):
    verdict = service.check([config_map()], cluster="down")

    assert verdict["decision"] == "error"
    assert "cannot reach" in verdict["error"]["message"]
    assert service.get("/readyz").status == 200


@pytest.mark.parametrize("part", ["/", "/deployments", "continue="], ids=["all", "one kind", "a later page"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_read_that_keeps_failing_gives_error(service, proxy, crowded, fault, part):
    proxy.fault = on(part, FAULTS[fault])

    verdict = service.check([deployment("z-last", image="web:2")], crowded)

    assert verdict["decision"] == "error"
    assert "bug in presync" not in verdict["error"]["message"]


def test_a_list_that_keeps_failing_hides_no_block_that_a_get_shows(service, proxy, crowded):
    proxy.fault = on("continue=", FAULTS["fails"])

    verdict = service.check(REFUSED, crowded)

    assert severities(verdict) == [("immutable-field", "block")]
    assert any(entry["warns"] and "500" in entry["reason"] for entry in verdict["unchecked"])


@pytest.mark.parametrize("fault", ["hangs up", "fails", "throttles"])
def test_a_read_that_fails_once_is_tried_again(service, proxy, crowded, fault):
    proxy.fault = on("continue=", FAULTS[fault], times=1)

    assert service.check(REFUSED, crowded)["decision"] == "block"
    assert proxy.fault.hits


def test_an_expired_page_token_starts_the_list_again(service, proxy, crowded):
    proxy.fault = on("continue=", lambda exchange: exchange.refuse(410, "Expired"), times=1)
    assert service.check(REFUSED, crowded)["decision"] == "block"

    proxy.fault = on("continue=", lambda exchange: exchange.refuse(410, "Expired"))
    assert "expired" in service.check([deployment("z-last")], crowded)["error"]["message"]


def test_a_group_whose_discovery_is_stale_is_not_taken_for_empty(service, proxy, crowded):
    def without_apps(exchange):
        if exchange.path == "/apis":
            status, body, headers = exchange.upstream()
            document = json.loads(body)
            for group in document["items"]:
                if group["metadata"]["name"] == "apps":
                    group["versions"] = [{"version": "v1", "freshness": "Stale"}]
            exchange.reply(status, json.dumps(document).encode(), headers)

    proxy.fault = without_apps

    assert service.check(REFUSED, crowded)["decision"] != "allow"


def test_a_server_that_never_answers_gives_error(shared_proxy, proxy, crowded):
    released = threading.Event()
    proxy.fault = on("continue=", lambda exchange: released.wait())
    try:
        with serve(
            config={"state": {"pageSize": 2, "timeoutSeconds": 1}}, kubeconfig=proxy.kubeconfig
        ) as hasty:
            assert "timed out" in hasty.check(REFUSED, crowded)["error"]["message"]
    finally:
        released.set()


def test_one_slow_check_holds_up_no_other(service, proxy, crowded):
    waiting, released, verdicts = threading.Event(), threading.Event(), []
    proxy.fault = on("/version", lambda exchange: (waiting.set(), released.wait()), times=1)
    slow = threading.Thread(target=lambda: verdicts.append(service.check(REFUSED, crowded)))
    slow.start()
    try:
        assert waiting.wait(60)
        assert service.check(REFUSED, crowded)["decision"] == "block"
        assert slow.is_alive()
    finally:
        released.set()
        slow.join()
    assert verdicts[0]["decision"] == "block"
