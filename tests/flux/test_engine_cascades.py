"""What `destructive-prune` says goes with a Kustomization, beside what the real controllers delete."""

import pytest

from presync.model.objects import name_of
from tests.flux.engine import until
from tests.flux.objects import helm_release, kustomization
from tests.support.checks import found, online
from tests.support.objects import annotated, claim, config_map
from tests.support.storage import bind

pytestmark = pytest.mark.engines


def test_a_pruned_kustomization_deletes_what_the_finding_names_and_the_remedies_keep_the_rest(flux):
    space = flux.space("cascade")

    def child(name, **spec):
        return kustomization(name, space.name, targetNamespace=space.name, **spec)

    def release(name):
        chart = {"chart": f"./{name}", "sourceRef": {"kind": "GitRepository", "name": "shop"}}
        return helm_release("", name=name, chart={"spec": chart}, install={"disableWait": True})

    def chart(name, *objects):
        metadata = {"apiVersion": "v2", "name": name, "version": "1.0.0"}
        return {f"{name}/Chart.yaml": [metadata], f"{name}/templates/all.yaml": list(objects)}

    def claims():
        live = space.list("PersistentVolumeClaim")
        return {name_of(each) for each in live if "deletionTimestamp" not in each["metadata"]}

    children = [child("orphaning", deletionPolicy="Orphan"), child("unpruned", prune=False)]
    marked = annotated(claim("marked"), {"kustomize.toolkit.fluxcd.io/prune": "disabled"})
    files = {
        "apps/all.yaml": [claim("plain"), marked, *children, release("db"), release("paused")],
        "orphaning/all.yaml": [claim("orphaned")],
        "unpruned/all.yaml": [claim("left")],
        **chart("db", claim("released"), annotated(claim("kept"), {"helm.sh/resource-policy": "keep"})),
        **chart("paused", claim("suspended")),
    }
    flux.upstream.commit(space.name, files | {"root/all.yaml": [child("apps"), config_map()]})
    flux.follow_git(space)
    space.apply(child("root"))
    before = {"plain", "marked", "orphaned", "left", "released", "kept", "suspended"}
    until(lambda: claims() == before, "the claims")
    for name in before:
        bind(flux.plane, space.name, name)
    consumers = [each for kind in ("Kustomization", "HelmRelease") for each in space.list(kind)]
    until(lambda: all(space.is_ready(each["kind"], name_of(each)) for each in consumers), "calm")
    space.patch("HelmRelease", "paused", {"spec": {"suspend": True}})

    verdict = online(
        flux.plane, [config_map()], space.name, "--app=root", "--prune", "--rule=destructive-prune"
    )

    flux.upstream.commit(space.name, files | {"root/all.yaml": [config_map()]})
    space.annotate({"reconcile.fluxcd.io/requestedAt": "now"})
    until(lambda: len(space.list("Kustomization")) == 1 and not space.list("HelmRelease"), "the cascade")
    flux.retire(space)
    assert found(verdict, "block") == [("destructive-prune", "apps")]
    named = {name for name in before if f"{space.name}/{name}" in verdict["findings"][0]["message"]}
    assert named == before - claims() == {"plain", "released"}
