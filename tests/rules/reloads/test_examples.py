import json

import pytest

from tests.support.checks import run_cli
from tests.support.programs import EXAMPLES

FAULTY, FIXED, CLUSTER = (EXAMPLES / "reloader" / name for name in ("faulty", "fixed", "cluster.yaml"))


def check(chart, *against, flags=()):
    states = [f"--against={path}" for path in against]
    verdict = json.loads(run_cli("check", chart, "-n", "prod", "-o", "json", *states, *flags).stdout)
    assert verdict["decision"] != "error", verdict["error"]
    return verdict["decision"], {finding["rule"] for finding in verdict["findings"]}


def test_the_faulty_chart_turns_reloads_off():
    assert check(FAULTY, FIXED, CLUSTER) == (
        "warn",
        {"reloader-coverage-lost", "reloader-misplaced", "reloader-unknown-annotation"},
    )


def test_a_config_change_arrives_only_with_the_fixed_chart():
    flags = ["--set=logLevel=debug"]
    assert "config-change-no-restart" in check(FAULTY, FAULTY, CLUSTER, flags=flags)[1]
    assert check(FIXED, FIXED, CLUSTER, flags=flags) == ("allow", set())


@pytest.mark.parametrize("against", [(CLUSTER,), (FAULTY, CLUSTER), (FAULTY,), (FIXED,)])
def test_the_fixed_chart_raises_no_warning(against):
    assert check(FIXED, *against)[0] == "allow"


def test_a_value_that_differs_at_each_render_is_no_config_change(tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: billing\nversion: 1.0.0\n")
    (tmp_path / "values.yaml").write_text("logLevel: info\nreloader: {enabled: false}\n")
    for template in (FIXED / "templates").iterdir():
        (tmp_path / "templates" / template.name).write_text(template.read_text())
    with (tmp_path / "templates" / "configmap.yaml").open("a") as template:
        template.write("  SALT: {{ randAlpha 16 | quote }}\n")
    assert "config-change-no-restart" not in check(tmp_path, tmp_path)[1]
