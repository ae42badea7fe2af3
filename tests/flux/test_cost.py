"""What a revision leaves alone is not rendered, and neither is a held one again."""

import pytest

from presync.render.sandbox import Sandbox
from tests.flux.commits import MOVED_SELECTOR, WEB, chart, release
from tests.flux.objects import kustomization, make
from tests.flux.stage import rules
from tests.support.objects import config_map

CHECKS = ("presync_check_duration_seconds_count", {"stage": "total"})


@pytest.fixture
def runs(monkeypatch):
    """The first argument of each renderer that runs."""
    found, real = [], Sandbox.run

    def run(self, program, arguments, **options):
        found.append(str(arguments[0]))
        return real(self, program, arguments, **options)

    monkeypatch.setattr(Sandbox, "run", run)
    return found


def test_only_what_changes_is_rendered_and_a_recheck_renders_nothing(stage, runs):
    others = {f"app-{number}": [config_map(f"app-{number}")] for number in range(3)}
    for name, objects in others.items():
        stage.synced(kustomization(name, targetNamespace=stage.name), *objects)
    stage.synced(kustomization("web", targetNamespace=stage.name), WEB, release())
    files = {f"{name}/all.yaml": objects for name, objects in others.items()} | chart(config_map())
    stage.gate(files | {"web/all.yaml": [WEB, release()]})
    stage.judge(files | {"web/all.yaml": [WEB, release()], "README": ""})
    assert runs == ["build"] * 4
    stage.fetch_pin()

    runs.clear()
    verdict = stage.judge(files | {"web/all.yaml": [MOVED_SELECTOR, release(values={"replicas": 2})]})
    assert (rules(verdict), runs.count("build"), "template" in runs) == (["immutable-field"], 1, True)

    runs.clear()
    checked = stage.service.registry.get_sample_value(*CHECKS)
    stage.look()
    assert stage.service.registry.get_sample_value(*CHECKS) == checked > 0
    stage.delete("Deployment", "web")
    stage.look()
    assert (runs, stage.verdicts[0].holds()) == ([], False)


@pytest.mark.parametrize(("tag", "fetches"), [("1.2.3", 2), ("latest", 3)])
def test_a_tag_is_fetched_for_each_revision_and_one_that_floats_for_each_check(stage, tag, fetches):
    def source(tag, name="other"):
        return make("OCIRepository", name, spec={"url": "oci://registry.test/web", "ref": {"tag": tag}})

    child = kustomization(
        "apps", targetNamespace=stage.name, sourceRef={"kind": "OCIRepository", "name": "other"}
    )
    stage.synced(kustomization("root", targetNamespace=stage.name), source("1.0.0"), child)
    stage.synced(child, WEB)
    stage.apply(source(tag, "asked"))
    for name, web in (("other", WEB), ("asked", MOVED_SELECTOR)):
        stage.serve(stage.artifact({"apps/web.yaml": [web]}), name, "OCIRepository")
    stage.gate({"root/all.yaml": [source("1.0.0"), child]})
    with stage.source_controller("OCIRepository") as asked:
        assert rules(stage.judge({"root/all.yaml": [source(tag), child]})) == ["immutable-field"]
        stage.look()
        stage.judge({"root/all.yaml": [source(tag), child], "README": ""})
    assert len(asked) == fetches
