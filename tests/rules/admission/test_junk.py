"""The server does not validate a Rollout's template, and no value in it crashes the rules."""

from presync.model.paths import replaced
from tests.support.admission import cpu_workload, limit_range, quota, service_account, with_pod_spec
from tests.support.checks import saved
from tests.support.junk import paths, run_rules
from tests.support.objects import manifest

POD_FIELDS = {
    "serviceAccountName": "app",
    "priorityClassName": "high",
    "runtimeClassName": "kata",
    "volumes": [{"name": "keys", "secret": {"secretName": "keys"}}],
}
SCOPE = {"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}
CONSULTED = [
    quota({"cpu": 1}, scopes=["NotTerminating"], scopeSelector={"matchExpressions": [SCOPE]}),
    limit_range(max={"cpu": 1}, maxLimitRequestRatio={"cpu": 9}),
    service_account(imagePullSecrets=[{"name": "pull"}]),
    manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=1, globalDefault=True),
    manifest("node.k8s.io/v1", "RuntimeClass", "kata", handler="kata", overhead={"podFixed": {"cpu": "1m"}}),
]


def test_junk_in_any_field_of_a_rollout():
    state = saved([*CONSULTED, cpu_workload("100m", kind="Rollout")])
    strategy = {"canary": {"maxSurge": "50%"}}
    rollout = with_pod_spec(cpu_workload("200m", kind="Rollout", strategy=strategy), **POD_FIELDS)
    for path in paths(rollout["spec"], ("spec",)):
        for junk in (None, -1, "²%", [[]]):
            assert run_rules([replaced(rollout, path, junk)], state, ["admission-denied", "pods-refused"])
