"""The pages in Chromium. With SCREENSHOTS naming a directory, each page is also saved there."""

import os
from pathlib import Path

import pytest

from presync.model.findings import Disruption, Remedy, Unchecked
from presync.model.objects import Ref
from presync.model.verdict import Override
from tests.support.browser import chromium
from tests.support.pasting import printed_commands
from tests.support.programs import eventually
from tests.support.service import TOKEN, open_service, serve
from tests.support.verdicts import finding, verdict
from tests.web.samples import RELEASE_1, RELEASE_2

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


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    with open_service(state) as opened:
        for each in (VARIED, FAILED, verdict("allow", "search", age=3000), verdict("block", "cart", age=45)):
            opened.record(each, latest=True)
    with serve(f"--against={RELEASE_1}", state=state) as served:
        yield served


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


def test_the_list_has_held_apps_first_and_leads_to_their_verdicts(browser, service):
    browser.open(service.url)
    assert browser.texts("#apps tbody a") == ["flux-system/fleet", "cart", "payments", "search"]

    browser.click("#apps tbody a")

    assert browser.texts(".failure") == ["templates/server.yaml:7: the template failed"]


def test_the_blocked_story_shows_old_beside_new_and_copies_its_command(browser, service, story):
    browser.open(f"{service.url}/verdicts/{story['id']}")
    old, new = browser.evaluate(
        "[...document.querySelectorAll('.changes td')].map(td => td.getBoundingClientRect())"
    )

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


@pytest.mark.parametrize(("scheme", "width"), [("light", 1160), ("dark", 1160), ("light", 360)])
def test_every_page_is_legible_and_needs_nothing_from_outside(browser, service, story, scheme, width):
    pages = {
        "apps": "/",
        "history": "/verdicts",
        "verdict": f"/verdicts/{story['id']}",
        "varied": f"/verdicts/{VARIED.id}",
        "error": f"/verdicts/{FAILED.id}",
    }
    browser.emulate(scheme=scheme, width=width, scale=1.5)
    for name, path in pages.items():
        browser.open(service.url + path)
        if directory := os.environ.get("SCREENSHOTS"):
            Path(directory, f"{name}-{scheme}-{width}.png").write_bytes(browser.screenshot())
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
