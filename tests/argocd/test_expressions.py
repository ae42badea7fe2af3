"""The two small languages in Argo CD's settings."""

import pytest

from presync.engines.argocd import globs, jq

OBJECT = {
    "a.b/c": 1,
    "items": [
        {"name": "web", "port": 80},
        {"name": "istio-proxy", "port": 15001, "on": True},
        {"name": "log"},
    ],
}


@pytest.mark.parametrize(
    ("expression", "selected"),
    [
        ('."a.b/c"', [("a.b/c",)]),
        ('.["a.b/c"], .absent.deeper[]?', [("a.b/c",)]),
        (".items[]?.port", [("items", 0, "port"), ("items", 1, "port")]),
        (".items.[-1] | .name", [("items", 2, "name")]),
        ('.items[] | select(.name == "web").port', [("items", 0, "port")]),
        ('.items[] | select(.name != "web" and .port)', [("items", 1)]),
        (
            '.items[] | select(.name == "log" or .port == 80) | .name',
            [("items", 0, "name"), ("items", 2, "name")],
        ),
        ('.items[] | select(.name | startswith("istio"))', [("items", 1)]),
        ('.items[] | select(.name | contains("o") | not)', [("items", 0)]),
        (
            '(.items[] | select((.name | endswith("g")) or .on == true)).name',
            [("items", 1, "name"), ("items", 2, "name")],
        ),
        ("|".join([".,."] * 45) + "|.items", [("items",)]),
    ],
)
def test_jq_paths(expression, selected):
    assert jq.paths(expression, OBJECT) == selected


@pytest.mark.parametrize(
    "expression",
    ["", "..", "env", "repeat(.)", ".a[", ".a[1:2]", '."\\(.x)"', '.["\\q"]', "(" * 5000, ".a |"],
)
def test_the_rest_of_jq_is_refused(expression):
    with pytest.raises(jq.UnsupportedJqError):
        jq.paths(expression, OBJECT)


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("*.yaml", "a/b.yaml", True),
        ("*.yaml", "a.yaml.bak", False),
        ("{a,b/{c,d}}.y?l", "b/d.yml", True),
        ("a,b", "a", False),
        ("[a-c][!0-9]", "bx", True),
        ("[a-c][!0-9]", "b1", False),
        (r"\*", "a", False),
        ("[", "[", False),
        ("[z-a]", "b", False),
        ("", "", True),
        ("caf\udce9*", "caf\udce9.yaml", True),
        # A backtracking matcher would never finish this.
        ("*a" * 40 + "*b", "a" * 200, False),
    ],
)
def test_globs(pattern, text, expected):
    assert globs.matches(pattern, text) is expected
