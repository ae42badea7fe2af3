import logging
import os
from logging.handlers import BufferingHandler
from pathlib import Path

import pytest

from tests.support.plane import control_plane
from tests.support.postgres import postgres
from tests.support.programs import TOOLS


def pytest_configure():
    os.environ["PATH"] = f"{TOOLS / 'render' / 'bin'}{os.pathsep}{os.environ['PATH']}"
    # No test may reach the cluster of whoever runs it.
    os.environ["KUBECONFIG"] = os.devnull
    for name in ("KUBERNETES_SERVICE_HOST", "PRESYNC_TOKEN", "PRESYNC_URL", "PRESYNC_CONFIG"):
        os.environ.pop(name, None)


@pytest.fixture(autouse=True)
def no_contained_crash():
    """presync contains its crashes, so a test could pass over one. Those that a test plants do not count."""
    logger, handler = logging.getLogger("presync.errors"), BufferingHandler(capacity=10_000)
    logger.addHandler(handler)
    yield
    logger.removeHandler(handler)
    tests = str(Path(__file__).parent)
    assert not [
        (record.getMessage(), record.stack)
        for record in handler.buffer
        if "a bug in presync" in record.getMessage() and not record.stack[-1].startswith(tests)
    ]


@pytest.fixture(scope="session")
def plane():
    """One control plane with controllers, shared by all tests. Keep to your own namespace and names."""
    with control_plane() as started:
        yield started


@pytest.fixture
def namespace(plane):
    return plane.new_namespace()


@pytest.fixture(scope="session")
def postgresql():
    with postgres() as started:
        yield started


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each sort."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/shared.db"
    postgresql = request.getfixturevalue("postgresql")
    return postgresql.url(postgresql.new_database())
