import pytest

from tests.support.plane import control_plane


@pytest.fixture(scope="module")
def quiet_plane():
    """A control plane with no controllers, and with none of the kinds that other tests add."""
    with control_plane(controllers=False) as started:
        yield started
