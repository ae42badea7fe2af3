"""One cause is one finding, and `unchecked` holds only what bears on the sync."""

from dataclasses import dataclass, replace

import pytest

from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.manifests.source import Manifest, Render, Unknown
from presync.model.findings import Finding, Occurrence, Remedy, Severity, Unchecked
from presync.model.masking.verdicts import masked_verdict
from presync.model.objects import Ref
from presync.model.verdict import Verdict
from presync.pipeline import Request, check
from presync.pipeline.causes import by_cause
from tests.support.checks import check_manifests, saved
from tests.support.objects import annotated, config_map, deployment, secret

PASSWORD = "correct-horse"
FIRST = Finding("rule", Severity.WARN, Ref("v1", "ConfigMap", "prod", "a"), "it is wrong")


def names(findings):
    return [[each.object.name for each in finding.objects or [finding]] for finding in findings]


def random_secret(name):
    return Manifest(secret(PASSWORD, name), f"{name}.yaml", unstable=(("stringData", "password"),))


@pytest.mark.parametrize(
    ("both", "second", "joined"),
    [
        ({}, {}, True),
        ({}, {"message": "it is worse"}, False),
        ({}, {"rule": "other"}, False),
        ({"severity": Severity.BLOCK}, {}, False),
        ({"severity": Severity.BLOCK, "cause": "one"}, {"message": "it is worse"}, True),
        ({"cause": "one"}, {"cause": "another"}, False),
        ({"cause": "one"}, {"severity": Severity.NOTE}, False),
        ({"cause": "one"}, {"remedy": Remedy("Delete b.")}, False),
    ],
)
def test_findings_join_by_their_cause_or_their_every_word(both, second, joined):
    first = replace(FIRST, **both)
    findings = by_cause([first, replace(first, object=first.object._replace(name="b"), **second)])
    assert names(findings) == ([["a", "b"]] if joined else [["a"], ["b"]])


def test_a_waiver_or_an_annotation_takes_out_only_its_own_object():
    manifests = [random_secret(name) for name in "abcd"]
    ignored = annotated(manifests[0].object, {"presync/ignore": "unstable-render: meant"})
    manifests[0] = replace(manifests[0], object=ignored)
    waiver = {"rule": "unstable-render", "name": "c", "reason": "known", "expires": "2999-01-01"}
    request = Request("shop", "prod", Rendered(Render(tuple(manifests))), KubectlApplier())
    verdict = check(request, saved([config_map()]), Config.model_validate({"waivers": [waiver]}))
    assert names(verdict.findings) == [["b", "d"], ["a"], ["c"]]
    assert [each.severity for each in verdict.findings] == ["warn", "note", "note"]
    assert [each.location for each in verdict.findings[0].objects] == ["b.yaml", "d.yaml"]


def test_the_objects_are_masked_and_may_be_missing_from_a_stored_verdict():
    objects = (Occurrence(FIRST.object, PASSWORD, PASSWORD, PASSWORD),) * 2
    verdict = Verdict("shop", findings=(replace(FIRST, objects=objects),))
    document = masked_verdict(verdict, [PASSWORD]).to_json()
    assert PASSWORD not in str(document)
    assert len(document["findings"][0].pop("objects")) == 2
    assert Verdict.from_json(document).findings == (FIRST,)


@dataclass
class Rendered:
    result: Render

    def render(self, target):
        return self.result


@pytest.mark.parametrize(
    ("desired", "listed"),
    [
        ([annotated(deployment(), {"checksum/config": "1"})], False),
        ([annotated(deployment(image="web:2"), {"checksum/config": "0"})], False),
        ([annotated(deployment(), {"team": "shop"})], True),
        ([deployment(), config_map()], True),
    ],
)
def test_what_holds_for_every_sync_is_left_out_of_an_image_bump(desired, listed):
    standing, warning = Unchecked(None, "always", standing=True), Unchecked(None, "odd", True, standing=True)
    live = annotated(deployment(), {"checksum/config": "1"})
    source = Rendered(Render(tuple(map(Manifest, desired)), (standing, warning)))
    verdict = check(Request("shop", "prod", source, KubectlApplier()), saved([live]), Config())
    assert verdict.unchecked == (standing,) * listed + (warning,)


@pytest.mark.parametrize(
    ("kept", "changed", "listed"), [(True, None, False), (False, False, False), (False, None, True)]
)
def test_an_unknown_value_is_listed_only_if_its_object_may_change(kept, changed, listed):
    hidden = Manifest(
        config_map(), unknown=(Unknown(("data", "mode"), "hidden", kept=kept),), changed=changed
    )
    verdict = check_manifests([hidden, Manifest(deployment(image="web:2"))], [config_map(), deployment()])
    assert len(verdict.unchecked) == listed
