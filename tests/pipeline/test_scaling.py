"""Each further object costs a check as many function calls as the one before, also when all are blocked."""

import cProfile

import pytest

from tests.support.scaling import SYNCS, prepared

PASSING = {
    "new images": "allow",
    "renamed": "allow",
    "renamed behind Services": "warn",
    "renamed StatefulSets": "warn",
}
#: Its overlaps are themselves a square, so `MOST_MATCHES` caps the work instead.
CAPPED = "one shared selector changed"


def calls(sync, size):
    profile = cProfile.Profile()
    verdict = profile.runcall(prepared(sync, size))
    assert verdict.decision == PASSING.get(sync, "block")
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("sync", [sync for sync in SYNCS if sync != CAPPED])
def test_the_work_grows_in_step_with_the_app(sync):
    calls(sync, 2)
    small, middle, large = (calls(sync, size) for size in (40, 80, 120))

    assert large - middle <= 1.02 * (middle - small)
