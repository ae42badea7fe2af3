"""Evaluates a CEL expression as cel-go's interpreter does, over data of which a part may be unknown.

cel-expr-python can be given neither an unknown value nor a timestamp, and its errors are not cel-go's.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from presync.apiserver.cel import functions
from presync.apiserver.cel.syntax import CelSyntaxError, Expression, parse
from presync.apiserver.cel.values import (
    NONE,
    FailedError,
    LazyMap,
    Opaque,
    Optional,
    UnsupportedCelError,
    WrongTypeError,
    doubt_about_keys,
    has_key,
    known,
    type_of,
)

Scope = Mapping[str, Any]
#: Under this name, which no expression can spell, a scope may hold the cluster's `KubeVersion`.
VERSION = "@version"

#: Each macro's numbers of variables, by its number of arguments. Its receiver is not counted.
MACROS: dict[str, dict[int, int]] = {
    **{name: {2: 1, 3: 2} for name in (".all", ".exists", ".exists_one", ".existsOne")},
    **{name: {3: 2, 4: 2} for name in (".transformList", ".transformMap", ".transformMapEntry")},
    **{name: {2: 1} for name in (".filter", ".sortBy", ".optMap", ".optFlatMap")},
    ".map": {2: 1, 3: 1},
}
#: The names that stand for types, and what `type_of` calls each.
TYPE_NAMES = {
    **{name: name for name in ("bool", "int", "uint", "double", "string", "bytes", "list", "map", "type")},
    "null_type": "null_type",
    "optional_type": "optional",
    "google.protobuf.Timestamp": "timestamp",
    "google.protobuf.Duration": "duration",
}
# The server stops an expression at a cost of a million, and a round of a comprehension costs several.
_MOST_ROUNDS = 100_000


def evaluate(source: str, scope: Scope) -> Any:
    """The expression's value. Raises `FailedError` or `UnsupportedCelError` where it has none."""
    try:
        return _Interpreter().value(parse(source), scope)
    except (CelSyntaxError, RecursionError) as error:
        raise UnsupportedCelError from error


class _Interpreter:
    def __init__(self) -> None:
        self._rounds = 0

    def value(self, node: Expression, scope: Scope) -> Any:
        kind, name, operands = node
        if kind == "literal":
            return name
        if kind == "name" and name in scope:
            return known(scope[name])
        if kind == "select" and not (name[0].isupper() and node.dotted in TYPE_NAMES):
            return _member(self._target(operands[0], scope), name, name)
        if kind == "call":
            return self._call(name, operands, scope)
        if kind == "list":
            return [item for each in operands for item in self._given(each, each, scope)]
        if kind == "map":
            return self._map(operands, scope)
        if node.dotted in TYPE_NAMES:
            return Opaque("type", TYPE_NAMES[node.dotted])
        raise UnsupportedCelError

    def _target(self, node: Expression, scope: Scope) -> Any:
        """What a field or an item is taken from. cel-go does not look into a variable's optional."""
        value = self.value(node, scope)
        if type(value) is Optional and node.kind == "select" and node.dotted:
            raise UnsupportedCelError
        return value

    def _given(self, marked: Expression, node: Expression, scope: Scope) -> list[Any]:
        """The value of a list's item or a map's entry, or nothing if it is optional and has none."""
        value = self.value(_unmarked(node), scope)
        if marked.kind != "optional":
            return [value]
        return [value.value] if _typed(value, "optional").has_value else []

    def _map(self, operands: tuple[Expression, ...], scope: Scope) -> dict[Any, Any]:
        pairs = zip(operands[::2], operands[1::2], strict=True)
        return _map_of(
            (self.value(_unmarked(key), scope), value)
            for key, node in pairs
            for value in self._given(key, node, scope)
        )

    def _call(self, name: str, operands: tuple[Expression, ...], scope: Scope) -> Any:
        if name in ("&&", "||"):
            return decided(name == "||", (partial(self.value, each, scope) for each in operands))
        if name == "?:":
            return self.value(operands[1 if _typed(self.value(operands[0], scope), "bool") else 2], scope)
        if name == "has" and operands and operands[0].kind == "select":
            return _has(self._target(operands[0].operands[0], scope), operands[0].value)
        if name == "[]":
            target, index = self._target(operands[0], scope), _unmarked(operands[1])
            key = self.value(index, scope)
            if operands[1].kind == "optional":
                return _optional_member(target, key)
            return _member(target, key, key if index.kind == "literal" else None)
        if name in (".or", ".orValue") and len(operands) == 2:
            first = self.value(operands[0], scope)
            if type(first) is not Optional and VERSION not in scope:
                raise UnsupportedCelError
            if type(first) is not Optional and scope[VERSION] < (1, 37):
                # Until then cel-go hands back a receiver that is no optional, and public policies rely on it.
                return first
            if not _typed(first, "optional").has_value:
                return self.value(operands[1], scope)
            return first if name == ".or" else known(first.value)
        if count := MACROS.get(name, {}).get(len(operands) - 1):
            names = [each.value for each in operands[1 : count + 1]]
            return self._macro(name, self.value(operands[0], scope), names, operands[count + 1 :], scope)
        name, operands = functions.resolved(name, operands, scope)
        return functions.call(name, [self.value(each, scope) for each in operands])

    def _macro(
        self, name: str, target: Any, names: list[str], steps: tuple[Expression, ...], scope: Scope
    ) -> Any:
        *filters, last = steps
        if name in (".optMap", ".optFlatMap"):
            if not _typed(target, "optional").has_value:
                return NONE
            result = self.value(last, {**scope, names[0]: target.value})
            return Optional(True, result) if name == ".optMap" else result
        scopes = self._scopes(target, names, scope)
        if name in (".all", ".exists"):
            result = decided(name == ".exists", (partial(self.value, last, each) for each in scopes))
            if type_of(target) == "map" and result != (name == ".exists"):
                known(doubt_about_keys(target))
            return result
        if type_of(target) == "map":
            known(doubt_about_keys(target))
        results = [
            (each[names[0]], self.value(last, each))
            for each in scopes
            if all(_typed(self.value(step, each), "bool") for step in filters)
        ]
        return _gathered(name, results)

    def _scopes(self, target: Any, names: list[str], scope: Scope) -> Iterator[Scope]:
        """The scope of each round of a comprehension."""
        rounds: Iterable[tuple[Any, ...]]
        if type_of(target) == "map":
            rounds = (entry for entry in target.items() if getattr(entry[1], "present", True))
        else:
            items = _typed(target, "list")
            rounds = enumerate(items) if len(names) == 2 else ((item,) for item in items)
        for values in rounds:
            self._rounds += 1
            if self._rounds > _MOST_ROUNDS:
                raise UnsupportedCelError("more steps than presync takes")
            yield {**scope, **dict(zip(names, values, strict=False))}


