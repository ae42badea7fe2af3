import pytest

from presync.engines.kubectl import KubectlApplier
from presync.model.objects import key_of, with_metadata
from tests.rules.storage.shapes import (
    FINALIZER,
    application,
    bound,
    database,
    on,
    pending,
    pruning,
    server,
    tracked,
)
from tests.support.apps import from_cluster, of_release, owned_by, summary
from tests.support.checks import offline
from tests.support.objects import annotated, claim, config_map, crd, manifest, with_meta, with_spec

RULES = ("destructive-*",)
OPTIONS = "argocd.argoproj.io/sync-options"
KEEP = {"helm.sh/resource-policy": "keep"}
WEB = from_cluster(server(None, "web"))
CLUSTER = from_cluster(manifest("db.test/v1", "Cluster", "main", spec={}))


def dropping(root, *others):
    """The finding, if any, on a sync of `shop` that prunes `root`."""
    verdict = pruning([config_map()], [tracked("shop", root), *others], rules=RULES)
    assert {(rule, name) for _, rule, name in summary(verdict)} <= {("destructive-prune", key_of(root).name)}
    assert len(verdict.findings) <= 1
    return next(iter(verdict.findings), None)


def severity(finding):
    return finding and finding.severity


def child(*objects, name="members", **settings):
    return [application(name, *objects, **settings), *(tracked(name, each) for each in objects)]


@pytest.mark.parametrize(
    ("live", "expected"),
    [
        (child(bound(), WEB), "block"),
        (child(bound(), finalizers=[f"{FINALIZER}/background"]), "block"),
        (child(bound(), destination={"name": "in-cluster"}), "block"),
        (child(bound(), destination={"name": "another-name-for-it"}), "block"),
        (child(annotated(bound(), {OPTIONS: "Prune=false"})), "block"),
        ([application("members"), tracked("members", bound())], "block"),
        ([application("members", bound()), bound()], "block"),
        (child(annotated(bound(), {OPTIONS: "Delete=confirm"})), "warn"),
        (child(pending()), "warn"),
        (child(WEB), "warn"),
        (child(bound(), finalizers=[]), None),
        (child(annotated(bound(), {OPTIONS: "Delete=false"})), None),
        (child(bound(), syncPolicy={"syncOptions": ["Delete=false"]}), None),
        (child(annotated(bound(), KEEP)), None),
        (child(from_cluster(config_map("theirs"))), None),
        ([application("members", bound()), tracked("heir", bound())], None),
        ([annotated(application("members", bound()), {OPTIONS: "Prune=false"}), bound()], None),
    ],
)
def test_a_child_application(live, expected):
    assert severity(dropping(*live)) == expected


def test_each_step_of_a_nested_cascade_is_named():
    grandchild, *objects = child(CLUSTER, WEB, name="orders")

    finding = dropping(*child(grandchild), *objects, owned_by(CLUSTER, bound()))

    assert finding.severity == "block"
    assert "also deletes PersistentVolumeClaim prod/data" in finding.message
    way = "goes with Cluster main, which goes with Application orders, which goes with Application members"
    assert way in finding.notes[0]
    assert "Deployment prod/web" in finding.notes[1]


def test_applications_that_track_each_other():
    first, second = application("first", application("second")), application("second", application("first"))

    assert dropping(first, tracked("first", second)) is None


@pytest.mark.parametrize(
    ("live", "words"),
    [
        ([application("members", bound(), destination={"name": "edge"}), bound()], "another cluster"),
        ([application("members", bound())], "does not see PersistentVolumeClaim prod/data"),
        ([application("members")], "does not see all"),
    ],
)
def test_what_cannot_be_followed_warns(live, words):
    finding = dropping(*live)

    assert finding.severity == "warn"
    assert words in finding.message


def test_a_stateful_sets_claims_go_by_its_retention_policy():
    def finding(policy):
        retention = {"whenDeleted": policy}
        made = from_cluster(database(persistentVolumeClaimRetentionPolicy=retention))
        return dropping(*child(made), bound("data-db-0"))

    assert (finding("Delete").severity, finding("Retain").severity) == ("block", "warn")
    assert "data-db-0" in finding("Delete").notes[0]


def test_a_scale_down_that_deletes_only_an_unbound_claim_warns():
    policy = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}

    verdict = offline(
        [database(replicas=1, **policy)], [database(replicas=2, **policy), pending("data-db-1")], rules=RULES
    )

    assert summary(verdict) == [("warn", "destructive-prune", "db")]


