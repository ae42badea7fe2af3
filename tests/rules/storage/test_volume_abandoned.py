import pytest

from presync.engines.helm import HelmApplier
from presync.engines.kubectl import KubectlApplier
from presync.model.apply import Method
from presync.model.findings import Disruption
from presync.model.paths import replaced
from presync.state import releases
from tests.rules.storage.shapes import DATA, EMPTY, bound, database, on, pending, pruning, server, with_pod
from tests.support.apps import from_cluster, of_release, summary
from tests.support.checks import offline
from tests.support.objects import claim, config_map, with_meta, workload

RULES = ("volume-abandoned", "destructive-*", "immutable-field", "invalid-merge")
OLD = server(on("data"))
SNAPSHOT = {"apiGroup": "snapshot.storage.k8s.io", "kind": "VolumeSnapshot", "name": "monday"}
DELETES = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete", "whenScaled": "Delete"}}


def severities(verdict):
    assert {rule for _, rule, _ in summary(verdict)} <= {"volume-abandoned"}
    return [severity for severity, _, _ in summary(verdict)]


def directory(path):
    return {"env": [{"name": "DATA_DIR", "value": path}]}


def helper(name, volume, path, **fields):
    return {"name": name, "image": "tools:1", "volumeMounts": [{"name": volume, "mountPath": path}], **fields}


def migrating():
    volumes = [{"name": "data"} | on("next"), {"name": "old"} | on("data")]
    return with_pod(OLD, volumes=volumes, initContainers=[helper("copy", "old", "/old")])


@pytest.mark.parametrize(
    ("desired", "others", "severity", "words"),
    [
        ([server(on("next")), claim("next")], [], "block", "get the claim next at /var/lib/db"),
        ([server(on("next"))], [pending("next")], "block", "stays on the claim data"),
        ([server(EMPTY)], [], "block", "the emptyDir volume data"),
        ([server(EMPTY, container={"name": "renamed"})], [], "block", "the emptyDir volume data"),
        (
            [server(EMPTY, image="pg:1", container={"name": "pg"}, mount={"mountPath": "/pg"})],
            [],
            "block",
            "no volume",
        ),
        ([server(None)], [], "block", "no volume at /var/lib/db"),
        ([server(on("data"), mount={"subPath": "db"})], [], "block", "the directory db of the claim data"),
        ([server(on("next"))], [bound("next")], "warn", "the claim next"),
        ([server(on("next"))], [], "warn", "the claim next"),
        ([server(on("next")), claim("next", dataSource=SNAPSHOT)], [], "warn", "the claim next"),
        ([server(on("next")), claim("next", volumeName="pv-data")], [], "warn", "the claim next"),
        ([server(on("next"), replicas=0), claim("next")], [], "warn", "the claim next"),
        ([migrating(), claim("next")], [], "warn", "the claim next"),
        ([server({"nfs": {"server": "nas", "path": "/db"}})], [], "warn", "the nfs volume"),
        ([server(on("data"), mount={"mountPath": "/srv"})], [], "warn", "the claim data at /srv"),
        ([server(EMPTY)], [from_cluster(server(on("data"), "backup"))], "warn", "emptyDir"),
    ],
)
def test_a_workload_that_leaves_its_claim(desired, others, severity, words):
    verdict = offline(desired, [OLD, bound(), *others], rules=RULES)

    assert severities(verdict) == [severity]
    assert words in verdict.findings[0].message


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (OLD, server(on("data"), image="db:2")),
        (OLD, server(on("data"), volume="store")),
        (OLD, server(on("data"), mount={"mountPath": f"{DATA}/"})),
        (OLD, server(on("data"), mount={"mountPath": "/srv"}, container=directory("/srv"))),
        (server(on("data"), mount={"subPath": "db"}), server(on("data"), mount={"mountPath": "/var/lib"})),
        (server(on("data"), container=directory(f"{DATA}/pg")), server(on("data"), mount={"subPath": "pg"})),
        (with_pod(OLD, initContainers=[helper("chown", "data", "/data")]), OLD),
        (server(EMPTY), server(None)),
        (server(on("empty")), server(EMPTY)),
        (server(on("data"), mount={"readOnly": True}), server(on("next"), mount={"readOnly": True})),
        (server({"hostPath": {"path": "/var/run/docker.sock"}}), server(None)),
        (server({"hostPath": {"path": "/srv/agent"}}, kind="DaemonSet"), server(EMPTY, kind="DaemonSet")),
        (database(replicas=3), database(replicas=1)),
        (database(replicas=3), database(replicas=2, ordinals={"start": 1})),
        (database(replicas=0), database(replicas=2)),
    ],
)
def test_a_change_that_leaves_no_data(old, new):
    assert summary(offline([new], [old, bound(), bound("next"), pending("empty")], rules=RULES)) == []


