"""What blocks, what warns and what passes, where order, timing or an incomplete state decides."""

import pytest

from presync import ApplyOptions
from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.model.objects import with_metadata
from presync.pipeline import Request, check
from presync.render.sources import TextSource
from presync.state.coverage import Coverage
from presync.state.saved import SavedState
from tests.support.admission import (
    bare_pod,
    cpu_workload,
    limit_range,
    quota,
    service_account,
    sized,
    with_pod_spec,
)
from tests.support.checks import as_text, offline, saved
from tests.support.objects import (
    annotated,
    claim,
    config_map,
    crd,
    cron_job,
    deployment,
    job,
    manifest,
    service,
    with_spec,
    workload,
)

RULES = ("admission-denied", "pods-refused", "invalid-object")
DENIED, PODS, INVALID = RULES
NAMED = with_pod_spec(deployment(), serviceAccountName="app")
SMALL = limit_range(max={"cpu": 1})
BIG = sized(limits={"cpu": 2})
ONE_CPU = quota({"requests.cpu": 1})
OPERATED = [crd("operator.test"), manifest("operator.test/v1", "Widget", "one")]


def own(obj):
    return with_metadata(obj, labels={"app.kubernetes.io/instance": "shop"})


def webhook(kind, resource):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}
    fields = {"sideEffects": "None", "admissionReviewVersions": ["v1"], "rules": [rule]}
    entry = {"name": "fill.webhook.test", "clientConfig": {"url": "https://webhook.test"}, **fields}
    return manifest(
        "admissionregistration.k8s.io/v1", f"{kind}WebhookConfiguration", "fill", webhooks=[entry]
    )


def keeping(resource):
    """A policy that refuses every delete of a core resource, and its binding."""
    group = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": [resource]}
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]}
    binding = {"policyName": "keep", "validationActions": ["Deny"]}
    return [
        manifest(group, "ValidatingAdmissionPolicy", "keep", spec=spec),
        manifest(group, "ValidatingAdmissionPolicyBinding", "keep", spec=binding),
    ]


def in_whole_cluster(desired, live, applier=None):
    """The verdict where `live` is all that there is, so that absence is a fact."""
    partial = saved([manifest("v1", "Namespace", "prod"), *live])
    keys = list(partial.assumed)
    coverage = Coverage(partial.version, partial.catalog, (), frozenset())
    state = SavedState(
        map(partial.get, keys), partial.catalog, partial.version, assumed=keys, coverage=coverage
    )
    request = Request("shop", "prod", TextSource(as_text(desired)), applier or KubectlApplier(), rules=RULES)
    return check(request, state, Config())


def outcome(verdict):
    assert verdict.error is None, verdict.error
    return [(each.rule, each.severity) for each in verdict.findings]


