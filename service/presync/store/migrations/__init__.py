"""Alembic migrations, run by every replica as it starts."""

import logging
import threading
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

#: Not Alembic's default, so that presync can share a database with another program.
VERSION_TABLE = "presync_schema"

_ADVISORY_LOCK = int.from_bytes(b"presync")
#: Alembic keeps the running migration in module globals.
_migrating = threading.Lock()

log = logging.getLogger(__name__)


def upgrade(connection: sa.Connection) -> None:
    """Bring the schema up to date and commit. Replicas that start together take turns."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql("SET LOCAL statement_timeout = 0")
        connection.execute(
            sa.select(sa.func.pg_advisory_xact_lock(sa.literal(_ADVISORY_LOCK, sa.BigInteger)))
        )
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    head, *earlier = (script.revision for script in ScriptDirectory.from_config(config).walk_revisions())
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    current = context.get_current_revision()
    if current is None or current in earlier:
        with _migrating:
            command.upgrade(config, "head")
    elif current != head:
        # Migrations only add, so this release still works beside a newer one, or after a rollback.
        log.warning("the database's schema is from a newer release", extra={"schema": current})
    connection.commit()
