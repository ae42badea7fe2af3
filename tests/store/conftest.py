import contextlib

import pytest

from presync.config.service import ServiceSettings
from presync.store.history import History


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
