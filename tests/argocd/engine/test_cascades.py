"""What `destructive-prune` says goes with an Application, beside what the real controllers delete."""

import pytest

from presync.model.applications import RESOURCES_FINALIZER
from presync.model.objects import dig, name_of
from tests.argocd.support.applications import HOME, application, create_namespace
from tests.argocd.support.engine import PATIENCE
from tests.support.checks import found, online
from tests.support.objects import annotated, claim, config_map, manifest, with_meta
from tests.support.programs import eventually
from tests.support.storage import bind

pytestmark = pytest.mark.engines

OPTIONS = "argocd.argoproj.io/sync-options"
AUTOMATED = {"automated": {"prune": True}}


def claims_in(engine, namespace):
    items = engine.plane.client.get(f"/api/v1/namespaces/{namespace}/persistentvolumeclaims")["items"]
    return {name_of(each) for each in items if "deletionTimestamp" not in each["metadata"]}


def await_claims(engine, namespace, app, names):
    eventually(lambda: claims_in(engine, namespace) >= set(names), "the claims", PATIENCE)
    for name in names:
        bind(engine.plane, namespace, name)
    engine.wait(app, lambda live: len(dig(live, "status", "resources") or ()) == len(names))


def await_deletion(engine, app):
    eventually(lambda: not engine.applications.get(app), f"Application {app} to go", PATIENCE)


def verdict_on(engine, desired, *flags):
    return online(engine.plane, desired, HOME, "--rule=destructive-prune", *flags)


def test_a_pruned_application_deletes_what_the_finding_names_through_its_own_child(engine):
    namespace = create_namespace(engine.plane, "cascade")
    repository = engine.repository(namespace)

    def child(name, destination, *finalizers):
        made = application(name, destination, source=repository.source(name), syncPolicy=AUTOMATED)
        return with_meta(made, finalizers=list(finalizers))

    claims = [
        claim("plain"),
        annotated(claim("unpruned"), {OPTIONS: "Prune=false"}),
        annotated(claim("undeleted"), {OPTIONS: "Delete=false"}),
        annotated(claim("kept"), {"helm.sh/resource-policy": "keep"}),
    ]
    rest = [config_map("cascade")]
    tree = {
        "middle": [child("leaf", namespace, RESOURCES_FINALIZER), child("unbound", namespace)],
        "leaf": claims,
        "unbound": [claim("spared")],
    }
    repository.commit(tree | {"top": [child("middle", HOME, RESOURCES_FINALIZER), *rest]})
    engine.applications.create(child("top", HOME))
    await_claims(engine, namespace, "leaf", list(map(name_of, claims)))
    await_claims(engine, namespace, "unbound", ["spared"])
    before = claims_in(engine, namespace)

    verdict = verdict_on(engine, rest, "--app=top", "--prune")

    repository.commit(tree | {"top": rest})
    engine.refresh("top")
    await_deletion(engine, "middle")
    assert found(verdict, "block") == [("destructive-prune", "middle")]
    named = {name for name in before if f"{namespace}/{name}" in verdict["findings"][0]["message"]}
    assert named == before - claims_in(engine, namespace) == {"plain", "unpruned"}


def test_an_application_set_deletes_a_dropped_entrys_claim_until_the_remedy_is_released(engine):
    engine.start_application_sets()
    namespace = create_namespace(engine.plane, "entries")
    repository, teams = engine.repository(namespace), ("red", "green", "blue")
    repository.commit({team: [claim(team)] for team in teams})
    spec = application("", namespace, source=repository.source("{{team}}"), syncPolicy=AUTOMATED)["spec"]

    def generating(*names, **policy):
        fields = {
            "generators": [{"list": {"elements": [{"team": name} for name in names]}}],
            "template": {"metadata": {"name": "team-{{team}}"}, "spec": spec},
            "syncPolicy": policy,
        }
        return [manifest("argoproj.io/v1alpha1", "ApplicationSet", "teams", spec=fields)]

    def sync(desired):
        blocks = found(verdict_on(engine, desired), "block")
        engine.plane.apply(desired, f"--namespace={HOME}")
        return blocks

    engine.plane.apply(generating(*teams), f"--namespace={HOME}")
    for team in teams:
        await_claims(engine, namespace, f"team-{team}", [team])

    # The remedy comes too late in the same commit: the dropped Application keeps its finalizer.
    assert sync(generating("green", "blue", preserveResourcesOnDeletion=True)) == [
        ("destructive-prune", "teams")
    ]
    await_deletion(engine, "team-red")
    assert claims_in(engine, namespace) == {"green", "blue"}

    engine.wait("team-green", lambda live: not dig(live, "metadata", "finalizers"))
    assert sync(generating("blue", preserveResourcesOnDeletion=True)) == []
    await_deletion(engine, "team-green")
    assert claims_in(engine, namespace) == {"green", "blue"}
