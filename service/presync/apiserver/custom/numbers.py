"""The bounds of a number in a custom resource. See `numberValidator` in kube-openapi."""

import math

from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj
from presync.model.paths import Path

_BOUNDS = ("minimum", "maximum", "multipleOf")
#: The least magnitude that rounds to infinity as a 32-bit float.
_FLOAT_OVERFLOW = 2**128 - 2**103


def violations(value: float, raw: Obj, path: Path, minor: int) -> Refusals:
    bounds = {name: raw[name] for name in _BOUNDS if type(raw.get(name)) in (int, float)}
    if minor >= 36:
        if wanted := _overflows(value, raw):
            yield invalid(path, f"it does not fit {wanted}", value)
        for name, bound in bounds.items():
            if wanted := _overflows(float(bound), raw):
                yield invalid(path, f"the schema's {name} does not fit {wanted}, so no value passes", value)
    if value % 1 == 0:
        # The server compares an integer with the whole part of each bound. What Go makes of a bound past
        # 64 bits depends on the processor.
        bounds = {name: int(bound) for name, bound in bounds.items() if abs(bound) < 2**63}
    least, most = bounds.get("minimum", -math.inf), bounds.get("maximum", math.inf)
    if value < least or (value == least and raw.get("exclusiveMinimum")):
        yield invalid(
            path, f"it must be {'above' if raw.get('exclusiveMinimum') else 'at least'} {least}", value
        )
    if value > most or (value == most and raw.get("exclusiveMaximum")):
        yield invalid(
            path, f"it must be {'below' if raw.get('exclusiveMaximum') else 'at most'} {most}", value
        )
    if (step := bounds.get("multipleOf")) is None:
        return
    if step <= 0:
        yield invalid(path, f"the server cannot check it against a multipleOf of {raw['multipleOf']}", value)
    elif value % step if value % 1 == 0 else not _is_nearly_whole(value / step):
        yield invalid(path, f"it must be a multiple of {step}", value)


def _overflows(number: float, raw: Obj) -> str:
    """What the number does not fit, if anything. Mirrors `IsValueValidAgainstRange`."""
    if raw.get("type") == "integer" and not raw.get("x-kubernetes-int-or-string"):
        bits = 32 if raw.get("format") == "int32" else 64
        fits = number % 1 == 0 and -(2 ** (bits - 1)) <= number < 2 ** (bits - 1)
        return "" if fits else f"a {bits}-bit integer"
    is_float = (raw.get("type"), raw.get("format")) == ("number", "float")
    return "a 32-bit float" if is_float and abs(number) >= _FLOAT_OVERFLOW else ""


def _is_nearly_whole(number: float) -> bool:
    return not math.isfinite(number) or math.isclose(number, round(number), rel_tol=1e-8)
