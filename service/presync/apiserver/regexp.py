"""Go's regular expressions, by way of RE2, which has the same syntax and takes linear time."""

from functools import lru_cache
from typing import Any

#: RE2's complaints about what Go may accept: its limits, its Unicode classes and its group names differ.
_DOUBTFUL = ("pattern too large", "\\p", "\\P", "named capture")


@lru_cache(maxsize=2048)
def _compiled(pattern: str) -> Any:
    """The program, or else RE2's complaint."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        said = error.args[0]
        return said.decode(errors="replace") if isinstance(said, bytes) else str(said)


def syntax_error(pattern: str) -> str:
    """Why `regexp.Compile` fails on the pattern. Empty unless it is certain to."""
    said = _compiled(pattern)
    if not isinstance(said, str) or any(sign in said for sign in _DOUBTFUL):
        return ""
    return "RE2 has no lookaround or backreference" if "perl operator" in said else said


def mismatches(text: str, pattern: str) -> bool:
    """Whether the pattern is found nowhere in the text. False for one that does not compile."""
    program = _compiled(pattern)
    return not isinstance(program, str) and program.search(text.encode(errors="replace")) is None
