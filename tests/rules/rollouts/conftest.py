import pytest

from tests.rules.rollouts.cluster import BareKubelet, Cluster, clear
from tests.support.kubelet import tending
from tests.support.plane import control_plane


@pytest.fixture(scope="module")
def scheduling_plane():
    """A control plane with the scheduler. It is not shared, since Nodes bear on every verdict."""
    with control_plane(scheduler=True) as started:
        yield started


@pytest.fixture
def cluster(scheduling_plane):
    namespace = scheduling_plane.new_namespace()
    with tending(BareKubelet(scheduling_plane.client, [namespace])) as stand_in:
        yield Cluster(scheduling_plane, namespace, stand_in)
    clear(scheduling_plane, namespace)
