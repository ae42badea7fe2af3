import contextlib
import sqlite3

import pytest

from presync.store.records import HistoryError, Kept, Record, Search
from tests.support.programs import eventually, free_port
from tests.support.proxies import tcp_proxy
from tests.support.verdicts import minutes_ago, verdict


def gated(each):
    return Record.of(each, latest=True, held=each.holds())


def recovered(history):
    eventually(lambda: history.up and not history.spooled(), "the spool to empty")


@contextlib.contextmanager
def stopped(postgresql):
    postgresql.stop()
    try:
        yield
    finally:
        postgresql.start()


def test_verdicts_of_an_outage_reach_the_database_after_it(postgresql, replica):
    database_url = postgresql.url(postgresql.new_database())
    history, other = replica(database_url), replica(database_url, "two")
    before, during = verdict("block", age=5), verdict("block", age=1)
    history.add(gated(before))
    history.apps()

    with stopped(postgresql):
        assert history.add(gated(during)) is Kept.SPOOLED
        assert history.get(during.id).verdict() == during
        assert [(app.latest.id, app.held_since) for app in history.apps()] == [(during.id, minutes_ago(5))]
        with pytest.raises(HistoryError):
            history.get(before.id)
        with pytest.raises(HistoryError):
            history.summaries(Search())
    recovered(history)
    recovered(other)

    assert [found.id for found in other.summaries(Search())] == [during.id, before.id]
    assert [(app.latest.id, app.held_since) for app in other.apps()] == [(during.id, minutes_ago(5))]


def test_a_replica_starts_without_its_database_and_keeps_its_spool_across_a_restart(postgresql, replica):
    database, spooled = postgresql.new_database(), verdict("block")
    first = replica(postgresql.url(database, port=free_port()))
    assert first.add(gated(spooled)) is Kept.SPOOLED
    first.close()

    recovered(replica(postgresql.url(database)))

    assert postgresql.execute("SELECT id FROM presync_verdicts", database) == [(spooled.id,)]


def test_a_frozen_database_is_given_up_on_and_a_late_write_is_not_doubled(postgresql, replica):
    database = postgresql.new_database()
    with tcp_proxy(postgresql.port) as proxy:
        history = replica(postgresql.url(database, proxy.port), database_timeout_seconds=0.2)
        recovered(history)
        proxy.flowing.clear()

        assert [history.add(gated(verdict(age=age))) for age in range(3)] == [Kept.SPOOLED] * 3
        assert not history.up

        proxy.flowing.set()
        recovered(history)
    assert postgresql.execute("SELECT count(*) FROM presync_verdicts", database) == [(3,)]


def test_a_database_that_only_reads_is_not_taken_for_recovered(postgresql, replica):
    database = postgresql.new_database()
    history = replica(postgresql.url(database))
    postgresql.execute(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
    postgresql.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{database}'")

    assert history.add(gated(verdict())) is Kept.SPOOLED
    history.tend()
    assert (history.up, history.spooled()) == (False, 1)

    postgresql.execute(f"ALTER DATABASE {database} RESET default_transaction_read_only")
    recovered(history)


def test_a_locked_sqlite_file_is_an_outage_too(replica, tmp_path):
    history, kept = replica("", database_timeout_seconds=0.2), verdict()

    with contextlib.closing(sqlite3.connect(tmp_path / "one" / "history.db")) as backup:
        backup.execute("BEGIN IMMEDIATE")
        assert history.add(gated(kept)) is Kept.SPOOLED
    recovered(history)

    assert [found.id for found in history.summaries(Search())] == [kept.id]


def test_with_no_database_and_no_spool_the_caller_is_told(replica, tmp_path):
    (tmp_path / "one").mkdir()
    for name in ("history.db", "spool.db"):
        (tmp_path / "one" / name).write_text("not a database, " * 100)

    assert replica("").add(gated(verdict())) is Kept.UNSAVED
