"""Random Nodes and Pods, of which about half fit."""

import os

from tests.rules.rollouts.builders import HOSTNAME, REQUIRED, ZONE, apart, node, node_terms, spread
from tests.support.objects import manifest, pod_spec

SEEDS = range(int(os.environ.get("PRESYNC_TEST_SCHEDULER_SEEDS", "1")))
PODS = 25

_APPS = ("red", "blue")
_GPU = "example.com/gpu"
_EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")


def nodes(chance):
    for name in "abcd":
        labels = {"cores": chance.choice("248"), "pool": chance.choice(_APPS)}
        labels |= {ZONE: chance.choice("xy")} if chance.random() < 0.8 else {}
        taint = {"key": "team", "value": chance.choice(_APPS), "effect": chance.choice(_EFFECTS)}
        spec = {"taints": [taint]} if name != "a" and chance.random() < 0.5 else {}
        spec |= {"unschedulable": True} if name != "a" and chance.random() < 0.15 else {}
        has = {_GPU: chance.choice("02"), "pods": chance.choice(("3", "30", "30"))}
        yield node(name, chance.choice(("1", "2", "3500m")), labels, has, **spec)


def pod(chance, name):
    spec = pod_spec(container={"resources": _resources(chance)})
    for part in chance.sample(_PARTS, chance.randint(1, 3)):
        for field, value in part(chance, spec).items():
            spec[field] = spec.get(field, {}) | value if field == "affinity" else value
    return manifest("v1", "Pod", name, metadata={"labels": {"app": chance.choice(_APPS)}}, spec=spec)


def _resources(chance):
    if chance.random() < 0.1:
        return {"limits": {_GPU: chance.choice("12")}}
    name, amounts = chance.choice((("cpu", ("100m", "0.5", "1", "2001m")), ("memory", ("1G", "1Gi", "4Gi"))))
    return {chance.choice(("requests", "limits")): {name: chance.choice(amounts)}}


def _init_containers(chance, spec):
    return {
        "initContainers": [
            {"name": f"init-{index}", "image": "init:1", "resources": _resources(chance)}
            | chance.choice(({}, {"restartPolicy": "Always"}))
            for index in range(chance.randint(1, 2))
        ]
    }


def _node_selector(chance, spec):
    return {"nodeSelector": chance.choice(({"pool": chance.choice(_APPS)}, {ZONE: chance.choice("xyz")}))}


def _node_affinity(chance, spec):
    choices = (
        node_terms(ZONE, chance.choice(("In", "NotIn")), chance.choice("xy")),
        node_terms(ZONE, chance.choice(("Exists", "DoesNotExist"))),
        node_terms("cores", chance.choice(("Gt", "Lt")), "4"),
        {
            "nodeSelectorTerms": [
                {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}
            ]
        },
    )
    terms = [each["nodeSelectorTerms"][0] for each in chance.sample(choices, chance.randint(1, 2))]
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


def _tolerations(chance, spec):
    choices = (
        {"operator": "Exists"},
        {"key": "team", "operator": "Exists", "effect": chance.choice(_EFFECTS)},
        {"key": "team", "value": chance.choice(_APPS)},
    )
    return {"tolerations": [chance.choice(choices)]}


def _host_port(chance, spec):
    port = {"containerPort": 80, "protocol": chance.choice(("TCP", "TCP", "UDP"))}
    on_host = chance.random() < 0.3
    if not on_host:
        port |= {"hostPort": 80, "hostIP": chance.choice(("", "127.0.0.1", "127.0.0.2"))}
    return {"hostNetwork": on_host, "containers": [spec["containers"][0] | {"ports": [port]}]}


def _anti_affinity(chance, spec):
    return apart(chance.choice(_APPS), chance.choice((HOSTNAME, ZONE)))


def _spread(chance, spec):
    options = ({}, {"minDomains": 3}, {"nodeTaintsPolicy": "Honor"}, {"nodeAffinityPolicy": "Ignore"})
    return spread(chance.choice((HOSTNAME, ZONE)), chance.choice(_APPS), **chance.choice(options))


_PARTS = (_init_containers, _node_selector, _node_affinity, _tolerations, _host_port, _anti_affinity, _spread)
