"""The schema as it is today. A change here needs a migration, which may only add."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar, cast

import sqlalchemy as sa

T = TypeVar("T")


class _Lenient(sa.TypeDecorator[T]):
    """A damaged value is read as None, so that it does not fail the query for every other row."""

    def result_processor(self, dialect: sa.Dialect, coltype: Any) -> Callable[[Any], T | None]:
        convert = super().result_processor(dialect, coltype)

        def read(value: Any) -> T | None:
            try:
                return convert(value) if convert else cast(T, value)
            except (ValueError, TypeError, OverflowError):
                return None

        return read


class _Json(_Lenient[Any]):
    impl = sa.JSON
    cache_ok = True


class UtcTime(_Lenient[datetime]):
    """SQLite keeps no time zone, so every time goes in and comes out as UTC."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


metadata = sa.MetaData()

verdicts = sa.Table(
    "presync_verdicts",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("engine", sa.Text, nullable=False),
    sa.Column("cluster", sa.Text, nullable=False),
    sa.Column("namespace", sa.Text, nullable=False),
    sa.Column("app", sa.Text, nullable=False),
    sa.Column("revision", sa.Text, nullable=False),
    sa.Column("decision", sa.Text, nullable=False),
    sa.Column("rules", _Json, nullable=False),
    sa.Column("unchecked", sa.Integer, nullable=False),
    sa.Column("overridden", sa.Boolean, nullable=False),
    sa.Column("caller", sa.Text, nullable=False),
    sa.Column("latest", sa.Boolean, nullable=False),
    sa.Column("held", sa.Boolean, nullable=False),
    sa.Column("document", sa.Text, nullable=False),
    sa.Index("presync_verdicts_by_time", "created_at", "id"),
    sa.Index("presync_verdicts_by_app", "app", "created_at"),
)

apps = sa.Table(
    "presync_apps",
    metadata,
    sa.Column("engine", sa.Text, primary_key=True),
    sa.Column("app", sa.Text, primary_key=True),
    sa.Column("verdict_id", sa.Text, nullable=False),
    sa.Column("decided_at", UtcTime, nullable=False),
    sa.Column("held_since", UtcTime),
)
