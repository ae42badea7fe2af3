"""The verdicts of a whole change, in each form."""

import json
from xml.etree import ElementTree

import pytest

from presync import Change, Failure, Finding, ObjectChange, Ref, Severity, Verdict
from presync.model.verdicts import Verdicts
from presync.report import annotations
from presync.report.markdown import COMMENT_BYTES, markdown_of_all
from tests.support.checks import run_cli
from tests.support.programs import EXAMPLES

WEB = Ref("apps/v1", "Deployment", "prod", "web")
HOSTILE = "a\n::stop-commands::x\r\x1b[0m %0A </details> ``` @team ]]> \x00"


def verdict(app, severity=None, message="it fails", **fields):
    findings = (
        (Finding("immutable-field", severity, WEB, message, location="apps/a b.yaml:7"),) if severity else ()
    )
    plan = (ObjectChange(WEB, "update", (Change("spec.text", "old\n" * 40, f"{message}\n" * 40),), 2),)
    return Verdict(app, findings=findings, plan=plan, **fields)


def test_the_comment_fits_and_gives_its_room_to_every_block_before_any_diff():
    blocked = [verdict(f"bad-{number}", Severity.BLOCK) for number in range(150)]

    comment = markdown_of_all(Verdicts.of([*(verdict(f"app-{number}") for number in range(500)), *blocked]))

    assert COMMENT_BYTES - 1500 < len(comment.encode()) <= COMMENT_BYTES
    assert comment.count("#### block: `immutable-field`") == 150
    assert comment.count("<details") == comment.count("</details>") > 0
    assert "more did not fit" in comment


def test_a_block_outranks_an_error():
    verdicts = Verdicts.of(
        [verdict("a"), Verdict("b", error=Failure("no render")), verdict("c", Severity.BLOCK)]
    )

    assert (verdicts.decision, [each.app for each in verdicts.verdicts]) == ("block", ["c", "b", "a"])


def test_sarif_has_the_place_the_level_and_the_rule():
    verdicts = [verdict("shop", Severity.BLOCK), Verdict("blog", error=Failure("no render", "b.yaml", 3))]

    (run,) = json.loads(annotations.sarif(verdicts))["runs"]

    places = [
        (each["ruleId"], each["level"], each["locations"][0]["physicalLocation"]) for each in run["results"]
    ]
    assert places == [
        (
            "immutable-field",
            "error",
            {"artifactLocation": {"uri": "apps/a%20b.yaml"}, "region": {"startLine": 7}},
        ),
        ("error", "error", {"artifactLocation": {"uri": "b.yaml"}, "region": {"startLine": 3}}),
    ]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == ["error", "immutable-field"]


def test_a_manifests_text_stays_text():
    verdicts = [verdict(HOSTILE, Severity.WARN, HOSTILE)]

    (command,) = annotations.github(verdicts).splitlines()
    (case,) = ElementTree.fromstring(annotations.junit(verdicts)).iter("testcase")

    assert command.startswith("::warning file=apps/a b.yaml,line=7,")
    assert "%250A" in command
    assert "</details>" in case.find("system-out").text


@pytest.mark.parametrize(("flags", "failures"), [([], "0"), (["--fail-on=warn"], "1")])
def test_report_gives_another_form_and_the_same_status(flags, failures):
    saved = json.dumps(Verdicts.of([verdict("shop", Severity.WARN)]).to_json())

    result = run_cli("report", "-", "-o", "junit", *flags, stdin=saved)

    assert (result.exit_code, ElementTree.fromstring(result.stdout).get("failures")) == (
        int(failures),
        failures,
    )


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"verdicts": [1]}'])
def test_report_refuses_anything_else(text):
    result = run_cli("report", "-", stdin=text)

    assert (result.exit_code, "is not the JSON output" in result.output) == (2, True)


def test_check_names_files_from_the_working_directory(monkeypatch):
    monkeypatch.chdir(EXAMPLES)

    result = run_cli(
        "check", "selector-change/release-2", "--against=selector-change/release-1", "-o", "github"
    )

    assert result.output.startswith("::error file=selector-change/release-2/templates/server.yaml,")
