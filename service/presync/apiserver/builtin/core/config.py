"""ConfigMaps and Secrets."""

import json

from presync.apiserver.builtin import checks
from presync.apiserver.refusals import Refusals, immutable, invalid
from presync.apiserver.write import KindRules, Write
from presync.model import kinds, secrets
from presync.model.objects import Obj, annotations_of, dig
from presync.model.paths import differences

_MOST_BYTES = 1024 * 1024
#: For each type of Secret, groups of keys. It needs one key from every group.
_SECRET_KEYS: dict[str, list[tuple[str, ...]]] = {
    "kubernetes.io/tls": [("tls.crt",), ("tls.key",)],
    "kubernetes.io/basic-auth": [("username", "password")],
    "kubernetes.io/ssh-auth": [("ssh-privatekey",)],
    "kubernetes.io/dockercfg": [(".dockercfg",)],
    "kubernetes.io/dockerconfigjson": [(".dockerconfigjson",)],
}
_ACCOUNT_NAME = "kubernetes.io/service-account.name"


def _decoded_size(encoded: str) -> int:
    return len(encoded.rstrip("=")) * 3 // 4


def _contents(obj: Obj, size: int) -> Refusals:
    for name in ("data", "binaryData"):
        for key in obj.get(name, ()):
            if not checks.DATA_KEY.allows(key):
                yield invalid((name, key), f"it must be {checks.DATA_KEY.wanted}")
    if size > _MOST_BYTES:
        yield invalid(("data",), f"the values come to {size:,} bytes, and the limit is {_MOST_BYTES:,}")


def _validate_config_map(write: Write) -> Refusals:
    text, binary = write.new.get("data", {}), write.new.get("binaryData", {})
    size = sum(len(value.encode(errors="replace")) for value in text.values())
    yield from _contents(write.new, size + sum(map(_decoded_size, binary.values())))
    for key in sorted(text.keys() & binary.keys()):
        yield invalid(("data", key), "binaryData has the same key")


def _validate_secret(write: Write) -> Refusals:
    data, kind = write.new.get("data", {}), write.new["type"]
    yield from _contents(write.new, sum(map(_decoded_size, data.values())))
    for keys in _SECRET_KEYS.get(kind, ()):
        if not any(key in data for key in keys):
            yield invalid(("data", keys[0]), f"a Secret of type {kind} needs {' or '.join(keys)}")
    key = _SECRET_KEYS.get(kind, [("",)])[0][0]
    if key in data and data[key] != dig(write.old, "data", key):
        if kind == "kubernetes.io/ssh-auth" and not data[key]:
            yield invalid(("data", key), "it may not be empty")
        elif kind.startswith("kubernetes.io/docker") and not _is_json_object(secrets.decode(data[key])):
            yield invalid(("data", key), "it must be a JSON object")
    if kind == "kubernetes.io/service-account-token":
        yield from checks.required(annotations_of(write.new), ("metadata", "annotations"), _ACCOUNT_NAME)


def _is_json_object(text: str) -> bool:
    """Go reads `null` as an empty object, and knows no `NaN`."""
    try:
        return isinstance(json.loads(text, parse_constant=int), dict | None)
    except (ValueError, RecursionError):
        return False


def _sealed(write: Write) -> Refusals:
    if not write.old.get("immutable"):
        return
    detail = f"the live {write.new['kind']} is marked immutable"
    yield from write.frozen("immutable", detail=detail)
    for name in ("data", "binaryData"):
        for path, old, new in differences(write.old.get(name, {}), write.new.get(name, {}), (name,)):
            yield immutable(path, detail, old, new)


def _secret_transition(write: Write) -> Refusals:
    yield from write.frozen("type", detail="a Secret's type is immutable")
    yield from _sealed(write)


RULES = {
    kinds.CONFIG_MAP: KindRules(validate=_validate_config_map, transition=_sealed),
    kinds.SECRET: KindRules(validate=_validate_secret, transition=_secret_transition),
}
