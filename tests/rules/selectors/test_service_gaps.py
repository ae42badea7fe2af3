"""A Service that drops its running Pods before the new ones are Ready."""

import pytest

from presync.model.objects import dig
from tests.support.apps import HTTP, from_cluster, owned_by, summary
from tests.support.checks import found, offline, online
from tests.support.kubelet import kubelet
from tests.support.objects import pod, service, with_spec, workload
from tests.support.programs import eventually

SHOP = {"app": "shop"}
OLD, NEW = (SHOP | {"chart": version} for version in ("shop-1", "shop-2"))
MOVED = HTTP | {"containerPort": 9090}


def release(labels=OLD, selects=None, port=HTTP, target="http", **spec):
    return [workload("web", SHOP, labels, ports=[port], **spec), service("web", selects or labels, target)]


def severities(desired, live):
    return [severity for severity, _, _ in summary(offline(desired, live, rules=["service-loses-pods"]))]


@pytest.mark.parametrize(
    ("spec", "severity"),
    [
        ({}, "warn"),
        ({"kind": "DaemonSet"}, "warn"),
        ({"kind": "StatefulSet", "replicas": 3}, "warn"),
        ({"kind": "StatefulSet", "replicas": 1}, "note"),
        ({"strategy": {"type": "Recreate"}}, "note"),
        ({"kind": "StatefulSet", "updateStrategy": {"type": "OnDelete"}}, "block"),
        ({"paused": True}, "block"),
    ],
)
def test_a_selector_that_follows_the_release_weighs_by_how_the_pods_are_replaced(spec, severity):
    assert severities(release(NEW, **spec), release(**spec)) == [severity]
    assert severities(release(NEW, SHOP, **spec), release(**spec)) == []


def test_services_that_drop_one_workload_share_a_finding():
    old, new = ([service("peers", labels, clusterIP="None"), *release(labels)] for labels in (OLD, NEW))
    (finding,) = offline(new, old, rules=["service-loses-pods"]).findings
    assert [each.object.name for each in finding.objects] == ["web", "peers"]
    assert finding.remedy.summary.startswith("Leave chart out of")


def test_a_switch_to_pods_that_already_run_has_no_gap():
    blue, green = (workload(name, SHOP | {"colour": name}) for name in ("blue", "green"))
    before, after = (service("web", {"colour": name}) for name in ("blue", "green"))
    assert severities([blue, green, after], [blue, green, before]) == []


def test_the_running_pods_count_before_their_template():
    def with_pod(labels, ready="True"):
        status = {"status": {"conditions": [{"type": "Ready", "status": ready}]}}
        return [*release(), from_cluster(owned_by(release()[0], pod("web-1", labels))) | status]

    narrower = release(OLD | {"tier": "web"})
    assert severities(narrower, with_pod(OLD)) == ["warn"]
    assert severities(narrower, with_pod(OLD | {"tier": "web"})) == []
    assert severities(narrower, with_pod(OLD, ready="False")) == []


def test_a_target_port_must_be_on_the_old_pods_and_on_the_new():
    numbered = release(target=8080)
    assert severities(release(port=MOVED, target=9090), numbered) == ["warn"]
    assert severities(release(port=MOVED, target=8080), numbered) == ["warn"]
    assert severities(release(target=9090), numbered) == ["warn"]
    assert severities(release(port=MOVED), numbered) == []
    assert severities(release(port=MOVED), release()) == []
    assert severities(numbered, release(target=80)) == []
    assert severities([workload("web", SHOP, OLD), numbered[1]], numbered) == []


@pytest.mark.parametrize("selects", [SHOP, NEW])
def test_a_new_port_is_told_of_before_the_remedy_for_a_new_selector_has_run(selects):
    def app(port):
        return [workload("web", NEW, ports=[port]), service("web", selects, port["name"])]

    assert severities(app(HTTP | {"name": "api"}), release(selects=SHOP)) == ["warn"]
    assert severities(app(HTTP), release(selects=SHOP)) == []


def test_one_port_of_several_is_judged_alone():
    def app(container_port, target):
        ports = [{"name": "http", "port": 80, "targetPort": "http"}]
        ports.append({"name": "metrics", "port": 81, "targetPort": target})
        declared = [HTTP, {"name": container_port, "containerPort": 9090}]
        return [workload("web", SHOP, ports=declared), with_spec(service("web", SHOP), ports=ports)]

    assert severities(app("stats", "metrics"), app("metrics", "metrics")) == ["warn"]
    assert severities(app("stats", "stats"), app("metrics", "metrics")) == ["note"]


@pytest.mark.parametrize(
    ("harmful", "mended"),
    [
        (release(NEW), release(NEW, SHOP)),
        (release(port=HTTP | {"name": "web"}, target="web"), release(port=MOVED)),
    ],
    ids=["selector", "port"],
)
def test_the_real_endpoints_empty_unless_the_remedy_is_followed(plane, harmful, mended):
    def upgrade(app):
        """The findings, and whether an endpoint with a port is Ready while the new Pod is not."""
        namespace = plane.new_namespace()

        def slices():
            return plane.client.get(f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices")[
                "items"
            ]

        def endpoints():
            return [(each["ports"], endpoint) for each in slices() for endpoint in each["endpoints"] or ()]

        def is_up():
            return any(ports and dig(endpoint, "conditions", "ready") for ports, endpoint in endpoints())

        plane.apply(release(), "-n", namespace)
        with kubelet(plane, namespace):
            eventually(is_up, "a Ready endpoint")
        findings = found(online(plane, app, namespace))
        plane.apply(app, "-n", namespace)
        return findings, is_up, namespace

    findings, is_up, _ = upgrade(harmful)
    assert findings == [("service-loses-pods", "web")]
    eventually(lambda: not is_up(), "the Service to lose its endpoints")

    findings, is_up, namespace = upgrade(mended)
    eventually(
        lambda: len(plane.client.get(f"/api/v1/namespaces/{namespace}/pods")["items"]) == 2, "a new Pod"
    )
    assert (findings, is_up()) == ([], True)


def test_a_port_that_changes_its_protocol_loses_a_named_target():
    web, front = release()
    port, udp = front["spec"]["ports"][0] | {"name": "http"}, {"protocol": "UDP"}
    live = [web, with_spec(front, ports=[port])]

    assert severities([web, with_spec(front, ports=[port | udp])], live) == ["warn"]
    assert severities([release(port=HTTP | udp)[0], with_spec(front, ports=[port | udp])], live) == []
