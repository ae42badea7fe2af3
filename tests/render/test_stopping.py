"""Reading a source ends with the verdict's deadline."""

import pytest

from presync import deadline
from presync.errors import DeadlineError
from presync.manifests.documents import load_values
from presync.render.directory import DirectorySource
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
