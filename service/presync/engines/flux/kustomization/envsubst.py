"""The `${variable}` dialect of a Kustomization's `postBuild`. It is neither the shell's nor GNU's.

Follows https://github.com/fluxcd/pkg/tree/main/envsubst, and is tested against that library's answers.
"""

import re
from collections.abc import Callable

from presync.engines.flux.kustomization.globs import matching_prefixes
from presync.engines.flux.unknown import UNKNOWN
from presync.errors import LimitError, RenderError

Lookup = Callable[[str], str | None]

_MAX_DEPTH = 64
_MAX_GROWTH = 8 << 20

_OPENING = re.compile(r"\$[${]")
_NAME = re.compile(r"\w+")
_OPERATOR = re.compile(r":[-=?+]?|=|[,^]{1,2}|/[/#%]?|##?|%%?")
_DEFAULTS = frozenset({"=", ":=", ":-", ":?", ":+"})
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")

_WORD = re.compile(r"(?:(?!\$\{)[^}])+")
_OFFSET = re.compile(r"(?:(?!\$\{)[^:}])+")
_ESCAPE = r"\$\$|\\[/\\]"
_SEARCHED = re.compile(rf"(?>{_ESCAPE}|(?!\$\{{)[^/])++")
_REPLACEMENT = re.compile(rf"(?>{_ESCAPE}|(?!\$\{{)[^}}])++")
_COLONS, _SLASHES = re.compile(":+"), re.compile("/+")


class UnsetError(RenderError):
    """A variable has neither a value nor a default."""


def substitute(template: str, lookup: Lookup) -> str:
    """`template` with its expressions expanded. `lookup` gives None for a variable that is not set."""
    return _Expansion(template, lookup).run()


class _Expansion:
    def __init__(self, template: str, lookup: Lookup) -> None:
        self._template = template
        self._lookup = lookup
        self._at = 0
        self._depth = 0
        self._grown = 0

    def run(self) -> str:
        parts = []
        while opening := _OPENING.search(self._template, self._at):
            parts.append(self._template[self._at : opening.start()])
            self._at = opening.end()
            parts.append("$" if opening[0] == "$$" else self._expression())
        return "".join(parts) + self._template[self._at :]

    def _expression(self) -> str:
        """Expand what follows a `${`, up to and including its closing brace."""
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise LimitError(f"variables are nested more than {_MAX_DEPTH} deep")
        length = self._skip("#")
        name = self._take(_NAME, "unable to parse variable name")
        operator = "" if length else self._take(_OPERATOR)
        arguments = self._arguments(operator)
        if not self._skip("}"):
            raise RenderError(f"missing closing brace after ${{{name}")
        self._depth -= 1

        value = self._lookup(name)
        if value is None and operator not in _DEFAULTS:
            raise UnsetError(f"the variable {name!r} is not set and has no default")
        value = value or ""
        if UNKNOWN in value:
            return UNKNOWN
        result = str(len(value.encode())) if length else _apply(operator, value, arguments)
        self._grown += len(result)
        if self._grown > _MAX_GROWTH:
            raise LimitError(f"substitution adds more than {_MAX_GROWTH >> 20} MiB to one object")
        return result

    def _arguments(self, operator: str) -> list[str]:
        arguments = []
        if operator in _DEFAULTS:
            while not self._before("}"):
                arguments.append(self._argument(_WORD))
        elif operator == ":":
            arguments.append(self._argument(_OFFSET))
            if self._take(_COLONS):
                arguments.append(self._argument(_WORD))
        elif operator.startswith("/"):
            arguments.append(self._argument(_SEARCHED))
            self._take(_SLASHES, "bad substitution: a replacement needs a second slash")
            if not self._before("}"):
                arguments.append(self._argument(_REPLACEMENT))
        elif operator.startswith(("#", "%")):
            arguments.append(self._argument(_WORD))
        return arguments

    def _argument(self, shape: re.Pattern[str]) -> str:
        if self._skip("${"):
            return self._expression()
        literal = self._take(shape, "bad substitution: an argument or a closing brace is missing")
        if shape in (_SEARCHED, _REPLACEMENT):
            return re.sub(_ESCAPE, lambda escape: escape[0][1], literal)
        return literal

    def _before(self, literal: str) -> bool:
        return self._template.startswith(literal, self._at)

    def _skip(self, literal: str) -> bool:
        found = self._before(literal)
        self._at += len(literal) if found else 0
        return found

    def _take(self, shape: re.Pattern[str], complaint: str = "") -> str:
        """The text of this shape that comes next. With a `complaint`, it must be there."""
        if match := shape.match(self._template, self._at):
            self._at = match.end()
            return match[0]
        if complaint:
            raise RenderError(complaint)
        return ""


def _apply(operator: str, value: str, arguments: list[str]) -> str:
    match operator:
        case "^":
            return _recased(value[:1], str.upper) + value[1:]
        case "^^":
            return _recased(value, str.upper)
        case ",":
            return _recased(value[:1], str.lower) + value[1:]
        case ",,":
            return _recased(value, str.lower)
        case ":":
            return _slice(value, arguments)
        case "#" | "##":
            return _trim(value, arguments[0], longest=operator == "##")
        case "%" | "%%":
            # Flux reverses the pattern too, which turns a `[a-z]` inside out.
            return _trim(value[::-1], arguments[0][::-1], longest=operator == "%%")[::-1]
        case "/" | "//" | "/#" | "/%":
            return _replace(operator, value, arguments)
    return value or "".join(arguments)


def _recased(value: str, change: Callable[[str], str]) -> str:
    """Go maps one character to one, so `ß` stays as it is."""
    return "".join(changed if len(changed := change(each)) == 1 else each for each in value)


def _slice(value: str, arguments: list[str]) -> str:
    if not all(_INTEGER.fullmatch(argument) for argument in arguments):
        return value
    data = value.encode()
    start = int(arguments[0])
    start = max(0, len(data) + start) if start < 0 else start
    end = start + int(arguments[1]) if len(arguments) > 1 else len(data)
    if end < min(start, len(data)):
        raise RenderError("bad substitution: a slice cannot have a negative length")
    return data[start:end].decode(errors="replace")


def _trim(value: str, pattern: str, *, longest: bool) -> str:
    lengths = matching_prefixes(pattern, value) - {0}
    return value[(max if longest else min)(lengths, default=0) :]


def _replace(operator: str, value: str, arguments: list[str]) -> str:
    old, new = arguments[0], "".join(arguments[1:])
    if operator in ("/", "//"):
        if value.count(old) * len(new) > _MAX_GROWTH:
            raise LimitError(f"substitution adds more than {_MAX_GROWTH >> 20} MiB to one object")
        return value.replace(old, new, 1 if operator == "/" else -1)
    if len(arguments) == 1:
        return value
    if operator == "/#":
        return new + value.removeprefix(old) if value.startswith(old) else value
    return value.removesuffix(old) + new if value.endswith(old) else value
