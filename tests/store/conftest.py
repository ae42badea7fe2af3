import contextlib

import pytest

from presync.config.service import ServiceSettings
from presync.store.history import History
from tests.support.postgres import postgres


@pytest.fixture(scope="session")
def server():
    with postgres() as started:
        yield started


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    """An empty database of each sort."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/shared.db"
    server = request.getfixturevalue("server")
    return server.url(server.new_database())


@pytest.fixture
def replica(tmp_path):
    """Opens a replica's `History`. The same name has the same disk."""
    with contextlib.ExitStack() as stack:

        def start(url, name="one", **settings):
            (tmp_path / name).mkdir(exist_ok=True)
            history = History(
                ServiceSettings(**{"database_timeout_seconds": 60} | settings), tmp_path / name, url
            )
            history.open()
            stack.callback(history.close)
            return history

        yield start
