"""The commands that a container runs, as far as they can be read without running a shell."""

import re
from collections.abc import Callable, Iterator

from presync.model import kinds
from presync.model.objects import Key
from presync.rules.containers import Container

Words = list[str]

_COMMENT = re.compile(r"(?:^|\s)#.*")
_SEPARATOR = re.compile(r"[\n;|&]")
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)")
_WORD = re.compile(r"""[^\s"'`()]+""")
_VARIABLE = re.compile(r"\$\{(\w+)(?::?-([^{}]*))?\}|\$(\w+)")
#: A script that a script calls is followed, and no further.
_DEPTH = 2


def commands_of(container: Container, wanted: Callable[[Key], bool]) -> list[Words]:
    """Those of its command line, and of the scripts that it mounts from `wanted` ConfigMaps and names."""
    commands = list(_split(" ".join(container.argv)))
    fresh = commands
    seen: set[str] = set()
    for _ in range(_DEPTH):
        paths = {word for words in fresh for word in words if "/" in word or word.endswith(".sh")} - seen
        seen |= paths
        files = (file for path in sorted(paths) for file in container.files(path))
        texts = (container.read(file) for file in files if _is_script(file.source, file.entry, wanted))
        fresh = [words for text in texts if text for words in _split(text)]
        commands = commands + fresh
    return commands


def _is_script(source: Key, entry: str, wanted: Callable[[Key], bool]) -> bool:
    is_data = entry.endswith((".yml", ".yaml", ".json"))
    return source.group_kind == kinds.CONFIG_MAP and not is_data and wanted(source)


def expanded(words: Words, container: Container) -> Words:
    """With the container's variables filled in, where they are known."""

    def value(match: re.Match[str]) -> str:
        known = container.variable(match[1] or match[3])
        return known if known is not None else match[2] if match[2] is not None else match[0]

    return _WORD.findall(_VARIABLE.sub(value, " ".join(words)))


def _split(script: str) -> Iterator[Words]:
    text = _COMMENT.sub("", script).replace("\\\n", " ")
    # A substitution is a command of its own, and must not cut the one around it in two.
    text = "\n".join([*_SUBSTITUTION.findall(text), _SUBSTITUTION.sub("$_", text)])
    for command in _SEPARATOR.split(text):
        words = _WORD.findall(command)
        # A message runs nothing, unless it is a line on its way into a crontab.
        if words and not (_is_message(words) and "*" not in words):
            yield words


def _is_message(words: Words) -> bool:
    return bool({"echo", "printf"} & {*words[:1], *(words[2:3] if words[1:2] in (["-c"], ["-ec"]) else ())})
