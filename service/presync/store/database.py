"""The history's queries, on one database."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from presync.store import migrations
from presync.store.engines import make_engine
from presync.store.records import (
    PAGE_BYTES,
    AppStatus,
    DamagedRecordError,
    HistoryError,
    Record,
    Search,
    Summary,
    storable,
    wildcards,
)
from presync.store.tables import apps, verdicts

_SUMMARY = [field.name for field in fields(Summary)]
_SUMMARY_TYPES = {field.name: field.type for field in fields(Summary) if isinstance(field.type, type)}
_SUMMARY_COLUMNS = [verdicts.c[name] for name in _SUMMARY]
_NEWEST_FIRST = (verdicts.c.created_at.desc(), verdicts.c.id.desc())
_SIZE = sa.func.length(verdicts.c.document)
_POSITION = sa.tuple_(verdicts.c.created_at, verdicts.c.id)
#: Deleting more at once would keep SQLite's one writer from new verdicts.
_PRUNE_BATCH = 500
_MOST_REREADS = 20

_Condition = sa.ColumnElement[bool]

log = logging.getLogger(__name__)


class Database:
    """Safe to share between threads. Every failure is a `HistoryError`."""

    def __init__(self, url: str | sa.URL) -> None:
        self._engine = make_engine(url)
        on_sqlite = self._engine.dialect.name == "sqlite"
        insert = sqlite.insert if on_sqlite else postgresql.insert
        self._add_verdict = insert(verdicts).on_conflict_do_nothing()
        self._set_latest = _keeping_the_newest(insert(apps))
        # Writers that meet in SQLite sleep and retry, which is far slower than to queue here.
        self._writing = threading.Lock() if on_sqlite else contextlib.nullcontext()

    def __str__(self) -> str:
        return self._engine.url.set(query={}).render_as_string(hide_password=True)

    def migrate(self) -> None:
        with self._connect() as connection:
            migrations.upgrade(connection)

    def disconnect(self) -> None:
        self._engine.dispose()

    def add(self, *records: Record) -> None:
        """Adding a record twice, or late, does no harm."""
        with self._write() as connection:
            for record in records:
                connection.execute(self._add_verdict, _verdict_row(record))
                if record.latest:
                    connection.execute(self._set_latest, _app_row(record))

    def get(self, verdict_id: str) -> Record | None:
        rows = self._read(sa.select(verdicts).where(verdicts.c.id == storable(verdict_id)))
        return _record(rows[0]) if rows and _has_summary(rows[0]) else None

    def records(self, search: Search) -> list[Record]:
        def read(intact: _Condition) -> Sequence[Any]:
            ids, total = [], 0
            for row_id, size in self._read(_searching(sa.select(verdicts.c.id, _SIZE).where(intact), search)):
                if total <= PAGE_BYTES:
                    ids.append(row_id)
                total += size
            return self._read(sa.select(verdicts).where(verdicts.c.id.in_(ids)).order_by(*_NEWEST_FIRST))

        return list(map(_record, _undamaged(read, _has_verdict)))

    def summaries(self, search: Search) -> list[Summary]:
        query = _searching(sa.select(*_SUMMARY_COLUMNS), search)
        return list(map(_summary, _undamaged(lambda intact: self._read(query.where(intact)), _has_summary)))

    def oldest(self, limit: int) -> list[Record]:
        query = sa.select(verdicts).order_by(verdicts.c.created_at, verdicts.c.id).limit(limit)
        return list(map(_record, _undamaged(lambda intact: self._read(query.where(intact)), _has_summary)))

    def count(self) -> int:
        return int(self._read(sa.select(sa.func.count()).select_from(verdicts))[0][0])

    def apps(self) -> list[AppStatus]:
        query = sa.select(*_SUMMARY_COLUMNS, verdicts.c.held, apps.c.held_since).join_from(
            apps, verdicts, apps.c.verdict_id == verdicts.c.id
        )
        return [
            AppStatus(_summary(row), (row.held_since or row.created_at) if row.held else None)
            for row in self._read(query)
            if _has_summary(row)
        ]

    def forget(self, engine: str, app: str) -> None:
        with self._write() as connection:
            connection.execute(apps.delete().filter_by(engine=storable(engine), app=storable(app)))

    def remove(self, ids: Sequence[str]) -> None:
        with self._write() as connection:
            connection.execute(apps.delete().where(apps.c.verdict_id.in_(ids)))
            connection.execute(verdicts.delete().where(verdicts.c.id.in_(ids)))

    def expired(self, older_than: datetime, keep: int) -> list[str]:
        """Some of the verdicts that are past the retention limit, or none if none are."""
        old = sa.select(verdicts.c.id).where(verdicts.c.created_at < older_than)
        surplus = (
            sa.select(verdicts.c.id, verdicts.c.overridden).order_by(*_NEWEST_FIRST).offset(keep).subquery()
        )
        spare = sa.select(surplus.c.id).where(
            ~surplus.c.overridden, surplus.c.id.not_in(sa.select(apps.c.verdict_id))
        )
        return [
            row.id for row in self._read(old.limit(_PRUNE_BATCH)) or self._read(spare.limit(_PRUNE_BATCH))
        ]

    def _read(self, query: sa.Executable) -> Sequence[Any]:
        with self._connect() as connection:
            return connection.execute(query).all()

    @contextlib.contextmanager
    def _write(self) -> Iterator[sa.Connection]:
        with self._writing, self._connect() as connection, connection.begin():
            yield connection

    @contextlib.contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.SQLAlchemyError as error:
            cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
            raise HistoryError(str(cause).partition("\n")[0]) from None
        except Exception as error:
            # Whatever else a driver may raise must not reach a verdict either.
            raise HistoryError(f"the database's driver failed with {type(error).__name__}") from None


def _keeping_the_newest(insert: sqlite.Insert | postgresql.Insert) -> sa.Executable:
    """One statement, so that replicas need no lock to agree on an app's latest verdict."""
    new = insert.excluded
    held_since = sa.case((new.held_since.is_not(None), sa.func.coalesce(apps.c.held_since, new.held_since)))
    return insert.on_conflict_do_update(
        index_elements=[apps.c.engine, apps.c.app],
        set_={"verdict_id": new.verdict_id, "decided_at": new.decided_at, "held_since": held_since},
        where=new.decided_at > apps.c.decided_at,
    )


