import http.server
import threading

import pytest

from tests.support.charts import write


@pytest.fixture
def web(tmp_path):
    """`web(files)` serves them on loopback, and gives the host and a list of the paths asked for."""
    asked, directory = [], tmp_path / "served"

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=directory)

        def log_request(self, *_):
            asked.append(self.path)

    def serve(files):
        write(directory, files)
        return f"127.0.0.1:{server.server_port}", asked

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield serve
        server.shutdown()
