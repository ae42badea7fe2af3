from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from presync.model.verdict import Override
from presync.store.records import Kept, Record, Search
from tests.support.verdicts import finding, minutes_ago, verdict


@pytest.fixture
def history(replica, database_url):
    return replica(database_url)


def keep(history, *verdicts, latest=False):
    for each in verdicts:
        assert history.add(Record.of(each, latest=latest, held=latest and each.holds())) is Kept.STORED
    return verdicts


def ids(found):
    return [each.id for each in found]


def test_a_verdict_comes_back_as_it_went_in(history):
    (blocked,) = keep(history, verdict("block", app="магазин"))

    assert history.get(blocked.id).verdict() == blocked
    assert history.get("0" * 32) is None


def test_text_that_a_database_cannot_hold_survives_in_the_verdict(history):
    awkward = "nul\0 half\ud800 '; DROP TABLE presync_apps; -- " + "x" * 10_000
    (odd,) = keep(history, verdict("block", app=awkward, revision=awkward), latest=True)

    assert history.get(odd.id).verdict() == odd
    assert ids(history.summaries(Search(app=awkward))) == [odd.id]
    assert history.get(awkward) is None


def test_searches_are_newest_first_and_filtered(history):
    old, other, new = keep(history, verdict("block", age=3), verdict(app="cart", age=2), verdict(age=1))

    assert ids(history.summaries(Search())) == [new.id, other.id, old.id]
    assert ids(history.summaries(Search(app="shop"))) == [new.id, old.id]
    assert ids(history.summaries(Search(decision="block"))) == [old.id]
    assert history.summaries(Search(engine="flux")) == []


def test_pages_neither_skip_nor_repeat_verdicts_of_the_same_moment(history):
    kept = keep(history, *(verdict(age=number // 4) for number in range(10)))

    seen, search = [], Search(limit=3)
    while page := history.summaries(search):
        seen += ids(page)
        search = replace(search, before=(page[-1].created_at, page[-1].id))

    assert sorted(seen) == sorted(ids(kept))


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ({"namespaces": ("team-a",)}, {"team-a"}),
        ({"namespaces": ("team-a*",)}, {"team-a", "team-a-dev"}),
        ({"namespaces": ("*-dev", "team-b")}, {"team-a-dev", "team-b"}),
        ({"namespaces": ()}, set()),
        ({"clusters": ("eu.1",)}, {"team-b"}),
        ({"clusters": ("eu_1", "eu%", "EU.1")}, set()),
    ],
)
def test_only_a_star_is_a_wildcard_in_a_scope(history, scope, expected):
    keep(
        history,
        verdict(namespace="team-a", cluster="eu-1"),
        verdict(namespace="team-a-dev", cluster="eu-1"),
        verdict(namespace="team-b", cluster="eu.1"),
    )

    assert {found.namespace for found in history.summaries(Search(**scope))} == expected


def test_only_a_latest_verdict_makes_an_app(history):
    (gated,) = keep(history, verdict("block", age=2), latest=True)
    keep(history, verdict("allow", age=1))

    assert [app.latest.id for app in history.apps()] == [gated.id]


def test_an_app_is_held_since_the_first_of_an_unbroken_run_of_holds(history):
    keep(history, verdict("block", age=9), verdict("allow", age=8), latest=True)
    assert history.apps()[0].held_since is None

    keep(history, verdict("error", age=7), verdict("block", age=6), latest=True)
    (app,) = history.apps()

    assert (app.held_since, app.latest.created_at) == (minutes_ago(7), minutes_ago(6))


def test_an_app_names_the_rules_that_decide(history):
    findings = (finding("block", "service-overlap"), finding("warn", "volatile-immutable"), finding("block"))
    keep(history, verdict(findings=findings), latest=True)

    assert history.apps()[0].latest.rules == ("immutable-field", "service-overlap")


def test_a_late_or_repeated_write_does_not_move_an_app_back(history):
    new, old = verdict("allow", age=1), verdict("block", age=2)
    keep(history, new, old, new, old, latest=True)

    assert [(app.latest.id, app.held_since) for app in history.apps()] == [(new.id, None)]
    assert len(history.summaries(Search())) == 2


def test_the_longest_held_app_comes_first(history):
    apps = (verdict("allow", "a", age=9), verdict("block", "b", age=1), verdict("block", "c", age=5))
    keep(history, *apps, latest=True)

    assert [app.latest.app for app in history.apps()] == ["c", "b", "a"]


def test_replicas_that_write_at_once_agree_on_the_latest(replica, database_url):
    replicas = [replica(database_url, "one"), replica(database_url, "two")]
    verdicts = [verdict(age=age * 7 % 40) for age in range(40)]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda history, each: keep(history, each, latest=True), replicas * 20, verdicts))

    for history in replicas:
        assert [app.latest.id for app in history.apps()] == [verdicts[0].id]
        assert len(history.summaries(Search())) == 40


def test_a_forgotten_app_keeps_its_verdicts(history):
    (held,) = keep(history, verdict("block"), latest=True)

    history.forget("argocd", "shop")

    assert history.apps() == []
    assert history.get(held.id)


def test_past_the_count_the_oldest_go_but_never_an_apps_latest_nor_an_override(replica, database_url):
    history = replica(database_url, retention={"verdicts": 2})
    (held,) = keep(history, verdict("block", "quiet", age=100), latest=True)
    (let_through,) = keep(history, verdict("block", age=200, override=Override("r1", "hotfix")))
    busy = keep(history, *(verdict(age=age) for age in range(5)))

    history.prune()

    assert ids(history.summaries(Search())) == [busy[0].id, busy[1].id, held.id, let_through.id]


def test_past_the_age_a_verdict_goes_with_its_app(replica, database_url):
    history = replica(database_url, retention={"days": 1})
    _, young = keep(history, verdict("block", "gone", age=25 * 60), verdict(age=23 * 60), latest=True)

    history.prune()

    assert ids(history.summaries(Search())) == [young.id]
    assert [app.latest.app for app in history.apps()] == ["shop"]


def test_a_postgresql_database_with_no_encoding_works_too(replica, postgresql):
    postgresql.execute("CREATE DATABASE plain ENCODING 'SQL_ASCII' TEMPLATE template0")
    history = replica(postgresql.url("plain"))

    keep(history, verdict(app="магазин"), latest=True)

    assert [app.latest.app for app in history.apps()] == ["магазин"]
