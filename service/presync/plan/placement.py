"""Which namespace an object lands in."""

from presync.model.catalog import Catalog
from presync.model.objects import Obj, group_kind_of, in_namespace, namespace_of


def placed(obj: Obj, namespace: str, catalog: Catalog) -> Obj:
    """A cluster-scoped object loses its namespace. Any other that has none gets `namespace`."""
    resource = catalog.preferred(group_kind_of(obj))
    if resource and not resource.namespaced:
        return in_namespace(obj, "") if namespace_of(obj) else obj
    return obj if namespace_of(obj) else in_namespace(obj, namespace)