def listed(*names):
    return {"list": {"elements": [{"team": name} for name in names]}}


def git(*paths, revision="main"):
    return {"git": {"revision": revision, "directories": [{"path": path} for path in paths]}}


def matrix(*generators):
    return {"matrix": {"generators": list(generators)}}


def teams(*generators, name="{{team}}-db", **spec):
    spec = {"generators": list(generators), "template": {"metadata": {"name": name}}, **spec}
    return manifest("argoproj.io/v1alpha1", "ApplicationSet", "teams", spec=spec)


def generated(old, **settings):
    red, *objects = child(bound(), name="red-db", **settings)
    return [owned_by(old, red), owned_by(old, application("blue-db", WEB)), *objects]


BOTH, BLUE = listed("red", "blue"), listed("blue")
GO = {"name": "{{ .team }}-db", "goTemplate": True}
PIPED = {"name": "{{ .team | lower }}-db", "goTemplate": True}
BY_PATH = {"name": "{{team}}-{{path.basename}}"}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (teams(BOTH), teams(BLUE), "block"),
        (teams(BOTH, **GO), teams(BLUE, **GO), "block"),
        (teams(BOTH), teams(BOTH, name="{{team}}-store"), "block"),
        (teams(BOTH), teams(BOTH | {"selector": {"matchLabels": {"team": "blue"}}}), "block"),
        (teams(BOTH), teams(BLUE, syncPolicy={"preserveResourcesOnDeletion": True}), "block"),
        (teams(BLUE, syncPolicy={"applicationsSync": "create-update"}), teams(BLUE), "block"),
        (teams(matrix(git("*"), BOTH), **BY_PATH), teams(matrix(git("*"), BLUE), **BY_PATH), "block"),
        (teams(BOTH, **PIPED), teams(BLUE, **PIPED), "warn"),
        (teams(git("a/*", "b/*")), teams(git("a/*")), "warn"),
        (teams(BOTH), teams(BLUE, syncPolicy={"applicationsSync": "create-update"}), None),
        (teams(BOTH), teams(listed("red", "blue", "green")), None),
        (teams(BOTH, **PIPED), teams(listed("red", "blue", "green"), **PIPED), None),
        (teams(BOTH), teams(listed("red"), BLUE), None),
        (teams(git("a/*")), teams(git("a/*", "b/*")), None),
        (teams(git("a/*")), teams(git("a/*"), ignoreApplicationDifferences=[]), None),
    ],
)
def test_an_application_set_that_changes(old, new, expected):
    verdict = offline(
        [new], [crd("argoproj.io", "ApplicationSet", version="v1alpha1"), old, *generated(old)], rules=RULES
    )

    assert summary(verdict) == [(expected, "destructive-prune", "teams")] * bool(expected)


@pytest.mark.parametrize(
    ("metadata", "policy", "finalizers", "expected"),
    [
        ({}, {}, [FINALIZER], "block"),
        ({}, {"applicationsSync": "create-only"}, [FINALIZER], "block"),
        ({"finalizers": [FINALIZER]}, {"applicationsSync": "create-only"}, [FINALIZER], "warn"),
        ({}, {"preserveResourcesOnDeletion": True}, [], None),
    ],
)
def test_an_application_set_that_is_pruned(metadata, policy, finalizers, expected):
    old = with_meta(from_cluster(teams(BOTH, syncPolicy=policy)), **metadata)

    assert severity(dropping(old, *generated(old, finalizers=finalizers))) == expected


def test_an_application_set_whose_applications_are_not_in_the_saved_state():
    live = [crd("argoproj.io", "ApplicationSet", version="v1alpha1"), teams(BOTH)]

    (finding,) = offline([teams(BLUE)], live, rules=RULES).findings

    assert finding.severity == "warn"
    assert "drops red-db" in finding.message


def consumer(kind, name, *objects, **spec):
    """A live Kustomization or HelmRelease, and `objects` as it leaves them."""
    group = {"Kustomization": "kustomize", "HelmRelease": "helm"}[kind] + ".toolkit.fluxcd.io"
    labels = {f"{group}/name": name, f"{group}/namespace": "prod"}
    entries = [{"id": f"prod_{key.name}_{key.group}_{key.kind}"} for key in map(key_of, objects)]
    made = manifest(f"{group}/v1", kind, name, spec=spec, status={"inventory": {"entries": entries}})
    made = with_meta(from_cluster(made), namespace="prod")
    return [made, *(with_metadata(each, labels=labels) for each in objects)]


