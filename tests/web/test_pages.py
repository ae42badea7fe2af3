import html
import re
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import pytest
import sqlalchemy as sa

from presync.model.change_set import ObjectChange
from presync.model.findings import Change, Disruption, Remedy, Unchecked
from presync.model.objects import Ref
from presync.model.verdict import Failure, Override
from presync.store.engines import make_engine
from presync.web.app import create_app
from presync.web.pages import age
from tests.support.pasting import printed_commands
from tests.support.service import TOKEN, open_service
from tests.support.verdicts import finding, minutes_ago, verdict
from tests.web.samples import PATIENT

MARKUP = "<script>`\"'><img src=x>`{{ 7 * 7 }}\ud800"
BROWSER = {"Accept": "text/html,*/*;q=0.8"}


@pytest.fixture
def service(tmp_path, database_url):
    team = {"name": "team", "sha256": sha256(b"of-a-team").hexdigest(), "namespaces": ["prod"]}
    settings = PATIENT | {"tokens": [team | {"routes": ["verdicts"]}]}
    with open_service(tmp_path, {"service": settings}, database_url=database_url) as opened:
        yield opened


@pytest.fixture
def show(service):
    """Records verdicts, and gives the answer for a path as a signed-in browser gets it."""
    client = create_app(service).test_client()

    def get(path, *verdicts, password=TOKEN, latest=True):
        for each in verdicts:
            service.record(each, latest=latest)
        return client.get(path, headers=BROWSER, auth=password and ("anyone", password))

    return get


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page.text)).split())


def linked(page):
    """The verdicts that the page links to."""
    return list(dict.fromkeys(re.findall(r'href="/verdicts/(\w+)"', page.text)))


def damage(database_url, table, column, value, **where):
    ((key, wanted),) = where.items()
    engine = make_engine(database_url)
    with engine.begin() as connection:
        connection.execute(sa.text(f"UPDATE presync_{table} SET {column} = {value} WHERE {key} = '{wanted}'"))
    engine.dispose()


def test_users_text_stays_text_on_every_page(show):
    remedy = Remedy(MARKUP, Disruption.DATA_LOSS, ((MARKUP,),), ((MARKUP,),))
    texts = dict.fromkeys(
        (
            "message",
            "field",
            "location",
        ),
        MARKUP,
    )
    changes = (Change(MARKUP, MARKUP, {MARKUP: [MARKUP]}),)
    hostile = verdict(
        app=MARKUP,
        **dict.fromkeys(("revision", "cluster", "namespace"), MARKUP),
        findings=(
            finding(name=MARKUP, remedy=remedy, notes=(MARKUP,), changes=changes, **texts),
            *[finding(name=MARKUP, waived=MARKUP)] * 3,
        ),
        plan=(
            ObjectChange(
                Ref("v1", MARKUP, "", MARKUP), "update", (*changes, Change("a", MARKUP, f"{MARKUP}!"))
            ),
        ),
        unchecked=(Unchecked(None, MARKUP),),
        error=Failure(MARKUP, MARKUP),
        override=Override(MARKUP, MARKUP),
    )

    for path in (
        f"/verdicts/{hostile.id}",
        "/",
        "/verdicts",
        "/verdicts?app=<img+src=x>",
        "/verdicts?<img=1",
        '/verdicts?search="><img+src=x>&revision="><img+src=x>',
        '/?search="><img+src=x>',
    ):
        page = show(path, hostile)
        assert "&lt;img" in page.text
        assert "<img" not in page.text
        assert page.text.count("<script") == 1
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]


def test_commands_are_quoted_for_a_shell(show):
    commands = (("kubectl", "patch", "-p", '{"a": "it\'s $(here); *"}'), ("kubectl", "get", "pods"))
    blocked = verdict(findings=(finding(remedy=Remedy("Patch it.", commands=commands)),))

    (block,) = re.findall(
        r"<pre[^>]*><code>(.*?)</code>", show(f"/verdicts/{blocked.id}", blocked).text, re.S
    )

    assert printed_commands(html.unescape(block)) == [list(map(list, commands)), []]


def test_a_browser_is_asked_for_the_token_and_told_of_failures_in_html(show):
    refused, missing = show("/", password="wrong"), show("/verdicts/none")

    assert (refused.status_code, refused.mimetype) == (401, "text/html")
    assert refused.headers["WWW-Authenticate"].startswith("Basic ")
    assert (missing.status_code, missing.mimetype) == (404, "text/html")
    assert "no such verdict" in missing.text


def test_the_history_links_to_older_verdicts_under_the_same_filter(show):
    verdicts = [verdict("block", age=1), verdict("allow", age=2), verdict("block", age=3)]

    first = show("/verdicts?decision=block&limit=1", *verdicts).text
    second = show(html.unescape(re.search(r'rel="next" href="(.*?)"', first)[1])).text

    assert [each.id in first for each in verdicts] == [True, False, False]
    assert [each.id in second for each in verdicts] == [False, False, True]


