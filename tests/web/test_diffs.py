"""Changed values, as the pages and the other outputs show them."""

import json

import pytest

from presync.model.findings import Change
from presync.report.changes import compared
from presync.report.markdown import markdown
from presync.report.text import plain_text
from presync.web.diffs import marked
from presync.web.pages import sides
from tests.support.checks import offline
from tests.support.objects import config_map
from tests.web.samples import migration


def changed(lines):
    return [line.text.strip(" ") for line in lines if line.changed]


def marks(old, new):
    lines = marked(compared(Change("field", old, new)))
    return [sign + "|".join(part for kind, part in text.parts() if kind == "changed") for sign, text in lines]


def test_only_the_lines_that_differ_are_marked():
    old, new = sides(Change("labels", {"app": "shop", "port": 80}, {"port": "80", "app": "shop"}))

    assert old == [("app: shop", False), ("port: 80", True)]
    assert new == [("app: shop", False), ("port: '80'", True)]
    assert sides(Change("field", None, "value")) == ([], [("value", True)])


@pytest.mark.parametrize("indent", ["", "\t"])
def test_one_line_of_a_jobs_long_script(indent):
    verdict = offline([migration("orders_v2", indent)], [migration("orders", indent)])
    line = indent + "psql -c 'ALTER TABLE {} ADD COLUMN c75 text' "

    for change in (*verdict.findings[0].changes, *verdict.plan[0].changes):
        old, new = sides(change)
        assert (changed(old), changed(new)) == (
            [line.format("orders").strip(" ")],
            [line.format("orders_v2").strip(" ")],
        )
        assert len(old) == len(new) == 9
    for output in (plain_text(verdict), markdown(verdict).partition("What changes")[0]):
        assert "ALTER TABLE orders_v2" in output


def test_a_text_inside_a_map_is_as_it_was_written():
    script = "if [ -n 'a' ]; then \n\n\techo \"it's: on\"\nfi\n"

    lines = [text for _, text in compared(Change("data", None, {"run.sh": script, "say": "it's: on"}))]

    assert lines == [
        "run.sh: |",
        "  if [ -n 'a' ]; then ",
        "",
        '  \techo "it\'s: on"',
        "  fi",
        "say: |-",
        "  it's: on",
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("registry.test/shop:1.4.0", "registry.test/shop:1.5.0", ["-4", "+5"]),
        ("run --a=1 --b=2 --c=3", "run --a=9 --b=2 --c=8", ["-1|3", "+9|8"]),
        ("keep\nset a to 1\n", "keep\nsomething else\nset a to 2\n", [" ", "-1", "+", "+2"]),
        ("a=on b=off c=off d=off", "a=off b=on c=off d=off", ["-on|off", "+off|on"]),
        ("run --a=1 --c=3", "run --a=1 --b --c=3", ["-", "+ --b"]),
        ("ClusterIP", "NodePort", ["-", "+"]),
        ("one two\r\nb\n", "one two\nb\n", ["-\\r", "+", " "]),
        ("a\nb", "a\nb\n", [" ", " ", "+"]),
        ("(hidden)", "(hidden)", ["-", "+"]),
    ],
)
def test_the_changed_part_of_a_line_is_marked(old, new, expected):
    assert marks(old, new) == expected


def test_a_change_far_into_one_long_line_is_shown():
    def settings(value):
        document = {f"key{number}": value if number == 1500 else number for number in range(2000)}
        return config_map(data={"settings.json": json.dumps(document)})

    (change,) = offline([settings("after")], [settings("before")]).plan[0].changes

    assert marks(change.old, change.new) == ["-before", "+after"]


def test_long_stretches_beside_a_mark_are_counted_and_not_shown():
    line = "a " * 500 + "{}" + " b" * 500

    (_, text), _ = marked(compared(Change("field", line.format("old"), line.format("new"))))

    assert [part for _, part in text.parts() if part] == [
        "(920 characters)",
        "a " * 40,
        "old",
        " b" * 40,
        "(920 characters)",
    ]
