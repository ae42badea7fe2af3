"""The worst-case cost of an expression. See cel-go's checker/cost.go and `EstimateCallCost` in Kubernetes.

The size of a computed value, such as a filtered list's item, is estimated differently by each version.
So the cost is worked out twice, with such sizes at nothing and without bound.
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from presync.apiserver.cel.compilation.checker import loop_variables
from presync.apiserver.cel.compilation.tree import Term
from presync.apiserver.cel.compilation.types import REQUEST_BYTES, Type

_UNBOUNDED = 2**64
_FIXED_SIZE = ("bool", "int", "uint", "double", "duration", "timestamp")
#: What a macro spends once, and on each item, besides its own expressions.
_MACROS = {
    "all": (1, 3),
    "exists": (1, 4),
    "exists_one": (2, 2),
    "existsOne": (2, 2),
    "filter": (11, 13),
    "map": (11, 12),
    "transformList": (11, 12),
    "transformMap": (31, 3),
    "transformMapEntry": (31, 2),
}
_READS_ARGUMENT = ("url", "cidr", "ip", "isIP", "isCIDR", "quantity", "isQuantity", "semver", "isSemver")
_ONCE_FREE = (*_READS_ARGUMENT, "ip.isCanonical", ".containsIP", ".containsCIDR", ".validate")
_KEEPS_SIZE = (".lowerAscii", ".upperAscii", ".substring", ".trim")
_READS_ITEMS = (".isSorted", ".sum", ".min", ".max", ".indexOf", ".lastIndexOf")
_NOT_MIRRORED = (
    ".slice",
    ".flatten",
    ".sort",
    ".distinct",
    ".reverse",
    "lists.range",
    ".includes",
    "matches",
)


class Cost(NamedTuple):
    """The server's estimate lies between these two."""

    least: int
    most: int


class _Value(NamedTuple):
    cost: int
    size: int
    #: The schema's own type, if the value is a part of a variable.
    declared: Type | None = None


def estimate(tree: Term, variables: dict[str, Type], minor: int) -> Cost:
    """`tree` has been through the checker."""
    scope = {
        name: each.parameters[0] if each.name == "optional" else each for name, each in variables.items()
    }
    return Cost(
        *(_Estimator(unknown, minor < 33).value(tree, dict(scope)).cost for unknown in (0, _UNBOUNDED))
    )


def _read(size: int, times: int = 1) -> int:
    return ceil(size * (0.1 * times))


