"""ValidatingAdmissionPolicies: presync's verdict beside the real API server's answer."""

import re

import pytest

from presync.manifests.source import Manifest, Unknown
from presync.model import secrets
from tests.support.checks import check_manifests, found, offline, online
from tests.support.objects import (
    autoscaler,
    config_map,
    deployment,
    job,
    manifest,
    secret,
    service,
    with_meta,
    with_spec,
    workload,
)
from tests.support.policies import LABEL, binding, in_force, judged_by, policy, rule

RBAC = "rbac.authorization.k8s.io"
MAP, FALSE, ERROR = config_map(), "false", "object.data.absent == ''"
ROLE = manifest(f"{RBAC}/v1", "ClusterRole", "role", rules=[])
CPU = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 90}}
AUTOSCALER = with_spec(autoscaler("web"), metrics=[{"type": "Resource", "resource": CPU}])
DEPLOYMENTS, ROLES = [rule("apps", "deployments")], [rule(RBAC, "clusterroles")]
OLD_AUTOSCALERS = [rule("autoscaling", "horizontalpodautoscalers")]
MAPS = {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}
CAPPED = "int(params.data.most) >= 5"
IGNORE = {"failurePolicy": "Ignore"}


def case(expected, expression, obj=MAP, *, bound=None, live=None, **spec):
    return expected, expression, obj, bound or {}, live, spec


def params(action="Deny", **reference):
    return {"paramRef": {"parameterNotFoundAction": action, **reference}}


def conditions(*expressions):
    return [{"name": f"c{index}", "expression": each} for index, each in enumerate(expressions)]


def variables(**expressions):
    return [{"name": name, "expression": each} for name, each in expressions.items()]


def in_namespaces(**labels):
    return {"namespaceSelector": {"matchLabels": labels}}


CASES = {
    "false": case("block", FALSE),
    "error": case("block", ERROR),
    "error-ignored": case("", ERROR, **IGNORE),
    "false-not-ignored": case("block", FALSE, **IGNORE),
    "warn": case("note", FALSE, bound={"validationActions": ["Warn"]}),
    "audit": case("", FALSE, bound={"validationActions": ["Audit"]}),
    "audit-annotation": case(
        "block",
        "true",
        bound={"validationActions": ["Audit"]},
        auditAnnotations=[{"key": "k", "valueExpression": "string(object.data.absent)"}],
    ),
    "other-operation": case("", FALSE, rules=[rule(operations=["UPDATE"])]),
    "other-version": case("", FALSE, rules=[rule(version="v2")]),
    "other-name": case("", FALSE, rules=[rule(resourceNames=["other"])]),
    "other-scope": case("", FALSE, rules=[rule(scope="Cluster")]),
    "subresource": case("", FALSE, rules=[rule(resource="configmaps/status")]),
    "any-subresource": case("block", FALSE, rules=[rule(resource="configmaps/*")]),
    "excluded": case("", FALSE, constraints={"excludeResourceRules": [rule(resourceNames=["excluded"])]}),
    "bound-elsewhere": case("", FALSE, bound={"matchResources": {"resourceRules": DEPLOYMENTS}}),
    "this-namespace": case("block", FALSE, bound={"matchResources": in_namespaces(tier="gold")}),
    "other-namespace": case("", FALSE, bound={"matchResources": in_namespaces(tier="lead")}),
    "no-namespace": case("block", FALSE, ROLE, rules=ROLES, constraints=in_namespaces(tier="lead")),
    "old-label": case(
        "block",
        FALSE,
        live=with_meta(MAP, labels={"held": "yes"}),
        bound={"matchResources": {"objectSelector": {"matchLabels": {"held": "yes"}}}},
        rules=[rule(operations=["UPDATE"])],
    ),
    "equivalent": case(
        "block", "object.spec.targetCPUUtilizationPercentage != 90", AUTOSCALER, rules=OLD_AUTOSCALERS
    ),
    "exact": case("", FALSE, AUTOSCALER, rules=OLD_AUTOSCALERS, constraints={"matchPolicy": "Exact"}),
    "condition-false": case("", FALSE, matchConditions=conditions(ERROR, FALSE)),
    "condition-error": case("block", "true", matchConditions=conditions("true", ERROR)),
    "condition-error-ignored": case("", FALSE, matchConditions=conditions(ERROR), **IGNORE),
    "condition-namespace": case("", FALSE, matchConditions=conditions("dyn(namespaceObject) != null")),
    "unread-variable": case("", "variables.b", variables=variables(a=ERROR, b="true")),
    "read-variable": case("block", "variables.b", variables=variables(a=ERROR, b="!variables.a")),
    "param": case("block", CAPPED, bound=params(name="low"), **MAPS),
    "param-met": case("", CAPPED, bound=params(name="high"), **MAPS),
    "params": case("block", CAPPED, bound=params(selector={"matchLabels": {"cap": "yes"}}), **MAPS),
    "param-missing": case("block", "true", bound=params(name="low", namespace="default"), **MAPS),
    "param-missing-warn": case(
        "block", "true", bound=params(name="none") | {"validationActions": ["Warn"]}, **MAPS
    ),
    "param-missing-ignored": case("", FALSE, bound=params(name="none"), **MAPS, **IGNORE),
    "param-missing-allowed": case("", FALSE, bound=params("Allow", name="none"), **MAPS),
    "params-missing": case("block", "true", bound=params(selector={"matchLabels": {"a": "b"}}), **MAPS),
    "param-unbound": case("block", "params != null", **MAPS),
    "param-no-namespace": case("block", "true", ROLE, rules=ROLES, bound=params("Allow", name="low"), **MAPS),
    "param-unserved": case("block", "true", paramKind={"apiVersion": "none.test/v1", "kind": "Cap"}),
    "request": case(
        "",
        "request.operation == 'CREATE' && request.name == 'request' && request.kind.group == 'apps'"
        " && request.resource.resource == 'deployments' && request.namespace == namespaceObject.metadata.name"
        " && !has(request.subResource) && namespaceObject.metadata.labels.tier == 'gold'",
        deployment(),
        rules=DEPLOYMENTS,
    ),
    "request-no-namespace": case("block", "request.namespace == ''", ROLE, rules=ROLES),
    "defaults": case(
        "",
        "object.spec.strategy.type == 'RollingUpdate' && has(object.metadata.uid) && has(object.status)"
        " && !has(object.metadata.resourceVersion) && has(object.spec.template.spec.containers[0].resources)",
        deployment(),
        rules=DEPLOYMENTS,
    ),
    "old-object": case(
        "block", "oldObject == null || object.data == oldObject.data", live=config_map(data={"mode": "slow"})
    ),
    "user": case("unchecked", "request.userInfo.username == 'admin'"),
    "user-aside": case("", "request.userInfo.username == 'admin' || object.data.mode == 'fast'"),
    "user-after-error": case("unchecked", f"{ERROR} || request.userInfo.username == 'admin'"),
    "user-condition": case("unchecked", FALSE, matchConditions=conditions("request.userInfo.username == ''")),
    "user-condition-aside": case("", "true", matchConditions=conditions("request.userInfo.username == ''")),
    "authorizer": case("unchecked", "authorizer.requestResource.check('create').allowed()"),
    "cluster-ip": case(
        "unchecked",
        "object.spec.clusterIP != ''",
        service("s", {"a": "b"}),
        rules=[rule(resource="services")],
    ),
    "job-uid": case(
        "unchecked",
        "object.spec.template.metadata.labels['controller-uid'] == object.metadata.uid",
        job(),
        rules=[rule("batch", "jobs")],
    ),
    "empty-list": case("unchecked", "object.rules == null || size(object.rules) == 0", ROLE, rules=ROLES),
    "exempt": case("", FALSE, binding("exempt"), rules=[rule("*", "*", "*")]),
}


