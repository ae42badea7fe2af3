"""Each verdict on a sync, beside what real engines and controllers then do."""

import subprocess

import pytest

from presync.model.objects import dig, name_of, with_metadata
from presync.plan.pods import pod_of
from presync.web.access import Caller
from presync.web.scope import Confined
from tests.support.admission import cpu_workload, limit_range, quota, service_account, with_pod_spec
from tests.support.checks import as_text
from tests.support.kubelet import is_ready, kubelet
from tests.support.objects import (
    autoscaler,
    claim,
    config_map,
    deployment,
    job,
    manifest,
    with_spec,
    workload,
)
from tests.support.programs import eventually, helm


class App:
    """An app in a new namespace."""

    def __init__(self, plane, judge):
        self.plane, self.namespace, self._judge = plane, plane.new_namespace(), judge
        eventually(lambda: self.list("serviceaccounts"), "the default account")

    def list(self, plural, root="api"):
        return self.plane.client.get(f"/{root}/v1/namespaces/{self.namespace}/{plural}")["items"]

    def apply(self, *objects, flags=(), check=True):
        return self.plane.apply(list(objects), "-n", self.namespace, *flags, check=check)

    def limit(self, hard):
        self.apply(quota(hard))
        eventually(lambda: dig(self.list("resourcequotas"), 0, "status", "used"), "the quota's status")

    def runs(self, count, image="shop:1"):
        def is_so():
            images = [pod["spec"]["containers"][0]["image"] for pod in self.list("pods") if is_ready(pod)]
            return images == [image] * count and len(self.list("pods")) == count

        eventually(is_so, f"{count} Pods of {image}")

    def fails_to_create(self, why):
        def is_so():
            return any(
                each["reason"] == "FailedCreate" and why in each["message"] for each in self.list("events")
            )

        eventually(is_so, f"an Event about {why}")

    def verdict(self, *desired, **options):
        return self._judge(list(desired), self.namespace, **options)

    def finding(self, *desired, **options):
        (only,) = self.verdict(*desired, **options).findings
        return only


@pytest.fixture
def app(admitting_plane, judge):
    made = App(admitting_plane, judge)
    with kubelet(admitting_plane, made.namespace):
        yield made


def test_a_privileged_container_under_recreate_leaves_no_pod(app):
    app.plane.kubectl("label", "namespace", app.namespace, "pod-security.kubernetes.io/enforce=baseline")
    recreated = {"replicas": 2, "strategy": {"type": "Recreate"}}
    app.apply(workload("web", {"app": "web"}, **recreated))
    app.runs(2)
    privileged = workload(
        "web", {"app": "web"}, container={"securityContext": {"privileged": True}}, **recreated
    )

    finding = app.finding(privileged)
    assert (finding.rule, finding.severity) == ("pods-refused", "block")
    assert finding.field == "spec.template.spec.containers[0].securityContext.privileged"
    assert "none will be left" in finding.notes[0]

    app.apply(privileged)
    app.fails_to_create("PodSecurity")
    assert app.list("pods") == []


def test_an_old_fault_blocks_where_the_sync_stops_every_pod(app):
    def web(image, strategy):
        root = {"securityContext": {"privileged": True}}
        return workload(
            "web", {"app": "web"}, image=image, container=root, replicas=2, strategy={"type": strategy}
        )

    app.apply(web("shop:1", "Recreate"))
    app.runs(2)
    app.plane.kubectl("label", "namespace", app.namespace, "pod-security.kubernetes.io/enforce=baseline")

    assert app.finding(web("shop:2", "RollingUpdate")).severity == "warn"
    assert app.finding(web("shop:2", "Recreate")).severity == "block"
    app.apply(web("shop:2", "Recreate"))
    app.fails_to_create("PodSecurity")
    assert app.list("pods") == []


def test_a_quota_must_hold_the_minimum_of_an_autoscaler(app):
    web = workload("web", {"app": "web"}, replicas=1)
    two, four = (with_spec(autoscaler("web"), minReplicas=least, maxReplicas=5) for least in (2, 4))
    app.limit({"pods": 2})
    assert app.verdict(web, two).findings == ()
    assert app.finding(web, four).severity == "block"
    app.apply(web)
    app.runs(1)
    assert app.finding(web, four).severity == "block"
    app.apply(four)
    app.fails_to_create("exceeded quota")


