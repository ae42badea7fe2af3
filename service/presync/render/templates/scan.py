"""Follows aliases through every branch of a chart's templates, to the calls that write to `.Values`."""

import contextlib
from collections import ChainMap
from typing import NamedTuple

from presync.model.paths import Path
from presync.render.chart.model import ChartScope
from presync.render.templates.aliases import ANY, Found, Fresh, Shared, Text, Value, as_key, either, member
from presync.render.templates.program import INCLUDES, Program, Unit
from presync.render.templates.syntax import (
    Block,
    Call,
    Expression,
    FieldAccess,
    Literal,
    Statement,
    TemplateAction,
    TemplateSyntaxError,
    parse,
)

MERGES = frozenset(("merge", "mustMerge", "mergeOverwrite", "mustMergeOverwrite"))
WRITERS = MERGES | {"set", "unset"}

_FOLLOWED = WRITERS | {"lookup", "tpl"}
_CHOICES = frozenset(("default", "coalesce", "required", "or"))
_ELEMENTS = frozenset(("first", "last", "mustFirst", "mustLast"))
_LISTS = frozenset(("list", "tuple"))
_ADDS = frozenset(("append", "mustAppend", "push", "prepend", "mustPrepend"))
#: These give a new map or list with the members of their first argument.
_SHALLOW = frozenset(
    name
    for function in (
        "pick",
        "omit",
        "values",
        "rest",
        "initial",
        "reverse",
        "uniq",
        "without",
        "compact",
        "slice",
    )
    for name in (function, f"must{function.title()}")
)
_MAX_INCLUDES = 12

TemplateVariables = ChainMap[str, Value]


class ValuesWrite(NamedTuple):
    location: str
    function: str
    #: The names that lead to the chart whose file was running.
    scope: tuple[str, ...]
    #: The map that is written, from the root chart's values, and the key if the call names one.
    destination: Path
    key: str
    certain: bool
    in_dependency: bool


