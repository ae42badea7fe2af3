"""No missing right and no failed read turns a harmful sync into `allow`, or a healthy one into `block`."""

import ast
import json
import os
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import presync
from presync import ApplyOptions
from presync.config.clusters import ClusterSettings
from presync.config.root import Config
from presync.model.objects import with_metadata
from presync.pipeline import Request, check
from presync.render.sources import TextSource
from presync.state.live import Cluster
from tests.support.admission import cpu_workload, limit_range, quota, with_pod_spec
from tests.support.checks import as_text
from tests.support.objects import (
    claim,
    config_map,
    crd,
    deployment,
    job,
    manifest,
    secret,
    service,
    storage_class,
    with_meta,
    with_spec,
    workload,
)
from tests.support.programs import eventually, helm
from tests.support.proxies import api_proxy
from tests.support.storage import bind

CONFIG = Config()
PRUNE, FORCE, HELM = ApplyOptions(prune=True), ApplyOptions(force=True), ApplyOptions(apply_mode="helm")
NOT_IMPLEMENTED = 501
DECISIVE = ("deployments", "jobs", "statefulsets", "services", "storageclasses", "persistentvolumeclaims")


@dataclass
class Sync:
    """An app in a namespace of the same name."""

    plane: object
    name: str
    directory: Path

    def own(self, obj):
        return with_metadata(obj, labels={"app.kubernetes.io/instance": self.name})

    def apply(self, *objects):
        self.plane.apply(list(map(self.own, objects)), "-n", self.name)

    def install(self, *objects, driver="secret"):
        (self.directory / "templates").mkdir()
        (self.directory / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
        (self.directory / "templates" / "all.yaml").write_text(as_text(list(objects)))
        argv = [helm(4), f"--kubeconfig={self.plane.kubeconfig}", "-n", self.name, "install", self.name]
        subprocess.run(
            [*argv, self.directory], env=os.environ | {"HELM_DRIVER": driver}, check=True, capture_output=True
        )

    def with_data(self, *objects):
        self.apply(claim(), *objects)
        bind(self.plane, self.name)

    def define(self, **schema):
        """A CRD, and one object of its kind."""
        definition = crd(f"{self.name}.test", **schema)
        widget = manifest(f"{self.name}.test/v1", "Widget", "one", spec={"size": 1})
        self.apply(definition)
        eventually(
            lambda: self.plane.apply([widget], "-n", self.name, check=False).returncode == 0, "the kind"
        )
        return widget


def pruned_claim(sync):
    sync.with_data(config_map())
    return [config_map()], PRUNE, "destructive-prune"


def pruned_namespace(sync):
    other = f"{sync.name}-db"
    sync.apply(config_map(), manifest("v1", "Namespace", other))
    sync.plane.apply([claim()], "-n", other)
    bind(sync.plane, other)
    return [config_map()], PRUNE, "destructive-prune"


def pruned_volume(sync):
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "persistentVolumeReclaimPolicy": "Delete",
    }
    source = {"csi": {"driver": "storage.test", "volumeHandle": "one"}}
    sync.apply(config_map(), manifest("v1", "PersistentVolume", sync.name, spec=spec | source))
    return [config_map()], PRUNE, "destructive-prune"


def pruned_crd(sync):
    sync.apply(config_map())
    sync.define()
    return [config_map()], PRUNE, "destructive-prune"


def pruned_stateful_set(sync):
    policy = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
    sync.apply(
        config_map(),
        workload("db", {"app": "db"}, kind="StatefulSet", volumeClaimTemplates=[claim()], **policy),
    )
    return [config_map()], PRUNE, "destructive-prune"


def claim_dropped_from_a_release(sync, driver="secret"):
    sync.install(claim(), config_map(), driver=driver)
    bind(sync.plane, sync.name)
    return [config_map()], HELM, "destructive-prune"


def claim_dropped_from_a_release_in_config_maps(sync):
    return claim_dropped_from_a_release(sync, "configmap")


def forced_claim(sync):
    sync.with_data()
    return [claim(accessModes=["ReadWriteMany"])], FORCE, "destructive-replace"


def forced_deployment(sync):
    sync.apply(deployment())
    return [deployment(selects={"app": "other"})], FORCE, "destructive-replace"


def changed_selector(sync):
    sync.apply(deployment())
    return [deployment(selects={"app": "other"})], ApplyOptions(), "immutable-field"


