import pytest

from presync.config.root import Config, load_config
from presync.errors import ConfigError
from presync.pipeline.policy import require_known_rules
from tests.support.apps import summary
from tests.support.checks import offline
from tests.support.objects import annotated, job
from tests.support.programs import ROOT

CHANGED = job(image="migrate:2")
WAIVER = {"rule": "immutable-field", "reason": "deleted by hand first", "expires": "2999-01-01"}


def judged(config=None, desired=CHANGED, **options):
    verdict = offline([desired], [job()], config=Config.model_validate(config or {}), **options)
    (finding,) = verdict.findings
    return verdict.decision, finding


@pytest.mark.parametrize(
    ("scope", "decision"),
    [
        ({}, "warn"),
        ({"namespace": "pro*"}, "warn"),
        ({"namespace": "staging"}, "block"),
        ({"app": "shop"}, "warn"),
        ({"app": "billing"}, "block"),
        ({"rule": "immutable-*"}, "warn"),
        ({"rule": "invalid-merge"}, "block"),
    ],
)
def test_a_severity_holds_within_its_scope(scope, decision):
    assert judged({"severities": [{"rule": "immutable-field", "severity": "warn"} | scope]})[0] == decision


def test_the_last_matching_severity_wins():
    settings = [{"rule": "*", "severity": "note"}, {"rule": "immutable-field", "severity": "warn"}]
    assert judged({"severities": settings})[0] == "warn"


def test_a_waived_finding_stays_as_a_note():
    decision, finding = judged({"waivers": [WAIVER | {"kind": "Job", "name": "mig*"}]})
    assert (decision, finding.severity) == ("allow", "note")
    assert finding.waived == "deleted by hand first (until 2999-01-01)"
    assert judged({"waivers": [WAIVER | {"name": "another"}]})[0] == "block"


def test_an_expired_waiver_is_said_to_have_expired():
    decision, finding = judged({"waivers": [WAIVER | {"expires": "2020-01-01"}]})
    assert decision == "block"
    assert "expired on 2020-01-01" in finding.notes[-1]


@pytest.mark.parametrize(
    ("annotation", "honoured", "decision", "said"),
    [
        ("invalid-merge, immutable-field: see: the runbook", True, "allow", "see: the runbook"),
        ("invalid-merge: another rule", True, "block", ""),
        ("immutable-field", True, "block", "gives no reason"),
        ("immutable-field: trust me", False, "block", "allowIgnoreAnnotation"),
    ],
)
def test_the_annotation_waives_with_a_reason_where_it_is_honoured(annotation, honoured, decision, said):
    result, finding = judged(
        desired=annotated(CHANGED, {"presync/ignore": annotation}), honour_ignore=honoured
    )
    assert result == decision
    assert said in finding.waived + " ".join(finding.notes)


def test_only_the_named_rules_run():
    assert summary(offline([CHANGED], [job()], rules=["immutable-field"])) == [
        ("block", "immutable-field", "migrate")
    ]
    assert summary(offline([CHANGED], [job()], rules=["selector-overlap"])) == []
    assert "did you mean immutable-field?" in offline([CHANGED], rules=["immutable-fields"]).error.message


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("severity: []", "severity: unknown key"),
        ("gate: {on_error: allow}", "gate.on_error: unknown key"),
        ("waivers: [{rule: immutable-field, reason: x}]", r"waivers\[0\].expires: Field required"),
        ("severities: [{rule: immutable-field, severity: error}]", "'block', 'warn' or 'note'"),
        ("severities: [{rule: immutible-field, severity: warn}]", "did you mean immutable-field"),
        ("gate:\n  onError: [", "presync.yaml:3: not valid YAML"),
        ("waivers: [{expires: 2024-13-45}]", "not valid YAML"),
        ("waivers: []\nwaivers: []", "presync.yaml:2: .*waivers is given twice"),
        ("- a list", "the file: "),
    ],
)
def test_a_faulty_config_names_its_fault(tmp_path, text, said):
    path = tmp_path / "presync.yaml"
    path.write_text(text)
    with pytest.raises(ConfigError, match=said):
        require_known_rules(load_config(path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "presync.yaml"
    path.write_bytes("waivers:\r\nrender:\r\ngate:\r\n  onError: allow\r\n".encode(encoding))
    assert load_config(path) == Config.model_validate({"gate": {"onError": "allow"}})


def test_the_shipped_config_spells_out_the_defaults():
    assert load_config(ROOT / "config" / "presync.yaml") == Config()
