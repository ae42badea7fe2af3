import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from presync.engines.flux.helmrelease.values import merged, set_target
from presync.engines.flux.kustomization.envsubst import substitute
from presync.engines.flux.unknown import UNKNOWN
from presync.errors import LimitError, RenderError
from presync.model.objects import clone
from tests.flux.recording import RECORDED

PIECES = [
    "${",
    "${a",
    "${x",
    "}",
    "$",
    ":",
    ":-",
    "=",
    "/",
    "#",
    "%",
    "^",
    ",",
    "*",
    "[",
    "]",
    "\\",
    "-1",
    "é",
]


def recorded(name):
    return json.loads((RECORDED / name).read_text("utf-8"))


def or_none(work):
    try:
        return work()
    except RenderError:
        return None


def test_substitution_gives_the_answers_of_fluxs_own_library():
    answers = recorded("substitutions.json")
    lookup = answers["variables"].get
    ours = [[text, or_none(lambda text=text: substitute(text, lookup))] for text, _ in answers["cases"]]
    assert ours == answers["cases"]


@settings(max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join), st.text())
def test_any_template_gives_text_or_a_render_error(template, value):
    assert isinstance(or_none(lambda: substitute(template, {"a": value}.get)), str | None)


@given(st.text())
def test_doubling_each_dollar_protects_any_text(text):
    assert substitute(text.replace("$", "$$"), {}.get) == text


@pytest.mark.parametrize(
    "template",
    ["${a:-" * 5000, "${a//x/" * 9 + "${a}" + "}" * 9, "${a#" + "*x" * 50_000 + "}"],
    ids=["nesting", "growth", "pattern"],
)
def test_a_template_that_would_exhaust_presync_is_refused(template):
    with pytest.raises(LimitError):
        substitute(template, {"a": "x" * 100}.get)


def test_whatever_is_made_of_an_unknown_value_is_unknown():
    assert substitute("${a:0:3} ${#a} ${a^^}", {"a": UNKNOWN}.get).split() == [UNKNOWN] * 3


def test_a_target_path_gives_the_answers_of_helms_own_parser():
    answers = recorded("target-paths.json")

    def assigned(target, value):
        values = clone(answers["base"])
        set_target(values, target, value)
        return values

    ours = [[*case[:2], or_none(lambda case=case: assigned(*case[:2]))] for case in answers["cases"]]
    assert ours == answers["cases"]


def test_a_value_that_cannot_be_set_is_not_quoted():
    with pytest.raises(RenderError) as raised:
        set_target({}, "password", "hunter2,swordfish")
    assert "swordfish" not in str(raised.value)


def test_maps_merge_and_everything_else_replaces():
    base = {"map": {"a": 1, "b": 1}, "list": [1, 2], "gone": {"a": 1}}
    top = {"map": {"b": 2}, "list": [3], "gone": None}
    assert merged(base, top) == {"map": {"a": 1, "b": 2}, "list": [3], "gone": None}