#: What is live, what is synced, and the findings.
CASES = {
    "a limit that the sync brings": ([], [SMALL, bare_pod(BIG)], [(DENIED, "warn")]),
    "a limit that the sync lifts": (
        [SMALL],
        [limit_range(max={"cpu": 2}), bare_pod(BIG)],
        [(DENIED, "warn")],
    ),
    "a limit that changes too little": (
        [SMALL],
        [limit_range(max={"cpu": 1.5}), bare_pod(BIG)],
        [(DENIED, "block")],
    ),
    "a limit that the sync brings for later Pods": (
        [],
        [SMALL, workload("web", {"a": "b"}, container=BIG)],
        [(PODS, "block")],
    ),
    "a limit that the sync brings beside a Job": ([], [SMALL, job(container=BIG)], [(PODS, "warn")]),
    "a limit that the sync lifts for later Pods": (
        [SMALL],
        [limit_range(max={"cpu": 2}), job(container=BIG)],
        [],
    ),
    "a limit that an unchanged workload will meet": (
        [cron_job(container=BIG)],
        [SMALL, cron_job(container=BIG)],
        [(PODS, "warn")],
    ),
    "defaults that two limits dispute": (
        [limit_range(default={"cpu": 1}), limit_range(name="other", default={"cpu": 3})],
        [cpu_workload(2)],
        [(PODS, "warn")],
    ),
    "an account that the sync brings for a Pod": (
        [],
        [service_account(), bare_pod(serviceAccountName="app")],
        [],
    ),
    "an invalid object that is over its quota too": (
        [quota({"configmaps": 0})],
        [config_map("Bad")],
        [(INVALID, "block")],
    ),
    "a running total": (
        [quota({"configmaps": 2})],
        [config_map(name) for name in "abcd"],
        [(DENIED, "block")],
    ),
    "a total that just fits": (
        [quota({"configmaps": 2}), config_map("a")],
        [config_map("a"), config_map("b")],
        [],
    ),
    "a quota that the sync raises": (
        [quota({"configmaps": 0})],
        [quota({"configmaps": 1}), config_map()],
        [(DENIED, "warn")],
    ),
    "a quota that the sync brings": (
        [config_map("a")],
        [quota({"configmaps": 1}), config_map("b")],
        [(DENIED, "warn")],
    ),
    "room that another update makes": (
        [quota({"services.loadbalancers": 1}), service("a", {"a": "b"}, type="LoadBalancer")],
        [service("a", {"a": "b"}), service("b", {"a": "b"}, type="LoadBalancer")],
        [(DENIED, "warn")],
    ),
    "two workloads that fit only alone": (
        [ONE_CPU],
        [cpu_workload("300m"), cpu_workload("300m", name="api")],
        [(PODS, "block")],
    ),
    "a bare Pod that takes the room": (
        [ONE_CPU],
        [bare_pod(sized({"cpu": 1})), cpu_workload("1m")],
        [(PODS, "block")],
    ),
    "a quota that the sync raises for Pods": ([ONE_CPU], [quota({"requests.cpu": 2}), cpu_workload(1)], []),
    "a surge that fits": ([ONE_CPU, cpu_workload("300m")], [cpu_workload("300m", image="shop:2")], []),
    "a surge that does not fit": (
        [ONE_CPU, cpu_workload("400m")],
        [cpu_workload("400m", image="shop:2")],
        [(PODS, "warn")],
    ),
    "a StatefulSet, which has no surge": (
        [ONE_CPU, cpu_workload("500m", kind="StatefulSet")],
        [cpu_workload("500m", kind="StatefulSet", image="shop:2")],
        [],
    ),
    "a Job that fits one Pod at a time": (
        [ONE_CPU],
        [with_spec(job(container=sized({"cpu": 1})), parallelism=3)],
        [],
    ),
    "a Job that never fits": ([ONE_CPU], [job(container=sized({"cpu": 2}))], [(PODS, "block")]),
    "a claim template beyond a limit": (
        [limit_range("PersistentVolumeClaim", max={"storage": "1Mi"})],
        [workload("db", {"a": "b"}, kind="StatefulSet", replicas=3, volumeClaimTemplates=[claim()])],
        [(PODS, "block")],
    ),
    "a claim template with an invalid label": (
        [],
        [
            workload(
                "db", {"a": "b"}, kind="StatefulSet", volumeClaimTemplates=[claim(labels={"chart": "a+b"})]
            )
        ],
        [(PODS, "warn")],
    ),
    "a name that fits only with a short hash": (
        [],
        [workload("d" * 53, {"a": "b"}, kind="StatefulSet")],
        [(PODS, "warn")],
    ),
    "a name that fits with any hash": ([], [workload("d" * 52, {"a": "b"}, kind="StatefulSet")], []),
    "the same typo in two manifests": (
        [],
        [deployment(name, image=" web:1") for name in ("web", "worker")],
        [(PODS, "block"), (PODS, "block")],
    ),
    "one missing account for two workloads": (
        [],
        [NAMED, with_pod_spec(job(), serviceAccountName="app")],
        [(PODS, "block")],
    ),
    "an account that is missing already": (
        [NAMED],
        [with_pod_spec(deployment(image="web:2"), serviceAccountName="app")],
        [(PODS, "warn")],
    ),
    "an account that an operator may make": ([], [NAMED, *OPERATED], [(PODS, "warn")]),
    "an account for no replicas": ([], [with_spec(NAMED, replicas=0)], [(PODS, "warn")]),
    "a change that makes no Pod": ([NAMED], [annotated(NAMED, {"team": "shop"})], [(PODS, "warn")]),
    "no change": ([NAMED], [NAMED], []),
    "a request that a webhook may fill in": (
        [ONE_CPU, webhook("Mutating", "pods")],
        [deployment()],
        [(PODS, "warn")],
    ),
    "a request that no webhook fills in": (
        [ONE_CPU, webhook("Mutating", "services")],
        [deployment()],
        [(PODS, "block")],
    ),
    "an account that no webhook makes": ([webhook("Mutating", "pods")], [NAMED], [(PODS, "block")]),
}


@pytest.mark.parametrize("name", CASES)
def test_severity(name):
    live, desired, expected = CASES[name]
    assert outcome(in_whole_cluster(desired, live)) == expected