@pytest.mark.parametrize(
    "shape",
    [
        {"volume": "build-cache"},
        {"mount": {"subPath": "logs"}},
        {"volume": "work", "mount": {"mountPath": "/tmp"}},
    ],
)
def test_a_cache_is_a_note(shape):
    verdict = offline([server(EMPTY, **shape)], [server(on("data"), **shape), bound()], rules=RULES)

    assert (verdict.decision, severities(verdict)) == ("allow", ["note"])


def test_a_sidecar_counts_and_a_backup_container_does_not_excuse_the_database():
    volumes = [{"name": "data"} | EMPTY, {"name": "old"} | on("data")]
    sidecar = helper("backup", "data", "/backup", restartPolicy="Always")
    old = with_pod(OLD, initContainers=[sidecar])
    new = with_pod(
        OLD, volumes=volumes, initContainers=[replaced(sidecar, ("volumeMounts", 0, "name"), "old")]
    )
    bare = workload("db", {"app": "db"})
    sidecars = [
        with_pod(bare, volumes=[{"name": "data"} | each], initContainers=[sidecar])
        for each in (EMPTY, on("data"))
    ]

    assert severities(offline([new], [old, bound()], rules=RULES)) == ["block"]
    assert severities(offline(sidecars[:1], [sidecars[1], bound()], rules=RULES)) == ["block"]


def test_workloads_that_leave_one_claim_are_one_finding():
    names = ("web", "worker")
    live = [*(server(on("data"), name) for name in names), bound()]

    verdict = offline([*(server(on("next"), name) for name in names), claim("next")], live, rules=RULES)

    assert severities(verdict) == ["block"]
    assert [each.object.name for each in verdict.findings[0].objects] == list(names)


def test_a_variable_that_moves_the_data_directory_warns():
    default = "/var/lib/postgresql/data"

    def postgres(*directories):
        env = [{"name": "PGDATA", "value": each} for each in directories]
        return server(on("data"), mount={"mountPath": default}, container={"env": env})

    moved, spelt_out = (
        offline([postgres(each)], [postgres(), bound()], rules=RULES) for each in (f"{default}/pg", default)
    )

    assert (severities(moved), severities(spelt_out)) == (["warn"], [])
    assert f"PGDATA={default}/pg" in moved.findings[0].message


def test_new_start_ordinals():
    verdict = offline([database(replicas=2, ordinals={"start": 1})], [database(replicas=2)], rules=RULES)

    (finding,) = verdict.findings
    assert (finding.severity, finding.field) == ("block", "spec.ordinals.start")
    assert (
        "the claim data-db-2 at /var/lib/db, while the data stays on the claim data-db-0" in finding.message
    )


@pytest.mark.parametrize(
    ("old", "desired", "expected"),
    [
        (database(), [database("store")], ["block"]),
        (database(), [database("store", image="mirror.test/legacy/db:2")], ["block"]),
        (database(), [with_meta(database(), namespace="data")], ["block"]),
        (database(), [server(EMPTY)], ["block"]),
        (OLD, [database()], ["block"]),
        (database(), [database("db-main", image="other:1")], ["warn"]),
        (database(), [server(on("data-db-0"))], []),
        (OLD, [server(on("data"), "store")], []),
        (database(), [database(), database("store")], []),
        (database(), [workload("web", {"app": "web"})], []),
    ],
)
def test_a_successor(old, desired, expected):
    assert severities(pruning(desired, [old, bound()], rules=RULES)) == expected


