import json
import shlex

import pytest
import yaml

from presync.rules.index import RULES
from tests.support.checks import as_text, found, reasons, run_cli
from tests.support.objects import config_map, deployment, job
from tests.support.programs import EXAMPLES, ROOT

RELEASE_1 = EXAMPLES / "selector-change" / "release-1"
RELEASE_2 = EXAMPLES / "selector-change" / "release-2"


@pytest.fixture
def write(tmp_path):
    def file(name, content):
        path = tmp_path / name
        path.write_text(as_text(content))
        return path

    return file


def verdict_of(*arguments, stdin=None):
    result = run_cli("check", *arguments, "-o", "json", stdin=stdin)
    return result.exit_code, json.loads(result.stdout)


@pytest.mark.parametrize(
    ("chart", "flags", "status", "decision"),
    [
        (RELEASE_2, [f"--against={RELEASE_2}"], 0, "allow"),
        (RELEASE_1, [f"--against={RELEASE_1}"], 0, "warn"),
        (RELEASE_1, [f"--against={RELEASE_1}", "--fail-on=warn"], 1, "warn"),
        (RELEASE_2, [f"--against={RELEASE_1}"], 1, "block"),
        (RELEASE_2, [f"--against={RELEASE_1}", "--apply-mode=server"], 1, "block"),
        (RELEASE_2, [f"--against={RELEASE_1}", "--apply-mode=helm"], 1, "block"),
        (RELEASE_2, [f"--against={RELEASE_2}", "--apply-mode=helm"], 0, "allow"),
        (RELEASE_2, [f"--against={RELEASE_1}", "--set=server.kind=StatefulSet"], 1, "block"),
        (RELEASE_2, [], 2, "error"),
    ],
)
def test_the_exit_status_follows_the_decision(chart, flags, status, decision):
    exit_code, verdict = verdict_of(chart, *flags)
    assert (exit_code, verdict["decision"], verdict["app"]) == (status, decision, "shop")


def test_the_text_shows_the_way_through():
    output = run_cli("check", RELEASE_2, "-n", "prod", "--against", RELEASE_1).stdout
    assert output.startswith("BLOCK shop in prod: 1 block;")
    (command,) = (shlex.split(line) for line in output.splitlines() if line.lstrip().startswith("kubectl"))
    assert {"delete", "--cascade=orphan"} <= set(command)


def test_against_the_same_chart_the_values_are_the_change(write):
    assert verdict_of(RELEASE_2, "--against", RELEASE_2, "--set=image=shop:2")[1]["actions"]["update"] == 3
    earlier = write("values.yaml", "image: shop:2")
    _, verdict = verdict_of(
        RELEASE_2, "--against", RELEASE_2, "--set=image=shop:2", "--against-values", earlier
    )
    assert verdict["decision"] != "error", verdict["error"]
    assert "update" not in verdict["actions"]


@pytest.mark.parametrize(
    "empty", ["apiVersion: v1\nkind: List\nitems: []\n", '{"apiVersion": "v1", "kind": "List", "items": []}']
)
def test_empty_saved_state_is_an_empty_cluster(write, empty):
    _, verdict = verdict_of(RELEASE_1, "--against", write("empty.yaml", empty))
    assert found(verdict, "block") == [("selector-overlap", "shop-server")]
    assert "the saved state is empty" in reasons(verdict)


def test_what_a_failed_export_leaves_is_not_an_empty_cluster(write):
    for blank in (write("snapshot.json", ""), "-"):
        status, verdict = verdict_of(RELEASE_2, "--against", blank, stdin="")
        assert (status, verdict["decision"]) == (2, "error")
        assert "failed export" in verdict["error"]["message"]
    assert verdict_of(RELEASE_2, "--against", "/dev/null")[1]["decision"] == "allow"