def test_a_list_of_large_verdicts_comes_in_pages_of_bounded_size(show):
    large = [verdict(age=age, findings=(finding(message="x" * 5_000_000),)) for age in range(3)]

    first = show("/v1/verdicts", *large).json
    second = show(f"/v1/verdicts?cursor={first['next']}").json

    assert [len(first["items"]), len(second["items"]), second["next"]] == [2, 1, None]


def test_a_wrong_token_is_called_wrong(show):
    assert "The token is wrong" in words(show("/", password="wrong"))
    assert "The token is wrong" in show("/v1/apps", password="wrong").json["detail"]
    assert "wrong" not in words(show("/", password=None))
    assert "wrong" not in show("/v1/apps", password=None).json["detail"]


def test_a_stray_address_still_gives_a_page(show):
    one = verdict()

    assert linked(show("/verdicts/", one)) == [one.id]
    assert linked(show("/verdicts?utm_source=x&utm_source=y&app=shop&decision=")) == [one.id]
    assert show(f"/verdicts/{one.id}/?utm_source=x").status_code == 200
    for path in ("/verdict", "/verdicts/a/b"):
        assert (show(path).status_code, show(path).mimetype) == (404, "text/html")
    assert show("/v1/nothing").mimetype == "application/problem+json"
    assert show("/v1/verdicts?ap=shop").status_code == 422, "a program's misspelt filter must not match all"


def test_a_full_last_page_has_no_link_to_an_empty_one(show):
    fifty = [verdict(age=age) for age in range(50)]

    assert 'rel="next"' not in show("/verdicts", *fifty).text
    assert show("/v1/verdicts").json["next"] is None
    assert 'rel="next"' in show("/verdicts", verdict(age=50)).text


def test_a_search_finds_any_part_of_an_apps_name(show):
    names = ("argocd_shop", "flux-system/Shop-db", "cart", "100%")
    argocd, flux, _, percent = verdicts = [verdict(app=name, age=age) for age, name in enumerate(names)]
    show("/", *verdicts)

    for path in ("/", "/verdicts"):
        assert linked(show(f"{path}?search=+sHOP+")) == [argocd.id, flux.id]
        assert linked(show(f"{path}?search=_")) == [argocd.id]
        assert linked(show(f"{path}?search=%25")) == [percent.id]
        assert linked(show(f"{path}?search=%00")) == []
        assert len(linked(show(f"{path}?search="))) == 4
    assert [each["id"] for each in show("/v1/verdicts?search=db").json["items"]] == [flux.id]


def test_each_filter_in_force_is_shown_and_can_be_removed_alone(show):
    page = show("/verdicts?search=sh&namespace=prod&decision=block").text

    chips = re.findall(r'class="chip" href="(.*?)".*?>(\w+): <b>(.*?)</b>', html.unescape(page))

    assert chips == [
        ("/verdicts?decision=block&search=sh", "namespace", "prod"),
        ("/verdicts?namespace=prod&decision=block", "search", "sh"),
    ]


def test_a_block_says_whether_its_app_is_still_held(show):
    first, second = verdict("block", age=90), verdict("block", age=30, revision="r2")
    passed = verdict("allow", age=5, revision="r3")
    held = f"The app is held now, since {minutes_ago(90):%Y-%m-%d %H:%M} UTC"

    current = show(f"/verdicts/{first.id}", first)
    assert held in words(current)
    assert "This is its current verdict" in words(current)
    assert "This sync will fail" in words(current)
    assert (linked(current), "outdated" in current.text) == ([], False)

    still_held = show(f"/verdicts/{first.id}", second)
    assert held in words(still_held)
    assert linked(still_held) == [second.id]

    past = show(f"/verdicts/{first.id}", passed)
    assert "The app is not held now. This verdict is out of date. The newer verdict is allow at r3" in words(
        past
    )
    assert "This sync will fail" not in words(past)
    assert (linked(past), '<details class="outdated">' in past.text) == ([passed.id], True)


def test_a_preview_neither_replaces_a_gates_verdict_nor_passes_for_one(show):
    held, preview = verdict("block", age=9), verdict("allow", age=1, revision="r2")
    show("/", held)

    assert "This is its current verdict" in words(show(f"/verdicts/{held.id}", preview, latest=False))
    page = show(f"/verdicts/{preview.id}")
    assert re.search(r"The app is held now.*is a preview.*The gate's verdict is block", words(page))
    assert linked(page) == [held.id]
    assert words(show("/verdicts")).count("Argo CD, preview") == 1


