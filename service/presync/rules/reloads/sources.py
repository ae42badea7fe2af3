"""The objects that Reloader watches, counting the Secrets that controllers will produce.

https://github.com/external-secrets/external-secrets/blob/main/pkg/controllers/externalsecret/externalsecret_controller_template.go
"""

from typing import NamedTuple

from presync.model import kinds
from presync.model.objects import (
    GroupKind,
    Key,
    Obj,
    annotations_of,
    dig,
    dig_map,
    group_kind_of,
    key_of,
    labels_of,
    name_of,
    namespace_of,
)
from presync.model.paths import Path
from presync.plan.plan import Plan
from presync.plan.view import ClusterView

EXTERNAL_SECRET = GroupKind("external-secrets.io", "ExternalSecret")
SEALED_SECRET = GroupKind("bitnami.com", "SealedSecret")
CERTIFICATE = GroupKind("cert-manager.io", "Certificate")
PRODUCERS = (EXTERNAL_SECRET, SEALED_SECRET, CERTIFICATE)


class Product(NamedTuple):
    key: Key
    #: Where the producer keeps the Secret's labels and annotations.
    path: Path
    metadata: Obj


def product_of(obj: Obj) -> Product | None:
    """The Secret that `obj` has a controller write."""
    kind, path = group_kind_of(obj), ("metadata",)
    if kind == EXTERNAL_SECRET and dig(obj, "spec", "target", "creationPolicy") != "None":
        name = dig(obj, "spec", "target", "name") or name_of(obj)
        # Any template, even an empty one, stops the Secret from inheriting the object's own metadata.
        inherits = dig(obj, "spec", "target", "template") is None
        return _product(obj, name, path if inherits else ("spec", "target", "template", *path))
    if kind == SEALED_SECRET:
        return _product(obj, name_of(obj), ("spec", "template", *path))
    if kind == CERTIFICATE:
        return _product(obj, dig(obj, "spec", "secretName"), ("spec", "secretTemplate"))
    return None


def _product(obj: Obj, name: object, path: Path) -> Product:
    return Product(Key(*kinds.SECRET, namespace_of(obj), str(name)), path, dig_map(obj, *path))


class Sources:
    """One for each plan: `plan.derived(Sources)`."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._products: dict[tuple[str, bool], dict[Key, Product]] = {}

    def get(self, key: Key, moment: ClusterView) -> Obj | None:
        """The object, as far as its labels and annotations go. None if it is absent or cannot be read."""
        if key.group_kind != kinds.SECRET or key in self._plan.by_key:
            return moment.get(key)
        product = self.products(key.namespace, moment).get(key)
        stored = moment.get(key)
        if product is None:
            return stored
        earlier = self.products(key.namespace, ClusterView.before(self._plan)).get(key)
        metadata = {}
        for field, held in (
            ("labels", labels_of(stored or {})),
            ("annotations", annotations_of(stored or {})),
        ):
            written = dig_map(earlier.metadata, field) if earlier else {}
            others = {name: value for name, value in held.items() if name not in written}
            metadata[field] = others | dig_map(product.metadata, field)
        return {"metadata": metadata}

    def names(self, kind: GroupKind, namespace: str, moment: ClusterView) -> list[str]:
        produced = self.products(namespace, moment) if kind == kinds.SECRET else {}
        return [key.name for key in (*map(key_of, moment.all((kind,), namespace)), *produced)]

    def unreadable(self, kind: GroupKind, namespace: str) -> bool:
        """Whether a read so far has been refused, so that None may not mean absent."""
        return self._plan.reader.was_forbidden(kind, namespace)

    def products(self, namespace: str, moment: ClusterView) -> dict[Key, Product]:
        if (namespace, moment.synced) not in self._products:
            made = map(product_of, moment.visible(PRODUCERS, namespace))
            self._products[namespace, moment.synced] = {each.key: each for each in made if each}
        return self._products[namespace, moment.synced]
