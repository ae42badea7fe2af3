"""The objects that declare a Secret, which their controller then writes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from presync.model import kinds
from presync.model.objects import GroupKind, Key, Obj, annotations_of, dig, dig_map, dig_maps, key_of
from presync.rules.reloads.changes import recipes
from presync.rules.reloads.names import PROVIDER_CLASS
from presync.rules.reloads.sources import EXTERNAL_SECRET, PRODUCERS, SEALED_SECRET, product_of

KINDS: tuple[GroupKind, ...] = (*PRODUCERS, PROVIDER_CLASS)

_CERTIFICATE_ENTRIES = frozenset({"tls.crt", "tls.key", "ca.crt"})
#: With either of these, a SealedSecret's controller leaves the Secret, or its other keys, alone.
_SHARING = ("sealedsecrets.bitnami.com/patch", "sealedsecrets.bitnami.com/skip-set-owner-references")


class Production(NamedTuple):
    """One Secret as its producer declares it."""

    producer: Key
    secret: Key
    #: None where only the controller knows.
    entries: frozenset[str] | None
    #: Whether the Secret holds nothing else, and is deleted with its producer.
    owns: bool = False
    #: Whether the producer's status says that it cannot write the Secret.
    fails: bool = False

    def gives(self, entry: str) -> bool:
        return not entry or self.entries is None or entry in self.entries


def by_secret(objects: Iterable[Obj | None]) -> dict[Key, list[Production]]:
    found = defaultdict(list)
    for obj in filter(None, objects):
        for production in _productions(obj):
            found[production.secret].append(production)
    return dict(found)


def _productions(obj: Obj) -> Iterator[Production]:
    key = key_of(obj)
    if key.group_kind == PROVIDER_CLASS:
        for each in dig_maps(obj, "spec", "secretObjects"):
            secret = Key(*kinds.SECRET, key.namespace, str(each.get("secretName")))
            yield Production(
                key, secret, frozenset(str(entry.get("key")) for entry in dig_maps(each, "data"))
            )
    elif product := product_of(obj):
        fails = any(
            condition.get("type") in ("Ready", "Synced") and condition.get("status") == "False"
            for condition in dig_maps(obj, "status", "conditions")
        )
        yield Production(key, product.key, _entries(key, obj), _owns(key, obj), fails)


def _entries(key: Key, obj: Obj) -> frozenset[str] | None:
    spec = dig_map(obj, "spec")
    if key.group_kind == SEALED_SECRET:
        return frozenset({*dig_map(spec, "encryptedData"), *dig_map(spec, "template", "data")}) or None
    if key.group_kind != EXTERNAL_SECRET:
        return None if spec.get("keystores") or spec.get("additionalOutputFormats") else _CERTIFICATE_ENTRIES
    template = dig_map(spec, "target", "template")
    is_replaced = template.get("data") and template.get("mergePolicy") != "Merge"
    if template.get("templateFrom") or (spec.get("dataFrom") and not is_replaced):
        return None
    entries = frozenset(recipes(obj))
    return None if not entries or any("{{" in entry for entry in entries) else entries


def _owns(key: Key, obj: Obj) -> bool:
    if key.group_kind == EXTERNAL_SECRET:
        return dig(obj, "spec", "target", "creationPolicy") in (None, "Owner")
    marks = annotations_of(obj) | annotations_of(dig_map(obj, "spec", "template"))
    return key.group_kind == SEALED_SECRET and not any(mark in marks for mark in _SHARING)
