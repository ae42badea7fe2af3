import json

import pytest

from tests.support.checks import offline, online, run_cli
from tests.support.objects import secret
from tests.support.programs import EXAMPLES
from tests.support.reloading import config_user, found, moved, settings_map, severities

CACHE, WRITABLE = "registry-gc-with-cache", "registry-gc-while-writable"
V2, V3 = "/etc/docker/registry", "/etc/distribution"
COLLECT = f"registry garbage-collect {V3}/config.yml"
ON_DISK = {"filesystem": {"rootdirectory": "/var/lib/registry"}}


def config(cache="inmemory", store=ON_DISK, name="registry", **more):
    storage = store | ({"cache": {"blobdescriptor": cache}} if cache else {}) | more
    return settings_map(name=name, **{"config.yml": json.dumps({"version": 0.1, "storage": storage})})


def parts(claim="blobs", at=V3, source=None, env=None, image="registry:3.0.0", **container):
    volumes = {"config": source or {"configMap": {"name": "registry"}}} if at else {}
    volumes |= {"blobs": {"persistentVolumeClaim": {"claimName": claim}}} if claim else {}
    places = {"config": at, "blobs": "/var/lib/registry"}
    container |= {
        "image": image,
        "env": [{"name": name, "value": value} for name, value in (env or {}).items()],
        "volumeMounts": [{"name": name, "mountPath": places[name]} for name in volumes],
    }
    return container, {"volumes": [{"name": name, **volume} for name, volume in volumes.items()]}


def server(**options):
    container, pod = parts(**options)
    return config_user(container=container, pod=pod, name="registry")


def collector(script=COLLECT, kind="CronJob", name="gc", spec=None, **options):
    container, pod = parts(command=["/bin/sh", "-c", script], **options)
    return config_user(container=container, pod=pod, kind=kind, name=name, **(spec or {}))


def remote(script):
    return collector(script, claim=None, at=None, image="kubectl:1")


@pytest.mark.parametrize(
    ("settings", "serving", "expected"),
    [
        (config(), server(), ["block"]),
        (config("redis"), server(), ["block"]),
        (config("disabled"), server(), []),
        (config(None), server(), []),
        (config(None, store=ON_DISK | {"cache": {"layerinfo": "inmemory"}}), server(), ["block"]),
        (config(None, store=ON_DISK | {"cache": {"layerinfo": "redis", "blobdescriptor": ""}}), server(), []),
        (config(None), server(at=None), ["block"]),
        (config(None), server(at=V2), ["block"]),
        (config(None), server(at=V2, image="registry:2.8.3"), []),
        (config(None), server(at=V2, image="registry"), []),
        (config(None), server(at=V2, command=["/bin/registry", "serve", f"{V2}/config.yml"]), []),
        (config(), server(at="/conf", args=["/conf/config.yml"], image="registry:2"), ["block"]),
        (
            config(),
            server(image="own:1", command=["sh", "-c", f"exec registry serve {V3}/config.yml"]),
            ["block"],
        ),
        (
            config(None),
            server(at="/c", args=["serve"], env={"REGISTRY_CONFIGURATION_PATH": "/c/config.yml"}),
            [],
        ),
        (config(None), server(at="/c", env={"REGISTRY_CONFIGURATION_PATH": "/c/config.yml"}), ["block"]),
        (config(), server(env={"REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR": ""}), []),
        (config(None), server(env={"REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR": "redis"}), ["block"]),
        (config(), server(env={"REGISTRY_STORAGE_CACHE": "{}"}), []),
        (config(), server(env={"REGISTRY_STORAGE_CACHE_LAYERINFO": "none"}), ["block"]),
        (config(), server(env={"REGISTRY_STORAGE": "filesystem"}), []),
        (
            config(),
            server(env={"REGISTRY_STORAGE_CACHE_LAYERINFO": "redis", "REGISTRY_STORAGE_CACHE": "{}"}),
            ["block"],
        ),
        (config(), server(env={"REGISTRY_STORAGE_MAINTENANCE_READONLY": '{"enabled":true}'}), ["warn"]),
        (config(), server(envFrom=[{"secretRef": {"name": "unseen"}}]), ["warn"]),
        (config(), server(envFrom=[{"secretRef": {"name": "unseen", "optional": True}}]), ["block"]),
        (config(), server(source={"secret": {"secretName": "unseen"}}), ["warn"]),
        (config(), server(source={"emptyDir": {}}), ["warn"]),
        (config(), server(source={"emptyDir": {}}, env={"REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR": "off"}), []),
        (config(), server(claim="other"), []),
        (config(), server(image="schema-registry:7"), []),
    ],
)
def test_the_servers_effective_config_decides(settings, serving, expected):
    assert severities(CACHE, [settings, serving, collector()]) == expected