def test_a_check_through_the_api_links_the_next_of_its_app(show):
    first, second = verdict("block", engine="api", age=9), verdict(engine="api", age=5)
    elsewhere = verdict(engine="api", namespace="staging", age=1)

    assert linked(show(f"/verdicts/{first.id}", first, second, elsewhere, latest=False)) == [second.id]
    assert "holds nothing" in words(show(f"/verdicts/{second.id}"))
    assert linked(show(f"/verdicts/{second.id}")) == []


def test_a_team_learns_nothing_of_an_app_that_has_moved_out_of_its_reach(show):
    own, moved = verdict(age=9), verdict("block", namespace="other", revision="private")

    page = show(f"/verdicts/{own.id}", own, moved, password="of-a-team")

    assert "No gate has a decision on this app now" in words(page)
    assert (linked(page), "private" in page.text) == ([], False)
    assert linked(show("/verdicts?search=shop", password="of-a-team")) == [own.id]


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_in_an_outage_a_verdict_is_not_surely_current(show, postgresql):
    postgresql.stop()
    try:
        held = verdict("block")
        page = show(f"/verdicts/{held.id}", held)
    finally:
        postgresql.start()

    assert re.search("The app is held now.*there may be a newer verdict", words(page))


def test_dates_need_no_hovering(show):
    old = verdict("block", age=47 * 60)

    for path in ("/", "/verdicts", f"/verdicts/{old.id}"):
        assert f"{old.created_at:%Y-%m-%d %H:%M} UTC" in words(show(path, old))
        assert "1 d 23 h" in words(show(path))


@pytest.mark.parametrize(
    ("minutes", "said"), [(-5, "<1 min"), (0.5, "<1 min"), (59, "59 min"), (61, "1 h 1 min"), (2885, "2 d")]
)
def test_an_age_has_two_units(minutes, said):
    assert age(datetime.now(UTC) - timedelta(minutes=minutes)) == said


def test_many_findings_are_counted_and_indexed_and_a_waived_one_has_no_commands(show):
    warnings = [finding("warn", "service-overlap", name=f"web-{n}") for n in range(35)]
    waived = finding("note", name="accepted", waived="Planned for March.")
    many = verdict(findings=(finding(name="one"), finding(name="two"), *warnings, waived))

    page = show(f"/verdicts/{many.id}", many)

    index = re.search(r'aria-label="Index of findings">(.*?)</nav>', page.text, re.S)[1]
    assert "Findings 2 blocks, 35 warnings, 1 note" in words(page)
    assert re.findall(r'href="#(.*?)"', index) == re.findall(r'<article.* id="(.*?)"', page.text)
    assert index.count("<li>") == 38
    assert "kubectl delete deployment two" in page.text
    assert "kubectl delete deployment accepted" not in page.text


@pytest.mark.parametrize("document", ["'{\"id\": '", "'{}'", "'[]'", "'null'"])
def test_a_damaged_verdict_costs_only_its_own_page(show, service, database_url, document):
    first, damaged, third, last = verdicts = [verdict("block", age=age) for age in range(4)]
    show("/", *verdicts)
    damage(database_url, "verdicts", "document", document, id=damaged.id)

    listed = show("/v1/verdicts?limit=2").json
    rest = show(f"/v1/verdicts?cursor={listed['next']}").json

    assert [each["id"] for each in listed["items"] + rest["items"]] == [first.id, third.id, last.id]
    assert "This verdict is damaged in the history. Its decision was block" in words(
        show(f"/verdicts/{damaged.id}")
    )
    assert len(linked(show("/verdicts"))) == 4
    assert service.history.up


@pytest.mark.parametrize(
    ("database_url", "column", "value", "stays"),
    [
        ("postgresql", "rules", "'7'", True),
        ("sqlite", "rules", "'[\"cut'", True),
        ("sqlite", "revision", "CAST(x'ff00fe' AS TEXT)", True),
        ("sqlite", "created_at", "'yesterday'", False),
        ("sqlite", "revision", "x'ff00fe'", False),
        ("sqlite", "unchecked", "'many'", False),
    ],
    indirect=["database_url"],
)
def test_a_damaged_column_leaves_every_list_working(show, service, database_url, column, value, stays):
    damaged, whole = verdict("block", "cart", age=1), verdict("block", age=2)
    show("/", damaged, whole)
    damage(database_url, "verdicts", column, value, id=damaged.id)
    expected = {whole.id, damaged.id} if stays else {whole.id}

    assert set(linked(show("/"))) == set(linked(show("/verdicts"))) == expected
    assert {each["id"] for each in show("/v1/verdicts").json["items"]} == expected
    assert {each["verdict"] for each in show("/v1/apps").json["items"] if each["heldSince"]} == expected
    assert show("/metrics").status_code == 200
    assert service.history.up


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_app_with_a_damaged_time_is_still_held(show, database_url):
    show("/", held := verdict("block", age=3))
    damage(database_url, "apps", "held_since", "'soon'", app="shop")

    assert show("/v1/apps").json["items"][0]["heldSince"] == held.created_at.isoformat()
