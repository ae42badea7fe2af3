"""Every output with commands is pasted into real shells."""

import html
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from presync.gates.argocd.message import message
from presync.gates.events import describe
from presync.model.findings import Remedy
from presync.report.annotations import junit
from presync.report.markdown import markdown
from presync.report.shell import script
from presync.report.text import plain_text
from presync.web.app import create_app
from tests.support.pasting import paste
from tests.support.service import TOKEN, open_service
from tests.support.verdicts import finding, verdict

BEFORE = [
    ["kubectl", "patch", "-p", '{"a": "it\'s $(here); `x` !! * && \\n # <b>"}'],
    ["kubectl", "label", "pod/a", "tier=web"],
    ["kubectl", "delete", "deployment/shop"],
]
AFTER = [["kubectl", "wait", "--for=create"], ["kubectl", "scale", "--replicas=3"]]
REMEDY = Remedy("Relabel.", commands=tuple(map(tuple, BEFORE)), after=tuple(map(tuple, AFTER)))
BLOCKED = verdict(findings=(finding(remedy=REMEDY),))

TEXTS = {
    "text": lambda: plain_text(BLOCKED),
    "junit": lambda: ElementTree.fromstring(junit([BLOCKED])).find(".//failure").text,
    "argocd": lambda: message(BLOCKED, "https://presync.test/verdicts/1", "Sync again."),
    "flux": lambda: describe(BLOCKED, "presync holds r1", "https://presync.test/verdicts/1"),
}

each_shell = pytest.mark.parametrize("shell", ["bash", "sh"])


def code_blocks(page):
    return [html.unescape(each) for each in re.findall(r"<pre[^>]*><code[^>]*>(.*?)</code>", page, re.S)]


@pytest.fixture(params=["markdown", "page", "halves of the text"])
def blocks(request, tmp_path):
    if request.param == "markdown":
        return code_blocks(MarkdownIt().render(markdown(BLOCKED)))
    if request.param == "page":
        with open_service(tmp_path) as service:
            service.record(BLOCKED, latest=True)
            client = create_app(service).test_client()
            return code_blocks(client.get(f"/verdicts/{BLOCKED.id}", auth=("anyone", TOKEN)).text)
    return re.findall(r"(?:^ +kubectl .*\n)+", plain_text(BLOCKED), re.M)


@each_shell
@pytest.mark.parametrize("form", TEXTS)
def test_a_whole_remedy_stops_at_the_first_failure(form, shell, tmp_path):
    copied = re.search(r"Relabel\.\n((?: .*\n?)+)", TEXTS[form]())[1]
    commands = BEFORE + AFTER

    assert paste(copied, shell, tmp_path) == commands
    for count, command in enumerate(commands, 1):
        assert paste(copied, shell, tmp_path, failing=command[1]) == commands[:count]


@each_shell
def test_each_block_stops_at_its_first_failure(blocks, shell, tmp_path):
    for copied, commands in zip(blocks, (BEFORE, AFTER), strict=True):
        assert paste(copied, shell, tmp_path) == commands
        assert paste(copied, shell, tmp_path, failing=commands[0][1]) == commands[:1]


@each_shell
@pytest.mark.parametrize("parts", [(BEFORE, []), ([], BEFORE)])
def test_a_remedy_of_one_part_stops_too(parts, shell, tmp_path):
    assert paste(script(*parts), shell, tmp_path, failing="label") == BEFORE[:2]
