"""What a verdict has read, so that a fresh read can show whether the cluster is still the same."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from presync.errors import StateError
from presync.model.objects import Obj, dig
from presync.state.base import ForwardingState, Query, State
from presync.state.reader import Reader


@dataclass(slots=True)
class Observations:
    """The resource version of each object that each query gave. It holds no object."""

    answers: dict[Query, object] = field(default_factory=dict)
    #: The lists that stood in for reads by name.
    prefetched: dict[Query, None] = field(default_factory=dict)
    apis: object = None

    def hold_in(self, state: State) -> bool:
        """Whether `state` gives the very same answers."""
        if not self.answers:
            return True
        fresh = ObservedState(state)
        fresh.prefetch((*self.prefetched, *(query for query in self.answers if not query.name)))
        reader = Reader(fresh)
        for query, answer in self.answers.items():
            reader.read(query)
            if fresh.observations.answers[query] != answer:
                return False
        return fresh.observations.apis == self.apis


class ObservedState(ForwardingState):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.observations = Observations()

    def prefetch(self, queries: Iterable[Query]) -> None:
        asked = dict.fromkeys(queries)
        self.observations.prefetched |= asked
        self.inner.prefetch(asked)

    def find(self, query: Query) -> list[Obj]:
        seen = self.observations
        try:
            objects = self.inner.find(query)
        except StateError as error:
            seen.answers[query] = type(error)
            raise
        if query not in seen.answers:
            seen.answers[query] = [dig(obj, "metadata", "resourceVersion") for obj in objects]
            seen.apis = seen.apis or (self.version, self.catalog.api_versions())
        return objects
