"""What `--prune` and a Helm upgrade delete is seen, wherever it is and however it is marked."""

import json
import os
import subprocess

import pytest

from presync.engines.helm import HelmApplier
from presync.engines.kubectl import KubectlApplier
from presync.model.objects import with_metadata
from presync.model.paths import replaced
from presync.state import releases
from tests.support.checks import as_text, found, offline, online, reasons, run_cli
from tests.support.objects import (
    annotated,
    claim,
    config_map,
    crd,
    deployment,
    manifest,
    secret,
    with_meta,
    workload,
)
from tests.support.programs import eventually, helm
from tests.support.storage import bind

LOST = [("destructive-prune", "data")]


def labelled(obj, app):
    return with_metadata(obj, labels={"app.kubernetes.io/instance": app})


def by_argocd(obj, app):
    # The id of an object at cluster scope names the app's destination namespace.
    namespace = obj["metadata"].get("namespace", app)
    tracking = f"{app}:/{obj['kind']}:{namespace}/{obj['metadata']['name']}"
    return with_metadata(obj, annotations={"argocd.argoproj.io/tracking-id": tracking})


def by_flux(obj, app, namespace="flux-system"):
    prefix = "kustomize.toolkit.fluxcd.io"
    return with_metadata(obj, labels={f"{prefix}/name": app, f"{prefix}/namespace": namespace})


@pytest.fixture
def app(quiet_plane):
    """The name of an app and of its destination namespace."""
    return quiet_plane.new_namespace()


def pruning(plane, desired, app, *flags):
    return online(plane, desired, app, "--prune", f"--app={app}", *flags)


def test_a_claim_that_cannot_be_listed_warns_and_names_the_right(quiet_plane, app):
    quiet_plane.apply([labelled(each, app) for each in (claim(), config_map())], "-n", app)
    bind(quiet_plane, app)
    account = quiet_plane.account(
        app, [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]}]
    )

    verdict = pruning(quiet_plane, [config_map()], app, f"--kubeconfig={account}")

    assert verdict["decision"] == "warn"
    assert "the right to list persistentvolumeclaims" in reasons(verdict)
    assert len(verdict["unchecked"]) < 15


@pytest.mark.parametrize("mark", [by_argocd, by_flux])
def test_a_namespace_that_only_an_engine_marks(quiet_plane, app, mark):
    other = f"{app}-db"
    quiet_plane.client.request(
        "POST", "/api/v1/namespaces", body=mark(manifest("v1", "Namespace", other), app)
    )
    quiet_plane.apply([claim()], "-n", other)
    bind(quiet_plane, other)

    assert found(pruning(quiet_plane, [config_map()], app), "block") == [("destructive-prune", other)]


def test_a_claim_in_the_destination_when_all_that_is_left_is_elsewhere(quiet_plane, app):
    quiet_plane.apply([labelled(claim(), app)], "-n", app)
    bind(quiet_plane, app)
    elsewhere = with_meta(config_map(), namespace=quiet_plane.new_namespace())

    assert found(pruning(quiet_plane, [elsewhere], app), "block") == LOST


@pytest.mark.parametrize("mark", [by_argocd, by_flux])
def test_a_marked_claim_in_a_namespace_where_nothing_is_left(quiet_plane, app, mark):
    other, kept = quiet_plane.new_namespace(), with_meta(config_map(), namespace=app)
    quiet_plane.apply([mark(kept, app), mark(with_meta(claim(), namespace=other), app)])
    bind(quiet_plane, other)

    assert found(pruning(quiet_plane, [kept], app), "block") == LOST


def test_another_environment_of_the_same_name_is_not_pruned(quiet_plane, app):
    staging = quiet_plane.new_namespace()
    quiet_plane.apply([by_flux(config_map(), app, app)], "-n", app)
    theirs = [labelled(claim(), app), by_flux(claim("logs"), app, staging)]
    quiet_plane.apply([*theirs, by_flux(manifest("v1", "Namespace", staging), app, staging)], "-n", staging)

    verdict = pruning(quiet_plane, [by_flux(config_map(), app, app)], app)

    assert (verdict["decision"], verdict["actions"], verdict["unchecked"]) == ("allow", {"leave": 1}, [])


def test_the_last_object_of_a_custom_kind(quiet_plane, app):
    quiet_plane.apply([crd(f"{app}.test")])
    widget = labelled(manifest(f"{app}.test/v1", "Widget", "one"), app)
    eventually(lambda: quiet_plane.apply([widget], "-n", app, check=False).returncode == 0, "the kind")

    assert pruning(quiet_plane, [config_map()], app)["actions"] == {"create": 1, "prune": 1}


@pytest.mark.parametrize(
    ("mark", "advice"),
    [(lambda obj, app: obj, "label it"), (lambda obj, app: by_flux(obj, "storefront"), "--app storefront")],
    ids=["no mark", "another name"],
)
def test_a_claim_that_may_be_the_apps_warns(quiet_plane, app, mark, advice):
    quiet_plane.apply([mark(each, app) for each in (claim(), config_map())], "-n", app)

    verdict = pruning(quiet_plane, [config_map()], app)

    assert verdict["decision"] == "warn"
    assert advice in reasons(verdict)


def test_a_claim_of_the_same_apply_set(quiet_plane, app):
    members = [
        with_metadata(each, labels={"applyset.kubernetes.io/part-of": "one"})
        for each in (claim(), config_map())
    ]
    quiet_plane.apply(members, "-n", app)
    bind(quiet_plane, app)

    assert found(pruning(quiet_plane, members[1:], app), "block") == LOST


