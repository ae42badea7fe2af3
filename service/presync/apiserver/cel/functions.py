"""Every CEL function that presync has, and the choice among a function's overloads."""

from collections import defaultdict
from collections.abc import Container
from functools import cache
from typing import Any

from presync.apiserver.cel import formats, kubernetes, lists, standard, strings, times
from presync.apiserver.cel.syntax import Expression
from presync.apiserver.cel.values import FailedError, Function, UnsupportedCelError, WrongTypeError, type_of

#: Every overload, by its function's name and its number of parameters.
OVERLOADS: dict[tuple[str, int], list[Function]] = defaultdict(list)
for _module in (standard, strings, lists, times, formats, kubernetes):
    for _function in map(Function._make, _module.functions()):
        OVERLOADS[_function.name, len(_function.parameters)].append(_function)

#: What stands before the dot in a name such as `sets.contains`.
NAMESPACES = frozenset(name.partition(".")[0] for name, _ in OVERLOADS if "." in name[1:])


def resolved(
    name: str, operands: tuple[Expression, ...], variables: Container[str]
) -> tuple[str, tuple[Expression, ...]]:
    """A call's function and arguments. `sets.contains(a, b)` parses as a method of `sets`, and is none."""
    if name[0] == "." and operands[0].kind == "name" and (prefix := operands[0].value) in NAMESPACES:
        is_function = (prefix + name, len(operands) - 1) in OVERLOADS
        if is_function or prefix not in variables:
            return prefix + name, operands[1:]
    return name, operands


def call(name: str, arguments: list[Any]) -> Any:
    types = tuple(map(type_of, arguments))
    if (name, len(types)) not in OVERLOADS:
        raise UnsupportedCelError(f"the function {name.lstrip('.')}, which presync lacks")
    if not (fitting := candidates(name, types)):
        if "optional" in types:
            # Some of cel-go's functions see through an optional.
            raise UnsupportedCelError
        raise WrongTypeError(f"{name.lstrip('.')} does not take {' and '.join(map(noun, types))}")
    try:
        return fitting[0].run(*arguments)
    except ValueError as error:
        raise FailedError(f"an argument that {name.lstrip('.')} cannot take") from error


@cache
def candidates(name: str, types: tuple[str, ...]) -> list[Function]:
    """The overloads that arguments of these types may fit. A type that is `dyn` or empty fits all."""
    return [
        function
        for function in OVERLOADS.get((name, len(types)), ())
        if all(
            wanted in ("dyn", given) or given in ("dyn", "")
            for wanted, given in zip(function.parameters, types, strict=True)
        )
    ]


def noun(type_name: str) -> str:
    if type_name == "null_type":
        return "null"
    return f"{'an' if type_name[:1] in ('i', 'o') else 'a'} {type_name or 'value'}"
