"""Parses CEL into a tree, by the grammar in cel-go's parser/gen/CEL.g4."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from presync.apiserver.cel.values import UInt

RESERVED = frozenset(
    "true false null in as break const continue else for function if import let loop package namespace "  # noqa: SIM905
    "return var void while".split()
)

_TOKEN = re.compile(
    r"""
      (?P<space> [ \t\r\n\f]+ | //[^\n]* )
    | (?P<text> [bB]?[rR] (?: \"{3}.*?\"{3} | '{3}.*?'{3} | "[^"\n\r]*" | '[^'\n\r]*' )
        | [bB]? (?: \"{3}(?:[^\\]|\\.)*?\"{3} | '{3}(?:[^\\]|\\.)*?'{3}
                  | "(?:[^"\\\n\r]|\\.)*" | '(?:[^'\\\n\r]|\\.)*' ) )
    | (?P<double> \d*\.\d+(?:[eE][+-]?\d+)? | \d+[eE][+-]?\d+ )
    | (?P<integer> (?: 0x[0-9a-fA-F]+ | \d+ ) [uU]? )
    | (?P<word> [A-Za-z_]\w* | `[\w./ -]+` )
    | (?P<sign> [=!<>]= | && | \|\| | [-+*/%<>!?:.,()\[\]{}] )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r"\\([xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2}|.)", re.DOTALL)
_ESCAPED = dict(zip("abfnrtv\\'\"`?", "\a\b\f\n\r\t\v\\'\"`?", strict=True))
_CONSTANTS = {"true": True, "false": False, "null": None}
#: Binary operators, from the loosest to the tightest.
_LEVELS = (("||",), ("&&",), ("<", "<=", ">", ">=", "==", "!=", "in"), ("+", "-"), ("*", "/", "%"))
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs}


class CelSyntaxError(Exception):
    """The source is not CEL."""


class Expression(NamedTuple):
    """A node of the tree. An operator is a call, and a method's name has a leading dot."""

    #: An `optional` wraps an index, a list's item or a map's key that has a question mark.
    kind: Literal["literal", "name", "select", "call", "list", "map", "message", "optional"]
    #: The literal, or the name of the variable, field, function or message type.
    value: Any = None
    #: For a map or a message, keys and values in turn.
    operands: tuple["Expression", ...] = ()

    @property
    def dotted(self) -> str:
        """The name, if the node is one such as `a.b.c`."""
        if self.kind == "select" and (start := self.operands[0].dotted):
            return f"{start}.{self.value}"
        return str(self.value) if self.kind == "name" else ""


@lru_cache(maxsize=2048)
def parse(source: str) -> Expression:
    parser = _Parser(source)
    tree = parser.expression()
    parser.expect("")
    return tree


def _call(name: str, *operands: Expression) -> Expression:
    return Expression("call", name, operands)


