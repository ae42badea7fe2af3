"""Compiling the CEL of an admission policy or a webhook. See admission/plugin/cel in k8s.io/apiserver."""

from collections.abc import Iterator

from presync.apiserver.cel.compilation.checker import Checker
from presync.apiserver.cel.compilation.tree import CompileError, UnknownError, term
from presync.apiserver.cel.compilation.types import BOOL, DYN, FREE, INT, STRING, Type
from presync.apiserver.cel.syntax import CelSyntaxError, Expression, parse

#: What ends a chain of calls on `authorizer`, each with a literal of its result's type.
_DECISIONS = {".allowed": True, ".errored": True, ".reason": "", ".error": ""}
_AUTHORIZER_CALLS = {".path", ".group", ".serviceAccount", ".resource", ".subresource", ".namespace", ".name"}
_AUTHORIZER_CALLS |= {".check", ".fieldSelector", ".labelSelector", *_DECISIONS}
_KEPT_BY_VARIABLES = ("bool", "bytes", "double", "duration", "int", "null", "string", "timestamp", "uint")


class _Struct(Type):
    """An object type whose `properties` are the types of its fields."""

    def member(self, escaped: str) -> Type | None:
        return self.properties.get(escaped)


def _struct(place: str, strings: str = "", **others: Type) -> Type:
    return _Struct("object", place=place, properties=dict.fromkeys(strings.split(), STRING) | others)


_TIME, _STRINGS, _LABELS = Type("timestamp"), Type("list", (STRING,)), Type("map", (STRING, STRING))
_KIND = _struct("request.kind", "group version kind")
_RESOURCE = _struct("request.resource", "group version resource")
_REQUEST = _struct(
    "request",
    "subResource requestSubResource name namespace operation",
    kind=_KIND,
    requestKind=_KIND,
    resource=_RESOURCE,
    requestResource=_RESOURCE,
    userInfo=_struct(
        "request.userInfo", "username uid", groups=_STRINGS, extra=Type("map", (STRING, _STRINGS))
    ),
    dryRun=BOOL,
    options=DYN,
)
_CONDITION = _struct("a namespace's condition", "status type message reason", lastTransitionTime=_TIME)
_NAMESPACE = _struct(
    "namespaceObject",
    metadata=_struct(
        "namespaceObject.metadata",
        "name generateName namespace UID resourceVersion",
        labels=_LABELS,
        annotations=_LABELS,
        creationTimestamp=_TIME,
        deletionTimestamp=_TIME,
        deletionGracePeriodSeconds=INT,
        generation=INT,
        finalizers=_STRINGS,
    ),
    spec=_struct("namespaceObject.spec", finalizers=_STRINGS),
    status=_struct("namespaceObject.status", "phase", conditions=Type("list", (_CONDITION,))),
)


class PolicyCompiler:
    """Raises `CompileError` where the server refuses an expression, and `UnknownError` where it may."""

    def __init__(self, *, has_params: bool, has_variables: bool = False) -> None:
        self._scope = {"object": DYN, "oldObject": DYN, "request": _REQUEST, "namespaceObject": _NAMESPACE}
        self._variables = _struct("variables")
        if has_params:
            self._scope["params"] = DYN
        if has_variables:
            self._scope["variables"] = self._variables

    def variable(self, name: str, source: str, minor: int) -> None:
        """As `CompileAndStoreVariable`. A variable that does not compile is declared all the same."""
        found = FREE
        try:
            found = self._type_of(source, minor, has_authorizer=True)
        finally:
            self._variables.properties[name] = _as_variable(found)

    def check(
        self, results: tuple[str, ...], source: str, minor: int, *, has_authorizer: bool = True
    ) -> None:
        """`results` names the types that it may have."""
        found = self._type_of(source, minor, has_authorizer=has_authorizer)
        if found == FREE:
            raise UnknownError
        if found.name not in results:
            hint = ", so compare it or convert it" if found == DYN else ""
            raise CompileError(f"its result is of type {found} and not {' or '.join(results)}{hint}")

    def _type_of(self, source: str, minor: int, *, has_authorizer: bool) -> Type:
        try:
            tree = parse(source)
            if not has_authorizer and Expression("name", "authorizer") in _nodes(tree):
                raise CompileError("a message cannot use authorizer")
            tree = _without_decisions(tree)
            if any(each.dotted in ("authorizer", "jsonpatch") for each in _nodes(tree)) or any(
                each.kind == "call" and each.value in _AUTHORIZER_CALLS for each in _nodes(tree)
            ):
                raise UnknownError
            return Checker(self._scope, minor).check(term(tree), {})
        except CelSyntaxError as error:
            raise CompileError(str(error)) from error
        except RecursionError as error:
            raise UnknownError from error


def _nodes(tree: Expression) -> Iterator[Expression]:
    yield tree
    for operand in tree.operands:
        yield from _nodes(operand)


def _without_decisions(tree: Expression) -> Expression:
    """The checker has no types for `authorizer`, so a literal stands in for each question put to it."""
    if tree.kind == "call" and tree.value in _DECISIONS:
        start = tree
        while start.kind == "call" and start.value in _AUTHORIZER_CALLS:
            start = start.operands[0]
        if start.dotted.partition(".")[0] == "authorizer":
            return Expression("literal", _DECISIONS[tree.value])
    return tree._replace(operands=tuple(map(_without_decisions, tree.operands)))


def _as_variable(found: Type) -> Type:
    """As `convertCelTypeToDeclType`."""
    if found.name in ("list", "map"):
        return Type(found.name, tuple(map(_as_variable, found.parameters)))
    return found if found == FREE or found.name in _KEPT_BY_VARIABLES else DYN