def test_a_release_that_is_stored_in_config_maps(quiet_plane, app, tmp_path):
    kept, chart = [secret("pl4nted-in-a-record")], tmp_path / "shop"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    (chart / "templates" / "all.yaml").write_text(as_text([claim(), *kept]))
    argv = [helm(4), f"--kubeconfig={quiet_plane.kubeconfig}", "-n", app, "install", "shop", chart]
    subprocess.run(argv, env=os.environ | {"HELM_DRIVER": "configmap"}, check=True, capture_output=True)
    bind(quiet_plane, app)
    saved = tmp_path / "snapshot.json"
    saved.write_text(run_cli("snapshot", f"--kubeconfig={quiet_plane.reader_kubeconfig}", "-n", app).stdout)

    for state in ((), (f"--against={saved}",)):
        verdict = online(quiet_plane, kept, app, "--apply-mode=helm", "--release=shop", *state)
        assert found(verdict, "block") == LOST
    records = [obj for obj in json.loads(saved.read_text())["items"] if releases.is_record(obj)]
    (revision,) = releases.history(records)
    assert "login" in json.dumps(revision.record)
    assert "pl4nted" not in json.dumps(revision.record)

    quiet_plane.kubectl("delete", "configmap", "-l", "owner=helm", "-n", app)
    verdict = online(quiet_plane, kept, app, "--apply-mode=helm", "--release=shop")
    assert verdict["decision"] == "warn"
    assert "no record of that release" in reasons(verdict)


@pytest.mark.parametrize(
    ("annotations", "rule"),
    [
        ({"helm.sh/hook": "pre-install,pre-upgrade"}, "destructive-prune"),
        ({"argocd.argoproj.io/hook": "PreSync"}, "destructive-prune"),
        (
            {"argocd.argoproj.io/hook": "Sync", "argocd.argoproj.io/hook-delete-policy": "HookSucceeded"},
            "destructive-prune",
        ),
        ({"argocd.argoproj.io/sync-options": "Force=true,Replace=true"}, "destructive-replace"),
        ({"helm.sh/hook": "pre-upgrade", "helm.sh/hook-delete-policy": "hook-failed"}, None),
    ],
)
def test_a_claim_that_the_engine_deletes_although_it_is_rendered(annotations, rule):
    verdict = offline([annotated(claim(), annotations)], [claim()])

    assert [(each.rule, each.severity) for each in verdict.findings] == [(rule, "block")] * bool(rule)


@pytest.mark.parametrize("policy", ["Delete", "Retain"])
def test_a_stateful_set_that_is_scaled_down(plane, namespace, policy):
    def database(replicas):
        retention = {
            "persistentVolumeClaimRetentionPolicy": {"whenScaled": policy},
            "podManagementPolicy": "Parallel",
        }
        return workload(
            "db",
            {"app": "db"},
            kind="StatefulSet",
            replicas=replicas,
            volumeClaimTemplates=[claim()],
            **retention,
        )

    def get(kind, name):
        return plane.client.get(f"/api/v1/namespaces/{namespace}/{kind}/{name}")

    plane.apply([database(2)], "-n", namespace)
    eventually(lambda: get("pods", "db-1"), "the second Pod")
    bind(plane, namespace, "data-db-1")

    verdict = online(plane, [database(1)], namespace)

    plane.apply([database(1)], "-n", namespace)
    eventually(lambda: not get("pods", "db-1"), "the Pod to go")
    if policy == "Delete":
        eventually(lambda: not get("persistentvolumeclaims", "data-db-1"), "its claim to go")
        assert found(verdict, "block") == [("destructive-prune", "db")]
        assert "data-db-1" in verdict["findings"][0]["message"]
    else:
        assert (verdict["decision"], bool(get("persistentvolumeclaims", "data-db-1"))) == ("allow", True)


ARGOCD_KEEPS = {"argocd.argoproj.io/sync-options": "Prune=false"}
FLUX_KEEPS = {"kustomize.toolkit.fluxcd.io/prune": "disabled"}


@pytest.mark.parametrize(
    ("mark", "marker", "decision"),
    [
        (by_flux, ARGOCD_KEEPS, "block"),
        (by_argocd, FLUX_KEEPS, "block"),
        (by_flux, FLUX_KEEPS, "allow"),
        (by_argocd, ARGOCD_KEEPS, "allow"),
        (labelled, FLUX_KEEPS, "allow"),
    ],
)
def test_an_engine_keeps_only_what_has_its_own_marker(mark, marker, decision):
    live = mark(with_meta(claim(), namespace="prod", annotations=marker), "shop")

    assert (
        offline([config_map()], [live], applier=KubectlApplier(app="shop", prune=True)).decision == decision
    )


def test_an_export_that_leaves_the_claims_out():
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    web = labelled(replaced(deployment(), ("spec", "template", "spec", "volumes"), volumes), "shop")
    record = releases.release_secret(
        "shop", "prod", [claim()], number=1, status="deployed", server_side=False
    )

    pruned = offline([web], [with_meta(web, uid="1")], applier=KubectlApplier(app="shop", prune=True))
    upgraded = offline([config_map()], [record], applier=HelmApplier("shop", "prod"))

    for verdict in (pruned, upgraded):
        assert (verdict.decision, verdict.unchecked[0].object.kind) == ("warn", "PersistentVolumeClaim")


def test_an_app_of_which_nothing_is_found_is_no_bare_allow(quiet_plane, app):
    quiet_plane.apply([by_argocd(with_meta(claim(), namespace=app), "prod-shop")])

    assert "--app" in reasons(pruning(quiet_plane, [config_map()], app))
