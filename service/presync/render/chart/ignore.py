"""`.helmignore`, as https://github.com/helm/helm/blob/v4.2.0/pkg/ignore/rules.go reads it."""

import fnmatch
import glob
import re
from typing import NamedTuple

from presync.errors import LimitError
from presync.manifests.yaml.stream import decode

_BUILT_IN = "templates/.?*"
_MAX_BYTES = 32 * 1024


class _Rule(NamedTuple):
    #: Unlike Git, Helm takes `!pattern` to ignore everything that does not match.
    negated: bool
    only_directories: bool
    #: A pattern with a slash is for the whole name, and any other for its last part.
    whole: bool
    parts: tuple[re.Pattern[str], ...]

    def ignores(self, name: list[str], is_directory: bool) -> bool:
        matches = (
            self.parts[-1].match(name[-1]) is not None
            and (is_directory or not self.only_directories)
            and (not self.whole or (len(name) == len(self.parts) and all(map(re.match, self.parts, name))))
        )
        return matches != self.negated


class HelmIgnore:
    def __init__(self, data: bytes) -> None:
        if len(data) > _MAX_BYTES:
            raise LimitError(f"is larger than {_MAX_BYTES:,} bytes", file=".helmignore")
        lines = (line.strip() for line in (*decode(data).split("\n"), _BUILT_IN))
        self._rules = [_rule(line) for line in lines if line and not line.startswith("#")]

    def ignores(self, name: str, *, is_directory: bool) -> bool:
        parts = name.split("/")
        return any(rule.ignores(parts, is_directory) for rule in self._rules)


def _rule(line: str) -> _Rule:
    pattern = line.removeprefix("!").removesuffix("/")
    parts = tuple(map(_compiled, pattern.removeprefix("/").split("/")))
    return _Rule(line.startswith("!"), line.endswith("/"), "/" in pattern, parts)


def _compiled(part: str) -> re.Pattern[str]:
    """Go negates a class with `^`, and escapes with a backslash."""
    unescaped = re.sub(r"\\(.)", lambda escape: glob.escape(escape[1]), part.replace("[^", "[!"))
    return re.compile(fnmatch.translate(unescaped))