def test_variables_come_through_env_from_too():
    serving = server(envFrom=[{"secretRef": {"name": "login"}, "prefix": "REGISTRY_"}])
    assert (
        found(CACHE, [config(), secret("none", key="STORAGE_CACHE_BLOBDESCRIPTOR"), serving, collector()])
        == []
    )


@pytest.mark.parametrize(
    ("collecting", "expected"),
    [
        (collector(kind="Job"), ["block"]),
        (collector(f"while sleep 60; do {COLLECT} -m; done", kind="Deployment"), ["block"]),
        (collector(spec={"suspend": True}), []),
        (collector(f"{COLLECT} --dry-run"), []),
        (collector(f"{COLLECT} \\\n  -md"), []),
        (collector(f"{COLLECT} $FLAGS", env={"FLAGS": "--dry-run"}), []),
        (collector(f"{COLLECT} --dry-run=false"), ["block"]),
        (collector(f"{COLLECT} -d && {COLLECT}"), ["block"]),
        (collector(f"test -d /var/lib/registry && {COLLECT}"), ["block"]),
        (collector(f"# {COLLECT}\necho would run {COLLECT}"), []),
        (collector(f"echo '0 3 * * * {COLLECT}' | crontab -; crond -f"), ["block"]),
        (collector("nix garbage-collect"), []),
        (collector(env={"REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR": "disabled"}), ["block"]),
        (collector(at=None), ["block"]),
        (collector(claim=None), ["block"]),
        (collector(claim=None, source={"secret": {"secretName": "unseen"}}), ["warn"]),
        (collector(f"{COLLECT} && kubectl rollout restart deploy/registry"), ["warn"]),
        (collector(f"{COLLECT} && redis-cli FLUSHALL"), ["block"]),
        (remote(f"kubectl exec deploy/registry -- {COLLECT}"), ["block"]),
        (remote(f"kubectl exec deploy/mirror -- {COLLECT}"), []),
        (remote(f"kubectl -n dev exec deploy/registry -- {COLLECT}"), []),
        (
            remote(f"kubectl exec $(kubectl get pod -l app=registry -o name | head -1) -- {COLLECT}"),
            ["block"],
        ),
        (remote(f"POD=$(kubectl get pod -l app=mirror -o name)\nkubectl exec $POD -- {COLLECT}"), []),
        (remote(f"kubectl exec $POD -- {COLLECT}"), ["warn"]),
    ],
)
def test_what_counts_as_collecting(collecting, expected):
    assert severities(CACHE, [config(), server(), collecting]) == expected


def test_redis_outlives_a_restart_but_not_a_flush():
    app = [config("redis"), server()]
    assert severities(CACHE, [*app, collector(f"{COLLECT}; kubectl rollout restart deploy/registry")]) == [
        "block"
    ]
    assert severities(CACHE, [*app, collector(f"{COLLECT}; redis-cli FLUSHDB")]) == ["warn"]


def test_one_config_and_a_private_volume_each_is_only_a_warning():
    text = json.dumps([config(), server(), collector()])
    app = json.loads(text.replace('"persistentVolumeClaim": {"claimName": "blobs"}', '"emptyDir": {}'))
    assert severities(CACHE, app) == ["warn"]


