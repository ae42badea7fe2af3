"""The harm and the remedies, under the real controllers and the real Helm."""

import subprocess

import pytest

from presync.model.objects import dig, with_metadata
from tests.rules.storage.shapes import EMPTY, database, on, server
from tests.support.apps import INSTANCE
from tests.support.checks import as_text, found, reasons
from tests.support.objects import annotated, claim, config_map, crd, manifest, with_meta
from tests.support.programs import eventually, helm
from tests.support.rehearsal import rehearsal

RULES = ("--rule=volume-abandoned", "--rule=destructive-*", "--rule=immutable-field")


@pytest.fixture
def app(plane, namespace):
    with rehearsal(plane, namespace) as started:
        yield started


def ours(obj):
    return with_metadata(obj, labels={INSTANCE: "shop"})


def volumes_in_use(app):
    """The volumes behind the claims of the Pods, once all are bound."""
    app.settle()
    eventually(lambda: all(each["status"]["phase"] == "Bound" for each in app.claims().values()), "binding")
    names = (
        dig(each, "persistentVolumeClaim", "claimName")
        for pod in app.pods()
        for each in pod["spec"]["volumes"]
    )
    return {app.claims()[name]["spec"]["volumeName"] for name in names if name}


def is_deleted(app, name):
    live = app.claims().get(name)
    return live is None or "deletionTimestamp" in live["metadata"]


def test_a_renamed_stateful_set_starts_empty_and_the_old_name_finds_the_data(app):
    def sync(name):
        app.sync([ours(database(name))], "client", "--prune", f"--selector={INSTANCE}=shop")
        eventually(lambda: len(app.pods()) == 1, "the old Pod to go")
        return volumes_in_use(app)

    data = sync("db")

    verdict = app.check([ours(database("store"))], "client", "--prune", *RULES)

    assert found(verdict, "block") == [("volume-abandoned", "store")]
    assert sync("store").isdisjoint(data)
    assert found(app.check([ours(database())], "client", "--prune", *RULES), "block") == []
    assert sync("db") == data


def test_a_new_claim_blocks_until_it_is_there_to_be_filled(app):
    app.sync([claim(), server(on("data"))])
    data = volumes_in_use(app)
    desired = [claim(), claim("next"), server(on("next"))]

    assert found(app.check(desired, "client", *RULES), "block") == [("volume-abandoned", "db")]

    app.sync([claim("next")])
    assert volumes_in_use(app) == data
    assert found(app.check(desired, "client", *RULES), "warn") == [("volume-abandoned", "db")]
    app.sync(desired)
    assert volumes_in_use(app).isdisjoint(data)


def test_a_claim_template_that_becomes_an_empty_dir_blocks_also_once_the_pods_are_orphans(app):
    app.sync([database()])
    assert volumes_in_use(app)
    desired = [server(EMPTY, kind="StatefulSet")]

    (refused,) = app.blocks(desired, "client", *RULES)
    app.kubectl("delete", "statefulset/db", "--cascade=orphan")
    (abandoned,) = app.blocks(desired, "client", *RULES)

    assert (refused["rule"], refused["remedy"]["disruption"]) == ("immutable-field", "data-loss")
    assert (abandoned["rule"], abandoned["remedy"]["disruption"]) == ("volume-abandoned", "data-loss")
    app.sync(desired)
    eventually(lambda: not volumes_in_use(app), "the Pod to lose its claim")


def test_the_garbage_collector_deletes_the_claim_of_a_pruned_resource(app):
    group = f"{app.namespace}.test"
    app.sync([crd(group, "Cluster")])
    cluster = ours(manifest(f"{group}/v1", "Cluster", "main"))
    eventually(lambda: app.sync([cluster], check=False).returncode == 0, "the kind")
    uid = app.list("clusters", f"apis/{group}/v1")[0]["metadata"]["uid"]
    owner = {"apiVersion": f"{group}/v1", "kind": "Cluster", "name": "main", "uid": uid}
    app.sync([with_meta(claim(), ownerReferences=[owner])])
    volumes_in_use(app)

    (finding,) = app.blocks([config_map()], "client", "--prune", *RULES)
    rights = [{"apiGroups": [group], "resources": ["*"], "verbs": ["get", "list"]}]
    account = app.plane.account(app.namespace, rights)
    blind = app.check([config_map()], "client", "--prune", f"--kubeconfig={account}", *RULES)

    assert f"PersistentVolumeClaim {app.namespace}/data" in finding["message"]
    assert (blind["decision"], "list persistentvolumeclaims" in reasons(blind)) == ("warn", True)
    app.kubectl("delete", f"clusters.{group}", "main")
    eventually(lambda: is_deleted(app, "data"), "the claim to go")


@pytest.mark.parametrize("major", [3, 4])
def test_helm_deletes_a_claim_that_becomes_a_hook_unless_it_is_kept(app, tmp_path, major):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")

    def upgrade(objects):
        (tmp_path / "templates" / "all.yaml").write_text(as_text(objects))
        argv = [helm(major), f"--kubeconfig={app.plane.kubeconfig}", "-n", app.namespace]
        subprocess.run([*argv, "upgrade", "--install", "shop", tmp_path], check=True, capture_output=True)

    upgrade([claim(), annotated(claim("kept"), {"helm.sh/resource-policy": "keep"})])
    volumes_in_use(app)
    hooks = [annotated(claim(name), {"helm.sh/hook": "pre-install"}) for name in ("data", "kept")]

    verdict = app.check(hooks, "helm", "--release=shop", *RULES)

    assert found(verdict, "block") == [("destructive-prune", "data")]
    upgrade(hooks)
    assert (is_deleted(app, "data"), is_deleted(app, "kept")) == (True, False)