def test_the_claim_of_an_ephemeral_volume_is_judged(app):
    def web(size):
        volume = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim(size=size)["spec"]}}}
        return with_pod_spec(workload("web", {"app": "web"}, replicas=1), volumes=[volume])

    app.limit({"requests.storage": "2Gi"})
    app.apply(limit_range("PersistentVolumeClaim", min={"storage": "1Gi"}))
    assert app.verdict(web("1Gi")).findings == ()
    assert "LimitRange" in app.finding(web("1Mi")).message
    assert "ResourceQuota" in app.finding(web("5Gi")).message
    app.apply(web("5Gi"))
    eventually(
        lambda: any("exceeded quota" in each["message"] for each in app.list("events")), "a refused claim"
    )


@pytest.mark.parametrize("resource", ["secrets", "namespaces"])
def test_a_policy_judges_what_helm_itself_creates(app, judge, tmp_path, resource):
    name = f"{app.namespace}-new"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}
    spec = {
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [{"name": "ours", "expression": f"object.metadata.name.contains('{name}')"}],
        "validations": [{"expression": "'team' in object.metadata.labels"}],
    }
    group, binding = "admissionregistration.k8s.io/v1", {"policyName": name, "validationActions": ["Deny"]}
    app.apply(
        manifest(group, "ValidatingAdmissionPolicy", name, spec=spec),
        manifest(group, "ValidatingAdmissionPolicyBinding", name, spec=binding),
    )
    probe = ["create", *(["namespace"] if resource == "namespaces" else ["secret", "generic"]), name]
    eventually(lambda: app.plane.kubectl(*probe, "--dry-run=server", check=False).returncode, "the policy")

    (finding,) = judge([config_map()], name, apply_mode="helm", create_namespace=True, release=name).findings
    assert (finding.severity, f"{finding.object.kind.lower()}s") == ("block", resource)

    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    install = [helm(4), "install", name, tmp_path, "-n", name, "--create-namespace"]
    done = subprocess.run([*install, "--kubeconfig", app.plane.kubeconfig], capture_output=True, text=True)
    assert "denied request" in done.stderr