def _searching(query: sa.Select[Any], search: Search) -> sa.Select[Any]:
    for name in ("engine", "cluster", "namespace", "app", "revision", "decision"):
        if (value := getattr(search, name)) is not None:
            query = query.where(verdicts.c[name] == storable(value))
    if search.app_part:
        query = query.where(verdicts.c.app.icontains(storable(search.app_part), autoescape=True))
    if search.before:
        query = query.where(search.before > _POSITION)
    scope = (_matches(verdicts.c.cluster, search.clusters), _matches(verdicts.c.namespace, search.namespaces))
    return query.where(*scope).order_by(*_NEWEST_FIRST).limit(search.limit)


def _matches(column: sa.ColumnElement[str], patterns: Sequence[str]) -> sa.ColumnElement[bool]:
    if "*" in patterns:
        return sa.true()
    return sa.or_(sa.false(), *(column.regexp_match(f"^{wildcards(pattern)}$") for pattern in patterns))


def _verdict_row(record: Record) -> dict[str, Any]:
    return {name: getattr(record.summary, name) for name in _SUMMARY} | {
        "caller": record.caller,
        "latest": record.latest,
        "held": record.held,
        "document": record.document,
    }


def _app_row(record: Record) -> dict[str, Any]:
    summary = record.summary
    return {
        "engine": summary.engine,
        "app": summary.app,
        "verdict_id": summary.id,
        "decided_at": summary.created_at,
        "held_since": summary.created_at if record.held else None,
    }


def _undamaged(read: Callable[[_Condition], Sequence[Any]], is_whole: Callable[[Any], bool]) -> Sequence[Any]:
    """A page of rows, read again without those that are damaged, so that it is still full."""
    damaged: list[str] = []
    for _ in range(_MOST_REREADS):
        rows = read(verdicts.c.id.not_in(damaged) if damaged else sa.true())
        whole = [row for row in rows if is_whole(row)]
        if len(whole) == len(rows):
            break
        damaged += {row.id for row in rows} - {row.id for row in whole}
    if damaged:
        log.warning("damaged verdicts are left out of a list", extra={"verdicts": list(map(str, damaged))})
    return whole


def _has_summary(row: Any) -> bool:
    """SQLite lets a column hold a value of any type."""
    return all(isinstance(getattr(row, name), expected) for name, expected in _SUMMARY_TYPES.items())


def _has_verdict(row: Any) -> bool:
    with contextlib.suppress(DamagedRecordError):
        return _has_summary(row) and bool(_record(row).verdict())
    return False


def _summary(row: Any) -> Summary:
    rules = tuple(map(str, row.rules)) if isinstance(row.rules, list) else ()
    return Summary(**{name: getattr(row, name) for name in _SUMMARY_TYPES}, rules=rules)


def _record(row: Any) -> Record:
    return Record(_summary(row), row.document, row.caller, row.latest, row.held)