def test_another_instance_of_the_same_image_only_warns():
    def instance(name):
        env = ("spec", "template", "spec", "containers", 0, "env")
        return replaced(database(name), env, [{"name": "DATABASE", "value": name}])

    assert severities(pruning([instance("search")], [instance("billing")], rules=RULES)) == ["warn"]


def test_a_successor_that_waited_with_no_replicas():
    live = [database(), database("store", replicas=0)]

    assert severities(pruning([database("store", replicas=1)], live, rules=RULES)) == ["block"]


def test_a_predecessor_that_is_not_pruned_warns():
    verdict = offline([database("store")], [database()], applier=KubectlApplier(app="shop"), rules=RULES)

    assert severities(verdict) == ["warn"]


def test_each_of_two_renamed_databases_is_compared_with_its_own_successor():
    live = [server(on(name), name) for name in ("orders", "users")]
    desired = [server(on(name), f"shop-{name}") for name in ("users", "orders")]

    assert summary(pruning(desired, [*live, bound("orders"), bound("users")], rules=RULES)) == []


@pytest.mark.parametrize("major", [3, 4])
def test_a_chart_that_renames_its_stateful_set(major):
    record = releases.release_secret(
        "shop", "prod", [database()], number=1, status="deployed", server_side=major == 4
    )
    live = [record, *of_release("shop", database()), bound("data-db-0")]

    verdict = offline(
        [database("store")], live, applier=HelmApplier("shop", "prod", major=major), rules=RULES
    )

    assert severities(verdict) == ["block"]
    assert verdict.findings[0].message.startswith("it takes the place of StatefulSet db")


@pytest.mark.parametrize(
    ("desired", "live"),
    [
        ([server(on("next")), claim("next")], [OLD, claim()]),
        ([database("store", **DELETES)], [database(**DELETES)]),
        ([database(ordinals={"start": 1}, **DELETES)], [database(**DELETES)]),
    ],
)
def test_data_that_is_deleted_is_one_block(desired, live):
    assert [rule for _, rule, _ in summary(pruning(desired, live, rules=RULES))] == ["destructive-prune"]


@pytest.mark.parametrize("method", [Method.CLIENT, Method.SERVER])
@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize(
    "new",
    [server(EMPTY, kind="StatefulSet"), server(None, kind="StatefulSet"), database(template="store")],
    ids=["emptyDir", "no volume", "renamed"],
)
def test_a_changed_claim_template_is_one_block_whose_remedy_loses_data(new, force, method):
    applier = KubectlApplier(method, force=force)
    if method is Method.SERVER:
        new = replaced(new, ("spec", "volumeClaimTemplates"), new["spec"].get("volumeClaimTemplates", []))

    (finding,) = offline([new], [database()], applier=applier, rules=RULES).findings

    assert (finding.rule, finding.severity) == (
        "destructive-replace" if force else "immutable-field",
        "block",
    )
    assert (finding.remedy.disruption, finding.remedy.commands) == (Disruption.DATA_LOSS, ())


def test_the_remedy_of_a_new_selector_loses_data_if_the_volume_changes_too():
    new = replaced(server(EMPTY), ("spec", "selector", "matchLabels", "tier"), "data")
    new = replaced(new, ("spec", "template", "metadata", "labels", "tier"), "data")

    verdict = offline([new], [OLD, bound()], rules=["immutable-field"])

    assert verdict.findings[0].remedy.disruption is Disruption.DATA_LOSS


def test_the_remedy_of_a_volume_with_two_sources_loses_data():
    (finding,) = offline(
        [server(EMPTY)], [from_cluster(OLD), bound()], applier=KubectlApplier(Method.SERVER), rules=RULES
    ).findings

    assert finding.remedy.disruption is Disruption.DATA_LOSS


