"""The history as the service uses it: no outage of the database changes or long delays a verdict.

A verdict that the database does not take in time goes to the spool, a SQLite file on this replica's
disk, and from there to the database once that answers again.
"""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa

from presync.config.service import ServiceSettings
from presync.errors import PresyncError, contained
from presync.store.database import Database
from presync.store.records import AppStatus, HistoryError, Kept, Record, Search, Summary

T = TypeVar("T")

_TEND_SECONDS = 1
_PRUNE_SECONDS = 30
#: For everything but the write that a verdict waits on.
_PATIENCE_SECONDS = 5
_DRAIN_BATCH = 20

log = logging.getLogger(__name__)


class History:
    def __init__(self, settings: ServiceSettings, directory: Path, url: str = "") -> None:
        self._settings = settings
        self._database = Database(url or _sqlite_url(directory / "history.db"))
        self._spool = Database(_sqlite_url(directory / "spool.db"))
        self._spool_open = False
        self._outage: str | None = "not connected yet"
        self._known_apps: list[AppStatus] = []
        self._pruned_at = -float("inf")
        self._closed = threading.Event()

    def __str__(self) -> str:
        return str(self._database)

    @property
    def up(self) -> bool:
        return self._outage is None

    def open(self) -> None:
        """Connect if the database answers now, and keep trying if it does not."""
        self.tend()
        threading.Thread(target=self._tend_for_ever, name="history", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if self.up:
            with contextlib.suppress(HistoryError):
                self._drain()
        self._database.disconnect()
        self._spool.disconnect()

    def add(self, record: Record) -> Kept:
        """Never raises. Unless the answer is `UNSAVED`, the record is on a disk."""
        with contextlib.suppress(HistoryError):
            self._ask(lambda: self._database.add(record), self._settings.database_timeout_seconds)
            return Kept.STORED
        try:
            self._open_spool()
            self._spool.add(record)
        except HistoryError as error:
            log.error("verdict not saved", extra={"verdict": record.summary.id, "cause": str(error)})
            return Kept.UNSAVED
        return Kept.SPOOLED

    def get(self, verdict_id: str) -> Record | None:
        # The spool comes first: a record leaves it only after the database has it.
        spooled = self._from_spool(lambda: self._spool.get(verdict_id), None)
        return spooled or self._ask(lambda: self._database.get(verdict_id))

    def records(self, search: Search) -> list[Record]:
        """Newest first."""
        return self._ask(lambda: self._database.records(search))

    def summaries(self, search: Search) -> list[Summary]:
        return self._ask(lambda: self._database.summaries(search))

    def apps(self) -> list[AppStatus]:
        """Held apps first, longest held on top. In an outage: the last answer and what was spooled since."""
        spooled: list[AppStatus] = self._from_spool(self._spool.apps, [])
        with contextlib.suppress(HistoryError):
            self._known_apps = self._ask(self._database.apps)
        return sorted(_newest([*self._known_apps, *spooled]), key=_urgency)

    def forget(self, engine: str, app: str) -> None:
        """Drop an app's latest decision. Its verdicts stay."""
        self._ask(lambda: self._database.forget(engine, app))

    def spooled(self) -> int:
        return self._from_spool(self._spool.count, 0)

    def tend(self) -> None:
        """Reconnect, empty the spool and apply the retention limit."""
        with contextlib.suppress(HistoryError):
            self._open_spool()
        try:
            if not self.up:
                self._reconnect()
            self._drain()
            if time.monotonic() - self._pruned_at > _PRUNE_SECONDS:
                self.prune()
        except HistoryError as error:
            self._fail(str(error))

    def prune(self) -> None:
        retention = self._settings.retention
        oldest = datetime.now(UTC) - timedelta(days=retention.days)

        def prune_some() -> bool:
            if ids := self._database.expired(oldest, retention.verdicts):
                self._database.remove(ids)
            return bool(ids)

        while self._ask(prune_some) and not self._closed.is_set():
            pass
        self._pruned_at = time.monotonic()

    def _tend_for_ever(self) -> None:
        while not self._closed.wait(_TEND_SECONDS):
            # An unexpected failure is logged, and the next round tries again.
            with contextlib.suppress(PresyncError), contained("the history's upkeep"):
                self.tend()

    def _reconnect(self) -> None:
        # Connections from before the outage may hang, or lead to a server that is no longer the primary.
        self._database.disconnect()
        _within(_PATIENCE_SECONDS, self._database.migrate)
        self._known_apps = _within(_PATIENCE_SECONDS, self._database.apps)
        # A database that can be read may still be full or read-only, and the spool is the test of that.
        self._drain()
        self._outage = None
        log.info("history is available", extra={"database": str(self._database)})

    def _drain(self) -> None:
        def drain_some() -> bool:
            if records := self._spool.oldest(_DRAIN_BATCH):
                self._database.add(*records)
                self._spool.remove([record.summary.id for record in records])
            return bool(records)

        while self.spooled() and _within(_PATIENCE_SECONDS, drain_some):
            pass

    def _ask(self, query: Callable[[], T], seconds: float = _PATIENCE_SECONDS) -> T:
        """After one failure, nobody else waits for the database until `tend` has reached it again."""
        if outage := self._outage:
            raise HistoryError(outage)
        try:
            return _within(seconds, query)
        except HistoryError as error:
            self._fail(str(error))
            raise

    def _fail(self, cause: str) -> None:
        if cause != self._outage:
            log.error("history is unavailable", extra={"database": str(self._database), "cause": cause})
        self._outage = cause

    def _open_spool(self) -> None:
        if not self._spool_open:
            self._spool.migrate()
            self._spool_open = True

    def _from_spool(self, query: Callable[[], T], otherwise: T) -> T:
        if self._spool_open:
            with contextlib.suppress(HistoryError):
                return query()
        return otherwise


def _sqlite_url(path: Path) -> sa.URL:
    return sa.URL.create("sqlite", database=str(path))


def _within(seconds: float, query: Callable[[], T]) -> T:
    """No driver setting bounds the wait for a server that has frozen, so the query gets a thread to lose."""
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(query())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, name="database", daemon=True).start()
    try:
        return answer.result(seconds)
    except TimeoutError:
        raise HistoryError(f"the database did not answer within {seconds:g} s") from None


def _newest(apps: list[AppStatus]) -> list[AppStatus]:
    newest: dict[tuple[str, str], AppStatus] = {}
    for app in sorted(apps, key=lambda app: app.latest.created_at):
        key = (app.latest.engine, app.latest.app)
        earlier = newest[key].held_since if key in newest else None
        newest[key] = AppStatus(app.latest, app.held_since and min(app.held_since, earlier or app.held_since))
    return list(newest.values())


def _urgency(app: AppStatus) -> tuple[float, str, str]:
    return (app.held_since.timestamp() if app.held_since else float("inf"), app.latest.app, app.latest.engine)