def _gathered(macro: str, results: list[tuple[Any, Any]]) -> Any:
    """What a macro makes of each round's first variable and result."""
    if macro in (".map", ".transformList"):
        return [result for _, result in results]
    if macro == ".transformMap":
        return _map_of(results)
    if macro == ".transformMapEntry":
        return _map_of(entry for _, result in results for entry in _typed(result, "map").items())
    if macro == ".sortBy":
        keys = functions.call(".sort", [[key for _, key in results]])
        return [item for item, _ in sorted(results, key=lambda result: keys.index(result[1]))]
    kept = [item for item, result in results if _typed(result, "bool")]
    return kept if macro == ".filter" else len(kept) == 1


def _map_of(entries: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    result: dict[Any, Any] = {}
    for key, value in entries:
        if has_key(result, key):
            raise UnsupportedCelError("a map with a repeated key")
        result[key] = value
    return result


def decided(decisive: bool, operands: Iterable[Callable[[], Any]]) -> bool:
    """`||` or `&&`: a decisive operand outweighs an unknown one, and that outweighs an error."""
    problem: Exception | None = None
    for operand in operands:
        try:
            if _typed(operand(), "bool") == decisive:
                return decisive
        except UnsupportedCelError as error:
            problem = problem if isinstance(problem, UnsupportedCelError) else error
        except FailedError as error:
            problem = problem or error
    if problem:
        raise problem
    return not decisive


def _unmarked(node: Expression) -> Expression:
    return node.operands[0] if node.kind == "optional" else node


def _typed(value: Any, wanted: str) -> Any:
    if (actual := type_of(value)) != wanted:
        raise WrongTypeError(f"{functions.noun(actual)} where it needs {functions.noun(wanted)}")
    return value


def _has(target: Any, key: Any) -> bool:
    """As a presence test in cel-go's `refQualify`, for which a scalar or null has no fields."""
    if type(target) is Optional:
        return target.has_value and _has(known(target.value), key)
    if isinstance(target, dict):
        return has_key(target, key)
    if type(target) is not list:
        return False
    if type_of(key) not in ("int", "uint", "double") or key % 1:
        raise WrongTypeError("a list where it needs a map")
    return bool(0 <= key < len(target))


def _at(target: Any, key: Any) -> Any:
    if type(target) is LazyMap:
        return target[key]()
    return target[int(key)] if type(target) is list else target[key]


def _optional_member(target: Any, key: Any) -> Optional:
    if not _has(target, key):
        return NONE
    return Optional(True, _at(target.value if type(target) is Optional else target, key))


def _member(target: Any, key: Any, spelled: Any) -> Any:
    """`spelled` is the key if the source has it. One that comes from the data may be a Secret's value."""
    if type(target) is Optional:
        return _optional_member(target, key)
    if _has(target, key):
        return known(_at(target, key))
    if type(target) is list:
        raise FailedError("index out of bounds")
    raise FailedError("no such key" if spelled is None else f"no such key: {spelled}")
