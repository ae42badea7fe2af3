"""The pages in Chromium. With SCREENSHOTS naming a directory, each page is also saved there."""

import contextlib
import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from presync import check
from presync.model.findings import Disruption, Remedy, Unchecked
from presync.model.objects import Ref
from presync.model.verdict import Override
from tests.support.browser import chromium
from tests.support.checks import offline
from tests.support.objects import config_map, workload
from tests.support.pasting import printed_commands
from tests.support.postgres import postgres
from tests.support.programs import eventually
from tests.support.service import TOKEN, open_service, serve
from tests.support.verdicts import finding, minutes_ago, verdict
from tests.web.samples import PATIENT, RELEASE_1, RELEASE_2, migration

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=\"document.title='run'\">"
#: The texts whose contrast with their background is under WCAG's 4.5 to 1.
FAINT_TEXTS = """(() => {
  const channels = colour => colour.match(/[\\d.]+/g).map(Number);
  const linear = value => (value /= 255) <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
  const luminance = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const background = element => {
    const colour = channels(getComputedStyle(element).backgroundColor);
    return colour[3] === 0 ? background(element.parentElement) : colour;
  };
  const hasText = element => [...element.childNodes].some(node => node.nodeType === 3 && node.data.trim());
  return [...document.body.querySelectorAll("*")].filter(hasText).filter(element => {
    const ratio = luminance(channels(getComputedStyle(element).color)) / luminance(background(element));
    return Math.max(ratio, 1 / ratio) < 4.5;
  }).map(element => element.textContent);
})()"""

VARIED = verdict(
    app="payments",
    revision="main@sha1:4be1c7a09d3f52e86a1b7c40d9e2f3a5b6c7d8e9",
    findings=(
        finding(
            remedy=Remedy("Move the data first.", Disruption.DATA_LOSS, (("echo", "x" * 300),), (("true",),))
        ),
        finding("warn", "volatile-immutable", message=MARKUP, notes=("A `label` that changes.",), changes=()),
        finding("note", "budget-overlap", waived="Known, and planned for March.", remedy=None, changes=()),
    ),
    unchecked=(Unchecked(Ref("v1", "Secret", "prod"), "presync may not read this kind", warns=True),),
    override=Override("r1", "The hotfix cannot wait."),
    age=12,
)
FAILED = verdict("error", "flux-system/fleet", engine="flux", namespace="flux-system", age=190)
PAST = verdict("block", "search", age=3300, revision="0c9d1e2")
MANY = verdict(
    app="harbor",
    age=2,
    findings=(
        *(finding(name=f"harbor-{name}") for name in ("core", "portal")),
        *(finding("warn", "service-overlap", name=f"harbor-worker-{n}", changes=()) for n in range(8)),
        finding("note", name="harbor-trivy", waived="It is replaced in March."),
    ),
)
PHONE = 360

each_width = pytest.mark.parametrize("width", [1160, PHONE])


@pytest.fixture(scope="module")
def edited():
    """A real verdict on a new image, a changed script and a changed long line."""

    def app(table, version):
        flags = json.dumps({f"feature{number}": number == version for number in range(60)})
        web = workload("web", {"app": "web"}, image=f"registry.test/shop/web:1.{version}.0", replicas=3)
        return [migration(table), config_map(data={"flags.json": flags}), web]

    made = offline([*app("orders_v2", 31), config_map("added")], app("orders", 30), app="orders")
    return replace(made, engine="argocd", cluster="in-cluster", revision="7d41f0b")


@pytest.fixture(scope="module")
def held():
    """A real verdict that holds its app. Its page is docs/images/verdict.png."""
    made = check(RELEASE_2, app="shop", namespace="prod", revision="9f2c41d", against=RELEASE_1)
    return replace(made, engine="argocd", cluster="in-cluster", created_at=minutes_ago(45))


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def service(request, tmp_path_factory, edited, held):
    state = tmp_path_factory.mktemp("state")
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(postgres()).url() if request.param == "postgresql" else ""
        with open_service(state, {"service": PATIENT}, database_url=url) as opened:
            for each in (
                VARIED,
                FAILED,
                PAST,
                verdict("allow", "search", age=2820),
                held,
            ):
                opened.record(each, latest=True)
            for each in (MANY, edited):
                opened.record(each, latest=False)
        options = {"state": state, "config": {"service": PATIENT}, "env": {"PRESYNC_DATABASE_URL": url}}
        yield stack.enter_context(serve(f"--against={RELEASE_1}", **options))


@pytest.fixture(scope="module")
def story(service):
    return service.check(RELEASE_2, revision="9f2c41d")


@pytest.fixture(scope="module")
def signed_in(service, tmp_path_factory):
    """The browser answers the service's challenge once, and from then on follows plain links."""
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        browser.open(service.url.replace("//", f"//anyone:{TOKEN}@"))
        yield browser


@pytest.fixture
def browser(signed_in):
    signed_in.emulate()
    signed_in.complaints()
    yield signed_in
    assert signed_in.complaints() == []


def save(browser, name):
    if directory := os.environ.get("SCREENSHOTS"):
        Path(directory, f"{name}.png").write_bytes(browser.screenshot())


