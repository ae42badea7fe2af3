"""The readers on arbitrary input. Raise `max_examples` through a Hypothesis profile for a longer run."""

import contextlib
import gzip

from hypothesis import example, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from presync.errors import RenderError
from presync.manifests.documents import load_documents
from presync.manifests.yaml import events
from presync.manifests.yaml.blocks import BlockReader, UnusualError
from presync.manifests.yaml.budget import Budget
from presync.render.archive import read_archive
from presync.render.chart.ignore import HelmIgnore
from presync.render.chart.model import Chart
from presync.render.files import Quota
from presync.render.templates.features import features_of
from tests.support.charts import archive, settings

SETTINGS = settings()
TAR = gzip.decompress(archive({"chart/Chart.yaml": "name: a", "chart/" + "long/" * 30 + "a": "x" * 600}))

ORDINARY = """\
  labels: {}
  containers:
  # The only one.
  - name: "web"
    args: [a, 1]
    ports:
      - 8080
    script: |
      run
"""
STARTS = [
    "a:",
    "b:",
    "a: ",
    "c:  ",
    "- ",
    "-",
    "- a: ",
    "-   b: ",
    "- a:",
    '"q": ',
    "1: ",
    "y: ",
    "- - ",
    "",
    "# ",
]
ENDS = [
    *(
        "",
        "",
        "",
        "x",
        "x y",
        "1",
        "0x1F",
        "~",
        "no",
        "-1",
        "--flag=a",
        "a:b",
        "a: b",
        "a:",
        "a #c",
        "a#c",
        "#c",
    ),
    *("'x'", "'it''s'", '"x"', '"a\\n"', '"open', "[]", "{}", "[a, 1]", "{a: [b]}", "[open", "&a x", "*a"),
    *(
        "|",
        "|",
        "|-",
        "|+",
        ">",
        "!!str 1",
        "? a",
        "-",
        "- x",
        "...",
        "é",
        "x  ",
        "@",
        "%",
        "<<",
        ".5",
        "$(A)",
    ),
]
TEMPLATE_WORDS = [
    *("{{", "}}", "{{-", "-}}", "}} {{", "}} {{", "if", "else", "end", "range", "with", "define", "template"),
    *("block", "include", "tpl", "set", "unset", "merge", "dict", "list", "index", "dig", "pluck", "default"),
    *("keys", "lookup", "printf", "(", ")", ").a", "|", ",", ":=", "=", "$", "$v", "$v.a", ".", ".Values.a"),
    *('"a"', '"%s"', "`{{ set . }}`", "1", "/*", "*/", '"'),
]

lines = st.tuples(
    st.sampled_from(["", "", " ", "  ", "  ", "    "]), st.sampled_from(STARTS), st.sampled_from(ENDS)
)
block_texts = st.lists(lines, min_size=1, max_size=6).map(
    lambda rows: "".join("".join(row) + "\n" for row in rows)
)
fuzz = hypothesis_settings(deadline=None, max_examples=max(300, hypothesis_settings().max_examples))


def test_the_fast_reader_agrees_with_libyaml_or_declines():
    read = []

    @fuzz
    @given(block_texts)
    @example(ORDINARY)
    def compare(text):
        with contextlib.suppress(UnusualError):
            fast = BlockReader(Budget(SETTINGS)).parse("top:\n" + text)
            assert repr(fast) == repr(events.parse("top:\n" + text, Budget(SETTINGS)))
            read.append(text)

    compare()
    assert ORDINARY in read
    assert len(read) >= 15, "too few texts were read for the comparison to mean anything"


@fuzz
@given(st.binary() | st.text() | block_texts | st.text('{}[]":,\\u d8e19-.\n'))
def test_any_file_gives_objects_or_a_located_error(data):
    try:
        manifests = load_documents(data, "a.yaml", SETTINGS)
    except RenderError as error:
        assert error.file == "a.yaml"  # noqa: PT017
    else:
        assert all(isinstance(manifest.object["kind"], str) for manifest in manifests)


@fuzz
@given(st.lists(st.sampled_from(TEMPLATE_WORDS), max_size=25))
def test_any_template_is_surveyed_or_is_said_not_to_be(words):
    template = ("{{ " + " ".join(words) + " }}").encode()
    found = features_of(Chart("a", {}, (), {"templates/a.yaml": template}, ()))
    assert not found.gap or found.hides_writes
    assert all(write.location == "templates/a.yaml:1" for write in found.writes)


@fuzz
@given(st.integers(0, 3600), st.binary(min_size=1, max_size=12))
def test_a_damaged_archive_gives_every_file_or_an_error(offset, noise):
    damaged = TAR[:offset] + noise + TAR[offset + len(noise) :]
    with contextlib.suppress(RenderError):
        assert len(read_archive(gzip.compress(damaged), Quota(SETTINGS))) == 2


@fuzz
@given(st.text("ab/*?[]^!\\-# \n"))
def test_no_helmignore_brings_back_hidden_templates(rules):
    assert HelmIgnore(rules.encode()).ignores("templates/.swap", is_directory=False)
