"""`.helmignore`, as https://github.com/helm/helm/blob/v4.2.0/pkg/ignore/rules.go reads it."""

import re
from fnmatch import fnmatchcase
from glob import escape as escaped

from presync.render.yaml.stream import decode

_BUILT_IN = "templates/.?*"


class IgnoreRules:
    def __init__(self, data: bytes) -> None:
        lines = (line.strip() for line in decode(data).split("\n"))
        self._rules = [*(line for line in lines if line and not line.startswith("#")), _BUILT_IN]

    def ignores(self, name: str, *, is_directory: bool) -> bool:
        # Unlike Git, Helm takes `!pattern` to ignore everything that does not match.
        return any(
            _matches(rule.removeprefix("!"), name, is_directory) != rule.startswith("!")
            for rule in self._rules
        )


def _matches(rule: str, name: str, is_directory: bool) -> bool:
    if rule.endswith("/") and not is_directory:
        return False
    rule = rule.removesuffix("/")
    parts = name.split("/") if "/" in rule else [name.rpartition("/")[2]]
    globs = rule.removeprefix("/").split("/")
    return len(parts) == len(globs) and all(map(_glob_matches, parts, globs))


def _glob_matches(part: str, glob: str) -> bool:
    return fnmatchcase(part, _as_fnmatch(glob) if "[" in glob or "\\" in glob else glob)


def _as_fnmatch(glob: str) -> str:
    """Go negates a class with `^`, and escapes with a backslash."""
    return re.sub(r"\\(.)", lambda escape: escaped(escape[1]), glob.replace("[^", "[!"))
