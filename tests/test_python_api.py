"""One import is enough to run a check."""

import json
import re
import subprocess
import sys

import pytest

import presync
from tests.support.checks import as_text
from tests.support.objects import job
from tests.support.programs import ROOT

PAGE = (ROOT / "docs" / "python.md").read_text()


def test_the_manuals_example_prints_what_the_manual_says():
    program, output = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)

    done = subprocess.run(
        [sys.executable, "-Werror", "-c", program], cwd=ROOT, capture_output=True, text=True
    )

    assert (done.stdout, done.stderr) == (output, "")


@pytest.mark.parametrize("name", presync.__all__)
def test_each_promised_name_is_there_and_in_the_manual(name):
    assert getattr(presync, name).__name__ == name
    assert re.search(rf"[`.]{name}\b", PAGE)


@pytest.mark.parametrize("form", [list, lambda objects: as_text(objects).encode()], ids=["dicts", "bytes"])
def test_objects_need_no_file(form):
    verdict = presync.check(form([job(image="migrate:2")]), against=[form([job()])])

    assert [finding.rule for finding in verdict.findings] == ["immutable-field"]
    assert presync.Verdict.from_json(json.loads(json.dumps(verdict.to_json()))) == verdict


def test_a_cluster_is_read_by_its_kubeconfig(plane, namespace):
    plane.apply([job()], "-n", namespace)

    verdict = presync.check([job(image="migrate:2")], namespace=namespace, kubeconfig=plane.reader_kubeconfig)

    assert verdict.decision == "block"


def test_a_failure_is_a_verdict(tmp_path):
    verdict = presync.check(tmp_path / "absent.yaml", against="/dev/null")

    assert (verdict.app, verdict.decision, verdict.holds()) == ("absent", "error", True)
    assert "No such file" in verdict.error.message


def test_an_empty_list_of_saved_state_never_means_the_live_cluster():
    assert "names no saved state" in presync.check([job()], against=[]).error.message


def test_one_value_stands_for_a_list_of_one():
    verdict = presync.check(
        [job(image="migrate:2")], against=as_text([job()]).encode(), rules="immutable-field"
    )

    assert (verdict.decision, verdict.schema_version) == ("block", 1)


def test_an_argument_of_the_wrong_type_raises():
    with pytest.raises(TypeError, match="source must be"):
        presync.check(None)
