"""All of a CRD but its schemas. See `validateCustomResourceDefinitionSpec`."""

from presync.apiserver.builtin import checks
from presync.apiserver.builtin.apiextensions import conversion
from presync.apiserver.custom.formats import request_host
from presync.apiserver.refusals import Refusals, immutable, invalid
from presync.apiserver.write import Write, frozen
from presync.model.objects import Obj, annotations_of, dig, dig_maps, name_of
from presync.model.paths import Path

_APPROVAL = "api-approved.kubernetes.io"
_COLUMN_TYPES = ("boolean", "date", "integer", "number", "string")
_COLUMN_FORMATS = ("byte", "date", "date-time", "double", "float", "int32", "int64", "password")
_SCALE_PATHS = {
    "specReplicasPath": (".spec.",),
    "statusReplicasPath": (".status.",),
    "labelSelectorPath": (".spec.", ".status."),
}


def validate(write: Write) -> Refusals:
    spec, versions = write.new["spec"], dig_maps(write.new, "spec", "versions")
    yield from checks.required(spec, ("spec",), "group")
    yield from checks.SUBDOMAIN.check(spec["group"], ("spec", "group"))
    if "." not in spec["group"]:
        yield invalid(("spec", "group"), "it must be a domain with at least one dot", spec["group"])
    if spec["scope"] not in ("Namespaced", "Cluster"):
        yield invalid(("spec", "scope"), "it must be one of Namespaced, Cluster", spec["scope"])
    if not write.old:
        if name_of(write.new) != (wanted := f"{spec['names']['plural']}.{spec['group']}"):
            yield invalid(("metadata", "name"), f"it must be {wanted}", name_of(write.new))
        elif len(wanted) > checks.SUBDOMAIN.longest:
            yield from checks.SUBDOMAIN.check(wanted, ("metadata", "name"))
        elif (prefix := dig(write.new, "metadata", "generateName")) and prefix != wanted:
            yield invalid(("metadata", "generateName"), f"it must be {wanted}, or be left out", prefix)
    yield from checks.unique(versions, ("spec", "versions"), "name")
    if sum(each["storage"] for each in versions) != 1:
        yield invalid(("spec", "versions"), "exactly one version must have storage: true")
    if spec.get("preserveUnknownFields") and not dig(write.old, "spec", "preserveUnknownFields"):
        detail = "it cannot be turned on; set x-kubernetes-preserve-unknown-fields in the schema instead"
        yield invalid(("spec", "preserveUnknownFields"), detail, True)
    yield from _approval(write)
    yield from conversion.validate(write, is_established(write.old))


def is_established(crd: Obj) -> bool:
    """A live CRD that was saved without its status is taken to be."""
    conditions = {each.get("type"): each.get("status") for each in dig_maps(crd, "status", "conditions")}
    return bool(crd) and conditions.get("Established", "True") == "True"


def transition(write: Write) -> Refusals:
    yield from frozen("spec.group", "spec.names.plural")(write)
    if is_established(write.old):
        yield from frozen("spec.scope", "spec.names.kind")(write)
    old, new = (
        [each["name"] for each in dig_maps(obj, "spec", "versions")] for obj in (write.old, write.new)
    )
    storage = [each["name"] for each in dig_maps(write.old, "spec", "versions") if each["storage"]]
    stored = dig(write.old, "status", "storedVersions") or storage
    if dropped := [name for name in stored if name not in new]:
        detail = f"objects may still be stored as {', '.join(dropped)}, which status.storedVersions lists"
        yield immutable(("spec", "versions"), detail, old, new)


def _approval(write: Write) -> Refusals:
    """Mirrors `validateAPIApproval`: an annotation that was missing or invalid may stay so."""

    def state(crd: Obj) -> str:
        text = annotations_of(crd).get(_APPROVAL)
        return (
            "missing"
            if not text
            else "valid"
            if text.startswith("unapproved") or request_host(text)
            else "invalid"
        )

    if not f".{write.new['spec']['group']}".endswith((".k8s.io", ".kubernetes.io")):
        return
    if state(write.new) not in ("valid", state(write.old) if write.old else ""):
        detail = "a group under k8s.io or kubernetes.io needs it to be a URL, or to start with unapproved"
        yield invalid(
            ("metadata", "annotations", _APPROVAL), detail, annotations_of(write.new).get(_APPROVAL)
        )


def names(given: Obj, path: Path) -> Refusals:
    """Mirrors `ValidateCustomResourceDefinitionNames`."""
    if path[0] != "spec":
        return
    yield from checks.required(given, path, "plural", "kind")
    for name in ("plural", "singular"):
        # The singular that the server makes of a bad kind is no second fault.
        if (text := given.get(name)) and (name == "plural" or text != given["kind"].lower()):
            yield from checks.SERVICE_NAME.check(text, (*path, name))
    for name in ("kind", "listKind"):
        if (text := given.get(name)) and not checks.SERVICE_NAME.allows(text.lower()):
            yield invalid((*path, name), f"in lower case, it must be {checks.SERVICE_NAME.wanted}", text)
            break
    if given["kind"] and given["kind"] == given.get("listKind"):
        yield invalid((*path, "listKind"), "it must differ from kind", given["listKind"])
    for name in ("shortNames", "categories"):
        for index, text in enumerate(given.get(name) or ()):
            yield from checks.SERVICE_NAME.check(text, (*path, name, index))


def version(given: Obj, path: Path) -> Refusals:
    yield from checks.SERVICE_NAME.check(given["name"], (*path, "name"))
    if not given.get("deprecated"):
        yield from checks.forbidden(given, path, "deprecationWarning", "unless the version is deprecated")
    text = given.get("deprecationWarning")
    if text is not None and not (0 < len(text.encode(errors="replace")) <= 256 and _is_printable(text)):
        yield invalid((*path, "deprecationWarning"), "it must be one line of 1 to 256 printable bytes", text)


def _is_printable(text: str) -> bool:
    """Only Latin-1 is judged, since the server may know more of Unicode than Python does."""
    return all(each.isprintable() for each in text if each <= "\xff")


def column(given: Obj, path: Path) -> Refusals:
    yield from checks.required(given, path, "name", "type", "jsonPath")
    for name, allowed in (("type", _COLUMN_TYPES), ("format", _COLUMN_FORMATS)):
        if (text := given.get(name)) and text not in allowed:
            yield invalid((*path, name), f"it must be one of {', '.join(allowed)}", text)
    if not given["jsonPath"].startswith("."):
        yield invalid((*path, "jsonPath"), "it must start with a dot", given["jsonPath"])


def scale(given: Obj, path: Path) -> Refusals:
    yield from checks.required(given, path, "specReplicasPath", "statusReplicasPath")
    for name, starts in _SCALE_PATHS.items():
        if (text := given.get(name)) and not text.startswith(starts):
            yield invalid((*path, name), f"it must start with {' or '.join(starts)}", text)
