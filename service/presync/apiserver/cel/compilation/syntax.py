"""CEL's grammar, as cel-go's parser reads it."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from presync.apiserver.cel.compilation.types import FREE, Type

_ESCAPE = r"""\\(?:[abfnrtv"'\\?`]|[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2})"""
_TOKEN = re.compile(
    rf"""
      (?P<space> [\t\n\f\r ]+ | //[^\n]* )
    | (?P<raw> (?:[bB]?[rR]|[rR][bB]) (?: '''.*?''' | \"\"\".*?\"\"\" | '[^'\n\r]*' | "[^"\n\r]*" ) )
    | (?P<text> [bB]? (?: '''(?:{_ESCAPE}|[^\\])*?''' | \"\"\"(?:{_ESCAPE}|[^\\])*?\"\"\"
                        | '(?:{_ESCAPE}|[^\\'\n\r])*' | "(?:{_ESCAPE}|[^\\"\n\r])*" ) )
    | (?P<double> \d*\.\d+(?:[eE][-+]?\d+)? | \d+[eE][-+]?\d+ )
    | (?P<uint> (?:0x[0-9a-fA-F]+|\d+)[uU] )
    | (?P<int> 0x[0-9a-fA-F]+ | \d+ )
    | (?P<sign> [=!<>]= | && | \|\| | (?:in|true|false|null)\b | [-+*/%!<>?:.,()\[\]{{}}] )
    | (?P<name> [A-Za-z_]\w* )
    | (?P<stray> . )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_LEVELS = (("||",), ("&&",), ("==", "!=", "<", "<=", ">", ">=", "in"), ("+", "-"), ("*", "/", "%"))
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs}
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


class CompileError(Exception):
    """The server refuses the expression. The text says why, as a clause."""


class UnknownError(Exception):
    """presync cannot tell whether the expression compiles."""


@dataclass(slots=True)
class Expr:
    """An operator is a call of its sign. A method's receiver is its first operand."""

    kind: Literal["literal", "name", "select", "call", "method", "macro", "list", "map"]
    name: str = ""
    operands: list["Expr"] = field(default_factory=list)
    #: A string's text, or an integer's value.
    value: Any = None
    #: The checker fills this in.
    type: Type = FREE


def parse(source: str) -> Expr:
    parser = _Parser(source)
    tree = parser.expression()
    parser.expect("end")
    return tree


class _Parser:
    def __init__(self, source: str) -> None:
        found = [each for each in _TOKEN.finditer(source) if each.lastgroup != "space"]
        kinds = [each[0] if each.lastgroup == "sign" else str(each.lastgroup) for each in found]
        self._kinds, self._found, self._at = [*kinds, "end"], found, 0

    def _take(self, kind: str) -> str:
        if self._kinds[self._at] != kind:
            return ""
        self._at += 1
        return kind if kind == "end" else self._found[self._at - 1][0]

    def expect(self, kind: str) -> str:
        if text := self._take(kind):
            return text
        if self._kinds[self._at] == "end":
            raise CompileError("it ends too early")
        token = self._found[self._at]
        if token[0] in ("`", "{"):
            # A quoted field name or a message, which only some versions and types allow.
            raise UnknownError
        if token[0] in ("'", '"'):
            raise CompileError(f"the string at character {token.start() + 1} has no end, or a bad escape")
        raise CompileError(f"it has an unexpected {token[0]} at character {token.start() + 1}")

    def expression(self) -> Expr:
        condition = self._binary(0)
        if not self._take("?"):
            return condition
        chosen = self._binary(0)
        self.expect(":")
        return Expr("call", "?:", [condition, chosen, self.expression()])

    def _binary(self, lowest: int) -> Expr:
        left = self._unary()
        while (level := _PRECEDENCE.get(sign := self._kinds[self._at], -1)) >= lowest:
            self._at += 1
            left = Expr("call", sign, [left, self._binary(level + 1)])
        return left

    def _unary(self) -> Expr:
        sign = self._take("!") or self._take("-")
        if not sign:
            return self._member(self._primary())
        if self._take(sign):
            return self._unary()
        if sign == "-" and self._kinds[self._at] in ("int", "double"):
            return self._member(self._primary(negative=True))
        return Expr("call", sign, [self._unary()])

    def _member(self, tree: Expr) -> Expr:
        while True:
            if self._take("["):
                tree = Expr("call", f"[{self._take('?')}]", [tree, self.expression()])
                self.expect("]")
            elif not self._take("."):
                return tree
            elif self._take("?"):
                tree = Expr("call", ".?", [tree], self.expect("name"))
            elif (name := self.expect("name")) and self._take("("):
                tree = Expr("method", name, [tree, *self._arguments()])
            else:
                tree = Expr("select", name, [tree])

    def _arguments(self) -> list[Expr]:
        if self._take(")"):
            return []
        arguments = [self.expression()]
        while self._take(","):
            arguments.append(self.expression())
        self.expect(")")
        return arguments

    def _primary(self, negative: bool = False) -> Expr:
        kind = self._kinds[self._at]
        if self._take("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if self._take("[") or self._take("{"):
            return (
                Expr("list", "", self._entries("]")) if kind == "[" else Expr("map", "", self._entries("}"))
            )
        if kind in ("raw", "text"):
            return _string(self._take(kind))
        if kind in ("int", "uint"):
            return _integer(kind, self._take(kind), negative)
        if kind in ("double", "true", "false", "null"):
            self._take(kind)
            return Expr("literal", kind if kind in ("double", "null") else "bool")
        self._take(".")
        name = self.expect("name")
        return Expr("call", name, self._arguments()) if self._take("(") else Expr("name", name)

    def _entries(self, closer: str) -> list[Expr]:
        """A list's items, or a map's keys and values in turn."""
        entries = []
        while self._kinds[self._at] not in (closer, ","):
            is_optional = self._take("?")
            entries.append(self.expression())
            if closer == "}":
                self.expect(":")
                entries.append(self.expression())
            if is_optional:
                entries[-1] = Expr("call", "?", [entries[-1]])
            if not self._take(","):
                break
        if not entries:
            self._take(",")
        self.expect(closer)
        return entries


def _integer(kind: str, text: str, negative: bool) -> Expr:
    digits = text.rstrip("uU").lstrip("0")[:30] or "0"
    number = int(digits[1:], 16) if digits[0] == "x" else int(digits)
    if number >= (2**64 if kind == "uint" else 2**63 + negative):
        raise CompileError(f"{text} does not fit a 64-bit integer")
    return Expr("literal", kind, value=-number if negative else number)


def _string(token: str) -> Expr:
    quoted = token.lstrip("bBrR")
    prefix, quotes = token.removesuffix(quoted).lower(), 3 if quoted[:3] in ("'''", '"""') else 1
    text = quoted[quotes:-quotes]
    if "r" not in prefix:
        text = re.sub(_ESCAPE, _unescaped, text)
    return Expr("literal", "bytes" if "b" in prefix else "string", value=text)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[0][1:]
    if len(code) == 1:
        return _CONTROLS.get(code, code)
    return chr(min(int(code, 8) if code[0].isdigit() else int(code[1:], 16), 0x10FFFF))