class Scan:
    def __init__(self, program: Program) -> None:
        self.writes: dict[ValuesWrite, None] = {}
        #: The paths that templates read in what `lookup` returns.
        self.looked_up: set[Path] = set()
        self._program = program
        self._followed = program.reaching(_matters)
        self._contexts: dict[tuple[str, ...], Fresh] = {}
        self._stack: list[Unit] = []
        #: The `tpl` call whose string is being read, which stands for every call in that string.
        self._within: Call | None = None

    def run(self) -> None:
        for unit in self._program.files:
            self._include(unit, (self._context(unit.scope),))

    def _context(self, scope: ChartScope) -> Fresh:
        """The `$` that all the files of one chart share."""
        if scope.names not in self._contexts:
            subcharts = {
                each.names[-1]: (self._context(each),)
                for each in scope.chart.scopes(scope.names)
                if len(each.names) == len(scope.names) + 1
            }
            members: dict[str, Value] = {
                "Values": (Shared(scope.names),),
                "Subcharts": (Fresh({**subcharts}),),
            }
            self._contexts[scope.names] = Fresh(members)
        return self._contexts[scope.names]

    def _include(self, unit: Unit, dot: Value) -> None:
        if unit in self._followed and unit not in self._stack and len(self._stack) < _MAX_INCLUDES:
            self._stack.append(unit)
            within, self._within = self._within, None
            self._body(unit.definition.body, ChainMap({"$": dot, ".": dot}))
            self._within = within
            self._stack.pop()

    def _body(self, body: list[Statement], variables: TemplateVariables) -> None:
        for statement in body:
            if isinstance(statement, Block):
                self._block(statement, variables.new_child())
            else:
                bind(statement, self._value(statement.value, variables), variables)

    def _block(self, block: Block, variables: TemplateVariables) -> None:
        value = self._value(block.header.value, variables)
        if block.keyword == "range":
            value = self._member(value, ANY)
        bind(block.header, value, variables)
        before = [dict(scope) for scope in variables.maps]
        self._body(block.body, variables.new_child({} if block.keyword == "if" else {".": value}))
        other = ChainMap(*before)
        self._body(block.otherwise, other.new_child())
        join_branches(variables, before)

    def _value(self, expression: Expression, variables: TemplateVariables) -> Value:
        self._program.deadline.tick()
        if isinstance(expression, Literal):
            return () if expression.text is None else (Text(expression.text),)
        if isinstance(expression, FieldAccess):
            base = expression.base
            value = variables.get(base, ()) if isinstance(base, str) else self._value(base, variables)
            for name in expression.fields:
                value = value if name == "AsMap" else self._member(value, name)
            return value
        arguments = [self._value(argument, variables) for argument in expression.arguments]
        if expression.function in WRITERS and arguments:
            return self._write(expression, arguments[0], arguments[1:])
        if expression.function in INCLUDES and len(arguments) > 1:
            self._call(expression, as_key(arguments[0]), arguments[1])
        elif expression.function == "tpl" and len(arguments) > 1:
            self._tpl(expression, as_key(arguments[0]), arguments[1])
        return self._result(expression.function, arguments) if arguments else _nullary(expression.function)

    def _call(self, call: Call, name: str, dot: Value) -> None:
        known = call if name == ANY else call._replace(arguments=(Literal(name),))
        callees = self._program.callees(known, self._stack[-1])
        # Of several that fit a computed name, any may be meant for another argument: the probe judges those.
        if len(callees) == 1:
            self._include(callees[0], dot)

    def _tpl(self, call: Call, text: str, dot: Value) -> None:
        if "{{" in text and not self._within:
            self._within = call
            with contextlib.suppress(TemplateSyntaxError):
                self._body(parse(text).main.body, ChainMap({"$": dot, ".": dot}))
            self._within = None

    def _result(self, function: str, arguments: list[Value]) -> Value:
        first, *rest = arguments
        match function:
            case "lookup":
                return (Found(()),)
            case "index" | "get":
                return self._descend(first, rest)
            case "hasKey":
                self._descend(first, rest)
            case "dig" if len(arguments) > 2:
                return either(self._descend(arguments[-1], arguments[:-2]), arguments[-2])
            case "ternary":
                return either(*arguments[:2])
            case "and":
                return arguments[-1]
            case "dict":
                return (Fresh(dict(zip(map(as_key, arguments[::2]), rest[::2], strict=False))),)
            case "pluck":
                return (Fresh({ANY: self._member(either(*rest), as_key(first))}),)
            case "concat":
                return (Fresh(copies=either(*arguments)),)
            case _ if function in _CHOICES:
                # Text that only stands in for a missing value says nothing of the key that is used.
                return either(*arguments, (Text(ANY),))
            case _ if function in _ELEMENTS:
                return self._member(first, ANY)
            case _ if function in _LISTS:
                return (Fresh({str(index): value for index, value in enumerate(arguments)}),)
            case _ if function in _ADDS:
                return (Fresh({ANY: either(*rest)}, copies=first),)
            case _ if function in _SHALLOW:
                return (Fresh(copies=first),)
        return _nullary(function)

    def _descend(self, value: Value, keys: list[Value]) -> Value:
        for key in keys:
            value = self._member(value, as_key(key))
        return value

    def _member(self, value: Value, key: str) -> Value:
        found = member(value, key)
        self.looked_up.update(each.path for each in found if isinstance(each, Found))
        return found

    def _write(self, call: Call, destination: Value, arguments: list[Value]) -> Value:
        key = as_key(arguments[0]) if arguments and call.function not in MERGES else ""
        for each in destination:
            if isinstance(each, Shared):
                self._record(call, each, key)
            elif isinstance(each, Fresh) and call.function in MERGES:
                self._merge(call, each, arguments)
            elif isinstance(each, Fresh):
                self._set(call, each, key, either(*arguments[1:]))
        return destination

    def _set(self, call: Call, fresh: Fresh, key: str, value: Value) -> None:
        for names, context in self._contexts.items() if key == "Values" else ():
            if context is fresh:
                self._record(call, Shared(names), "")
                return
        fresh.members[key] = either(fresh.members.get(ANY, ()), value) if key == ANY else value

    def _merge(self, call: Call, fresh: Fresh, sources: list[Value]) -> None:
        """A merge descends into a map that both sides have, and that map may be a shared one."""
        for source in sources:
            for held in member((fresh,), ANY):
                if isinstance(held, Shared):
                    self._record(call, Shared(held.path, certain=False), "")
            if any(fresh is context for context in self._contexts.values()):
                continue
            fresh.copies = either(fresh.copies, source)
            fresh.filled |= not source or any(isinstance(each, Fresh) and each.filled for each in source)

    def _record(self, call: Call, destination: Shared, key: str) -> None:
        unit = self._stack[-1]
        location = f"{unit.file}:{unit.template.line_of(self._within or call)}"
        scope = self._stack[0].scope.names
        write = ValuesWrite(
            location, call.function, scope, destination.path, key, destination.certain, bool(unit.scope.names)
        )
        self.writes[write] = None


def _matters(unit: Unit) -> bool:
    return any(
        call.function in _FOLLOWED and (call.function != "tpl" or _has_literal_text(call))
        for call in unit.definition.calls
    )


def _has_literal_text(call: Call) -> bool:
    return bool(call.arguments) and isinstance(call.arguments[0], Literal)


def _nullary(function: str) -> Value:
    """What a function gives when that owes nothing to its arguments."""
    if function in ("dict", "list"):
        return (Fresh(),)
    return (Fresh(filled=True),) if function.lower().endswith(("deepcopy", "fromyaml", "fromjson")) else ()


def join_branches(variables: TemplateVariables, other: list[dict[str, Value]]) -> None:
    """After a block, either branch may have been taken."""
    for scope, other_scope in zip(variables.maps, other, strict=True):
        for name, old in other_scope.items():
            if scope[name] is not old:
                scope[name] = either(scope[name], old)


def bind(action: TemplateAction, value: Value, variables: TemplateVariables) -> None:
    # Under `range`, the first of two variables is the key.
    for name, bound in zip(reversed(action.variables), (value, ()), strict=False):
        scopes = [] if action.declares else [scope for scope in variables.maps if name in scope]
        (scopes or variables.maps)[0][name] = bound