@dataclass(frozen=True, slots=True)
class _Estimator:
    #: What stands for a size or a cost that presync does not know.
    unknown: int
    #: Older servers lose the size of a macro's result, and take some library functions to be free.
    is_old: bool

    def value(self, tree: Term, scope: dict[str, Type | None]) -> _Value:
        if tree.kind == "literal":
            return _Value(0, len(tree.value) if type(tree.value) in (str, bytes) else 1)
        if tree.kind == "name":
            # The server takes a type's name, such as `int`, to be as large as `self`.
            return self._part(1, scope.get(tree.name, scope.get("self")))
        if tree.kind == "macro":
            return self._macro(tree, scope)
        if tree.name == "has" and tree.kind == "call":
            return _Value(self.value(tree.operands[0].operands[0], scope).cost, 1)
        operands = [self.value(each, scope) for each in tree.operands]
        spent = sum(each.cost for each in operands)
        if tree.kind in ("list", "map"):
            return (
                _Value(spent + 10, len(operands))
                if tree.kind == "list"
                else _Value(spent + 30, len(operands) // 2)
            )
        of = operands[0].declared if operands else None
        if tree.kind == "select":
            member = of.member(tree.name) if of else None
            return self._part(spent + (tree.operands[0].type.name in ("object", "map")), member)
        if tree.name == "[]":
            is_plain = tree.operands[0].type.name in ("list", "map")
            return self._part(spent + 1, of.parameters[-1] if of and is_plain else None)
        if tree.name == "?:":
            condition, *branches = operands
            cost, size = max(each.cost for each in branches), max(each.size for each in branches)
            return _Value(condition.cost + cost, size)
        cost, known = self._call(tree, operands)
        if self.is_old and tree.name in _ONCE_FREE:
            cost = min(cost, max(self.unknown, 1))
        size = known if known is not None else 1 if tree.type.name in _FIXED_SIZE else self.unknown
        return _Value(min(spent + cost, _UNBOUNDED), min(size, _UNBOUNDED))

    def _part(self, cost: int, declared: Type | None) -> _Value:
        if declared and declared.may_be_larger and self.unknown:
            return _Value(cost, REQUEST_BYTES, declared)
        return _Value(cost, declared.size if declared else self.unknown, declared)

    def _macro(self, tree: Term, scope: dict[str, Type | None]) -> _Value:
        if tree.name not in _MACROS:
            return _Value(self.unknown, self.unknown)
        over, names = self.value(tree.operands[0], scope), tree.operands[1 : 1 + tree.value]
        bound: tuple[Type | None, ...] = (None,) * len(names)
        if over.declared and over.declared.parameters:
            bound = loop_variables(tree.name, over.declared, len(names))
            # A list's index is no part of the schema.
            bound = (None, bound[1]) if (over.declared.name, len(names)) == ("list", 2) else bound
        scope = scope | {each.name: kind for each, kind in zip(names, bound, strict=True)}
        once, each_time = _MACROS[tree.name]
        each_time += sum(self.value(each, scope).cost for each in tree.operands[1 + len(names) :])
        cost = min(over.cost + once + over.size * each_time, _UNBOUNDED)
        return _Value(cost, 1 if tree.type.name == "bool" else self.unknown if self.is_old else over.size)

    def _call(self, tree: Term, operands: list[_Value]) -> tuple[int, int | None]:
        """What the function itself costs, and the size of its result if that is known."""
        name = tree.name
        first, second, *_ = *(each.size for each in operands), 0, 0
        kinds = [each.type.name for each in tree.operands]
        is_text = "string" in kinds or "bytes" in kinds
        if name in ("&&", "||", "?"):
            return 0, None
        if name in ("==", "!=") and kinds[0][0].isupper():
            return min(self.unknown, 7), None
        if name in ("==", "!=") or (name in ("<", "<=", ">", ">=") and is_text):
            return _read(min(first, second)), None
        if name == "+" and (is_text or tree.type.name == "list"):
            return _read(first + second) if is_text else 1, first + second
        if name == "in":
            return {"list": second, "map": 1}.get(kinds[1], self.unknown), None
        if name in (".startsWith", ".endsWith"):
            return _read(second), None
        if name == ".contains":
            return _read(first) * _read(second), None
        if name in (".matches", ".find", ".findAll"):
            return _read(first + 1) * ceil(second * 0.25), None if name == ".matches" else first
        if name in _KEEPS_SIZE or name in _READS_ARGUMENT or name == ".format":
            return _read(first), first if name in _KEEPS_SIZE or name == "url" else None
        if name == ".split":
            limit = tree.operands[-1].value
            return _read(first, 2), limit % _UNBOUNDED if type(limit) is int else first
        if name in (".replace", "ip.isCanonical"):
            return _read(first, 2), None
        if name in _READS_ITEMS or name == ".join":
            return self._over_items(tree, operands)
        if name.startswith("sets."):
            return 1 + first * second * (2 if name == "sets.equivalent" else 1), None
        if name == ".validate":
            return _read(second) * 32, None
        if name in (".containsIP", ".containsCIDR"):
            return (4 if name == ".containsIP" else 7) + _read(second) * (kinds[1] == "string"), None
        if (name, *kinds) in (("bytes", "string"), ("string", "bytes"), ("strings.quote", "string")):
            return _read(first), None
        may_be_text = set(kinds) == {"dyn"} and name in ("+", "<", "<=", ">", ">=", "string", "bytes")
        if name in _NOT_MIRRORED or may_be_text:
            return self.unknown, None
        return 1, None

    def _over_items(self, tree: Term, operands: list[_Value]) -> tuple[int, int | None]:
        items, of = operands[0], tree.operands[0].type
        if of.name != "list":
            return _read(items.size) if of.name == "string" else self.unknown, None
        each = items.declared.parameters[0].size if items.declared else self.unknown
        if tree.name == ".join":
            size = items.size * each + sum(glue.size for glue in operands[1:]) * max(items.size - 1, 0)
            return _read(size), size
        return items.size * (1 + _read(each) * (of.parameters[0].name in ("string", "bytes"))), None
