"""Follows every branch of a chart's templates, to the values that they read."""

import re
from collections import ChainMap
from typing import NamedTuple

from presync.model.paths import Path
from presync.render.chart.model import Chart, ChartScope
from presync.render.templates.aliases import ANY, Fresh, Shared, Text, Value, as_key, either, member
from presync.render.templates.program import INCLUDES, Program, Unit
from presync.render.templates.scan import MERGES, TemplateVariables, bind, join_branches
from presync.render.templates.syntax import Block, Call, Expression, FieldAccess, Literal, Statement

#: These give one of their arguments, and look only at whether each is empty.
_CHOICES = frozenset(("default", "coalesce", "required", "or", "and", "ternary"))
_TESTS = frozenset(("not", "empty", "len", "kindIs", "kindOf", "typeIs", "typeOf"))
#: These give their first argument, or a copy of some of it.
_COPIES = frozenset(("deepCopy", "mustDeepCopy", "pick", "omit", "unset"))
_DOTTED = re.compile(r"\w+(\.\w+)+")
_MAX_CALLEES = 32
_MAX_INCLUDES = 16


class ValuesRead(NamedTuple):
    #: From the root chart's values. `*` stands for a key that only a render knows.
    path: Path
    #: All that lies under it is read too, as by `toYaml` or `range`.
    whole: bool


def values_read(chart: Chart) -> set[ValuesRead]:
    """What the templates read by name.

    A chart's values as a whole, as `tpl` is given them, and a computed key at their top are left out: they
    would stand for every value, and a render can tell more.
    """
    program = Program(chart)
    scan = _ReadScan(program)
    tops = {scope.names for scope in chart.scopes()}
    return {
        read
        for unit in program.files
        for read in scan.include(unit, (scan.context(unit.scope),))
        if read.path not in tops and not any(read.path[: len(top) + 1] == (*top, ANY) for top in tops)
    }


class _ReadScan:
    """No map is ever changed here, so equal maps are one object and each include is followed once."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._maps: dict[tuple[tuple[str, Value], ...], Fresh] = {}
        self._included: dict[tuple[Unit, Value], set[ValuesRead]] = {}
        self._stack: list[Unit] = []
        self._reads: set[ValuesRead] = set()

    def context(self, scope: ChartScope) -> Fresh:
        children = (
            each for each in scope.chart.scopes(scope.names) if len(each.names) == len(scope.names) + 1
        )
        subcharts = self._map({each.names[-1]: (self.context(each),) for each in children})
        return self._map({"Values": (Shared(scope.names),), "Subcharts": (subcharts,)})

    def include(self, unit: Unit, dot: Value) -> set[ValuesRead]:
        if (unit, dot) not in self._included:
            outer, self._reads = self._reads, set()
            if unit in self._stack or len(self._stack) >= _MAX_INCLUDES:
                self._read(dot)
            else:
                self._stack.append(unit)
                self._body(unit.definition.body, ChainMap({"$": dot, ".": dot}))
                self._stack.pop()
            self._included[unit, dot], self._reads = self._reads, outer
        return self._included[unit, dot]

    def _map(self, members: dict[str, Value]) -> Fresh:
        return self._maps.setdefault(tuple(members.items()), Fresh(members))

    def _read(self, *values: Value, whole: bool = True) -> None:
        for each in (each for value in values for each in value):
            self._program.deadline.tick()
            if isinstance(each, Shared):
                self._reads.add(ValuesRead(each.path, whole))
            elif isinstance(each, Fresh) and whole:
                self._read(*each.members.values())

    def _read_by_name(self, arguments: list[Value]) -> None:
        """Some library charts are handed a path as text, such as `auth.password`, and look it up."""
        for text in filter(_DOTTED.fullmatch, map(as_key, arguments)):
            self._reads.add(ValuesRead((*self._stack[0].scope.names, *text.split(".")), True))

    def _body(self, body: list[Statement], variables: TemplateVariables) -> None:
        for statement in body:
            if isinstance(statement, Block):
                self._block(statement, variables.new_child())
            elif statement.variables:
                bind(statement, self._value(statement.value, variables), variables)
            else:
                self._read(self._value(statement.value, variables))

    def _block(self, block: Block, variables: TemplateVariables) -> None:
        value = self._value(block.header.value, variables)
        self._read(value, whole=block.keyword == "range")
        if block.keyword == "range":
            value = member(value, ANY)
        bind(block.header, value, variables)
        before = [dict(scope) for scope in variables.maps]
        self._body(block.body, variables.new_child({} if block.keyword == "if" else {".": value}))
        self._body(block.otherwise, ChainMap(*before).new_child())
        join_branches(variables, before)

    def _value(self, expression: Expression, variables: TemplateVariables) -> Value:
        self._program.deadline.tick()
        if isinstance(expression, Literal):
            return () if expression.text is None else (Text(expression.text),)
        if isinstance(expression, FieldAccess):
            base = expression.base
            value = variables.get(base, ()) if isinstance(base, str) else self._value(base, variables)
            return _descend(value, [(Text(name),) for name in expression.fields if name != "AsMap"])
        arguments = [self._value(argument, variables) for argument in expression.arguments]
        if expression.function in INCLUDES and len(arguments) > 1:
            self._call(expression, arguments[0], arguments[1])
            return ()
        return self._result(expression.function, arguments) if arguments else ()

    def _call(self, call: Call, name: Value, dot: Value) -> None:
        self._read(name)
        known = call if as_key(name) == ANY else call._replace(arguments=(Literal(as_key(name)),))
        callees = self._program.callees(known, self._stack[-1])
        if not 0 < len(callees) <= _MAX_CALLEES:
            self._read(dot)
            return
        for callee in callees:
            self._reads |= self.include(callee, dot)

    def _result(self, function: str, arguments: list[Value]) -> Value:
        first, *rest = arguments
        match function:
            case "index" | "get":
                self._read(*rest)
                return _descend(first, rest)
            case "hasKey":
                self._read(*rest)
                self._read(_descend(first, rest), whole=False)
            case "dig" if len(arguments) > 2:
                self._read(*arguments[:-2])
                return either(_descend(arguments[-1], arguments[:-2]), arguments[-2])
            case "dict":
                self._read(*arguments[::2])
                pairs = list(zip(map(as_key, arguments[::2]), rest[::2], strict=False))
                self._read(*(value for key, value in pairs if key == ANY))
                self._read_by_name(rest[::2])
                return (self._map(dict(pairs)),)
            case "list" | "tuple":
                self._read_by_name(arguments)
                return (self._map({str(index): value for index, value in enumerate(arguments)}),)
            case _ if function in _CHOICES:
                self._read(*arguments, whole=False)
                return either(*arguments, (Text(ANY),))
            case _ if function in _TESTS:
                self._read(*arguments, whole=False)
            case _ if function in _COPIES:
                return first
            case _ if function in MERGES or function == "set":
                # What is put into a map may be read through another name for that map.
                self._read(*rest)
                return either(*arguments) if function in MERGES else first
            case _:
                self._read(*arguments)
        return ()


def _descend(value: Value, keys: list[Value]) -> Value:
    for key in keys:
        value = member(value, as_key(key))
    return value
