"""Compiling CEL against a schema, as the API server does before it stores a CRD."""

from typing import NamedTuple

from presync.apiserver.cel.compilation.checker import Checker
from presync.apiserver.cel.compilation.cost import Cost, estimate
from presync.apiserver.cel.compilation.tree import CompileError, UnknownError, term
from presync.apiserver.cel.compilation.types import FREE, Type
from presync.apiserver.cel.syntax import CelSyntaxError, parse

__all__ = ["Compilation", "CompileError", "UnknownError", "compiled"]


class Compilation(NamedTuple):
    #: The names of the variables that the expression uses.
    variables: frozenset[str]
    cost: Cost
    #: False if the server makes a check of this expression that presync does not.
    complete: bool


def compiled(source: str, variables: dict[str, Type], result: Type, minor: int) -> Compilation:
    """Mirrors `compileRule`, with the libraries that Kubernetes 1.`minor` has introduced.

    Raises `CompileError` where the server is certain to refuse the expression, and `UnknownError` where
    presync cannot tell.
    """
    checker = Checker(variables, minor)
    try:
        tree = term(parse(source))
        found = checker.check(tree, {})
        cost = estimate(tree, variables, minor)
    except CelSyntaxError as error:
        raise CompileError(str(error)) from error
    except RecursionError as error:
        raise UnknownError from error
    if found not in (result, FREE):
        raise CompileError(f"its result is of type {found}, not {result}")
    return Compilation(frozenset(checker.used), cost, checker.complete and found != FREE)