def answers(verdict):
    """The weightiest thing that a JSON verdict says of each object for the sake of admission."""
    said = {entry["object"].get("name"): "unchecked" for entry in verdict["unchecked"] if entry["object"]}
    for severity in ("note", "warn", "block"):
        said |= {name: severity for rule, name in found(verdict, severity) if rule == "admission-denied"}
    return said


def test_each_policy_gets_the_servers_answer(plane, namespace):
    """It can run once for each server, which never again watches a built-in paramKind that it has let go."""
    plane.kubectl("label", "namespace", namespace, "tier=gold")
    caps = [config_map(name, data={"most": most}) for name, most in (("low", "3"), ("high", "9"))]
    live = [judged_by(name, each[4]) for name, each in CASES.items() if each[4]]
    plane.apply([*(with_meta(cap, labels={"cap": "yes"}) for cap in caps), *live], "-n", namespace)
    desired, policies = [], []
    for name, (_, expression, obj, bound, _, spec) in CASES.items():
        desired.append(judged_by(name, obj))
        policies += policy(name, expression, **spec), binding(name, **bound)

    with in_force(plane, policies):
        done = plane.apply(desired, "-n", namespace, "--dry-run=server", "-oname", check=False)
        said = answers(online(plane, desired, namespace))

    refused = set(CASES) - {line.rpartition("/")[2] for line in done.stdout.split()}
    assert refused == {name for name, each in CASES.items() if each[0] == "block"}, done.stderr
    assert done.stderr.count("denied request") == len(refused)
    assert {name: said.get(name, "") for name in CASES} == {name: each[0] for name, each in CASES.items()}


def judged(obj, *expressions, live=(), **spec):
    """The verdict on `obj` under one policy that is in force."""
    return offline([judged_by("p", obj)], [policy("p", *expressions, **spec), binding("p"), *live])


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "false: object.data.mode == 'slow'"),
        ({"message": "be slow"}, '"be slow"'),
        ({"message": "be slow", "messageExpression": "'not ' + object.data.mode"}, '"not fast"'),
        ({"message": "be slow", "messageExpression": "'not ' + object.data.absent"}, '"be slow"'),
    ],
)
def test_a_denial_quotes_the_policys_message(fields, expected):
    (finding,) = judged(MAP, validations=[{"expression": "object.data.mode == 'slow'", **fields}]).findings
    assert expected in finding.message


