"""Which credentials a source uses, and where it sends them."""

from urllib.parse import urlsplit

from presync.engines.flux.api import text
from presync.model.kinds import SECRET
from presync.model.objects import Key, Obj, dig_map, namespace_of

_SECRETS = ("secretRef", "certSecretRef", "proxySecretRef")


def credentials_of(source: Obj) -> Obj:
    """Empty for a source that anyone could fetch, from any namespace."""
    spec = dig_map(source, "spec")
    found = {name: spec[name] for name in (*_SECRETS, "serviceAccountName", "provider") if spec.get(name)}
    return {name: value for name, value in found.items() if (name, value) != ("provider", "generic")}


def secrets_of(source: Obj) -> list[Key]:
    """The Secrets without which source-controller fetches nothing for it."""
    names = [text(source, "spec", *path, "name") for path in (*zip(_SECRETS), ("verify", "secretRef"))]
    return [Key(*SECRET, namespace_of(source), name) for name in names if name]


def host_of(source: Obj) -> str:
    try:
        return urlsplit(text(source, "spec", "url")).netloc.rpartition("@")[2].lower()
    except ValueError:
        return ""
