import os

import pytest

from tests.flux.upstream import serving
from tests.repository.checkouts import Checkout


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test sees the Git and Helm settings of whoever runs it, or shares a cache with another."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", os.devnull)
    (tmp_path / "home").mkdir()
    for name in [
        name for name in os.environ if name.startswith(("XDG_", "HELM_", "PRESYNC_CACHE", "DOCKER_"))
    ]:
        monkeypatch.delenv(name)


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "fleet")


@pytest.fixture
def host(tmp_path):
    (tmp_path / "host").mkdir()
    with serving(tmp_path / "host") as started:
        yield started