def changed_job(sync):
    sync.apply(job())
    return [job(image="migrate:2")], ApplyOptions(apply_mode="server"), "immutable-field"


def changed_immutable_secret(sync):
    sync.apply(secret("the old one", immutable=True))
    return [secret("the new one", immutable=True)], ApplyOptions(), "immutable-field"


def claim_that_may_not_grow(sync):
    sync.plane.apply([storage_class(sync.name)])
    sync.apply(claim(storageClassName=sync.name))
    bind(sync.plane, sync.name)
    return [claim(size="2Gi", storageClassName=sync.name)], ApplyOptions(), "immutable-field"


def invalid_merge(sync):
    sync.apply(deployment())
    return (
        [with_spec(deployment(), strategy={"type": "Recreate"})],
        ApplyOptions(apply_mode="server"),
        "invalid-merge",
    )


def refused_by_its_crd(sync):
    widget = sync.define(properties={"size": {"type": "integer", "maximum": 3}})
    return [with_spec(widget, size=9)], ApplyOptions(), "invalid-object"


def missing_namespace(sync):
    return [with_meta(config_map(), namespace="nowhere")], ApplyOptions(), "invalid-object"


def object_that_helm_will_not_adopt(sync):
    sync.apply(config_map())
    return [config_map()], HELM, "ownership-conflict"


def over_quota(sync):
    sync.apply(quota({"configmaps": 1}), config_map())
    status = {"status": {"hard": {"configmaps": "1"}, "used": {"configmaps": "1"}}}
    path = f"/api/v1/namespaces/{sync.name}/resourcequotas/budget/status"
    sync.plane.client.request("PATCH", path, body=status, content_type="application/merge-patch+json")
    return [config_map(), config_map("more")], ApplyOptions(), "admission-denied"


def pod_beyond_a_limit(sync):
    sync.apply(limit_range(max={"cpu": 1}), cpu_workload(1))
    return [cpu_workload(2)], ApplyOptions(), "pods-refused"


def pod_without_its_account(sync):
    sync.apply(deployment())
    return [with_pod_spec(deployment(), serviceAccountName="absent")], ApplyOptions(), "pods-refused"


def image_bump(sync):
    sync.with_data(deployment(), service("web", {"app": "web"}))
    return [claim(), deployment(image="web:2"), service("web", {"app": "web"})], PRUNE, None


def release_upgrade(sync):
    sync.install(deployment(), claim(), service("web", {"app": "web"}))
    bind(sync.plane, sync.name)
    return [deployment(image="web:2"), claim(), service("web", {"app": "web"}), config_map()], HELM, None


def claim_that_may_grow(sync):
    sync.plane.apply([storage_class(sync.name, allowVolumeExpansion=True)])
    sync.apply(claim(storageClassName=sync.name))
    bind(sync.plane, sync.name)
    widget = sync.define()
    return [claim(size="2Gi", storageClassName=sync.name), widget], ApplyOptions(), None


SYNCS = [
    pruned_claim,
    pruned_namespace,
    pruned_volume,
    pruned_crd,
    pruned_stateful_set,
    claim_dropped_from_a_release,
    claim_dropped_from_a_release_in_config_maps,
    forced_claim,
    forced_deployment,
    changed_selector,
    changed_job,
    changed_immutable_secret,
    claim_that_may_not_grow,
    invalid_merge,
    refused_by_its_crd,
    missing_namespace,
    object_that_helm_will_not_adopt,
    over_quota,
    pod_beyond_a_limit,
    pod_without_its_account,
    image_bump,
    release_upgrade,
    claim_that_may_grow,
]


@cache
def cluster_at(kubeconfig):
    return Cluster(ClusterSettings(name="test", kubeconfig=kubeconfig), CONFIG.state)


def right_for(path):
    """The verb, group and resource that a read needs. None for discovery, which every account may read."""
    parts = urlsplit(path).path.strip("/").split("/")
    group, rest = ("", parts[2:]) if parts[0] == "api" else ("".join(parts[1:2]), parts[3:])
    if parts[0] not in ("api", "apis") or not rest:
        return None
    rest = rest[2:] if rest[0] == "namespaces" and len(rest) > 2 else rest
    return "get" if rest[1:] else "list", group, rest[0]


