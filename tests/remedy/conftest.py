import pytest

from tests.support.rehearsal import rehearsal


@pytest.fixture
def app(plane, namespace):
    with rehearsal(plane, namespace) as started:
        yield started
