"""Before Python 3.11.5, `(?:ab)*+` keeps what its last, failed round consumed. `(?>ab)*+` does not.

The image's Python is Debian 12's, which is 3.11.2.
"""

import importlib
import pkgutil
import re
from re import _parser

import pytest

import presync


def has_bare_possessive_group(node):
    if not isinstance(node, tuple | list | _parser.SubPattern):
        return False
    if len(node) == 2 and node[0] is _parser.POSSESSIVE_REPEAT:
        body = node[1][2]
        if body.getwidth() != (1, 1) or len(body) > 1 or body[0][0] is _parser.BRANCH:
            return [kind for kind, _ in body] != [_parser.ATOMIC_GROUP] or has_bare_possessive_group(body)
    return any(map(has_bare_possessive_group, node))


@pytest.mark.parametrize(
    ("pattern", "is_bare"),
    [
        ("(?:ab)*+", True),
        ("x|(y(?:a|bc)++)", True),
        ("(?:(?!ab)[^/])++", True),
        ("(?>a(?:bc)?+)*+", True),
        ("(?>ab)*+", False),
        ("[ab]*+(?:cd)*", False),
    ],
)
def test_a_bare_group_is_told_from_an_atomic_one(pattern, is_bare):
    assert has_bare_possessive_group(_parser.parse(pattern)) is is_bare


def test_every_possessive_group_is_atomic():
    names = [each.name for each in pkgutil.walk_packages(presync.__path__, "presync.")]
    modules = [
        importlib.import_module(name) for name in names if not name.endswith(("__main__", "migrations.env"))
    ]
    patterns = {each for module in modules for each in vars(module).values() if isinstance(each, re.Pattern)}
    assert len(patterns) > 100
    assert [
        each for each in patterns if has_bare_possessive_group(_parser.parse(each.pattern, each.flags))
    ] == []
