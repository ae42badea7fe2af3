"""An expression's tree, in the form that the checker notes its types on."""

from dataclasses import dataclass, field
from typing import Any, Literal

from presync.apiserver.cel.compilation.types import FREE, Type
from presync.apiserver.cel.syntax import Expression
from presync.apiserver.cel.values import UInt

_LITERALS = {bool: "bool", int: "int", UInt: "uint", float: "double", str: "string", bytes: "bytes"}


class CompileError(Exception):
    """The server refuses the expression. The text says why, as a clause."""


class UnknownError(Exception):
    """presync cannot tell whether the expression compiles."""


@dataclass(slots=True)
class Term:
    """An operator is a call of its sign. A method's receiver is its first operand."""

    kind: Literal["literal", "name", "select", "call", "method", "macro", "list", "map"]
    #: For a literal, the name of its type.
    name: str = ""
    operands: list["Term"] = field(default_factory=list)
    #: A literal's value, or how many variables a macro has.
    value: Any = None
    type: Type = FREE


def term(tree: Expression) -> Term:
    if tree.kind == "literal":
        return Term("literal", _LITERALS.get(type(tree.value), "null"), value=tree.value)
    if tree.kind == "message":
        raise UnknownError
    if tree.kind == "optional":
        return Term("call", "?", [term(tree.operands[0])])
    if tree.value == "[]" and tree.operands[1].kind == "optional":
        return Term("call", "[?]", [term(tree.operands[0]), term(tree.operands[1].operands[0])])
    operands = [term(each) for each in tree.operands]
    if tree.kind == "call" and tree.value.startswith("."):
        return Term("method", tree.value[1:], operands)
    for index in range(0, len(operands), 2) if tree.kind == "map" else ():
        if tree.operands[index].kind == "optional":
            # The question mark stands before the key, and is about the value.
            key, value = operands[index : index + 2]
            operands[index : index + 2] = key.operands[0], Term("call", "?", [value])
    return Term(tree.kind, tree.value or "", operands)