def test_a_full_quota_stalls_a_surge_until_the_remedy_is_followed(app):
    app.limit({"requests.cpu": 1})
    app.apply(cpu_workload("500m"))
    app.runs(2)
    bumped = cpu_workload("500m", image="shop:2")

    finding = app.finding(bumped)
    assert (finding.rule, finding.severity) == ("pods-refused", "warn")
    assert "will stall" in finding.notes[0]
    assert "maxSurge to 0" in finding.remedy.summary
    app.apply(bumped)
    app.fails_to_create("exceeded quota")
    app.runs(2, "shop:1")

    mended = cpu_workload(
        "500m", image="shop:3", strategy={"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    )
    assert app.verdict(mended).findings == ()
    app.apply(mended)
    app.runs(2, "shop:3")


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_more_and_smaller_pods_stall_until_they_come_in_two_syncs(app, kind):
    one_by_one = {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}

    def web(cpu, replicas, image):
        return cpu_workload(
            cpu, replicas, image=image, kind=kind, **(one_by_one if kind == "Deployment" else {})
        )

    app.limit({"requests.cpu": 1})
    app.apply(web("500m", 2, "shop:1"))
    app.runs(2)

    finding = app.finding(web("250m", 4, "shop:2"))
    assert (finding.severity, "will stall" in finding.notes[0]) == ("warn", True)
    assert "in a later sync" in finding.remedy.summary
    app.apply(web("250m", 4, "shop:2"))
    app.fails_to_create("exceeded quota")
    app.runs(2, "shop:1")

    app.apply(web("500m", 2, "shop:1"))
    for replicas in (2, 4):
        assert app.verdict(web("250m", replicas, "shop:2")).findings == ()
        app.apply(web("250m", replicas, "shop:2"))
        app.runs(replicas, "shop:2")


def test_a_rollout_to_fewer_replicas_sheds_the_others_first(app):
    app.apply(cpu_workload("250m", 4))
    app.runs(4)
    app.limit({"requests.cpu": "800m"})
    fewer = cpu_workload("250m", 2, image="shop:2")
    assert app.verdict(fewer).findings == ()
    app.apply(fewer)
    app.runs(2, "shop:2")


def test_the_revert_of_a_stuck_rollout_keeps_its_pods_and_is_not_blocked(app):
    unsized = workload("web", {"app": "web"}, replicas=1)
    app.apply(unsized)
    app.runs(1)
    pods = list(map(name_of, app.list("pods")))
    app.limit({"requests.cpu": 1})
    app.apply(cpu_workload("2", 1, image="shop:2"))
    app.fails_to_create("exceeded quota")

    finding = app.finding(unsized)
    assert (finding.severity, "Pods still run" in finding.notes[0]) == ("warn", True)
    assert app.finding(with_spec(unsized, replicas=2)).severity == "block"
    app.apply(unsized)
    app.plane.kubectl("rollout", "status", "deployment/web", "-n", app.namespace, "--timeout=60s")
    assert list(map(name_of, app.list("pods"))) == pods


def test_the_revert_of_a_rollout_that_stalls_at_a_quota_is_quiet(app):
    app.limit({"requests.cpu": 1})
    app.apply(cpu_workload("500m"))
    app.runs(2)
    app.apply(cpu_workload("500m", image="shop:2"))
    app.fails_to_create("exceeded quota")
    assert app.verdict(cpu_workload("500m")).findings == ()


def test_a_template_that_makes_no_pod_yet_warns_of_a_quota(app):
    def database(cpu, replicas=1):
        return cpu_workload(cpu, replicas, kind="StatefulSet", updateStrategy={"type": "OnDelete"})

    app.limit({"requests.cpu": 1})
    app.apply(database("500m"))
    app.runs(1)
    assert app.verdict(database("1")).findings == ()
    assert app.verdict(database("1", 0)).findings == ()
    for later in (database("2"), database("2", 0), cpu_workload("2", name="other", paused=True)):
        finding = app.finding(later)
        assert (finding.severity, "creates none yet" in finding.notes[0]) == ("warn", True)

    app.apply(database("2"))
    eventually(lambda: dig(app.list("controllerrevisions", "apis/apps"), 1), "the new revision")
    app.plane.kubectl("delete", "pod", "web-0", "-n", app.namespace, "--wait=false")
    app.fails_to_create("exceeded quota")


def test_a_quota_on_replica_sets_stops_a_new_template_and_not_a_scale_up(app):
    app.limit({"count/replicasets.apps": 1})
    assert app.verdict(cpu_workload("1")).findings == ()
    app.apply(cpu_workload("1"))
    app.runs(2)
    assert app.verdict(cpu_workload("1", 3)).findings == ()

    finding = app.finding(cpu_workload("1", image="shop:2"))
    assert (finding.severity, "its new ReplicaSet" in finding.message) == ("warn", True)
    app.apply(cpu_workload("1", image="shop:2"))
    eventually(lambda: any("exceeded quota" in each["message"] for each in app.list("events")), "the refusal")
    app.runs(2, "shop:1")


def test_more_replicas_than_the_quota_holds_block_unless_others_make_room(app):
    app.limit({"requests.cpu": 1})
    app.apply(cpu_workload("250m", 1), cpu_workload("250m", 2, "worker"))
    app.runs(3)
    grown = cpu_workload("250m", 3)

    finding = app.finding(grown, cpu_workload("250m", 2, "worker"))
    assert (finding.object.name, finding.severity) == ("web", "block")
    assert app.verdict(grown, cpu_workload("250m", 1, "worker")).findings == ()

    app.apply(grown)
    app.fails_to_create("exceeded quota")
    app.runs(4)
    # It is short of room already, so a hotfix does not wait.
    assert app.finding(cpu_workload("250m", 3, image="shop:2")).severity == "warn"


def test_the_claim_of_a_new_ordinal_counts_against_the_quota(app):
    def database(replicas):
        return workload(
            "db", {"app": "db"}, kind="StatefulSet", replicas=replicas, volumeClaimTemplates=[claim()]
        )

    app.limit({"requests.storage": "2Gi"})
    app.apply(database(1))
    app.runs(1)
    assert app.verdict(database(2)).findings == ()
    finding = app.finding(database(3))
    assert (finding.severity, "claims" in finding.message) == ("block", True)
    app.apply(database(3))
    app.fails_to_create("exceeded quota")
    app.runs(2)


def test_a_valid_stateful_set_whose_name_is_too_long_for_its_pods(app):
    longest, too_long = (workload("d" * size, {"app": str(size)}, kind="StatefulSet") for size in (52, 54))
    finding = app.finding(longest, too_long)
    assert (finding.object.name, finding.severity, finding.field) == ("d" * 54, "block", "metadata.name")
    app.apply(longest, too_long)
    app.fails_to_create("no more than 63")
    app.runs(1)


def test_pod_of_is_the_pod_that_each_controller_sends(app):
    workloads = [
        deployment(),
        workload("db", {"app": "db"}, kind="StatefulSet", volumeClaimTemplates=[claim()]),
        workload("agent", {"app": "agent"}, kind="DaemonSet"),
        job(),
    ]
    app.apply(*workloads)
    for obj in workloads:
        (real, *_) = eventually(
            lambda obj=obj: [pod for pod in app.list("pods") if name_of(pod).startswith(name_of(obj))],
            "its Pod",
        )
        predicted = pod_of(obj)
        assert predicted["metadata"]["labels"].keys() == real["metadata"]["labels"].keys()
        assert dig(predicted, "metadata", "ownerReferences", 0, "kind") == dig(
            real, "metadata", "ownerReferences", 0, "kind"
        )
        for field in ("hostname", "subdomain"):
            assert predicted["spec"].get(field) == real["spec"].get(field)
        for field in ("volumes", "tolerations"):
            assert all(each in real["spec"][field] for each in predicted["spec"].get(field, ()))


@pytest.mark.parametrize(("mode", "is_sent"), [("client", False), ("server", True), ("helm", False)])
def test_an_unchanged_object_is_judged_only_if_the_engine_sends_it(app, tmp_path, mode, is_sent):
    def sync():
        if mode != "helm":
            return app.apply(claim(), flags=["--server-side"] if mode == "server" else [], check=False)
        (tmp_path / "templates").mkdir(exist_ok=True)
        (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
        (tmp_path / "templates" / "all.yaml").write_text(as_text([claim()]))
        flags = [
            f"--kubeconfig={app.plane.kubeconfig}",
            "-n",
            app.namespace,
            "--install",
            "--server-side=false",
        ]
        return subprocess.run([helm(4), "upgrade", *flags, "shop", tmp_path], capture_output=True, text=True)

    assert sync().returncode == 0
    app.apply(limit_range("PersistentVolumeClaim", max={"storage": "1Mi"}))
    eventually(
        lambda: app.apply(claim("probe"), flags=["--dry-run=server"], check=False).returncode, "the limit"
    )

    verdict = app.verdict(claim(), apply_mode=mode)
    assert verdict.actions == {"leave": 1}
    assert [each.severity for each in verdict.findings] == ["block"] * is_sent
    assert (sync().returncode != 0) == is_sent


def test_what_is_pruned_frees_its_quota_too_late(app):
    old, new = (
        with_metadata(config_map(name), labels={"app.kubernetes.io/instance": "shop"}) for name in "ab"
    )
    app.limit({"configmaps": 1})
    app.apply(old)
    finding = app.finding(new, prune=True)
    assert (finding.rule, finding.severity) == ("admission-denied", "block")
    refused = app.apply(new, flags=["--prune", "-l", "app.kubernetes.io/instance=shop"], check=False)
    assert "exceeded quota" in refused.stderr


def test_a_missing_account_blocks_unless_the_sync_brings_it(app):
    named = with_pod_spec(workload("web", {"app": "web"}), serviceAccountName="app")
    assert app.finding(named).field == "spec.template.spec.serviceAccountName"
    assert app.verdict(named, service_account()).findings == ()
    app.apply(named)
    app.fails_to_create("not found")


def test_rights_within_one_namespace_find_refusals_and_raise_no_warning(app):
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    rbac, name = "rbac.authorization.k8s.io/v1", {"name": "reader"}
    subject = {"kind": "ServiceAccount", "namespace": app.namespace, **name}
    app.apply(
        service_account("reader"),
        {"apiVersion": rbac, "kind": "Role", "metadata": name, "rules": rules},
        {
            "apiVersion": rbac,
            "kind": "RoleBinding",
            "metadata": name,
            "subjects": [subject],
            "roleRef": {"kind": "Role", "apiGroup": rbac[:-3], **name},
        },
    )
    app.limit({"requests.cpu": 1})
    kubeconfig = app.plane.write_kubeconfig("local", app.plane.service_account_token(app.namespace, "reader"))
    caller = Caller("team", namespaces=(app.namespace,))

    def as_token(source, state):
        return (Confined(caller, source, state),) * 2

    for limited in ({"kubeconfig": kubeconfig}, {"seen_as": as_token}):
        fitting = with_pod_spec(cpu_workload("500m"), priorityClassName="system-cluster-critical")
        assert app.verdict(fitting, **limited).decision == "allow"
        assert app.verdict(cpu_workload("600m"), **limited).decision == "block"
    unknown = with_pod_spec(cpu_workload("500m"), priorityClassName="absent")
    assert app.verdict(unknown, kubeconfig=kubeconfig).decision == "allow"
    assert app.verdict(unknown, seen_as=as_token).decision == "block"
