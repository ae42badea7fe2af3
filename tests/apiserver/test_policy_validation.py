"""Admission policies, bindings and match conditions as objects: presync's answer beside the server's."""

import pytest

from tests.support.objects import manifest
from tests.support.policies import API, binding, policy, refusal, rule
from tests.support.predictions import edit, faults, predict, server, stored

MAPS = {"apiVersion": "v1", "kind": "ConfigMap"}
DENY = {"parameterNotFoundAction": "Deny"}

#: One validation a line. Those with a leading + compile.
EXPRESSIONS = r"""
+object.spec.replicas < 5 && request.namespace != 'a' && 'b' in namespaceObject.metadata.labels
+object.?spec.?paused.orValue(false) == true
+authorizer.group('').resource('pods').namespace(request.namespace).check('get').allowed()
+request.userInfo.groups.exists(g, g.startsWith('system:')) || namespaceObject == null
+semver(object.a).major() > 1 && object.b.all(k, v, k != v)
object.spec.paused
object.?spec.?paused.orValue(false)
object.spec.replicas <
object.spec.replicas = 5
object.metadata.name.matches('a\.b')
object.metadata.name.matches('(')
object.metadata.name.beginsWith('a')
params.data.a == 'b'
variables.a == 'b'
self.a == 'b'
request.user.name == 'a'
request.operation == 1
namespaceObject.metadata.uid == ''
object.a in ['a', 1]
has(object.metadata.labels['a'])
object.a.sort() == []
'text'
""".strip().splitlines()


def with_variables(expression, **sources):
    return policy(
        "p", expression, variables=[{"name": name, "expression": each} for name, each in sources.items()]
    )


def validation(**fields):
    return policy("p", validations=[{"expression": "true", **fields}])


def annotated(*values, key="k"):
    return policy("p", auditAnnotations=[{"key": key, "valueExpression": each} for each in values])


def conditioned(*expressions, name="c", **spec):
    return policy(
        "p", "true", matchConditions=[{"name": name, "expression": each} for each in expressions], **spec
    )


def webhook(expression):
    hook = {"name": "a.hooks.test", "clientConfig": {"service": {"namespace": "hooks", "name": "hook"}}}
    hook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
    hook["matchConditions"] = [{"name": "c", "expression": expression}]
    return manifest(API, "ValidatingWebhookConfiguration", "hooks", webhooks=[hook])


VALID = [
    *(policy("p", each[1:]) for each in EXPRESSIONS if each[0] == "+"),
    policy("p", "params.data.a == 'b'", paramKind=MAPS),
    with_variables("variables.b", a="object.a", b="variables.a == 1"),
    with_variables("variables.a.name == ''", a="request.userInfo"),
    with_variables("variables.a.check('get').allowed()", a="authorizer.path('/')"),
    validation(message="one line\n", messageExpression="'a' + object.a", reason="Forbidden"),
    annotated("string(object.a)"),
    conditioned("params != null", paramKind=MAPS),
    binding("p", paramRef={"selector": {}, **DENY}, validationActions=["Warn", "Audit"]),
    webhook("request.name != ''"),
]
INVALID = [
    *(policy("p", each) for each in EXPRESSIONS if each[0] != "+"),
    policy("p"),
    policy("p", " "),
    policy("p", "true", failurePolicy="Warn"),
    policy("p", "true", paramKind={"kind": "ConfigMap"}),
    policy("p", "true", paramKind={"apiVersion": "a/b/v1", "kind": "A"}),
    policy("p", "true", paramKind={"apiVersion": "v1", "kind": "Config Map"}),
    policy("p", "true", constraints={"matchPolicy": "Loose"}),
    policy("p", "true", constraints={"resourceRules": []}),
    policy("p", "true", constraints={"excludeResourceRules": [rule(operations=["PATCH"])]}),
    policy("p", "true", rules=[rule(resourceNames=["a", "a"])]),
    policy("p", "true", rules=[rule(resourceNames=["a/b"])]),
    edit(policy("p", "true"), {"spec.matchConstraints": None}),
    with_variables("variables.a", a="object.a"),
    with_variables("variables.a == 1", a="'text'"),
    with_variables("true", a="variables.b", b="1"),
    with_variables("true", namespace="1"),
    with_variables("true", a=""),
    validation(message="two\nlines"),
    validation(message=" "),
    validation(messageExpression="object.a"),
    validation(messageExpression="authorizer.path('/').check('get').reason()"),
    validation(reason="Unauthorized"),
    annotated("object.a"),
    annotated("true ? 'a' : null"),
    annotated("'a'", "'b'"),
    annotated("'a'", key="a/b"),
    conditioned("true", "true"),
    conditioned("true", name="a b"),
    conditioned("variables.a", variables=[{"name": "a", "expression": "true"}]),
    binding("p", policyName="A"),
    binding("p", validationActions=[]),
    binding("p", validationActions=["Deny", "Warn"]),
    binding("p", validationActions=["Deny", "Deny"]),
    binding("p", validationActions=["Block"]),
    binding("p", paramRef=DENY),
    binding("p", paramRef={"name": "a"}),
    binding("p", paramRef={"name": "a", "selector": {}, **DENY}),
    binding("p", matchResources={"resourceRules": [rule(version="")]}),
    webhook("params != null"),
    webhook("object.a"),
    webhook(" "),
]


def test_presync_refuses_what_the_server_refuses(plane):
    on = server(version=plane.version)
    wrong = []
    for obj in (*VALID, *INVALID):
        plural = f"{obj['kind'].lower()}s".replace("policys", "policies")
        said, prediction = refusal(plane, f"/apis/{API}/{plural}", obj), predict(obj, on=on)
        if {bool(said), bool(prediction.refusals)} != {obj in INVALID}:
            wrong.append((obj, said, prediction.refusals))
    assert wrong == []


def test_a_stored_expression_may_use_a_library_that_a_new_one_may_not_yet():
    newest = policy("p", "object.a.sort() == []")
    changed = edit(newest, {"spec.failurePolicy": "Ignore"})
    assert faults(predict(changed)) == [("invalid", "spec.validations[0].expression")]
    assert faults(predict(changed, stored(newest))) == []


@pytest.mark.parametrize(
    ("changes", "path"),
    [
        ({}, None),
        ({"spec.reinvocationPolicy": None}, "spec.reinvocationPolicy"),
        ({"spec.mutations": []}, "spec.mutations"),
        ({"spec.mutations.0.patchType": "Merge"}, "spec.mutations[0].patchType"),
        (
            {"spec.mutations.0.applyConfiguration.expression": "Object{"},
            "spec.mutations[0].applyConfiguration.expression",
        ),
        (
            {"spec.mutations.0.applyConfiguration.expression": "{'a': 1}"},
            "spec.mutations[0].applyConfiguration.expression",
        ),
        (
            {"spec.matchConstraints.resourceRules.0.operations": ["DELETE"]},
            "spec.matchConstraints.resourceRules[0].operations[0]",
        ),
    ],
)
def test_a_mutating_policy_is_validated(changes, path):
    patch = {"expression": "Object{metadata: Object.metadata{labels: {'a': 'b'}}}"}
    spec = {"matchConstraints": {"resourceRules": [rule()]}, "reinvocationPolicy": "Never"}
    spec["mutations"] = [{"patchType": "ApplyConfiguration", "applyConfiguration": patch}]
    obj = edit(manifest(API, "MutatingAdmissionPolicy", "p", spec=spec), changes)
    assert faults(predict(obj, on=server(version="1.36"))) == ([("invalid", path)] if path else [])