@pytest.fixture(scope="module")
def proxy(quiet_plane, tmp_path_factory):
    with api_proxy(quiet_plane, tmp_path_factory.mktemp("proxy")) as started:
        yield started


@pytest.fixture(scope="module")
def account_without(quiet_plane):
    """The kubeconfig of one real account, once it may get and list everything but what is named."""
    kubeconfig = quiet_plane.account("partial", [])
    rbac = "/apis/rbac.authorization.k8s.io/v1"

    def allows(verb, group, resource):
        spec = {"resourceAttributes": {"verb": verb, "group": group, "resource": resource}}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return cluster_at(kubeconfig).client.request("POST", path, body={"spec": spec})["status"]["allowed"]

    def without(missing, served):
        rights = {(verb, each.group_kind.group, each.plural) for each in served for verb in ("get", "list")}
        rules = [
            {"verbs": [verb], "apiGroups": [group], "resources": [name]}
            for verb, group, name in rights - missing
        ]
        # The role changes at once, so this mark shows when the authorizer has the new one.
        mark = ("get", "marks.test", os.urandom(4).hex())
        rules.append({"verbs": [mark[0]], "apiGroups": [mark[1]], "resources": [mark[2]]})
        role = {"metadata": {"name": "test-partial"}, "rules": rules}
        quiet_plane.client.request("PUT", f"{rbac}/clusterroles/test-partial", body=role)
        eventually(lambda: allows(*mark), "the new role", interval=0.005)
        return kubeconfig

    return without


@pytest.mark.parametrize("prepare", SYNCS, ids=lambda each: each.__name__)
def test_each_right_is_removed_and_each_read_fails_in_turn(
    quiet_plane, proxy, account_without, tmp_path, prepare
):
    sync = Sync(quiet_plane, quiet_plane.new_namespace(), tmp_path)
    desired, options, rule = prepare(sync)
    source = TextSource(as_text(desired if options is HELM else list(map(sync.own, desired))))

    def verdict_with(kubeconfig):
        request = Request(sync.name, sync.name, source, options.applier(sync.name, sync.name, CONFIG.render))
        return check(request, cluster_at(kubeconfig).read(), CONFIG)

    def assert_sound(verdict, gap):
        said = json.dumps(verdict.to_json())
        assert "bug in presync" not in said, (gap, said)
        if rule is None:
            assert verdict.decision != "block", (gap, said)
        elif verdict.decision == "allow":
            # Only a kind that presync is not meant to read leaves the decision alone.
            assert "secrets" in gap[-1], (gap, said)
            assert verdict.unchecked, (gap, said)
        return said

    proxy.fault, proxy.paths[:] = lambda exchange: None, []
    whole = verdict_with(proxy.kubeconfig)
    assert [each.rule for each in whole.findings if each.severity == "block"] == [rule] * bool(rule)
    assert rule or (whole.decision, whole.unchecked) == ("allow", ())
    paths, served = sorted(set(proxy.paths)), list(cluster_at(quiet_plane.kubeconfig).read().catalog)

    for path in paths:
        proxy.fault = lambda each, path=path: each.path == path and each.refuse(NOT_IMPLEMENTED, "Broken")
        assert_sound(verdict_with(proxy.kubeconfig), ("failed", path))

    rights = set(filter(None, map(right_for, paths)))
    assert rights
    for verb, group, resource in sorted(rights):
        # With one verb gone presync may turn to the other, so a kind that it gets also goes as a whole.
        for verbs in [(verb,), ("get", "list")] if verb == "get" or resource in DECISIVE else [(verb,)]:
            verdict = verdict_with(account_without({(each, group, resource) for each in verbs}, served))
            said = assert_sound(verdict, (verbs, resource))
            assert verdict.decision != "error", (verbs, resource, said)
            if rule and verdict.decision != "block":
                assert "needs the right to" in said, (verbs, resource, said)
                assert f" {resource}" in said, (verbs, resource, said)


def test_only_the_reader_catches_a_forbidden_read():
    package = Path(presync.__file__).parent
    catchers = {
        str(file.relative_to(package))
        for file in package.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if (isinstance(node, ast.ExceptHandler) and node.type and "Forbidden" in ast.unparse(node.type))
        or (isinstance(node, ast.Call) and "ForbiddenError" in map(ast.unparse, node.args))
    }
    assert catchers == {"state/reader.py"}
