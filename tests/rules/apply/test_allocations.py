"""`allocation-conflict`, beside what the real API server answers."""

from itertools import count

import pytest

from presync import ApplyOptions, Config, check
from tests.support.checks import found, online
from tests.support.objects import manifest, service
from tests.support.plane import control_plane

CONFLICT = "allocation-conflict"
_numbers = count(1)


@pytest.fixture(scope="module")
def plane():
    """Node ports and the default PriorityClass are the whole cluster's, so these tests share none."""
    with control_plane(controllers=False) as started:
        yield started


def exposed(name, port, protocol="TCP", **spec):
    ports = [{"port": 80, "nodePort": port, "protocol": protocol}]
    return service(name, {"app": "web"}, **{"type": "NodePort", "ports": ports} | spec)


def on_both_protocols(node_port, udp):
    ports = [
        {"name": "tcp", "port": 53, "nodePort": node_port},
        {"name": "udp", "port": udp, "nodePort": node_port, "protocol": "UDP"},
    ]
    return service("a", {"app": "web"}, type="NodePort", ports=ports)


def pinned(name, address):
    return service(name, {"app": "web"}, clusterIP=address)


def health_checked(name, port):
    return service(
        name, {"app": "web"}, type="LoadBalancer", externalTrafficPolicy="Local", healthCheckNodePort=port
    )


def default_class(name):
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=1, globalDefault=True)


#: Given a free port and address: another namespace's objects, the app's live ones, and its render.
CASES = {
    "a free port": lambda port, ip: ([], [], [exposed("a", port)]),
    "its own port": lambda port, ip: (
        [],
        [exposed("a", port)],
        [exposed("a", port, sessionAffinity="ClientIP")],
    ),
    "one port for two protocols": lambda port, ip: ([], [], [on_both_protocols(port, 53)]),
    "one port for two numbers": lambda port, ip: ([], [], [on_both_protocols(port, 54)]),
    "one port for two numbers, later": lambda port, ip: (
        [],
        [service("a", {"app": "web"})],
        [on_both_protocols(port, 54)],
    ),
    "its own port for its health check": lambda port, ip: (
        [],
        [],
        [exposed("a", port, type="LoadBalancer", externalTrafficPolicy="Local", healthCheckNodePort=port)],
    ),
    "a taken port": lambda port, ip: ([exposed("b", port)], [], [exposed("a", port)]),
    "a port taken for TCP": lambda port, ip: ([exposed("b", port)], [], [exposed("a", port, "UDP")]),
    "an update to a taken port": lambda port, ip: (
        [exposed("b", port)],
        [exposed("a", port + 1)],
        [exposed("a", port)],
    ),
    "a health check's port": lambda port, ip: ([health_checked("b", port)], [], [exposed("a", port)]),
    "a port for a health check": lambda port, ip: ([exposed("b", port)], [], [health_checked("a", port)]),
    "one port twice in a sync": lambda port, ip: ([], [], [exposed("b", port), exposed("a", port)]),
    "a port below the range": lambda port, ip: ([], [], [exposed("a", 8080)]),
    "a port above the range": lambda port, ip: ([], [], [exposed("a", 32768)]),
    "a free address": lambda port, ip: ([], [], [pinned("a", ip)]),
    "no address": lambda port, ip: ([pinned("b", "None")], [], [pinned("a", "None")]),
    "a taken address": lambda port, ip: ([pinned("b", ip)], [], [pinned("a", ip)]),
    "an address out of range": lambda port, ip: ([], [], [pinned("a", "10.97.0.1")]),
    "the network's address": lambda port, ip: ([], [], [pinned("a", "10.96.0.0")]),
    "the broadcast address": lambda port, ip: ([], [], [pinned("a", "10.96.255.255")]),
    "a second default class": lambda port, ip: ([default_class("b")], [], [default_class("a")]),
}


@pytest.mark.parametrize("case", CASES)
def test_it_blocks_what_the_server_refuses(plane, namespace, case):
    number = next(_numbers)
    theirs, live, desired = CASES[case](30000 + 2 * number, f"10.96.0.{100 + number}")
    for objects, where in ((theirs, plane.new_namespace()), (live, namespace)):
        if objects:
            plane.apply(objects, "-n", where)

    verdict = online(plane, desired, namespace)

    refused = plane.apply(desired, "-n", namespace, check=False).returncode != 0
    assert found(verdict) == [(CONFLICT, "a")] * refused
    assert (verdict["decision"], verdict["unchecked"]) == ("block" if refused else "allow", [])


@pytest.mark.parametrize(("mode", "severity"), [("helm", "block"), ("client", "warn")])
def test_a_renamed_service_that_keeps_its_port(mode, severity):
    options = ApplyOptions(apply_mode=mode, prune=True)

    verdict = check([exposed("new", 30080)], against=[[exposed("old", 30080)]], apply=options)

    assert [(each.rule, each.severity) for each in verdict.findings] == [(CONFLICT, severity)]
    assert "in the next" in verdict.findings[0].remedy.summary


def test_another_range_is_configured_or_shows_in_the_live_ports():
    desired, wider = [exposed("a", 8080)], Config.model_validate({"state": {"nodePortRange": "80-32767"}})

    def judged(*live, config=None):
        verdict = check(desired, against=[list(live)], config=config)
        return verdict.decision, len(verdict.findings)

    assert judged() == ("block", 1)
    assert judged(config=wider) == judged(exposed("b", 443)) == ("allow", 0)
    assert judged(exposed("b", 9000)) == ("warn", 0)
