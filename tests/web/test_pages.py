import html
import re

import pytest

from presync.model.findings import Change, Disruption, Remedy, Unchecked
from presync.model.verdict import Failure, Override
from presync.web.app import create_app
from presync.web.pages import sides
from tests.support.pasting import printed_commands
from tests.support.service import TOKEN, open_service
from tests.support.verdicts import finding, verdict
from tests.web.samples import PATIENT

MARKUP = "<script>`\"'><img src=x>`{{ 7 * 7 }}\ud800"
BROWSER = {"Accept": "text/html,*/*;q=0.8"}


@pytest.fixture
def show(tmp_path):
    """Records verdicts, and gives the answer for a path as a signed-in browser gets it."""
    with open_service(tmp_path, {"service": PATIENT}) as service:
        client = create_app(service).test_client()

        def get(path, *verdicts, password=TOKEN):
            for each in verdicts:
                service.record(each, latest=True)
            return client.get(path, headers=BROWSER, auth=("anyone", password))

        yield get


def test_users_text_stays_text_on_every_page(show):
    remedy = Remedy(MARKUP, Disruption.DATA_LOSS, ((MARKUP,),), ((MARKUP,),))
    texts = dict.fromkeys(("message", "field", "location", "waived"), MARKUP)
    changes = (Change(MARKUP, MARKUP, {MARKUP: [MARKUP]}),)
    hostile = verdict(
        app=MARKUP,
        **dict.fromkeys(("revision", "cluster", "namespace"), MARKUP),
        findings=(finding(name=MARKUP, remedy=remedy, notes=(MARKUP,), changes=changes, **texts),),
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


def test_only_the_lines_that_differ_are_marked():
    old, new = sides(Change("labels", {"app": "shop", "port": 80}, {"app": "shop", "port": "80"}))

    assert old == [("app: shop", False), ("port: 80", True)]
    assert new == [("app: shop", False), ("port: '80'", True)]
    assert sides(Change("field", None, "value")) == ([], [("value", True)])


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