def nested():
    release, *objects = consumer("HelmRelease", "db", bound())
    return [*consumer("Kustomization", "apps", release, prune=True), *objects]


FLUX_KEEPS = {"kustomize.toolkit.fluxcd.io/prune": "disabled"}


@pytest.mark.parametrize(
    ("live", "expected"),
    [
        (consumer("Kustomization", "apps", bound(), prune=True), "block"),
        (consumer("Kustomization", "apps", bound(), prune=False, deletionPolicy="Delete"), "block"),
        (consumer("Kustomization", "apps", bound(), prune=False), None),
        (consumer("Kustomization", "apps", bound(), prune=True, deletionPolicy="Orphan"), None),
        (consumer("Kustomization", "apps", bound(), prune=True, suspend=True), None),
        (consumer("Kustomization", "apps", annotated(bound(), FLUX_KEEPS), prune=True), None),
        ([consumer("Kustomization", "apps", bound(), prune=True)[0], bound()], None),
        (consumer("Kustomization", "apps", bound(), prune=True, kubeConfig={"secretRef": {}}), "warn"),
        (nested(), "block"),
        (consumer("HelmRelease", "db", bound()), "block"),
        ([*consumer("HelmRelease", "db", releaseName="main"), *of_release("main", bound())], "block"),
        (consumer("HelmRelease", "db", annotated(bound(), KEEP)), None),
        (consumer("HelmRelease", "db", annotated(bound(), {"helm.sh/hook": "pre-install"})), None),
        (consumer("HelmRelease", "db", bound(), suspend=True), None),
    ],
)
def test_a_flux_consumer(live, expected):
    assert severity(dropping(*live)) == expected


@pytest.mark.parametrize(
    ("spec", "blocks"),
    [
        ({"releaseName": "store"}, True),
        ({"targetNamespace": "prod"}, True),
        ({"targetNamespace": "prod", "releaseName": "db"}, False),
        ({"releaseName": "store", "suspend": True}, False),
    ],
)
def test_a_release_that_gets_another_name(spec, blocks):
    desired = manifest("helm.toolkit.fluxcd.io/v1", "HelmRelease", "db", spec=spec)

    verdict = offline([desired], consumer("HelmRelease", "db", bound()), rules=RULES)

    assert summary(verdict) == [("block", "destructive-prune", "db")] * blocks


def test_an_owners_dependents():
    pool = from_cluster(manifest("db.test/v1", "Pool", "disks", metadata={"namespace": "prod"}))
    shared = owned_by(CLUSTER, bound())
    shared["metadata"]["ownerReferences"] += owned_by(pool, bound())["metadata"]["ownerReferences"]

    assert severity(dropping(CLUSTER, owned_by(CLUSTER, bound()))) == "block"
    assert severity(dropping(CLUSTER, owned_by(CLUSTER, pool), owned_by(pool, bound()))) == "block"
    assert severity(dropping(CLUSTER, owned_by(CLUSTER, pool), shared)) == "block"
    assert dropping(CLUSTER, pool, shared) is None
    assert dropping(CLUSTER, owned_by(CLUSTER, from_cluster(database())), bound("data-db-0")) is None


def test_force_follows_the_same_cascade():
    fixed = {
        "x-kubernetes-validations": [{"rule": "self == oldSelf"}],
        "properties": {"size": {"type": "integer"}},
    }
    live = [crd("db.test", "Cluster", **fixed), with_spec(CLUSTER, size=1), owned_by(CLUSTER, bound())]
    desired = manifest("db.test/v1", "Cluster", "main", spec={"size": 2})

    (finding,) = offline([desired], live, applier=KubectlApplier(force=True), rules=RULES).findings

    assert (finding.rule, finding.severity) == ("destructive-replace", "block")
    assert "PersistentVolumeClaim prod/data" in finding.message


def test_a_new_claim_that_is_a_hook_warns_if_a_workload_mounts_it():
    hook = annotated(claim(), {"helm.sh/hook": "pre-install,pre-upgrade"})

    assert summary(offline([hook, server(on("data"))], rules=RULES)) == [
        ("warn", "destructive-prune", "data")
    ]
    assert summary(offline([hook, server(None)], rules=RULES)) == []
