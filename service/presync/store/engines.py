"""Connections to SQLite and PostgreSQL."""

import sqlite3
from typing import Any

import sqlalchemy as sa

from presync.errors import ConfigError

#: The URL may override these.
_POSTGRESQL_OPTIONS = {
    "application_name": "presync",
    # A database in SQL_ASCII, as `initdb` makes under the C locale, would hand back bytes.
    "client_encoding": "utf8",
    # libpq waits for a silent server for ever, unless it is told otherwise.
    "connect_timeout": "5",
    "keepalives_idle": "30",
    "tcp_user_timeout": "15000",
}


def make_engine(address: str | sa.URL) -> sa.Engine:
    """An engine that has not connected yet."""
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        # The parser's own message quotes the URL, password and all.
        raise ConfigError("the database URL is not a URL such as postgresql://user@host/presync") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return _postgresql(url)
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return _sqlite(url)
    raise ConfigError("the database URL must be postgresql://… or sqlite:///FILE")


def _postgresql(url: sa.URL) -> sa.Engine:
    url = url.set(drivername="postgresql+psycopg", query=_POSTGRESQL_OPTIONS | dict(url.query))
    try:
        # Prepared statements do not survive a transaction pooler such as PgBouncer.
        return sa.create_engine(
            url, pool_pre_ping=True, hide_parameters=True, connect_args={"prepare_threshold": None}
        )
    except ImportError:
        raise ConfigError("PostgreSQL needs its driver: install presync with the extra [postgres]") from None


def _sqlite(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(url, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        # A damaged text would fail the query for every other row.
        connection.text_factory = lambda data: data.decode(errors="replace")

    return engine
