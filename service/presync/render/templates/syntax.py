"""A parser for https://pkg.go.dev/text/template that keeps only what a scan needs.

It accepts more than Go does. Helm is the judge of what is valid.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

STRING = r"\"(?>[^\"\\\n]++|\\.)*+\"|`[^`]*+`|'(?>[^'\\\n]++|\\.)*+'"
_ACTION = re.compile(rf"\{{\{{(?>-\s)?+(?:/\*(?s:.*?)\*/\s*-?|(?!/\*)((?>[^\"`'}}]++|{STRING})*+))\}}\}}")
_TOKEN = re.compile(rf"{STRING}|(?:if|else|with|range)\b|:=|[=|(,]|\)[\w.]*|[$\w.][\w.]*|[-+][\w.]+")
_CONSTANTS = frozenset(("true", "false", "nil"))
_BLOCKS = frozenset(("if", "with", "range"))
_MAX_NESTING = 100
_MAX_TOKENS = 200_000


class TemplateSyntaxError(ValueError):
    pass


class Literal(NamedTuple):
    #: None for anything but a string or a whole number.
    text: str | None


class FieldAccess(NamedTuple):
    """`.a.b`, `$v.a.b` or `(…).a.b`. A string base is `.` or a variable's name."""

    base: "str | Expression"
    fields: tuple[str, ...]


class Call(NamedTuple):
    """A piped value is the last argument. The span is that of the command, without what is piped in."""

    function: str
    arguments: tuple["Expression", ...]
    start: int
    end: int


Expression = Literal | FieldAccess | Call


class TemplateAction(NamedTuple):
    variables: tuple[str, ...]
    #: `:=` and not `=`.
    declares: bool
    value: Expression


class Block(NamedTuple):
    keyword: str
    header: TemplateAction
    body: list["Statement"]
    otherwise: list["Statement"]


Statement = TemplateAction | Block


@dataclass(slots=True)
class Definition:
    """A file's own body, or a named template in it."""

    body: list[Statement] = field(default_factory=list)
    #: Every call in the body, at any depth.
    calls: list[Call] = field(default_factory=list)
    #: The last name of every field access in the body.
    fields: set[str] = field(default_factory=set)


class Template(NamedTuple):
    text: str
    main: Definition
    named: dict[str, Definition]

    def line_of(self, call: Call) -> int:
        return self.text.count("\n", 0, call.start) + 1

    def calls(self) -> Iterator[Call]:
        for definition in (self.main, *self.named.values()):
            yield from definition.calls


class _Token(NamedTuple):
    text: str
    start: int
    end: int


_END = _Token("", 0, 0)


def parse(text: str) -> Template:
    template = Template(text, Definition(), {})
    if _Parser(template).statements(template.main.body, 0):
        raise TemplateSyntaxError("an `end` or `else` closes nothing")
    return template


