"""Which namespace an object lands in."""

from presync.model.catalog import Catalog
from presync.model.objects import GroupKind, Obj, group_kind_of, in_namespace, namespace_of


def landing(kind: GroupKind, given: str, destination: str, catalog: Catalog) -> str:
    """A cluster-scoped object loses its namespace. Any other that has none gets `destination`."""
    resource = catalog.preferred(kind)
    return "" if resource and not resource.namespaced else given or destination


def placed(obj: Obj, namespace: str, catalog: Catalog) -> Obj:
    given = namespace_of(obj)
    final = landing(group_kind_of(obj), given, namespace, catalog)
    return obj if final == given else in_namespace(obj, final)
