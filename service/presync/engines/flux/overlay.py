"""A destination as one consumer will find it, once the revision's other consumers have done their part."""

from collections.abc import Collection, Iterable, Mapping

from presync.engines.flux.api import is_prunable
from presync.lazy import cached_property
from presync.model.catalog import Catalog
from presync.model.kinds import CRD, NAMESPACE
from presync.model.objects import Key, Obj, key_of
from presync.model.version import KubeVersion
from presync.state.base import Query, State
from presync.state.client import Client

#: What one consumer may bring for another.
FOUNDATIONS = (CRD, NAMESPACE)


class RevisionOverlay(State):
    """With `certain` false, others may bring more than presync can see, so absence is no fact."""

    def __init__(
        self, state: State, brought: Mapping[Key, Obj], dropped: Mapping[Key, Key], certain: bool
    ) -> None:
        self._state = state
        self._brought = brought
        #: Objects that another consumer no longer renders, each with that consumer.
        self._dropped = dropped
        self._certain = certain

    @property
    def version(self) -> KubeVersion:
        return self._state.version

    @property
    def catalog(self) -> Catalog:
        return self._catalog

    @cached_property
    def _catalog(self) -> Catalog:
        return self._state.catalog.with_crds(
            obj for key, obj in self._brought.items() if key.group_kind == CRD
        )

    @property
    def complete(self) -> bool:
        return self._certain and self._state.complete

    @property
    def assumed(self) -> Collection[Key]:
        return self._state.assumed

    @property
    def caveat(self) -> str:
        return self._state.caveat

    @property
    def client(self) -> Client | None:
        return self._state.client

    def prefetch(self, queries: Iterable[Query]) -> None:
        self._state.prefetch(queries)

    def openapi(self, api_version: str) -> Obj | None:
        return self._state.openapi(api_version)

    def find(self, query: Query) -> list[Obj]:
        found = self._state.find(query)
        if self._dropped:
            found = [obj for obj in found if not self._is_pruned(obj)]
        if query.kind not in FOUNDATIONS or query.labels:
            return found
        live = {key_of(obj): obj for obj in found}
        brought = {
            key: obj
            for key, obj in self._brought.items()
            if key.group_kind == query.kind and query.name in ("", key.name)
        }
        # A CRD's new schema counts. A live Namespace knows more than its manifest, such as being deleted.
        return list((live | brought if query.kind == CRD else brought | live).values())

    def _is_pruned(self, obj: Obj) -> bool:
        consumer = self._dropped.get(key_of(obj))
        return consumer is not None and is_prunable(obj, consumer)
