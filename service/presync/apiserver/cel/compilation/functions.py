"""The signatures of CEL's functions and of Kubernetes' libraries. See `baseOpts` in pkg/cel/environment."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from presync.apiserver.cel.compilation.types import Type

#: The last minor version whose libraries are all here.
NEWEST = 37

_NUMBERS = "int uint double"
_ORDERED = f"{_NUMBERS} bool string bytes duration timestamp"
_FORMATS = (
    "dns1123Label dns1123Subdomain dns1035Label dns1123LabelPrefix dns1123SubdomainPrefix dns1035LabelPrefix "
    "qualifiedName labelValue uri uuid byte date datetime"
)

#: By the minor version that brought them: names, parameters and result, and then the types that T stands for.
#: A name with a leading dot is a method. A and B are type parameters.
_SIGNATURES = {
    0: f"""
        ! | bool | bool
        && || | bool bool | bool
        ?: | bool A A | A
        == != | A A | bool
        < <= > >= | T T | bool | {_ORDERED}
        < <= > >= | int T | bool | uint double
        < <= > >= | uint T | bool | int double
        < <= > >= | double T | bool | int uint
        + | T T | T | {_NUMBERS} string bytes duration list(A)
        + - | timestamp duration | timestamp
        + | duration timestamp | timestamp
        - | T T | duration | duration timestamp
        - | T | T | int double
        - * / | T T | T | {_NUMBERS}
        % | T T | T | int uint
        in | A T | bool | list(A) map(A,B)
        [] | list(A) int | A
        [] | map(A,B) A | B
        [] [?] | optional(list(A)) int | optional(A)
        [] [?] | optional(map(A,B)) A | optional(B)
        [?] | list(A) int | optional(A)
        [?] | map(A,B) A | optional(B)
        size .size | T | int | string bytes list(A) map(A,B)
        type | A | type
        dyn | A | dyn
        bool | T | bool | bool string
        bytes | T | bytes | bytes string
        int | T | int | {_NUMBERS} string duration timestamp
        uint | T | uint | {_NUMBERS} string
        double | T | double | {_NUMBERS} string
        string | T | string | {_ORDERED} IP CIDR
        duration | T | duration | duration string int
        timestamp | T | timestamp | timestamp string int
        .contains .startsWith .endsWith .matches matches | string string | bool
        .getFullYear .getMonth .getDayOfYear .getDayOfMonth .getDate .getDayOfWeek | timestamp | int
        .getFullYear .getMonth .getDayOfYear .getDayOfMonth .getDate .getDayOfWeek | timestamp string | int
        .getHours .getMinutes .getSeconds .getMilliseconds | T | int | timestamp duration
        .getHours .getMinutes .getSeconds .getMilliseconds | timestamp string | int
        optional.of optional.ofNonZeroValue | A | optional(A)
        optional.none |  | optional(A)
        optional.unwrap .unwrapOpt | list(optional(A)) | list(A)
        ? .value | optional(A) | A
        .hasValue | optional(A) | bool
        .or | optional(A) optional(A) | optional(A)
        .orValue | optional(A) A | A
        .first .last | list(A) | optional(A)
        .charAt .substring | string int | string
        .substring | string int int | string
        .indexOf .lastIndexOf | string string | int
        .indexOf .lastIndexOf | string string int | int
        .indexOf .lastIndexOf | list(A) A | int
        .lowerAscii .upperAscii .trim | string | string
        .replace | string string string | string
        .replace | string string string int | string
        .split .findAll | string string | list(string)
        .split .findAll | string string int | list(string)
        .find | string string | string
        .join | list(string) | string
        .join | list(string) string | string
        .isSorted | list(T) | bool | {_ORDERED}
        .min .max | list(T) | T | {_ORDERED}
        .sum | list(T) | T | {_NUMBERS} duration
        url | string | URL
        isURL isQuantity | string | bool
        .getScheme .getHost .getHostname .getPort .getEscapedPath | URL | string
        .getQuery | URL | map(string,list(string))
        quantity | string | Quantity
        sign .sign .asInteger | Quantity | int
        .isInteger | Quantity | bool
        .asApproximateFloat | Quantity | double
        .isGreaterThan .isLessThan | T T | bool | Quantity Semver
        .compareTo | T T | int | Quantity Semver
        .add .sub | Quantity T | Quantity | Quantity int
    """,
    29: """
        .format | string list(dyn) | string
        strings.quote | string | string
        sets.contains sets.equivalent sets.intersects | list(A) list(A) | bool
    """,
    30: """
        ip | string | IP
        cidr | string | CIDR
        isIP isCIDR ip.isCanonical | string | bool
        .family | IP | int
        .isUnspecified .isLoopback .isLinkLocalMulticast .isLinkLocalUnicast .isGlobalUnicast | IP | bool
        .containsIP | CIDR T | bool | string IP
        .containsCIDR | CIDR T | bool | string CIDR
        .ip | CIDR | IP
        .masked | CIDR | CIDR
        .prefixLength | CIDR | int
    """,
    31: f"""
        {" ".join(f"format.{name}" for name in _FORMATS.split())} |  | Format
        format.named | string | optional(Format)
        .validate | Format string | optional(list(string))
    """,
    33: """
        semver | string | Semver
        semver | string bool | Semver
        isSemver | string | bool
        isSemver | string bool | bool
        .major .minor .patch | Semver | int
    """,
    34: f"""
        .slice | list(A) int int | list(A)
        .reverse .distinct | list(A) | list(A)
        .sort | list(T) | list(T) | {_ORDERED}
        .flatten | list(A) | list(B)
        .flatten | list(A) int | list(B)
        lists.range | int | list(int)
    """,
    37: ".includes | dyn dyn | bool",
}

#: By name and number of arguments: how many of them name a variable, and the version that brought the macro.
MACROS = {
    **{(name, 2): (1, 0) for name in ("all", "exists", "exists_one", "existsOne", "filter", "map")},
    **{(name, 3): (2, 32) for name in ("all", "exists", "exists_one", "existsOne")},
    **{(f"transform{name}", count): (2, 32) for name in ("List", "Map", "MapEntry") for count in (3, 4)},
    ("map", 3): (1, 0),
    ("optMap", 2): (1, 0),
    ("optFlatMap", 2): (1, 0),
    ("sortBy", 2): (1, 34),
}


class Overload(NamedTuple):
    parameters: tuple[Type, ...]
    result: Type
    since: int


@cache
def overloads() -> dict[str, list[Overload]]:
    found: dict[str, list[Overload]] = {}
    for since, lines in _SIGNATURES.items():
        for line in lines.strip().splitlines():
            names, parameters, result, *choices = line.split(" | ")
            for choice in choices[0].split() if choices else ("",):
                *taken, given = _types(
                    iter(re.findall(r"\w+\(?|\)", f"{parameters} {result}".replace("T", choice)))
                )
                for name in names.split():
                    found.setdefault(name, []).append(Overload(tuple(taken), given, since))
    return found


def _types(words: Iterator[str]) -> Iterator[Type]:
    for word in words:
        if word == ")":
            return
        yield Type(word[:-1], tuple(_types(words))) if word.endswith("(") else Type(word)
