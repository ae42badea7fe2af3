"""What makes a schema structural. See `ValidateStructural` in apiextensions-apiserver."""

from presync.apiserver import regexp
from presync.apiserver.builtin.apiextensions.places import (
    EMBEDDED,
    INT_OR_STRING,
    KEEPS_UNKNOWN,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    RULES,
    Place,
    branches,
)
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj, dig
from presync.model.paths import Path

_EXTENSIONS = (EMBEDDED, INT_OR_STRING, KEEPS_UNKNOWN, LIST_KEYS, LIST_TYPE, MAP_TYPE, RULES)
_NOT_IN_BRANCHES = ("type", "default", "title", "description", "nullable", *_EXTENSIONS)
#: The one `anyOf` whose branches may have a type.
_INT_OR_STRING = [{"type": "integer"}, {"type": "string"}]
_ANNOTATIONS = ("example", "externalDocs")
_ENVELOPE_TYPES = {"apiVersion": "string", "kind": "string", "metadata": "object"}


def violations(place: Place) -> Refusals:
    raw, path = place.raw, place.path
    if "$schema" in raw:
        yield invalid((*path, "$schema"), "a CRD's schema does not support it")
    if "pattern" in raw and (why := regexp.syntax_error(raw["pattern"])):
        yield invalid((*path, "pattern"), f"it is not a valid regular expression ({why})", raw["pattern"])
    if place.in_branch:
        return
    yield from _shape(raw, path)
    if place.is_root or EMBEDDED in raw:
        yield from _resource(place)
    for where, branch in branches(raw):
        if where[0] != "anyOf" or not _is_int_or_string(raw):
            yield from _branch(branch, (*path, *where), may_have_types=where == ("allOf", 0))
        if place.is_root:
            yield from _undeclared(branch, raw, (*path, *where))


def _shape(raw: Obj, path: Path) -> Refusals:
    if raw.get("type") == "array" and "items" not in raw:
        yield invalid((*path, "items"), "a list's schema requires it")
    if "type" not in raw and INT_OR_STRING not in raw and KEEPS_UNKNOWN not in raw:
        yield invalid((*path, "type"), f"it is required without {INT_OR_STRING} or {KEEPS_UNKNOWN}")
    for name in (KEEPS_UNKNOWN, EMBEDDED) if INT_OR_STRING in raw else ():
        if raw.get(name):
            yield invalid((*path, name), f"it may not be set with {INT_OR_STRING}")


def _resource(place: Place) -> Refusals:
    raw, path = place.raw, place.path
    where = "at the root" if place.is_root else f"with {EMBEDDED}"
    if raw.get("type") != "object" and ("type" in raw or EMBEDDED in raw):
        yield invalid((*path, "type"), f"it must be object {where}", raw.get("type"))
    if "additionalProperties" in raw:
        yield invalid((*path, "additionalProperties"), f"it may not be set {where}")
    if EMBEDDED in raw and KEEPS_UNKNOWN not in raw and "properties" not in raw:
        yield invalid((*path, "properties"), f"an embedded resource needs it, or {KEEPS_UNKNOWN}")
    for name, wanted in _ENVELOPE_TYPES.items():
        if (found := dig(raw, "properties", name)) is not None and found.get("type") != wanted:
            yield invalid((*path, "properties", name, "type"), f"it must be {wanted}", found.get("type"))
    if place.is_root and (metadata := dig(raw, "properties", "metadata")):
        extra: list[Path] = [
            (name,) for name in metadata if name not in ("type", "default", "properties", *_ANNOTATIONS)
        ]
        names = metadata.get("properties", ())
        extra += [("properties", name) for name in names if name not in ("name", "generateName")]
        if extra:
            detail = "the schema of metadata may describe only name and generateName"
            yield invalid((*path, "properties", "metadata", *extra[0]), detail)


def _is_int_or_string(raw: Obj) -> bool:
    choices = raw.get("anyOf", ())
    return [{key: each[key] for key in each if key not in _ANNOTATIONS} for each in choices] == _INT_OR_STRING


def _branch(raw: Obj, path: Path, *, may_have_types: bool = False) -> Refusals:
    """Mirrors `validateNestedValueValidation`."""
    wrong: list[Path] = [(name,) for name in _NOT_IN_BRANCHES if name in raw]
    if raw.get("additionalProperties", False) is not False:
        wrong.append(("additionalProperties",))
    if "metadata" in raw.get("properties", ()):
        wrong.append(("properties", "metadata"))
    yield from (
        invalid((*path, *each), "it may not be set under allOf, anyOf, oneOf or not") for each in wrong
    )
    if isinstance(raw.get("items"), dict):
        yield from _branch(raw["items"], (*path, "items"))
    for name, each in raw.get("properties", {}).items():
        yield from _branch(each, (*path, "properties", name))
    for where, each in branches(raw):
        if not (may_have_types and where[0] == "anyOf" and _is_int_or_string(raw)):
            yield from _branch(each, (*path, *where))


def _undeclared(branch: Obj, declared: object, path: Path) -> Refusals:
    """Mirrors `validateStructuralCompleteness`, which looks only at the branches of the root."""
    if not isinstance(declared, dict):
        yield invalid(path, "it must also be described outside allOf, anyOf, oneOf and not")
        return
    for where, each in branches(branch):
        yield from _undeclared(each, declared, (*path, *where))
    if isinstance(branch.get("items"), dict):
        yield from _undeclared(branch["items"], declared.get("items"), (*path, "items"))
    for name, each in branch.get("properties", {}).items():
        yield from _undeclared(each, dig(declared, "properties", name), (*path, "properties", name))
