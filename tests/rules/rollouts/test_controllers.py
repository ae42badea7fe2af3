"""Rollouts that the controller itself does not start."""

import pytest

from tests.rules.rollouts.builders import READY, app, running
from tests.rules.rollouts.verdicts import says, stuck
from tests.support.objects import config_map, with_meta, with_spec, workload


def waiting(reason, field="containerStatuses"):
    return {"phase": "Pending", field: [{"name": "main", "state": {"waiting": {"reason": reason}}}]}


def unready_since(time):
    return {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": time}],
    }


def behind(status, *others, replicas=1, version=2, **fields):
    old = app(kind="StatefulSet", **fields)
    new = app(version, kind="StatefulSet", replicas=replicas, **fields)
    return stuck([new, *others], [old, *running(old, "a", status=status)])


@pytest.mark.parametrize(
    ("status", "warns"),
    [
        (READY, False),
        (waiting("CrashLoopBackOff"), True),
        (waiting("ErrImagePull", "initContainerStatuses"), True),
        (waiting("ContainerCreating"), False),
        ({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}, True),
        (unready_since("2020-01-01T00:00:00Z"), True),
    ],
)
def test_a_stateful_set_waits_for_a_broken_pod(status, warns):
    assert bool(behind(status)) is warns


def test_saved_state_is_not_judged_by_the_clock():
    assert behind(unready_since("2020-01-01T00:00:00Z") | {"phase": "Pending"}) == []


@pytest.mark.parametrize(
    "fields",
    [
        {"podManagementPolicy": "Parallel"},
        {"updateStrategy": {"type": "OnDelete"}},
        {"updateStrategy": {"rollingUpdate": {"partition": 1}}},
        {"version": 1},
        {"replicas": 0},
    ],
)
def test_a_broken_pod_that_nothing_waits_for(fields):
    assert behind(waiting("CrashLoopBackOff"), **fields) == []


def test_the_sync_may_bring_what_the_pod_lacks():
    assert behind(waiting("CreateContainerConfigError"))
    assert behind(waiting("CreateContainerConfigError"), config_map()) == []


def test_deleting_the_pod_is_no_remedy_without_a_new_template():
    [finding] = behind(waiting("CrashLoopBackOff"), version=1, replicas=2)
    assert finding.remedy.after == ()


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        ("Deployment", {"paused": True}),
        ("DaemonSet", {"updateStrategy": {"type": "OnDelete"}}),
        ("StatefulSet", {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}}),
    ],
)
def test_a_hold_counts_only_if_the_manifest_does_not_show_it(kind, setting):
    live = [with_meta(with_spec(app(kind=kind), **setting), uid="1")]
    assert says([app(2, kind=kind)], live).startswith("its new template will")
    assert not says([app(2, kind=kind, **setting)], live)


@pytest.mark.parametrize(("probe", "warns"), [("startup", True), ("readiness", True), ("liveness", False)])
def test_a_probe_that_names_a_port_which_is_gone(probe, warns):
    def web(port, image="web:1"):
        probed = {f"{probe}Probe": {"httpGet": {"port": "http"}}}
        ports = [{"name": port, "containerPort": 80}]
        return workload("web", {"app": "web"}, image=image, ports=ports, container=probed)

    assert ("names the port http" in says([web("web")], [web("http")])) is warns
    assert says([web("http", "web:2")], [web("http")]) == says([web("web", "web:2")], [web("web")]) == ""
