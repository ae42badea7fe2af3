"""What the garbage collector deletes with an owner, by `ownerReferences`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from presync.model import kinds
from presync.model.objects import Key, Obj, dig_maps, group_of, key_of, namespace_of
from presync.plan.plan import Plan
from presync.remedy.kubectl import is_custom
from presync.rules.apply.cascade.members import DEPLOYERS, FOLLOWED, Unfollowed, served
from presync.state.base import Query

_NAMESPACED = (kinds.CLAIM, kinds.STATEFUL_SET)
_CLUSTER_SCOPED = (kinds.NAMESPACE, kinds.VOLUME)


class Ownership:
    """The objects that may hold data, by their owners.

    Any kind may be owned, so the search goes upwards from the few that matter.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._owned: dict[str, Mapping[Key, list[Obj]]] = {}
        #: Owners that could not be read, and so may have owners of their own.
        self._unread: set[Key] = set()

    def dependents(self, owner: Key) -> list[Obj]:
        if owner.namespace not in self._owned:
            self._owned[owner.namespace] = self._index(owner.namespace)
        return self._owned[owner.namespace].get(owner, [])

    def unfollowed(self, owner: Key) -> Iterator[Unfollowed]:
        """An operator's resources may own each other, so an unread one of its API group is a gap."""
        for key in sorted(self._unread - {owner}):
            if key.group == owner.group and owner.namespace in ("", key.namespace):
                yield Unfollowed(f"it does not see whether {key}, which owns storage, belongs to {owner}")

    def owners(self, obj: Obj) -> list[Key]:
        keys = []
        for reference in dig_maps(obj, "metadata", "ownerReferences"):
            group, kind = group_of(str(reference.get("apiVersion"))), str(reference.get("kind"))
            key = Key(group, kind, namespace_of(obj), str(reference.get("name")))
            resource = self._plan.catalog.preferred(key.group_kind)
            keys.append(key._replace(namespace="") if resource and not resource.namespaced else key)
        return keys

    def _index(self, namespace: str) -> Mapping[Key, list[Obj]]:
        reader = self._plan.reader
        queries = [Query(kind, namespace) for kind in (*_NAMESPACED, *(() if namespace else _CLUSTER_SCOPED))]
        deployers = [Query(kind, namespace) for kind in served(self._plan, DEPLOYERS)]
        reader.state.prefetch([*queries, *deployers])
        queries += filter(reader.may_read, deployers)
        pending = [obj for query in queries for obj in reader.find(query, FOLLOWED)]
        seen, owned = set(map(key_of, pending)), defaultdict(list)
        while pending:
            obj = pending.pop()
            for key in self.owners(obj):
                owned[key].append(obj)
                if key in seen or not is_custom(key):
                    continue
                seen.add(key)
                if reader.may_read(Query.of(key)):
                    pending += reader.find(Query.of(key), FOLLOWED)
                else:
                    self._unread.add(key)
        return owned
