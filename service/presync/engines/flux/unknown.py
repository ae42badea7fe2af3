"""Values that presync cannot know: those that SOPS hides, and what is built from them."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from presync.errors import PresyncError
from presync.manifests.source import STAND_IN, Manifest, Unknown
from presync.model import secrets
from presync.model.objects import Obj, dig_map
from presync.model.paths import Path, replaced

UNKNOWN = STAND_IN

_CIPHERTEXT = re.compile(r"ENC\[AES256_GCM,data:.*,type:(\w+)\]", re.DOTALL)
_SOPS_FILE = re.compile(r'"mac": "ENC\[|mac: ENC\[|sops_mac=ENC\[|\[sops\]|^ENC\[AES256_GCM,')
_STAND_INS = {"int": 0, "float": 0, "bool": False}
_ENCRYPTED = "encrypted with SOPS, whose keys presync does not have"
_DERIVED = "built from a value that presync cannot read"


class NotYetError(PresyncError):
    """A consumer cannot be rendered with what presync can see now. It is unchecked, and holds nothing."""

    def __init__(self, message: str, *, warns: bool = False) -> None:
        super().__init__(message)
        self.warns = warns


def strings(value: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings(item, (*path, key))


def has_unknown(value: Any) -> bool:
    return any(UNKNOWN in string for _, string in strings(value))


def without_ciphertext(manifest: Manifest) -> Manifest:
    """The manifest as if decrypted, with a stand-in for each value."""
    obj = {key: value for key, value in manifest.object.items() if key != "sops"}
    unknown = []
    for path, string in strings(obj):
        if ciphertext := _CIPHERTEXT.fullmatch(string):
            obj = replaced(obj, path, _STAND_INS.get(ciphertext[1], UNKNOWN))
        elif obj["kind"] == "Secret" and path[0] == "data" and _SOPS_FILE.search(secrets.decode(string)):
            obj = replaced(obj, path, UNKNOWN)
        else:
            continue
        unknown.append(Unknown(path, _ENCRYPTED, digest=_digest(string)))
    return replace(manifest, object=obj, unknown=(*manifest.unknown, *unknown))


def with_stand_ins_listed(manifest: Manifest) -> Manifest:
    """The manifest with every path that holds a stand-in listed as unknown."""
    listed = {each.path for each in manifest.unknown}
    found = [
        Unknown(path, _DERIVED, digest=_digest(string))
        for path, string in strings(manifest.object)
        if path not in listed and _holds_stand_in(manifest.object, path, string)
    ]
    return replace(manifest, unknown=(*manifest.unknown, *found)) if found else manifest


def data_of(obj: Obj) -> dict[str, str]:
    """The entries of a ConfigMap, or the decoded ones of a Secret."""
    data = {key: value for key, value in dig_map(obj, "data").items() if isinstance(value, str)}
    if obj["kind"] != "Secret":
        return data
    return {key: UNKNOWN if UNKNOWN in value else secrets.decode(value) for key, value in data.items()}


def _digest(string: str) -> str:
    return hashlib.sha256(string.encode(errors="replace")).hexdigest()


def _holds_stand_in(obj: Obj, path: Path, string: str) -> bool:
    encoded = obj["kind"] == "Secret" and path[0] == "data"
    return UNKNOWN in string or (encoded and UNKNOWN in secrets.decode(string))
