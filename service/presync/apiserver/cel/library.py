"""Declares the functions that Kubernetes adds to CEL to cel-expr-python, for sources that `dialect` rewrote.

That CEL has no opaque types, so such a value is a map whose one key names its type.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from cel_expr_python import cel

from presync.apiserver.cel import functions, kubernetes
from presync.apiserver.cel.values import FailedError, Opaque

BAD_ARGUMENT = "presync: bad argument"

Boxed = dict[str, str]
_PLAIN = {
    name: getattr(cel.Type, name.upper()) for name in ("string", "int", "double", "bool", "list", "map")
}
_OPAQUE = ("quantity", "semver", "url", "ip", "cidr")
#: The other functions that it lacks, each with the name under which it is declared.
_LACKING = {name: name for name in (".isSorted", ".sum", ".min", ".max", ".find", ".findAll")}
_LACKING |= {name: name for name in ("sets.contains", "sets.equivalent", "sets.intersects")}
_LACKING |= {".indexOf": ".firstPlaceOf", ".lastIndexOf": ".lastPlaceOf"}


def _run(name: str, *arguments: Any) -> Any:
    unboxed = [Opaque(*next(iter(each.items()))) if type(each) is dict else each for each in arguments]
    try:
        result = functions.call(name, unboxed)
    except FailedError as error:
        raise ValueError(BAD_ARGUMENT) from error
    return {result.type: result.text} if type(result) is Opaque else result


def _pairs(container: Any) -> list[list[Any]]:
    return [list(pair) for pair in (container.items() if type(container) is dict else enumerate(container))]


def _signatures() -> Iterator[tuple[str, tuple[str, ...], str, Any]]:
    names = {name: name for name, *_ in kubernetes.functions() if name != "string"} | _LACKING
    for overloads in functions.OVERLOADS.values():
        for name, parameters, result, _ in (each for each in overloads if each.name in names):
            *given, result = ("map" if each in _OPAQUE else each for each in (*parameters, result))
            for last in ("string", "int", "double", "bool") if given[-1] == "dyn" else given[-1:]:
                yield names[name], (*given[:-1], last), result, partial(_run, name)
    for container in ("list", "map"):
        yield ".pairs", (container,), "list", _pairs


def declarations() -> list[Any]:
    overloads: dict[str, dict[object, Any]] = {}
    for index, (name, parameters, result, run) in enumerate(_signatures()):
        types, returned = [_PLAIN[each] for each in parameters], _PLAIN.get(result, cel.Type.DYN)
        overload = cel.Overload(f"kubernetes_{index}", returned, types, is_member=name[0] == ".", impl=run)
        overloads.setdefault(name.lstrip("."), {})[name, parameters] = overload
    return [cel.FunctionDecl(name, list(each.values())) for name, each in overloads.items()]