def test_a_message_may_name_a_pod_whose_name_is_generated():
    validation = {"expression": FALSE, "messageExpression": "variables.name + ' has no limit'"}
    variables = [{"name": "name", "expression": "object.metadata.name"}]
    web = workload("web", {LABEL: "p"})
    verdict = judged(web, rules=[rule(resource="pods")], validations=[validation], variables=variables)
    (finding,) = verdict.findings
    assert re.search(r'says "p-\w+-\* has no limit"', finding.message)


def test_no_message_is_made_of_a_secrets_value():
    validation = {
        "expression": FALSE,
        "messageExpression": "string(object.data.password.split('').join('.'))",
    }
    verdict = judged(secret("hunter2-hunter2"), rules=[rule(resource="secrets")], validations=[validation])
    (finding,) = verdict.findings
    assert ".".join(secrets.encode("hunter2-hunter2")) not in finding.message


def test_a_parameter_that_saved_manifests_may_just_lack_is_unchecked():
    live = [policy("p", CAPPED, **MAPS), binding("p", **params(name="low"))]
    verdict = offline([judged_by("p", MAP)], live)
    assert verdict.decision == "allow"
    assert any("the ConfigMap low in prod" in entry.reason for entry in verdict.unchecked)


@pytest.mark.parametrize(("key", "decision"), [("most", "allow"), ("other", "warn")])
def test_a_stand_in_within_a_parameter_is_unchecked(key, decision):
    live = [policy("p", CAPPED, **MAPS), binding("p", **params("Allow", name="low"))]
    low = with_meta(MAP, name="low") | {"data": {"most": "1", "other": "1"}}
    encrypted = Manifest(low, unknown=(Unknown(("data", key), "encrypted"),))
    verdict = check_manifests([encrypted, Manifest(judged_by("p", MAP))], live)
    assert verdict.decision == decision
    assert any("policy p may refuse" in entry.reason for entry in verdict.unchecked) == (key == "most")


def webhooks(kind, **fields):
    client = {"service": {"namespace": "hooks", "name": "hook"}}
    hook = {"name": "a.hooks.test", "clientConfig": client, "rules": [rule()], "sideEffects": "None"}
    hook |= {"admissionReviewVersions": ["v1"], **fields}
    return manifest(
        "admissionregistration.k8s.io/v1", f"{kind}WebhookConfiguration", "hooks", webhooks=[hook]
    )


@pytest.mark.parametrize("kind", ["Validating", "Mutating"])
@pytest.mark.parametrize(
    ("fields", "is_called"),
    [
        ({}, True),
        ({"rules": []}, False),
        ({"rules": [rule(operations=["UPDATE"])]}, False),
        ({"objectSelector": {"matchLabels": {"a": "b"}}}, False),
        (in_namespaces(**{"kubernetes.io/metadata.name": "other"}), False),
        (in_namespaces(tier="gold"), True),
        ({"matchConditions": conditions("object.data.mode == 'slow'")}, False),
        ({"matchConditions": conditions("request.userInfo.username != 'a'")}, True),
        ({"matchConditions": conditions(ERROR)}, True),
        ({"matchConditions": conditions(ERROR), **IGNORE}, False),
    ],
)
def test_a_webhook_that_may_be_called_is_unchecked(kind, fields, is_called):
    verdict = offline([MAP], [webhooks(kind, **fields)])
    assert verdict.decision == "allow"
    assert (
        any(f"{kind.lower()} webhook a.hooks.test" in each.reason for each in verdict.unchecked) == is_called
    )


def test_a_denial_only_warns_where_a_webhook_may_first_change_the_object():
    assert judged(MAP, FALSE, live=[webhooks("Validating")]).decision == "block"
    assert judged(MAP, FALSE, live=[webhooks("Mutating")]).decision == "warn"


def test_a_mutating_policy_that_matches_is_unchecked():
    live = [
        each | {"kind": each["kind"].replace("Validating", "Mutating")}
        for each in (policy("p"), binding("p"))
    ]
    verdict = offline([judged_by("p", MAP), MAP], live)
    assert [
        each.object.name for each in verdict.unchecked if "mutating admission policy p" in each.reason
    ] == ["p"]


def test_a_policy_on_pods_judges_those_of_a_workload():
    web = deployment()
    web["spec"]["template"]["metadata"]["labels"] |= {LABEL: "p"}
    owned = "has(object.metadata.ownerReferences) && object.metadata.name != ''"
    pods = [rule(resource="pods")]
    assert offline([web], [policy("p", owned, rules=pods), binding("p")]).decision == "allow"
    verdict = offline([web], [policy("p", "has(object.spec.hostname)", rules=pods), binding("p")])
    assert [(each.rule, each.severity) for each in verdict.findings] == [("pods-refused", "block")]
