import contextlib
import json
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from presync.errors import ConfigError
from presync.store.database import Database
from presync.store.engines import make_engine
from presync.store.migrations import VERSION_TABLE
from presync.store.records import Kept, Record, Search
from presync.store.tables import metadata
from tests.support.verdicts import verdict, within

FORMATS = Path(__file__).parent / "formats"

_MIGRATE_ON_CUE = """
import os, sys
from pathlib import Path
from presync.config.service import ServiceSettings
from presync.store.history import History

cue, start = os.pipe()
for replica in range(6):
    if os.fork() == 0:
        os.close(start)
        directory = Path(sys.argv[2]) / str(replica)
        directory.mkdir()
        history = History(ServiceSettings(), directory, sys.argv[1])
        os.read(cue, 1)
        history.open()
        os._exit(0 if history.up else 1)
os.close(start)
sys.exit(sum(os.wait()[1] != 0 for replica in range(6)))
"""


@contextlib.contextmanager
def connected(database_url):
    engine = make_engine(database_url)
    with engine.begin() as connection:
        yield connection
    engine.dispose()


def test_the_migrations_build_the_schema_that_the_queries_assume(replica, database_url):
    replica(database_url)

    with connected(database_url) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_replicas_that_start_together_all_come_up(database_url, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", _MIGRATE_ON_CUE, database_url, tmp_path], capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    with connected(database_url) as connection:
        assert connection.exec_driver_sql(f"SELECT count(*) FROM {VERSION_TABLE}").scalar() == 1


def test_a_release_still_works_on_the_schema_of_a_later_one(replica, database_url):
    replica(database_url).close()
    with connected(database_url) as connection:
        connection.exec_driver_sql("ALTER TABLE presync_verdicts ADD COLUMN later TEXT")
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")

    assert replica(database_url).add(Record.of(verdict())) is Kept.STORED


def test_the_first_stored_format_still_opens(replica, database_url):
    """The files in `formats` are dumps of what a release wrote. They are never edited or regenerated."""
    with connected(database_url) as connection:
        for statement in (FORMATS / f"0001.{connection.dialect.name}.sql").read_text().split(";\n")[:-1]:
            connection.exec_driver_sql(statement)
    written = json.loads((FORMATS / "0001.verdicts.json").read_text())

    history = replica(database_url, retention={"days": 36500})

    assert within(written, [record.verdict().to_json() for record in history.records(Search())])
    assert [(app.latest.app, app.latest.rules, app.held_since) for app in history.apps()] == [
        ("shop", ("immutable-field",), datetime(2026, 12, 1, 9, tzinfo=UTC)),
        ("flux-system/fleet", (), None),
    ]
    assert history.add(Record.of(verdict(), latest=True)) is Kept.STORED


@pytest.mark.parametrize(
    "address", ["mysql://me:hunter2@db/x", "sqlite://", "hunter2", "postgresql://:hunter2@db:x"]
)
def test_an_unusable_url_is_refused_without_being_quoted(address):
    with pytest.raises(ConfigError) as refusal:
        Database(address)

    assert "database URL" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_databases_name_leaves_out_its_password():
    assert "hunter2" not in str(Database("postgres://me:hunter2@127.0.0.1/x?sslpassword=hunter2"))
