import json
from dataclasses import replace

from markdown_it import MarkdownIt

from presync.model.findings import Change, Disruption, Finding, Occurrence, Remedy, Severity, Unchecked
from presync.model.objects import Ref
from presync.model.verdict import Failure, Override, Verdict
from presync.report.markdown import markdown
from presync.report.text import plain_text
from presync.web.app import create_app
from tests.support.service import TOKEN, open_service

JOB = Ref("batch/v1", "Job", "prod", "migrate")
FINDING = Finding(
    "immutable-field",
    Severity.BLOCK,
    JOB,
    "The API server will refuse this update.",
    "spec.completions",
    Remedy("Delete it.", Disruption.DOWNTIME, (("kubectl", "delete", "job", "a b"),), (("kubectl", "wait"),)),
    (Change("spec.completions", None, 2),),
    ("It is still running.",),
    "job.yaml:3",
)
VERDICT = Verdict(
    "shop",
    "abc123",
    namespace="prod",
    findings=(FINDING,),
    unchecked=(Unchecked(Ref("v1", "Secret", "prod"), "not readable"),),
    actions={"update": 1, "leave": 2},
)


def quoting(text):
    remedy = Remedy(text, commands=(("kubectl", text),))
    finding = replace(FINDING, object=JOB._replace(name=text), message=text, notes=(text,), remedy=remedy)
    finding = replace(finding, changes=(Change(text, text, [text]),), location=text)
    finding = replace(finding, objects=(Occurrence(finding.object, text + "!", text, text),) * 2)
    return replace(VERDICT, app=text, findings=(finding,), unchecked=(Unchecked(None, text),))


def test_each_form_lists_the_objects_of_one_cause():
    objects = [Occurrence(JOB._replace(name=f"job-{n}"), f"fault {n}", "", "job.yaml") for n in range(25)]
    verdict = replace(VERDICT, findings=(replace(FINDING, object=objects[0].object, objects=tuple(objects)),))
    text, comment = plain_text(verdict), markdown(verdict)
    assert "block[immutable-field] Job prod/job-0 and 24 more\n" in text
    assert "  - Job prod/job-19 (job.yaml): fault 19\n  - and 5 more" in text
    assert "* `Job prod/job-19` (`job.yaml`): fault 19\n* and 5 more" in comment
    assert Verdict.from_json(json.loads(json.dumps(verdict.to_json()))) == verdict


def test_the_text_form():
    assert (
        plain_text(VERDICT)
        == """\
BLOCK shop in prod at abc123: 1 block, 1 unchecked; 1 to update, 2 unchanged

block[immutable-field] Job prod/migrate  (job.yaml:3)
  The API server will refuse this update.
    spec.completions: (absent) -> 2
  note: It is still running.
  remedy (downtime): Delete it.
  {
    kubectl delete job 'a b'
  } && {
    # Let the sync go ahead, and run:
    kubectl wait
  }

unchecked
  - Secret in prod: not readable
"""
    )


def test_an_error_shows_its_place():
    failed = Verdict("shop", error=Failure("not valid YAML", "job.yaml", 3))
    assert plain_text(failed) == "ERROR shop\n  job.yaml:3: not valid YAML\n"
    assert "job.yaml:3: not valid YAML" in markdown(failed)


def test_users_text_cannot_steer_a_terminal_or_forge_a_line():
    text = plain_text(quoting("\x1b[2J\rALLOW\nALLOW"))
    assert not {"\x1b", "\r"} & set(text)
    assert not [line for line in text.splitlines() if line.startswith("ALLOW")]


def test_users_text_stays_text_in_markdown():
    hostile = "``` <img src=x> [a](b) ![c](d) **e** | f\n# g"
    html = MarkdownIt("commonmark").enable("table").render(markdown(quoting(hostile)))
    assert not [tag for tag in ("<img", "<a ", "<h1", "<strong>e") if tag in html]
    assert html.count("<td>") == 3


def test_markdown_fits_a_comment_and_counts_what_it_leaves_out():
    many = replace(VERDICT, findings=(replace(FINDING, message="é" * 300),) * 1000)
    text = markdown(many)
    assert 60_000 < len(text.encode()) <= 64_000
    shown = text.count("#### block") + text.count("not readable")
    assert f"**{1001 - shown} more did not fit.**" in text
    assert text.count("```") % 2 == 0


def test_json_reads_back_whole():
    verdict = replace(VERDICT, error=Failure("no", "a.yaml", 1), override=Override("abc123", "incident"))
    assert Verdict.from_json(json.loads(json.dumps(verdict.to_json()))) == verdict


def test_a_gate_holds_blocks_and_errors_unless_told_otherwise():
    failed = Verdict("shop", error=Failure("no"))
    assert (VERDICT.holds(allow_errors=True), failed.holds(), failed.holds(allow_errors=True)) == (
        True,
        True,
        False,
    )
    assert not replace(VERDICT, override=Override("abc123", "incident")).holds()


def test_the_page_lists_the_objects_of_one_cause(tmp_path):
    objects = tuple(Occurrence(JOB._replace(name=name), f"<img {name}>") for name in ("one", "two"))
    verdict = replace(VERDICT, findings=(replace(FINDING, object=objects[0].object, objects=objects),))
    with open_service(tmp_path) as service:
        service.record(verdict, latest=True)
        client = create_app(service).test_client()
        page = client.get(f"/verdicts/{verdict.id}", headers={"Authorization": f"Bearer {TOKEN}"}).text
    assert "Job prod/one and 1 more" in page
    assert "<strong>Job prod/two</strong>" in page
    assert "&lt;img two&gt;" in page