def action_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where the inside of each action starts and ends. Comments are left out."""
    position = text.find("{{")
    while position >= 0:
        action = _ACTION.match(text, position)
        if not action:
            raise TemplateSyntaxError("an action is not closed")
        if action[1]:
            yield action.span(1)
        position = text.find("{{", action.end())


def _actions(text: str) -> Iterator[list[_Token]]:
    """The tokens of each action, last first, so that they can be popped."""
    allowance = _MAX_TOKENS
    for span in action_spans(text):
        tokens = [_Token(each[0], *each.span()) for each in islice(_TOKEN.finditer(text, *span), allowance)]
        allowance -= len(tokens)
        if not allowance:
            raise TemplateSyntaxError("it is too long")
        if tokens:
            yield tokens[::-1]


class _Parser:
    def __init__(self, template: Template) -> None:
        self._template = template
        self._definition = template.main
        self._actions = _actions(template.text)
        self._tokens: list[_Token] = []
        self._end = 0

    def statements(self, body: list[Statement], depth: int) -> str:
        """Fill `body` up to the `else` or `end` that closes it, and say which that was."""
        if depth > _MAX_NESTING:
            raise TemplateSyntaxError("blocks nest too deep")
        for tokens in self._actions:
            self._tokens = tokens
            keyword = self._peek()
            if keyword in ("end", "else"):
                return self._take().text
            if keyword in _BLOCKS:
                body.append(self._block(depth))
            elif keyword in ("define", "block"):
                self._define(body, depth)
            else:
                body.append(self._action())
        return ""

    def _block(self, depth: int) -> Block:
        block = Block(self._take().text, self._action(), [], [])
        if self.statements(block.body, depth + 1) == "else":
            if self._peek() in _BLOCKS:
                block.otherwise.append(self._block(depth + 1))
            else:
                self.statements(block.otherwise, depth + 1)
        return block

    def _define(self, body: list[Statement], depth: int) -> None:
        keyword = self._take()
        name = Literal(self._take().text[1:-1])
        if keyword.text == "block":
            body.append(
                TemplateAction((), False, self._call("template", (name, self._pipeline(0)), keyword.start))
            )
        outer, self._definition = self._definition, Definition()
        self._template.named[name.text or ""] = self._definition
        self.statements(self._definition.body, depth + 1)
        self._definition = outer

    def _action(self) -> TemplateAction:
        head = [token.text for token in self._tokens[:-5:-1]]
        for count in (1, 3):
            if head[count : count + 1] in ([":="], ["="]) and head[0][0] == "$":
                del self._tokens[-count - 1 :]
                return TemplateAction(tuple(head[:count:2]), head[count] == ":=", self._pipeline(0))
        if head[:1] == ["template"]:
            keyword = self._take()
            name = self._operand(0)
            return TemplateAction((), False, self._call("template", (name, self._pipeline(0)), keyword.start))
        return TemplateAction((), False, self._pipeline(0))

    def _pipeline(self, depth: int) -> Expression:
        value = self._command((), depth)
        while self._peek() == "|":
            self._take()
            depth += 1
            value = self._command((value,), depth)
        return value

    def _command(self, piped: tuple[Expression, ...], depth: int) -> Expression:
        if depth > _MAX_NESTING:
            raise TemplateSyntaxError("an expression nests too deep")
        function = self._take() if _is_function(self._peek()) and "." not in self._peek() else None
        operands = []
        while self._peek()[:1] not in ("", "|", ")"):
            operands.append(self._operand(depth))
        if function:
            return self._call(function.text, (*operands, *piped), function.start)
        if len(operands) == 1 and not piped:
            return operands[0]
        # A method, such as `.Files.Get "x"`.
        return Call("", (*operands, *piped), self._end, self._end)

    def _operand(self, depth: int) -> Expression:
        token = self._take()
        head, *fields = token.text.split(".")
        value: str | Expression
        if token.text[:1] in ('"', "`"):
            return Literal(token.text[1:-1].replace('\\"', '"') if token.text[0] == '"' else token.text[1:-1])
        if token.text == "(":
            value = self._pipeline(depth + 1)
            fields = self._take().text.split(".")[1:]
        elif head[:1] in ("", "$"):
            value = head or "."
        elif _is_function(head):
            value = Call(head, (), token.start, token.start + len(head))
            self._definition.calls.append(value)
        else:
            return Literal(token.text if token.text.isdecimal() else None)
        if not isinstance(value, str) and not fields:
            return value
        self._definition.fields.update(fields[-1:])
        return FieldAccess(value, tuple(filter(None, fields)))

    def _call(self, function: str, arguments: tuple[Expression, ...], start: int) -> Call:
        call = Call(function, arguments, start, self._end)
        self._definition.calls.append(call)
        return call

    def _peek(self) -> str:
        return self._tokens[-1].text if self._tokens else ""

    def _take(self) -> _Token:
        token = self._tokens.pop() if self._tokens else _END
        self._end = token.end or self._end
        return token


def _is_function(word: str) -> bool:
    return word[:1].isalpha() and word not in _CONSTANTS
