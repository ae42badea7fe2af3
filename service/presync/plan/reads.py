"""Which reads a plan needs, so that they can all start at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from presync.model import kinds
from presync.model.catalog import Catalog
from presync.model.objects import GroupKind, Key
from presync.plan.placement import landing
from presync.state.base import Query

# Past this many objects of one kind, one list is cheaper than a request each.
_MOST_GETS = 16
# A list at cluster scope holds every app's objects, so its cost follows the cluster.
_MOST_GETS_AT_CLUSTER_SCOPE = 200
# Each may hold a megabyte, so those of other apps must not be read.
_BULKY = (kinds.SECRET, kinds.CONFIG_MAP)


def neighbours(namespace: str) -> list[Query]:
    """What selects or makes Pods in a namespace, whichever app it belongs to."""
    return [Query(kind, namespace) for kind in kinds.AROUND_PODS]


def for_admission(namespace: str) -> list[Query]:
    """What the built-in admission plugins consult about a new Pod in a namespace."""
    return [
        Query(kinds.LIMIT_RANGE, namespace),
        Query(kinds.QUOTA, namespace),
        Query(kinds.SERVICE_ACCOUNT, namespace),
        Query(kinds.PRIORITY_CLASS),
    ]


def expected(keys: Iterable[Key], destination: str, catalog: Catalog) -> Iterator[Query]:
    """The reads for objects that are still being rendered, and so may have no namespace yet."""
    return counterparts(
        (key._replace(namespace=landing(key.group_kind, key.namespace, destination, catalog)), "")
        for key in keys
    )


def counterparts(wanted: Iterable[tuple[Key, str]]) -> Iterator[Query]:
    """The reads that find these objects, each given with the API version to read it in."""
    groups: dict[tuple[GroupKind, str, str], list[str]] = defaultdict(list)
    for key, api_version in wanted:
        if key.name:
            groups[key.group_kind, key.namespace, api_version].append(key.name)
    for namespace in {namespace for kind, namespace, _ in groups if kind in kinds.AROUND_PODS}:
        yield from neighbours(namespace)
        yield from for_admission(namespace)
    for (kind, namespace, api_version), names in groups.items():
        if kind in _BULKY and len(names) > _MOST_GETS:
            yield Query(kind, namespace, api_version=api_version, names=frozenset(names))
        elif kind in kinds.AROUND_PODS or len(names) > (
            _MOST_GETS if namespace else _MOST_GETS_AT_CLUSTER_SCOPE
        ):
            yield Query(kind, namespace, api_version=api_version)
        else:
            yield from (Query(kind, namespace, name, api_version=api_version) for name in names)
