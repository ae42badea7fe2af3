"""Decides when each source is reconciled: on an event, on a change that a poll shows, and on a timer."""

import logging
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

from prometheus_client import Gauge

from presync.engines.flux.api import (
    BUCKET,
    GIT_REPOSITORY,
    MODE,
    OCI_REPOSITORY,
    SOURCE_GROUP,
    Artifact,
    resource_of,
)
from presync.errors import PresyncError, StateError, contained
from presync.gates.flux import pins
from presync.gates.flux.reconciler import Reconciler, ReconcileResult
from presync.model.objects import Key, Obj, annotations_of, dig, dig_maps, key_of
from presync.runtime.service import Runtime
from presync.state.client import ApiError, Client

_POLLED = (GIT_REPOSITORY, OCI_REPOSITORY, BUCKET)
_MAX_WAITING = 10_000
_TICK_SECONDS = 1.0
#: How long after an event a report waits for its revision, and how long presync keeps looking for it.
_PATIENCE_SECONDS = 4
_HINT_SECONDS = 30

log = logging.getLogger(__name__)


class _Hint(NamedTuple):
    revision: str
    received: float


class SourcePoller:
    """A work queue of sources. Any number of wake-ups during a reconciliation cause one more."""

    def __init__(self, service: Runtime) -> None:
        self._service = service
        self._settings = service.config.flux
        self._reconciler = Reconciler(service)
        self._changed = threading.Condition()
        self._due: dict[Key, float] = {}
        self._hints: dict[Key, _Hint] = {}
        self._busy: set[Key] = set()
        #: Sources whose last reconciliation asked for another. A failed one must not end that chain.
        self._unfinished: set[Key] = set()
        #: What the last poll saw of each source that is set up for presync.
        self._seen: dict[Key, object] = {}
        self._working = False
        self._polled = Gauge(
            "presync_flux_last_poll_timestamp_seconds",
            "When Flux's sources were last listed or, if that always failed, first tried. 0 without Flux.",
            registry=service.registry,
        )

    def start(self) -> None:
        if self._settings.poll_seconds:
            self._service.spawn("flux-poll", self._poll_forever)

    def wake(self, source: Key, revision: str = "") -> bool:
        """Queue `source` for reconciliation. False if too many are waiting."""
        with self._changed:
            if source not in self._due and len(self._due) >= _MAX_WAITING:
                return False
            if revision:
                self._hints[source] = _Hint(revision, time.monotonic())
            self._schedule(source, 0)
            if not self._working:
                self._working = True
                for number in range(self._service.config.service.max_gate_checks):
                    self._service.spawn(f"flux-{number}", self._work)
        return True

    def _schedule(self, source: Key, seconds: float) -> None:
        due = time.monotonic() + seconds
        self._due[source] = min(due, self._due.get(source, due))
        self._changed.notify_all()

    def _work(self) -> None:
        while source := self._next():
            hint = self._hints.get(source)
            age = time.monotonic() - hint.received if hint else 0
            look = self._look(source, hint.revision if hint and age < _PATIENCE_SECONDS else "")
            with self._changed:
                self._busy.discard(source)
                self._unfinished.discard(source)
                if look.again is not None:
                    self._unfinished.add(source)
                    self._schedule(source, look.again)
                if look.instead:
                    self.wake(look.instead, hint.revision if hint else "")
                elif hint and hint.revision != look.revision and age < _HINT_SECONDS:
                    self._schedule(source, max(_TICK_SECONDS, age))
                    continue
                if self._hints.get(source) is hint:
                    self._hints.pop(source, None)

    def _next(self) -> Key | None:
        with self._changed:
            while not self._service.stopping.is_set():
                waiting = ((due, source) for source, due in self._due.items() if source not in self._busy)
                due, source = min(waiting, default=(float("inf"), None))
                if source and due <= time.monotonic():
                    del self._due[source]
                    self._busy.add(source)
                    return source
                self._changed.wait(min(_TICK_SECONDS, due - time.monotonic()))
        return None

    def _look(self, source: Key, awaited: str) -> ReconcileResult:
        try:
            with contained("a reconciliation"):
                return self._reconciler.look(source, awaited)
        except PresyncError as error:
            log.warning("cannot look at a source", extra={"source": str(source), "error": str(error)})
        watched = source in self._seen or source in self._unfinished
        return ReconcileResult(again=self._settings.recheck_seconds if watched else None)

    def _poll_forever(self) -> None:
        trouble, started, has_polled = "", time.time(), False
        while True:
            client = None
            try:
                self._poll(client := self._service.clusters.local.client)
                trouble, has_polled = "", True
            except StateError as error:
                if client and not has_polled:
                    self._polled.set(started)
                if str(error) != trouble:
                    log.info("not polling Flux's sources", extra={"reason": str(error)})
                trouble = str(error)
            if self._service.stopping.wait(self._settings.poll_seconds):
                return

    def _poll(self, client: Client) -> None:
        served = _served(client)
        if not served:
            self._polled.set(0)
            return
        sources = {key_of(obj): obj for obj in self._list(client, served)}
        seen: dict[Key, object] = {
            key: (_marks(obj), _marks(sources.get(pins.candidate_of(obj))))
            for key, obj in sources.items()
            if MODE in annotations_of(obj) or pins.is_own_pin(obj)
        }
        earlier, self._seen = self._seen, seen
        for key in seen.keys() | earlier.keys():
            if seen.get(key) != earlier.get(key) and (key in seen or key not in sources):
                self.wake(key)
        self._polled.set_to_current_time()

    def _list(self, client: Client, served: dict[str, str]) -> Iterator[Obj]:
        scopes = [f"namespaces/{namespace}/" for namespace in self._settings.namespaces] or [""]
        for kind in _POLLED:
            for scope in scopes if resource_of(kind) in served else ():
                yield from dig_maps(
                    client.request("GET", f"/apis/{served[resource_of(kind)]}/{scope}{resource_of(kind)}"),
                    "items",
                )


def _served(client: Client) -> dict[str, str]:
    """The best API version of each kind of source. Without Flux, the first request is all that a poll costs.

    Before Flux 2.6, an OCIRepository is served only as `v1beta2`.
    """
    try:
        versions = dig_maps(client.request("GET", f"/apis/{SOURCE_GROUP}"), "versions")
    except ApiError as error:
        if error.status == 404:
            return {}
        raise
    served: dict[str, str] = {}
    for version in (each["groupVersion"] for each in versions):
        if not served.keys() >= set(map(resource_of, _POLLED)):
            names = (
                each["name"] for each in dig_maps(client.request("GET", f"/apis/{version}"), "resources")
            )
            served = dict.fromkeys(names, version) | served
    return served


def _marks(source: Obj | None) -> object:
    """All of a source that a reconciliation depends on."""
    return source and (
        dig(source, "metadata", "uid"),
        dig(source, "metadata", "generation"),
        {key: value for key, value in annotations_of(source).items() if key.startswith("presync/")},
        Artifact.of(source),
    )