@pytest.mark.parametrize("junk", [None, 7, "text", [None], {"name": []}])
def test_junk_in_a_rollout_whose_template_nobody_validates(junk):
    spec = ("spec", "template", "spec")
    mount = (*spec, "containers", 0, "volumeMounts", 0)
    paths = [
        spec,
        (*spec, "volumes"),
        (*spec, "volumes", 0, "persistentVolumeClaim"),
        mount,
        (*mount, "mountPath"),
    ]
    paths += [(*spec, "containers", 0, field) for field in ("name", "image", "env")]
    old = from_cluster(server(on("data"), kind="Rollout"))

    for path in paths:
        new = replaced(server(on("next"), kind="Rollout"), path, junk)
        assert offline([new], [old, bound()], rules=RULES).error is None


def variable(name, value):
    return {"env": [{"name": name, "value": value}]}


def keeping(**container):
    return server(on("data"), container=container)


@pytest.mark.parametrize(
    "taken",
    [
        {"envFrom": [{"configMapRef": {"name": "settings"}}]},
        {
            "env": [
                {"name": "PGDATA", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "PGDATA"}}}
            ]
        },
    ],
)
def test_a_config_map_that_moves_the_data_directory_warns(taken):
    def release(directory, **data):
        return [keeping(**taken), config_map(data={"PGDATA": f"{DATA}/{directory}", **data})]

    live = [*release("16"), bound()]

    assert severities(offline(release("17"), live, rules=RULES)) == ["warn"]
    assert severities(offline(release("16", TZ="UTC"), live, rules=RULES)) == []
    assert severities(offline([keeping(**variable("PGDATA", f"{DATA}/16"))], live, rules=RULES)) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([f"--storage.tsdb.path={DATA}"], ["--storage.tsdb.path=/prometheus"], ["warn"]),
        (["--dbpath", f"{DATA}/a"], ["--dbpath", f"{DATA}/b"], ["warn"]),
        (["--dbpath", f"{DATA}/a"], [f"--dbpath={DATA}/a/"], []),
        ([f"--log-file={DATA}/log"], ["--log-file=/dev/stdout"], []),
    ],
)
def test_a_flag_that_moves_the_data_directory(old, new, expected):
    assert severities(offline([keeping(args=new)], [keeping(args=old), bound()], rules=RULES)) == expected


@pytest.mark.parametrize(
    ("mount", "expected"),
    [
        ({"name": "fresh", "mountPath": f"{DATA}/pg"}, ["block"]),
        ({"name": "data", "mountPath": f"{DATA}/pg", "subPath": "other"}, ["block"]),
        ({"name": "data", "mountPath": f"{DATA}/pg", "subPath": "pg"}, []),
        ({"name": "fresh", "mountPath": f"{DATA}/sockets"}, []),
        ({"name": "fresh", "mountPath": "/var"}, []),
    ],
)
def test_a_new_mount_over_the_data_directory(mount, expected):
    old = keeping(**variable("PGDATA", f"{DATA}/pg"))
    mounts = [{"name": "data", "mountPath": DATA}, mount]
    new = keeping(**variable("PGDATA", f"{DATA}/pg"), volumeMounts=mounts)
    new = with_pod(new, volumes=[{"name": "data"} | on("data"), {"name": "fresh"} | EMPTY])

    assert severities(offline([new], [old, bound()], rules=RULES)) == expected
    assert severities(offline([replaced(new, ("spec", "replicas"), 3)], [new, bound()], rules=RULES)) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"value": "a"}, {"value": "b"}, ["block"]),
        ({"value": "a"}, {"value": "a"}, []),
        ({"value": "a"}, {"valueFrom": {"secretKeyRef": {"name": "login", "key": "part"}}}, ["warn"]),
        (*[{"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}] * 2, []),
    ],
)
def test_a_sub_path_expression_counts_by_its_value(old, new, expected):
    before, after = (
        server(on("data"), mount={"subPathExpr": f"$({name})"}, container={"env": [{"name": name} | value]})
        for name, value in (("PART", old), ("SHARD", new))
    )

    assert severities(offline([after], [before, bound()], rules=RULES)) == expected