def test_saved_manifests_may_lack_an_account_but_not_a_limit():
    classes = with_pod_spec(NAMED, priorityClassName="high", runtimeClassName="kata", priority=5)
    assert outcome(offline([classes], [config_map()], rules=RULES)) == []
    assert outcome(offline([cpu_workload(1)], [ONE_CPU], rules=RULES)) == [(PODS, "block")]


def test_saved_manifests_may_lack_the_limit_range_that_satisfies_a_quota():
    assert outcome(offline([deployment()], [ONE_CPU], rules=RULES)) == [(PODS, "warn")]


@pytest.mark.parametrize(("secrets", "expected"), [(0, [(DENIED, "block")]), (1, [])])
def test_the_record_of_a_release_counts_as_a_secret(secrets, expected):
    applier = ApplyOptions(apply_mode="helm").applier("shop", "prod", Config().render)
    assert outcome(in_whole_cluster([config_map()], [quota({"secrets": secrets})], applier)) == expected


@pytest.mark.parametrize(
    ("strategy", "note"),
    [({"blueGreen": {}}, "will stall"), ({"canary": {"maxSurge": 3}}, "more slowly"), ({"canary": {}}, None)],
)
def test_a_rollout_surges_by_its_strategy(strategy, note):
    old, new = (cpu_workload("200m", 4, kind="Rollout", image=each, strategy=strategy) for each in "ab")
    findings = in_whole_cluster(
        [new], [crd("argoproj.io", "Rollout", version="v1alpha1"), ONE_CPU, old]
    ).findings
    assert [note in each.notes[0] for each in findings] == [True] * bool(note)


def test_the_pod_of_a_rollout_is_validated_though_its_template_is_not():
    broken = workload("web", {"app": "web"}, kind="Rollout", container={"name": "Not_a_label"})
    verdict = in_whole_cluster([broken], [crd("argoproj.io", "Rollout", version="v1alpha1")])
    assert outcome(verdict) == [(PODS, "block")]
    assert verdict.findings[0].field == "spec.template.spec.containers[0].name"


def test_an_account_that_the_sync_prunes_is_missing():
    pruning = KubectlApplier(app="shop", prune=True)
    bumped = own(with_pod_spec(deployment(image="web:2"), serviceAccountName="app"))
    verdict = offline([bumped], [own(NAMED), own(service_account())], applier=pruning, rules=RULES)
    assert outcome(verdict) == [(PODS, "block")]


def test_a_delete_by_prune_or_by_force_is_judged():
    live = [*keeping("configmaps"), own(config_map(immutable=True))]
    pruned = in_whole_cluster(keeping("configmaps"), live, KubectlApplier(app="shop", prune=True))
    forced = in_whole_cluster([own(config_map(immutable=True, data={}))], live, KubectlApplier(force=True))
    for verdict in (pruned, forced):
        assert outcome(verdict) == [(DENIED, "block")]
        assert "to delete" in verdict.findings[0].message


@pytest.mark.parametrize(
    ("event", "account", "expected"),
    [
        ("pre-install", {}, [(PODS, "block")]),
        ("pre-install", {"helm.sh/hook": "pre-install", "helm.sh/hook-weight": "-1"}, []),
        ("post-install", {}, []),
    ],
)
def test_a_hook_that_runs_first_lacks_the_account_that_the_release_brings(event, account, expected):
    hook = annotated(with_pod_spec(job(), serviceAccountName="app"), {"helm.sh/hook": event})
    applier = ApplyOptions(apply_mode="helm").applier("shop", "prod", Config().render)
    verdict = in_whole_cluster([hook, annotated(service_account(), account)], [], applier)
    assert outcome(verdict) == expected
    assert all("a hook of the same phase" in each.remedy.summary for each in verdict.findings)


def test_ignoring_one_object_hides_no_other_with_the_same_cause():
    ignored = annotated(NAMED, {"presync/ignore": f"{PODS}: known"})
    verdict = in_whole_cluster([ignored, with_pod_spec(job(), serviceAccountName="app")], [])
    assert [(each.severity, each.object.kind) for each in verdict.findings] == [
        ("block", "Job"),
        ("note", "Deployment"),
    ]


def test_a_kind_in_the_wrong_case_is_named():
    (finding,) = in_whole_cluster([config_map() | {"kind": "Configmap"}], []).findings
    assert (finding.field, "is ConfigMap" in finding.message) == ("kind", True)
