"""Verdicts on generated single writes, beside the answers of a real API server."""

from itertools import product
from random import Random

import pytest

from presync.apiserver.tables import builtin_catalog
from presync.model.version import KubeVersion
from tests.support.differential.cases import score
from tests.support.differential.cases.bases import Bases
from tests.support.differential.cases.changes import Changes
from tests.support.differential.cases.sample import Sample, started
from tests.support.differential.cases.score import Score
from tests.support.differential.cases.writes import MODES
from tests.support.programs import BUILT_VERSIONS

VERSIONS = ["1.34", *(pytest.param(each, marks=pytest.mark.engines) for each in BUILT_VERSIONS)]


@pytest.fixture(scope="module", params=VERSIONS)
def sample(request):
    with started(request.param) as plane:
        yield Sample(plane, seed=1)


@pytest.fixture(scope="module")
def recording(sample):
    return sample.recording(fields=400, admission=112)


def scored(header, cases):
    result = Score(header)
    for case in cases:
        result.hear(case)
    return result


def test_the_objects_that_cases_start_from_are_valid(sample):
    refusals = (sample.writer.ask(sample.placed(obj, "valid")) for obj in sample.bases)
    assert list(filter(None, refusals)) == []


def test_no_case_is_falsely_blocked_and_few_refusals_are_missed(recording):
    result = scored(recording[0], recording[1:])
    total, report = result.total, "\n".join([*result.details(), str(result)])
    assert not total[score.FALSE_BLOCK] + total[score.ERROR], report
    # So small a sample strays further from the 1% that a large one must keep to.
    assert total["caught"] >= 0.98 * total["refusals"], report
    assert total[score.POD_CAUGHT] > 9 * total[score.POD_MISS], report


def test_each_sort_of_write_is_both_accepted_and_refused(recording):
    cases, both = recording[1:], (True, False)
    writes = {(each["mode"], each["live"] is None, each["complaint"] is None) for each in cases}
    assert writes == set(product(MODES, both, both))
    answers = {(bool(each["scene"]), each["complaint"] is None) for each in cases}
    assert answers == set(product(both, both))
    assert any(each["pod_complaint"] for each in cases)


def test_the_score_tells_when_the_server_answered_otherwise(recording):
    header, *cases = recording
    cases = [each for each in cases if each["manifest"]["kind"] in ("ConfigMap", "Secret", "Ingress")]
    swapped = [each | {"complaint": None if each["complaint"] else "refused"} for each in cases]
    real, total = scored(header, cases).total, scored(header, swapped).total
    assert total[score.FALSE_BLOCK] == real["caught"] > 0
    assert total[score.SILENT] + total[score.FLAGGED] == real["passed"] > 0


def test_a_seed_decides_the_cases():
    bases = Bases(34, builtin_catalog(KubeVersion(1, 34)))

    def changed(seed):
        random = Random(seed)
        changes = Changes(random, 34, bases)
        return [changes.of(bases.draw(random) | {"metadata": {"name": "a"}}, rename=True) for _ in range(50)]

    assert changed(1) == changed(1) != changed(2)
