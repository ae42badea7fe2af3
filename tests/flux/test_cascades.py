"""A review judges each pruned consumer by itself, while `destructive-prune` follows cascades too."""

from tests.flux.objects import kustomization, make
from tests.support.objects import claim
from tests.support.storage import bind

DATA = make("PersistentVolumeClaim", "data", spec=claim()["spec"])


def consumer(stage, name):
    return kustomization(name, targetNamespace=stage.name)


def blocks(verdict):
    return [(each.rule, each.object.name) for each in verdict.findings if each.severity == "block"]


def test_a_claim_below_two_pruned_kustomizations_is_one_block(stage):
    root, team, apps = (consumer(stage, name) for name in ("root", "team", "apps"))
    for parent, child in ((root, team), (team, apps), (apps, DATA)):
        stage.synced(parent, child)
    bind(stage.plane, stage.name)
    stage.gate({"root/all.yaml": [team], "team/all.yaml": [apps], "apps/all.yaml": [DATA]})

    assert blocks(stage.judge({"root/README": ""})) == [("destructive-prune", "data")]


def test_a_kustomization_that_moves_to_another_parent_is_pruned_with_its_claim(stage):
    old, new, apps = (consumer(stage, name) for name in ("old", "new", "apps"))
    stage.synced(old, apps)
    stage.synced(new)
    stage.synced(apps, DATA)
    bind(stage.plane, stage.name)
    files = {"old/README": "", "new/README": "", "apps/all.yaml": [DATA]}
    stage.gate(files | {"old/all.yaml": [apps]})

    assert blocks(stage.judge(files | {"new/all.yaml": [apps]})) == [("destructive-prune", "apps")]
