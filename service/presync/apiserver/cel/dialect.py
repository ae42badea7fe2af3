"""Rewrites what only Kubernetes' CEL accepts into what this one does, with the help of `cel_library`."""

import re

_TOKEN = re.compile(
    r"""
      (?P<literal> '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | //.* )
    | \.(?P<macro> all | exists | existsOne | exists_one ) \( \s* (?P<key>\w+) \s*,\s* (?P<value>\w+) \s*,
    | \.(?P<search> indexOf | lastIndexOf ) \(
    | (?P<word> \w+ )
    | [()]
    """,
    re.VERBOSE,
)
#: Kubernetes extends these string functions to lists, and CEL lets nobody declare a name twice.
_RENAMED = {"indexOf": "firstPlaceOf", "lastIndexOf": "lastPlaceOf"}


def mentions(source: str, variable: str) -> bool:
    return any(token["word"] == variable for token in _TOKEN.finditer(source))


def translated(source: str) -> str:
    """A comprehension over two variables becomes one over pairs."""
    closers = []

    def rewrite(token: re.Match[str]) -> str:
        if macro := token["macro"]:
            closers.append(")))")
            bound = f"cel.bind({token['key']}, pair__[0], cel.bind({token['value']}, pair__[1],"
            return f".pairs().{macro.replace('One', '_one')}(pair__, {bound}"
        if token["search"] or token[0] == "(":
            closers.append(")")
            return f".{_RENAMED[token['search']]}(" if token["search"] else "("
        return closers.pop() if token[0] == ")" and closers else token[0]

    return _TOKEN.sub(rewrite, source)