def test_a_mounted_script_is_read():
    script = settings_map(name="scripts", **{"gc.sh": f"#!/bin/sh\nset -e\n{COLLECT}\n"})
    job = collector("sh /scripts/gc.sh", at="/scripts", source={"configMap": {"name": "scripts"}})
    assert severities(CACHE, [config(), server(), script, job]) == ["block"]


@pytest.mark.parametrize(
    ("place", "strategy", "expected"),
    [
        ("containers", "Recreate", ["block"]),
        ("initContainers", "Recreate", []),
        ("initContainers", None, ["warn"]),
    ],
)
def test_a_collector_in_the_servers_own_pod(place, strategy, expected):
    serving = server()
    container, _ = parts(args=COLLECT.split()[1:])
    serving["spec"]["template"]["spec"].setdefault(place, []).append(container | {"name": "gc"})
    serving["spec"]["strategy"] = {"type": strategy or "RollingUpdate"}
    assert severities(CACHE, [config(), serving]) == expected


@pytest.mark.parametrize(("root", "expected"), [("/images/", ["block"]), ("/other", [])])
def test_a_bucket_is_shared_across_namespaces(root, expected):
    live = [config(store={"s3": {"bucket": "planted", "rootdirectory": "/images"}}), server(claim=None)]
    job = [config(None, {"s3": {"bucket": "planted", "rootdirectory": root}}), collector(claim=None)]
    verdict = offline(job, [moved(obj, "registry") for obj in live], rules=[CACHE])
    assert verdict.error is None
    assert [finding.severity for finding in verdict.findings] == expected
    assert "planted" not in str(verdict.to_json() | {"plan": []})


HAZARD = [config(), server(), collector()]


@pytest.mark.parametrize(
    ("desired", "live", "expected"),
    [
        ([collector()], [config(), server()], [("block", "CronJob")]),
        ([config(), server()], [config(None), server(), collector()], [("block", "Deployment")]),
        ([config()], [config(None), server(), collector()], [("block", "ConfigMap")]),
        ([collector()], [config(), server(), collector(spec={"suspend": True})], [("block", "CronJob")]),
        ([config(), server(image="registry:3.1.0"), collector()], HAZARD, [("warn", "Deployment")]),
        ([config("redis"), server(), collector()], HAZARD, [("block", "Deployment")]),
        ([collector(kind="Job", name="now")], HAZARD, [("block", "Job")]),
        ([settings_map(mode="new"), config_user()], [*HAZARD, settings_map()], []),
        ([config(None), server(), collector()], HAZARD, []),
    ],
)
def test_only_what_this_sync_newly_breaks_blocks(desired, live, expected):
    assert [(each.severity, each.object.kind) for each in found(CACHE, desired, live)] == expected


def test_collecting_is_a_hazard_with_the_cache_off_too():
    assert severities(WRITABLE, [config(None), server(), collector()]) == ["note"]
    assert (
        found(WRITABLE, [config(None, maintenance={"readonly": {"enabled": True}}), server(), collector()])
        == []
    )
    stopping = collector(f"kubectl scale deploy/registry --replicas=0; {COLLECT}")
    assert found(WRITABLE, [config(None), server(), stopping]) == []


@pytest.mark.parametrize(
    ("name", "decision", "rules"), [("faulty", "block", {CACHE, WRITABLE}), ("fixed", "allow", {WRITABLE})]
)
def test_the_examples(name, decision, rules, plane, namespace):
    example = EXAMPLES / "registry-gc" / name
    saved = run_cli("check", example, "-o", "json", "--against", EXAMPLES / "registry-gc" / "fixed")
    for verdict in (online(plane, example, namespace), json.loads(saved.stdout)):
        assert verdict["decision"] == decision
        assert {finding["rule"] for finding in verdict["findings"]} == rules
