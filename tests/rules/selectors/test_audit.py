import json

from tests.support.apps import of_release
from tests.support.checks import as_text, found, run_cli
from tests.support.objects import budget, service, workload

TIER = {"tier": "web"}
OVERLAPPING = [
    *of_release(
        "shop", workload("shop", TIER, TIER | {"app": "shop"}), service("web", TIER), budget("web", TIER)
    ),
    *of_release("billing", workload("billing", TIER | {"app": "billing"})),
]
FINDINGS = [("selector-overlap", "shop"), ("service-overlap", "web"), ("budget-overlap", "web")]


def audit(*arguments):
    result = run_cli("audit", "--output=json", *arguments)
    return result.exit_code, json.loads(result.stdout)


def test_overlaps_in_saved_state_are_warnings_that_can_fail_a_job(tmp_path):
    state = tmp_path / "state.yaml"
    state.write_text(as_text(OVERLAPPING))
    status, verdict = audit("--against", state)
    assert (status, verdict["decision"], found(verdict)) == (0, "warn", FINDINGS)
    assert audit("--against", state, "--fail-on=warn")[0] == 1


def test_a_cluster_and_a_snapshot_of_part_of_it_give_the_same_findings(plane, namespace, tmp_path):
    plane.apply(OVERLAPPING, "-n", namespace)
    cluster = f"--kubeconfig={plane.reader_kubeconfig}"
    assert found(audit(cluster, "-n", namespace)[1]) == FINDINGS
    assert audit(cluster, "-n", plane.new_namespace())[1]["decision"] == "allow"
    everywhere = audit(cluster)[1]["findings"]
    assert sum(finding["object"]["namespace"] == namespace for finding in everywhere) == len(FINDINGS)
    (tmp_path / "state.json").write_text(run_cli("snapshot", cluster, "-n", namespace).stdout)
    assert found(audit("--against", tmp_path / "state.json")[1]) == FINDINGS


def test_a_state_that_cannot_be_read_is_an_error(tmp_path):
    status, verdict = audit("--against", tmp_path / "missing.yaml")
    assert (status, verdict["decision"]) == (2, "error")