def test_the_list_has_held_apps_first_and_leads_to_their_verdicts(browser, service):
    browser.open(service.url)
    assert browser.texts("#apps tbody a") == ["flux-system/fleet", "shop", "payments", "search"]

    browser.click("#apps tbody a")

    assert browser.texts(".failure") == ["templates/server.yaml:7: the template failed"]


def test_the_blocked_story_shows_old_beside_new_and_copies_its_command(browser, service, story):
    browser.open(f"{service.url}/verdicts/{story['id']}")
    old, new = browser.boxes(".changes td")

    assert old["top"] == new["top"]
    assert old["right"] <= new["left"]
    assert "server" in browser.texts(".changes ins")[0]

    browser.devtools(
        "Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"]
    )
    browser.click(".commands button")
    copied = eventually(lambda: browser.evaluate("navigator.clipboard.readText()"), "the clipboard")

    assert printed_commands(copied)[0] == story["findings"][0]["remedy"]["commands"]


def test_markup_in_a_finding_is_shown_and_not_run(browser, service):
    browser.open(f"{service.url}/verdicts/{VARIED.id}")

    assert MARKUP in browser.texts(".message")
    assert browser.evaluate("document.images.length") == 0


@each_width
def test_a_search_keeps_the_other_filters_and_can_be_removed(browser, service, width):
    browser.emulate(width=width)
    browser.open(f"{service.url}/verdicts?decision=block")

    browser.type("[type=search]", "SEAR\n")

    eventually(lambda: browser.texts(".chip") == ["search: SEAR"], "the search")
    assert browser.texts("tbody a") == ["search"]
    browser.click(".chip")
    assert {"search", "shop"} <= set(browser.texts("tbody a"))
    assert set(browser.texts("tbody .badge")) == {"block"}


@each_width
def test_an_old_block_hides_its_commands_and_leads_to_the_newer_verdict(browser, service, width):
    browser.emulate(width=width)
    browser.open(f"{service.url}/verdicts/{PAST.id}")
    assert browser.boxes(".commands") == []
    browser.click(".outdated summary")
    assert len(browser.boxes(".commands")) == 1

    browser.click(".newer a")

    assert browser.texts("h1") == ["search allow"]


@each_width
def test_a_list_shows_why_and_since_when(browser, service, width):
    browser.emulate(width=width)
    browser.open(f"{service.url}/?search=shop")

    boxes = browser.boxes("#apps :is(.badge, .why code, .held, time)")

    assert len(boxes) == 4
    assert all(0 <= box["left"] < box["right"] <= width and box["height"] < 30 for box in boxes)


@each_width
def test_the_index_leads_to_a_finding(browser, service, width):
    browser.emulate(width=width)
    browser.open(f"{service.url}/verdicts/{MANY.id}")

    browser.click(".index div:nth-child(2) li:nth-child(3) a")

    assert browser.texts(":target h3") == ["Deployment prod/harbor-worker-2"]
    assert abs(browser.boxes(":target")[0]["top"]) < 2


@each_width
def test_a_stray_address_gives_a_page_with_a_way_back(browser, service, width):
    browser.emulate(width=width)
    browser.open(f"{service.url}/verdict")
    save(browser, f"stray-{width}")
    assert browser.texts(".lead") == ["There is no page at this address."]
    assert all("404" in each for each in browser.complaints())

    browser.click("nav a")

    assert browser.texts("h1") == ["Apps"]


def test_on_a_phone_a_scripts_old_line_is_above_its_new_one(browser, service, edited):
    browser.emulate(width=PHONE)
    browser.open(f"{service.url}/verdicts/{edited.id}")

    old, new = browser.boxes(".changes td")

    assert old["bottom"] <= new["top"]
    assert min(old["width"], new["width"]) > 0.8 * PHONE
    assert browser.texts(".changes :is(del, ins)") == [
        f"psql -c 'ALTER TABLE {table} ADD COLUMN c75 text'" for table in ("orders", "orders_v2")
    ]
    assert browser.texts(".changes mark") == ["orders", "orders_v2"]
    assert browser.texts(".change-set mark")[:2] == ["30", "31"]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1160), ("dark", 1160), ("light", PHONE)])
def test_every_page_is_legible_and_needs_nothing_from_outside(browser, service, held, edited, scheme, width):
    pages = {
        "apps": "/",
        "history": "/verdicts",
        "verdict": f"/verdicts/{held.id}",
        "varied": f"/verdicts/{VARIED.id}",
        "search": "/verdicts?search=ar&namespace=prod",
        "past": f"/verdicts/{PAST.id}",
        "many": f"/verdicts/{MANY.id}",
        "edited": f"/verdicts/{edited.id}",
        "error": f"/verdicts/{FAILED.id}",
    }
    browser.emulate(scheme=scheme, width=width, scale=1.5)
    for name, path in pages.items():
        browser.open(service.url + path)
        save(browser, f"{name}-{scheme}-{width}")
        loaded = browser.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
        nodes = browser.devtools("Accessibility.getFullAXTree")["nodes"]
        controls = [
            node for node in nodes if node.get("role", {}).get("value") in ("link", "button", "heading")
        ]

        assert browser.evaluate(FAINT_TEXTS) == []
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
        assert {url.rpartition("/")[0] for url in loaded} == {f"{service.url}/static"}
        assert len(browser.texts("h1")) == 1
        assert all(node["name"]["value"] for node in controls)
