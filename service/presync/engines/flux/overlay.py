"""A destination as one consumer will find it, once the revision's other consumers have done their part."""

from collections.abc import Mapping

from presync.engines.flux.api import is_prunable
from presync.lazy import cached_property
from presync.model.catalog import Catalog
from presync.model.kinds import CRD, NAMESPACE
from presync.model.objects import Key, Obj, key_of
from presync.state.base import ForwardingState, Query, State

#: What one consumer may bring for another.
FOUNDATIONS = (CRD, NAMESPACE)


class RevisionOverlay(ForwardingState):
    """A destination with other consumers' CRDs and Namespaces in it, and without what they prune.

    With `certain` false, others may bring more than presync can see, so absence is no fact.
    """

    def __init__(
        self, state: State, brought: Mapping[Key, Obj], dropped: Mapping[Key, Key], certain: bool
    ) -> None:
        super().__init__(state)
        self._brought = brought
        #: Objects that another consumer no longer renders, each with that consumer.
        self._dropped = dropped
        self._certain = certain

    @property
    def catalog(self) -> Catalog:
        return self._catalog

    @cached_property
    def _catalog(self) -> Catalog:
        return self.inner.catalog.with_crds(
            obj for key, obj in self._brought.items() if key.group_kind == CRD
        )

    @property
    def complete(self) -> bool:
        return self._certain and self.inner.complete

    def find(self, query: Query) -> list[Obj]:
        found = self.inner.find(query)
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
