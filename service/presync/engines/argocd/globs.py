"""Argo CD's globs, in which `*` also matches `/` and `{a,b}` lists alternatives."""

import re
from functools import lru_cache

_PIECE = re.compile(r"\\(.)|\[(!?)([^\]]+)\]|(\*+|.)", re.DOTALL)


def matches(pattern: str, text: str) -> bool:
    """A malformed pattern matches nothing."""
    compiled = _compile(pattern)
    return bool(compiled and compiled.fullmatch(text))


@lru_cache(maxsize=1024)
def _compile(pattern: str) -> re.Pattern[str] | None:
    expression, depth = "", 0
    for escaped, negation, members, plain in _PIECE.findall(pattern):
        if members:
            expression += f"[{'^' * len(negation)}{re.escape(members).replace(re.escape('-'), '-')}]"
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
            expression += "." if plain == "?" else re.escape(escaped or plain)
    try:
        return re.compile(expression + ")" * depth, re.DOTALL)
    except re.error:
        return None
