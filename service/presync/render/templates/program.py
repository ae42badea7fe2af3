"""All the templates of a chart and its subcharts, and which of them includes which."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import escape

from presync.render.chart.model import Chart, ChartScope
from presync.render.templates.deadline import Deadline
from presync.render.templates.syntax import (
    Call,
    Definition,
    Expression,
    FieldAccess,
    Literal,
    Template,
    parse,
)

INCLUDES = frozenset(("include", "template"))


@dataclass(frozen=True, slots=True, eq=False)
class Unit:
    """A file's own body, or a named template."""

    scope: ChartScope
    file: str
    template: Template
    definition: Definition

    def uses(self, functions: frozenset[str]) -> bool:
        return any(call.function in functions for call in self.definition.calls)


def is_executed(name: str) -> bool:
    return name.startswith("templates/") and not name.rpartition("/")[2].startswith("_")


def text_of(data: bytes) -> str:
    """Decoded so that an edit can be encoded again with every other byte as it was."""
    return data.decode(errors="surrogateescape")


class Program:
    def __init__(self, chart: Chart) -> None:
        #: The files that Helm executes, in its order.
        self.files: list[Unit] = []
        self.deadline = Deadline()
        self._named: dict[str, Unit] = {}
        self._matches: dict[str, list[Unit]] = {}
        parsed = functools.cache(lambda data: parse(text_of(data)))
        sources = {
            scope.prefix + name: (scope, name, data)
            for scope in chart.scopes()
            for name, data in scope.chart.templates.items()
        }
        # https://github.com/helm/helm/blob/v4.2.0/pkg/engine/engine.go, sortTemplates
        for file in sorted(sources, key=lambda file: (file.count("/"), file), reverse=True):
            scope, name, data = sources[file]
            template = parsed(data)
            self.deadline.look()
            self._named |= {key: Unit(scope, file, template, each) for key, each in template.named.items()}
            self._named[file] = Unit(scope, file, template, template.main)
            if is_executed(name) and scope.chart.metadata.get("type") != "library":
                self.files.append(self._named[file])
        self._callers = self._find_callers()

    @property
    def units(self) -> list[Unit]:
        return list(self._named.values())

    def callees(self, call: Call, caller: Unit) -> list[Unit]:
        """What an `include` may run. A name that is computed stands for all the names that fit it."""
        glob = _glob(call.arguments[0], caller) if call.arguments else ""
        if glob not in self._matches:
            self._matches[glob] = self._match(glob)
        return self._matches[glob]

    def reaching(self, wanted: Callable[[Unit], bool]) -> set[Unit]:
        """The units that are wanted, or include one that is, at any remove."""
        pending = list(filter(wanted, self._named.values()))
        found = set(pending)
        while pending:
            callers = self._callers[pending.pop()] - found
            found |= callers
            pending += callers
        return found

    def _find_callers(self) -> dict[Unit, set[Unit]]:
        callers = defaultdict(set)
        for unit in self._named.values():
            for call in unit.definition.calls:
                for callee in self.callees(call, unit) if call.function in INCLUDES else ():
                    self.deadline.tick()
                    callers[callee].add(unit)
        return callers

    def _match(self, glob: str) -> list[Unit]:
        if glob in self._named:
            return [self._named[glob]]
        self.deadline.look()
        return [unit for name, unit in self._named.items() if fnmatchcase(name, glob)]


def _glob(name: Expression, caller: Unit) -> str:
    match name:
        case Literal(str(text)):
            return escape(text)
        case FieldAccess(_, (*_, "Template", "BasePath")):
            return escape(f"{caller.scope.prefix}templates")
        case Call("print", parts):
            return "".join(_glob(part, caller) for part in parts)
        case Call("printf", (Literal(str(layout)), *parts)):
            globs = (_glob(part, caller) for part in parts)
            return re.sub(r"%\w", lambda _: next(globs, "*"), escape(layout))
    return "*"
