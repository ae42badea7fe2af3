"""Tells whether anything that the verdict on a held revision rests on has changed since."""

import time

from presync.errors import StateError
from presync.gates.flux.scratch import PREFIX
from presync.model.objects import Obj, dig, dig_map, dig_maps, name_of
from presync.state.base import ForwardingState, Query, State

#: A verdict also depends on the date, by its waivers, and on what a tag gave when it was fetched.
_LIFETIME_SECONDS = 600
_METADATA = ("uid", "generation", "labels", "annotations", "deletionTimestamp")
_STATUS = (
    "artifact",
    "inventory",
    "observedGeneration",
    "lastAttemptedRevision",
    "storageNamespace",
    "helmChart",
)


class RecordedReads:
    """The reads of one verdict, each with as much of its answer as shows a change."""

    def __init__(self) -> None:
        self.answers: dict[Query, object] = {}
        self._cluster: object = None
        self._ends = time.monotonic() + _LIFETIME_SECONDS

    def recording(self, state: State) -> State:
        self._cluster = _cluster(state)
        return _RecordingState(state, self)

    def still_hold(self, state: State) -> bool:
        if time.monotonic() > self._ends or self._cluster != _cluster(state):
            return False
        queries = [query for query in self.answers if not self._is_listed(query)]
        state.prefetch(queries)
        return all(_answer(state, query) == self.answers[query] for query in queries)

    def _is_listed(self, query: Query) -> bool:
        """Whether a wider list that was answered has these objects, and so shows a change to them."""
        wider = {Query(query.kind, each) for each in ("", query.namespace)} - {query}
        return any(isinstance(self.answers.get(each), list) for each in wider)


class _RecordingState(ForwardingState):
    def __init__(self, state: State, reads: RecordedReads) -> None:
        super().__init__(state)
        self._answers = reads.answers

    def find(self, query: Query) -> list[Obj]:
        if query not in self._answers:
            self._answers[query] = _answer(self.inner, query)
        return self.inner.find(query)


def _cluster(state: State) -> object:
    return state.version, list(state.catalog), state.catalog.unsure


def _answer(state: State, query: Query) -> object:
    try:
        return [_version(obj) for obj in state.find(query) if not name_of(obj).startswith(PREFIX)]
    except StateError as error:
        return type(error)


def _version(obj: Obj) -> object:
    """Flux rewrites a status at each interval, so of its own objects only what a verdict reads counts."""
    if ".toolkit.fluxcd.io/" not in obj["apiVersion"]:
        return dig(obj, "metadata", "resourceVersion")
    metadata, status = obj["metadata"], dig_map(obj, "status")
    ready = [each.get("status") for each in dig_maps(status, "conditions") if each.get("type") == "Ready"]
    release = dig(status, "history", 0) if obj["kind"] == "HelmRelease" else None
    return *map(metadata.get, _METADATA), *map(status.get, _STATUS), ready, release
