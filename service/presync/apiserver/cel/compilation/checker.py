"""CEL's type checker, after cel-go's. Where the two differ, this one is the more lenient."""

import re
from dataclasses import dataclass, field

from presync.apiserver import regexp
from presync.apiserver.cel.compilation.functions import MACROS, NEWEST, overloads
from presync.apiserver.cel.compilation.tree import CompileError, Term, UnknownError
from presync.apiserver.cel.compilation.types import BOOL, DYN, FREE, INT, Type, joined, optional
from presync.apiserver.cel.syntax import RESERVED

Scope = dict[str, Type]

_TYPE_NAMES = "bool bytes double dyn int list map null_type optional_type string type uint"
#: The first parts of qualified type names, such as `google.protobuf.Duration`.
_PACKAGES = ("google", "kubernetes", "net")
_PARAMETERS = ("A", "B")
_CONVERSIONS = ("bool", "double", "int", "uint", "timestamp")
_DURATION = re.compile(r"[-+]?(?:0|(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[nuµμm]?s|m|h))+)")


@dataclass(slots=True)
class Checker:
    variables: Scope
    minor: int
    used: set[str] = field(default_factory=set)
    #: False once a literal is met that the server parses and presync does not.
    complete: bool = True
    #: The arguments of `format` may be a list of mixed types.
    _formats: int = 0

    def check(self, tree: Term, scope: Scope) -> Type:
        """The type of `tree`, which is also noted on it and on each of its parts."""
        match tree.kind:
            case "literal":
                tree.type = Type(tree.name)
            case "name":
                tree.type = self._name(tree.name, scope)
            case "select":
                tree.type = self._select(self.check(tree.operands[0], scope), tree.name)
            case "list":
                tree.type = Type("list", (self._common(tree.operands, scope),))
            case "map":
                tree.type = Type("map", tuple(self._common(tree.operands[at::2], scope) for at in (0, 1)))
            case "method":
                tree.type = self._method(tree, scope)
            case _:
                tree.type = self._call(tree, scope)
        return tree.type

    def _name(self, name: str, scope: Scope) -> Type:
        if name in scope:
            return scope[name]
        if name in self.variables:
            self.used.add(name)
            return self.variables[name]
        if name in _TYPE_NAMES.split():
            return Type("type")
        if name in _PACKAGES or self.minor > NEWEST:
            raise UnknownError
        raise CompileError(f"{name} is not declared")

    def _select(self, of: Type, name: str) -> Type:
        if of.name == "optional":
            return optional(self._select(of.parameters[0], name))
        if of.name == "map":
            return of.parameters[1]
        if of in (DYN, FREE):
            return Type(of.name)
        if of.name != "object":
            raise CompileError(f"it asks for the field {name} of a value of type {of}")
        keyword = of.member(f"__{name}__") if name in RESERVED else None
        if keyword and self.minor < 31:
            raise CompileError(f"this version of Kubernetes needs {name} written as __{name}__")
        if found := keyword or of.member(name):
            return found
        raise CompileError(f"the schema gives {of.place} no field {name} that a rule can see")

    def _common(self, items: list[Term], scope: Scope) -> Type:
        common = FREE
        for item in items:
            both = joined(common, self.check(item, scope))
            if both is None and not self._formats:
                raise CompileError(f"a list or map in it mixes the types {common} and {item.type}")
            common = both or DYN
        return common

    def _method(self, tree: Term, scope: Scope) -> Type:
        receiver, *arguments = tree.operands
        if macro := MACROS.get((tree.name, len(arguments))):
            self._require(tree.name, macro[1])
            tree.kind, tree.value = "macro", macro[0]
            return self._macro(tree, scope)
        if receiver.kind == "name" and f"{receiver.name}.{tree.name}" in overloads():
            tree.kind, tree.name, tree.operands = "call", f"{receiver.name}.{tree.name}", arguments
        else:
            tree.name = f".{tree.name}"
        return self._call(tree, scope)

    def _require(self, name: str, since: int) -> None:
        if since > self.minor:
            raise CompileError(f"a new rule can use {name.lstrip('.')} only from Kubernetes 1.{since + 1} on")

    def _call(self, tree: Term, scope: Scope) -> Type:
        name = tree.name
        self._formats += name == ".format"
        given = [self.check(each, scope) for each in tree.operands]
        self._formats -= name == ".format"
        if name == "has" and len(given) == 1:
            if tree.operands[0].kind != "select":
                raise CompileError("has() takes a field, as in has(self.name)")
            return BOOL
        # The parser writes `a.?b` as `a[?'b']`.
        if name == "[?]" and type(tree.operands[1].value) is str:
            found = self._select(given[0], tree.operands[1].value)
            return found if given[0].name == "optional" else optional(found)
        self._literals(tree)
        return self._resolve(name, given)

    def _resolve(self, name: str, given: list[Type]) -> Type:
        """Mirrors `resolveOverload`."""
        results = []
        for parameters, result, since in overloads().get(name, ()):
            bound: Scope = {}
            pairs = zip(parameters, given, strict=False)
            if len(parameters) == len(given) and all(_binds(wanted, each, bound) for wanted, each in pairs):
                self._require(name, since)
                results.append(_substituted(result, bound))
        if len(set(results)) > 1 or (len(results) > 1 and _is_free(results[0])):
            return FREE if any(map(_is_free, given)) else DYN
        if results:
            return results[0]
        if self.minor > NEWEST:
            raise UnknownError
        if name not in overloads():
            raise CompileError(f"there is no {'method' if name[0] == '.' else 'function'} {name.lstrip('.')}")
        raise CompileError(f"{name.lstrip('.')} does not apply to ({', '.join(map(str, given))})")

    def _literals(self, tree: Term) -> None:
        """The server compiles constant patterns and converts constant strings along with the rule."""
        match tree.name, [each.value for each in tree.operands]:
            case ".matches" | ".find" | ".findAll", [_, str(pattern), *_]:
                if why := regexp.syntax_error(pattern):
                    raise CompileError(f"a pattern in it is not valid ({why})")
            case "duration", [str(text)] if not _DURATION.fullmatch(text):
                raise CompileError(f"{text} is not a duration such as 1h30m")
            case name, [str(), *_] if name == ".format" or name in _CONVERSIONS:
                self.complete = False

    def _macro(self, tree: Term, scope: Scope) -> Type:
        """Mirrors `checkComprehension`, on the macro as it is written."""
        name, receiver, names = tree.name, tree.operands[0], tree.operands[1 : 1 + tree.value]
        if any(each.kind != "name" for each in names):
            raise CompileError(f"{name} takes the name of a variable first")
        of = self.check(receiver, scope)
        bound = loop_variables(name, of, len(names))
        scope = scope | {each.name: kind for each, kind in zip(names, bound, strict=True)}
        *conditions, last = (self.check(each, scope) for each in tree.operands[1 + len(names) :])
        result = {
            "filter": Type("list", (bound[0],)),
            "map": Type("list", (last,)),
            "transformList": Type("list", (last,)),
            "transformMap": Type("map", (bound[0], last)),
            "transformMapEntry": last if last.name == "map" else FREE,
            "optMap": optional(last),
            "optFlatMap": last if last.name == "optional" else FREE,
            "sortBy": of,
        }.get(name, BOOL)
        if name.startswith(("all", "exists", "filter")):
            conditions.append(last)
        if wrong := next((each for each in conditions if not joined(each, BOOL)), None):
            raise CompileError(f"the condition of {name} is of type {wrong}, not bool")
        return result


def loop_variables(macro: str, of: Type, count: int) -> tuple[Type, ...]:
    """The types of a macro's one or two variables."""
    if of in (DYN, FREE):
        return (Type(of.name),) * count
    if of.name not in (("optional",) if macro.startswith("opt") else ("list", "map")):
        raise CompileError(f"{macro} does not apply to a value of type {of}")
    return (INT, *of.parameters) if (of.name, count) == ("list", 2) else of.parameters[:count]


def _is_free(kind: Type) -> bool:
    return kind == FREE or any(map(_is_free, kind.parameters))


def _binds(wanted: Type, given: Type, bound: Scope) -> bool:
    if wanted.name in _PARAMETERS:
        both = joined(bound.get(wanted.name, FREE), given)
        bound[wanted.name] = both or FREE
        return both is not None
    if wanted.parameters and wanted.name == given.name:
        return all(_binds(*pair, bound) for pair in zip(wanted.parameters, given.parameters, strict=True))
    return joined(wanted, given) is not None


def _substituted(result: Type, bound: Scope) -> Type:
    if result.name in _PARAMETERS:
        return bound.get(result.name, FREE)
    return Type(result.name, tuple(_substituted(each, bound) for each in result.parameters))