def test_objects_saved_from_a_cluster_count_as_live(plane, namespace, write):
    plane.apply([job()], "-n", namespace)
    saved = write("saved.yaml", plane.kubectl("get", "jobs", "-n", namespace, "-oyaml").stdout)
    assert verdict_of("-", "-n", namespace, "--against", saved, stdin=as_text([job()]))[1]["actions"] == {
        "leave": 1
    }
    changed = as_text([job(image="migrate:2")])
    assert found(verdict_of("-", "-n", namespace, "--against", saved, stdin=changed)[1]) == [
        ("immutable-field", "migrate")
    ]
    _, verdict = verdict_of("-", "-n", namespace, "--against", saved, "--apply-mode=server", stdin=changed)
    assert "--show-managed-fields" in verdict["unchecked"][0]["reason"]


@pytest.mark.parametrize(
    ("status", "pruned"), [({"succeeded": 1}, None), ({"ready": 0, "conditions": []}, 1)]
)
def test_a_status_marks_an_object_as_live_unless_it_is_all_zero_values(write, status, pruned):
    saved = write("saved.yaml", [job(status=status)])
    _, verdict = verdict_of(write("new.yaml", [deployment()]), "--against", saved, "--prune")
    assert verdict["actions"].get("prune") == pruned


def test_a_trimmed_live_object_gets_the_defaults_that_the_server_would_show(write):
    written = deployment() | {"kind": "StatefulSet"}
    trimmed = written | {"metadata": {"name": "web", "uid": "1"}}
    _, verdict = verdict_of(write("web.yaml", [written]), "--against", write("saved.yaml", [trimmed]))
    assert verdict["decision"] == "allow"


def test_the_contexts_namespace_is_used_and_commands_name_the_context(plane, namespace, write):
    plane.apply([job()], "-n", namespace)
    kubeconfig = yaml.safe_load(plane.reader_kubeconfig.read_text())
    kubeconfig["contexts"].append(
        {"name": "east", "context": kubeconfig["contexts"][0]["context"] | {"namespace": namespace}}
    )
    path = write("kubeconfig", yaml.safe_dump(kubeconfig))
    _, verdict = verdict_of(
        write("job.yaml", [job(image="migrate:2")]), "--kubeconfig", path, "--context=east"
    )
    assert verdict["namespace"] == namespace
    assert [command[-1] for command in verdict["findings"][0]["remedy"]["commands"]] == ["--context=east"]


def test_broken_yaml_is_an_error_with_its_file_and_line(write):
    broken = write("broken.yaml", "apiVersion: v1\nkind: ConfigMap\n\tdata: {}\n")
    for arguments in ([broken, "--against", RELEASE_1], [RELEASE_1, "--against", broken]):
        status, verdict = verdict_of(*arguments)
        assert (status, verdict["error"]["file"], verdict["error"]["line"]) == (2, str(broken), 3)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["/no/such/path"], "No such file"),
        (["-"], "no Kubernetes objects"),
        ([RELEASE_2, "--helm=/no/such/helm"], "/no/such/helm"),
        ([RELEASE_2, "--config=/no/such/config"], "No such file"),
        ([RELEASE_2, "--rule=nonsense"], "no rule 'nonsense'"),
        ([RELEASE_2, "--kube-version=latest"], "not a Kubernetes version"),
        ([RELEASE_2, "-f", "/no/such/values"], "No such file"),
    ],
)
def test_bad_input_gets_an_error_verdict(write, arguments, said):
    status, verdict = verdict_of(*arguments, "--against", write("saved.yaml", [config_map()]), stdin="")
    assert (status, verdict["decision"]) == (2, "error")
    assert said.lower() in json.dumps(verdict["error"]).lower()


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_explains_itself(rule):
    assert all((RULES[rule].summary, RULES[rule].default, RULES[rule].explanation, RULES[rule].remedy))
    assert RULES[rule].summary in run_cli("explain", rule).stdout
    assert rule in run_cli("explain").stdout


def test_an_unknown_rule_is_bad_usage():
    assert run_cli("explain", "nonsense").exit_code == 2


def test_the_rule_reference_is_current():
    assert (ROOT / "docs" / "rules.md").read_text() == run_cli("explain", "--reference").stdout, (
        "run make docs"
    )
