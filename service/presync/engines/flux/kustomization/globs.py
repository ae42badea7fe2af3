"""The patterns of `${variable#pattern}`: Go's `path.Match`, except that `*` and `?` also match a slash."""

import re
from collections.abc import Callable

from presync.errors import LimitError

_MAX_WORK = 2_000_000

_MEMBER = r"(?:\\.|[^-\]\\])"
_RANGE = re.compile(rf"({_MEMBER})(?:-({_MEMBER}))?", re.DOTALL)
_ELEMENT = re.compile(rf"\[\^?+(?>{_MEMBER}(?:-{_MEMBER})?)++\]|\\.|[^\[\\]", re.DOTALL)


def matching_prefixes(pattern: str, value: str) -> set[int]:
    """The length of each prefix of `value` that `pattern` matches. A malformed pattern matches none."""
    if len(pattern) * len(value) > _MAX_WORK:
        raise LimitError("a substitution's pattern and value are too long to match")
    ends, at = {0}, 0
    while ends and at < len(pattern):
        element = _ELEMENT.match(pattern, at)
        if not element:
            return set()
        at = element.end()
        if element[0] == "*":
            ends = set(range(min(ends), len(value) + 1))
        else:
            accepts = _matcher(element[0])
            ends = {end + 1 for end in ends if end < len(value) and accepts(value[end])}
    return ends


def _matcher(element: str) -> Callable[[str], bool]:
    if element == "?":
        return lambda character: True
    if not element.startswith("["):
        return element[-1].__eq__
    negated = element[1] == "^"
    ranges = [(low[-1], (high or low)[-1]) for low, high in _RANGE.findall(element[1 + negated : -1])]
    return lambda character: any(low <= character <= high for low, high in ranges) != negated
