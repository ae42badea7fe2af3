"""The running service: what the HTTP routes and the gates share."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry

from presync import deadline, pipeline
from presync.config.root import Config
from presync.engines.offline import OfflineApply
from presync.errors import DeadlineError, explained
from presync.model.verdict import Verdict
from presync.runtime.environment import Environment, state_directory
from presync.runtime.memory import CROWDED, MemoryGuard
from presync.runtime.metrics import Metrics
from presync.state.base import State
from presync.state.clusters import Clusters
from presync.store.history import History
from presync.store.records import Kept, Record

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30

# Log pipelines select verdicts by this name.
log = logging.getLogger("presync.web.service")


class BusyError(Exception):
    """As many checks are running as the config allows, or as fit in memory."""


class Runtime:
    """One replica's clusters, history, metrics and background work.

    Creating one checks the settings. Only `open` connects to anything or starts a thread.
    """

    def __init__(
        self,
        config: Config,
        clusters: Clusters,
        environment: Environment,
        *,
        assume: Callable[[str, OfflineApply], State] | None = None,
    ) -> None:
        settings = config.service
        self.config = config
        self.clusters = clusters
        #: Under `--against`: the saved state as it would be for a release, applied in some way.
        self.assume = assume
        self.environment = environment
        self.history = History(
            settings,
            state_directory(settings, environment),
            environment.database_url.get_secret_value().strip() or settings.database_url,
        )
        self.registry = CollectorRegistry()
        self.metrics = Metrics(self.registry, self.history)
        #: Set on SIGTERM. Background work watches it and winds up.
        self.stopping = threading.Event()
        self.memory = MemoryGuard(settings.max_memory_bytes or environment.memory_limit)
        self._slots = {
            "api": threading.BoundedSemaphore(settings.max_checks),
            "gate": threading.BoundedSemaphore(settings.max_gate_checks),
        }
        self._background: list[threading.Thread] = []
        for pool in self._slots:
            self.metrics.in_flight.labels(pool)

    def open(self) -> None:
        self.history.open()

    def close(self) -> None:
        self.stopping.set()
        end = time.monotonic() + self.config.service.shutdown_seconds
        for thread in self._background:
            thread.join(max(0, end - time.monotonic()))
        self.history.close()

    def spawn(self, name: str, work: Callable[[], None]) -> None:
        """Run `work`, which returns once `stopping` is set, in a thread that shutdown waits for.

        If it dies of an exception, that is logged and counted, and it starts again.
        """
        thread = threading.Thread(target=self._supervise, args=(name, work), name=name, daemon=True)
        self._background.append(thread)
        thread.start()

    def _supervise(self, name: str, work: Callable[[], None]) -> None:
        restarts, pause = self.metrics.restarts.labels(name), _FIRST_PAUSE_SECONDS
        while True:
            started = time.monotonic()
            try:
                return work()
            except Exception as error:
                log.error(
                    "background work restarts", extra={"work": name, "error": str(explained(error, name))}
                )
                restarts.inc()
            if time.monotonic() - started > _LONGEST_PAUSE_SECONDS:
                pause = _FIRST_PAUSE_SECONDS
            if self.stopping.wait(pause):
                return None
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    @contextlib.contextmanager
    def slot(self, pool: str = "gate", *, wait: bool = False) -> Iterator[None]:
        """A place among the checks that may run at once.

        If there is none, or the check must make way for lack of memory, `BusyError`. With `wait`, it waits
        for a place until the deadline, and a check that must make way ends as one past its deadline does.
        """
        while not self._slots[pool].acquire(timeout=deadline.remaining() if wait else 0):
            if not wait:
                raise BusyError
        try:
            with (
                self.metrics.in_flight.labels(pool).track_inprogress(),
                self.memory.watching(is_admitted=pool == "gate") as due,
            ):
                try:
                    yield
                except DeadlineError:
                    if wait or due.cancelled != CROWDED:
                        raise
            if not wait and due.missed and due.cancelled == CROWDED:
                raise BusyError
        finally:
            self._slots[pool].release()

    def check(self, request: pipeline.Request, state: State) -> Verdict:
        """Timed, but neither counted nor kept: a gate may merge several verdicts into the one it records."""
        started = time.perf_counter()
        verdict = pipeline.check(request, state, self.config, self.metrics)
        self.metrics.stage("total", time.perf_counter() - started)
        return verdict

    def record(self, verdict: Verdict, *, latest: bool, caller: str = "", enforced: bool = True) -> Kept:
        """Keep, count and log a verdict. Call it before answering. It never raises.

        Unless it is `enforced`, the engine does not wait for it, so it holds nothing.
        """
        started = time.perf_counter()
        held = latest and enforced and verdict.holds(allow_errors=self.config.gate.on_error == "allow")
        record = Record.of(verdict, caller=caller, latest=latest, held=held)
        kept = self.history.add(record)
        self.metrics.stage("store", time.perf_counter() - started)
        self.metrics.count(verdict, kept)
        log.info("verdict", extra=_log_fields(verdict, record) | {"history": kept})
        return kept

    def link(self, verdict: Verdict) -> str:
        """The verdict's page. Only a path, unless `service.publicUrl` or `PRESYNC_URL` is set."""
        base = self.config.service.public_url or self.environment.url
        return f"{base.rstrip('/')}/verdicts/{verdict.id}"


def _log_fields(verdict: Verdict, record: Record) -> dict[str, object]:
    summary = record.summary
    fields: dict[str, object] = {
        "verdict": summary.id,
        "engine": summary.engine,
        "cluster": summary.cluster,
        "namespace": summary.namespace,
        "app": summary.app,
        "revision": summary.revision,
        "decision": summary.decision,
        "rules": summary.rules,
        "unchecked": summary.unchecked,
    }
    optional = {
        "caller": record.caller,
        "error": verdict.error and str(verdict.error),
        "override": verdict.override and verdict.override.reason,
    }
    return fields | {name: value for name, value in optional.items() if value}
