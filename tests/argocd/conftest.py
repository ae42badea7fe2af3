import pytest

from tests.argocd.support.replay import replaying


@pytest.fixture(scope="session")
def replay(plane):
    with replaying(plane) as started:
        yield started
