"""Argo CD's globs, in which `*` also matches `/` and `{a,b}` lists alternatives."""

import re
from functools import lru_cache
from typing import Any

import re2

_PIECE = re.compile(r"\\(.)|\[(!?)([^\]]+)\]|(\*+|.)", re.DOTALL)
_OPTIONS = re2.Options()
_OPTIONS.dot_nl, _OPTIONS.log_errors = True, False


def matches(pattern: str, text: str) -> bool:
    """A malformed pattern matches nothing."""
    compiled = _compile(_as_utf8(pattern))
    return bool(compiled and compiled.fullmatch(_as_utf8(text)))


def _as_utf8(text: str) -> str:
    """A file's name need not be UTF-8, and what RE2 reads must be."""
    return text.encode(errors="replace").decode()


@lru_cache(maxsize=1024)
def _compile(pattern: str) -> Any:
    """RE2 takes linear time, however many stars an Application's author writes."""
    expression, depth = "", 0
    for escaped, negation, members, plain in _PIECE.findall(pattern):
        if members:
            expression += f"[{'^' * len(negation)}{'-'.join(map(re2.escape, members.split('-')))}]"
        elif plain == "[":
            return None
        elif plain == "{":
            expression, depth = expression + "(?:", depth + 1
        elif plain == "}" and depth:
            expression, depth = expression + ")", depth - 1
        elif plain == "," and depth:
            expression += "|"
        elif plain.startswith("*"):
            expression += ".*"
        else:
            expression += "." if plain == "?" else re2.escape(escaped or plain)
    try:
        return re2.compile(expression + ")" * depth, _OPTIONS)
    except re2.error:
        return None
