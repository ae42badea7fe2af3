"""The examples of the manual: what presync says of them, what a real API server does, and how they print."""

import subprocess
import sys
from dataclasses import replace

import pytest
import yaml

from presync.apiserver.tables import builtin_catalog
from presync.model.objects import name_of, namespace_of
from presync.model.version import DEFAULT_VERSION
from presync.report import manual
from presync.rules import examples
from presync.rules.examples import example_of
from presync.rules.index import RULES
from presync.state.client import ApiError
from tests.rules.examples.staging import INSTALLED, NAMESPACE, objects_of, others_of, patched, verdict_on
from tests.support.checks import run_cli
from tests.support.objects import with_meta
from tests.support.plane import control_plane
from tests.support.programs import EXAMPLES, ROOT

#: The rules whose bad sync the API server itself refuses, with its words. It accepts that of every other.
REFUSED = {
    "admission-denied": "maximum storage usage",
    "allocation-conflict": "already allocated",
    "destructive-replace": "field is immutable",
    "immutable-field": "field is immutable",
    "invalid-merge": "may not be specified when strategy `type` is 'Recreate'",
    "invalid-object": "expected string",
}
ADD_ONS = [obj for file in INSTALLED.iterdir() for obj in yaml.safe_load_all(file.read_text())]
CRDS = [obj for obj in ADD_ONS if obj["kind"] == "CustomResourceDefinition"]
SERVED = builtin_catalog(DEFAULT_VERSION).with_crds(CRDS)


@pytest.fixture(params=RULES)
def rule(request):
    return RULES[request.param]


@pytest.fixture
def example(rule):
    found = example_of(rule.id)
    assert found, f"write service/presync/rules/examples/{rule.id}.yaml"
    return found


@pytest.fixture(scope="module")
def own_plane():
    """The examples bring CRDs, a Reloader and a node port, which other tests must not meet."""
    with control_plane(controllers=False) as started:
        started.apply(CRDS)
        started.kubectl("wait", "--for=condition=Established", "crd", "--all")
        yield started


def test_the_bad_sync_gives_the_finding_and_the_good_one_is_allowed(rule, example, tmp_path):
    bad = verdict_on(example, example.bad, tmp_path / "bad")
    assert bad.error is None
    found = [each for each in bad.findings if each.rule == rule.id]
    assert [(each.severity, f"{each.object}: {each.message}") for each in found] == [
        (example.severity, example.headline)
    ]
    assert example.severity in rule.default
    assert found[0].remedy

    good = verdict_on(example, example.good, tmp_path / "good")
    assert (good.decision, good.unchecked) == ("allow", ()), good
    assert rule.id not in {each.rule for each in good.findings}
    assert patched(example.live, example.good) != example.live


def refusals(plane, objects, namespace, **query):
    """What the server says against a server-side apply of each object."""
    query |= {"fieldManager": "example", "fieldValidation": "Strict"}
    for obj in objects:
        url = SERVED.exact(obj["apiVersion"], obj["kind"]).url(namespace_of(obj) or namespace, name_of(obj))
        try:
            plane.client.request(
                "PATCH", url, query=query, body=obj, content_type="application/apply-patch+yaml"
            )
        except ApiError as error:
            yield str(error)


def test_a_real_server_accepts_the_live_objects_and_the_good_sync(rule, example, own_plane, tmp_path):
    namespace = own_plane.new_namespace()
    others = [
        with_meta(obj, name=namespace) if (obj["kind"], name_of(obj)) == ("Namespace", NAMESPACE) else obj
        for obj in others_of(example)
    ]
    live = objects_of(example.live, tmp_path / "live")
    good = objects_of(patched(example.live, example.good), tmp_path / "good")
    bad = objects_of(patched(example.live, example.bad), tmp_path / "bad")
    assert list(refusals(own_plane, others + live, namespace)) == []
    assert list(refusals(own_plane, good, namespace, dryRun="All")) == []
    refused = list(refusals(own_plane, bad, namespace, dryRun="All"))
    assert len(refused) == (rule.id in REFUSED), refused
    assert all(REFUSED[rule.id] in each for each in refused), refused


def test_an_entry_prints_its_whole_example(rule, example):
    printed = run_cli("explain", rule.id).stdout
    for text in (example.live, example.cluster, example.bad, example.good):
        assert text in printed
    for text in (example.about, example.headline):
        assert text in " ".join(printed.split())


def test_an_entry_names_the_flags_of_its_check():
    assert "The check has `--force`." in run_cli("explain", "destructive-replace").stdout
    assert "`--apply-mode=server`" in run_cli("explain", "invalid-merge").stdout


def test_the_reference_prints_a_live_app_once_and_links_to_it():
    first, second = "immutable-field", "invalid-merge"
    page = manual.reference([RULES[first], RULES[second]])
    assert page.count(example_of(second).live) == 1
    assert f"The live app is that of [`{first}`](#{first})." in " ".join(page.split())
    assert example_of(second).bad in page


def test_a_rule_of_someone_else_has_an_entry_with_no_example():
    rule = replace(RULES["invalid-object"], id="house-style", remedy="Follow it.")
    assert manual.entry(rule).endswith("**Remedy.** Follow it.\n")


def test_each_example_is_of_a_rule():
    directory = ROOT.joinpath("service", *examples.__name__.split("."))
    assert {file.stem for file in directory.glob("*.yaml")} <= set(RULES)


def test_a_check_loads_no_example():
    story = EXAMPLES / "selector-change"
    argv = ["-m", "presync", "check", story / "release-2", "--against", story / "release-1"]
    done = subprocess.run([sys.executable, "-X", "importtime", *argv], capture_output=True, text=True)
    assert "presync.rules.index" in done.stderr
    assert examples.__name__ not in done.stderr
