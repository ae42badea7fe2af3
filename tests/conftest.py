import os

import pytest

from tests.support.plane import control_plane
from tests.support.programs import TOOLS


def pytest_configure():
    os.environ["PATH"] = f"{TOOLS / 'render' / 'bin'}{os.pathsep}{os.environ['PATH']}"
    # No test may reach the cluster of whoever runs it.
    os.environ["KUBECONFIG"] = os.devnull
    for name in ("KUBERNETES_SERVICE_HOST", "PRESYNC_TOKEN", "PRESYNC_URL", "PRESYNC_CONFIG"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def plane():
    """One control plane with controllers, shared by all tests. Keep to your own namespace and names."""
    with control_plane() as started:
        yield started


@pytest.fixture
def namespace(plane):
    return plane.new_namespace()