class _Parser:
    def __init__(self, source: str) -> None:
        tokens, position = [], 0
        while position < len(source):
            if not (token := _TOKEN.match(source, position)):
                raise CelSyntaxError(f"it has a stray {source[position]}")
            if token.lastgroup != "space":
                tokens.append((str(token.lastgroup), token[0]))
            position = token.end()
        #: Each token's class and text, with the next one last.
        self._tokens = [("end", ""), *reversed(tokens)]

    def expression(self) -> Expression:
        condition = self._binary(0)
        if not self._takes("?"):
            return condition
        chosen = self._binary(0)
        self.expect(":")
        return _call("?:", condition, chosen, self.expression())

    def expect(self, text: str) -> None:
        if not self._takes(text):
            raise self._unexpected()

    def _unexpected(self) -> CelSyntaxError:
        found = self._tokens[-1][1]
        return CelSyntaxError(f"it has an unexpected {found}" if found else "it ends too early")

    def _takes(self, text: str) -> bool:
        return self._tokens[-1][1] == text and bool(self._tokens.pop())

    def _binary(self, loosest: int) -> Expression:
        left = self._unary()
        while (level := _PRECEDENCE.get(self._tokens[-1][1], -1)) >= loosest:
            left = _call(self._tokens.pop()[1], left, self._binary(level + 1))
        return left

    def _unary(self) -> Expression:
        sign, count = self._tokens[-1][1], 0
        while sign in ("!", "-") and self._takes(sign):
            count += 1
        if sign == "-" and count % 2 and self._tokens[-1][0] in ("integer", "double"):
            return self._member(Expression("literal", _number(*self._tokens.pop(), sign=-1)))
        operand = self._member(self._primary())
        return _call(sign, operand) if count % 2 else operand

    def _member(self, target: Expression) -> Expression:
        while True:
            if self._takes("["):
                target = _call("[]", target, self._optional(self.expression))
                self.expect("]")
            elif target.dotted and self._takes("{"):
                target = Expression("message", target.dotted, self._entries(self._field))
            elif not self._takes("."):
                return target
            elif self._takes("?"):
                target = _call("[]", target, Expression("optional", None, (self._field(),)))
            else:
                name = self._field().value
                if self._takes("("):
                    target = _call(f".{name}", target, *self._arguments())
                else:
                    target = Expression("select", name, (target,))

    def _field(self) -> Expression:
        kind, text = self._tokens[-1]
        if kind != "word" or text in (*_CONSTANTS, "in"):
            raise self._unexpected()
        return Expression("literal", self._tokens.pop()[1].strip("`"))

    def _primary(self) -> Expression:
        if self._takes("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if self._takes("["):
            return Expression("list", None, self._listed("]", lambda: (self._optional(self.expression),)))
        if self._takes("{"):
            return Expression("map", None, self._entries(self.expression))
        if self._tokens[-1][1] == "-":
            return self._unary()
        kind, text = self._tokens[-1]
        if kind in ("text", "integer", "double") or text in _CONSTANTS:
            self._tokens.pop()
            value = (
                _text(text) if kind == "text" else _CONSTANTS[text] if kind == "word" else _number(kind, text)
            )
            return Expression("literal", value)
        self._takes(".")
        if self._tokens[-1][1] in RESERVED:
            raise CelSyntaxError(f"{self._tokens[-1][1]} is a reserved word")
        name = self._field().value
        return _call(name, *self._arguments()) if self._takes("(") else Expression("name", name)

    def _optional(self, read: Callable[[], Expression]) -> Expression:
        return Expression("optional", None, (read(),)) if self._takes("?") else read()

    def _arguments(self) -> list[Expression]:
        if self._takes(")"):
            return []
        arguments = [self.expression()]
        while self._takes(","):
            arguments.append(self.expression())
        self.expect(")")
        return arguments

    def _entries(self, read_key: Callable[[], Expression]) -> tuple[Expression, ...]:
        def entry() -> tuple[Expression, ...]:
            key = self._optional(read_key)
            self.expect(":")
            return key, self.expression()

        return self._listed("}", entry)

    def _listed(self, closer: str, read: Callable[[], tuple[Expression, ...]]) -> tuple[Expression, ...]:
        items: list[Expression] = []
        while self._tokens[-1][1] not in (closer, ","):
            items += read()
            if not self._takes(","):
                break
        if not items:
            self._takes(",")
        self.expect(closer)
        return tuple(items)


def _number(kind: str, text: str, sign: int = 1) -> int | float:
    if kind == "double":
        return sign * float(text)
    digits = text.rstrip("uU")
    number = sign * int(digits[:400], 16 if "x" in digits else 10)
    if not (-(2**63) <= number < 2**63 if digits == text else 0 <= number < 2**64):
        raise CelSyntaxError(f"the number {text} is out of range")
    return number if digits == text else UInt(number)


def _text(token: str) -> str | bytes:
    quoted = token.lstrip("bBrR")
    prefix = token.removesuffix(quoted).lower()
    quotes = 3 if len(quoted) >= 6 and quoted[:3] == quoted[0] * 3 else 1
    text = re.sub(r"\r\n?", "\n", quoted[quotes:-quotes])
    if "b" in prefix:
        text = text.encode(errors="replace").decode("latin-1")
    if "r" not in prefix:
        text = _ESCAPE.sub(_unescaped, text)
    return text.encode("latin-1", errors="replace") if "b" in prefix else text


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if code in _ESCAPED:
        return _ESCAPED[code]
    if len(code) > 1 and (number := int(code, 8) if code.isdigit() else int(code[1:], 16)) <= 0x10FFFF:
        return chr(number)
    raise CelSyntaxError(f"a string has the escape {escape[0]}, which needs a second backslash")
