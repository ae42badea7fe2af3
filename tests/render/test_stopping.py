"""Reading a source ends with the verdict's deadline."""

import socket

import pytest

from presync import deadline
from presync.errors import DeadlineError, LimitError
from presync.manifests.documents import load_values
from presync.render.directory import DirectorySource
from presync.render.revisions.fetch import Fetcher
from presync.render.revisions.programs import run
from tests.support.charts import config_map_text, settings, target, write

LONG_PAST = -60


@pytest.mark.parametrize(
    "text", ["a: b\n---\n" * 5000, "a: [" + "b, " * 5000 + "]"], ids=["documents", "values"]
)
def test_parsing_stops(text):
    with deadline.within(LONG_PAST), pytest.raises(DeadlineError):
        load_values(text, "a.yaml", settings())


def test_walking_a_directory_stops(tmp_path):
    write(tmp_path, {"a.yaml": config_map_text("a")})

    with deadline.within(LONG_PAST), pytest.raises(DeadlineError):
        DirectorySource(tmp_path, tmp_path).render(target())


def test_a_fetching_program_ends_at_the_earlier_limit_and_names_it():
    with deadline.within(0.2), pytest.raises(DeadlineError, match="checkSeconds"):
        run("sleep", ["30"], seconds=20)
    with deadline.within(20), pytest.raises(LimitError, match="fetchSeconds"):
        run("sleep", ["30"], seconds=0.2)


def test_a_download_from_a_silent_host_stops(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host = f"127.0.0.1:{silent.getsockname()[1]}"
        fetcher = Fetcher(tmp_path, settings(allowed_hosts=[host]))

        with deadline.within(0.2), pytest.raises(DeadlineError):
            fetcher.file(f"http://{host}/a.yaml")
