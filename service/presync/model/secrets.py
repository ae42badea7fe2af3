"""The one place that knows where a Secret keeps its values, and how to hide them."""

import base64
import binascii
import json
from collections.abc import Iterator

from presync.model.objects import LAST_APPLIED, Obj, annotations_of, dig, dig_map, dig_maps, with_metadata
from presync.model.paths import replaced

HIDDEN = "(hidden)"

#: On a saved Secret whose values were taken out.
MASKED = "presync/masked"

#: The path of presync's webhook, which its key follows.
ADMISSION_PATH = "/v1/argocd/admit/"

#: Shorter values, such as `true` or a port, occur in any text by chance.
SHORTEST_RECOGNISABLE = 6

# These annotations name apps and releases, which a Secret's user name often equals.
_ENGINES_PREFIXES = ("meta.helm.sh/", "helm.sh/", "argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/")
_VALUE_FIELDS = ("data", "stringData")
# Some tools keep a whole, encoded copy of an object in an annotation.
_LONGEST_PLAIN_ANNOTATION = 200


def is_secret(obj: Obj) -> bool:
    return obj.get("kind") == "Secret" and obj.get("apiVersion") == "v1"


def encode(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()


def decode(encoded: str) -> str:
    try:
        return base64.b64decode(encoded).decode(errors="replace")
    except (binascii.Error, ValueError):
        return ""


def values_of(secret: Obj) -> Iterator[str]:
    """Each value, both plain and in base64."""
    for value in map(str, dig_map(secret, "data").values()):
        yield from (value, decode(value))
    for value in map(str, dig_map(secret, "stringData").values()):
        yield from (value, encode(value))


def masked(secret: Obj) -> Obj:
    """`secret` with its keys and none of its values, in the last-applied annotation too."""
    values = [value for value in values_of(secret) if len(value) >= SHORTEST_RECOGNISABLE]
    annotations = {
        key: text
        for key, text in annotations_of(secret).items()
        if key.startswith(_ENGINES_PREFIXES)
        or (len(str(text)) <= _LONGEST_PLAIN_ANNOTATION and not any(value in str(text) for value in values))
    }
    if applied := annotations_of(secret).get(LAST_APPLIED):
        try:
            annotations[LAST_APPLIED] = json.dumps(masked(dig_map(json.loads(applied))))
        except (TypeError, ValueError):
            annotations.pop(LAST_APPLIED, None)
    blank = {name: dict.fromkeys(dig_map(secret, name), "") for name in _VALUE_FIELDS if name in secret}
    result: Obj = replaced(secret | blank, ("metadata", "annotations"), annotations or None)
    return result


def mark_masked(secret: Obj) -> Obj:
    return with_metadata(masked(secret), annotations={MASKED: "true"})


def is_masked(obj: Obj) -> bool:
    return is_secret(obj) and MASKED in annotations_of(obj)


def admission_keys(obj: Obj) -> Iterator[str]:
    """presync's own key, if `obj` is the configuration of its webhooks."""
    for webhook in dig_maps(obj, "webhooks"):
        address = dig(webhook, "clientConfig", "service", "path") or dig(webhook, "clientConfig", "url")
        if key := str(address).partition(ADMISSION_PATH)[2]:
            yield key


def without_admission_keys(obj: Obj) -> Obj:
    for key in set(admission_keys(obj)):
        obj = json.loads(json.dumps(obj).replace(ADMISSION_PATH + key, f"{ADMISSION_PATH}hidden"))
    return obj
